#include "cli/dispatch.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/command_table.h"
#include "cli/help.h"
#include "cli/remote/remote.h"
#include "proto/token.h"

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/// argv[0] is the last word of the command's name.
static struct lh_error *run_command(struct invocation *call, int argc, char **argv)
{
    bool wants_help;
    LH_TRY(command_parse(call, argc, argv, &wants_help));
    if (wants_help)
        return help_print_command(&call->arena, call->command, &call->out);
    return call->command->run(call);
}

/// argv[0] is the group's name.
static struct lh_error *run_group(struct invocation *call, int argc, char **argv)
{
    const struct command *group = call->command;
    if (argc > 1 && (asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0))
        return help_print_command(&call->arena, group, &call->out);
    if (argc > 1 && argv[1][0] != '-') {
        LH_TRY(command_find_subcommand(&call->arena, group, argv[1], &call->command));
        return run_command(call, argc - 1, argv + 1);
    }
    if (group->default_subcommand) {
        call->command = group->default_subcommand;
        return run_command(call, argc, argv);
    }
    if (argc > 1)
        return lh_error_new(LH_USAGE, "a subcommand must come before %s, as in '%s'", argv[1],
                            group->subcommands[0]->name);
    call->status = EXIT_USAGE;
    return help_print_command(&call->arena, group, &call->err);
}

struct lh_error *dispatch_command(struct invocation *call, int argc, char **argv)
{
    return call->command->subcommands ? run_group(call, argc, argv) : run_command(call, argc, argv);
}

static struct lh_error *run_command_line(struct invocation *call, int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(&call->err);
        call->status = EXIT_USAGE;
        return NULL;
    }
    if (strcmp(argv[1], "--version") == 0) {
        screen_say(&call->out, "leakhound %s", LH_VERSION);
        return NULL;
    }
    if (strlen(argv[1]) > strlen("--") &&
        lh_text_likeliest(argv[1] + strspn(argv[1], "-"), &(const char *){"version"}, 1))
        return lh_error_new(LH_USAGE, "'%s' is not a command; did you mean --version?", argv[1]);
    bool wants_help = asks_for_help(argv[1]);
    if (argv[1][0] == '-' && !wants_help)
        return lh_error_new(LH_USAGE, "a command must come before %s; 'leakhound help' lists them",
                            argv[1]);
    LH_TRY(command_table_find(wants_help ? "help" : argv[1], &call->command));
    return dispatch_command(call, argc - 1, argv + 1);
}

/// Frees `error` and gives the status for it.
static int report(struct invocation *call, struct lh_error *error)
{
    screen_complain(&call->err, lh_token_blot_error(error)->message);
    bool is_usage = error->code == LH_USAGE;
    if (is_usage && call->command)
        screen_say(&call->err, "See 'leakhound %s --help'.", call->command->name);
    lh_error_free(error);
    return is_usage ? EXIT_USAGE : EXIT_FAILURE;
}

int dispatch(int argc, char **argv, FILE *out, FILE *err)
{
    struct invocation call = {.out = screen_of(out), .err = screen_of(err)};
    struct lh_error *error = run_command_line(&call, argc, argv);
    remote_disconnect(&call);
    struct lh_error *unwritten = screen_flush(&call.out);
    if (unwritten && !error) {
        call.status = EXIT_FAILURE;
        // A reader such as `head` that has had enough needs no telling.
        if (call.out.errnum != EPIPE)
            screen_complain(&call.err, unwritten->message);
    }
    lh_error_free(unwritten);
    int error_status = error ? report(&call, error) : EXIT_SUCCESS;
    fflush(err);
    lh_arena_deinit(&call.arena);
    return call.status ? call.status : error_status;
}
