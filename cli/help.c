#include "cli/help.h"

#include "cli/command_table.h"

enum { SUMMARY_COLUMN = 12 };

const char *help_usage(struct lh_arena *arena, const struct command *command)
{
    if (command->subcommands)
        return command->default_subcommand ? "[SUBCOMMAND] [OPTIONS]" : "SUBCOMMAND [OPTIONS]";
    if (!command->option_count && !command->takes)
        return command->words_usage ?: "";
    return command->words_usage ? lh_arena_printf(arena, "[OPTIONS] %s", command->words_usage)
                                : "[OPTIONS]";
}

static void print_heading(const char *heading, struct screen *screen)
{
    screen_end_line(screen);
    screen_add(screen, STYLE_STRONG, "%s:", heading);
    screen_end_line(screen);
}

static void print_summary(const struct command *command, const char *remark, struct screen *screen)
{
    screen_add(screen, STYLE_PLAIN, "  %s ", command_last_word(command));
    screen_pad(screen, SUMMARY_COLUMN);
    screen_flow(screen, SUMMARY_COLUMN, "%s%s", command->summary, remark);
    screen_end_line(screen);
}

void help_print_overview(struct screen *screen)
{
    screen_say(screen, "leakhound finds slow memory leaks, in one program or across a fleet.");
    screen_end_line(screen);
    screen_say(screen, "Usage: leakhound COMMAND [OPTIONS], or leakhound --version");
    for (const struct command_entry *entry = command_table; entry->command; entry++) {
        if (entry->heading)
            print_heading(entry->heading, screen);
        print_summary(entry->command, "", screen);
    }
    screen_end_line(screen);
    screen_say(screen, "To begin, try 'leakhound demo'. 'man leakhound' has the conventions.");
}

static void print_example(const struct example *example, struct screen *screen)
{
    screen_add(screen, STYLE_FAINT, "  # %s", example->purpose);
    screen_end_line(screen);
    screen_add(screen, STYLE_PLAIN, "  %s", example->line);
    screen_end_line(screen);
}

static void print_examples(const struct command *command, struct screen *screen)
{
    print_heading("Examples", screen);
    for (size_t i = 0; i < LH_COUNT(command->examples) && command->examples[i].line; i++)
        print_example(&command->examples[i], screen);
}

static void print_group(const struct command *group, struct screen *screen)
{
    const char *first = group->subcommands[0]->name;
    print_heading("Subcommands", screen);
    for (const struct command *const *each = group->subcommands; *each; each++)
        print_summary(*each, *each == group->default_subcommand ? " (the default)" : "", screen);
    print_heading("Examples", screen);
    for (const struct command *const *each = group->subcommands; *each; each++)
        print_example(&(*each)->examples[0], screen);
    screen_end_line(screen);
    screen_say(screen, "'leakhound %s --help' lists the options of one.", first);
}

struct lh_error *help_print_command(struct lh_arena *arena, const struct command *command,
                                    struct screen *screen)
{
    const char *usage = help_usage(arena, command);
    LH_TRY_ALLOC(usage);
    screen_say(screen, "Usage: leakhound %s%s%s", command->name, *usage ? " " : "", usage);
    screen_end_line(screen);
    screen_say(screen, "%s. %s", command->summary, command->description);
    if (command->subcommands) {
        print_group(command, screen);
        return NULL;
    }
    struct lh_command_line syntax;
    LH_TRY(command_syntax(arena, command, &syntax));
    if (syntax.option_count) {
        print_heading("Options", screen);
        lh_options_print(&syntax, screen->file);
    }
    print_examples(command, screen);
    return NULL;
}
