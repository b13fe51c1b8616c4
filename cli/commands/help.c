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
    if (call->words.count > 1 && !command->subcommands)
        return lh_error_new(LH_USAGE, "%s has no subcommands", command->name);
    if (call->words.count > 1)
        LH_TRY(command_find_subcommand(&call->arena, command, call->words.items[1], &command));
    return help_print_command(&call->arena, command, &call->out);
}

const struct command help_command = {
    .name = "help",
    .words_usage = "[COMMAND [SUBCOMMAND]]",
    .summary = "List the commands, or explain one with examples",
    .description = "Every command also takes --help.",
    .examples = {{"The options of one command", "leakhound help leaks"}},
    .max_words = 2,
    .run = run_help,
};
