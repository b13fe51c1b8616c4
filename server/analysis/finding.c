#include "server/analysis/finding.h"

#include <math.h>

#include "base/text.h"

/// Processes are free of a bug if they show under a tenth of what it would have left in them,
/// and that is enough samples to be missed.
#define FREE_SHARE 0.1
#define SAMPLES_TO_MISS 5

#define SAY(field, ...) LH_TRY_ALLOC(LH_PB_SAY(arena, finding, field, __VA_ARGS__))

static int64_t whole(double value)
{
    return llround(fmin(fmax(value, 0), 0x1p62));
}

struct lh_label finding_duration(double duration_s)
{
    return lh_format_duration(whole(1000 * fmax(duration_s, 1)));
}

static bool is_free_of(const struct extent *extent, double bytes_per_s, double gained_bytes,
                       double watched_s)
{
    double expected_bytes = bytes_per_s * watched_s;
    return gained_bytes < FREE_SHARE * expected_bytes &&
           expected_bytes * extent->gained_samples >= SAMPLES_TO_MISS * extent->gained_bytes;
}

/// The running processes are free of the bug, or no version that runs has shown it.
static bool has_ended(const struct extent *extent)
{
    if (extent->gained_bytes <= 0)
        return false;
    return (extent->bytes_per_s == 0 && extent->running_gained_bytes <= 0) ||
           is_free_of(extent, extent->gained_bytes / extent->watched_s,
                      extent->running_gained_bytes, extent->running_watched_s);
}

static struct lh_error *add_versions(struct lh_arena *arena, const struct extent *extent,
                                     Lh__Finding *finding)
{
    const struct release *releases = extent->releases.items;
    double fastest = 0;
    for (size_t i = 0; i < extent->releases.count; i++)
        if (releases[i].gained_bytes >= FREE_SHARE * extent->gained_bytes &&
            releases[i].watched_s > 0)
            fastest = fmax(fastest, releases[i].gained_bytes / releases[i].watched_s);
    bool earlier_is_free = false, earlier_grows = false;
    for (size_t i = 0; i < extent->releases.count; i++) {
        const struct release *release = &releases[i];
        if (is_free_of(extent, fastest, release->gained_bytes, release->watched_s)) {
            earlier_is_free = true;
            if (release->version)
                SAY(evidence, "Version %s does not show it.", release->version);
        } else if (release->gained_bytes > 0) {
            if (earlier_is_free && !earlier_grows && release->version) {
                LH_TRY_ALLOC(finding->since_version = lh_arena_strdup(arena, release->version));
                LH_PB_SET(finding, since_unix_ms,
                          LH_MAX(finding->since_unix_ms, whole(1000 * release->began_unix_s)));
            }
            earlier_grows = true;
        }
    }
    return NULL;
}

static struct lh_error *add_evidence(struct lh_arena *arena, const struct bug *bug,
                                     Lh__Finding *finding)
{
    const struct trend *trend = &bug->trend;
    double window_s = bug->peers->window_s * (CURVE_SLICES - trend->from) / CURVE_SLICES;
    if (!trend->from_series)
        SAY(evidence, "Blocks from every part of %s of uptime are still live.",
            finding_duration(bug->peers->age_s).text);
    else if (trend->resizing)
        SAY(evidence, "The same few blocks kept growing in size for %s.",
            finding_duration(window_s).text);
    else
        SAY(evidence, "Live bytes kept rising for %s and did not fall back.",
            finding_duration(window_s).text);
    SAY(evidence, "The rate rests on %s independent samples, so it is good to about %.0f%%.",
        lh_format_count(whole(trend->shape.events)).text, fmax(1, 200 / sqrt(trend->shape.events)));
    return NULL;
}

static struct lh_error *add_doubt(struct lh_arena *arena, const struct bug *bug,
                                  Lh__Finding *finding)
{
    const struct trend *trend = &bug->trend;
    double age_s = bug->peers->age_s;
    switch (trend->doubt) {
    case DOUBT_NONE:
        break;
    case DOUBT_THIN:
        SAY(caveats,
            "Too few samples to be sure. Another %s, more nodes or a smaller "
            "--sample-bytes would settle it.",
            finding_duration(age_s *
                             fmax(0.5, 2.0 * SHAPE_EVENTS_TO_PROVE / trend->shape.events - 1))
                .text);
        break;
    case DOUBT_LOSSY:
        SAY(caveats, "These processes lost samples. A run that loses none, with a larger "
                     "--sample-bytes, would settle it.");
        break;
    case DOUBT_EARLY:
        SAY(caveats, "Too early to tell from a cache that is filling. Another %s would show.",
            finding_duration(trend->wait_s).text);
        break;
    case DOUBT_BRIEF:
        SAY(caveats,
            "The rise is too short to tell from load or a batch. Another %s of it would "
            "settle it.",
            finding_duration(trend->wait_s).text);
        break;
    case DOUBT_UNEVEN:
        SAY(caveats, "The growth comes and goes. Another %s would show whether it lasts.",
            finding_duration(age_s).text);
        break;
    case DOUBT_SLOWING:
        SAY(caveats,
            "The growth is slowing, as a warm-up's does. Another %s would show whether "
            "it ends.",
            finding_duration(age_s / 2).text);
        break;
    }
    return NULL;
}

static struct lh_error *add_growth(struct lh_arena *arena, const struct bug *bug,
                                   const struct lh_stack *stack, const struct extent *extent,
                                   Lh__Finding *finding)
{
    finding->fleet_bytes_per_hour = whole(3600 * extent->bytes_per_s);
    finding->nodes_growing = (int64_t)extent->nodes_growing;
    if (extent->nodes_growing)
        LH_PB_SET(finding, since_unix_ms, whole(1000 * extent->since_unix_s));
    LH_TRY(add_evidence(arena, bug, finding));
    LH_TRY(add_versions(arena, extent, finding));

    LH_TRY(add_doubt(arena, bug, finding));
    double unconfirmed_bytes = extent->attached_bytes - extent->borne_out_bytes;
    bool shows_in_private_bytes =
        finding->kind == LH__KIND__HEAP || finding->kind == LH__KIND__MMAP;
    if (shows_in_private_bytes && unconfirmed_bytes > fmax(0, extent->gained_bytes / 2))
        SAY(caveats,
            "The probe came after the start, so a full cache would also seem to grow. "
            "Private bytes rising to match, or a restart with the probe, would settle it.");
    if (finding->kind == LH__KIND__MMAP && stack->depth && frame_is_collector(stack->frames))
        SAY(caveats, "A garbage collector maps this memory, and takes more at times even when no "
                     "object leaks. The runtime's own heap tools would settle it.");
    if (has_ended(extent))
        SAY(caveats, "Only processes that have ended show it. Select their time or version to "
                     "judge them alone.");
    else if (!finding->fleet_bytes_per_hour)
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
    if (service->name)
        LH_TRY_ALLOC(finding->service = lh_arena_strdup(arena, service->name));
    finding->kind = inquiry->catalog.kind;
    LH_TRY(frames_export(arena, inquiry_path(inquiry, bug)->stack, &finding->frames,
                         &finding->n_frames));
    finding->blame = bug->blame;
    finding->cut = inquiry_path(inquiry, bug)->stack->truncated;
    finding->stacks = (int64_t)bug->paths.count;
    finding->live_bytes = whole(extent->live_bytes);
    finding->nodes_total = (int64_t)service->node_count;
    if (extent->live_count > 0)
        LH_PB_SET(finding, block_bytes, whole(extent->live_bytes / extent->live_count));
    if (service->counts_frees && extent->samples + extent->freed_samples > 0)
        LH_PB_SET(finding, share_freed,
                  extent->freed_samples / (extent->samples + extent->freed_samples));
    if (bug->trend.course == COURSE_GROWING)
        return add_growth(arena, bug, inquiry_path(inquiry, bug)->stack, extent, finding);
    finding->verdict = LH__VERDICT__LEVEL;
    SAY(evidence, "It shows no lasting growth.");
    return NULL;
}
