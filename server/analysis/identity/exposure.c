#include "server/analysis/identity/exposure.h"

#include <math.h>

#include "base/text.h"

struct matcher {
    const struct leak_search *search;
    const Lh__Frame *blamed; // NULL for a stack with no frames
    uint64_t site;
    struct lh_map passed_sites, rival_sites;
    struct lh_arena arena;
    stack_ids own; // in the order of rows. With no blamed frame it is empty, and all are the leak's
};

static void matcher_deinit(struct matcher *matcher)
{
    lh_map_deinit(&matcher->passed_sites);
    lh_map_deinit(&matcher->rival_sites);
    lh_arena_deinit(&matcher->arena);
}

/// 0 if the frame has no name.
static uint64_t named_site(const char *function)
{
    return function ? sighting_site_of_name(function) : 0;
}

static const Lh__Frame *blamed_frame(const Lh__Finding *finding)
{
    return finding->blame < finding->n_frames ? finding->frames[finding->blame] : NULL;
}

static struct lh_error *matcher_init(struct matcher *matcher)
{
    const struct leak_search *search = matcher->search;
    matcher->blamed = blamed_frame(search->finding);
    matcher->site = matcher->blamed ? named_site(matcher->blamed->function) : 0;
    for (size_t i = 0; i < search->finding->n_frames; i++)
        LH_TRY_ALLOC(lh_map_insert(&matcher->passed_sites,
                                   named_site(search->finding->frames[i]->function)));
    for (size_t i = 0; i < search->rival_count; i++) {
        const Lh__Frame *frame = blamed_frame(search->rivals[i]);
        uint64_t site = frame ? named_site(frame->function) : 0;
        if (site && search->rivals[i]->kind == search->finding->kind &&
            !lh_map_find(&matcher->passed_sites, site))
            LH_TRY_ALLOC(lh_map_insert(&matcher->rival_sites, site));
    }
    return NULL;
}

/// In doubt a stack is the leak's, which can only put off a fix: a frame with no name, in a
/// stripped build or one whose names are yet to come, may be the blamed function.
static bool is_own(const struct matcher *matcher, const struct lh_stack *stack)
{
    if (!stack->depth)
        return true;
    for (const struct lh_frame *frame = stack->frames; frame < stack->frames + stack->depth;
         frame++) {
        uint64_t site = named_site(frame->function);
        if (site && site == matcher->site)
            return true;
        if (site && lh_map_find(&matcher->rival_sites, site))
            return false;
        if (!site && lh_text_equal(frame->module, matcher->blamed->module))
            return true;
    }
    return false;
}

static int by_id(const void *left, const void *right)
{
    return LH_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static struct lh_error *find_own_stacks(struct matcher *matcher)
{
    const struct leak_search *search = matcher->search;
    stack_ids found = {0};
    LH_TRY(stack_index_find(search->index, matcher->site, matcher->blamed->module, &matcher->arena,
                            &found));
    lh_sort(found.items, found.count, sizeof *found.items, by_id);
    for (size_t i = 0; i < found.count; i++)
        if ((!i || found.items[i] != found.items[i - 1]) &&
            is_own(matcher, lh_fleet_stack(search->fleet, found.items[i])))
            LH_TRY_ALLOC(LH_PUSH(&matcher->arena, &matcher->own, found.items[i]));
    return NULL;
}

/// The first row from `from` on whose stack is not below `id`. It is quick if that is near.
static size_t seek(const struct lh_snapshot *snapshot, size_t from, uint64_t id)
{
    for (size_t step = 1; step;) {
        bool is_before = from + step <= snapshot->row_count &&
                         lh_cursor_at(snapshot, from + step - 1).row.stack < id;
        from += is_before ? step : 0;
        step = is_before ? 2 * step : step / 2;
    }
    return from;
}

static void add_row(const struct matcher *matcher, const struct lh_row *row, double sign,
                    struct exposure *exposure)
{
    if (row->kind != matcher->search->finding->kind)
        return;
    double bytes = (double)(row->live_bytes - row->inherited.bytes);
    exposure->gained_bytes += sign * bytes;
    if (exposure->sample_bytes > 1)
        exposure->variance +=
            bytes * bytes / fmax((double)(row->samples - row->inherited.samples), 1);
}

/// Adds what the leak's stacks hold, times `sign`. `snapshot` may be NULL.
static void add_holdings(const struct matcher *matcher, const struct lh_snapshot *snapshot,
                         double sign, struct exposure *exposure)
{
    if (snapshot && !matcher->blamed)
        LH_EACH_ROW (at, snapshot)
            add_row(matcher, &at.row, sign, exposure);
    for (size_t i = 0, next = 0; snapshot && i < matcher->own.count; i++) {
        uint64_t id = matcher->own.items[i];
        next = seek(snapshot, next, id);
        for (struct lh_cursor at = {.snapshot = snapshot, .next = next};
             lh_cursor_advance(&at) && at.row.stack == id; next++)
            add_row(matcher, &at.row, sign, exposure);
    }
}

/// The last snapshot of the watch's first half; failing that its first, unless that is `last`.
static const struct lh_snapshot *middle_of(const struct lh_history *process,
                                           const struct lh_snapshot *last)
{
    const struct lh_snapshot *middle = NULL;
    for (const struct lh_snapshot *each = process->snapshots.items; each < last; each++)
        if (!each->paused && each->resumed_age_ms == last->resumed_age_ms &&
            (!middle || 2 * each->age_ms <= last->resumed_age_ms + last->age_ms))
            middle = each;
    return middle;
}

/// The snapshots between which a gain is measured. Either may be NULL.
struct ends {
    const struct lh_snapshot *middle, *last;
};

static struct lh_error *describe(const struct matcher *matcher, struct exposure *exposure,
                                 struct ends *ends)
{
    const struct leak_search *search = matcher->search;
    const struct lh_history *process = exposure->process;
    const struct lh_snapshot *first = process->snapshots.items;
    const struct lh_snapshot *last = &first[process->snapshots.count - 1];
    exposure->has_ended = process->ended || last->final;
    exposure->is_paused = last->paused;
    exposure->seen_unix_ms = last->time_unix_ms;
    exposure->release = process->version;
    if (!exposure->release && matcher->blamed && matcher->blamed->module)
        LH_TRY(stack_index_build(search->index, search->fleet, last, matcher->blamed->module,
                                 &exposure->release));
    while (last > first && (last->final || last->paused))
        last--;
    if (last->final || last->paused)
        return NULL;
    const struct lh_snapshot *middle = middle_of(process, last);
    exposure->is_lossy = last->lost_samples > 0;
    exposure->watched_ms = last->age_ms - last->resumed_age_ms;
    exposure->span_s =
        (double)(last->age_ms - (middle ? middle->age_ms : last->resumed_age_ms)) / 1000;
    // Every mapping and thread is recorded, whatever the rate.
    Lh__Kind kind = search->finding->kind;
    bool is_sampled = kind == LH__KIND__HEAP || kind == LH__KIND__MANAGED;
    exposure->sample_bytes = is_sampled ? (double)last->sample_bytes : 1;
    *ends = (struct ends){middle, last};
    LH_TRY(stack_index_add(search->index, search->fleet, last));
    return middle ? stack_index_add(search->index, search->fleet, middle) : NULL;
}

struct lh_error *exposures_measure(struct lh_arena *arena, const struct leak_search *search,
                                   struct exposure **exposures)
{
    LH_AUTO(matcher_deinit) struct matcher matcher = {.search = search};
    LH_TRY(matcher_init(&matcher));
    size_t count = search->fleet->processes.count;
    struct ends *ends = LH_NEW(&matcher.arena, struct ends, count);
    LH_TRY_ALLOC(ends && (*exposures = LH_NEW(arena, struct exposure, count)));
    for (size_t i = 0; i < count; i++) {
        (*exposures)[i] = (struct exposure){.process = &search->fleet->processes.items[i],
                                            .is_away = search->is_away[i]};
        LH_TRY(describe(&matcher, &(*exposures)[i], &ends[i]));
    }
    if (matcher.blamed)
        LH_TRY(find_own_stacks(&matcher));
    for (size_t i = 0; i < count; i++) {
        add_holdings(&matcher, ends[i].last, 1, &(*exposures)[i]);
        add_holdings(&matcher, ends[i].middle, -1, &(*exposures)[i]);
    }
    return NULL;
}
