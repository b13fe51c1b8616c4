#include "server/analysis/triage/split.h"

#include <math.h>

#include "server/analysis/reply_values.h"

// What a live block costs beyond its size: malloc's header and rounding, and the probe's record.
enum { BLOCK_OVERHEAD_BYTES = 16, SAMPLE_OVERHEAD_BYTES = 48, LEAST_SNAPSHOTS = 4 };

struct splitting {
    struct chart *chart;
    const struct rise *growth;
    /// What is yet to be explained, by where it lies.
    double in_glibc, in_anonymous;
    double in_files;
    bool has_mappings, has_other_malloc, has_managed_counters;
    struct split split;
};

static double gain_along(const struct splitting *work, struct curve curve)
{
    const struct rise *growth = work->growth;
    return fmax(0, rise_rate_along(growth, curve)) * (growth->till_s - growth->from_s);
}

static struct curve readings(const struct splitting *work, enum lh_counter counter)
{
    return chart_readings(work->chart, lh_counters_find(work->chart->counters, counter));
}

/// Moves up to `most` from a pool to a part, and gives what it moved.
static double take(struct splitting *work, double *pool, double most, enum part part)
{
    double taken = fmax(0, fmin(*pool, most));
    *pool -= taken;
    work->split.bytes[part] += taken;
    return taken;
}

/// Mappings are read less often than the total, so they give shares of it, not bytes.
static void locate(struct splitting *work)
{
    double glibc = gain_along(work, chart_sum(work->chart, readings(work, LH_COUNTER_IN_BRK), 1,
                                              readings(work, LH_COUNTER_IN_ARENAS)));
    double stacks = gain_along(work, readings(work, LH_COUNTER_IN_STACKS));
    double files = gain_along(work, readings(work, LH_COUNTER_IN_FILES));
    double anonymous = gain_along(work, readings(work, LH_COUNTER_IN_ANONYMOUS));
    double sum = glibc + stacks + files + anonymous;
    work->has_mappings = sum > 0;
    if (!work->has_mappings) {
        work->in_anonymous = work->growth->gain;
        return;
    }
    double scale = work->growth->gain / sum;
    work->in_glibc = glibc * scale;
    work->in_anonymous = anonymous * scale;
    work->split.bytes[PART_THREADS] = stacks * scale;
    work->split.bytes[PART_MMAP] = work->in_files = files * scale;
}

/// Free space that the allocator is known to be able to give back.
static void take_releasable(struct splitting *work)
{
    take(work, &work->in_glibc, gain_along(work, readings(work, LH_COUNTER_MALLOC_TOP)),
         PART_RETENTION);
    take(work, &work->in_anonymous, gain_along(work, readings(work, LH_COUNTER_LAZY_FREE)),
         PART_RETENTION);
}

/// What is left of the memory that surely is an allocator's.
static double allocators_rest(const struct splitting *work)
{
    return work->in_glibc + (work->has_other_malloc ? work->in_anonymous : 0);
}

static void take_allocators_rest(struct splitting *work, enum part part, enum split_doubt doubt)
{
    if (allocators_rest(work) > work->growth->gain / 10)
        work->split.doubts |= doubt;
    take(work, &work->in_glibc, INFINITY, part);
    take(work, &work->in_anonymous, work->has_other_malloc ? INFINITY : 0, part);
}

/// The standard deviation of the live heap's gain, were `gain` true: from the samples that make it
/// up, and from the blocks that come and go beside them.
static double sampling_noise(const struct splitting *work, struct curve live, double gain)
{
    double mean = work->chart->sample_bytes;
    double churn = fmin(curve_deepest_fall(live) / 2, sqrt(2 * mean * curve_last(live)));
    return sqrt(mean * gain + churn * churn);
}

/// Shares the pools out among what the probe saw the program ask for. Gives the heap's share.
static double take_live(struct splitting *work)
{
    const struct live *live = work->chart->live;
    double heap = gain_along(work, live[LH__KIND__HEAP].bytes);
    if (heap > 0)
        heap += BLOCK_OVERHEAD_BYTES * gain_along(work, live[LH__KIND__HEAP].blocks) +
                SAMPLE_OVERHEAD_BYTES * gain_along(work, live[LH__KIND__HEAP].samples);
    double large = fmin(heap, gain_along(work, live[LH__KIND__HEAP].large_bytes));
    double taken = take(work, &work->in_glibc, heap - large, PART_HEAP);
    if (!work->has_managed_counters)
        take(work, &work->in_anonymous, gain_along(work, live[LH__KIND__MANAGED].bytes),
             PART_MANAGED);
    // Either of these may be partly untouched, so together they can ask for more than there is.
    double rest = heap - taken;
    double mapped = fmax(0, gain_along(work, live[LH__KIND__MMAP].bytes) - work->in_files);
    double stacks = work->has_mappings ? 0 : gain_along(work, live[LH__KIND__THREAD].bytes);
    double asked = rest + mapped;
    double room = work->in_anonymous + fmin(rest, work->in_glibc);
    double scale = asked > room ? room / asked : 1;
    take(work, &work->in_anonymous, mapped * scale, PART_MMAP);
    taken += take(work, &work->in_anonymous, rest * scale, PART_HEAP);
    taken += take(work, &work->in_glibc, heap - taken, PART_HEAP);
    take(work, &work->in_anonymous, stacks, PART_THREADS);
    return taken;
}

/// An allocator reuses the free pages that it holds before it asks for more. So free space that
/// never held live blocks all at once must be in pieces that do not fit.
static enum part guess_free_space(const struct splitting *work, struct curve live)
{
    double once_live = curve_highest(live).value - curve_at(live, work->growth->from_s);
    return once_live - work->split.bytes[PART_HEAP] >= allocators_rest(work) / 2
               ? PART_RETENTION
               : PART_FRAGMENTATION;
}

static void explain_with_probe(struct splitting *work, struct curve live)
{
    double heap = take_live(work);
    take_releasable(work);
    // Mappings that the program made long ago may be filling only now.
    double unheld = curve_last(work->chart->live[LH__KIND__MMAP].bytes) -
                    curve_last(readings(work, LH_COUNTER_IN_FILES));
    bool may_be_mapped = work->has_mappings && unheld >= work->in_anonymous;
    // Large blocks have mappings of their own, even from glibc.
    double doubtful = work->in_glibc + (may_be_mapped ? 0 : work->in_anonymous);
    bool is_noise = doubtful <= 3 * sampling_noise(work, live, heap + doubtful);
    if (is_noise && heap >= doubtful / 2) {
        take(work, &work->in_glibc, INFINITY, PART_HEAP);
        take(work, &work->in_anonymous, may_be_mapped ? 0 : INFINITY, PART_HEAP);
    } else if (is_noise) {
        take_allocators_rest(work, PART_HEAP, SPLIT_TOO_FEW_SAMPLES);
    }
    if (may_be_mapped && !work->has_other_malloc)
        take(work, &work->in_anonymous, INFINITY, PART_MMAP);
    work->has_other_malloc &= !may_be_mapped;
    if (readings(work, LH_COUNTER_MALLOC_TOP).count)
        take(work, &work->in_glibc, INFINITY, PART_FRAGMENTATION);
    take_allocators_rest(work, guess_free_space(work, live), SPLIT_FREE_SPACE_GUESSED);
    if (work->chart->began_late && heap > work->growth->gain / 10)
        work->split.doubts |= SPLIT_BEGAN_LATE;
}

/// A collector commits in step with its heap, so its free space counts apart only where the heap
/// is not what drives it.
static void take_managed(struct splitting *work, const struct managed_heap *heap)
{
    struct managed_gain gain = managed_gain_along(work->chart, heap, work->growth);
    take(work, &work->in_anonymous, gain.heap, PART_MANAGED);
    take(work, &work->in_anonymous, gain.free,
         gain.heap >= gain.free / 3 ? PART_MANAGED : PART_RETENTION);
    if (gain.is_stale) {
        if (work->in_anonymous > work->growth->gain / 10)
            work->split.doubts |= SPLIT_NO_COLLECTION;
        take(work, &work->in_anonymous, INFINITY, PART_UNEXPLAINED);
    }
    work->split.native_bytes =
        work->in_anonymous + work->in_glibc + work->in_files + work->split.bytes[PART_THREADS];
}

struct split split_of(struct chart *chart, const struct managed_heap *managed,
                      const struct rise *growth)
{
    struct splitting work = {.chart = chart, .growth = growth};
    locate(&work);
    work.has_other_malloc =
        work.has_mappings && lh_counters_latest(chart->counters, LH_COUNTER_OTHER_MALLOC) > 0;
    if (managed->name)
        take_managed(&work, managed);
    work.has_managed_counters = managed->name;
    struct curve live = curve_from(chart->live[LH__KIND__HEAP].bytes, growth->from_s);
    if (live.count >= LEAST_SNAPSHOTS) {
        explain_with_probe(&work, live);
    } else {
        take_releasable(&work);
        take_allocators_rest(&work, PART_HEAP, SPLIT_NO_PROBE);
    }
    // Most native growth is the heap's, and nothing more can be learnt of this.
    bool is_native = managed->name && !work.has_mappings && live.count < LEAST_SNAPSHOTS;
    if (!work.has_mappings && work.in_anonymous > growth->gain / (is_native ? 4 : 10))
        work.split.doubts |= is_native ? SPLIT_NATIVE_AS_HEAP : SPLIT_NO_MAPPINGS;
    take(&work, &work.in_anonymous, INFINITY, is_native ? PART_HEAP : PART_UNEXPLAINED);
    return work.split;
}

cause_t split_tell(const struct split *split, int64_t total, Lh__BytesByCause *told)
{
    const struct {
        int64_t *bytes;
        cause_t cause;
    } parts[PART_COUNT] = {
        [PART_HEAP] = {&told->heap, CAUSE(HEAP)},
        [PART_MMAP] = {&told->mmap, CAUSE(MMAP)},
        [PART_THREADS] = {&told->threads, CAUSE(THREADS)},
        [PART_FRAGMENTATION] = {&told->fragmentation, CAUSE(FRAGMENTATION)},
        [PART_RETENTION] = {&told->retention, CAUSE(RETENTION)},
        [PART_MANAGED] = {&told->managed, CAUSE(MANAGED)},
        [PART_UNEXPLAINED] = {&told->unexplained, CAUSE(UNEXPLAINED)},
    };
    size_t largest = 0;
    double sum = 0;
    for (size_t part = 0; part < PART_COUNT; part++)
        sum += split->bytes[part];
    double scale = sum > 0 ? (double)total / sum : 0; // 1, unless `total` had to be held in range
    for (size_t part = 0; part < PART_COUNT; part++) {
        *parts[part].bytes = whole(floor(scale * split->bytes[part]));
        total -= *parts[part].bytes;
        largest = split->bytes[part] > split->bytes[largest] ? part : largest;
    }
    *parts[largest].bytes += total;
    return parts[largest].cause;
}
