#include "server/analysis/identity/registry.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

enum { ID_COUNT = 1 << (4 * LH_FINDING_ID_DIGITS) };

#define NONE SIZE_MAX

/// Why a sighting may be a known finding; the surer the later.
enum likeness {
    UNLIKE,
    SAME_SITE,     // no stack is shared, as after a release that changed the callers
    OTHER_VERDICT, // the heaviest stack has levelled off, or has begun to grow
    OVERLAPPING,
    SAME_CHIEF,
};

struct candidate {
    size_t sighting, known;
    enum likeness likeness;
    int64_t first_seen_unix_ms;
    size_t shared_stacks;
};

struct matching {
    struct registry *registry;
    const sighting_list *sightings;
    struct sighting_times times;
    struct lh_arena scratch;
    struct lh_map owners;      // a scoped mark to an index of `known`
    struct lh_map first_alike; // a scope to 1 + an index of `known`, which `next_alike` continues
    size_t *next_alike;
    LH_VECTOR(struct candidate) candidates;
    size_t *known_of_sighting;
    bool *is_sighted; // for each known finding, with room for the new ones
};

static void matching_deinit(struct matching *matching)
{
    lh_map_deinit(&matching->owners);
    lh_map_deinit(&matching->first_alike);
    lh_arena_deinit(&matching->scratch);
}

void registry_deinit(struct registry *registry)
{
    lh_map_deinit(&registry->taken);
}

struct lh_label finding_id_text(uint32_t id)
{
    struct lh_label label;
    snprintf(label.text, sizeof label.text, "%0*x", LH_FINDING_ID_DIGITS, id);
    return label;
}

static uint64_t scope_of(const struct lh_known_finding *known)
{
    return lh_hash_text(known->kind, known->service);
}

static size_t owner_of(const struct matching *matching, uint64_t scope, uint64_t mark)
{
    const struct lh_map_entry *entry = lh_map_find(&matching->owners, lh_hash_add(scope, mark));
    return entry ? entry->number : NONE;
}

static struct lh_error *set_owner(struct matching *matching, uint64_t scope, uint64_t mark,
                                  size_t owner)
{
    struct lh_map_entry *entry = lh_map_insert(&matching->owners, lh_hash_add(scope, mark));
    LH_TRY_ALLOC(entry);
    entry->number = owner;
    return NULL;
}

static struct lh_error *index_known(struct matching *matching)
{
    struct registry *registry = matching->registry;
    for (size_t i = 0; i < registry->known.count; i++) {
        const struct lh_known_finding *known = &registry->known.items[i];
        uint64_t scope = scope_of(known);
        struct lh_map_entry *first = lh_map_insert(&matching->first_alike, scope);
        LH_TRY_ALLOC(first && lh_map_insert(&registry->taken, known->id));
        matching->next_alike[i] = first->number;
        first->number = i + 1;
        for (size_t j = 0; j < known->marks.count; j++)
            LH_TRY(set_owner(matching, scope, known->marks.items[j], i));
    }
    return NULL;
}

static bool is_growing(const struct sighting *sighting)
{
    return sighting->finding->verdict != LH__VERDICT__LEVEL;
}

static bool is_chief_of(const struct lh_known_finding *known, struct stack_marks stack)
{
    return stack.of[0] == known->chief[0] || stack.of[1] == known->chief[1];
}

bool sighting_includes(const struct sighting *sighting, const struct lh_known_finding *known)
{
    if (sighting->finding->kind != known->kind ||
        !lh_text_equal(sighting->finding->service, known->service))
        return false;
    for (size_t i = 0; i < sighting->stack_count; i++)
        if (is_chief_of(known, sighting->stacks[i]))
            return true;
    return false;
}

/// What one sighting shares with one known finding.
struct overlap {
    size_t stacks;
    bool has_own_chief, has_known_chief;
};

static enum likeness likeness_of(const struct sighting *sighting,
                                 const struct lh_known_finding *known, struct overlap overlap)
{
    if (is_growing(sighting) != known->has_grown)
        return overlap.has_known_chief ? OTHER_VERDICT : UNLIKE;
    if (overlap.has_known_chief)
        return SAME_CHIEF;
    if (overlap.has_own_chief || 2 * overlap.stacks >= sighting->stack_count)
        return OVERLAPPING;
    return sighting->site == known->site ? SAME_SITE : UNLIKE;
}

/// `overlaps` has one for each known finding, and is zeroed before and after.
static struct lh_error *add_candidates(struct matching *matching, size_t index,
                                       struct overlap *overlaps)
{
    const struct sighting *sighting = &matching->sightings->items[index];
    const struct lh_known_finding *known = matching->registry->known.items;
    uint64_t scope = lh_hash_text(sighting->finding->kind, sighting->finding->service);
    for (size_t i = 0; i < sighting->stack_count; i++) {
        struct stack_marks stack = sighting->stacks[i];
        size_t counted = NONE;
        for (size_t j = 0; j < LH_COUNT(stack.of); j++) {
            size_t owner = owner_of(matching, scope, stack.of[j]);
            if (owner == NONE || owner == counted)
                continue;
            counted = owner;
            overlaps[owner].stacks++;
            overlaps[owner].has_own_chief |= i == 0;
            overlaps[owner].has_known_chief |= is_chief_of(&known[owner], stack);
        }
    }
    const struct lh_map_entry *first = lh_map_find(&matching->first_alike, scope);
    for (size_t next = first ? first->number : 0; next; next = matching->next_alike[next - 1]) {
        size_t i = next - 1;
        struct candidate candidate = {index, i, likeness_of(sighting, &known[i], overlaps[i]),
                                      known[i].first_seen_unix_ms, overlaps[i].stacks};
        overlaps[i] = (struct overlap){0};
        if (candidate.likeness != UNLIKE)
            LH_TRY_ALLOC(LH_PUSH(&matching->scratch, &matching->candidates, candidate));
    }
    return NULL;
}

/// Age comes before the size of the overlap, which changes from one window to the next.
static int by_claim(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = LH_COMPARE(b->likeness, a->likeness);
    order = order ? order : LH_COMPARE(a->first_seen_unix_ms, b->first_seen_unix_ms);
    order = order ? order : LH_COMPARE(a->known, b->known);
    order = order ? order : LH_COMPARE(b->shared_stacks, a->shared_stacks);
    return order ? order : LH_COMPARE(a->sighting, b->sighting);
}

static struct lh_error *match_known(struct matching *matching)
{
    struct overlap *overlaps =
        LH_NEW(&matching->scratch, struct overlap, matching->registry->known.count);
    LH_TRY_ALLOC(overlaps);
    for (size_t i = 0; i < matching->sightings->count; i++) {
        matching->known_of_sighting[i] = NONE;
        LH_TRY(add_candidates(matching, i, overlaps));
    }
    lh_sort(matching->candidates.items, matching->candidates.count, sizeof(struct candidate),
            by_claim);
    for (size_t i = 0; i < matching->candidates.count; i++) {
        const struct candidate *candidate = &matching->candidates.items[i];
        if (matching->known_of_sighting[candidate->sighting] != NONE ||
            matching->is_sighted[candidate->known])
            continue;
        matching->known_of_sighting[candidate->sighting] = candidate->known;
        matching->is_sighted[candidate->known] = true;
    }
    return NULL;
}

static struct lh_error *add_known(struct matching *matching, size_t index, bool may_move)
{
    struct registry *registry = matching->registry;
    const struct sighting *sighting = &matching->sightings->items[index];
    uint32_t id = (uint32_t)(strtoul(sighting->finding->id, NULL, 16) % ID_COUNT);
    if (matching->known_of_sighting[index] != NONE ||
        (!may_move && lh_map_find(&registry->taken, id)))
        return NULL;
    if (registry->taken.count >= ID_COUNT / 2)
        return lh_error_new(LH_LIMIT, "there are too many findings to give each an id");
    for (uint64_t hash = id; lh_map_find(&registry->taken, id); id = (uint32_t)(hash % ID_COUNT))
        hash = lh_hash_add(hash, 0);
    struct lh_known_finding known = {
        .id = id,
        .service = sighting->finding->service,
        .kind = sighting->finding->kind,
        .has_grown = is_growing(sighting),
        .name = sighting->name,
        .site = sighting->site,
        .chief = {sighting->stacks[0].of[0], sighting->stacks[0].of[1]},
        .first_seen_unix_ms = matching->times.now_unix_ms,
        .is_changed = true};
    matching->known_of_sighting[index] = registry->known.count;
    matching->is_sighted[registry->known.count] = true;
    LH_TRY_ALLOC(lh_map_insert(&registry->taken, id) &&
                 LH_PUSH(registry->arena, &registry->known, known));
    return NULL;
}

/// What grows takes a stack from what is level, and never the reverse. Otherwise a stack moves
/// only from a finding that this query shows without it.
static bool may_take(const struct matching *matching, size_t taker, size_t owner)
{
    const struct lh_known_finding *known = matching->registry->known.items;
    if (known[taker].has_grown != known[owner].has_grown)
        return known[taker].has_grown;
    return matching->is_sighted[owner];
}

/// Marks the stacks that a finding shows and owns, since another may show one of the same names.
static struct lh_error *hold_marks(const struct matching *matching, size_t index,
                                   struct lh_map *held)
{
    const struct sighting *sighting = &matching->sightings->items[index];
    size_t number = matching->known_of_sighting[index];
    uint64_t scope = scope_of(&matching->registry->known.items[number]);
    for (size_t i = 0; i < 2 * sighting->stack_count; i++) {
        uint64_t mark = sighting->stacks[i / 2].of[i % 2];
        if (owner_of(matching, scope, mark) == number)
            LH_TRY_ALLOC(lh_map_insert(held, lh_hash_add(scope, mark)));
    }
    return NULL;
}

static void forget_mark(struct lh_known_finding *known, uint64_t mark)
{
    size_t kept = 0;
    for (size_t i = 0; i < known->marks.count; i++)
        if (known->marks.items[i] != mark)
            known->marks.items[kept++] = known->marks.items[i];
    known->marks.count = kept;
    known->is_changed = true;
}

static struct lh_error *take_mark(struct matching *matching, size_t taker, uint64_t mark,
                                  struct lh_map *held)
{
    struct lh_known_finding *all = matching->registry->known.items, *known = &all[taker];
    uint64_t scope = scope_of(known);
    size_t owner = owner_of(matching, scope, mark);
    if (owner != NONE) {
        bool is_held =
            lh_map_find(held, lh_hash_add(scope, mark)) && all[owner].has_grown == known->has_grown;
        if (owner == taker || is_held || !may_take(matching, taker, owner))
            return NULL;
        forget_mark(&all[owner], mark);
    }
    known->is_changed = true;
    LH_TRY_ALLOC(LH_PUSH(matching->registry->arena, &known->marks, mark) &&
                 lh_map_insert(held, lh_hash_add(scope, mark)));
    return set_owner(matching, scope, mark, taker);
}

/// The oldest go first, but none that this query shows.
static void bound_marks(struct lh_known_finding *known, const struct lh_map *held)
{
    if (known->marks.count <= LH_MAX_FINDING_MARKS)
        return;
    size_t excess = known->marks.count - LH_MAX_FINDING_MARKS, kept = 0;
    uint64_t scope = scope_of(known);
    for (size_t i = 0; i < known->marks.count; i++) {
        uint64_t mark = known->marks.items[i];
        if (excess && !lh_map_find(held, lh_hash_add(scope, mark)))
            excess--;
        else
            known->marks.items[kept++] = mark;
    }
    known->marks.count = kept;
}

static void advance(struct lh_known_finding *known, int64_t *kept_unix_ms, int64_t unix_ms)
{
    if (unix_ms > *kept_unix_ms &&
        (known->is_changed || unix_ms - SIGHTING_TIME_GRAIN_MS > *kept_unix_ms)) {
        *kept_unix_ms = unix_ms;
        known->is_changed = true;
    }
}

static struct lh_error *learn(struct matching *matching, size_t index, struct lh_map *held)
{
    const struct sighting *sighting = &matching->sightings->items[index];
    size_t number = matching->known_of_sighting[index];
    struct lh_known_finding *known = &matching->registry->known.items[number];
    // A window in which a leak seems level lumps it with all else that its function holds.
    if (known->has_grown != is_growing(sighting))
        return NULL;
    for (size_t i = 0; i < 2 * sighting->stack_count; i++)
        LH_TRY(take_mark(matching, number, sighting->stacks[i / 2].of[i % 2], held));
    const uint64_t *chief = sighting->stacks[0].of;
    bool owns_chief = owner_of(matching, scope_of(known), chief[1]) == number;
    if (owns_chief &&
        (known->site != sighting->site || memcmp(known->chief, chief, sizeof known->chief) != 0)) {
        memcpy(known->chief, chief, sizeof known->chief);
        known->site = sighting->site;
        known->name = sighting->name;
        known->is_changed = true;
    }
    return NULL;
}

static struct lh_error *learn_all(struct matching *matching)
{
    LH_AUTO(lh_map_deinit) struct lh_map held = {0};
    struct lh_known_finding *all = matching->registry->known.items;
    size_t count = matching->sightings->count;
    for (size_t i = 0; i < count; i++) {
        struct lh_known_finding *known = &all[matching->known_of_sighting[i]];
        if (is_growing(&matching->sightings->items[i]) && !known->has_grown)
            known->has_grown = known->is_changed = true;
        LH_TRY(hold_marks(matching, i, &held));
    }
    for (size_t i = 0; i < count; i++)
        LH_TRY(learn(matching, i, &held));
    for (size_t i = 0; i < count; i++) {
        struct lh_known_finding *known = &all[matching->known_of_sighting[i]];
        bound_marks(known, &held);
        advance(known, &known->last_seen_unix_ms, matching->times.now_unix_ms);
        advance(known, &known->judged_until_unix_ms, matching->times.judged_until_unix_ms);
    }
    return NULL;
}

struct lh_error *registry_identify(struct registry *registry, const sighting_list *sightings,
                                   struct sighting_times times, uint32_t *ids)
{
    LH_AUTO(matching_deinit)
    struct matching matching = {.registry = registry, .sightings = sightings, .times = times};
    size_t count = sightings->count;
    matching.next_alike = LH_NEW(&matching.scratch, size_t, registry->known.count);
    matching.is_sighted = LH_NEW(&matching.scratch, bool, registry->known.count + count);
    matching.known_of_sighting = LH_NEW(&matching.scratch, size_t, count);
    LH_TRY_ALLOC(matching.next_alike && matching.is_sighted && matching.known_of_sighting);
    LH_TRY(index_known(&matching));
    LH_TRY(match_known(&matching));
    // Those whose own id is free go first, so that no other is moved onto it.
    for (size_t i = 0; i < count; i++)
        LH_TRY(add_known(&matching, i, false));
    for (size_t i = 0; i < count; i++)
        LH_TRY(add_known(&matching, i, true));
    LH_TRY(learn_all(&matching));
    for (size_t i = 0; i < count; i++)
        ids[i] = registry->known.items[matching.known_of_sighting[i]].id;
    return NULL;
}
