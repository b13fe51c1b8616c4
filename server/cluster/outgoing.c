#include "server/cluster/outgoing.h"

#include <stdlib.h>

#include "base/units.h"

void outgoing_deinit(struct outgoing *outgoing)
{
    for (size_t i = 0; i < outgoing->parcels.count; i++)
        lh_buffer_deinit(&outgoing->parcels.items[i]);
    free(outgoing->parcels.items);
    lh_buffer_deinit(&outgoing->last_command);
    *outgoing = (struct outgoing){0};
}

static void close_last(struct outgoing *outgoing)
{
    outgoing->is_open = false;
    lh_buffer_deinit(&outgoing->last_command);
}

static struct lh_error *add(struct outgoing *outgoing, const Lh__Parcel *addition)
{
    size_t bytes = lh__parcel__get_packed_size(addition);
    if (outgoing->bytes + bytes > MOST_OUTGOING_BYTES)
        return lh_error_new(LH_LIMIT, "%s wait already to go to another server",
                            lh_format_size((int64_t)outgoing->bytes).text);
    if (!outgoing->is_open)
        LH_TRY_ALLOC(LH_PUSH(NULL, &outgoing->parcels, (struct lh_buffer){0}));
    struct lh_buffer *parcel = &outgoing->parcels.items[outgoing->parcels.count - 1];
    uint8_t *room = lh_buffer_extend(parcel, bytes);
    if (!room) {
        outgoing->parcels.count -= !parcel->data;
        close_last(outgoing);
        return lh_error_no_memory();
    }
    outgoing->bytes += lh__parcel__pack(addition, room);
    outgoing->is_open = true;
    if (parcel->len >= PARCEL_BYTES)
        close_last(outgoing);
    return NULL;
}

struct lh_error *outgoing_add_command(struct outgoing *outgoing, const char *node,
                                      const Lh__Command *command, int64_t deadline_ms)
{
    Lh__RelayedCommand relayed = LH__RELAYED_COMMAND__INIT;
    relayed.node = (char *)node;
    relayed.id = command->id;
    relayed.deadline_ms = deadline_ms;
    Lh__Command bare = *command;
    bare.id = 0;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer packed = {0};
    LH_TRY_ALLOC(lh_buffer_extend(&packed, lh__command__get_packed_size(&bare)));
    lh__command__pack(&bare, packed.data);
    struct lh_buffer *last = &outgoing->last_command;
    if (last->len != packed.len || memcmp(last->data, packed.data, packed.len) != 0)
        LH_PB_SET(&relayed, command, lh_pb_of_bytes(lh_buffer_bytes(&packed)));
    Lh__Parcel addition = LH__PARCEL__INIT;
    addition.commands = (Lh__RelayedCommand *[]){&relayed};
    addition.n_commands = 1;
    LH_TRY(add(outgoing, &addition));
    if (outgoing->is_open) {
        struct lh_buffer former = *last;
        *last = packed;
        packed = former;
    }
    return NULL;
}

struct lh_error *outgoing_add_result(struct outgoing *outgoing, const Lh__CommandResult *result)
{
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_RESULT;
    envelope.result = (Lh__CommandResult *)result;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes packed;
    LH_TRY(lh_pb_pack(&arena, &envelope.base, &packed));
    Lh__Parcel addition = LH__PARCEL__INIT;
    addition.results = (ProtobufCBinaryData[]){lh_pb_of_bytes(packed)};
    addition.n_results = 1;
    return add(outgoing, &addition);
}

struct lh_error *outgoing_add_news(struct outgoing *outgoing, const Lh__JobNews *news)
{
    Lh__Parcel addition = LH__PARCEL__INIT;
    addition.jobs = (Lh__JobNews *[]){(Lh__JobNews *)news};
    addition.n_jobs = 1;
    return add(outgoing, &addition);
}

struct lh_bytes outgoing_first(struct outgoing *outgoing)
{
    if (!outgoing->parcels.count)
        return (struct lh_bytes){0};
    if (outgoing->parcels.count == 1)
        close_last(outgoing);
    return lh_buffer_bytes(outgoing->parcels.items);
}

void outgoing_pop(struct outgoing *outgoing)
{
    struct lh_buffer *first = outgoing->parcels.items;
    outgoing->bytes -= first->len;
    lh_buffer_deinit(first);
    memmove(first, first + 1, --outgoing->parcels.count * sizeof *first);
}
