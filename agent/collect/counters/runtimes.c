#include "agent/collect/counters/runtimes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "agent/collect/counters/pace.h"
#include "agent/collect/dotnet/figures.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

enum {
    // A runtime serves all listeners at the shortest period that any has asked for, even after that
    // one has left. So we never ask for a quick round, and put up with quicker ones.
    SHORTEST_PERIOD_MS = LH_SECOND_MS,
    LONGEST_PERIOD_MS = 10 * LH_SECOND_MS,
    LATENESS_MS = 2 * LH_SECOND_MS,
    SILENCE_MS = 30 * LH_SECOND_MS, // beyond a period
    FIRST_RETRY_MS = LH_SECOND_MS,
    LONGEST_RETRY_MS = 5 * LH_MINUTE_MS,
    STEADY_MS = LH_MINUTE_MS, // a trace that lasted so long has its back-off forgiven
    // Rounds at ten a second take a fifth of this. A read is charged too, or a trickle is free.
    ALLOWANCE_BYTES = 4 * LH_MIB,
    ALLOWANCE_MS = 10 * LH_SECOND_MS,
    READ_CHARGE_BYTES = LH_KIB,
};

#define NEVER INT64_MAX

struct runtime {
    struct runtimes *runtimes;
    struct dotnet_process process;
    struct dotnet_trace trace;
    struct nettrace *reader; // NULL unless the trace is open
    struct figures figures;
    char *reason;
    int64_t due_ms; // to give up an open trace, or to open it again
    int64_t opened_ms, retry_ms;
    int64_t allowance_ends_ms;
    uint64_t charged_bytes;
    int64_t fresh_by_ms; // 0 if it owes no round
    int64_t sampled_ms;
    int64_t sampled_heap_bytes; // -1 for none
    bool has_new_reason;
};

struct lh_error *runtimes_switch_on(struct runtimes *runtimes, int64_t interval_ms)
{
    runtimes->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (runtimes->epoll < 0)
        return lh_error_errno(errno, "cannot wait for .NET counters");
    runtimes->period_ms = LH_MIN(LH_MAX(interval_ms, SHORTEST_PERIOD_MS), LONGEST_PERIOD_MS);
    return NULL;
}

void runtimes_deinit(struct runtimes *runtimes)
{
    if (runtimes->period_ms)
        lh_close(&runtimes->epoll);
    free(runtimes->all.items);
}

static void set_reason(struct runtime *runtime, const char *reason)
{
    if (lh_text_equal(runtime->reason, reason))
        return;
    if (reason)
        lh_log(LH_LOG_INFO, "process %d gives no .NET counters: %s", runtime->process.pid, reason);
    free(runtime->reason);
    runtime->reason = reason ? strdup(reason) : NULL;
    runtime->has_new_reason = true;
}

static void plan(struct runtime *runtime, int64_t due_ms)
{
    runtime->due_ms = due_ms;
    runtime->runtimes->due_ms = LH_MIN(runtime->runtimes->due_ms, due_ms);
}

static void close_trace(struct runtime *runtime)
{
    if (runtime->reader) {
        // A child of the agent may hold a copy, and closing would then leave it in the set.
        epoll_ctl(runtime->runtimes->epoll, EPOLL_CTL_DEL, runtime->trace.fd, NULL);
        runtime->runtimes->open_traces--;
    }
    dotnet_trace_close(&runtime->trace);
    nettrace_destroy(runtime->reader);
    runtime->reader = NULL;
    runtime->figures.rounds = runtime->figures.have_come = 0;
    runtime->fresh_by_ms = 0;
}

/// Takes `why`, which is NULL if the runtime ended the stream in good order.
static void back_off(struct runtime *runtime, struct lh_error *why, int64_t now_ms)
{
    if (runtime->figures.rounds && now_ms - runtime->opened_ms >= STEADY_MS)
        runtime->retry_ms = 0;
    close_trace(runtime);
    bool has_ended = why && why->code == LH_NOT_FOUND;
    if (why && !has_ended)
        set_reason(runtime, why->message);
    lh_error_free(why);
    runtime->retry_ms = LH_MIN(LH_MAX(2 * runtime->retry_ms, FIRST_RETRY_MS), LONGEST_RETRY_MS);
    plan(runtime, has_ended ? NEVER : now_ms + runtime->retry_ms);
}

static struct lh_error *request_counters(struct runtime *runtime)
{
    struct runtimes *runtimes = runtime->runtimes;
    if (runtimes->open_traces == RUNTIMES_MOST_TRACES)
        return lh_error_new(LH_LIMIT, "the agent already reads those of %d processes",
                            RUNTIMES_MOST_TRACES);
    // Whole seconds, since the runtime reads a fraction in the process's own culture.
    char arguments[64];
    snprintf(arguments, sizeof arguments, "EventCounterIntervalSec=%" PRId64,
             runtimes->period_ms / LH_SECOND_MS);
    struct dotnet_provider provider = {FIGURES_PROVIDER, 0, DOTNET_INFORMATIONAL, arguments};
    struct dotnet_order order = {.providers = &provider, .provider_count = 1, .buffer_mib = 1};
    LH_TRY(dotnet_trace_request(runtime->process, &order, &runtime->trace));
    LH_TRY(nettrace_create(figures_take_event, &runtime->figures, &runtime->reader));
    nettrace_be_frugal(runtime->reader);
    runtimes->open_traces++;
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = runtime};
    if (epoll_ctl(runtimes->epoll, EPOLL_CTL_ADD, runtime->trace.fd, &event))
        return lh_error_errno(errno, "the agent cannot wait for them");
    return NULL;
}

static void open_trace(struct runtime *runtime, int64_t now_ms)
{
    struct lh_error *err = request_counters(runtime);
    runtime->opened_ms = now_ms;
    if (err)
        back_off(runtime, err, now_ms);
    else
        plan(runtime, now_ms + runtime->runtimes->period_ms + SILENCE_MS);
}

static struct lh_error *read_trace(struct runtime *runtime, int64_t now_ms)
{
    uint64_t rounds = runtime->figures.rounds, bytes = runtime->trace.received_bytes;
    bool is_idle;
    LH_TRY(dotnet_trace_step(&runtime->trace, runtime->reader, &is_idle));
    if (runtime->figures.rounds != rounds) {
        set_reason(runtime, NULL);
        runtime->fresh_by_ms = 0;
        plan(runtime, now_ms + runtime->runtimes->period_ms + SILENCE_MS);
    }
    if (now_ms >= runtime->allowance_ends_ms) {
        runtime->allowance_ends_ms = now_ms + ALLOWANCE_MS;
        runtime->charged_bytes = 0;
    }
    runtime->charged_bytes += READ_CHARGE_BYTES + runtime->trace.received_bytes - bytes;
    if (runtime->charged_bytes > ALLOWANCE_BYTES)
        return lh_error_new(LH_LIMIT, "its runtime sends them too often; look for another "
                                      "listener with a very short EventCounterIntervalSec");
    return NULL;
}

static struct lh_error *explain_silence(const struct runtime *runtime)
{
    if (!runtime->trace.has_begun)
        return lh_error_new(LH_UNAVAILABLE, "its runtime does not answer: it is stopped, or stuck "
                                            "with another diagnostics tool");
    return lh_error_new(LH_UNAVAILABLE, "its runtime sends none: it is stopped, or was published "
                                        "without EventSourceSupport");
}

static void tend(struct runtime *runtime, int64_t now_ms)
{
    if (now_ms >= runtime->fresh_by_ms)
        runtime->fresh_by_ms = 0;
    if (now_ms < runtime->due_ms)
        return;
    if (runtime->reader)
        back_off(runtime, explain_silence(runtime), now_ms);
    else
        open_trace(runtime, now_ms);
}

void runtimes_work(struct runtimes *runtimes, int64_t now_ms)
{
    if (!runtimes->all.count)
        return;
    struct epoll_event events[RUNTIMES_MOST_TRACES];
    int count = epoll_wait(runtimes->epoll, events, LH_COUNT(events), 0);
    for (int i = 0; i < count; i++) {
        struct runtime *runtime = events[i].data.ptr;
        struct lh_error *err = read_trace(runtime, now_ms);
        if (err || nettrace_has_ended(runtime->reader))
            back_off(runtime, err, now_ms);
    }
    if (now_ms < runtimes->due_ms)
        return;
    runtimes->due_ms = NEVER;
    for (size_t i = 0; i < runtimes->all.count; i++) {
        struct runtime *runtime = runtimes->all.items[i];
        tend(runtime, now_ms);
        runtimes->due_ms = LH_MIN(runtimes->due_ms, runtime->due_ms);
        if (runtime->fresh_by_ms)
            runtimes->due_ms = LH_MIN(runtimes->due_ms, runtime->fresh_by_ms);
    }
}

int64_t runtimes_due_ms(const struct runtimes *runtimes)
{
    return runtimes->all.count ? runtimes->due_ms : NEVER;
}

bool runtimes_ask_fresh(struct runtimes *runtimes, int64_t sampled_since_ms, int64_t now_ms)
{
    bool has_asked = false;
    for (size_t i = 0; i < runtimes->all.count; i++) {
        struct runtime *runtime = runtimes->all.items[i];
        if (!runtime->reader || runtime->sampled_ms < sampled_since_ms)
            continue;
        runtime->fresh_by_ms = now_ms + runtimes->period_ms + LATENESS_MS;
        runtimes->due_ms = LH_MIN(runtimes->due_ms, runtime->fresh_by_ms);
        has_asked = true;
    }
    return has_asked;
}

bool runtimes_owe_fresh(const struct runtimes *runtimes)
{
    for (size_t i = 0; i < runtimes->all.count; i++)
        if (runtimes->all.items[i]->fresh_by_ms)
            return true;
    return false;
}

struct runtime *runtime_create(struct runtimes *runtimes, struct dotnet_process process,
                               int64_t now_ms)
{
    struct runtime *runtime = malloc(sizeof *runtime);
    if (!runtime || !LH_PUSH(NULL, &runtimes->all, runtime)) {
        free(runtime);
        return NULL;
    }
    *runtime = (struct runtime){.runtimes = runtimes,
                                .process = process,
                                .trace = DOTNET_TRACE_INIT,
                                .sampled_heap_bytes = -1};
    open_trace(runtime, now_ms);
    return runtime;
}

void runtime_destroy(struct runtime *runtime)
{
    if (!runtime)
        return;
    struct runtimes *runtimes = runtime->runtimes;
    size_t index = 0;
    while (runtimes->all.items[index] != runtime)
        index++;
    runtimes->all.items[index] = runtimes->all.items[--runtimes->all.count];
    close_trace(runtime);
    free(runtime->reason);
    free(runtime);
}

const char *runtime_reason(const struct runtime *runtime)
{
    return runtime->reason;
}

static void add_figures(const int64_t values[FIGURE_COUNT], struct lh_sample *sample)
{
    static const enum lh_counter counters[FIGURE_COUNT] = {
        [FIGURE_HEAP] = LH_COUNTER_MANAGED_HEAP,
        [FIGURE_GEN0] = LH_COUNTER_MANAGED_GEN0,
        [FIGURE_GEN1] = LH_COUNTER_MANAGED_GEN1,
        [FIGURE_GEN2] = LH_COUNTER_MANAGED_GEN2,
        [FIGURE_LARGE] = LH_COUNTER_MANAGED_LARGE,
        [FIGURE_PINNED] = LH_COUNTER_MANAGED_PINNED,
        [FIGURE_COMMITTED] = LH_COUNTER_MANAGED_COMMITTED,
        [FIGURE_GEN0_COLLECTIONS] = LH_COUNTER_GEN0_COLLECTIONS,
        [FIGURE_GEN1_COLLECTIONS] = LH_COUNTER_GEN1_COLLECTIONS,
        [FIGURE_GEN2_COLLECTIONS] = LH_COUNTER_GEN2_COLLECTIONS,
    };
    // Until the first collection its figures are zeros, from which that would look like growth.
    bool has_collected = values[FIGURE_COMMITTED];
    int64_t at_collection = 0;
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (has_collected || figure < FIGURE_GEN0 || figure > FIGURE_COMMITTED)
            lh_sample_add(sample, counters[figure], values[figure]);
        if (figure >= FIGURE_GEN0 && figure <= FIGURE_PINNED)
            at_collection += values[figure];
    }
    if (has_collected)
        lh_sample_add(sample, LH_COUNTER_MANAGED_AT_GC, at_collection);
}

void runtime_sample(struct runtime *runtime, int64_t now_ms, struct lh_sample *sample)
{
    const struct figures *figures = &runtime->figures;
    runtime->sampled_ms = now_ms;
    runtime->sampled_heap_bytes = figures->rounds ? figures->values[FIGURE_HEAP] : -1;
    runtime->has_new_reason = false;
    if (figures->rounds)
        add_figures(figures->values, sample);
}

bool runtime_has_news(const struct runtime *runtime)
{
    int64_t sampled = runtime->sampled_heap_bytes;
    return runtime->has_new_reason ||
           (runtime->figures.rounds &&
            (sampled < 0 || pace_size_has_moved(sampled, runtime->figures.values[FIGURE_HEAP])));
}
