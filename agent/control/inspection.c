#include "agent/control/inspection.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/collect/dotnet/runtime.h"
#include "agent/control/processor.h"
#include "agent/control/subprocess.h"
#include "base/clock.h"
#include "base/file.h"
#include "proto/why.h"

#define INSPECTOR "libexec/leakhound/leakhound-inspect"

/// The inspector limits its own pause and processor time, so this is for one that is stuck.
enum { INSPECTOR_TIMEOUT_MS = 6 * LH_HOUR_MS, MOST_OUTPUT_BYTES = 256 * LH_MIB };

enum { RETRY_GROWTH = 8 }; // of a buffer

static struct lh_error *list_arguments(struct lh_arena *arena, const struct inspection_order *order,
                                       lh_texts *argv)
{
    LH_TRY(processor_permit("dump a process or look into its heap",
                            "try a process of the same service on an x86-64 node"));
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
        (!order->for_ms ||
         subprocess_add_word(arena, argv, "--allocations-ms=%" PRId64, order->for_ms)) &&
        (order->aim == INSPECT_NATIVE || order->aim == INSPECT_ALLOCATIONS ||
         (subprocess_add_word(arena, argv, "--managed-%s",
                              order->aim == INSPECT_MANAGED_TYPES ? "types" : "holdings") &&
          subprocess_add_word(arena, argv, "--buffer-mib=%" PRIu32, order->buffer_mib))) &&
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

/// `answer` points to a pointer to the aim's message.
static struct lh_error *run_once(struct lh_arena *arena, const struct inspection_order *order,
                                 void *answer)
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
    const ProtobufCMessageDescriptor *type = order->aim == INSPECT_ALLOCATIONS
                                                 ? &lh__allocations__descriptor
                                                 : &lh__inspection__descriptor;
    LH_TRY(lh_error_wrap(lh_pb_unpack(arena, type, packed, answer),
                         "the answer of leakhound-inspect"));
    return NULL;
}

/// The inspector is confined by the time that it reads the stream, and cannot tell why it was cut.
static struct lh_error *run_for_stream(struct lh_arena *arena, const struct inspection_order *order,
                                       void *answer)
{
    struct lh_error *error = run_once(arena, order, answer);
    if (!error || error->code != LH_UNAVAILABLE)
        return error;
    struct lh_error *ended =
        dotnet_check_alive((struct dotnet_process){order->pid, order->start_ticks});
    lh_error_free(ended ? error : NULL);
    return ended ? lh_error_wrap(ended,
                                 order->aim == INSPECT_ALLOCATIONS ? INSPECTION_NO_RECORDING
                                                                   : INSPECTION_NO_GRAPH,
                                 order->pid)
                 : error;
}

static struct lh_error *refuse_loss(const struct inspection_order *order,
                                    const Lh__Inspection *inspection, const char *ending)
{
    return lh_error_new(LH_LIMIT,
                        INSPECTION_NO_GRAPH
                        ": after a pause of %s it came incomplete from a buffer "
                        "of %" PRIu32 " MiB (%s), and was discarded; %s",
                        order->pid, lh_format_pause(inspection->pause_us).text,
                        inspection->loss->buffer_mib, inspection->loss->reason, ending);
}

static struct lh_error *take_graph(struct lh_arena *arena, const struct inspection_order *order,
                                   Lh__Inspection **inspection)
{
    LH_TRY(run_for_stream(arena, order, (void *)inspection));
    Lh__Inspection__Loss *loss = (*inspection)->loss;
    if (!loss)
        return NULL;
    if (loss->most_buffer_mib <= loss->buffer_mib)
        return refuse_loss(order, *inspection, "there is no room for a larger buffer");
    if ((*inspection)->pause_us / 1000 > order->max_pause_ms)
        return refuse_loss(order, *inspection, "a second try needs a longer --max-pause");
    int64_t first_pause_us = (*inspection)->pause_us;
    struct inspection_order again = *order;
    again.buffer_mib =
        (uint32_t)LH_MIN((uint64_t)loss->buffer_mib * RETRY_GROWTH, loss->most_buffer_mib);
    LH_TRY(run_for_stream(arena, &again, (void *)inspection));
    if ((*inspection)->loss)
        return refuse_loss(order, *inspection, "that was the second try");
    (*inspection)->loss = loss;
    (*inspection)->pause_us =
        (int64_t)((uint64_t)(*inspection)->pause_us + (uint64_t)first_pause_us);
    return NULL;
}

struct lh_error *inspection_run(struct lh_arena *arena, const struct inspection_order *order,
                                Lh__Inspection **inspection)
{
    LH_TRY(order->aim == INSPECT_NATIVE ? run_once(arena, order, (void *)inspection)
                                        : take_graph(arena, order, inspection));
    bool has_result = order->aim == INSPECT_MANAGED_TYPES ? (*inspection)->types != NULL
                      : order->dump_path                  ? (*inspection)->dump != NULL
                                                          : (*inspection)->scan != NULL;
    if (!order->only_plans && !has_result)
        return lh_error_new(LH_MALFORMED, "the answer of leakhound-inspect has no result");
    return NULL;
}

struct lh_error *inspection_record(struct lh_arena *arena, const struct inspection_order *order,
                                   Lh__Allocations **allocations)
{
    return run_for_stream(arena, order, (void *)allocations);
}
