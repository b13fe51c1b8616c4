#include "server/formats/timeline.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/hash.h"

// UMDH's times are whole minutes, so over five of them a rate is right to a quarter.
enum { ENOUGH_MOMENTS = 5 };

struct placed {
    struct moment given;
    int64_t unix_ms;
    size_t order; // as given
};

typedef LH_VECTOR(struct placed) series;

void timeline_deinit(struct timeline *timeline)
{
    lh_arena_deinit(&timeline->arena);
    lh_map_deinit(&timeline->series);
    lh_map_deinit(&timeline->taken);
    lh_map_deinit(&timeline->given);
}

static struct lh_error *find_series(struct timeline *timeline, size_t process_number,
                                    series **found)
{
    struct lh_map_entry *entry = lh_map_insert(&timeline->series, process_number);
    LH_TRY_ALLOC(entry);
    LH_TRY_ALLOC(*found = entry->pointer = entry->pointer ?: LH_NEW(&timeline->arena, series, 1));
    return NULL;
}

static uint64_t key_of(size_t process_number, int64_t unix_ms)
{
    return lh_hash_add(lh_hash_add(process_number, 0), (uint64_t)unix_ms);
}

/// The first from `unix_ms` on. The times passed on the way then lead straight past it, or many
/// snapshots with one time would each step over all the others.
static struct lh_error *take_free_time(struct timeline *timeline, size_t process_number,
                                       int64_t *unix_ms)
{
    int64_t passed_ms = *unix_ms;
    struct lh_map_entry *entry;
    while ((entry = lh_map_find(&timeline->taken, key_of(process_number, *unix_ms))))
        *unix_ms = (int64_t)entry->number;
    if (*unix_ms > LH_LATEST_UNIX_MS)
        return lh_error_new(LH_LIMIT, "its time would be after the year 9999");
    for (bool is_last = false; !is_last;) {
        is_last = passed_ms == *unix_ms;
        LH_TRY_ALLOC(entry = lh_map_insert(&timeline->taken, key_of(process_number, passed_ms)));
        passed_ms = (int64_t)entry->number;
        entry->number = (uint64_t)*unix_ms + 1;
    }
    return NULL;
}

struct lh_error *timeline_place(struct timeline *timeline, size_t process_number,
                                struct moment moment, int64_t *unix_ms)
{
    series *known;
    LH_TRY(find_series(timeline, process_number, &known));
    *unix_ms = moment.unix_ms;
    if (timeline->every_ms && known->count)
        *unix_ms =
            known->items[known->count - 1].unix_ms + LH_MIN(timeline->every_ms, LH_LATEST_UNIX_MS);
    uint64_t key = lh_hash_add(key_of(process_number, *unix_ms), moment.content);
    const struct lh_map_entry *repeat = lh_map_find(&timeline->given, key);
    if (repeat) {
        *unix_ms = (int64_t)repeat->number;
        return NULL;
    }
    LH_TRY(take_free_time(timeline, process_number, unix_ms));
    struct lh_map_entry *entry = lh_map_insert(&timeline->given, key);
    LH_TRY_ALLOC(entry);
    entry->number = (uint64_t)*unix_ms;
    struct placed placed = {moment, *unix_ms, known->count};
    LH_TRY_ALLOC(LH_PUSH(&timeline->arena, known, placed));
    return NULL;
}

bool timeline_has(const struct timeline *timeline, size_t process_number)
{
    return lh_map_get(&timeline->series, process_number) != NULL;
}

static int earliest_first(const void *left, const void *right)
{
    const struct placed *a = left, *b = right;
    return LH_COMPARE(a->unix_ms, b->unix_ms);
}

/// `all` is in order of time.
static enum time_doubt doubt_of(const series *all)
{
    size_t sources[TIME_SOURCE_COUNT] = {0}, close = 0, ties = 0;
    for (size_t i = 0; i < all->count; i++) {
        const struct placed *each = &all->items[i];
        sources[each->given.source]++;
        ties += each->unix_ms != each->given.unix_ms;
        close += i && each->unix_ms - each[-1].unix_ms < LH_SECOND_MS;
    }
    if (sources[TIME_FROM_ORDER])
        return TIMES_ONLY_ORDERED;
    if (sources[TIME_FROM_OPTION] > 1)
        return TIMES_ONE_OPTION;
    if (sources[TIME_FROM_DATE])
        return 2 * close >= all->count ? TIMES_COPIED : TIMES_ARE_DATES;
    if (!ties)
        return TIMES_SOUND;
    return all->count - ties < ENOUGH_MOMENTS ? TIMES_MOSTLY_TIE : TIMES_SOME_TIE;
}

static int lowest_number_first(const void *left, const void *right)
{
    const struct placed *a = left, *b = right;
    return a->given.sequence != b->given.sequence ? LH_COMPARE(a->given.sequence, b->given.sequence)
                                                  : LH_COMPARE(a->order, b->order);
}

/// A shell lists dump 10 before dump 2. False unless all have numbers.
static bool order_by_numbers(series *all)
{
    for (size_t i = 0; i < all->count; i++)
        if (!all->items[i].given.sequence)
            return false;
    lh_sort(all->items, all->count, sizeof *all->items, lowest_number_first);
    for (size_t i = 0; i < all->count; i++)
        all->items[i].order = i;
    return true;
}

static int youngest_first(const void *left, const void *right)
{
    const struct lh_snapshot *a = left, *b = right;
    return LH_COMPARE(a->age_ms, b->age_ms);
}

/// Deals the same times out again. Both the series and the snapshots are in order of time.
static void restore_given_order(const series *all, struct lh_history *process)
{
    struct lh_snapshot *snapshots = process->snapshots.items;
    for (size_t i = 0; i < all->count; i++) {
        snapshots[i].time_unix_ms = all->items[all->items[i].order].unix_ms;
        snapshots[i].age_ms = snapshots[i].time_unix_ms - all->items[0].unix_ms;
    }
    lh_sort(snapshots, all->count, sizeof *snapshots, youngest_first);
}

struct time_verdict timeline_finish(const struct timeline *timeline, struct lh_fleet *fleet)
{
    struct time_verdict worst = {0};
    for (size_t i = 0; i < fleet->processes.count; i++) {
        series *all = lh_map_get(&timeline->series, i);
        if (!all || all->count < 2)
            continue;
        bool is_numbered = order_by_numbers(all);
        const struct placed *last = &all->items[all->count - 1];
        const char *last_given = last->given.path;
        lh_sort(all->items, all->count, sizeof *all->items, earliest_first);
        struct time_verdict verdict = {.doubt = timeline->every_ms ? TIMES_SOUND : doubt_of(all),
                                       .snapshots = all->count,
                                       .span_ms = last->unix_ms - all->items[0].unix_ms,
                                       .last_path = last->given.path};
        struct lh_history *process = &fleet->processes.items[i];
        bool needs_order = verdict.doubt == TIMES_COPIED || (is_numbered && timeline->every_ms);
        if (needs_order && process->snapshots.count == all->count) {
            restore_given_order(all, process);
            verdict.last_path = last_given;
        }
        if (!worst.snapshots || verdict.doubt > worst.doubt)
            worst = verdict;
    }
    return worst;
}
