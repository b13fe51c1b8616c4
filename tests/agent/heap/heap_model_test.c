// Scans of made-up heaps: other versions of glibc, and damage that is hard to come by.
#include "agent/heap/blocks.h"
#include "agent/heap/scan.h"
#include "base/hash.h"
#include "tests/agent/heap/model_heap.h"
#include "tests/support/check.h"

static struct model_heap model;

static const Lh__HeapScan *scan_model(void)
{
    Lh__HeapScan *scan = NULL;
    assert_ok(
        heap_scan(test_arena(), &model.core, (struct scan_options){.most_stacks = 10}, &scan));
    return scan;
}

TEST(each_layout_of_arenas_and_caches_is_read)
{
    for (enum model_glibc glibc = 0; glibc < MODEL_GLIBCS; glibc++) {
        model_heap_init(&model, glibc);
        const Lh__HeapScan *scan = scan_model();
        assert_false(scan->partial);
        assert_int_equal(scan->holdings->live_count, MODEL_LIVE_BLOCKS);
        assert_int_equal(scan->holdings->lost_count, MODEL_LOST_BLOCKS);
        assert_int_equal(scan->holdings->n_groups, 1);
        assert_int_equal(scan->holdings->groups[0]->lost_count, 1);
    }
}

TEST(a_sample_stands_for_no_more_blocks_than_the_heap_is_known_to_have)
{
    model_heap_init(&model, MODEL_GLIBC_2_36);
    assert_int_equal(scan_model()->holdings->groups[0]->live_bytes, 50);
    *model_word(&model, model.cached_block - 8) = 0;
    assert_int_equal(scan_model()->holdings->groups[0]->live_bytes,
                     4121); // 50 / (1 - e^(-50/4096))
}

TEST(a_mapped_chunk_that_glibc_does_not_count_is_a_root_and_no_block)
{
    model_heap_init(&model, MODEL_GLIBC_2_36);
    *model_word(&model, model_address(MODEL_MAPPED) + 64) = model.second_chunk + 16 + 48;
    assert_int_equal(scan_model()->holdings->lost_count, MODEL_LOST_BLOCKS);
    *model_word(&model, model.mapped_bytes_at) = 0;
    const Lh__HeapScan *scan = scan_model();
    assert_int_equal(scan->holdings->live_count, MODEL_LIVE_BLOCKS - 1);
    assert_int_equal(scan->holdings->groups[0]->lost_bytes, 0);
    assert_contains(scan->notes[0], "Up to 16 KiB of large blocks may be missing");
}

TEST(the_rest_of_a_modules_last_page_holds)
{
    model_heap_init(&model, MODEL_GLIBC_2_36);
    model.modules[0].end = model.modules[0].data_end -= 1024;
    *model_word(&model, model.modules[0].end + 512) = model.second_chunk + 16 + 48;
    assert_int_equal(scan_model()->holdings->lost_count, MODEL_LOST_BLOCKS - 1);
}

TEST(an_unaligned_pointer_holds_only_in_generated_code)
{
    for (size_t shift = 1; shift < sizeof(uint64_t); shift++) {
        model_heap_init(&model, MODEL_GLIBC_2_36);
        uint64_t lost = model.second_chunk + 16 + 48;
        uint8_t *code = (uint8_t *)model_word(&model, model_address(MODEL_THREAD) + 8192);
        memcpy(code + shift, &lost, sizeof lost);
        assert_int_equal(scan_model()->holdings->lost_count, MODEL_LOST_BLOCKS);
        model.regions[MODEL_THREAD].is_code = true;
        assert_int_equal(scan_model()->holdings->lost_count, MODEL_LOST_BLOCKS - 1);
    }
}

TEST(a_cache_that_loops_ends)
{
    model_heap_init(&model, MODEL_GLIBC_2_28);
    *model_word(&model, model.cached_block) = model.cached_block;
    assert_int_equal(scan_model()->holdings->live_count, MODEL_LIVE_BLOCKS);
}

TEST(what_follows_a_bad_size_holds_what_it_points_to)
{
    static const uint64_t sizes[] = {0, 17, 41, UINT64_MAX - 6, 1 << 20, 48 | 2};
    for (size_t i = 0; i < LH_COUNT(sizes); i++) {
        model_heap_init(&model, MODEL_GLIBC_2_36);
        *model_word(&model, model.second_chunk + 8) = sizes[i];
        const Lh__HeapScan *scan = scan_model();
        assert_true(scan->partial);
        assert_false(scan->losses_unsure);
        assert_int_equal(scan->holdings->groups[0]->lost_bytes, 0);
    }
}

TEST(with_memory_missing_no_loss_is_sure)
{
    model_heap_init(&model, MODEL_GLIBC_2_36);
    model.core.missing_bytes = 4096;
    const Lh__HeapScan *scan = scan_model();
    assert_true(scan->partial && scan->losses_unsure);
    assert_contains(scan->notes[0], "may hold what seems lost");
}

TEST(only_the_live_part_of_a_stack_holds)
{
    model_heap_init(&model, MODEL_GLIBC_2_36);
    uint64_t lost = model.second_chunk + 16 + 48;
    *model_word(&model, model.thread.stack_pointer - 136) = lost;
    assert_int_equal(scan_model()->holdings->lost_count, MODEL_LOST_BLOCKS);
    *model_word(&model, model.thread.stack_pointer - 128) = lost;
    assert_int_equal(scan_model()->holdings->lost_count, MODEL_LOST_BLOCKS - 1);
}

TEST(many_threads_on_one_stack_are_refused)
{
    model_heap_init(&model, MODEL_GLIBC_2_36);
    static struct core_thread threads[1000];
    for (size_t i = 0; i < LH_COUNT(threads); i++)
        threads[i] = model.thread;
    model.core.threads = threads;
    model.core.thread_count = LH_COUNT(threads);
    assert_fails(
        heap_scan(test_arena(), &model.core, (struct scan_options){0}, &(Lh__HeapScan *){NULL}),
        LH_MALFORMED, "the same memory");
}

TEST(the_finder_agrees_with_a_search_of_every_block)
{
    LH_AUTO(blocks_deinit) block_list blocks = {0};
    uint64_t end = 4096;
    for (uint64_t i = 0; i < 500; i++) {
        uint64_t gap = lh_hash_mix(i) % (i % 7 ? 3 : 1 << 20) * 8;
        uint64_t bytes = lh_hash_mix(~i) % (i % 11 ? 64 : 1 << 20);
        assert_true(LH_PUSH(NULL, &blocks, (struct block){end + gap, bytes, 0}));
        end = block_end(blocks.items[i]);
    }
    LH_AUTO(block_finder_deinit) struct block_finder finder = {0};
    assert_ok(block_finder_init(&finder, &blocks));
    for (size_t i = 0; i < 5 * blocks.count; i++) {
        struct block near = blocks.items[i / 5];
        uint64_t tries[] = {near.start - 1, near.start, near.start + near.bytes / 2,
                            block_end(near) - 1, block_end(near)};
        uint32_t wanted = GRAPH_NONE;
        for (uint32_t at = 0; at < blocks.count; at++)
            if (tries[i % 5] >= blocks.items[at].start &&
                tries[i % 5] < block_end(blocks.items[at]))
                wanted = at;
        assert_int_equal(block_finder_target(&finder, tries[i % 5]), wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layout_of_arenas_and_caches_is_read),
        cmocka_unit_test(a_sample_stands_for_no_more_blocks_than_the_heap_is_known_to_have),
        cmocka_unit_test(a_mapped_chunk_that_glibc_does_not_count_is_a_root_and_no_block),
        cmocka_unit_test(the_rest_of_a_modules_last_page_holds),
        cmocka_unit_test(an_unaligned_pointer_holds_only_in_generated_code),
        cmocka_unit_test(a_cache_that_loops_ends),
        cmocka_unit_test(what_follows_a_bad_size_holds_what_it_points_to),
        cmocka_unit_test(with_memory_missing_no_loss_is_sure),
        cmocka_unit_test(only_the_live_part_of_a_stack_holds),
        cmocka_unit_test(many_threads_on_one_stack_are_refused),
        cmocka_unit_test(the_finder_agrees_with_a_search_of_every_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
