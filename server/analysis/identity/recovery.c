#include "server/analysis/identity/recovery.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "server/analysis/identity/exposure.h"

#define CLEAR_SHARE 0.1 // of what the leak would have left
#define CLEAR_SHARE_WITH_NOISE 0.5
#define NOISE_DEVIATIONS 2
#define LONE_NOISE_DEVIATIONS 4 // one of very many processes is picked out

#define SHORTEST_PROOF_MS (LEAST_COHORTS * LH_SECOND_MS)
#define LONGEST_PROOF_MS LH_DAY_MS
#define LONGEST_RESTART_MS LH_HOUR_MS // a release that has just ended may be about to start again
#define LONGEST_ABSENCE_MS LH_DAY_MS  // after which a node is taken to have left the fleet

enum { MOST_RELEASES = 32 };

/// Some processes taken together.
struct pool {
    const struct exposure *eldest;
    double span_s, gained_bytes, variance;
    double expected_bytes, expected_events;
};

static void pool_add(struct pool *pool, const struct exposure *exposure,
                     const Lh__LeakProfile *profile)
{
    if (!pool->eldest || exposure->watched_ms > pool->eldest->watched_ms)
        pool->eldest = exposure;
    pool->span_s += exposure->span_s;
    pool->gained_bytes += exposure->gained_bytes;
    pool->variance += exposure->variance;
    // What one that lost samples does not show may be what it lost.
    double expected_bytes = exposure->is_lossy ? 0 : profile->bytes_per_second * exposure->span_s;
    pool->expected_bytes += expected_bytes;
    pool->expected_events +=
        expected_bytes / fmax(fmax(profile->event_bytes, exposure->sample_bytes), 1);
}

static bool is_gaining(const struct pool *pool, const Lh__LeakProfile *profile, double deviations)
{
    return pool->gained_bytes >= CLEAR_SHARE * pool->expected_bytes &&
           pool->gained_bytes >= SHAPE_EVENTS_TO_HINT * fmax(profile->event_bytes, 1) &&
           pool->gained_bytes > deviations * sqrt(pool->variance);
}

static bool is_clear(const struct pool *pool, const Lh__LeakProfile *profile)
{
    return pool->eldest && pool->eldest->watched_ms >= profile->proof_ms &&
           pool->expected_events >= SHAPE_EVENTS_TO_PROVE &&
           pool->gained_bytes < CLEAR_SHARE * pool->expected_bytes &&
           fmax(pool->gained_bytes, 0) + NOISE_DEVIATIONS * sqrt(pool->variance) <
               CLEAR_SHARE_WITH_NOISE * pool->expected_bytes;
}

static bool is_listed(char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (lh_text_equal(names[i], name))
            return true;
    return false;
}

/// Where some nodes never had the leak, theirs are no witnesses, unless it went with a version
/// and the nodes that had it are gone. `nodes` stays empty if all count.
static struct lh_error *find_witnesses(const struct leak_search *search,
                                       const struct exposure *exposures, struct lh_map *nodes)
{
    const Lh__Finding *finding = search->finding;
    for (size_t i = 0; finding->nodes_clear && i < finding->n_nodes_with; i++)
        LH_TRY_ALLOC(lh_map_insert(nodes, lh_hash_text(0, finding->nodes_with[i])));
    for (size_t i = 0; i < search->fleet->processes.count; i++)
        if (!exposures[i].has_ended && !exposures[i].is_away &&
            lh_map_find(nodes, lh_hash_text(0, exposures[i].process->node)))
            return NULL;
    if (finding->n_versions_without) {
        lh_map_deinit(nodes);
        *nodes = (struct lh_map){0};
    }
    return NULL;
}

struct census {
    struct pool old, other; // being watched, by whether their release had the leak
    bool has_lone_gainer, has_paused, has_old_paused;
    const char *away_node, *old_away_node;
    int64_t newest_unix_ms, old_seen_unix_ms;
};

static void census_add(struct census *census, const struct exposure *exposure,
                       const Lh__LeakProfile *profile)
{
    bool is_old =
        !exposure->release || is_listed(profile->releases, profile->n_releases, exposure->release);
    if (is_old)
        census->old_seen_unix_ms = LH_MAX(census->old_seen_unix_ms, exposure->seen_unix_ms);
    if (exposure->has_ended)
        return;
    if (exposure->is_away) {
        census->away_node = exposure->process->node;
        if (is_old && census->newest_unix_ms - exposure->seen_unix_ms < LONGEST_ABSENCE_MS)
            census->old_away_node = exposure->process->node;
    } else if (exposure->is_paused) {
        census->has_paused = true;
        census->has_old_paused |= is_old;
    } else {
        pool_add(is_old ? &census->old : &census->other, exposure, profile);
        struct pool alone = {0};
        pool_add(&alone, exposure, profile);
        census->has_lone_gainer |=
            exposure->watched_ms >= profile->proof_ms &&
            alone.gained_bytes >= CLEAR_SHARE_WITH_NOISE * alone.expected_bytes &&
            is_gaining(&alone, profile, LONE_NOISE_DEVIATIONS);
    }
}

static enum leak_sight sight_of(const struct census *census, const Lh__LeakProfile *profile)
{
    if (!census->old.eldest && !census->other.eldest)
        return census->has_paused ? SIGHT_UNSAMPLED : census->away_node ? SIGHT_AWAY : SIGHT_GONE;
    if (census->has_lone_gainer || is_gaining(&census->old, profile, NOISE_DEVIATIONS) ||
        is_gaining(&census->other, profile, NOISE_DEVIATIONS))
        return SIGHT_GROWING;
    if (census->has_old_paused)
        return SIGHT_UNSAMPLED;
    if (census->old_away_node)
        return SIGHT_AWAY;
    if (census->old.eldest)
        return is_clear(&census->old, profile) ? SIGHT_CLEAR : SIGHT_TOO_EARLY;
    bool may_restart = census->newest_unix_ms - census->old_seen_unix_ms <
                       LH_MIN(profile->proof_ms, LONGEST_RESTART_MS);
    return !may_restart && is_clear(&census->other, profile) ? SIGHT_CLEAR : SIGHT_TOO_EARLY;
}

struct lh_error *recovery_judge(struct lh_arena *arena, const struct leak_search *search,
                                const Lh__LeakProfile *profile, struct recovery *recovery)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = lh_arena_with_limit(arena->limit_bytes);
    struct exposure *exposures;
    LH_TRY(exposures_measure(&scratch, search, &exposures));
    LH_AUTO(lh_map_deinit) struct lh_map witnesses = {0};
    LH_TRY(find_witnesses(search, exposures, &witnesses));
    size_t count = search->fleet->processes.count;
    struct census census = {0};
    for (size_t i = 0; i < count; i++)
        census.newest_unix_ms = LH_MAX(census.newest_unix_ms, exposures[i].seen_unix_ms);
    for (size_t i = 0; i < count; i++)
        if (!witnesses.count ||
            lh_map_find(&witnesses, lh_hash_text(0, exposures[i].process->node)))
            census_add(&census, &exposures[i], profile);
    const struct exposure *other = census.other.eldest;
    *recovery =
        (struct recovery){.sight = sight_of(&census, profile),
                          .has_old_release = census.old.eldest != NULL,
                          .release = other ? other->release : NULL,
                          .version = other ? other->process->version : NULL,
                          .node = census.old_away_node ? census.old_away_node : census.away_node};
    return NULL;
}

struct lh_error *profile_add_release(struct lh_arena *arena, Lh__LeakProfile *profile,
                                     const char *release)
{
    if (!release || is_listed(profile->releases, profile->n_releases, release))
        return NULL;
    size_t kept = LH_MIN(profile->n_releases, (size_t)MOST_RELEASES - 1);
    char **releases = LH_NEW(arena, char *, kept + 1);
    LH_TRY_ALLOC(releases);
    for (size_t i = 0; i < kept; i++)
        releases[i] = profile->releases[profile->n_releases - kept + i];
    LH_TRY_ALLOC(releases[kept] = lh_arena_strdup(arena, release)); // it outlives the fleet
    profile->releases = releases;
    profile->n_releases = kept + 1;
    return NULL;
}

typedef LH_VECTOR(struct pool) pool_list;

static struct lh_error *pool_by_release(struct lh_arena *arena, const struct leak_search *search,
                                        const Lh__LeakProfile *profile, pool_list *pools)
{
    struct exposure *exposures;
    LH_TRY(exposures_measure(arena, search, &exposures));
    LH_AUTO(lh_map_deinit) struct lh_map numbers = {0};
    for (size_t i = 0; i < search->fleet->processes.count; i++) {
        struct lh_map_entry *entry = lh_map_insert(&numbers, lh_hash_text(0, exposures[i].release));
        LH_TRY_ALLOC(entry);
        if (!pools->items || !entry->number) {
            LH_TRY_ALLOC(LH_PUSH(arena, pools, (struct pool){0}));
            entry->number = pools->count;
        }
        // The rate is that of the processes that have the leak, not of all.
        if (!search->finding->nodes_clear || exposures[i].gained_bytes > 0)
            pool_add(&pools->items[entry->number - 1], &exposures[i], profile);
    }
    return NULL;
}

/// A young release may gain by warming up, so it must have had as long as the leak once took.
static bool has_leak(const struct pool *pool, const Lh__Finding *finding,
                     const Lh__LeakProfile *profile)
{
    if (!pool->eldest || pool->eldest->watched_ms < profile->proof_ms)
        return false;
    const char *version = pool->eldest->process->version;
    return !is_listed(finding->versions_without, finding->n_versions_without, version) &&
           is_gaining(pool, profile, NOISE_DEVIATIONS);
}

struct lh_error *recovery_learn(struct lh_arena *arena, const struct leak_search *search,
                                double event_bytes, const Lh__LeakProfile *before,
                                Lh__LeakProfile **learnt)
{
    Lh__LeakProfile *profile = *learnt = lh_pb_new(arena, &lh__leak_profile__descriptor);
    LH_TRY_ALLOC(profile);
    if (before)
        *profile = *before;
    profile->event_bytes = event_bytes;
    profile->bytes_per_second = 0;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    pool_list pools = {0};
    LH_TRY(pool_by_release(&scratch, search, profile, &pools));
    const struct pool *chief = NULL;
    for (size_t i = 0; i < pools.count; i++)
        if (pools.items[i].eldest && (!chief || pools.items[i].gained_bytes > chief->gained_bytes))
            chief = &pools.items[i];
    if (!before)
        profile->proof_ms = LH_MIN(LH_MAX(chief ? chief->eldest->watched_ms : 0, SHORTEST_PROOF_MS),
                                   LONGEST_PROOF_MS);
    // The slowest, as the one that would take longest to show.
    double bytes_per_s = INFINITY;
    for (size_t i = 0; i < pools.count; i++) {
        const struct pool *pool = &pools.items[i];
        if (pool != chief && !has_leak(pool, search->finding, profile))
            continue;
        LH_TRY(profile_add_release(arena, profile, pool->eldest->release));
        if (pool->gained_bytes > 0)
            bytes_per_s = fmin(bytes_per_s, pool->gained_bytes / pool->span_s);
    }
    profile->bytes_per_second = isfinite(bytes_per_s)
                                    ? bytes_per_s
                                    : (double)search->finding->fleet_bytes_per_hour / 3600 /
                                          fmax((double)search->fleet->processes.count, 1);
    return NULL;
}
