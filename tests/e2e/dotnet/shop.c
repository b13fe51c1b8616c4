#include "tests/e2e/dotnet/shop.h"

#include <stdio.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "base/text.h"
#include "base/vector.h"

struct words {
    LH_VECTOR(const char *) list;
};

// $1 is an empty folder, $2 the root of .NET and $3 the program's folder. TMPDIR is an absolute
// link, which leads nowhere if it is followed out of the namespace.
static const char contain[] =
    "mount -t tmpfs none \"$1\" && cd \"$1\" && mkdir dotnet shop && mkdir -m 1777 private && "
    "ln -s \"$1/private\" tmp && export TMPDIR=\"$1/tmp\" && "
    "mount --bind \"$2\" dotnet && mount --bind \"$3\" shop && shift 3 && "
    "exec setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig KILL \"$@\"";

static void add(struct words *words, const char *const *more)
{
    for (; more && *more; more++)
        assert_true(LH_PUSH(test_arena(), &words->list, *more));
}

static const char *const *ended(struct words *words)
{
    assert_true(LH_PUSH(test_arena(), &words->list, NULL));
    return words->list.items;
}

/// The folder of its libraries, ROOT/shared/Microsoft.NETCore.App/VERSION; or "".
static const char *find_runtime(int major)
{
    return major == 8 || (!major && !*RUNTIME_10) ? RUNTIME_8 : RUNTIME_10;
}

static bool can_contain(void)
{
    const char *const *trial = WORDS("unshare", "--pid", "--fork", "--mount-proc", "true");
    return geteuid() == 0 && child_run(trial, (struct child_options){0}).status == 0;
}

bool shop_can_start(struct shop_options options)
{
    if (!*find_runtime(0) && getenv("CI"))
        fail_msg("CI needs .NET: put dotnet or micromamba on PATH, and run ./dev test");
    if (!*find_runtime(options.runtime))
        print_message("skipped: .NET %d or the SDK is missing; ./dev test takes them from a dotnet "
                      "on PATH, or installs them with micromamba\n",
                      options.runtime ? options.runtime : 10);
    else if (options.is_contained && !can_contain())
        print_message("skipped: only root may change user and make namespaces, where allowed\n");
    else
        return true;
    return false;
}

static size_t written_bytes(const struct child *child)
{
    return strlen(child_output(child));
}

static int64_t await_line(struct child *child, size_t offset)
{
    wait_until(strchr(child_output(child) + offset, '\n') || child_has_ended(child));
    if (!strchr(child_output(child) + offset, '\n'))
        fail_msg("the .NET program ended with status %d: %s", child->status, child_errors(child));
    return strtoll(child_output(child) + offset, NULL, 10);
}

struct family {
    pid_t parent, child;
};

static void look_for_child(void *context, pid_t pid)
{
    struct family *family = context;
    struct proc_stat stat;
    if (proc_try_stat(pid, &stat) && stat.parent == family->parent)
        family->child = pid;
}

static struct dotnet_process identify(pid_t started, bool is_contained)
{
    struct family family = {started, started};
    if (is_contained)
        assert_ok(proc_walk(look_for_child, &family));
    struct proc_stat stat;
    assert_ok(proc_read_stat(family.child, &stat));
    return (struct dotnet_process){family.child, stat.start_ticks};
}

struct shop shop_start(struct shop_options options)
{
    if (!shop_can_start(options))
        skip();
    const char *runtime = find_runtime(options.runtime), *version = lh_base_name(runtime);
    const char *root = test_text("%s/../../..", runtime), *program = test_built("tests/shop");
    const char *folder = test_folder();
    struct words argv = {0}, environment = {0};
    if (options.is_contained) {
        add(&argv, WORDS("unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", contain,
                         "sh", folder, root, program));
        root = test_text("%s/dotnet", folder);
        program = test_text("%s/shop", folder);
    }
    add(&argv, options.launcher);
    add(&argv, WORDS(test_text("%s/dotnet", root), "exec", "--fx-version", version,
                     test_text("%s/Shop.dll", program)));
    // In a folder of ours, since a killed runtime leaves its socket behind.
    add(&environment, WORDS(test_text("TMPDIR=%s", folder), "DOTNET_LTTNG=0",
                            "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1", "DOTNET_EnableDiagnostics"));
    add(&environment, options.environment);

    struct shop shop = {
        .child =
            child_start(ended(&argv), (struct child_options){.environment = ended(&environment)})};
    assert_int_equal(await_line(&shop.child, 0), strtol(version, NULL, 10));
    shop.process = identify(shop.child.pid, options.is_contained);
    return shop;
}

int64_t shop_call(struct shop *shop, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *line = lh_arena_vprintf(test_arena(), format, arguments);
    va_end(arguments);
    size_t offset = written_bytes(&shop->child);
    child_write(&shop->child, test_text("%s\n", line));
    return await_line(&shop->child, offset);
}
