#include "agent/control/inspection.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/control/subprocess.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/options.h"

#define INSPECTOR "libexec/leakhound/leakhound-inspect"

/// The inspector limits its own pause and processor time, so this is for one that is stuck.
enum { INSPECTOR_TIMEOUT_MS = 6 * LH_HOUR_MS, MOST_OUTPUT_BYTES = 256 * LH_MIB };

static struct lh_error *list_arguments(struct lh_arena *arena, const struct inspection_order *order,
                                       lh_texts *argv)
{
    char *inspector;
    LH_TRY(lh_installed_path(arena, INSPECTOR, &inspector));
    LH_TRY_ALLOC(
        subprocess_add_word(arena, argv, "%s", inspector) &&
        subprocess_add_word(arena, argv, "--pid=%d", order->pid) &&
        subprocess_add_word(arena, argv, "--start-ticks=%" PRIu64, order->start_ticks) &&
        subprocess_add_word(arena, argv, "--parent=%d", getpid()) &&
        subprocess_add_word(arena, argv, "--max-pause-ms=%" PRId64, order->max_pause_ms) &&
        subprocess_add_word(arena, argv, "--most-stacks=%" PRIu32, order->most_stacks) &&
        (!order->dump_path || subprocess_add_word(arena, argv, "--dump=%s", order->dump_path)) &&
        (!order->only_plans || subprocess_add_word(arena, argv, "--plan")) &&
        LH_PUSH(arena, argv, NULL));
    return NULL;
}

/// Takes `error`.
static struct lh_error *interpret(struct lh_error *error, int status)
{
    struct lh_error *clearer;
    if (WIFEXITED(status) && WEXITSTATUS(status) > INSPECTION_FAILED_STATUS) {
        Lh__Failure failure = lh_failure_of_error(error);
        failure.code = WEXITSTATUS(status) - INSPECTION_FAILED_STATUS;
        clearer = lh_error_of_failure(&failure);
    } else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
        clearer = lh_error_new(LH_FAILED, "leakhound-inspect was killed, as it is when memory runs "
                                          "out or it overruns the pause; the process runs on");
    } else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU) {
        clearer = lh_error_new(LH_LIMIT, "the scan used up its processor time");
    } else {
        return error;
    }
    lh_error_free(error);
    return clearer;
}

struct lh_error *inspection_run(struct lh_arena *arena, const struct inspection_order *order,
                                Lh__Inspection **inspection)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    lh_texts argv = {0};
    LH_TRY(list_arguments(&scratch, order, &argv));
    struct subprocess_limits limits = {INSPECTOR_TIMEOUT_MS, MOST_OUTPUT_BYTES,
                                       order->is_abandoned};
    struct lh_bytes packed = {0};
    int status;
    // The inspector dies with the thread that starts it, which is why this one waits.
    struct lh_error *error =
        subprocess_run_within(&scratch, (const char *const *)argv.items, limits, &packed, &status);
    if (error)
        return interpret(error, status);
    LH_TRY(lh_error_wrap(lh_pb_unpack(arena, &lh__inspection__descriptor, packed, inspection),
                         "the answer of leakhound-inspect"));
    bool has_result = order->dump_path ? (*inspection)->dump != NULL : (*inspection)->scan != NULL;
    if (!order->only_plans && !has_result)
        return lh_error_new(LH_MALFORMED, "the answer of leakhound-inspect has no result");
    return NULL;
}
