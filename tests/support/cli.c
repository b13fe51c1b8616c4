#include "tests/support/cli.h"

#include <dirent.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"

static struct child start(const char *home, const char *const *words, const char *last_word)
{
    LH_VECTOR(const char *) argv = {0};
    assert_true(LH_PUSH(test_arena(), &argv, test_built("bin/leakhound")));
    for (; *words; words++)
        assert_true(LH_PUSH(test_arena(), &argv, *words));
    assert_true(LH_PUSH(test_arena(), &argv, last_word) && LH_PUSH(test_arena(), &argv, NULL));
    const char *const *environment = WORDS(test_text("LEAKHOUND_HOME=%s", home), "LEAKHOUND_AGENT");
    return child_start(argv.items, (struct child_options){.environment = environment});
}

struct child cli_start(const char *home, const char *const *words)
{
    return start(home, words, NULL);
}

struct child cli_run(const char *home, const char *const *words)
{
    struct child child = cli_start(home, words);
    child_wait(&child);
    return child;
}

json_t *cli_ask(const char *home, const char *const *words)
{
    struct child child = start(home, words, "--json");
    if (child_wait(&child))
        fail_msg("%s exited with %d: %s", words[0], child.status, child_errors(&child));
    return cli_parse(child_output(&child));
}

struct child cli_up(const char *home)
{
    struct child up = cli_start(home, WORDS("up", "--interval", "1s"));
    wait_until(child_has_ended(&up) || strstr(child_output(&up), " ready "));
    if (up.has_ended)
        fail_msg("up exited with %d: %s", up.status, child_errors(&up));
    return up;
}

json_t *cli_parse(const char *text)
{
    static json_t *kept;
    if (!kept)
        kept = json_array();
    json_error_t error;
    json_t *value = json_loads(text, 0, &error);
    if (!value)
        fail_msg("%s in: %s", error.text, text);
    assert_int_equal(json_array_append_new(kept, value), 0);
    return value;
}

json_t *cli_at(json_t *value, const char *path)
{
    char *rest = test_text("%s", path);
    for (const char *key; (key = strsep(&rest, "."));)
        value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
                                     : json_object_get(value, key);
    return value;
}

static bool has_frame(json_t *stack, const char *function)
{
    json_t *frames = cli_at(stack, "frames");
    for (size_t i = 0; i < json_array_size(frames); i++)
        if (lh_text_equal(json_string_value(cli_at(json_array_get(frames, i), "function")),
                          function))
            return true;
    return false;
}

int64_t cli_total(json_t *stacks, const char *function, const char *field)
{
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(stacks); i++)
        if (has_frame(json_array_get(stacks, i), function))
            total += json_integer_value(cli_at(json_array_get(stacks, i), field));
    return total;
}

char *cli_install(const char *folder_name)
{
    char *parent = test_folder(), *prefix = test_text("%s/%s", parent, folder_name);
    assert_ok(lh_folder_make(prefix));
    const char *const *copy =
        WORDS("cp", "-R", test_built("bin"), test_built("lib"), test_built("libexec"), prefix);
    assert_int_equal(child_run(copy, (struct child_options){0}).status, 0);
    assert_int_equal(
        child_run(WORDS("chmod", "-R", "a+rX", parent), (struct child_options){0}).status, 0);
    return prefix;
}

/// What follows the name in /proc/PID/stat: the state, then the parent. "" if it is gone.
static const char *state_of(pid_t pid)
{
    struct lh_bytes stat;
    struct lh_error *gone =
        lh_file_read(test_arena(), test_text("/proc/%d/stat", pid), LH_MIB, &stat);
    const char *name_end = gone ? NULL : strrchr((const char *)stat.data, ')');
    lh_error_free(gone);
    return name_end ? name_end + strlen(") ") : "";
}

bool cli_is_running(pid_t pid)
{
    const char *state = state_of(pid);
    return *state && *state != 'Z';
}

static bool runs_program(pid_t pid, const char *name)
{
    char path[4096] = "";
    return readlink(test_text("/proc/%d/exe", pid), path, sizeof path - 1) > 0 &&
           lh_text_equal(lh_base_name(path), name);
}

pid_t cli_child_named(pid_t parent, const char *name)
{
    DIR *processes = opendir("/proc");
    assert_non_null(processes);
    pid_t found = 0;
    for (const struct dirent *entry; !found && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        const char *state = state_of(pid);
        if (*state && strtol(state + 1, NULL, 10) == parent && runs_program(pid, name))
            found = pid;
    }
    closedir(processes);
    return found;
}

bool cli_folder_is_empty(const char *folder)
{
    DIR *entries = opendir(folder);
    assert_non_null(entries);
    size_t count = 0;
    while (readdir(entries))
        count++;
    closedir(entries);
    return count == 2; // . and ..
}

const char *cli_text(json_t *value, const char *path)
{
    const char *text = json_string_value(cli_at(value, path));
    return text ? text : "";
}

json_t *cli_await_process(const char *home, pid_t pid, const char *field, const char *value)
{
    const char *const *words = WORDS("ps", "--pid", test_text("%d", pid));
    json_t *process;
    wait_until((process = cli_at(cli_ask(home, words), "processes.0")) &&
               strcmp(cli_text(process, field), value) == 0);
    return process;
}

void cli_prompt(struct child *subject)
{
    size_t answered = strlen(child_output(subject));
    child_write(subject, "x");
    wait_until(strlen(child_output(subject)) > answered);
}
