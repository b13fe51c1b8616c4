// Stacks with no live samples make way for new ones.
#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/agent/probe/paths.h"
#include "tests/agent/probe/watched.h"

enum { KEPT_COUNT = 100, FIRST_KEPT = 900000 };

static struct watched watch_paths(void)
{
    return watch("paths_subject", WORDS("LEAKHOUND_SAMPLE_BYTES=32K"));
}

static int64_t ledger_bytes(const struct watched *subject)
{
    struct stat status;
    assert_int_equal(fstat(subject->ledger_fd, &status), 0);
    return status.st_size;
}

static int64_t private_bytes(const struct watched *subject)
{
    struct lh_bytes text;
    const char *path = test_text("/proc/%d/smaps_rollup", subject->child.pid);
    assert_ok(lh_file_read(test_arena(), path, LH_MIB, &text));
    const char *line = strstr((const char *)text.data, "\nAnonymous:");
    assert_non_null(line);
    return strtol(strchr(line, ':') + 1, NULL, 10) * LH_KIB;
}

static int64_t path_of(struct lh_raw_stack stack)
{
    int64_t path = 0;
    for (size_t i = 0; i < stack.depth; i++) {
        const char *function = function_at(stack.addresses[i]);
        if (lh_text_starts_with(function, "turn_"))
            path = path * 2 + lh_text_equal(function, "turn_left");
    }
    return path;
}

/// Checks that each marked block is under its own stack, and counts those of the main thread.
static int64_t check_marked_blocks(struct ledger_reader *ledger)
{
    struct lh_snapshot snapshot = snapshot_of(ledger);
    int64_t kept = 0;
    for (const struct lh_row *row = snapshot.rows; row < snapshot.rows + snapshot.row_count;
         row++) {
        struct lh_raw_stack stack;
        struct lh_error *error = ledger_read_stack(ledger, test_arena(), row->stack, &stack);
        if (error) { // it was in the snapshot before, and has gone since this one
            assert_fails(error, LH_UNAVAILABLE, "made way");
            continue;
        }
        if (!stack.depth || !lh_text_equal(function_at(stack.addresses[0]), "marked"))
            continue;
        // A writer that stops inside a row leaves it out by a sample, but never by part of one.
        assert_int_equal(row->live_bytes % (PATH_BASE_BYTES + path_of(stack)), 0);
        for (size_t i = 0; i < stack.depth; i++)
            kept += lh_text_equal(function_at(stack.addresses[i]), "keep") ? row->samples : 0;
    }
    assert_int_equal(snapshot.lost_samples, 0);
    return kept;
}

static void assert_stays_small(const char *churn, int count)
{
    struct watched subject = watch_paths();
    step(&subject, test_text("%s 0 1", churn));
    int64_t before = private_bytes(&subject);
    step(&subject, test_text("%s 0 %d", churn, count));
    assert_in_range(private_bytes(&subject) - before + ledger_bytes(&subject), 0, 448 * LH_KIB);
    assert_int_equal(status_of(subject.ledger).lost_samples, 0);
    finish(&subject);
}

TEST(freed_blocks_from_more_stacks_than_the_tables_hold_take_little_memory)
{
    assert_stays_small("churn", 250000);
}

TEST(so_do_reallocated_blocks_mappings_and_threads)
{
    assert_stays_small("churn_by_realloc", 5000);
    assert_stays_small("churn_mappings", 5000);
    emulator_cannot("keep its own memory for each thread out of the count");
    assert_stays_small("churn_threads", 3000);
}

TEST(a_deep_stack_with_a_live_sample_takes_about_a_hundred_bytes_of_the_ledger)
{
    struct watched subject = watch_paths();
    step(&subject, test_text("keep %d 1000", FIRST_KEPT));
    assert_int_equal(check_marked_blocks(subject.ledger), 1000);
    assert_in_range(ledger_bytes(&subject), 0, 128 * LH_KIB);
    finish(&subject);
}

TEST(a_program_linked_at_a_high_address_has_the_same_stacks)
{
    struct watched subject = watch("high_paths_subject", WORDS("LEAKHOUND_SAMPLE_BYTES=32K"));
    step(&subject, test_text("keep %d %d", FIRST_KEPT, KEPT_COUNT));
    assert_int_equal(check_marked_blocks(subject.ledger), KEPT_COUNT);
    finish(&subject);
}

TEST(what_is_live_keeps_its_stack_and_its_count_of_frees_up_to_a_kill)
{
    struct watched subject = watch_paths();
    step(&subject, "churn 0 2000");
    for (int round = 0; round < 3; round++) {
        step(&subject, test_text("release %d", round ? KEPT_COUNT : 0));
        step(&subject, test_text("keep %d %d", FIRST_KEPT, KEPT_COUNT));
    }
    step(&subject, "keep_others 77");
    step(&subject, "churn 0 100000");
    child_stop(&subject.child, SIGKILL);
    assert_int_equal(check_marked_blocks(subject.ledger), KEPT_COUNT);
    assert_int_equal(allocated_in(subject.ledger, "marked").freed_samples, 2 * KEPT_COUNT);
    assert_int_equal(path_of(stack_of(subject.ledger, allocated_in(subject.ledger, "map").row)),
                     77);
    assert_int_equal(
        path_of(stack_of(subject.ledger, allocated_in(subject.ledger, "start_thread").row)), 77);
}

TEST(a_busy_stack_that_returns_has_its_id_and_its_count_of_frees_and_a_new_one_has_none)
{
    struct watched subject = watch_paths();
    for (int i = 0; i < 50; i++)
        step(&subject, "keep 5 1");
    uint64_t id = allocated_in(subject.ledger, "marked").row->stack;
    step(&subject, "release 50");
    step(&subject, "churn 0 50000");
    ledger_drop_copies(subject.ledger);
    assert_fails(ledger_read_stack(subject.ledger, test_arena(), id, &(struct lh_raw_stack){0}),
                 LH_UNAVAILABLE, "made way");
    step(&subject, "keep 5 1");
    assert_int_equal(allocated_in(subject.ledger, "marked").row->stack, id);
    step(&subject, test_text("keep %d %d", FIRST_KEPT, KEPT_COUNT));
    assert_int_equal(allocated_in(subject.ledger, "marked").freed_samples, 50);
    finish(&subject);
}

TEST(a_forked_child_keeps_inherited_stacks_and_counts_no_free_of_its_parents)
{
    struct watched subject = watch_paths();
    step(&subject, "keep 5 1");
    step(&subject, "release 1");
    step(&subject, test_text("keep %d %d", FIRST_KEPT, KEPT_COUNT));
    step(&subject, "churn 0 2000");
    step(&subject, "hand_over");
    step(&subject, "churn 0 5000");
    step(&subject, "keep 5 1");
    struct ledger_reader *parent = subject.ledger, *child = take_ledger(&subject);
    assert_int_equal(check_marked_blocks(parent), KEPT_COUNT);
    assert_int_equal(check_marked_blocks(child), KEPT_COUNT + 1);
    assert_int_equal(allocated_in(child, "marked").freed_samples, 0);
    finish(&subject);
}

TEST(no_row_is_under_the_wrong_stack_while_threads_race_the_reader_and_forks)
{
    struct watched subject = watch_paths();
    step(&subject, test_text("keep %d 10", FIRST_KEPT));
    step(&subject, "start_wandering");
    for (int left = test_rounds(1000, 20000); left; left--)
        assert_int_equal(check_marked_blocks(subject.ledger), 10);
    for (int left = test_rounds(2, 100); left; left--)
        step(&subject, "churn_in_children 20 1000");
    step(&subject, "stop_wandering");
    assert_int_equal(check_marked_blocks(subject.ledger), 10);
    assert_int_equal(allocated_in(subject.ledger, "marked").samples, 10);
    finish(&subject);
}

TEST(stacks_that_exact_mode_has_seen_outlast_a_time_of_sampling)
{
    struct watched subject = watch_paths();
    step(&subject, "keep 0 200");
    step(&subject, "release 200");
    for (int round = 0; round < 2; round++) {
        assert_ok(ledger_write_order(subject.ledger, &(struct ledger_order){.sample_bytes = 1}));
        step(&subject, "churn 0 2");
        step(&subject, "keep 0 400");
        assert_int_equal(check_marked_blocks(subject.ledger), 400);
        step(&subject, "release 400");
        assert_ok(
            ledger_write_order(subject.ledger, &(struct ledger_order){.sample_bytes = 32 << 10}));
        step(&subject, "churn 1000 5000");
    }
    finish(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(freed_blocks_from_more_stacks_than_the_tables_hold_take_little_memory),
        cmocka_unit_test(so_do_reallocated_blocks_mappings_and_threads),
        cmocka_unit_test(a_deep_stack_with_a_live_sample_takes_about_a_hundred_bytes_of_the_ledger),
        cmocka_unit_test(a_program_linked_at_a_high_address_has_the_same_stacks),
        cmocka_unit_test(what_is_live_keeps_its_stack_and_its_count_of_frees_up_to_a_kill),
        cmocka_unit_test(
            a_busy_stack_that_returns_has_its_id_and_its_count_of_frees_and_a_new_one_has_none),
        cmocka_unit_test(a_forked_child_keeps_inherited_stacks_and_counts_no_free_of_its_parents),
        cmocka_unit_test(no_row_is_under_the_wrong_stack_while_threads_race_the_reader_and_forks),
        cmocka_unit_test(stacks_that_exact_mode_has_seen_outlast_a_time_of_sampling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
