#include "cli/help.h"

#include "cli/command_table.h"

enum { SUMMARY_COLUMN = 12 };

static void print_heading(const char *heading, struct screen *screen)
{
    screen_end_line(screen);
    screen_add(screen, STYLE_STRONG, "%s:", heading);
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
        screen_add(screen, STYLE_PLAIN, "  %s ", entry->command->name);
        screen_pad(screen, SUMMARY_COLUMN);
        screen_say(screen, "%s", entry->command->summary);
    }
}

static void print_examples(const struct command *command, struct screen *screen)
{
    print_heading("Examples", screen);
    for (size_t i = 0; i < LH_COUNT(command->examples) && command->examples[i].line; i++) {
        screen_add(screen, STYLE_FAINT, "  # %s", command->examples[i].purpose);
        screen_end_line(screen);
        screen_add(screen, STYLE_PLAIN, "  %s", command->examples[i].line);
        screen_end_line(screen);
    }
}

struct lh_error *help_print_command(struct lh_arena *arena, const struct command *command,
                                    struct screen *screen)
{
    struct lh_command_line syntax;
    LH_TRY(command_syntax(arena, command, &syntax));
    screen_say(screen, "Usage: leakhound %s%s%s%s", command->name,
               syntax.option_count ? " [OPTIONS]" : "", command->words_usage ? " " : "",
               command->words_usage ? command->words_usage : "");
    screen_end_line(screen);
    screen_say(screen, "%s. %s", command->summary, command->description);
    if (syntax.option_count) {
        print_heading("Options", screen);
        lh_options_print(&syntax, screen->file);
    }
    print_examples(command, screen);
    return NULL;
}
