#include "server/store/counters/samples.h"

#include "server/store/counters/bundles.h"

/// A query over a range of one owner's samples, and where their readings go.
struct search {
    struct transaction *tx;
    struct sample_owner owner;
    struct lh_arena *arena;
    struct lh_counters *counters;
    struct lh_arena scratch;
    stored_samples waiting; // those in the range, which follow all that are filed
};

static void search_deinit(struct search *search)
{
    lh_arena_deinit(&search->scratch);
}

static struct lh_error *load(const struct search *search, const struct stored_sample *stored)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_sample sample;
    LH_TRY(lh_error_wrap(lh_sample_unpack(&scratch, stored->body, &sample),
                         "a stored sample of counters"));
    return lh_sample_append(search->arena, &sample, stored->time_unix_ms, search->counters);
}

static struct lh_error *load_list(const struct search *search, const stored_samples *list)
{
    for (size_t i = 0; i < list->count; i++)
        LH_TRY(load(search, &list->items[i]));
    return NULL;
}

static struct lh_error *find_waiting(struct transaction *tx, struct sample_owner owner,
                                     struct waiting *waiting)
{
    return owner.node ? store_find_waiting_of_node(tx, owner.node, waiting)
                      : store_find_waiting(tx, owner.process, waiting);
}

/// NULL if there is none.
static const struct stored_sample *last_waiting(const struct search *search, struct time_range slot,
                                                bool only_in_depth)
{
    for (size_t i = search->waiting.count; i-- > 0;) {
        const struct stored_sample *sample = &search->waiting.items[i];
        if (time_range_has(slot, sample->time_unix_ms) && (sample->is_in_depth || !only_in_depth))
            return sample;
    }
    return NULL;
}

/// The time is -1 if there is none.
static struct lh_error *find_last(struct search *search, struct time_range slot, bool only_in_depth,
                                  struct stored_sample *last)
{
    const struct stored_sample *waiting = last_waiting(search, slot, only_in_depth);
    if (!waiting)
        return store_find_last_filed(search->tx, &search->scratch, search->owner, slot,
                                     only_in_depth, last);
    *last = *waiting;
    return NULL;
}

static struct lh_error *load_last(struct search *search, struct time_range slot, bool prefers_depth)
{
    struct stored_sample last = {.time_unix_ms = -1};
    if (prefers_depth)
        LH_TRY(find_last(search, slot, true, &last));
    if (last.time_unix_ms < 0)
        LH_TRY(find_last(search, slot, false, &last));
    return last.time_unix_ms < 0 ? NULL : load(search, &last);
}

struct lh_error *store_find_last_sample(struct transaction *tx, struct sample_owner owner,
                                        struct time_range range, int64_t *time_unix_ms)
{
    struct waiting waiting;
    LH_TRY(find_waiting(tx, owner, &waiting));
    *time_unix_ms = waiting.last_unix_ms;
    if (waiting.places && !waiting.unposted && time_range_has(range, waiting.last_unix_ms))
        return NULL;
    LH_AUTO(search_deinit) struct search search = {.tx = tx, .owner = owner};
    struct stored_sample last;
    LH_TRY(store_list_waiting(tx, &search.scratch, &waiting, range, WAITING_LAST, &search.waiting));
    LH_TRY(find_last(&search, range, false, &last));
    *time_unix_ms = LH_MAX(last.time_unix_ms, 0);
    return NULL;
}

struct lh_error *store_load_sample_of_each(struct transaction *tx, int64_t process,
                                           const struct time_range *slots, size_t count,
                                           struct lh_arena *arena, struct lh_counters *counters)
{
    if (!count)
        return NULL;
    LH_AUTO(search_deinit)
    struct search search = {
        .tx = tx, .owner.process = process, .arena = arena, .counters = counters};
    struct time_range range = {slots[0].since_unix_ms, 0};
    for (size_t i = 0; i < count; i++)
        range.until_unix_ms = LH_MAX(range.until_unix_ms, slots[i].until_unix_ms);
    struct waiting waiting;
    LH_TRY(store_find_waiting(tx, process, &waiting));
    LH_TRY(store_list_waiting(tx, &search.scratch, &waiting, range,
                              count == 1 ? WAITING_LAST : WAITING_ALL, &search.waiting));
    for (size_t i = 0; i < count; i++)
        if (!last_waiting(&search, slots[i], false))
            LH_TRY(store_expect_last_filed(tx, search.owner, slots[i]));
    for (size_t i = 0; i < count; i++)
        LH_TRY(load_last(&search, slots[i], false));
    return NULL;
}

static struct lh_error *load_spread(struct search *search, const struct stored_sample *first,
                                    struct time_range range, int64_t most)
{
    struct stored_sample last;
    LH_TRY(find_last(search, range, false, &last));
    LH_TRY(load(search, first));
    int64_t first_ms = first->time_unix_ms;
    int64_t slots = most - 2, inner_ms = last.time_unix_ms - first_ms - 1;
    for (int64_t i = 0; i < slots; i++) {
        struct time_range slot = {first_ms + 1 + inner_ms * i / slots,
                                  first_ms + inner_ms * (i + 1) / slots};
        LH_TRY(load_last(search, slot,
                         !search->owner.node && slot.since_unix_ms < slot.until_unix_ms));
    }
    return last.time_unix_ms > first_ms ? load(search, &last) : NULL;
}

struct lh_error *store_load_samples(struct transaction *tx, struct sample_owner owner,
                                    struct time_range range, int64_t most, struct lh_arena *arena,
                                    struct lh_counters *counters)
{
    LH_AUTO(search_deinit)
    struct search search = {.tx = tx, .owner = owner, .arena = arena, .counters = counters};
    struct waiting waiting;
    LH_TRY(find_waiting(tx, owner, &waiting));
    LH_TRY(store_list_waiting(tx, &search.scratch, &waiting, range,
                              most <= 2 ? WAITING_LAST : WAITING_ALL, &search.waiting));
    if (most < 2)
        return load_last(&search, range, false);
    // One more than there is room for shows that there are too many.
    int64_t room = LH_MAX(LH_MIN(most, INT32_MAX) - (int64_t)search.waiting.count, 0);
    stored_samples filed = {0};
    LH_TRY(store_list_filed(tx, &search.scratch, owner, range, room + 1, &filed));
    if (most == 2 && search.waiting.count && !filed.count) {
        struct time_range earlier = {range.since_unix_ms, search.waiting.items[0].time_unix_ms - 1};
        LH_TRY(store_list_waiting(tx, &search.scratch, &waiting, earlier, WAITING_FIRST,
                                  &search.waiting));
    }
    if ((int64_t)(filed.count + search.waiting.count) > most)
        return load_spread(&search, filed.count ? filed.items : search.waiting.items, range, most);
    LH_TRY(load_list(&search, &filed));
    return load_list(&search, &search.waiting);
}
