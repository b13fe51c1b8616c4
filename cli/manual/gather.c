#include "cli/manual/gather.h"

#include "agent/settings.h"
#include "base/text.h"
#include "cli/command_table.h"
#include "cli/help.h"
#include "cli/manual/conventions.h"
#include "cli/manual/daemon_topic.h"
#include "cli/manual/values.h"
#include "server/settings.h"

/// The last takes whatever the others leave.
static const struct {
    const char *heading;
    unsigned groups;
} shared_headings[] = {
    {"Selection", TAKES_SELECTION | TAKES_ALL},
    {"Sampling", TAKES_PROBE | TAKES_SAMPLING},
    {"Reading files", TAKES_FILES | TAKES_SYMBOLS},
    {"Results", ~0U},
};

static struct lh_error *add_options(struct lh_arena *arena, const struct lh_option *options,
                                    size_t count, const char *heading, struct topic *topic)
{
    for (size_t i = 0; i < count; i++) {
        struct topic_option option = {.name = options[i].name,
                                      .value_name = options[i].value_name,
                                      .help = options[i].help,
                                      .repeats = options[i].type == LH_OPTION_TEXTS,
                                      .heading = heading};
        LH_TRY(value_of_option(arena, topic->name, &options[i], &option.value));
        LH_TRY_ALLOC(LH_PUSH(arena, &topic->options, option));
    }
    return NULL;
}

static struct lh_error *add_shared_options(struct lh_arena *arena, unsigned takes,
                                           struct topic *topic)
{
    for (size_t i = 0; i < LH_COUNT(shared_headings); i++) {
        option_list options = {0};
        LH_TRY(shared_options_list(arena, takes & shared_headings[i].groups, &options));
        LH_TRY(add_options(arena, options.items, options.count, shared_headings[i].heading, topic));
        takes &= ~shared_headings[i].groups;
    }
    return NULL;
}

static struct lh_error *describe_command(struct lh_arena *arena, const struct command *command,
                                         struct topic *topic)
{
    *topic = (struct topic){.name = lh_arena_printf(arena, "leakhound %s", command->name),
                            .usage = help_usage(arena, command),
                            .summary = command->summary,
                            .description = command->description,
                            .words = value_of_words(command->words_usage)};
    LH_TRY_ALLOC(topic->name && topic->usage);
    LH_TRY(add_options(arena, command->options, command->option_count, NULL, topic));
    LH_TRY(add_shared_options(arena, command->takes, topic));
    for (size_t i = 0; i < LH_COUNT(command->examples) && command->examples[i].line; i++) {
        struct definition example = {command->examples[i].line, command->examples[i].purpose};
        LH_TRY_ALLOC(LH_PUSH(arena, &topic->examples, example));
    }
    return NULL;
}

static struct lh_error *describe_subcommands(struct lh_arena *arena, const struct command *group,
                                             struct topic *topic)
{
    for (const struct command *const *each = group->subcommands; each && *each; each++) {
        struct topic child;
        LH_TRY(describe_command(arena, *each, &child));
        LH_TRY_ALLOC(LH_PUSH(arena, &topic->children, child));
    }
    for (size_t i = 0; group->subcommands && i < topic->children.count; i++)
        if (group->subcommands[i] == group->default_subcommand)
            topic->default_child = &topic->children.items[i];
    return NULL;
}

static struct lh_error *describe_cli(struct lh_arena *arena, struct topic *cli)
{
    *cli = (struct topic){.name = "leakhound",
                          .usage = "COMMAND [OPTIONS]",
                          .summary = "Find slow memory leaks, in one program or across a fleet",
                          .description = conventions_description};
    struct topic_option version = {.name = "version", .help = "Print the version"};
    LH_TRY_ALLOC(LH_PUSH(arena, &cli->options, version));
    for (const struct section *section = conventions; section->heading; section++)
        LH_TRY_ALLOC(LH_PUSH(arena, &cli->sections, *section));
    for (const struct command_entry *entry = command_table; entry->command; entry++) {
        struct topic command;
        LH_TRY(describe_command(arena, entry->command, &command));
        LH_TRY(describe_subcommands(arena, entry->command, &command));
        command.heading = entry->heading;
        LH_TRY_ALLOC(LH_PUSH(arena, &cli->children, command));
    }
    return NULL;
}

/// Those with no heading come first, and the others keep their order under each.
static void sort_by_heading(topic_options *options)
{
    struct topic_option *items = options->items;
    for (size_t i = 1; i < options->count; i++) {
        struct topic_option moved = items[i];
        size_t at = i;
        for (; at && lh_text_compare(items[at - 1].heading, moved.heading) > 0; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
}

static struct lh_error *describe_daemon(struct lh_arena *arena, const struct lh_program *program,
                                        struct topic *topic)
{
    *topic = (struct topic){.name = program->name,
                            .usage = "[OPTIONS]",
                            .summary = program->summary,
                            .description = program->description};
    const struct lh_command_line *table = program->syntax.options;
    LH_TRY(add_options(arena, table->options, table->option_count, NULL, topic));
    for (size_t i = 0; i < topic->options.count; i++)
        LH_TRY(daemon_topic_annotate(arena, program, &topic->options.items[i]));
    sort_by_heading(&topic->options);
    for (size_t i = 0; i < LH_COUNT(program->examples) && program->examples[i].line; i++) {
        struct definition example = {program->examples[i].line, program->examples[i].purpose};
        LH_TRY_ALLOC(LH_PUSH(arena, &topic->examples, example));
    }
    return daemon_topic_add_sections(arena, program, topic);
}

struct lh_error *gather_manual(struct lh_arena *arena, struct manual *manual)
{
    const struct lh_program *const daemons[] = {&agent_program, &server_program};
    *manual = (struct manual){0};
    for (size_t i = 0; i < LH_COUNT(daemons); i++) {
        struct topic daemon;
        LH_TRY(describe_daemon(arena, daemons[i], &daemon));
        LH_TRY_ALLOC(LH_PUSH(arena, &manual->daemons, daemon));
    }
    return describe_cli(arena, &manual->cli);
}
