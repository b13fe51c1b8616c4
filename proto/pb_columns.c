#include "proto/pb_columns.h"

#include <endian.h>

#include "proto/varint.h"

enum { RUN = 16 };

#define MORE_IN_EACH_BYTE UINT64_C(0x8080808080808080)

static inline void put(ProtobufCType type, void *column, size_t index, uint64_t value)
{
    if (type == PROTOBUF_C_TYPE_UINT32)
        ((uint32_t *)column)[index] = (uint32_t)value;
    else
        ((uint64_t *)column)[index] = value;
}

/// False, with nothing written, unless each byte of the run is a whole number.
static inline bool put_run(ProtobufCType type, void *column, size_t index, const uint8_t *at)
{
    // The compiler uses vectors only for a copy, which the column cannot overlap.
    union {
        uint8_t bytes[RUN];
        uint64_t words[RUN / sizeof(uint64_t)];
    } run;
    memcpy(&run, at, RUN);
    if ((run.words[0] | run.words[1]) & MORE_IN_EACH_BYTE)
        return false;
    for (size_t i = 0; i < RUN; i++)
        put(type, column, index + i, run.bytes[i]);
    return true;
}

/// Gives the count, or 0 if a number is cut off or very long. Inlined to have a loop for each type.
__attribute__((always_inline)) static inline size_t
decode_varints(ProtobufCType type, struct lh_bytes packed, void *column)
{
    size_t count = 0;
    uint64_t value = 0, weight = 1, weights = 0;
    for (const uint8_t *at = packed.data, *end = at + packed.len; at < end;) {
        size_t run = LH_MIN((size_t)(end - at), (size_t)RUN);
        if (run == RUN && weight == 1 && put_run(type, column, count, at)) {
            count += RUN;
            at += RUN;
            continue;
        }
        // Lengths cannot be predicted, so there is no branch: each byte writes the number so far.
        for (const uint8_t *run_end = at + run; at < run_end; at++) {
            uint64_t byte = *at, is_last = byte < LH_VARINT_MORE, goes_on = is_last - 1;
            value += byte % LH_VARINT_MORE * weight;
            put(type, column, count, value);
            count += is_last;
            value &= goes_on;
            weights |= weight = (weight << LH_VARINT_DIGIT_BITS & goes_on) + is_last;
        }
    }
    return weight == 1 && !(weights >> LH_VARINT_LONGEST_BITS) ? count : 0;
}

static size_t undo_zigzag(uint64_t *column, size_t count)
{
    for (size_t i = 0; i < count; i++)
        column[i] = column[i] >> 1 ^ -(column[i] & 1);
    return count;
}

static size_t decode_fixed(struct lh_bytes packed, uint64_t *column)
{
    size_t count = packed.len / sizeof *column;
    memcpy(column, packed.data, packed.len);
    for (size_t i = 0; i < count; i++)
        column[i] = le64toh(column[i]);
    return packed.len % sizeof *column ? 0 : count;
}

static size_t decode(ProtobufCType type, struct lh_bytes packed, void *column)
{
    switch (type) {
    case PROTOBUF_C_TYPE_UINT32:
        return decode_varints(PROTOBUF_C_TYPE_UINT32, packed, column);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return decode_varints(PROTOBUF_C_TYPE_INT64, packed, column);
    case PROTOBUF_C_TYPE_SINT64:
        return undo_zigzag(column, decode_varints(PROTOBUF_C_TYPE_SINT64, packed, column));
    case PROTOBUF_C_TYPE_FIXED64:
        return decode_fixed(packed, column);
    default:
        return 0;
    }
}

/// Moves `*room` past the column.
static bool read_column(struct lh_reader *in, const ProtobufCFieldDescriptor *field, char *message,
                        uint64_t **room)
{
    struct lh_bytes packed = lh_read_bytes(in, lh_pb_read_varint(in));
    size_t count = packed.len ? decode(field->type, packed, *room) : 0;
    memcpy(message + field->offset, room, sizeof *room);
    memcpy(message + field->quantifier_offset, &count, sizeof count);
    *room += count;
    return count > 0;
}

static bool read_number(struct lh_reader *in, const ProtobufCFieldDescriptor *field, char *message)
{
    uint64_t value = lh_pb_read_varint(in);
    if (field->label == PROTOBUF_C_LABEL_OPTIONAL)
        memcpy(message + field->quantifier_offset, &(protobuf_c_boolean){true},
               sizeof(protobuf_c_boolean));
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        memcpy(message + field->offset, &(protobuf_c_boolean){value != 0},
               sizeof(protobuf_c_boolean));
    else if (field->type == PROTOBUF_C_TYPE_UINT32 || field->type == PROTOBUF_C_TYPE_INT64)
        put(field->type, message + field->offset, 0, value);
    else
        return false;
    return true;
}

/// Each field at most once, in the order of their numbers.
static bool read_fields(struct lh_reader in, const ProtobufCMessageDescriptor *type, void *message,
                        uint64_t *room)
{
    for (size_t i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        bool is_column = field->label == PROTOBUF_C_LABEL_REPEATED;
        uint64_t tag = field->id << 3 | (is_column ? PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED
                                                   : PROTOBUF_C_WIRE_TYPE_VARINT);
        size_t offset = in.offset;
        if (lh_reader_left(&in) && lh_pb_read_varint(&in) == tag) {
            if (!(is_column ? read_column(&in, field, message, &room)
                            : read_number(&in, field, message)))
                return false;
        } else if (field->label == PROTOBUF_C_LABEL_REQUIRED) {
            return false;
        } else {
            in.offset = offset;
        }
    }
    return !in.failed && !lh_reader_left(&in);
}

struct lh_error *lh_pb_unpack_columns(struct lh_arena *arena,
                                      const ProtobufCMessageDescriptor *type, struct lh_bytes bytes,
                                      void *message)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena attempt = lh_arena_with_limit(arena->limit_bytes);
    void *unpacked = lh_pb_new(&attempt, type);
    uint64_t *room = LH_NEW_UNSET(&attempt, uint64_t, bytes.len); // no number is under a byte
    if (!unpacked || !room || !read_fields(lh_reader_of(bytes), type, unpacked, room))
        return lh_pb_unpack(arena, type, bytes, message);
    lh_arena_absorb(arena, &attempt);
    memcpy(message, &unpacked, sizeof unpacked);
    return NULL;
}
