#include "server/import/check.h"

#include <endian.h>
#include <inttypes.h>
#include <openssl/sha.h>

#include "base/calendar.h"
#include "base/units.h"
#include "proto/checks.h"
#include "proto/import.h"
#include "proto/sample.h"
#include "server/store/compression.h"

enum { MOST_FRAME_TEXT_BYTES = 64 * LH_KIB, MOST_BYTES_OF_A_STACK = 4 * LH_MIB, MOST_LABELS = 256 };

// The first byte hashed. That of an agent's stack is 0 or 1, so no stack can pass for the other
// kind.
enum { OF_FILE_STACK = 2, OF_TRUNCATED_FILE_STACK, OF_FILE_PROCESS };

struct frame_facts {
    uint8_t digest[SHA256_DIGEST_LENGTH];
    size_t bytes;
};

struct checking {
    struct lh_arena *arena;
    struct checked_import *checked;
    struct lh_map stack_ids; // from the import's to the store's
    struct lh_replay *replay;
    size_t snapshots, samples, snapshot_bytes;
};

static void checking_deinit(struct checking *checking)
{
    lh_map_deinit(&checking->stack_ids);
    lh_replay_destroy(checking->replay);
}

static struct lh_error *check_count(const char *things, size_t count, size_t most)
{
    if (count <= most)
        return NULL;
    return lh_error_new(LH_LIMIT, "one import may have %s %s; import fewer files at a time",
                        lh_format_count((int64_t)most).text, things);
}

static uint64_t finish_id(SHA256_CTX *hash)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256_Final(digest, hash);
    uint64_t id;
    memcpy(&id, digest, sizeof id);
    return be64toh(id);
}

static struct lh_error *check_frame(Lh__FileFrame *given, Lh__FileFrame *frame,
                                    struct frame_facts *facts)
{
    char *texts[] = {given->function, given->module, given->module_id, given->file};
    for (size_t i = 0; i < LH_COUNT(texts); i++)
        LH_TRY(lh_check_text("a name in a frame", texts[i], MOST_FRAME_TEXT_BYTES));
    struct lh_frame known = lh_frame_of_file(given);
    *frame = lh_file_frame_of(&known);
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_bytes packed;
    LH_TRY(lh_pb_pack(&scratch, &frame->base, &packed));
    SHA256_CTX hash;
    SHA256_Init(&hash);
    SHA256_Update(&hash, packed.data, packed.len);
    SHA256_Final(facts->digest, &hash);
    facts->bytes = packed.len + sizeof(uint32_t);
    return NULL;
}

// Ids are stored, so what is hashed can never change: one byte, then the digest of each frame.
static struct lh_error *check_stack(const Lh__FileStack *stack, const struct frame_facts *facts,
                                    size_t frame_count, size_t *bytes, uint64_t *id)
{
    if (stack->n_frames > IMPORT_MOST_DEPTH)
        return lh_error_new(LH_LIMIT, "a stack has %zu frames; the limit is %d", stack->n_frames,
                            IMPORT_MOST_DEPTH);
    SHA256_CTX hash;
    SHA256_Init(&hash);
    size_t own_bytes = 0;
    SHA256_Update(&hash, &(uint8_t){stack->truncated ? OF_TRUNCATED_FILE_STACK : OF_FILE_STACK}, 1);
    for (size_t i = 0; i < stack->n_frames; i++) {
        if (stack->frames[i] >= frame_count)
            return lh_error_new(LH_MALFORMED, "a stack names frame %u of %zu", stack->frames[i],
                                frame_count);
        SHA256_Update(&hash, facts[stack->frames[i]].digest, SHA256_DIGEST_LENGTH);
        own_bytes += facts[stack->frames[i]].bytes;
    }
    if (own_bytes > MOST_BYTES_OF_A_STACK)
        return lh_error_new(LH_LIMIT, "the frames of one stack take more than %s",
                            lh_format_size(MOST_BYTES_OF_A_STACK).text);
    *bytes += own_bytes;
    *id = finish_id(&hash);
    return check_count("bytes of frames in its stacks", *bytes, IMPORT_MOST_STACK_BYTES);
}

static struct lh_error *check_stacks(struct checking *checking)
{
    struct checked_import *checked = checking->checked;
    const Lh__Import *import = checked->import;
    LH_TRY(check_count("distinct stacks", import->n_stacks, IMPORT_MOST_STACKS));
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    checked->frames = LH_NEW(checking->arena, Lh__FileFrame, import->n_frames);
    checked->stack_ids = LH_NEW(checking->arena, uint64_t, import->n_stacks);
    LH_TRY_ALLOC(checked->frames && checked->stack_ids);
    struct frame_facts *facts = LH_NEW(&scratch, struct frame_facts, import->n_frames);
    LH_TRY_ALLOC(facts);
    for (size_t i = 0; i < import->n_frames; i++)
        LH_TRY(check_frame(import->frames[i], &checked->frames[i], &facts[i]));
    size_t bytes = 0;
    for (size_t i = 0; i < import->n_stacks; i++) {
        LH_TRY(check_stack(import->stacks[i], facts, import->n_frames, &bytes,
                           &checked->stack_ids[i]));
        struct lh_map_entry *entry = lh_map_insert(&checking->stack_ids, import->stacks[i]->id);
        LH_TRY_ALLOC(entry);
        entry->number = checked->stack_ids[i];
    }
    return NULL;
}

static void widen(struct time_range *times, int64_t time_unix_ms)
{
    times->since_unix_ms = LH_MIN(times->since_unix_ms, time_unix_ms);
    times->until_unix_ms = LH_MAX(times->until_unix_ms, time_unix_ms);
}

static struct lh_error *check_samples(struct checking *checking, const Lh__FileSamples *samples,
                                      struct time_range *times)
{
    if (samples->n_bodies != samples->n_times_unix_ms)
        return lh_error_new(LH_MALFORMED, "there are %zu samples for %zu times", samples->n_bodies,
                            samples->n_times_unix_ms);
    LH_TRY(check_count("samples of counters", checking->samples += samples->n_bodies,
                       IMPORT_MOST_SAMPLES));
    for (size_t i = 0; i < samples->n_bodies; i++) {
        LH_TRY(lh_check_range("a sample's time", samples->times_unix_ms[i], LH_LATEST_UNIX_MS));
        if (i && samples->times_unix_ms[i] <= samples->times_unix_ms[i - 1])
            return lh_error_new(LH_MALFORMED, "samples are not in order of time");
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        struct lh_sample sample;
        LH_TRY(lh_sample_unpack(&scratch, lh_bytes_of_pb(samples->bodies[i]), &sample));
        widen(times, samples->times_unix_ms[i]);
    }
    return NULL;
}

/// Rows can name only the import's own stacks, so never an agent's.
static struct lh_error *translate_stacks(const struct checking *checking, struct lh_arena *arena,
                                         struct lh_snapshot *snapshot)
{
    struct lh_row *rows = (struct lh_row *)snapshot->rows; // a copy that was made for this
    for (size_t i = 0; i < snapshot->row_count; i++) {
        const struct lh_map_entry *entry = lh_map_find(&checking->stack_ids, rows[i].stack);
        if (!entry)
            return lh_error_new(LH_MALFORMED, "a row names a stack that the import lacks");
        rows[i].stack = entry->number;
    }
    return lh_rows_normalize(arena, rows, &snapshot->row_count);
}

/// See imports.h. A final snapshot may share its time with the one before.
static struct lh_error *place_in_time(struct checked_process *checked, struct lh_snapshot *snapshot)
{
    struct file_process *process = &checked->process;
    size_t count = checked->snapshots.count;
    if (!process->given->observed_since_unix_ms) {
        if (!count)
            process->origin_unix_ms = snapshot->time_unix_ms - snapshot->age_ms;
        snapshot->age_ms = snapshot->time_unix_ms + snapshot->final;
    }
    if (count && snapshot->age_ms <= checked->snapshots.items[count - 1].summary.age_ms)
        return lh_error_new(LH_MALFORMED, "its snapshot of %s is not later than the one before",
                            lh_format_rfc3339(snapshot->time_unix_ms).text);
    widen(&process->times, snapshot->time_unix_ms);
    process->has_final |= snapshot->final;
    process->mode = snapshot->sample_bytes == 1 ? LH__MODE__EXACT : LH__MODE__SAMPLED;
    return NULL;
}

static struct lh_error *check_snapshot(struct checking *checking, struct lh_bytes body,
                                       struct checked_process *checked)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_snapshot snapshot;
    LH_TRY(lh_replay_apply(checking->replay, body));
    LH_TRY(lh_replay_current(checking->replay, &scratch, &snapshot));
    LH_TRY(translate_stacks(checking, &scratch, &snapshot));
    LH_TRY(place_in_time(checked, &snapshot));
    struct file_snapshot kept;
    LH_TRY(lh_delta_encode(&scratch, NULL, &snapshot, &body));
    LH_TRY(lh_delta_inspect(&scratch, body, &kept.summary));
    kept.summary.added_stacks = NULL;
    kept.summary.added_count = 0;
    LH_TRY(compression_pack(&scratch, body, COMPRESSION_QUICK, &body));
    LH_TRY(check_count("bytes of snapshots to store", checking->snapshot_bytes += body.len,
                       IMPORT_MOST_SNAPSHOT_BYTES));
    kept.stored = (struct lh_bytes){lh_arena_copy(checking->arena, body.data, body.len), body.len};
    LH_TRY_ALLOC(kept.stored.data && LH_PUSH(checking->arena, &checked->snapshots, kept));
    return NULL;
}

static struct lh_error *check_node(char **name, char *const *labels, size_t label_count)
{
    LH_TRY(lh_check_text("a node's name", *name, STORE_MOST_SERVICE_BYTES));
    if (!*name || !**name)
        *name = LH_IMPORT_UNNAMED;
    if (label_count > MOST_LABELS)
        return lh_error_new(LH_LIMIT, "there may be %d labels, not %zu", MOST_LABELS, label_count);
    for (size_t i = 0; i < label_count; i++) {
        LH_TRY(lh_check_text("a label", labels[i], STORE_MOST_SERVICE_BYTES));
        if (!strchr(labels[i], '='))
            return lh_error_new(LH_MALFORMED, "the label '%s' is not KEY=VALUE", labels[i]);
    }
    return NULL;
}

/// What tells a node's processes apart in files. Keys are stored, so this can never change.
static uint64_t key_of(const Lh__FileProcess *process)
{
    // In a log of counters, two may differ only in when they end.
    const Lh__FileSamples *samples = process->samples;
    int64_t end_unix_ms =
        is_counter_log(process) ? samples->times_unix_ms[samples->n_bodies - 1] : 0;
    SHA256_CTX hash;
    SHA256_Init(&hash);
    SHA256_Update(&hash, &(uint8_t){OF_FILE_PROCESS}, 1);
    const uint64_t numbers[] = {
        htole64((uint64_t)process->pid), htole64((uint64_t)process->started_unix_ms),
        htole64((uint64_t)process->observed_since_unix_ms), htole64((uint64_t)end_unix_ms)};
    SHA256_Update(&hash, numbers, sizeof numbers);
    const char *texts[] = {process->boot, service_of(process), process->version};
    for (size_t i = 0; i < (process->pid ? 1 : LH_COUNT(texts)); i++)
        SHA256_Update(&hash, texts[i] ? texts[i] : "", texts[i] ? strlen(texts[i]) + 1 : 1);
    return finish_id(&hash);
}

static struct lh_error *check_process(struct checking *checking, Lh__FileProcess *given,
                                      struct checked_process *checked)
{
    LH_TRY(check_node(&given->node, given->labels, given->n_labels));
    LH_TRY(lh_check_text("its boot", given->boot, STORE_MOST_SERVICE_BYTES));
    LH_TRY(lh_check_text("its service", given->service, STORE_MOST_SERVICE_BYTES));
    LH_TRY(lh_check_text("its version", given->version, STORE_MOST_SERVICE_BYTES));
    LH_TRY(lh_check_range("its pid", given->pid, UINT32_MAX));
    LH_TRY(lh_check_range("its start", given->started_unix_ms, LH_LATEST_UNIX_MS));
    LH_TRY(
        lh_check_range("its first observation", given->observed_since_unix_ms, LH_LATEST_UNIX_MS));
    if (!given->n_snapshots && !given->samples->n_bodies)
        return lh_error_new(LH_MALFORMED, "it has neither snapshots nor counters");
    checked->process = (struct file_process){.given = given, .times = {INT64_MAX, 0}};
    LH_TRY(check_samples(checking, given->samples, &checked->process.times));
    checked->process.key = key_of(given);
    LH_TRY(
        check_count("snapshots", checking->snapshots += given->n_snapshots, IMPORT_MOST_SNAPSHOTS));
    for (size_t i = 0; i < given->n_snapshots; i++)
        LH_TRY(check_snapshot(checking, lh_bytes_of_pb(given->snapshots[i]), checked));
    return NULL;
}

struct lh_error *import_check(struct lh_arena *arena, struct lh_bytes packed,
                              struct checked_import *checked)
{
    Lh__Import *import;
    LH_TRY(lh_pb_unpack(arena, &lh__import__descriptor, packed, &import));
    *checked = (struct checked_import){.import = import};
    LH_AUTO(checking_deinit)
    struct checking checking = {.arena = arena, .checked = checked, .replay = lh_replay_create()};
    LH_TRY_ALLOC(checking.replay);
    LH_TRY(check_count("processes", import->n_processes, IMPORT_MOST_PROCESSES));
    LH_TRY(check_count("nodes", import->n_nodes, IMPORT_MOST_PROCESSES));
    LH_TRY(check_stacks(&checking));
    LH_TRY_ALLOC(checked->processes = LH_NEW(arena, struct checked_process, import->n_processes));
    for (size_t i = 0; i < import->n_processes; i++) {
        Lh__FileProcess *given = import->processes[i];
        struct lh_error *err = check_process(&checking, given, &checked->processes[i]);
        if (err && err->code == LH_MALFORMED)
            return lh_error_wrap(err, "process %" PRId64 " on %s", given->pid, given->node);
        LH_TRY(err);
    }
    for (size_t i = 0; i < import->n_nodes; i++) {
        Lh__FileNode *node = import->nodes[i];
        LH_TRY(check_node(&node->name, node->labels, node->n_labels));
        LH_TRY(check_samples(&checking, node->samples, &(struct time_range){0}));
    }
    return NULL;
}
