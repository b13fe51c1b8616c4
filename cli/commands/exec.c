#include <errno.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/local/fitness.h"
#include "cli/local/program.h"
#include "cli/remote/home.h"

static struct lh_error *run_exec(struct invocation *call)
{
    // The program may change its directory before it starts others.
    char *home;
    LH_TRY(home_named(&call->arena, &home));
    if (home && setenv("LEAKHOUND_HOME", home, true))
        return lh_error_errno(errno, "cannot set LEAKHOUND_HOME");
    LH_TRY(preload_add(&call->arena, &call->shared.probe));
    const char *warning = fitness_warning(&call->arena, call->words.items[0]);
    if (warning)
        screen_complain(&call->err, warning);
    // A closed stderr must not keep a service from starting.
    lh_error_free(screen_flush(&call->err));
    return program_become(call->words.items, &call->status);
}

const struct command exec_command = {
    .name = "exec",
    .words_usage = "-- PROGRAM [ARGUMENT...]",
    .summary = "Become a program, with the probe loaded",
    .description = "It keeps this process id, so it can go before any service's command. The "
                   "node's agent, or 'leakhound up', finds the program and all that it starts.",
    .examples = {{"Watch a service",
                  "leakhound exec --service cache --version 7.0 -- redis-server"},
                 {"Count every byte", "leakhound exec --exact -- ./my-server --port 8080"}},
    .min_words = 1,
    .max_words = ANY_WORDS,
    .words_are_program = true,
    .takes = TAKES_PROBE,
    .run = run_exec,
};
