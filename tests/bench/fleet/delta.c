// The size of a steady delta, beside the gzipped pprof that other profilers send for each snapshot.
#include <stdio.h>
#include <zlib.h>

#include "tests/bench/fleet/heap.h"
#include "tests/bench/fleet/parts.h"
#include "tests/bench/fleet/pprof.h"
#include "tests/support/check.h"

enum { DELTAS = 60, LEAST_RATIO = 25 };

static size_t gzipped_pprof_bytes(const struct program *program, const struct heap *heap,
                                  bool with_names)
{
    enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS };
    LH_AUTO(lh_buffer_deinit)
    struct lh_buffer profile = pprof_write(program, heap_snapshot(heap), with_names);
    z_stream stream = {.next_in = profile.data,
                       .avail_in = (uInt)profile.len,
                       .next_out = LH_NEW(test_arena(), uint8_t, profile.len),
                       .avail_out = (uInt)profile.len};
    assert_int_equal(deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                                  MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY),
                     Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return stream.total_out;
}

static void assert_replays_to(struct lh_replay *replay, struct lh_bytes keyframe)
{
    struct lh_snapshot snapshot;
    struct lh_bytes again;
    assert_ok(lh_replay_current(replay, test_arena(), &snapshot));
    assert_int_equal(snapshot.row_count, HEAP_STACKS);
    assert_ok(lh_delta_encode(test_arena(), NULL, &snapshot, &again));
    assert_int_equal(again.len, keyframe.len);
    assert_memory_equal(again.data, keyframe.data, keyframe.len);
}

void delta_part(LH_UNUSED void **state)
{
    struct program *program;
    struct heap *heap = NULL;
    assert_ok(program_create(test_arena(), "shop", HEAP_PROGRAM_STACKS, &program));
    assert_ok(heap_create(&(struct heap_plan){program, 1, 3 * LH_DAY_MS, LH_MINUTE_MS, 2 * LH_MIB},
                          &heap));
    struct lh_replay *replay = lh_replay_create();
    struct heap_take take = {0};
    size_t delta_bytes = 0, frames = 0;
    for (int i = 0; i <= DELTAS; i++) {
        assert_ok(heap_take(heap, test_arena(), &take));
        assert_ok(lh_replay_apply(replay, i ? take.delta : take.keyframe));
        delta_bytes += take.delta.len;
    }
    assert_replays_to(replay, take.keyframe);
    lh_replay_destroy(replay);
    for (size_t i = 0; i < program->stack_count; i++)
        frames += program->stacks[i].depth;
    size_t named = gzipped_pprof_bytes(program, heap, true);
    size_t unnamed = gzipped_pprof_bytes(program, heap, false);
    heap_destroy(heap);

    double mean = (double)delta_bytes / DELTAS;
    printf("%d stacks of %zu frames on average, %.1f GiB\n", HEAP_STACKS,
           frames / program->stack_count, (double)take.live_bytes / LH_GIB);
    printf("  steady delta             %7.0f B\n", mean);
    printf("  keyframe                 %7zu B\n", take.keyframe.len);
    printf("  gzipped pprof            %7zu B, %.0f deltas (target: at least %d)\n", named,
           (double)named / mean, LEAST_RATIO);
    printf("  the same without names   %7zu B, %.0f deltas\n", unnamed, (double)unnamed / mean);
    assert_true(mean * LEAST_RATIO <= (double)named);
}
