// protobuf-c on arenas and with our errors.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"
#include "proto/wire.pb-c.h"

/// An initialised message, or NULL.
LH_MUST_USE void *lh_pb_new(struct lh_arena *arena, const ProtobufCMessageDescriptor *type);

/// Sets an optional number, flag or enum.
#define LH_PB_SET(message, field, value) ((message)->has_##field = 1, (message)->field = (value))

/// Appends to a repeated field that only this macro has filled. False if there is no memory.
#define LH_PB_ADD(arena, message, field, value)                                                    \
    ({                                                                                             \
        void *items_ = lh_pb_make_room(arena, (message)->field, (message)->n_##field,              \
                                       sizeof *(message)->field);                                  \
        if (items_) {                                                                              \
            (message)->field = items_;                                                             \
            (message)->field[(message)->n_##field++] = (value);                                    \
        }                                                                                          \
        items_ != NULL;                                                                            \
    })

/// For LH_PB_ADD. The capacity is implied: the next power of two.
void *lh_pb_make_room(struct lh_arena *arena, void *items, size_t count, size_t item_size);

/// Appends a formatted sentence to a repeated string field, such as `notes`.
#define LH_PB_SAY(arena, message, field, ...)                                                      \
    ({                                                                                             \
        char *said_ = lh_arena_printf(arena, __VA_ARGS__);                                         \
        said_ != NULL &&LH_PB_ADD(arena, message, field, said_);                                   \
    })

LH_MUST_USE struct lh_error *lh_pb_pack(struct lh_arena *arena, const ProtobufCMessage *message,
                                        struct lh_bytes *bytes);

/// Packed messages of one type, joined, are one that has the fields of them all. These two build a
/// large message so, without its unpacked form, which may take several times the memory.
void lh_pb_append(struct lh_buffer *out, const ProtobufCMessage *message);
/// Begins field `number`, a message whose `len` bytes are to follow.
void lh_pb_begin_field(struct lh_buffer *out, uint32_t number, size_t len);

/// The packed Report in an Envelope that this program packed. False if it holds anything else.
bool lh_envelope_report(struct lh_bytes envelope, struct lh_bytes *report);

/// An arena to unpack this many bytes from outside into. Its limit holds any honest message.
struct lh_arena lh_pb_arena_for(size_t packed_bytes);

/// `message` points to the pointer to set. Give bytes from outside an arena with a limit: a few
/// can unpack to very many. Enums, strings and the lengths of columns are still unchecked.
LH_MUST_USE struct lh_error *lh_pb_unpack(struct lh_arena *arena,
                                          const ProtobufCMessageDescriptor *type,
                                          struct lh_bytes bytes, void *message);

/// A deep copy. `copy` points to the pointer to set.
LH_MUST_USE struct lh_error *lh_pb_copy(struct lh_arena *arena, const ProtobufCMessage *message,
                                        void *copy);

/// A value's name in lower case, as people and JSON have it; "unknown" if the type has none.
struct lh_enum_name {
    char text[32];
};
struct lh_enum_name lh_pb_enum_name(const ProtobufCEnumDescriptor *type, int value);

/// The reverse. The error is LH_USAGE and lists the names.
LH_MUST_USE struct lh_error *lh_pb_enum_parse(const ProtobufCEnumDescriptor *type, const char *name,
                                              int *value);

static inline struct lh_bytes lh_bytes_of_pb(ProtobufCBinaryData data)
{
    return (struct lh_bytes){data.data, data.len};
}

static inline ProtobufCBinaryData lh_pb_of_bytes(struct lh_bytes bytes)
{
    return (ProtobufCBinaryData){.len = bytes.len, .data = (uint8_t *)bytes.data};
}

/// Borrows the error's message.
Lh__Failure lh_failure_of_error(const struct lh_error *error);
LH_MUST_USE struct lh_error *lh_error_of_failure(const Lh__Failure *failure);
