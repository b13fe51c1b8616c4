// A scan from a node, as the server checks it and makes a reply of it.
#include "base/reader.h"
#include "server/analysis/why/check.h"
#include "server/analysis/why/why.h"
#include "tests/fuzz/fuzz.h"

/// Mostly small, so that indexes are often in range.
static uint64_t read_number(struct lh_reader *in)
{
    uint8_t byte = lh_read_u8(in);
    return byte < 128 ? byte % 4 : UINT64_C(1) << byte % 64;
}

static void append_varint(struct lh_buffer *packed, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        lh_buffer_append(packed, &(uint8_t){(uint8_t)(number | 0x80)}, 1);
    lh_buffer_append(packed, &(uint8_t){(uint8_t)number}, 1);
}

/// Random bytes almost never unpack to a message with so many required fields, so they choose the
/// values of one instead.
static struct lh_error *make_up(struct lh_reader *in, const ProtobufCMessageDescriptor *type,
                                struct lh_buffer *packed)
{
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        unsigned count = 1;
        if (field->label != PROTOBUF_C_LABEL_REQUIRED)
            count = lh_read_u8(in) % (field->label == PROTOBUF_C_LABEL_REPEATED ? 5 : 2);
        while (count--) {
            LH_AUTO(lh_buffer_deinit) struct lh_buffer value = {0};
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                LH_TRY(make_up(in, field->descriptor, &value));
            if (field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING) {
                lh_pb_begin_field(packed, field->id, value.len);
                lh_buffer_append(packed, value.data, value.len);
            } else {
                append_varint(packed, field->id << 3);
                append_varint(packed, read_number(in));
            }
        }
    }
    return lh_buffer_error(packed);
}

static struct lh_error *answer(struct lh_arena *arena, struct lh_reader in)
{
    static const struct lh_frame frames[] = {{.function = "vtable for A", .module = "a"},
                                             {.module = "a", .offset = 8},
                                             {.function = "main", .line = 1},
                                             {0}};
    LH_AUTO(lh_buffer_deinit) struct lh_buffer packed = {0};
    LH_TRY(make_up(&in, &lh__heap_scan__descriptor, &packed));
    Lh__HeapScan *scan;
    LH_TRY(lh_pb_unpack(arena, &lh__heap_scan__descriptor, lh_buffer_bytes(&packed), &scan));
    LH_TRY(scan_check(scan));
    struct lh_stack *stacks = LH_NEW(arena, struct lh_stack, scan->stacks->n_stacks);
    LH_TRY_ALLOC(stacks);
    for (uint32_t i = 0; i < scan->stacks->n_stacks; i++)
        stacks[i] = (struct lh_stack){.frames = frames + i % 3, .depth = (i + 1) % 4 % 3};
    struct named_scan named = {.scan = scan, .stacks = stacks};
    if (scan_is_managed(scan))
        LH_TRY(why_name_types(arena, NULL, &named));
    Lh__WhyReply *reply;
    return why_compute(arena, &named, (struct why_wish){.limit = 2}, &reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    lh_error_free(answer(&arena, lh_reader_of((struct lh_bytes){data, size})));
    return 0;
}
