#include "server/analysis/finding.h"

#include <math.h>

#include "server/analysis/reach.h"
#include "server/analysis/reply_values.h"

#define DEVIATIONS_FOR_95 1.96

#define SAY(field, ...) LH_TRY_ALLOC(LH_PB_SAY(arena, finding, field, __VA_ARGS__))

static int64_t amount(double value)
{
    return LH_MAX(whole(value), 0);
}

struct lh_label finding_duration(double duration_s)
{
    return lh_format_duration(amount(1000 * fmax(duration_s, 1)));
}

/// The interval is even about the rate's root, as a count's is, so it never reaches below zero.
static void set_rate(const struct extent *extent, Lh__Finding *finding)
{
    double per_hour = 3600 * extent->bytes_per_s,
           reach = DEVIATIONS_FOR_95 * extent->rate_error / 2;
    finding->fleet_bytes_per_hour = amount(per_hour);
    if (!finding->fleet_bytes_per_hour)
        return;
    LH_PB_SET(finding, fleet_bytes_per_hour_low, amount(per_hour * pow(fmax(1 - reach, 0), 2)));
    LH_PB_SET(finding, fleet_bytes_per_hour_high, amount(per_hour * pow(1 + reach, 2)));
}

static struct lh_error *add_evidence(struct lh_arena *arena, const struct bug *bug,
                                     Lh__Finding *finding)
{
    const struct trend *trend = &bug->trend;
    double window_s = bug->peers->window_s * (CURVE_SLICES - trend->from) / CURVE_SLICES;
    if (!trend->from_series)
        SAY(evidence, "Blocks from every part of %s of uptime are still live.",
            finding_duration(bug->peers->age_s).text);
    else if (trend->resizing && finding->kind != LH__KIND__MANAGED) // a type has all sizes
        SAY(evidence, "The same few blocks kept growing in size for %s.",
            finding_duration(window_s).text);
    else
        SAY(evidence, "Live bytes kept rising for %s and did not fall back.",
            finding_duration(window_s).text);
    SAY(evidence, "The growth rests on %s independent %s.",
        lh_format_count(amount(trend->shape.events)).text,
        bug->peers->exact ? "allocations or bursts of them" : "samples");
    if (bug->minorities.count)
        SAY(evidence, "On other nodes the same stack holds far less, and does not keep growing.");
    for (size_t i = 0; i < finding->n_versions_without; i++)
        SAY(evidence, "Version %s does not show it.", finding->versions_without[i]);
    return NULL;
}

/// How long until a doubt may lift; 0 if waiting would not lift it.
static double wait_for_doubt_s(const struct bug *bug)
{
    double age_s = bug->peers->age_s;
    switch (bug->trend.doubt) {
    case DOUBT_THIN:
        return age_s * fmax(0.5, 2.0 * SHAPE_EVENTS_TO_PROVE / bug->trend.shape.events - 1);
    case DOUBT_EARLY:
    case DOUBT_BRIEF:
        return bug->trend.wait_s;
    case DOUBT_UNEVEN:
        return age_s;
    case DOUBT_SLOWING:
        return age_s / 2;
    default:
        return 0;
    }
}

static struct lh_error *add_doubt(struct lh_arena *arena, const struct bug *bug,
                                  Lh__Finding *finding)
{
    static const struct {
        const char *before, *after; // the time to wait
    } words[] = {
        [DOUBT_THIN] = {"Too few samples to be sure.",
                        ", more nodes or a smaller --sample-bytes would settle it."},
        [DOUBT_EARLY] = {"Too early to tell from a cache that is filling.", " would show."},
        [DOUBT_BRIEF] = {"The rise is too short to tell from load or a batch.",
                         " of it would settle it."},
        [DOUBT_UNEVEN] = {"The growth comes and goes.", " would show whether it lasts."},
        [DOUBT_SLOWING] = {"The growth is slowing, as a warm-up's does.",
                           " would show whether it ends."},
    };
    enum doubt doubt = bug->trend.doubt;
    if (words[doubt].before) {
        double wait_s = wait_for_doubt_s(bug);
        if (doubt == DOUBT_THIN && bug->peers->exact)
            SAY(caveats,
                "Too few allocations stand out from the ups and downs to be sure. Another %s would "
                "settle it.",
                finding_duration(wait_s).text);
        else
            SAY(caveats, "%s Another %s%s", words[doubt].before, finding_duration(wait_s).text,
                words[doubt].after);
        LH_PB_SET(finding, ask_again_seconds, amount(ceil(wait_s)));
    }
    if (bug->peers->lossy)
        SAY(caveats, "These processes lost samples. A run that loses none, with a larger "
                     "--sample-bytes, would settle it.");
    return NULL;
}

static struct lh_error *add_attach_doubt(struct lh_arena *arena, const struct extent *extent,
                                         Lh__Finding *finding)
{
    double half_bytes = fmax(0, extent->gained_bytes / 2);
    bool shows_in_private_bytes =
        finding->kind == LH__KIND__HEAP || finding->kind == LH__KIND__MMAP;
    if (!shows_in_private_bytes || extent->attached_bytes <= half_bytes)
        return NULL;
    // A mapping counts whole, however little of it is touched, so no sum need match.
    enum standing standing =
        finding->kind == LH__KIND__HEAP ? extent->rival.standing : STANDING_NEEDED;
    if (extent->attached_bytes - extent->borne_out_bytes > half_bytes)
        SAY(caveats,
            "The probe came after the start, so a full cache would also seem to grow. "
            "Private bytes rising to match, or a restart with the probe, would settle it.");
    else if (standing == STANDING_NEEDLESS)
        SAY(caveats, "Private bytes leave no room for this beside the other growth. It is likely a "
                     "cache that replaces blocks from before the probe came.");
    else if (standing == STANDING_UNCLEAR)
        SAY(caveats, "The probe came after the start, so a full cache would also seem to grow, and "
                     "other stacks explain the rise in private bytes as well. More time, or a "
                     "restart with the probe, would settle it.");
    return NULL;
}

static struct lh_error *add_growth(struct lh_arena *arena, const struct inquiry *inquiry,
                                   const struct bug *bug, const struct extent *extent,
                                   Lh__Finding *finding)
{
    const struct lh_stack *stack = inquiry_path(inquiry, bug)->stack;
    set_rate(extent, finding);
    if (isfinite(extent->since_unix_s))
        LH_PB_SET(finding, since_unix_ms, amount(1000 * extent->since_unix_s));
    LH_TRY(reach_write(arena, inquiry->service, bug, extent, finding));
    LH_TRY(add_evidence(arena, bug, finding));

    LH_TRY(add_doubt(arena, bug, finding));
    LH_TRY(add_attach_doubt(arena, extent, finding));
    if (finding->kind == LH__KIND__MMAP && stack->depth && frame_is_collector(stack->frames))
        SAY(caveats,
            "A garbage collector maps this memory, and takes more at times even when no "
            "object leaks. %s would settle it.",
            frame_is_dotnet(stack->frames) ? "'leakhound hunt start --kind managed'"
                                           : "The runtime's own heap tools");
    if (reach_has_ended(extent))
        SAY(caveats, "Only processes that have ended show it. Select their time or version to "
                     "judge them alone.");
    else if (!finding->fleet_bytes_per_hour || !finding->nodes_growing)
        SAY(caveats, "It comes to nothing over all the processes that run now. Select a node or "
                     "a version to judge it alone.");
    finding->verdict = finding->n_caveats ? LH__VERDICT__SUSPECT : LH__VERDICT__LEAK;
    return NULL;
}

struct lh_error *finding_write(struct lh_arena *arena, const struct inquiry *inquiry,
                               const struct bug *bug, const struct extent *extent,
                               Lh__Finding *finding)
{
    const struct service *service = inquiry->service;
    LH_TRY_ALLOC(copy_text(arena, service->name, &finding->service));
    finding->kind = inquiry->catalog.kind;
    LH_TRY(frames_export(arena, inquiry_path(inquiry, bug)->stack, &finding->frames,
                         &finding->n_frames));
    finding->blame = bug->blame;
    finding->cut = inquiry_path(inquiry, bug)->stack->truncated;
    finding->stacks = (int64_t)bug->paths.count;
    finding->live_bytes = amount(extent->live_bytes);
    finding->nodes_total = (int64_t)service->node_count;
    if (extent->live_count > 0)
        LH_PB_SET(finding, block_bytes, amount(extent->live_bytes / extent->live_count));
    if (service->counts_frees && extent->samples + extent->freed_samples > 0)
        LH_PB_SET(finding, share_freed,
                  extent->freed_samples / (extent->samples + extent->freed_samples));
    if (bug->trend.course == COURSE_GROWING)
        return add_growth(arena, inquiry, bug, extent, finding);
    finding->verdict = LH__VERDICT__LEVEL;
    SAY(evidence, "It shows no lasting growth.");
    return NULL;
}

struct lh_error *finding_set_limit(struct lh_arena *arena, struct countdown countdown,
                                   Lh__Finding *finding)
{
    if (isinf(countdown.seconds))
        return NULL;
    LH_PB_SET(finding, seconds_to_limit, amount(countdown.seconds));
    LH_TRY_ALLOC(copy_text(arena, countdown.node, &finding->limit_node));
    return NULL;
}
