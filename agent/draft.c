#include "agent/draft.h"

#include "base/log.h"
#include "base/units.h"
#include "proto/link.h"

// More than the tags, lengths and numbers of one message or one frame can take.
enum { MESSAGE_BYTES = 96, FRAME_BYTES = 14 };

enum { STAMP_BYTES = LH_KIB }; // for what the uplink adds

static void start(struct draft *draft, uint64_t sequence)
{
    lh__report__init(&draft->report);
    draft->report.sequence = sequence;
    draft->stacks = (struct lh_stack_table_writer){.arena = &draft->arena};
    draft->bytes = 0;
}

void draft_init(struct draft *draft, struct outbox *outbox)
{
    *draft = (struct draft){.outbox = outbox};
    start(draft, outbox_last_sequence(outbox) + 1);
}

void draft_deinit(struct draft *draft)
{
    lh_stack_table_writer_deinit(&draft->stacks);
    lh_buffer_deinit(&draft->packed_stacks);
    lh_arena_deinit(&draft->arena);
}

static struct lh_error *pack_envelope(struct draft *draft, struct lh_buffer *envelope)
{
    struct lh_buffer *stacks = &draft->packed_stacks;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer heading = {0};
    if (draft->stacks.table) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(&lh__report__descriptor, "stacks");
        lh_pb_append(stacks, &draft->stacks.table->base);
        lh_pb_begin_field(&heading, field->id, stacks->len);
    }
    lh_pb_begin_field(envelope, LH__ENVELOPE__BODY_REPORT,
                      lh__report__get_packed_size(&draft->report) + heading.len + stacks->len);
    lh_pb_append(envelope, &draft->report.base);
    lh_buffer_append(envelope, heading.data, heading.len);
    lh_buffer_append(envelope, stacks->data, stacks->len);
    LH_TRY(lh_buffer_error(stacks));
    LH_TRY(lh_buffer_error(&heading));
    return lh_buffer_error(envelope);
}

void draft_seal(struct draft *draft)
{
    if (!draft->bytes)
        return;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer envelope = {0};
    struct lh_error *err = pack_envelope(draft, &envelope);
    struct outbox_entry entry = {draft->report.sequence, draft->report.n_snapshots,
                                 lh_buffer_bytes(&envelope)};
    draft_deinit(draft); // before the outbox makes its copy
    // No link could carry it, and at the head of the outbox it would hold up all the rest.
    if (!err && entry.envelope.len > LH_MAX_FRAME_BYTES - STAMP_BYTES)
        err = lh_error_new(LH_LIMIT, "it takes %s, and the limit is %s",
                           lh_format_size((int64_t)entry.envelope.len).text,
                           lh_format_size(LH_MAX_FRAME_BYTES).text);
    if (err)
        outbox_count_loss(draft->outbox, &entry);
    else
        outbox_append(draft->outbox, &entry);
    lh_log_error(LH_LOG_WARNING, err, "dropped a report");
    start(draft, entry.sequence + 1);
}

static void make_room(struct draft *draft, size_t bytes)
{
    if (draft->bytes + bytes > DRAFT_FULL_BYTES)
        draft_seal(draft);
    draft->bytes += (draft->bytes ? 0 : MESSAGE_BYTES) + bytes; // the report is a message too
}

struct lh_error *draft_add_stack(struct draft *draft, const struct lh_raw_stack *stack)
{
    size_t bytes = MESSAGE_BYTES + FRAME_BYTES * stack->depth;
    for (uint32_t i = 0; i < stack->depth; i++)
        if (stack->addresses[i].generated)
            bytes += MESSAGE_BYTES + lh_generated_bytes(stack->addresses[i].generated);
    make_room(draft, bytes);
    size_t known = draft->stacks.table ? draft->stacks.table->n_modules : 0;
    size_t packed_bytes = draft->packed_stacks.len;
    LH_TRY(lh_stack_table_add_packed(&draft->stacks, stack, &draft->packed_stacks));
    draft->bytes -= bytes - (draft->packed_stacks.len - packed_bytes); // most take far less
    const Lh__StackTable *table = draft->stacks.table;
    for (size_t i = known; table && i < table->n_modules; i++)
        draft->bytes += MESSAGE_BYTES + strlen(table->modules[i]->path);
    return NULL;
}

static struct lh_error *add_snapshot(struct draft *draft, uint64_t key, struct lh_bytes body)
{
    Lh__SnapshotReport *snapshot = lh_pb_new(&draft->arena, &lh__snapshot_report__descriptor);
    LH_TRY_ALLOC(snapshot);
    snapshot->process = key;
    snapshot->body.len = body.len;
    LH_TRY_ALLOC(snapshot->body.data = lh_arena_copy(&draft->arena, body.data, body.len));
    LH_TRY_ALLOC(LH_PB_ADD(&draft->arena, &draft->report, snapshots, snapshot));
    return NULL;
}

struct lh_error *draft_add_part(struct draft *draft, const struct draft_part *part)
{
    make_room(draft, 2 * MESSAGE_BYTES + part->description.len + part->body.len +
                         (part->counters ? part->counters->body.len : 0));
    struct lh_arena *arena = &draft->arena;
    if (part->description.len) {
        Lh__ProcessReport *process;
        LH_TRY(lh_pb_unpack(arena, &lh__process_report__descriptor, part->description, &process));
        LH_TRY_ALLOC(LH_PB_ADD(arena, &draft->report, processes, process));
    }
    if (part->counters) {
        Lh__CounterReport *counters = lh_arena_copy(arena, part->counters, sizeof *counters);
        LH_TRY_ALLOC(counters && (counters->body.data = lh_arena_copy(arena, counters->body.data,
                                                                      counters->body.len)));
        LH_TRY_ALLOC(LH_PB_ADD(arena, &draft->report, counters, counters));
    }
    return part->body.len ? add_snapshot(draft, part->key, part->body) : NULL;
}

struct lh_error *draft_add_left_out(struct draft *draft, const Lh__LeftOut *count)
{
    make_room(draft, MESSAGE_BYTES + strlen(count->service));
    Lh__LeftOut *copy = lh_arena_copy(&draft->arena, count, sizeof *count);
    LH_TRY_ALLOC(copy && (copy->service = lh_arena_strdup(&draft->arena, count->service)));
    LH_TRY_ALLOC(LH_PB_ADD(&draft->arena, &draft->report, left_out, copy));
    return NULL;
}

struct lh_error *draft_add_inventory(struct draft *draft, int64_t now_unix_ms, const uint64_t *keys,
                                     size_t count)
{
    make_room(draft, MESSAGE_BYTES + count * sizeof *keys);
    Lh__Inventory *inventory = lh_pb_new(&draft->arena, &lh__inventory__descriptor);
    LH_TRY_ALLOC(inventory);
    inventory->time_unix_ms = now_unix_ms;
    inventory->n_processes = count;
    LH_TRY_ALLOC(inventory->processes = lh_arena_copy(&draft->arena, keys, count * sizeof *keys));
    draft->report.inventory = inventory;
    // The server applies it last, so it would end a process that joined the same report later.
    draft_seal(draft);
    return NULL;
}

void draft_add_trigger_news(struct draft *draft, const Lh__Report *news)
{
    // Apart, so that a refusal of either does not cost the other.
    draft_seal(draft);
    draft->bytes = lh__report__get_packed_size(news);
    draft->report.triggers = news->triggers;
    draft->report.firings = news->firings;
    draft->report.n_firings = news->n_firings;
    draft_seal(draft);
}
