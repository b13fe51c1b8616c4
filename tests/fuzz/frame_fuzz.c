// A stream of frames, and the stack table of any report in it. The first byte sets how the stream
// is cut up.
#include "proto/frame.h"
#include "proto/stack.h"
#include "tests/fuzz/fuzz.h"

static void read_stacks(struct lh_message *message)
{
    const Lh__Envelope *envelope = message->envelope;
    if (envelope->body_case != LH__ENVELOPE__BODY_REPORT || !envelope->report->stacks)
        return;
    struct lh_raw_stack *stacks;
    struct lh_error *err = lh_stack_table_read(&message->arena, envelope->report->stacks, &stacks);
    for (size_t i = 0; !err && i < envelope->report->stacks->n_stacks; i++)
        lh_raw_stack_id(&stacks[i]);
    lh_error_free(err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct lh_frame_reader reader = {.max_bytes = LH_MAX_FRAME_BYTES};
    struct lh_error *err = NULL;
    for (size_t at = 1; !err && at < size;) {
        size_t wanted = lh_frame_reader_wants(&reader);
        struct lh_bytes piece = {data + at, LH_MIN(LH_MIN(wanted, size - at), data[0] + 1U)};
        struct lh_message *message;
        err = lh_frame_reader_feed(&reader, piece, &message);
        if (message)
            read_stacks(message);
        lh_message_destroy(message);
        at += piece.len;
    }
    lh_error_free(err);
    lh_frame_reader_deinit(&reader);
    return 0;
}
