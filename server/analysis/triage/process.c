#include "server/analysis/triage/process.h"

#include <inttypes.h>
#include <math.h>

#include "base/shell.h"
#include "base/text.h"
#include "base/units.h"
#include "server/analysis/reply_values.h"
#include "server/analysis/triage/vitals.h"
#include "server/analysis/triage/windows.h"

enum { MOST_PILES = 3, CLOSE_SAMPLE_BYTES = 4096 };

struct visit {
    struct lh_arena *arena;
    const struct lh_history *process;
    struct origin origin;
    struct chart chart;
    struct vitals vitals;
    const struct indicator *behind_cause;
    Lh__ProcessTriage *told;
};

#define SAY(visit, field, ...)                                                                     \
    LH_TRY_ALLOC(LH_PB_SAY((visit)->arena, (visit)->told, field, __VA_ARGS__))

static bool has_probe(const struct visit *visit)
{
    return visit->chart.live[LH__KIND__HEAP].bytes.count > 0;
}

/// The most that any indicator has.
static size_t count_marks(const struct visit *visit)
{
    size_t most = 0;
    for (size_t i = 0; i < VITAL_COUNT; i++)
        most = LH_MAX(most, visit->vitals.indicators[i].curve.count);
    return most;
}

static void set_cause(struct visit *visit, const struct indicator *indicator, cause_t cause)
{
    if (visit->behind_cause || !indicator || !indicator_rises(indicator))
        return;
    visit->behind_cause = indicator;
    visit->told->cause = cause;
}

/// Of several kinds of growth, the main one is that which will stop the process first.
static void choose_cause(struct visit *visit, cause_t of_memory)
{
    const struct vitals *vitals = &visit->vitals;
    const struct indicator *indicators = vitals->indicators,
                           *threads = vitals_rising_threads(vitals);
    Lh__Forecast__Resource first = vitals->first_limit.resource;
    if (first == RESOURCE(OPEN_FILES))
        set_cause(visit, &indicators[VITAL_FILES], CAUSE(FILES));
    if (first == RESOURCE(MAP_COUNT) || first == RESOURCE(ADDRESS_SPACE))
        set_cause(visit, threads, CAUSE(THREADS));
    if (of_memory != CAUSE(UNEXPLAINED) && !(vitals->split.doubts & SPLIT_NATIVE_AS_HEAP))
        set_cause(visit, vitals->memory, of_memory);
    set_cause(visit, threads, CAUSE(THREADS));
    set_cause(visit, &indicators[VITAL_MAPPINGS], CAUSE(MMAP));
    set_cause(visit, vitals->memory, of_memory);
    set_cause(visit, &indicators[VITAL_FILES], CAUSE(FILES));
    set_cause(visit, &indicators[VITAL_NONPAGED_POOL], CAUSE(KERNEL));
    set_cause(visit, &indicators[VITAL_PAGED_POOL], CAUSE(KERNEL));
    if (!visit->behind_cause && vitals->fall.bytes > 0)
        visit->told->cause = CAUSE(RETENTION);
    else if (!visit->behind_cause)
        visit->told->cause = count_marks(visit) < RISE_LEAST_MARKS ? CAUSE(UNKNOWN) : CAUSE(NONE);
}

static struct lh_error *tell_memory(struct visit *visit)
{
    const struct indicator *memory = visit->vitals.memory;
    const struct indicator *own = &visit->vitals.indicators[VITAL_PRIVATE];
    Lh__ProcessTriage *told = visit->told;
    if (own->curve.count)
        LH_PB_SET(told, private_bytes, whole(curve_last(own->curve)));
    if (!memory) {
        if (own->rise.course == RISE_ENDED)
            LH_PB_SET(told, levelled_off_unix_ms, whole(1000 * own->rise.till_s));
        choose_cause(visit, CAUSE(NONE));
        return NULL;
    }
    LH_TRY_ALLOC(told->measured_by = lh_arena_strdup(visit->arena, memory->name));
    told->growth_bytes = whole(memory->rise.gain);
    told->bytes_per_hour = whole(memory->rise.rate * 3600);
    choose_cause(visit, split_tell(&visit->vitals.split, told->growth_bytes, told->bytes_by_cause));
    if (memory != own && own->rise.course != RISE_UNKNOWN)
        SAY(visit, evidence, "Private memory is level: what is added %s.",
            memory == &visit->vitals.indicators[VITAL_VIRTUAL]
                ? "stays untouched, or is shared"
                : "fills free space, or stays untouched");
    return NULL;
}

/// The kernel's high-water mark also catches a spike that lay wholly between two samples.
static struct spike unsampled_spike(struct visit *visit, struct indicator *peak)
{
    *peak = indicator_of_counter(&visit->chart, LH_COUNTER_PEAK, (double)LH_MIB);
    struct spike spike = indicator_spike(peak);
    struct curve resident = chart_curve(&visit->chart, LH_COUNTER_RESIDENT);
    double top = curve_at(peak->curve, spike.time_s), left = curve_at(resident, spike.time_s);
    if (spike.height <= 0 || !resident.count || top - left < spike.height / 2)
        return (struct spike){0};
    return (struct spike){top - left, spike.time_s, true};
}

/// Every process takes its memory and opens its files when it starts.
static bool is_start_up(const struct visit *visit, struct spike spike)
{
    double started_s = (double)visit->process->started_unix_ms / 1000;
    return !spike.came_back &&
           spike.time_s - started_s < (visit->chart.until_s - visit->chart.from_s) / 4;
}

static struct lh_error *tell_indicators(struct visit *visit)
{
    static const enum vital spiky[] = {VITAL_PRIVATE, VITAL_THREADS, VITAL_FILES};
    const struct vitals *vitals = &visit->vitals;
    const struct indicator *indicators = vitals->indicators;
    const struct indicator *listed[] = {visit->behind_cause,
                                        vitals->memory,
                                        &indicators[VITAL_MANAGED_HEAP],
                                        vitals_rising_threads(vitals),
                                        &indicators[VITAL_FILES],
                                        &indicators[VITAL_PAGED_POOL],
                                        &indicators[VITAL_NONPAGED_POOL],
                                        &indicators[VITAL_MAPPINGS],
                                        vitals->first_limit.resource == RESOURCE(ADDRESS_SPACE)
                                            ? &indicators[VITAL_VIRTUAL]
                                            : NULL};
    struct indicator_lists lists = {0};
    for (size_t i = 0; i < LH_COUNT(listed); i++)
        if (listed[i])
            LH_TRY(indicator_tell_rise(visit->arena, listed[i], &lists));
    for (size_t i = 0; i < LH_COUNT(spiky); i++) {
        struct indicator indicator = indicators[spiky[i]];
        struct spike spike = indicator_spike(&indicator);
        if (spiky[i] == VITAL_PRIVATE && spike.height <= 0)
            spike = unsampled_spike(visit, &indicator);
        if (!is_start_up(visit, spike))
            LH_TRY(indicator_tell_spike(visit->arena, &indicator, spike, &lists));
    }
    INDICATOR_LISTS_MOVE(visit->told, lists);
    return NULL;
}

static struct lh_error *tell_threads(struct visit *visit)
{
    const struct indicator *indicators = visit->vitals.indicators,
                           *held = vitals_rising_threads(&visit->vitals);
    if (!held || held == &indicators[VITAL_THREADS] || !indicators[VITAL_THREADS].curve.count)
        return NULL;
    int64_t running = whole(curve_last(indicators[VITAL_THREADS].curve));
    SAY(visit, evidence,
        "It holds %s thread stacks and runs %s thread%s: finished threads are "
        "neither joined nor detached.",
        lh_format_count(whole(curve_last(held->curve))).text, lh_format_count(running).text,
        lh_plural((uint64_t)running));
    return NULL;
}

/// Names those of these counters that make up a good part of the rise in open files.
static struct lh_error *name_piles(struct visit *visit, enum lh_counter first, enum lh_counter last,
                                   size_t *named)
{
    static const char *const kinds[] = {"files", "sockets", "pipes", "event descriptors",
                                        "devices"};
    const struct rise *rise = &visit->vitals.indicators[VITAL_FILES].rise;
    const struct lh_counters *counters = &visit->process->counters;
    for (size_t i = 0; i < counters->series.count && *named < MOST_PILES; i++) {
        const struct lh_series *series = &counters->series.items[i];
        if (series->counter < first || series->counter > last ||
            (series->counter == LH_COUNTER_OPEN_PILE && !series->detail))
            continue;
        struct curve curve = chart_readings(&visit->chart, series);
        if (rise_rate_along(rise, curve) < rise->rate / 4 || curve_last(curve) < rise->gain / 8)
            continue;
        ++*named;
        SAY(visit, evidence, "Piling up: %s %s.", lh_format_count(whole(curve_last(curve))).text,
            series->counter == LH_COUNTER_OPEN_PILE
                ? series->detail
                : kinds[series->counter - LH_COUNTER_OPEN_REGULAR]);
    }
    return NULL;
}

static struct lh_error *tell_files(struct visit *visit)
{
    size_t named = 0;
    if (!indicator_rises(&visit->vitals.indicators[VITAL_FILES]))
        return NULL;
    LH_TRY(name_piles(visit, LH_COUNTER_OPEN_PILE, LH_COUNTER_OPEN_PILE, &named));
    return named ? NULL
                 : name_piles(visit, LH_COUNTER_OPEN_REGULAR, LH_COUNTER_OPEN_DEVICES, &named);
}

static struct lh_error *tell_managed(struct visit *visit)
{
    const struct vitals *vitals = &visit->vitals;
    const struct indicator *own = &vitals->indicators[VITAL_PRIVATE];
    const struct split *split = &vitals->split;
    bool own_grows = vitals->memory == own, is_managed = visit->told->cause == CAUSE(MANAGED);
    if (!vitals->managed.name) {
        if (own_grows && visit->chart.is_on_windows)
            SAY(visit, evidence,
                "It has no .NET counters, so the growth is native unless it is a managed program.");
        return NULL;
    }
    struct lh_label size = lh_format_size(whole(curve_last(vitals->managed.curve)));
    if (vitals->fall.bytes > 0)
        SAY(visit, evidence, "The managed heap fell by %s, to %s, and private memory %s %s.",
            lh_format_size(whole(vitals->fall.bytes)).text, size.text,
            vitals->fall.is_partly_returned ? "fell only to" : "stayed at",
            lh_format_size(whole(curve_last(own->curve))).text);
    if (own_grows && is_managed)
        SAY(visit, evidence, "The managed heap and private memory rise together.");
    else if (own_grows && split->native_bytes > own->rise.gain / 2)
        SAY(visit, evidence, "The growth is native: the managed heap, of %s, %s.", size.text,
            indicator_rises(&vitals->indicators[VITAL_MANAGED_HEAP]) ? "explains less of it"
                                                                     : "does not rise");
    if (is_managed && managed_lacks_full_collection(&visit->chart, vitals->memory->rise.from_s))
        SAY(visit, caveats, "No full collection ran in this time, so some of it may be garbage.");
    return NULL;
}

static struct lh_error *tell_doubts(struct visit *visit)
{
    static const struct {
        enum split_doubt doubt;
        const char *words;
    } doubts[] = {
        {SPLIT_NO_PROBE, "With no probe, the heap includes its fragmentation."},
        {SPLIT_TOO_FEW_SAMPLES,
         "The growth is too small for sampling to tell live blocks from fragmentation."},
        {SPLIT_BEGAN_LATE,
         "The probe missed the oldest blocks, so some of the heap's growth may be "
         "fragmentation."},
        {SPLIT_FREE_SPACE_GUESSED,
         "This allocator does not show whether its free space is fragmentation or retention; the "
         "choice rests on how high the live heap has been."},
        {SPLIT_NO_MAPPINGS,
         "There are too few readings of its mappings to say where the growth is."},
        {SPLIT_NO_COLLECTION,
         "The managed heap's size dates from the last collection, and too few ran to say whether "
         "the growth is native or not yet collected."},
        {SPLIT_NATIVE_AS_HEAP,
         "Native growth is counted as heap, but may be fragmentation or other private memory."},
    };
    const struct split *split = &visit->vitals.split;
    unsigned told = visit->chart.is_on_windows ? ~(unsigned)SPLIT_NO_MAPPINGS : ~0U; // it has none
    for (size_t i = 0; i < LH_COUNT(doubts); i++)
        if (split->doubts & doubts[i].doubt & told)
            SAY(visit, caveats, "%s", doubts[i].words);
    if (visit->chart.is_on_windows &&
        lh_text_equal(visit->told->measured_by, lh_counter_name(LH_COUNTER_RESIDENT)))
        SAY(visit, caveats,
            "The working set also grows as pages are touched; log Private Bytes to be sure.");
    if (visit->behind_cause && visit->behind_cause->rise.slowing)
        SAY(visit, caveats, "The growth is slowing, as when a cache warms up.");
    return NULL;
}

static const char *meaning_of(const struct visit *visit)
{
    bool is_located = !(visit->vitals.split.doubts & (SPLIT_NO_MAPPINGS | SPLIT_NO_COLLECTION)) &&
                      visit->vitals.memory == &visit->vitals.indicators[VITAL_PRIVATE];
    switch (visit->told->cause) {
    case CAUSE(FRAGMENTATION):
        return "Free space is growing between live blocks, which pin it. Keep long-lived blocks "
               "apart from short-lived ones, or try another allocator.";
    case CAUSE(RETENTION):
        if (visit->vitals.managed.name &&
            visit->vitals.split.native_bytes <= visit->vitals.split.bytes[PART_RETENTION] / 2)
            return "The collector keeps free space that it could give back. Look at its settings "
                   "(GCConserveMemory, GCRetainVM, server GC) and for pinned objects.";
        return "The allocator keeps free space that it could give back. Look at its settings: the "
               "trim threshold in glibc, decay or release rate in others.";
    case CAUSE(UNEXPLAINED):
        return !is_located ? NULL
               : has_probe(visit)
                   ? "It lies in anonymous memory that came past the probe: from a raw system "
                     "call, from before an attach, or in static data."
               : visit->vitals.managed.name
                   ? "It lies in anonymous mappings: large blocks, or the program's own mappings."
                   : "It lies in anonymous mappings: large blocks, the program's own mappings or "
                     "a managed heap.";
    default:
        return NULL;
    }
}

static bool may_attach(const struct visit *visit)
{
    return !visit->origin.files && !visit->process->ended && !visit->chart.is_on_windows;
}

/// The blocks that pin free space are those that stay, but a few small ones are enough.
static const char *verb_for_pins(const struct visit *visit)
{
    struct curve live = visit->chart.live[LH__KIND__HEAP].bytes;
    if (curve_last(live) > 0) // `diff` would take two files for a before and an after
        return curve_last(live) > live.marks[0].value && !visit->origin.files ? "diff" : "top";
    return may_attach(visit) && visit->chart.sample_bytes > CLOSE_SAMPLE_BYTES ? "attach"
                                                                               : "counters";
}

static const char *next_verb(const struct visit *visit)
{
    cause_t cause = visit->told->cause;
    if (cause == CAUSE(NONE) || cause == CAUSE(FILES) || cause == CAUSE(RETENTION))
        return "counters";
    if (cause == CAUSE(MANAGED) && may_attach(visit))
        return "snapshot";
    if (!has_probe(visit))
        return may_attach(visit) ? "attach" : "counters";
    if (cause == CAUSE(UNEXPLAINED))
        return "counters";
    return cause == CAUSE(FRAGMENTATION) ? verb_for_pins(visit) : "leaks";
}

static struct lh_error *tell_next(struct visit *visit)
{
    const struct lh_history *process = visit->process;
    if (!visit->behind_cause && !visit->told->n_spikes && visit->told->cause != CAUSE(RETENTION))
        return NULL;
    struct lh_arena *scratch = visit->chart.scratch;
    const char *verb = next_verb(visit), *files = visit->origin.files;
    bool attaches = strcmp(verb, "attach") == 0, looks_closer = attaches && has_probe(visit);
    if (looks_closer)
        SAY(visit, evidence, "No sample has caught those blocks; sample closely, then ask again.");
    const char *options =
        looks_closer ? lh_arena_printf(scratch, " --sample-bytes %d --for 10m", CLOSE_SAMPLE_BYTES)
        : attaches   ? ""
        : strcmp(verb, "snapshot") == 0 ? " --kind managed"
                                        : visit->origin.window;
    // A verdict is surest from all of a service's processes.
    bool by_service = process->service && (!process->pid || strcmp(verb, "leaks") == 0);
    const char *name = by_service ? process->service : process->node;
    const char *flag = !name ? "" : by_service ? " --service " : " --node ";
    const char *word = name ? lh_shell_word(scratch, name) : "";
    const char *pid = by_service || !process->pid
                          ? ""
                          : lh_arena_printf(scratch, " --pid %" PRId64, process->pid);
    LH_TRY_ALLOC(word && pid && options);
    LH_TRY_ALLOC(visit->told->next = lh_arena_printf(visit->arena, "leakhound %s%s%s%s%s%s", verb,
                                                     files ? files : "", flag, word, pid, options));
    return NULL;
}

static struct lh_error *tell_identity(struct visit *visit)
{
    const struct lh_history *process = visit->process;
    Lh__ProcessTriage *told = visit->told;
    LH_TRY_ALLOC(copy_text(visit->arena, process->node, &told->node) &&
                 copy_text(visit->arena, process->service, &told->service));
    LH_TRY_ALLOC(told->bytes_by_cause = lh_pb_new(visit->arena, &lh__bytes_by_cause__descriptor));
    if (process->pid)
        LH_PB_SET(told, pid, process->pid);
    if (process->ended)
        LH_PB_SET(told, ended_unix_ms, lh_history_end_unix_ms(process));
    return NULL;
}

struct lh_error *triage_process(struct lh_arena *arena, const struct lh_history *process,
                                const struct lh_node_history *node, struct origin origin,
                                Lh__ProcessTriage **told)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct visit visit = {.arena = arena, .process = process, .origin = origin};
    LH_TRY_ALLOC(*told = visit.told = lh_pb_new(arena, &lh__process_triage__descriptor));
    visit.chart = chart_of_process(&scratch, process, node);
    vitals_read(&visit.chart, node, &visit.vitals);
    LH_TRY(tell_identity(&visit));
    LH_TRY(tell_memory(&visit));
    LH_TRY(tell_indicators(&visit));
    LH_TRY(tell_managed(&visit));
    if (meaning_of(&visit))
        SAY(&visit, evidence, "%s", meaning_of(&visit));
    LH_TRY(tell_threads(&visit));
    LH_TRY(tell_files(&visit));
    if (visit.chart.is_on_windows)
        LH_TRY(windows_advise(arena, visit.told));
    LH_TRY(tell_doubts(&visit));
    LH_TRY(tell_next(&visit));
    if (!process->ended)
        LH_TRY(forecast_tell(arena, &visit.vitals.first_limit, &visit.told->first_limit));
    int64_t again_unix_ms = indicator_ask_again_unix_ms(&visit.chart, count_marks(&visit));
    if (visit.told->cause == CAUSE(UNKNOWN) && again_unix_ms && !process->ended &&
        !visit.chart.is_on_windows)
        LH_PB_SET(visit.told, ask_again_unix_ms, again_unix_ms);
    LH_TRY_ALLOC(!visit.chart.failed);
    return NULL;
}
