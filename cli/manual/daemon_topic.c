#include "cli/manual/daemon_topic.h"

#include "base/config/variables.h"

static const struct definition signals[] = {
    {"SIGHUP", "Reads the settings again. After a fault in them nothing changes, and a key that "
               "needs a restart is named in the log"},
    {"SIGTERM, SIGINT", "Stops cleanly"},
    {NULL, NULL},
};

static const struct definition statuses[] = {
    {"0", "It was stopped, or did what was asked"},
    {"1", "Failure"},
    {"2", "A bad option, variable or config file"},
    {NULL, NULL},
};

struct lh_error *daemon_topic_add_sections(struct lh_arena *arena, const struct lh_program *program,
                                           struct topic *topic)
{
    const char *file = lh_arena_printf(
        arena,
        "As root, or as the owner of /var/lib/leakhound/%s, it reads %s unless --config names "
        "another file. A line there is KEY = VALUE, where KEY is an option without its dashes, and "
        "a switch is yes or no. A # starts a comment. A flag overrides a variable, and that "
        "overrides a key",
        program->syntax.section, program->config_path);
    LH_TRY_ALLOC(file);
    const struct section sections[] = {
        {"Configuration", file, NULL},
        {"Environment",
         "Each key's variable is given above, in brackets. A list has commas between its items, "
         "and an empty "
         "variable counts as unset. With _FILE after its name, a variable names a file that holds "
         "the value. Where NOTIFY_SOCKET is set, systemd is told of readiness and reloads",
         NULL},
        {"Signals", NULL, signals},
        {"Exit status", NULL, statuses},
    };
    for (size_t i = 0; i < LH_COUNT(sections); i++)
        LH_TRY_ALLOC(LH_PUSH(arena, &topic->sections, sections[i]));
    return NULL;
}

struct lh_error *daemon_topic_annotate(struct lh_arena *arena, const struct lh_program *program,
                                       struct topic_option *option)
{
    if (!lh_config_lists(program->syntax.command_line_only, option->name))
        option->heading = lh_config_lists(program->reloadable, option->name)
                              ? "Keys that a reload changes"
                              : "Keys that need a restart";
    const char *variable = lh_arena_strdup(arena, lh_variable_of(program, option->name).text);
    LH_TRY_ALLOC(variable);
    option->variable = *variable ? variable : NULL;
    return NULL;
}
