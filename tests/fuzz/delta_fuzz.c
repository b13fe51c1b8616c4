// The input is a body to replay after a fixed keyframe. It is also a list of (place, byte) edits to
// a good delta, which reaches the deep checks with no corpus. Whatever is accepted must also pass
// inspection and be a snapshot that can be written again. Our decoder of columns must agree with
// protobuf-c on all of it.
#include <stdlib.h>

#include "proto/delta.h"
#include "proto/delta.pb-c.h"
#include "proto/pb_columns.h"
#include "tests/fuzz/fuzz.h"

static void must(struct lh_error *err)
{
    if (err)
        abort();
}

static const struct lh_cohort cohorts[] = {{100, 1}, {0, 0}, {210, 2}, {90, 1}};
static const struct lh_row rows[] = {
    {.stack = 1, .live_bytes = 100, .samples = 1, .cohorts = cohorts, .cohort_count = 1},
    {.stack = 2, .live_bytes = 400, .samples = 4, .cohorts = cohorts, .cohort_count = 4},
    {.stack = 3, .live_bytes = 310, .samples = 3, .cohorts = cohorts, .cohort_count = 3},
    {.stack = 4, .live_bytes = 50, .live_count = 2, .inherited = {50, 1}},
    {.stack = 5, .live_bytes = 400, .kind = 1, .cohorts = cohorts, .cohort_count = 4},
};
static const struct lh_snapshot base = {.cohort_seconds = 1, .rows = rows, .row_count = 3};
static const struct lh_snapshot next = {
    .age_ms = 9, .cohort_seconds = 2, .rows = rows + 1, .row_count = 4};

static void compare_decoders(struct lh_arena *arena, struct lh_bytes body)
{
    ProtobufCMessage *ours, *theirs;
    struct lh_error *refusal = lh_pb_unpack(arena, &lh__delta__descriptor, body, &theirs);
    struct lh_error *err = lh_pb_unpack_columns(arena, &lh__delta__descriptor, body, &ours);
    if (!err != !refusal)
        abort();
    if (!err) {
        struct lh_bytes again[2];
        must(lh_pb_pack(arena, ours, &again[0]));
        must(lh_pb_pack(arena, theirs, &again[1]));
        if (again[0].len != again[1].len || memcmp(again[0].data, again[1].data, again[0].len) != 0)
            abort();
    }
    lh_error_free(err);
    lh_error_free(refusal);
}

static void try_body(struct lh_arena *arena, struct lh_bytes body)
{
    compare_decoders(arena, body);
    struct lh_replay *replay = lh_replay_create();
    struct lh_bytes written;
    must(lh_delta_encode(arena, NULL, &base, &written));
    must(lh_replay_apply(replay, written));
    struct lh_delta_summary summary;
    struct lh_error *inspection = lh_delta_inspect(arena, body, &summary);
    struct lh_error *err = lh_replay_apply(replay, body);
    if (!err) {
        struct lh_snapshot current;
        must(inspection);
        must(lh_replay_current(replay, arena, &current));
        must(lh_delta_encode(arena, NULL, &current, &written));
        must(lh_replay_apply(replay, written));
        if (summary.row_count != current.row_count)
            abort();
    }
    lh_error_free(err);
    lh_error_free(inspection);
    lh_replay_destroy(replay);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    try_body(&arena, (struct lh_bytes){data, size});
    struct lh_bytes edited;
    must(lh_delta_encode(&arena, &base, &next, &edited));
    for (size_t i = 0; i + 1 < size; i += 2)
        ((uint8_t *)edited.data)[data[i] % edited.len] = data[i + 1];
    try_body(&arena, edited);
    return 0;
}
