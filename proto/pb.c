#include "proto/pb.h"

#include <ctype.h>
#include <stdio.h>

#include "base/reader.h"
#include "base/suggestion.h"
#include "proto/varint.h"

enum { WIRE_TYPE_BITS = 3 };

void *lh_pb_new(struct lh_arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = lh_arena_alloc(arena, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

void *lh_pb_make_room(struct lh_arena *arena, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    void *grown = lh_arena_alloc(arena, count ? 2 * count : 1, item_size);
    if (grown && count)
        memcpy(grown, items, count * item_size);
    return grown;
}

struct lh_error *lh_pb_pack(struct lh_arena *arena, const ProtobufCMessage *message,
                            struct lh_bytes *bytes)
{
    uint8_t *packed = LH_NEW(arena, uint8_t, protobuf_c_message_get_packed_size(message));
    LH_TRY_ALLOC(packed);
    *bytes = (struct lh_bytes){packed, protobuf_c_message_pack(message, packed)};
    return NULL;
}

void lh_pb_append(struct lh_buffer *out, const ProtobufCMessage *message)
{
    uint8_t *room = lh_buffer_extend(out, protobuf_c_message_get_packed_size(message));
    if (room)
        protobuf_c_message_pack(message, room);
}

static uint32_t tag_of_message(uint32_t number)
{
    return number << WIRE_TYPE_BITS | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
}

void lh_pb_begin_field(struct lh_buffer *out, uint32_t number, size_t len)
{
    lh_pb_append_varint(out, tag_of_message(number));
    lh_pb_append_varint(out, len);
}

bool lh_envelope_report(struct lh_bytes envelope, struct lh_bytes *report)
{
    struct lh_reader in = lh_reader_of(envelope);
    if (lh_read_u8(&in) != tag_of_message(LH__ENVELOPE__BODY_REPORT))
        return false;
    while (lh_read_u8(&in) & LH_VARINT_MORE) // its length, which is all that is left
        continue;
    *report = lh_read_bytes(&in, lh_reader_left(&in));
    return !in.failed;
}

struct lh_arena lh_pb_arena_for(size_t packed_bytes)
{
    // A column of one-byte numbers grows eightfold. Tiny sub-messages grow more, but an honest peer
    // sends only so many.
    return lh_arena_with_limit(64 * LH_KIB + 8 * packed_bytes +
                               LH_MIN(24 * packed_bytes, 32 * LH_MIB));
}

struct unpacking {
    struct lh_arena *arena;
    bool ran_out;
};

static void *allocate(void *context, size_t size)
{
    struct unpacking *unpacking = context;
    void *memory = lh_arena_alloc(unpacking->arena, 1, size);
    unpacking->ran_out |= !memory;
    return memory;
}

static void leave_to_arena(LH_UNUSED void *context, LH_UNUSED void *memory)
{
}

struct lh_error *lh_pb_unpack(struct lh_arena *arena, const ProtobufCMessageDescriptor *type,
                              struct lh_bytes bytes, void *message)
{
    struct unpacking unpacking = {.arena = arena};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &unpacking};
    ProtobufCMessage *unpacked = protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);
    memcpy(message, &unpacked, sizeof unpacked);
    if (unpacked)
        return NULL;
    if (unpacking.ran_out)
        return lh_error_new(LH_LIMIT, "a %zu-byte %s unpacks to more than the memory allowed",
                            bytes.len, type->short_name);
    return lh_error_new(LH_MALFORMED, "%zu bytes are not a valid %s", bytes.len, type->short_name);
}

struct lh_error *lh_pb_copy(struct lh_arena *arena, const ProtobufCMessage *message, void *copy)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_bytes packed = {0};
    LH_TRY(lh_pb_pack(&scratch, message, &packed));
    return lh_pb_unpack(arena, message->descriptor, packed, copy);
}

struct lh_enum_name lh_pb_enum_name(const ProtobufCEnumDescriptor *type, int value)
{
    const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(type, value);
    struct lh_enum_name name;
    snprintf(name.text, sizeof name.text, "%s", known ? known->name : "unknown");
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return name;
}

struct lh_error *lh_pb_enum_parse(const ProtobufCEnumDescriptor *type, const char *name, int *value)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_VECTOR(const char *) choices = {0};
    for (unsigned i = 0; i < type->n_values; i++) {
        struct lh_enum_name choice = lh_pb_enum_name(type, type->values[i].value);
        if (strcmp(choice.text, name) == 0) {
            *value = type->values[i].value;
            return NULL;
        }
        const char *copy = lh_arena_strdup(&arena, choice.text);
        LH_TRY_ALLOC(copy && LH_PUSH(&arena, &choices, copy));
    }
    return lh_refuse_choice(name, choices.items, choices.count);
}

Lh__Failure lh_failure_of_error(const struct lh_error *error)
{
    Lh__Failure failure = LH__FAILURE__INIT;
    failure.code = error->code;
    failure.message = (char *)error->message;
    return failure;
}

struct lh_error *lh_error_of_failure(const Lh__Failure *failure)
{
    bool is_known = failure->code >= LH_FAILED && failure->code <= LH_DISPLACED;
    return lh_error_new(is_known ? (enum lh_code)failure->code : LH_FAILED, "%s", failure->message);
}
