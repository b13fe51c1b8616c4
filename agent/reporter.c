#include "agent/reporter.h"

#include <stdlib.h>

#include "agent/draft.h"
#include "agent/segment.h"
#include "agent/sent_stacks.h"
#include "agent/spool/trace.h"
#include "base/buffer.h"
#include "base/log.h"

struct stream {
    uint64_t key;
    uint64_t types_key;           // of the stream that has its managed snapshots; 0 if none has
    int64_t pid;                  // 0 for such a stream
    struct lh_buffer description; // the latest ProcessReport, packed
    struct segment segment;
    uint64_t snapshot_sequence; // of the report that first carried the latest snapshot
    uint64_t anchor_sequence, last_sequence;
    bool has_ended;
    bool owes_description; // in this chapter
    bool goes_alone; // it was in a refused report, and must not take others down with it again
};

struct reporter {
    struct reporter_source source;
    struct draft draft;
    struct lh_map streams;
    LH_VECTOR(struct stream *) ended; // oldest first
    struct sent_stacks sent_stacks;
    int64_t lost_reports;                       // when `sent_stacks` was last known to be true
    struct outbox_losses lost_before_inventory; // when the latest inventory was made
    uint64_t acknowledged;
};

struct reporter *reporter_create(struct outbox *outbox, struct reporter_source source)
{
    struct reporter *reporter = calloc(1, sizeof *reporter);
    if (!reporter)
        return NULL;
    reporter->source = source;
    draft_init(&reporter->draft, outbox);
    reporter->lost_before_inventory = outbox_losses(outbox);
    return reporter;
}

static void stream_destroy(struct stream *stream)
{
    lh_buffer_deinit(&stream->description);
    segment_deinit(&stream->segment);
    free(stream);
}

void reporter_destroy(struct reporter *reporter)
{
    if (!reporter)
        return;
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&reporter->streams, &cursor));)
        stream_destroy(entry->pointer);
    lh_map_deinit(&reporter->streams);
    sent_stacks_deinit(&reporter->sent_stacks);
    free(reporter->ended.items);
    draft_deinit(&reporter->draft);
    free(reporter);
}

static struct stream *stream_for(struct reporter *reporter, uint64_t key)
{
    struct stream *stream = lh_map_get(&reporter->streams, key);
    if (stream)
        return stream;
    stream = calloc(1, sizeof *stream);
    if (!stream || !lh_map_put(&reporter->streams, key, stream)) {
        free(stream);
        return NULL;
    }
    stream->key = key;
    return stream;
}

static void turn_chapter_if_over(struct reporter *reporter)
{
    if (!outbox_chapter_is_over(reporter->draft.outbox, reporter->draft.bytes))
        return;
    draft_seal(&reporter->draft);
    outbox_begin_chapter(reporter->draft.outbox);
    sent_stacks_deinit(&reporter->sent_stacks);
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&reporter->streams, &cursor));) {
        struct stream *stream = entry->pointer;
        stream->owes_description = stream->segment.is_closed = true;
    }
}

static struct lh_error *send_stack(struct reporter *reporter, uint64_t key, uint64_t id)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_raw_stack stack;
    LH_TRY(reporter->source.read_stack(reporter->source.context, key, &arena, id, &stack));
    LH_TRY(draft_add_stack(&reporter->draft, &stack));
    sent_stacks_add(&reporter->sent_stacks, id);
    return NULL;
}

static struct lh_error *send_new_stacks(struct reporter *reporter, uint64_t key,
                                        const struct segment_step *step)
{
    int64_t lost_reports = outbox_losses(reporter->draft.outbox).reports;
    if (lost_reports != reporter->lost_reports)
        sent_stacks_deinit(&reporter->sent_stacks);
    reporter->lost_reports = lost_reports;
    for (size_t i = 0; i < step->body.new_stacks.count; i++) {
        if (sent_stacks_has(&reporter->sent_stacks, step->body.new_stacks.items[i]))
            continue;
        // One that the process has dropped this instant was sent with an earlier snapshot.
        struct lh_error *err = send_stack(reporter, key, step->body.new_stacks.items[i]);
        if (err && err->code != LH_UNAVAILABLE)
            return err;
        lh_error_free(err);
    }
    return NULL;
}

static struct lh_error *send_part(struct reporter *reporter, struct stream *stream,
                                  struct draft_part part, bool is_anchor)
{
    part.key = stream->key;
    LH_TRY(draft_add_part(&reporter->draft, &part));
    stream->last_sequence = reporter->draft.report.sequence;
    if (is_anchor)
        stream->anchor_sequence = stream->last_sequence;
    return NULL;
}

static void log_taken(uint64_t key, const struct compact_snapshot *snapshot)
{
    if (!lh_log_shows(LH_LOG_DEBUG))
        return;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct compact_body keyframe;
    lh_log_error(LH_LOG_DEBUG, compact_snapshot_encode(NULL, snapshot, &arena, &keyframe),
                 "cannot make a digest");
    trace_taken(key, snapshot->heading.age_ms, keyframe.bytes);
}

static struct lh_error *send_observation(struct reporter *reporter, struct stream *stream,
                                         const struct observation *observation)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct segment_step step = {0};
    if (observation->snapshot) {
        LH_TRY(segment_prepare(&stream->segment, &arena, observation->snapshot, &step));
        LH_TRY(send_new_stacks(reporter, stream->key, &step));
        log_taken(stream->key, observation->snapshot);
    }
    struct lh_bytes description;
    LH_TRY(lh_pb_pack(&arena, &observation->process.base, &description));
    struct draft_part part = {.body = step.body.bytes, .counters = observation->counters};
    if (step.is_keyframe || stream->owes_description ||
        description.len != stream->description.len ||
        memcmp(description.data, stream->description.data, description.len) != 0) {
        part.description = description;
        lh_buffer_deinit(&stream->description);
        lh_buffer_append(&stream->description, description.data, description.len);
    }
    LH_TRY(send_part(reporter, stream, part, step.is_keyframe));
    stream->owes_description = false;
    if (!observation->snapshot)
        return NULL;
    stream->snapshot_sequence = stream->last_sequence;
    return segment_commit(&stream->segment, &step);
}

/// The server ends that history with its process.
static void drop_types(struct reporter *reporter, struct stream *stream)
{
    struct stream *types =
        stream->types_key ? lh_map_get(&reporter->streams, stream->types_key) : NULL;
    stream->types_key = 0;
    if (!types)
        return;
    lh_map_remove(&reporter->streams, types->key);
    stream_destroy(types);
}

/// The server makes the two one, so the former gets no end of its own.
static void drop_former(struct reporter *reporter, const Lh__ProcessReport *process,
                        struct stream *heir)
{
    struct stream *former =
        process->has_former_key ? lh_map_get(&reporter->streams, process->former_key) : NULL;
    if (!former || former->has_ended || former->key == process->key)
        return;
    heir->types_key = former->types_key;
    lh_map_remove(&reporter->streams, former->key);
    stream_destroy(former);
}

struct lh_error *reporter_add(struct reporter *reporter, const struct observation *observation)
{
    struct stream *stream = stream_for(reporter, observation->process.key);
    LH_TRY_ALLOC(stream);
    drop_former(reporter, &observation->process, stream);
    stream->pid = observation->process.has_types_of ? 0 : observation->process.pid;
    if (observation->process.has_ended_unix_ms && !stream->has_ended) {
        LH_TRY_ALLOC(LH_PUSH(NULL, &reporter->ended, stream));
        stream->has_ended = true;
        drop_types(reporter, stream);
    }
    // An Ack names a process and not a snapshot, so a report has one of each at most.
    if (stream->goes_alone || stream->snapshot_sequence == reporter->draft.report.sequence)
        draft_seal(&reporter->draft);
    turn_chapter_if_over(reporter);
    struct lh_error *err = send_observation(reporter, stream, observation);
    if (stream->goes_alone)
        draft_seal(&reporter->draft);
    return err;
}

static struct stream *find_running(const struct reporter *reporter, int64_t pid)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&reporter->streams, &cursor));) {
        struct stream *stream = entry->pointer;
        if (stream->pid == pid && !stream->has_ended)
            return stream;
    }
    return NULL;
}

struct lh_error *reporter_add_types(struct reporter *reporter, int64_t pid, uint64_t key,
                                    const struct compact_snapshot *snapshot)
{
    struct stream *owner = find_running(reporter, pid);
    if (!owner)
        return lh_error_new(LH_NOT_FOUND, "it has ended, or the agent does not report it");
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__ProcessReport *process;
    LH_TRY(lh_pb_unpack(&arena, &lh__process_report__descriptor,
                        lh_buffer_bytes(&owner->description), &process));
    if (owner->types_key != key)
        drop_types(reporter, owner);
    owner->types_key = key;
    struct observation observation = {.process = LH__PROCESS_REPORT__INIT, .snapshot = snapshot};
    Lh__ProcessReport *types = &observation.process;
    types->key = key;
    types->pid = pid;
    types->service = process->service;
    types->version = process->version;
    types->command = process->command;
    types->started_unix_ms = process->started_unix_ms;
    types->mode = LH__MODE__EXACT;
    types->coverage = LH__COVERAGE__FULL;
    LH_PB_SET(types, observed_since_unix_ms, snapshot->heading.time_unix_ms);
    LH_PB_SET(types, types_of, owner->key);
    return reporter_add(reporter, &observation);
}

struct lh_error *reporter_add_node(struct reporter *reporter, const Lh__CounterReport *counters)
{
    turn_chapter_if_over(reporter);
    return draft_add_part(&reporter->draft, &(struct draft_part){.counters = counters});
}

struct lh_error *reporter_add_left_out(struct reporter *reporter, const Lh__LeftOut *count)
{
    turn_chapter_if_over(reporter);
    return draft_add_left_out(&reporter->draft, count);
}

struct lh_error *reporter_add_inventory(struct reporter *reporter, int64_t now_unix_ms)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_VECTOR(uint64_t) keys = {0};
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&reporter->streams, &cursor));)
        if (!((struct stream *)entry->pointer)->has_ended)
            LH_TRY_ALLOC(LH_PUSH(&arena, &keys, entry->key));
    reporter->lost_before_inventory = outbox_losses(reporter->draft.outbox);
    return draft_add_inventory(&reporter->draft, now_unix_ms, keys.items, keys.count);
}

void reporter_add_trigger_news(struct reporter *reporter, const Lh__Report *news)
{
    draft_add_trigger_news(&reporter->draft, news);
}

bool reporter_owes_inventory(const struct reporter *reporter)
{
    const struct outbox *outbox = reporter->draft.outbox;
    struct outbox_losses lost = outbox_losses(outbox), before = reporter->lost_before_inventory;
    return outbox_is_empty(outbox) &&
           (lost.reports != before.reports || lost.snapshots != before.snapshots);
}

uint64_t reporter_flush(struct reporter *reporter)
{
    draft_seal(&reporter->draft);
    size_t kept = 0, count = reporter->ended.count;
    for (size_t i = 0; i < count; i++) {
        struct stream *stream = reporter->ended.items[i];
        if (stream->last_sequence > reporter->acknowledged && count - i <= REPORTER_MOST_ENDED) {
            reporter->ended.items[kept++] = stream;
            continue;
        }
        reporter->source.forget(reporter->source.context, stream->key);
        lh_map_remove(&reporter->streams, stream->key);
        stream_destroy(stream);
    }
    reporter->ended.count = kept;
    return reporter->draft.report.sequence - 1;
}

static struct lh_error *restart(struct reporter *reporter, uint64_t key, uint64_t sequence)
{
    struct stream *stream = lh_map_get(&reporter->streams, key);
    // The deltas in flight fail one after another, and one anchor answers them all.
    if (!stream || sequence < stream->anchor_sequence)
        return NULL;
    // To send an anchor again would never end. A later snapshot goes again only when it fails in
    // its turn, or it could be both stored and counted as lost.
    if (sequence == stream->anchor_sequence || sequence < stream->snapshot_sequence) {
        stream->segment.is_broken = true;
        return NULL;
    }
    turn_chapter_if_over(reporter);
    struct draft_part part = {.description = lh_buffer_bytes(&stream->description)};
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_TRY(segment_restart(&stream->segment, &arena, &part.body));
    return send_part(reporter, stream, part, true);
}

static void resend_stacks(struct reporter *reporter, const uint64_t *ids, size_t count)
{
    if (count) // the server has not got all that was sent
        sent_stacks_deinit(&reporter->sent_stacks);
    struct stream *likely = NULL; // neighbours in the list tend to come from one process
    for (size_t i = 0; i < count; i++) {
        if (sent_stacks_has(&reporter->sent_stacks, ids[i]) ||
            (likely && lh_succeeded(send_stack(reporter, likely->key, ids[i]))))
            continue;
        size_t cursor = 0;
        for (struct lh_map_entry *entry; (entry = lh_map_next(&reporter->streams, &cursor));) {
            if (lh_succeeded(send_stack(reporter, entry->key, ids[i]))) {
                likely = entry->pointer;
                break;
            }
        }
    }
}

static void note_outcome(struct reporter *reporter, const Lh__Ack *ack)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&reporter->streams, &cursor));) {
        struct stream *stream = entry->pointer;
        if (stream->last_sequence != ack->sequence)
            continue;
        stream->goes_alone = ack->refused != NULL;
        stream->segment.is_broken |= stream->goes_alone;
    }
}

/// Only the latest snapshot can be sent again.
static bool will_go_again(const struct reporter *reporter, uint64_t key, uint64_t sequence)
{
    const struct stream *stream = lh_map_get(&reporter->streams, key);
    return stream && sequence == stream->snapshot_sequence && sequence != stream->anchor_sequence;
}

/// The snapshots of the acknowledged report that the server will never have.
static size_t count_orphans(const struct reporter *reporter, const Lh__Ack *ack)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct outbox_entry entry;
    if ((!ack->n_restart_processes && !lh_log_shows(LH_LOG_DEBUG)) ||
        !outbox_peek(reporter->draft.outbox, ack->sequence, &arena, &entry))
        return ack->n_restart_processes;
    trace_snapshots("acknowledged", entry.envelope, ack);
    Lh__Envelope *envelope;
    if (!lh_succeeded(lh_pb_unpack(&arena, &lh__envelope__descriptor, entry.envelope, &envelope)) ||
        envelope->body_case != LH__ENVELOPE__BODY_REPORT)
        return ack->n_restart_processes;
    size_t orphans = 0;
    for (size_t i = 0; i < envelope->report->n_snapshots; i++) {
        uint64_t key = envelope->report->snapshots[i]->process;
        orphans += ack_rejects(ack, key) && !will_go_again(reporter, key, ack->sequence);
    }
    return orphans;
}

struct lh_error *reporter_acknowledge(struct reporter *reporter, const Lh__Ack *ack)
{
    size_t orphans = count_orphans(reporter, ack);
    reporter->acknowledged = ack->sequence;
    note_outcome(reporter, ack);
    resend_stacks(reporter, ack->missing_stacks, ack->n_missing_stacks);
    struct lh_error *err = NULL;
    for (size_t i = 0; !err && i < ack->n_restart_processes; i++)
        err = restart(reporter, ack->restart_processes[i], ack->sequence);
    // What goes again is in the spool before its first copy leaves it.
    if (ack->n_restart_processes)
        draft_seal(&reporter->draft);
    outbox_release(reporter->draft.outbox, ack->sequence, ack->refused != NULL, orphans);
    return err;
}

bool reporter_latest_age(const struct reporter *reporter, uint64_t key, int64_t *age_ms)
{
    const struct stream *stream = lh_map_get(&reporter->streams, key);
    if (!stream || !stream->segment.latest || stream->segment.is_broken)
        return false;
    *age_ms = stream->segment.latest->heading.age_ms;
    return true;
}
