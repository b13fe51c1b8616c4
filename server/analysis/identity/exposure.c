#include "server/analysis/identity/exposure.h"

#include <math.h>

#include "base/text.h"

enum membership { UNDECIDED, OTHERS, OWN };

struct matcher {
    const struct leak_search *search;
    const Lh__Frame *blamed; // NULL for a stack with no frames
    uint64_t site;
    struct lh_map rival_sites, memberships;
};

static void matcher_deinit(struct matcher *matcher)
{
    lh_map_deinit(&matcher->rival_sites);
    lh_map_deinit(&matcher->memberships);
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

static bool passes_through(const Lh__Finding *finding, uint64_t site)
{
    for (size_t i = 0; i < finding->n_frames; i++)
        if (named_site(finding->frames[i]->function) == site)
            return true;
    return false;
}

static struct lh_error *matcher_init(struct matcher *matcher)
{
    const struct leak_search *search = matcher->search;
    matcher->blamed = blamed_frame(search->finding);
    matcher->site = matcher->blamed ? named_site(matcher->blamed->function) : 0;
    for (size_t i = 0; i < search->rival_count; i++) {
        const Lh__Frame *frame = blamed_frame(search->rivals[i]);
        uint64_t site = frame ? named_site(frame->function) : 0;
        if (site && search->rivals[i]->kind == search->finding->kind &&
            !passes_through(search->finding, site))
            LH_TRY_ALLOC(lh_map_insert(&matcher->rival_sites, site));
    }
    return NULL;
}

/// In doubt a stack is the leak's, which can only put off a fix: a frame with no name, in a
/// stripped build or one whose names are yet to come, may be the blamed function.
static enum membership membership_of(const struct matcher *matcher, const struct lh_stack *stack)
{
    if (!matcher->blamed || !stack->depth)
        return OWN;
    for (const struct lh_frame *frame = stack->frames; frame < stack->frames + stack->depth;
         frame++) {
        uint64_t site = named_site(frame->function);
        if (site && site == matcher->site)
            return OWN;
        if (site && lh_map_find(&matcher->rival_sites, site))
            return OTHERS;
        if (!site && lh_text_equal(frame->module, matcher->blamed->module))
            return OWN;
    }
    return OTHERS;
}

/// Adds what the leak's stacks hold, times `sign`.
static struct lh_error *add_holdings(struct matcher *matcher, const struct lh_snapshot *snapshot,
                                     double sign, struct exposure *exposure)
{
    const struct leak_search *search = matcher->search;
    LH_EACH_ROW (at, snapshot) {
        const struct lh_row *row = &at.row;
        if (row->kind != search->finding->kind)
            continue;
        struct lh_map_entry *entry = lh_map_insert(&matcher->memberships, row->stack);
        LH_TRY_ALLOC(entry);
        if (entry->number == UNDECIDED)
            entry->number = membership_of(matcher, lh_fleet_stack(search->fleet, row->stack));
        if (entry->number != OWN)
            continue;
        double bytes = (double)(row->live_bytes - row->inherited.bytes);
        exposure->gained_bytes += sign * bytes;
        if (exposure->sample_bytes > 1)
            exposure->variance +=
                bytes * bytes / fmax((double)(row->samples - row->inherited.samples), 1);
    }
    return NULL;
}

static const char *build_of(const struct lh_fleet *fleet, const struct lh_snapshot *snapshot,
                            const char *module)
{
    if (!module)
        return NULL;
    LH_EACH_ROW (at, snapshot) {
        const struct lh_stack *stack = lh_fleet_stack(fleet, at.row.stack);
        for (uint32_t j = 0; j < stack->depth; j++)
            if (lh_text_equal(stack->frames[j].module, module))
                return stack->frames[j].module_id;
    }
    return NULL;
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

static struct lh_error *measure(struct matcher *matcher, struct exposure *exposure)
{
    const struct lh_history *process = exposure->process;
    const struct lh_snapshot *first = process->snapshots.items;
    const struct lh_snapshot *last = &first[process->snapshots.count - 1];
    exposure->has_ended = process->ended || last->final;
    exposure->is_paused = last->paused;
    exposure->seen_unix_ms = last->time_unix_ms;
    exposure->release = process->version;
    if (!exposure->release && matcher->blamed)
        exposure->release = build_of(matcher->search->fleet, last, matcher->blamed->module);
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
    Lh__Kind kind = matcher->search->finding->kind;
    bool is_sampled = kind == LH__KIND__HEAP || kind == LH__KIND__MANAGED;
    exposure->sample_bytes = is_sampled ? (double)last->sample_bytes : 1;
    LH_TRY(add_holdings(matcher, last, 1, exposure));
    return middle ? add_holdings(matcher, middle, -1, exposure) : NULL;
}

struct lh_error *exposures_measure(struct lh_arena *arena, const struct leak_search *search,
                                   struct exposure **exposures)
{
    LH_AUTO(matcher_deinit) struct matcher matcher = {.search = search};
    LH_TRY(matcher_init(&matcher));
    LH_TRY_ALLOC(*exposures = LH_NEW(arena, struct exposure, search->fleet->processes.count));
    for (size_t i = 0; i < search->fleet->processes.count; i++) {
        (*exposures)[i] = (struct exposure){.process = &search->fleet->processes.items[i],
                                            .is_away = search->is_away[i]};
        LH_TRY(measure(&matcher, &(*exposures)[i]));
    }
    return NULL;
}
