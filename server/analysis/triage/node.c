#include "server/analysis/triage/node.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/shell.h"
#include "base/units.h"
#include "server/analysis/reply_values.h"
#include "server/analysis/triage/forecast.h"

enum { LEAST_KERNEL_BYTES = 16 * LH_MIB, LEAST_USED_BYTES = 64 * LH_MIB, MOST_SLABS = 3 };

struct survey {
    struct lh_arena *arena;
    const struct tenants *tenants;
    struct chart chart;
    struct indicator used;
    struct indicator_lists lists;
    double kernel_rate;
    bool is_logged; // by another tool, which need not have taken every process
    bool has_nonpaged_leak;
    Lh__NodeTriage *told;
};

#define SAY(survey, ...)                                                                           \
    LH_TRY_ALLOC(LH_PB_SAY((survey)->arena, (survey)->told, evidence, __VA_ARGS__))

/// What the node cannot free: all but the available memory, and what is in swap.
static struct indicator read_used(struct chart *chart)
{
    struct curve available = chart_curve(chart, LH_COUNTER_NODE_AVAILABLE);
    struct curve total = chart_curve(chart, LH_COUNTER_NODE_TOTAL);
    // Windows pages a leak out, so there it shows best in what is committed.
    if (!available.count ||
        (!total.count && lh_counters_find(chart->counters, LH_COUNTER_NODE_COMMITTED)))
        return indicator_of_counter(chart, LH_COUNTER_NODE_COMMITTED, LEAST_USED_BYTES);
    if (!total.count) { // an imported file may not say
        struct curve most = {(struct mark[]){curve_highest(available)}, 1};
        struct curve lost = chart_sum(chart, chart_sum(chart, available, -2, available), 1, most);
        return indicator_of("available_bytes_lost", true, lost, LEAST_USED_BYTES);
    }
    struct curve used = chart_sum(chart, chart_sum(chart, total, -1, available), 1,
                                  chart_curve(chart, LH_COUNTER_NODE_SWAP_USED));
    return indicator_of("used_bytes", true, used, LEAST_USED_BYTES);
}

static struct lh_error *name_slabs(struct survey *survey, const struct rise *rise)
{
    const struct lh_counters *counters = survey->chart.counters;
    for (size_t i = 0, named = 0; i < counters->series.count && named < MOST_SLABS; i++) {
        const struct lh_series *series = &counters->series.items[i];
        if (series->counter != LH_COUNTER_NODE_SLAB_CACHE || !series->detail)
            continue;
        struct indicator slab = indicator_of_series(&survey->chart, series, rise->gain / 8);
        if (slab.rise.rate < rise->rate / 5)
            continue;
        named++;
        SAY(survey, "The slab cache %s has grown by %s, to %s.", series->detail,
            lh_format_size(whole(slab.rise.gain)).text,
            lh_format_size(whole(curve_last(slab.curve))).text);
    }
    if (!lh_counters_find(counters, LH_COUNTER_NODE_SLAB_CACHE))
        SAY(survey, "No slab cache can be named; an agent that runs as root reads them.");
    return NULL;
}

/// Reclaimable slab is left out: it fills what is free, and gives way.
static struct lh_error *survey_kernel(struct survey *survey)
{
    static const enum lh_counter kinds[] = {
        LH_COUNTER_NODE_SLAB_UNRECLAIMABLE, LH_COUNTER_NODE_VMALLOC,
        LH_COUNTER_NODE_PAGE_TABLES,        LH_COUNTER_NODE_KERNEL_STACKS,
        LH_COUNTER_NODE_NONPAGED_POOL,      LH_COUNTER_NODE_PAGED_POOL};
    bool has_pool_risen = false;
    for (size_t i = 0; i < LH_COUNT(kinds); i++) {
        struct indicator indicator =
            indicator_of_counter(&survey->chart, kinds[i], LEAST_KERNEL_BYTES);
        survey->kernel_rate += indicator.rise.rate;
        LH_TRY(indicator_tell_rise(survey->arena, &indicator, &survey->lists));
        LH_TRY(indicator_tell_spike(survey->arena, &indicator, indicator_spike(&indicator),
                                    &survey->lists));
        if (kinds[i] == LH_COUNTER_NODE_SLAB_UNRECLAIMABLE && indicator_rises(&indicator))
            LH_TRY(name_slabs(survey, &indicator.rise));
        if (indicator.rise.course != RISE_UNKNOWN)
            survey->told->cause = CAUSE(NONE);
        survey->has_nonpaged_leak |=
            kinds[i] == LH_COUNTER_NODE_NONPAGED_POOL && indicator_rises(&indicator);
        has_pool_risen |= kinds[i] >= LH_COUNTER_NODE_PAGED_POOL && indicator_rises(&indicator);
    }
    if (has_pool_risen)
        SAY(survey, "A kernel pool is growing, by a driver or by leaked handles. 'poolmon -b' on "
                    "the node shows the tag that grows, and the tag names the driver.");
    return NULL;
}

static struct lh_error *blame_tenants(struct survey *survey)
{
    const Lh__ProcessTriage *fastest = survey->tenants->fastest;
    survey->told->cause = fastest->cause;
    struct lh_label pid = {""};
    if (fastest->has_pid)
        snprintf(pid.text, sizeof pid.text, "%spid %" PRId64, fastest->service ? ", " : "",
                 fastest->pid);
    SAY(survey, "Its processes grow by %s an hour; the fastest is %s%s.",
        lh_format_size(whole(survey->tenants->bytes_per_hour)).text,
        fastest->service   ? fastest->service
        : fastest->has_pid ? ""
                           : "unnamed",
        pid.text);
    survey->told->next = fastest->next;
    return NULL;
}

/// The largest of the kernel, shared memory and the processes, if it explains much of the rise.
static struct lh_error *choose_cause(struct survey *survey)
{
    struct indicator shared =
        indicator_of_counter(&survey->chart, LH_COUNTER_NODE_SHARED, LEAST_USED_BYTES);
    double of_tenants = indicator_rises(&survey->used) ? survey->tenants->bytes_per_hour / 3600 : 0;
    double most = fmax(fmax(survey->kernel_rate, shared.rise.rate), of_tenants);
    LH_TRY(indicator_tell_rise(survey->arena, &shared, &survey->lists));
    LH_TRY(indicator_tell_rise(survey->arena, &survey->used, &survey->lists));
    if (survey->used.rise.course != RISE_UNKNOWN)
        survey->told->cause = CAUSE(NONE);
    // Processes have entries of their own, and a driver's leak has only this one.
    bool is_kernel = survey->has_nonpaged_leak || (most > 0 && most == survey->kernel_rate);
    if (!survey->has_nonpaged_leak && most < survey->used.rise.rate / 3) {
        survey->told->cause = CAUSE(UNEXPLAINED);
        SAY(survey, "%s",
            survey->tenants->are_all && survey->is_logged
                ? "No process that was logged grows to match: log the private bytes of all, and "
                  "the kernel's pools."
            : survey->tenants->are_all
                ? "No process grows to match: look for ever more processes, or for a driver."
                : "The selected processes do not explain it.");
    } else if (is_kernel) {
        survey->told->cause = CAUSE(KERNEL);
    } else if (most > 0 && most == shared.rise.rate) {
        survey->told->cause = CAUSE(FILES);
        SAY(survey, "Files in tmpfs, or shared memory, are piling up; 'df -t tmpfs' and 'ipcs -m' "
                    "on the node show which.");
    } else if (most > 0) {
        return blame_tenants(survey);
    }
    return NULL;
}

static struct lh_error *tell_next(struct survey *survey, struct origin origin)
{
    Lh__NodeTriage *told = survey->told;
    if (told->next || (!told->n_rises && !told->n_spikes))
        return NULL;
    bool widens = told->cause == CAUSE(UNEXPLAINED) && !survey->tenants->are_all;
    const char *node = told->node ? lh_shell_word(survey->chart.scratch, told->node) : "";
    LH_TRY_ALLOC(node && (told->next = lh_arena_printf(
                              survey->arena, "leakhound %s%s%s%s%s", widens ? "triage" : "counters",
                              origin.files ? origin.files : "", told->node ? " --node " : "", node,
                              origin.window)));
    return NULL;
}

struct lh_error *triage_node(struct lh_arena *arena, const struct lh_node_history *node,
                             const struct tenants *tenants, struct origin origin,
                             Lh__NodeTriage **told)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct survey survey = {.arena = arena, .tenants = tenants};
    LH_TRY_ALLOC(*told = survey.told = lh_pb_new(arena, &lh__node_triage__descriptor));
    LH_TRY_ALLOC(copy_text(arena, node->name, &survey.told->node));
    survey.chart = chart_of_node(&scratch, node);
    survey.is_logged = !lh_counters_find(&node->counters, LH_COUNTER_NODE_TOTAL);
    survey.used = read_used(&survey.chart);
    survey.told->cause = CAUSE(UNKNOWN);
    LH_TRY(survey_kernel(&survey));
    LH_TRY(choose_cause(&survey));
    LH_TRY(indicator_tell_spike(arena, &survey.used, indicator_spike(&survey.used), &survey.lists));
    INDICATOR_LISTS_MOVE(survey.told, survey.lists);
    LH_TRY(tell_next(&survey, origin));
    struct forecast first =
        forecast_of_node(&node->counters, fmax(survey.used.rise.rate, survey.kernel_rate));
    LH_TRY(forecast_tell(arena, &first, &survey.told->first_limit));
    int64_t again_unix_ms = indicator_ask_again_unix_ms(&survey.chart, survey.used.curve.count);
    if (survey.told->cause == CAUSE(UNKNOWN) && again_unix_ms && !survey.is_logged)
        LH_PB_SET(survey.told, ask_again_unix_ms, again_unix_ms);
    LH_TRY_ALLOC(!survey.chart.failed);
    return NULL;
}
