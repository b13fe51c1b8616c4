#include "tests/docs/stage.h"

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/support/http_receiver.h"
#include "tests/support/real_fleet.h"

enum { SAMPLE_BYTES = 8192 };

static struct real_fleet fleet;
static const char *props, *stand_ins, *receiver, *pid, *dumped_pid, *finding;

static json_t *ask(const char *const *words)
{
    return cli_ask(fleet.home, words);
}

static struct real_node join(const char *name)
{
    const char *units = test_folder(), *systemctl = test_text("%s/systemctl", units);
    const char *script = "#!/bin/bash\necho Id=${!#}; echo LoadState=loaded\n";
    assert_ok(lh_file_replace(systemctl, lh_bytes_of_text(script), 0700));
    return real_node_join(&fleet, name,
                          test_text("--config /dev/null --interval 1s --label env=prod --label "
                                    "tier=web --allow-attach --allow-enable --allow-why "
                                    "--allow-dump --unit-folder %s --systemctl %s",
                                    units, systemctl));
}

static const char *start_service(const struct real_node *node, const char *service,
                                 const char *version, const char *argument)
{
    const char *const *argv = WORDS("env", test_text("LEAKHOUND_VERSION=%s", version),
                                    test_text("LEAKHOUND_SAMPLE_BYTES=%d", SAMPLE_BYTES),
                                    test_text("LD_PRELOAD=%s", test_built("lib/libleakhound.so")),
                                    test_built("tests/dripping_subject"), argument);
    pid_t started = real_node_run(node, service, argv).pid;
    cli_await_process(fleet.home, started, "mode", "sampled");
    return test_text("%d", started);
}

static struct child run_bash(const char *folder, const char *script)
{
    const char *home = test_folder();
    const char *const *environment =
        WORDS(test_text("PATH=%s:%s", stand_ins, getenv("PATH")), test_text("HOME=%s", home),
              test_text("TMPDIR=%s", home), test_text("LEAKHOUND_HOME=%s/operator", home),
              test_text("BUILT=%s", test_built("bin")), test_text("READY=%s/ready", home),
              "LEAKHOUND_AGENT", "BROWSER=true", "BUILD=1", "no_proxy=*", "NO_PROXY=*",
              "GOTOOLCHAIN=local", "GOPROXY=off");
    // A subject runs until its input ends, so only those in the background get the open one.
    const char *whole = test_text("cp -R '%s' ~/operator; cd '%s'; exec 8<&0 </dev/null\n"
                                  "trap 'jobs -p | xargs -r kill; wait' EXIT\n"
                                  "await() { for _ in {1..300}; do \"$@\" && return; sleep 0.2; "
                                  "done; false; }\n"
                                  "is_seen() { leakhound top --pid $1 &>/dev/null; }\n%s",
                                  fleet.home, folder, script);
    const char *const *argv = WORDS("timeout", "-k5", "60", "setpriv", "--pdeathsig", "TERM",
                                    "bash", "-eo", "pipefail", "-c", whole);
    struct child bash = child_start(argv, (struct child_options){.environment = environment});
    wait_until(child_has_ended(&bash));
    child_wait(&bash);
    return bash;
}

static void prepare(const char *folder, const char *script)
{
    struct child bash = run_bash(folder, script);
    if (bash.status)
        fail_msg("%s: %s", script, child_errors(&bash));
}

void stage_set(void)
{
    fleet = real_fleet_start(NULL);
    struct real_node first = join("web-1"), third = join("web-3");
    pid = start_service(&first, "checkout", "2", "leak");
    start_service(&third, "checkout", "1", "keep");
    dumped_pid = start_service(&third, "shop", "2", "leak");
    real_node_run(&first, "nginx", WORDS(test_built("tests/dripping_subject")));
    receiver = http_receiver_url(http_receiver_start());
    stand_ins = test_folder();
    props = test_folder();
    prepare(stand_ins, "ln -s '" SOURCE_FOLDER "/tests/docs/stand_in.sh' leakhound\n"
                       "ln -s leakhound leakhound-server");
    wait_until(cli_at(ask(WORDS("ps", "--service", "nginx")), "processes.0"));
    prepare(props, test_text("leakhound snapshot\n"
                             "'" SOURCE_FOLDER "/tests/docs/props.sh' '%s' %s %s\n"
                             "$(leakhound token --role viewer --name ada) --name ada",
                             test_built("tests/dripping_subject"), pid, receiver));
}

void stage_await_finding(void)
{
    prepare(props, "await leakhound findings --service checkout &>/dev/null");
    finding = cli_text(ask(WORDS("findings", "--service", "checkout")), "findings.0.finding.id");
}

bool stage_needs_finding(const char *script)
{
    return strstr(script, "7f3a9c") || strstr(script, "26d946") || strstr(script, "hunt start") ||
           strstr(script, "leaks --check");
}

static const char *take_snapshot(void)
{
    return cli_text(ask(WORDS("snapshot", "--node", "web-1", "--pid", pid)), "snapshots.0.id");
}

static const char *keep_dump(void)
{
    const char *core = test_text("%s/core", test_folder());
    const char *const *words = WORDS("dump", "--service", "shop", "--keep", "--output", core);
    return cli_text(ask(words), "dump.id");
}

/// `text` is only worked out if the script has `placeholder`.
#define SWAP(script, placeholder, text)                                                            \
    ((script) = strstr(script, placeholder) ? replace(script, placeholder, text) : (script))

static char *replace(const char *script, const char *old, const char *new)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    for (const char *found; (found = strstr(script, old)); script = found + strlen(old))
        lh_buffer_printf(&out, "%.*s%s", (int)(found - script), script, new);
    return test_text("%s%s", lh_buffer_text(&out), script);
}

/// A person who has started something in the background, or in another terminal, waits for it
/// before going on.
static char *wait_for_background(const char *script)
{
    char *out = "";
    for (char *rest = test_text("%s", script), *line; (line = strsep(&rest, "\n"));) {
        char *comment = strstr(line, "  #") ?: strchr(line, '\0');
        while (comment > line && comment[-1] == ' ')
            comment--;
        *comment = '\0';
        bool is_server = lh_text_starts_with(line, "leakhound-server ") &&
                         !strstr(line, "--restore") && !strstr(line, "--check-config");
        if (is_server && !lh_text_ends_with(line, " &"))
            line = test_text("%s &", line);
        if (!lh_text_ends_with(line, " &"))
            out = test_text("%s%s\n", out, line);
        else
            out = test_text("%s: >$READY; <&8 %s\nawait %s\n", out, line,
                            strstr(line, "leakhound exec") ? "is_seen $!" : "test -s $READY");
    }
    return out;
}

char *stage_adapt(const char *example)
{
    char *script = wait_for_background(example);
    SWAP(script, "web-3 --pid 4211", test_text("web-3 --pid %s", dumped_pid));
    SWAP(script, "web-1 --pid 4211", test_text("web-1 --pid %s", pid));
    // Nodes that share a machine share its pids.
    SWAP(script, "--pid 4211", test_text("--node web-1 --pid %s", pid));
    SWAP(script, "7f3a9c", finding);
    SWAP(script, "26d946", finding);
    SWAP(script, " 5213 ", test_text(" %s ", take_snapshot()));
    SWAP(script, " 5219\n", test_text(" %s\n", take_snapshot()));
    SWAP(script, "web-3:5f2a9c01", keep_dump());
    SWAP(script, "web-3:90c4e7b2", keep_dump());
    SWAP(script, "report 41",
         test_text("report %s", cli_text(ask(WORDS("schedule", "run", "daily")), "id")));
    SWAP(script, "https://leaks.example.com:7422", cli_text(ask(WORDS("status")), "web_url"));
    SWAP(script, "https://tickets.example.com", receiver);
    SWAP(script, "http://localhost:9093", receiver);
    SWAP(script, "leakhound trigger list\n",
         "leakhound trigger add shown --above 1T\nleakhound trigger list\n");
    SWAP(script, "ssh web-1 ", "");
    SWAP(script, "curl ", "curl --fail ");
    SWAP(script, "/srv/", "./");
    SWAP(script, "/mnt/image/usr/lib", "image");
    SWAP(script, "=build/lib/", test_text("=%s/", test_built("lib")));
    // By default a hunt takes a quarter of an hour.
    SWAP(script, " --wait", " --wait --every 1s");
    return script;
}

/// Pages use the same names, each for a server that does not have them yet.
static void remove_all(const char *command, const char *list, const char *name_path)
{
    json_t *items = cli_at(ask(WORDS(command, "list")), list);
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *name = cli_text(json_array_get(items, i), name_path);
        if (!lh_text_equal(name, "daily"))
            ask(WORDS(command, "remove", name));
    }
}

struct child stage_perform(const char *script)
{
    const char *unlinks = "";
    static const char *const writers[] = {"--output ", "backup "};
    for (size_t i = 0; i < LH_COUNT(writers); i++)
        for (const char *at = script; (at = strstr(at, writers[i]));) {
            at += strlen(writers[i]);
            unlinks = test_text("%s '%.*s'", unlinks, (int)strcspn(at, " \n"), at);
        }
    struct child bash = run_bash(
        test_folder(), test_text("cp -al '%s/.' .; rm -f --%s\n%s", props, unlinks, script));
    if (strstr(script, " add ")) {
        remove_all("trigger", "triggers", "trigger.name");
        remove_all("schedule", "schedules", "name");
        remove_all("notify", "receivers", "name");
    }
    return bash;
}
