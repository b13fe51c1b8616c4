#include "server/analysis/triage/vitals.h"

#include <math.h>

// Less than these is the ordinary drift of a healthy process.
enum {
    LEAST_BYTES = LH_MIB,
    LEAST_VIRTUAL_BYTES = 256 * LH_MIB, // glibc reserves 64 MiB for an arena
    LEAST_THREADS = 8,
    LEAST_FILES = 16,
    LEAST_HANDLES = 100, // events, keys and the like are handles too
    LEAST_MAPPINGS = 64,
};

#define ADDRESS_SPACE_BYTES 0x1p47

/// After a late start, a full cache seems to grow as seen blocks replace unseen ones.
static struct indicator live_indicator(const struct chart *chart, const char *name, Lh__Kind kind)
{
    struct curve curve = chart->live[kind].bytes;
    double noise = kind == LH__KIND__HEAP ? sqrt(2 * chart->sample_bytes * curve_last(curve)) : 0;
    return chart->began_late ? (struct indicator){0}
                             : indicator_of(name, true, curve, fmax(LEAST_BYTES, 3 * noise));
}

static void read_indicators(struct chart *chart, struct indicator *indicators)
{
    indicators[VITAL_PRIVATE] = indicator_of_counter(chart, LH_COUNTER_PRIVATE, LEAST_BYTES);
    if (!indicators[VITAL_PRIVATE].curve.count)
        indicators[VITAL_PRIVATE] = indicator_of_counter(chart, LH_COUNTER_RESIDENT, LEAST_BYTES);
    indicators[VITAL_THREADS] = indicator_of_counter(chart, LH_COUNTER_THREADS, LEAST_THREADS);
    indicators[VITAL_STACKS] = indicator_of_counter(chart, LH_COUNTER_STACKS, LEAST_THREADS);
    if (!chart->began_late)
        indicators[VITAL_UNJOINED] = indicator_of(
            "unjoined_threads", false, chart->live[LH__KIND__THREAD].blocks, LEAST_THREADS);
    indicators[VITAL_FILES] = indicator_of_counter(
        chart, LH_COUNTER_OPEN_FILES, chart->is_on_windows ? LEAST_HANDLES : LEAST_FILES);
    indicators[VITAL_PAGED_POOL] = indicator_of_counter(chart, LH_COUNTER_PAGED_POOL, LEAST_BYTES);
    indicators[VITAL_NONPAGED_POOL] =
        indicator_of_counter(chart, LH_COUNTER_NONPAGED_POOL, LEAST_BYTES);
    indicators[VITAL_LIVE_HEAP] = live_indicator(chart, "live_heap_bytes", LH__KIND__HEAP);
    indicators[VITAL_LIVE_MMAP] = live_indicator(chart, "live_mmap_bytes", LH__KIND__MMAP);
    indicators[VITAL_LIVE_MANAGED] = live_indicator(chart, "live_managed_bytes", LH__KIND__MANAGED);
    indicators[VITAL_MAPPINGS] = indicator_of_counter(chart, LH_COUNTER_MAPPINGS, LEAST_MAPPINGS);
    indicators[VITAL_VIRTUAL] =
        indicator_of_counter(chart, LH_COUNTER_VIRTUAL, LEAST_VIRTUAL_BYTES);
}

const struct indicator *vitals_rising_threads(const struct vitals *vitals)
{
    for (enum vital vital = VITAL_THREADS; vital <= VITAL_UNJOINED; vital++)
        if (indicator_rises(&vitals->indicators[vital]))
            return &vitals->indicators[vital];
    return NULL;
}

/// Memory can grow without the process growing: blocks may fill free space, or lie untouched.
static void split_memory(struct chart *chart, struct vitals *vitals)
{
    enum part untouched = vitals_rising_threads(vitals)                          ? PART_THREADS
                          : indicator_rises(&vitals->indicators[VITAL_MAPPINGS]) ? PART_MMAP
                                                                                 : PART_UNEXPLAINED;
    const struct {
        enum vital vital;
        enum part part;
    } measures[] = {{VITAL_PRIVATE, PART_COUNT},        {VITAL_LIVE_MANAGED, PART_MANAGED},
                    {VITAL_MANAGED_HEAP, PART_MANAGED}, {VITAL_LIVE_HEAP, PART_HEAP},
                    {VITAL_LIVE_MMAP, PART_MMAP},       {VITAL_VIRTUAL, untouched}};
    for (size_t i = 0; i < LH_COUNT(measures) && !vitals->memory; i++) {
        const struct indicator *indicator = &vitals->indicators[measures[i].vital];
        if (!indicator_rises(indicator))
            continue;
        vitals->memory = indicator;
        if (measures[i].vital == VITAL_PRIVATE)
            vitals->split = split_of(chart, &vitals->managed, &indicator->rise);
        else
            vitals->split.bytes[measures[i].part] = indicator->rise.gain;
    }
}

static void foresee_memory(struct chart *chart, const struct lh_node_history *node,
                           struct vitals *vitals)
{
    double rate = vitals->indicators[VITAL_PRIVATE].rise.rate;
    if (rate <= 0)
        return;
    // Others in the cgroup may be growing too.
    struct indicator cgroup = indicator_of_counter(chart, LH_COUNTER_CGROUP_USED, LEAST_BYTES);
    double limit =
        lh_counters_limit(chart->counters, LH_COUNTER_CGROUP_LIMIT, LH_COUNTER_CGROUP_USED);
    if (cgroup.curve.count)
        forecast_consider(&vitals->first_limit, (struct forecast){RESOURCE(MEMORY), "its cgroup",
                                                                  limit, curve_last(cgroup.curve),
                                                                  fmax(rate, cgroup.rise.rate)});
    if (node)
        forecast_consider(&vitals->first_limit, forecast_of_node(&node->counters, rate));
}

static void foresee(struct chart *chart, const struct lh_node_history *node, struct vitals *vitals)
{
    static const struct {
        enum vital vital;
        enum lh_counter use, limit;
        Lh__Forecast__Resource resource;
        const char *set_by;
    } limits[] = {
        {VITAL_VIRTUAL, LH_COUNTER_VIRTUAL, LH_COUNTER_VIRTUAL_LIMIT, RESOURCE(ADDRESS_SPACE),
         "ulimit -v"},
        {VITAL_MAPPINGS, LH_COUNTER_MAPPINGS, LH_COUNTER_MAPPINGS_LIMIT, RESOURCE(MAP_COUNT),
         "vm.max_map_count"},
        {VITAL_FILES, LH_COUNTER_OPEN_FILES, LH_COUNTER_OPEN_FILES_LIMIT, RESOURCE(OPEN_FILES),
         "ulimit -n"},
    };
    foresee_memory(chart, node, vitals);
    for (size_t i = 0; i < LH_COUNT(limits); i++) {
        const struct indicator *indicator = &vitals->indicators[limits[i].vital];
        struct forecast forecast = {
            limits[i].resource, limits[i].set_by,
            lh_counters_limit(chart->counters, limits[i].limit, limits[i].use),
            curve_last(indicator->curve), indicator->rise.rate};
        if (limits[i].vital == VITAL_VIRTUAL && isnan(forecast.limit)) {
            forecast.limit = ADDRESS_SPACE_BYTES;
            forecast.set_by = "the processor";
        }
        // Growth that is too small to name by itself still counts against a limit.
        if (limits[i].vital == VITAL_VIRTUAL && !indicator_rises(indicator) && vitals->memory)
            forecast.rate = rise_rate_along(&vitals->memory->rise, indicator->curve);
        forecast_consider(&vitals->first_limit, forecast);
    }
}

void vitals_read(struct chart *chart, const struct lh_node_history *node, struct vitals *vitals)
{
    *vitals = (struct vitals){0};
    read_indicators(chart, vitals->indicators);
    const struct managed_heap *managed = &vitals->managed;
    vitals->managed = managed_heap_of(chart);
    vitals->indicators[VITAL_MANAGED_HEAP] =
        indicator_of(managed->name, true, managed->curve, LEAST_BYTES);
    vitals->fall = managed_fall_of(managed, vitals->indicators[VITAL_PRIVATE].curve);
    split_memory(chart, vitals);
    foresee(chart, node, vitals);
}
