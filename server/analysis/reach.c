#include "server/analysis/reach.h"

#include <math.h>

#include "base/text.h"

/// Processes are clear of a bug if they show under a tenth of what it would have left in them,
/// and that is enough events to be missed.
#define CLEAR_SHARE 0.1
#define BYSTANDERS_CLEAR_SHARE 0.5 // their stacks gain something that is not the bug
#define EVENTS_TO_MISS 5

enum { MOST_NODES_LISTED = 1000 };

static bool is_clear(double gained_bytes, double expected_bytes, double event_bytes, double share)
{
    return gained_bytes < share * expected_bytes && expected_bytes >= EVENTS_TO_MISS * event_bytes;
}

bool reach_has_ended(const struct extent *extent)
{
    if (extent->gained_bytes <= 0)
        return false;
    // Not events: a step that each ended process took once is few of those, and is no leak.
    double sample_bytes = extent->gained_bytes / fmax(extent->gained_samples, 1);
    return (extent->bytes_per_s == 0 && extent->running_gained_bytes <= 0) ||
           is_clear(extent->running_gained_bytes,
                    extent->gained_bytes / extent->watched_s * extent->running_watched_s,
                    sample_bytes, CLEAR_SHARE);
}

#define ADD_NAME(field, name) LH_TRY_ALLOC(!(name) || LH_PB_SAY(arena, finding, field, "%s", name))

static struct lh_error *add_versions(struct lh_arena *arena, const struct bug *bug,
                                     const struct extent *extent, Lh__Finding *finding)
{
    const struct release *releases = extent->releases.items;
    double fastest = 0;
    for (size_t i = 0; i < extent->releases.count; i++)
        if (releases[i].gained_bytes >= CLEAR_SHARE * extent->gained_bytes &&
            releases[i].watched_s > 0)
            fastest = fmax(fastest, releases[i].gained_bytes / releases[i].watched_s);
    bool earlier_is_clear = false, earlier_grows = false;
    for (size_t i = 0; i < extent->releases.count; i++) {
        const struct release *release = &releases[i];
        if (is_clear(release->gained_bytes, fastest * release->watched_s,
                     extent_event_bytes(extent, bug, release->spans), CLEAR_SHARE)) {
            earlier_is_clear = true;
            ADD_NAME(versions_without, release->version);
        } else if (release->gained_bytes > 0) {
            ADD_NAME(versions_with, release->version);
            if (earlier_is_clear && !earlier_grows && release->version) {
                finding->since_version = finding->versions_with[0];
                LH_PB_SET(finding, since_unix_ms,
                          LH_MAX(finding->since_unix_ms, llround(1000 * release->began_unix_s)));
            }
            earlier_grows = true;
        }
    }
    return NULL;
}

/// The rate on the nodes that have the bug: a mean in which each node counts by its gain, less
/// the one event by which that choice favours a lucky node.
static double rate_where_it_occurs(const struct bug *bug, const struct extent *extent,
                                   size_t node_count)
{
    double sum = 0, weight = 0;
    for (size_t i = 0; i < node_count; i++) {
        double bytes = extent->gains[i].bytes;
        double event_bytes = extent_event_bytes(extent, bug, extent->places[i].spans);
        double watched_s = extent_watched_s(&bug->trend, extent->places[i].spans);
        if (bytes > 0 && watched_s > 0 && !extent->gains[i].is_bystander) {
            sum += bytes * fmax(bytes - event_bytes, 0) / watched_s;
            weight += bytes;
        }
    }
    return weight > 0 ? sum / weight : 0;
}

struct growing_node {
    const char *name;
    double bytes_per_s;
};

static int by_speed(const void *left, const void *right)
{
    const struct growing_node *a = left, *b = right;
    return a->bytes_per_s != b->bytes_per_s ? LH_COMPARE(b->bytes_per_s, a->bytes_per_s)
                                            : lh_text_compare(a->name, b->name);
}

void reach_presences(const struct bug *bug, const struct extent *extent, size_t node_count,
                     Lh__Presence *presences)
{
    double bytes_per_s = rate_where_it_occurs(bug, extent, node_count);
    for (size_t i = 0; i < node_count; i++) {
        struct place_gain gain = extent->gains[i];
        double event_bytes = extent_event_bytes(extent, bug, extent->places[i].spans);
        double watched_s = extent_watched_s(&bug->trend, extent->places[i].spans);
        // A quiet node that gains a hundredth of what the others do still has the bug.
        bool has_own_proof = !gain.is_bystander && gain.bytes >= SHAPE_EVENTS_TO_HINT * event_bytes;
        if (!has_own_proof && is_clear(gain.bytes, bytes_per_s * watched_s, event_bytes,
                                       gain.is_bystander ? BYSTANDERS_CLEAR_SHARE : CLEAR_SHARE))
            presences[i] = LH__PRESENCE__CLEAR;
        else if (gain.bytes > 0 && !gain.is_bystander)
            presences[i] = LH__PRESENCE__GROWING;
        else
            presences[i] = LH__PRESENCE__UNDECIDED;
    }
}

static struct lh_error *add_nodes(struct lh_arena *arena, size_t node_count, const struct bug *bug,
                                  const struct extent *extent, Lh__Finding *finding)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    LH_VECTOR(struct growing_node) growing = {0};
    Lh__Presence *presences = LH_NEW(&scratch, Lh__Presence, node_count);
    LH_TRY_ALLOC(presences);
    reach_presences(bug, extent, node_count, presences);
    for (size_t i = 0; i < node_count; i++) {
        const char *name = extent->places[i].node;
        if (presences[i] == LH__PRESENCE__CLEAR && finding->nodes_clear++ < MOST_NODES_LISTED)
            ADD_NAME(nodes_without, name);
        if (presences[i] != LH__PRESENCE__GROWING)
            continue;
        double watched_s = extent_watched_s(&bug->trend, extent->places[i].spans);
        struct growing_node node = {name, extent->gains[i].bytes / watched_s};
        LH_TRY_ALLOC(LH_PUSH(&scratch, &growing, node));
    }
    lh_sort(growing.items, growing.count, sizeof *growing.items, by_speed);
    finding->nodes_growing = (int64_t)growing.count;
    for (size_t i = 0; i < growing.count && i < MOST_NODES_LISTED; i++)
        ADD_NAME(nodes_with, growing.items[i].name);
    return NULL;
}

struct lh_error *reach_write(struct lh_arena *arena, const struct service *service,
                             const struct bug *bug, const struct extent *extent,
                             Lh__Finding *finding)
{
    LH_TRY(add_nodes(arena, service->node_count, bug, extent, finding));
    return add_versions(arena, bug, extent, finding);
}
