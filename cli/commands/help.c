#include "cli/help.h"

#include "cli/command_table.h"

static struct lh_error *run_help(struct invocation *call)
{
    if (!call->words.count) {
        help_print_overview(&call->out);
        return NULL;
    }
    const struct command *command;
    LH_TRY(command_table_find(call->words.items[0], &command));
    return help_print_command(&call->arena, command, &call->out);
}

const struct command help_command = {
    .name = "help",
    .words_usage = "[COMMAND]",
    .summary = "List the commands, or explain one with examples",
    .description = "Every command also takes --help.",
    .examples = {{"The options of one command", "leakhound help leaks"}},
    .max_words = 1,
    .run = run_help,
};
