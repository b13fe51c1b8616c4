#include "server/analysis/inquiry.h"

#include <math.h>

#include "server/analysis/minority.h"

#define LEAST_LEVEL_SHARE 0.02 // of what the service holds

enum { MOST_LEVEL_HOLDERS = 3 };

/// What the groups judged so far have shown of a path.
struct precedent {
    double level_bytes; // the most that a process held where it did not grow, or ever more slowly
    bool level;
};

void inquiry_deinit(struct inquiry *inquiry)
{
    callers_deinit(&inquiry->callers);
    catalog_deinit(&inquiry->catalog);
}

uint64_t inquiry_site(const struct inquiry *inquiry, const struct bug *bug)
{
    const struct call_path *path = inquiry_path(inquiry, bug);
    return path->stack->depth ? path->functions[bug->blame] : 0;
}

/// A bug is one already known if it blames the same function, or if its chief path is taken.
/// The firmer verdict stands, over the paths of both.
static struct lh_error *admit(struct inquiry *inquiry, struct lh_map *by_site, struct bug bug)
{
    struct lh_arena *arena = &inquiry->catalog.arena;
    struct lh_map_entry *entry = lh_map_insert(by_site, inquiry_site(inquiry, &bug));
    LH_TRY_ALLOC(entry);
    size_t number = inquiry->bug_of_path[bug.paths.items[0]];
    if (number == TRACK_NONE && entry->number)
        number = entry->number - 1;
    if (number == TRACK_NONE) {
        number = inquiry->bugs.count;
        LH_TRY_ALLOC(LH_PUSH(arena, &inquiry->bugs, bug));
        inquiry->bugs.items[number].paths = (__typeof__(bug.paths)){0};
    }
    entry->number = number + 1;
    struct bug *known = &inquiry->bugs.items[number];
    size_t chief = known->paths.count;
    for (size_t i = 0; i < bug.paths.count; i++) {
        size_t *owner = &inquiry->bug_of_path[bug.paths.items[i]];
        if (*owner == TRACK_NONE) {
            *owner = number;
            LH_TRY_ALLOC(LH_PUSH(arena, &known->paths, bug.paths.items[i]));
        }
    }
    if (bug.trend.doubt == known->trend.doubt && known->minorities.count &&
        known->peers != bug.peers)
        LH_TRY_ALLOC(LH_PUSH(arena, &known->minorities, bug.peers));
    if (bug.trend.doubt >= known->trend.doubt)
        return NULL;
    known->minorities = bug.minorities;
    known->trend = bug.trend;
    known->peers = bug.peers;
    if (chief < known->paths.count && known->paths.items[chief] == bug.paths.items[0]) {
        known->paths.items[chief] = known->paths.items[0];
        known->paths.items[0] = bug.paths.items[0];
        known->blame = bug.blame;
    }
    return NULL;
}

static int by_bytes(const void *left, const void *right)
{
    const struct bug *a = left, *b = right;
    return a->bytes != b->bytes ? LH_COMPARE(b->bytes, a->bytes)
                                : LH_COMPARE(a->paths.items[0], b->paths.items[0]);
}

static struct lh_error *admit_all(struct inquiry *inquiry, struct lh_map *by_site,
                                  struct bug_list *found)
{
    lh_sort(found->bugs.items, found->bugs.count, sizeof *found->bugs.items, by_bytes);
    for (size_t i = 0; i < found->bugs.count; i++)
        LH_TRY(admit(inquiry, by_site, found->bugs.items[i]));
    return NULL;
}

/// `is_settled` comes with the paths that older processes vouch for.
static struct lh_error *judge_minorities(struct inquiry *inquiry, const struct profiles *profiles,
                                         bool *is_settled, struct lh_map *by_site)
{
    for (size_t i = 0; i < inquiry->catalog.paths.count; i++) {
        if (inquiry->bug_of_path[i] == TRACK_NONE)
            continue;
        const struct bug *bug = &inquiry->bugs.items[inquiry->bug_of_path[i]];
        is_settled[i] |= bug->trend.doubt == DOUBT_NONE && !bug->minorities.count;
    }
    struct minority_search search = {&inquiry->catalog, &inquiry->callers, profiles, is_settled};
    struct bug_list found = {0};
    LH_TRY(minority_bugs(&inquiry->catalog.arena, &search, &found));
    return admit_all(inquiry, by_site, &found);
}

static struct lh_error *judge_group(struct inquiry *inquiry, const struct peers *peers,
                                    struct precedent *precedents, struct lh_map *by_site)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    size_t count = inquiry->catalog.paths.count;
    struct profiles profiles;
    LH_TRY(profiles_gather(&arena, &inquiry->catalog, peers, inquiry->fleet->may_use_two_threads,
                           &profiles));
    enum course *courses = LH_NEW(&arena, enum course, count);
    bool *is_vouched_for = LH_NEW(&arena, bool, count);
    LH_TRY_ALLOC(courses && is_vouched_for);
    for (size_t i = 0; i < count; i++) {
        is_vouched_for[i] =
            profiles.of_path[i] && precedents[i].level_bytes > 0 &&
            profiles.of_path[i]->peak_bytes <= WARM_UP_MARGIN * precedents[i].level_bytes;
        courses[i] = is_vouched_for[i] ? COURSE_BOUNDED : COURSE_UNKNOWN;
    }

    struct bug_list found;
    LH_TRY(merge_bugs(&arena, &inquiry->catalog, &inquiry->callers, &profiles, courses, &found));
    LH_TRY(admit_all(inquiry, by_site, &found));
    LH_TRY(judge_minorities(inquiry, &profiles, is_vouched_for, by_site));

    bool has_history = peers->cohort_count > 4 || peers->interval_count >= 2;
    for (size_t i = 0; has_history && i < count; i++) {
        const struct profile *profile = profiles.of_path[i];
        size_t bug = inquiry->bug_of_path[i];
        if (!profile ||
            (bug != TRACK_NONE && inquiry->bugs.items[bug].trend.doubt != DOUBT_SLOWING))
            continue;
        precedents[i].level_bytes = fmax(precedents[i].level_bytes, profile->peak_bytes);
        precedents[i].level |= courses[i] == COURSE_BOUNDED || trend_gain(profile, peers) == 0;
    }
    return NULL;
}

static void weigh_paths(const struct inquiry *inquiry, double *live_bytes)
{
    for (size_t i = 0; i < inquiry->service->subjects.count; i++) {
        const struct subject *subject = &inquiry->service->subjects.items[i];
        if (!subject->running)
            continue;
        const uint32_t *paths = catalog_paths_of(&inquiry->catalog, subject->last);
        LH_EACH_ROW (at, subject->last)
            if (at.row.kind == inquiry->catalog.kind)
                live_bytes[paths[at.next - 1]] += (double)at.row.live_bytes;
    }
}

static struct lh_error *add_to_holder(struct inquiry *inquiry, struct lh_map *by_site,
                                      const double *live_bytes, size_t index)
{
    const struct call_path *path = &inquiry->catalog.paths.items[index];
    uint32_t blame = blame_frame(path, &inquiry->callers, NULL);
    struct lh_map_entry *entry =
        lh_map_insert(by_site, path->stack->depth ? path->functions[blame] : 0);
    LH_TRY_ALLOC(entry);
    if (!entry->pointer)
        LH_TRY_ALLOC(entry->pointer = LH_NEW(&inquiry->catalog.arena, struct bug, 1));
    struct bug *holder = entry->pointer;
    holder->trend.course = COURSE_BOUNDED;
    bool heaviest = !holder->paths.count || live_bytes[index] > live_bytes[holder->paths.items[0]];
    if (heaviest)
        holder->blame = blame;
    return bug_add_path(&inquiry->catalog.arena, holder, index, live_bytes[index], heaviest);
}

/// A few small mappings are not large merely for being the only ones beside a heap.
static double heap_bytes_beside_mappings(const struct inquiry *inquiry)
{
    double bytes = 0;
    for (size_t i = 0; i < inquiry->service->subjects.count; i++) {
        const struct subject *subject = &inquiry->service->subjects.items[i];
        if (subject->running && inquiry->catalog.kind == LH__KIND__MMAP)
            bytes += (double)lh_snapshot_live_bytes(subject->last, LH__KIND__HEAP);
    }
    return bytes;
}

/// Gathers the level paths by the function to blame, and keeps the few that hold most.
static struct lh_error *add_level(struct inquiry *inquiry, const struct precedent *precedents)
{
    struct lh_arena *arena = &inquiry->catalog.arena;
    LH_AUTO(lh_map_deinit) struct lh_map by_site = {0};
    double *live_bytes = LH_NEW(arena, double, inquiry->catalog.paths.count);
    LH_TRY_ALLOC(live_bytes);
    double total_bytes = heap_bytes_beside_mappings(inquiry);
    weigh_paths(inquiry, live_bytes);
    for (size_t i = 0; i < inquiry->catalog.paths.count; i++) {
        total_bytes += live_bytes[i];
        if (precedents[i].level && inquiry->bug_of_path[i] == TRACK_NONE && live_bytes[i] > 0)
            LH_TRY(add_to_holder(inquiry, &by_site, live_bytes, i));
    }
    LH_VECTOR(struct bug) holders = {0};
    size_t cursor = 0;
    for (const struct lh_map_entry *entry; (entry = lh_map_next(&by_site, &cursor));) {
        const struct bug *holder = entry->pointer;
        if (holder->bytes >= LEAST_LEVEL_SHARE * total_bytes)
            LH_TRY_ALLOC(LH_PUSH(arena, &holders, *holder));
    }
    lh_sort(holders.items, holders.count, sizeof *holders.items, by_bytes);
    for (size_t i = 0; i < holders.count && i < MOST_LEVEL_HOLDERS; i++) {
        for (size_t j = 0; j < holders.items[i].paths.count; j++)
            inquiry->bug_of_path[holders.items[i].paths.items[j]] = inquiry->bugs.count;
        LH_TRY_ALLOC(LH_PUSH(arena, &inquiry->bugs, holders.items[i]));
    }
    return NULL;
}

struct lh_error *inquiry_run(struct inquiry *inquiry)
{
    const struct service *service = inquiry->service;
    struct catalog *catalog = &inquiry->catalog;
    for (size_t i = 0; i < service->subjects.count; i++)
        for (size_t j = 0; j < service->subjects.items[i].snapshot_count; j++)
            LH_TRY(catalog_add(catalog, inquiry->fleet, service->subjects.items[i].snapshots[j]));
    LH_TRY(catalog_finish(catalog));
    if (!catalog->paths.count)
        return NULL;
    LH_TRY(callers_add_all(&inquiry->callers, catalog));

    struct precedent *precedents = LH_NEW(&catalog->arena, struct precedent, catalog->paths.count);
    inquiry->bug_of_path = LH_NEW(&catalog->arena, size_t, catalog->paths.count);
    LH_TRY_ALLOC(precedents && inquiry->bug_of_path);
    for (size_t i = 0; i < catalog->paths.count; i++)
        inquiry->bug_of_path[i] = TRACK_NONE;
    LH_AUTO(lh_map_deinit) struct lh_map by_site = {0};
    for (size_t i = 0; i < service->groups.count; i++)
        LH_TRY(judge_group(inquiry, &service->groups.items[i], precedents, &by_site));
    // Threads weigh as much as their stacks, of which a steady pool touches little.
    return catalog->kind == LH__KIND__THREAD ? NULL : add_level(inquiry, precedents);
}
