#include "server/formats/read/pprof_fields.h"

#include <protobuf-c/protobuf-c.h>

enum { WIRE_TYPE_BITS = 3, VARINT_BITS = 7, VARINT_GOES_ON = 1 << VARINT_BITS, LAST_FIELD = 31 };

static uint64_t read_varint(struct lh_reader *in)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += VARINT_BITS) {
        uint8_t byte = lh_read_u8(in);
        value |= (uint64_t)(byte % VARINT_GOES_ON) << shift;
        if (byte < VARINT_GOES_ON)
            return value;
    }
    in->failed = true;
    return 0;
}

bool pprof_next_field(struct lh_reader *in, struct pprof_field *field)
{
    if (!lh_reader_left(in))
        return false;
    uint64_t tag = read_varint(in);
    *field = (struct pprof_field){.number = tag >> WIRE_TYPE_BITS};
    switch (tag % (1 << WIRE_TYPE_BITS)) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        field->value = read_varint(in);
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        field->value = lh_read_u64le(in);
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        field->value = lh_read_u32le(in);
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        field->has_bytes = true;
        field->bytes = lh_read_bytes(in, read_varint(in));
        break;
    default:
        in->failed = true;
    }
    in->failed |= !field->number;
    return !in->failed;
}

/// A name and a unit, and nothing else.
static bool is_column(struct lh_bytes bytes)
{
    struct lh_reader in = lh_reader_of(bytes);
    struct pprof_field name, unit;
    return pprof_next_field(&in, &name) && name.number == 1 && !name.has_bytes &&
           pprof_next_field(&in, &unit) && unit.number == 2 && !unit.has_bytes &&
           !lh_reader_left(&in);
}

bool pprof_is_profile(struct lh_bytes head)
{
    struct lh_reader in = lh_reader_of(head);
    for (struct pprof_field field; pprof_next_field(&in, &field) && field.number <= LAST_FIELD;)
        if (field.number == PPROF_COLUMN)
            return is_column(field.bytes);
    return false;
}
