#include <unistd.h>

#include "base/hash.h"
#include "tests/agent/control/inject/attaching.h"

#define PAGES(count) ((int64_t)(count)*sysconf(_SC_PAGESIZE))

#define assert_maps(subject, function, pieces, pages)                                              \
    do {                                                                                           \
        struct totals held_ = allocated_in((subject).ledger, function);                            \
        assert_int_equal(held_.count, pieces);                                                     \
        assert_int_equal(held_.bytes, PAGES(pages));                                               \
        assert_true(!held_.row || held_.row->kind == LH__KIND__MMAP);                              \
    } while (0)

static int64_t mapped_bytes(struct watched *subject)
{
    struct lh_snapshot snapshot = snapshot_of(subject->ledger);
    int64_t bytes = 0;
    for (size_t i = 0; i < snapshot.row_count; i++)
        if (snapshot.rows[i].kind == LH__KIND__MMAP)
            bytes += snapshot.rows[i].live_bytes;
    return bytes;
}

TEST(private_mappings_count_in_whole_pages_with_a_cohort)
{
    struct watched subject = watch("mapping_subject", NULL);
    step(&subject, "map 1");
    step(&subject, "map_file 30");
    assert_maps(subject, "map", 1, 1);
    assert_maps(subject, "map_file", 1, 30);
    const struct lh_row *row = allocated_in(subject.ledger, "map_file").row;
    assert_int_equal(row->cohorts[row->cohort_count - 1].bytes, PAGES(30));
    finish(&subject);
}

TEST(unmapping_a_part_trims_or_splits_a_range)
{
    struct watched subject = watch("mapping_subject", NULL);
    step(&subject, "map 100");
    step(&subject, "unmap 0 10");
    step(&subject, "unmap 90 10");
    assert_maps(subject, "map", 1, 80);
    step(&subject, "unmap 40 20");
    assert_maps(subject, "map", 2, 60);
    step(&subject, "unmap 30 40");
    assert_maps(subject, "map", 2, 40);
    assert_int_equal(allocated_in(subject.ledger, "map").freed_samples, 0);
    step(&subject, "unmap 10 80");
    assert_int_equal(mapped_bytes(&subject), 0);
    finish(&subject);
}

TEST(a_fixed_mapping_of_any_sort_replaces_what_it_covers)
{
    struct watched subject = watch("mapping_subject", NULL);
    step(&subject, "map 100");
    step(&subject, "map_over 10 10");
    step(&subject, "reserve_over 30 10");
    step(&subject, "share_over 50 10");
    step(&subject, "open_part 50 10");
    assert_maps(subject, "map", 4, 70);
    assert_maps(subject, "map_over", 1, 10);
    assert_int_equal(mapped_bytes(&subject), PAGES(80));
    finish(&subject);
}

TEST(a_reservation_counts_only_where_it_is_opened)
{
    struct watched subject = watch("mapping_subject", NULL);
    step(&subject, "reserve 4000000");
    assert_int_equal(mapped_bytes(&subject), 0);
    step(&subject, "open_part 100 50");
    step(&subject, "open_part 100 60");
    assert_maps(subject, "open_part", 2, 60);
    step(&subject, "seal_part 100 60");
    assert_maps(subject, "open_part", 2, 60);
    step(&subject, "close_part 90 30");
    assert_maps(subject, "open_part", 2, 40);
    step(&subject, "seal_part 80 90");
    assert_maps(subject, "seal_part", 2, 50);
    step(&subject, "unmap 0 4000000");
    assert_int_equal(mapped_bytes(&subject), 0);
    finish(&subject);
}

TEST(mremap_is_a_free_and_a_birth)
{
    struct watched subject = watch("mapping_subject", NULL);
    step(&subject, "map 10");
    step(&subject, "resize 10 5000");
    assert_maps(subject, "map", 0, 0);
    assert_maps(subject, "resize", 1, 5000);
    step(&subject, "resize 5000 100");
    step(&subject, "move_to 50 10");
    assert_maps(subject, "resize", 2, 80);
    assert_maps(subject, "move_to", 1, 10);
    step(&subject, "reserve 10");
    step(&subject, "resize 10 20");
    step(&subject, "open_part 15 5");
    assert_int_equal(mapped_bytes(&subject), PAGES(95));
    finish(&subject);
}

TEST(calls_that_fail_change_nothing)
{
    struct watched subject = watch("mapping_subject", NULL);
    step(&subject, "map 8");
    step(&subject, "fail 8");
    assert_maps(subject, "map", 1, 8);
    assert_int_equal(mapped_bytes(&subject), PAGES(8));
    finish(&subject);
}

TEST(random_calls_agree_with_a_table_of_pages)
{
    enum { SIZE = 600 };
    enum { RESERVED, SHARED, MAP_OVER, OPEN_PART, STATE_COUNT };
    static const char *const calls[] = {"reserve_over", "share_over", "map_over", "open_part",
                                        "close_part"};
    uint8_t states[SIZE] = {RESERVED};
    struct watched subject = watch("mapping_subject", NULL);
    step(&subject, test_text("reserve %d", SIZE));
    for (uint64_t round = 1; round <= 30; round++) {
        for (uint64_t i = 0; i < 50; i++) {
            uint64_t random = lh_hash_mix(round * 50 + i);
            size_t call = random % LH_COUNT(calls), pages = 1 + (random >> 8) % 12;
            size_t first = (random >> 16) % (SIZE - pages);
            child_write(&subject.child, test_text("%s %zu %zu\n", calls[call], first, pages));
            subject.step_count++;
            for (uint8_t *page = states + first; page < states + first + pages; page++)
                if (call < OPEN_PART || (call == OPEN_PART && *page == RESERVED))
                    *page = (uint8_t)call;
                else if (call > OPEN_PART && *page != SHARED)
                    *page = RESERVED;
        }
        step(&subject, "allocate 0");
        int64_t counts[STATE_COUNT] = {0};
        for (size_t i = 0; i < SIZE; i++)
            counts[states[i]]++;
        assert_int_equal(allocated_in(subject.ledger, "map_over").bytes, PAGES(counts[MAP_OVER]));
        assert_int_equal(allocated_in(subject.ledger, "open_part").bytes, PAGES(counts[OPEN_PART]));
    }
    finish(&subject);
}

/// Each of them maps memory while it holds its own lock, and before it is ready.
TEST(an_allocators_own_mappings_count_only_as_its_blocks)
{
    static const char *const allocators[] = {"", "libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                             "libmimalloc.so.2"};
    for (size_t i = 0; i < LH_COUNT(allocators); i++) {
        struct watched subject =
            watch("mapping_subject",
                  WORDS(EXACT, "TCMALLOC_SKIP_SBRK=1", test_text("LD_PRELOAD=%s", allocators[i])));
        step(&subject, "allocate 20 5000");
        step(&subject, "map 7");
        assert_holds(subject.ledger, "allocate", 20, PAGES(5000));
        assert_int_equal(mapped_bytes(&subject), PAGES(7));
        finish(&subject);
    }
}

TEST(an_address_that_another_thread_maps_at_once_keeps_its_new_range)
{
    struct watched subject = watch("mapping_subject", NULL);
    step(&subject, "in_threads 20000");
    assert_maps(subject, "keep_and_churn", 20000, 20000);
    assert_maps(subject, "churn", 0, 0);
    finish(&subject);
}

TEST(an_unmap_in_a_signal_handler_is_not_lost)
{
    struct watched subject = watch("mapping_subject", NULL);
    step(&subject, "map 1500");
    step(&subject, "unmap_in_handlers 1500");
    assert_int_equal(mapped_bytes(&subject), 0);
    finish(&subject);
}

TEST(more_unmaps_than_can_be_queued_are_counted_and_leave_no_false_leak)
{
    struct watched subject = watch("mapping_subject", WORDS(EXACT));
    for (int tries = 0; !status_of(subject.ledger).lost_samples; tries++) {
        assert_true(tries < 500);
        step(&subject, "map 1000");
        step(&subject, "unmap_in_one_handler 1000");
        assert_int_equal(mapped_bytes(&subject), 0);
    }
    finish(&subject);
}

TEST(a_child_keeps_inherited_ranges_apart_and_can_split_them)
{
    struct watched subject = watch("mapping_subject", NULL);
    step(&subject, "map 10");
    step(&subject, "fork_and_map 3");
    take_ledger(&subject);
    step(&subject, "unmap 4 2");
    assert_int_equal(allocated_in(subject.ledger, "map").inherited_bytes, PAGES(8));
    assert_maps(subject, "fork_and_map", 1, 3);
    finish(&subject);
}

TEST(after_an_attach_only_new_mappings_count)
{
    struct watched subject =
        start_unprobed("mapping_subject", WORDS("LD_PRELOAD=libjemalloc.so.2"), "reserve 100");
    attach_to(&subject, NULL);
    step(&subject, "open_part 0 10");
    step(&subject, "map_over 20 10");
    step(&subject, "unmap 15 10");
    step(&subject, "allocate 5 5000");
    assert_maps(subject, "map_over", 1, 5);
    assert_int_equal(mapped_bytes(&subject), PAGES(5));
    finish(&subject);
}

TEST(nothing_is_recorded_while_sampling_is_off)
{
    struct watched subject = watch("mapping_subject", WORDS("LEAKHOUND_SAMPLE_BYTES=0"));
    step(&subject, "map 10");
    step(&subject, "reserve 10");
    step(&subject, "open_part 0 5");
    assert_int_equal(mapped_bytes(&subject), 0);
    assert_int_equal(snapshot_of(subject.ledger).lost_samples, 0);
    finish(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(private_mappings_count_in_whole_pages_with_a_cohort),
        cmocka_unit_test(unmapping_a_part_trims_or_splits_a_range),
        cmocka_unit_test(a_fixed_mapping_of_any_sort_replaces_what_it_covers),
        cmocka_unit_test(a_reservation_counts_only_where_it_is_opened),
        cmocka_unit_test(mremap_is_a_free_and_a_birth),
        cmocka_unit_test(calls_that_fail_change_nothing),
        cmocka_unit_test(random_calls_agree_with_a_table_of_pages),
        cmocka_unit_test(an_allocators_own_mappings_count_only_as_its_blocks),
        cmocka_unit_test(an_address_that_another_thread_maps_at_once_keeps_its_new_range),
        cmocka_unit_test(an_unmap_in_a_signal_handler_is_not_lost),
        cmocka_unit_test(more_unmaps_than_can_be_queued_are_counted_and_leave_no_false_leak),
        cmocka_unit_test(a_child_keeps_inherited_ranges_apart_and_can_split_them),
        cmocka_unit_test(after_an_attach_only_new_mappings_count),
        cmocka_unit_test(nothing_is_recorded_while_sampling_is_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
