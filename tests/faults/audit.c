#include "tests/faults/audit.h"

#include <inttypes.h>

#include "base/hash.h"
#include "proto/delta.h"
#include "server/store/compression.h"
#include "server/store/counters/bundles.h"

struct auditing {
    struct database *database;
    const char *node;
    const struct account *account;
    struct audit *audit;
    struct lh_replay *replay;
    struct lh_map stacks; // all that are stored; the number is 1 once a row has used it
    struct lh_map stored_snapshots, stored_samples;
};

static void auditing_deinit(struct auditing *auditing)
{
    lh_replay_destroy(auditing->replay);
    lh_map_deinit(&auditing->stacks);
    lh_map_deinit(&auditing->stored_snapshots);
    lh_map_deinit(&auditing->stored_samples);
}

static struct lh_error *differs(const char *kind, const struct item *item, const char *how)
{
    return lh_error_new(LH_FAILED, "the %s of process %016" PRIx64 " at %" PRId64 " %s", kind,
                        item->process, item->at_ms, how);
}

static uint64_t identity_of(const struct item *item)
{
    return lh_hash_add(lh_hash_mix(item->process), (uint64_t)item->at_ms);
}

static struct lh_error *note_stored(struct lh_map *stored, const char *kind,
                                    const struct item *item)
{
    if (lh_map_find(stored, identity_of(item)))
        return differs(kind, item, "is stored twice");
    LH_TRY_ALLOC(lh_map_insert(stored, identity_of(item)));
    return NULL;
}

static struct lh_error *list_stacks(struct auditing *auditing)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(auditing->database, "SELECT id FROM stack", NULL);
    while (rows_next(&rows))
        LH_TRY_ALLOC(lh_map_insert(&auditing->stacks, (uint64_t)rows_number(&rows)));
    return rows_finish(&rows);
}

static struct lh_error *compare_snapshot(struct auditing *auditing, const struct item *stored,
                                         struct lh_bytes packed)
{
    LH_TRY(note_stored(&auditing->stored_snapshots, "snapshot", stored));
    const struct item *said = account_snapshot(auditing->account, stored->process, stored->at_ms);
    if (!said || !said->is_produced)
        return differs("snapshot", stored, "is stored, but was never produced");
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes body, keyframe;
    LH_TRY(compression_unpack(&arena, packed, &body));
    struct lh_error *flaw = lh_replay_apply(auditing->replay, body);
    if (flaw) {
        lh_error_free(flaw);
        return differs("snapshot", stored, "does not follow from those before it");
    }
    struct lh_snapshot snapshot;
    LH_TRY(lh_replay_current(auditing->replay, &arena, &snapshot));
    LH_TRY(lh_delta_encode(&arena, NULL, &snapshot, &keyframe));
    if (lh_hash_bytes(0, keyframe) != said->digest)
        return differs("snapshot", stored, "is not what the agent read");
    for (size_t i = 0; i < snapshot.row_count; i++) {
        struct lh_map_entry *stack = lh_map_find(&auditing->stacks, snapshot.rows[i].stack);
        if (!stack)
            return differs("snapshot", stored, "has a stack that is not stored");
        auditing->audit->stacks += !stack->number;
        stack->number = 1;
    }
    auditing->audit->snapshots++;
    return NULL;
}

static struct lh_error *compare_snapshots(struct auditing *auditing)
{
    LH_AUTO(rows_deinit)
    struct rows rows = database_query(auditing->database,
                                      "SELECT key, age_ms, body FROM snapshot"
                                      "  JOIN process ON process.id = snapshot.process"
                                      "  WHERE node = $1 ORDER BY key, age_ms",
                                      SQL_VALUES(sql_text(auditing->node)));
    while (rows_next(&rows)) {
        struct item stored = {.process = (uint64_t)rows_number(&rows)};
        stored.at_ms = rows_number(&rows);
        LH_TRY(compare_snapshot(auditing, &stored, rows_blob(&rows)));
    }
    return rows_finish(&rows);
}

/// The node, the bystander, or a process with a ledger. Until a process has one its key is
/// provisional, and the server moves its samples to the lasting one.
static bool has_lasting_key(const struct account *account, const struct item *sample)
{
    return !sample->process || sample->process == account->bystander ||
           lh_map_find(&account->probed, sample->process);
}

static bool was_produced(const struct account *account, const struct item *stored)
{
    if (account_sample(account, stored->process, stored->at_ms, stored->digest))
        return true;
    for (size_t i = 0; i < account->samples.list.count; i++) {
        const struct item *said = &account->samples.list.items[i];
        if (said->at_ms == stored->at_ms && said->digest == stored->digest &&
            !has_lasting_key(account, said))
            return true;
    }
    return false;
}

static struct lh_error *compare_sample(struct auditing *auditing, int64_t key, int64_t time_unix_ms,
                                       struct lh_bytes body)
{
    struct item stored = {
        .process = (uint64_t)key, .at_ms = time_unix_ms, .digest = lh_hash_bytes(0, body)};
    LH_TRY(note_stored(&auditing->stored_samples, "sample", &stored));
    if (!was_produced(auditing->account, &stored))
        return differs("sample", &stored, "is not one that the agent produced");
    auditing->audit->samples++;
    return NULL;
}

/// One can be read only if its bundle is unposted, or its process's gauge says where it is.
static struct lh_error *compare_waiting_samples(struct auditing *auditing)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct transaction tx = {.database = auditing->database};
    stored_samples list = {0};
    struct bundle next;
    LH_TRY(store_begin_bundle(&tx, auditing->node, &next));
    LH_TRY(store_list_bundled(&tx, &arena, next.node, ALL_PLACES, &list));
    for (size_t i = 0; i < list.count; i++) {
        const struct stored_sample *sample = &list.items[i];
        uint64_t place = UINT64_C(1) << sample->place;
        bool is_unposted = next.unposted & place;
        int64_t key = 0;
        LH_TRY(database_number(
            auditing->database,
            "SELECT key FROM process LEFT JOIN gauge ON gauge.process = id"
            "  WHERE id = $1 AND ($3 = 1 OR places & $2 <> 0)",
            SQL_VALUES(sql_number(sample->process), sql_bits(place), sql_number(is_unposted)),
            &key));
        if (key || (is_unposted && sample->process == OWNER_IS_NODE))
            LH_TRY(compare_sample(auditing, key, sample->time_unix_ms, sample->body));
    }
    return NULL;
}

static struct lh_error *compare_samples(struct auditing *auditing)
{
    LH_AUTO(rows_deinit)
    struct rows rows =
        database_query(auditing->database,
                       "SELECT key, time_ms, body FROM sample"
                       "  JOIN process ON process.id = sample.process WHERE node = $1"
                       "  UNION ALL SELECT 0, time_ms, body FROM node_sample WHERE node = $1",
                       SQL_VALUES(sql_text(auditing->node)));
    while (rows_next(&rows)) {
        int64_t key = rows_number(&rows), time_unix_ms = rows_number(&rows);
        struct strip_reader strip = strip_reader_of(time_unix_ms, rows_blob(&rows));
        while (strip_next(&strip))
            LH_TRY(compare_sample(auditing, key, strip.sample.time_unix_ms, strip.sample.body));
        LH_TRY(lh_reader_error(&strip.in));
    }
    return rows_finish(&rows);
}

static struct lh_error *count_missing_snapshots(struct auditing *auditing)
{
    struct audit *audit = auditing->audit;
    int64_t missing = 0, cut_short = 0;
    for (size_t i = 0; i < auditing->account->snapshots.list.count; i++) {
        const struct item *said = &auditing->account->snapshots.list.items[i];
        if (lh_map_find(&auditing->stored_snapshots, identity_of(said)))
            continue;
        if (said->is_acknowledged)
            return differs("snapshot", said, "was acknowledged, but is not stored");
        missing += said->is_produced;
        cut_short += !said->is_produced;
        audit->unanswered += said->is_produced && !said->is_rejected;
    }
    LH_TRY(database_number(auditing->database, "SELECT dropped_snapshots FROM node WHERE name = $1",
                           SQL_VALUES(sql_text(auditing->node)), &audit->dropped));
    // A kill between the tally and the log leaves one that is rightly counted, but only "taken".
    if (audit->dropped < missing || audit->dropped > missing + cut_short)
        return lh_error_new(LH_FAILED,
                            "%" PRId64 " snapshots are not stored, but %" PRId64
                            " are counted as dropped",
                            missing, audit->dropped);
    return NULL;
}

static struct lh_error *find_missing_sample(const struct auditing *auditing)
{
    for (size_t i = 0; i < auditing->account->samples.list.count; i++) {
        const struct item *said = &auditing->account->samples.list.items[i];
        if (!has_lasting_key(auditing->account, said) ||
            lh_map_find(&auditing->stored_samples, identity_of(said)))
            continue;
        if (said->is_acknowledged)
            return differs("sample", said, "was acknowledged, but is not stored");
        if (!auditing->audit->dropped)
            return differs("sample", said, "is not stored, though nothing was dropped");
    }
    return NULL;
}

struct lh_error *audit_node(struct database *database, const char *node,
                            const struct account *account, struct audit *audit)
{
    *audit = (struct audit){0};
    LH_AUTO(auditing_deinit)
    struct auditing auditing = {
        .database = database, .node = node, .account = account, .audit = audit};
    LH_TRY_ALLOC(auditing.replay = lh_replay_create());
    LH_TRY(list_stacks(&auditing));
    LH_TRY(compare_snapshots(&auditing));
    LH_TRY(compare_samples(&auditing));
    LH_TRY(compare_waiting_samples(&auditing));
    LH_TRY(count_missing_snapshots(&auditing));
    return find_missing_sample(&auditing);
}
