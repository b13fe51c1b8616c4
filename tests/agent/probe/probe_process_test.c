#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/probe/ledger.h"
#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "tests/agent/probe/watched.h"

static struct watched watch_true(const char *const *environment)
{
    struct watched program =
        watch_command(WORDS("true"), (struct child_options){.environment = environment});
    finish(&program);
    return program;
}

static void order(struct watched *subject, struct ledger_order given)
{
    assert_ok(ledger_write_order(subject->ledger, &given));
}

TEST(a_program_that_ends_at_once_is_seen_and_marks_its_exit)
{
    int64_t before_unix_ms = lh_now_unix_ms();
    struct watched program = watch_true(WORDS("LEAKHOUND_SERVICE=shop", "LEAKHOUND_VERSION=2.4"));
    const struct ledger_identity *identity = ledger_identity(program.ledger);
    assert_int_equal(identity->pid, program.child.pid);
    assert_int_equal(identity->addressee, program.addressee);
    assert_string_equal(identity->service, "shop");
    assert_string_equal(identity->version, "2.4");
    assert_string_equal(identity->command, "true");
    assert_in_range(identity->observed_since_unix_ms, before_unix_ms, lh_now_unix_ms());
    assert_true(status_of(program.ledger).exited);
    assert_true(snapshot_of(program.ledger).final);
}

TEST(a_service_is_empty_by_default_and_cut_if_it_is_long)
{
    assert_string_equal(ledger_identity(watch_true(WORDS("LEAKHOUND_SERVICE")).ledger)->service,
                        "");
    struct watched program = watch_true(WORDS(test_text("LEAKHOUND_SERVICE=%0500d", 0)));
    assert_int_equal(strlen(ledger_identity(program.ledger)->service), 127);
}

TEST(the_mean_is_read_as_people_type_it_and_nonsense_gives_the_default)
{
    static const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {{"0", 0},
                 {"4096", 4096},
                 {"64k", 65536},
                 {"2MiB", 2 << 20},
                 {"", 512 << 10},
                 {"-1", 512 << 10},
                 {"1.5M", 512 << 10},
                 {"99999999999999999999G", 1 << 30}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        const char *setting = test_text("LEAKHOUND_SAMPLE_BYTES=%s", cases[i].text);
        assert_int_equal(status_of(watch_true(WORDS(setting)).ledger).sample_bytes, cases[i].bytes);
    }
}

TEST(a_relative_home_addresses_the_agent_of_its_absolute_path)
{
    const char *script = "cd \"$LEAKHOUND_AGENT\" && unset LEAKHOUND_AGENT && "
                         "LEAKHOUND_HOME=./ exec env true";
    struct watched shell = watch_command(WORDS("sh", "-c", script), (struct child_options){0});
    uint64_t first_instance = ledger_identity(shell.ledger)->instance;
    while (strcmp(ledger_identity(take_ledger(&shell))->command, "true") != 0)
        continue;
    assert_int_equal(ledger_identity(shell.ledger)->pid, shell.child.pid);
    assert_int_not_equal(ledger_identity(shell.ledger)->instance, first_instance);
    finish(&shell);
}

TEST(a_process_of_another_user_offers_its_ledger_to_root)
{
    if (geteuid() != 0)
        skip();
    struct watched program = watch_command(
        WORDS("id", "-u"), (struct child_options){.environment = WORDS(EXACT), .as_nobody = true});
    finish(&program);
    assert_string_equal(child_output(&program.child), "65534\n");
    assert_true(snapshot_of(program.ledger).row_count > 0);
}

static void check_fork(const char *hand_over)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    struct ledger_reader *parent = subject.ledger;
    step(&subject, "keep 100 64");
    step(&subject, "release 10");
    step(&subject, hand_over);
    step(&subject, "release 30");
    step(&subject, "keep 5 64");
    struct ledger_reader *child = take_ledger(&subject);
    assert_int_not_equal(ledger_identity(child)->instance, ledger_identity(parent)->instance);
    assert_int_not_equal(ledger_identity(child)->pid, ledger_identity(parent)->pid);
    assert_holds(child, "keep", 65, 64);
    assert_int_equal(allocated_in(child, "keep").inherited_bytes, 60 * 64);
    assert_int_equal(allocated_in(child, "keep").freed_samples, 0);
    finish(&subject);
    assert_holds(parent, "keep", 90, 64);
    assert_int_equal(allocated_in(parent, "keep").inherited_bytes, 0);
    assert_false(status_of(parent).superseded);
}

TEST(a_forked_child_has_its_own_ledger_with_inherited_blocks_apart)
{
    check_fork("hand_over");
}

TEST(so_has_a_child_for_which_no_fork_handler_ran)
{
    emulator_cannot("wipe a page on fork");
    check_fork("hand_over 1");
}

TEST(a_child_has_no_ledger_before_its_first_sample)
{
    struct watched subject = watch("process_subject", NULL);
    step(&subject, "keep 2 30000000");
    step(&subject, "hand_over");
    step(&subject, "release 1");
    step(&subject, "check_has_no_ledger");
    assert_false(has_offer(&subject));
    step(&subject, "churn 1 30000000");
    assert_int_equal(allocated_in(take_ledger(&subject), "keep").inherited_bytes, 30000000);
    finish(&subject);
}

TEST(forking_while_other_threads_are_sampled_neither_hangs_nor_spoils_the_parent)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "keep 10 64");
    step(&subject, "fork_among_threads 100 64");
    assert_holds(subject.ledger, "keep", 10, 64);
    assert_holds(subject.ledger, "churn", 0, 0);
    finish(&subject);
}

TEST(the_child_of_a_vfork_leaves_its_parents_ledger_in_place)
{
    emulator_cannot("share memory with the child of a vfork");
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "allocate_after_vfork 10 8");
    step(&subject, "keep 3 64");
    assert_holds(subject.ledger, "keep", 3, 64);
    assert_false(has_offer(&subject));
    finish(&subject);
}

TEST(signal_handlers_that_allocate_and_fork_neither_hang_nor_lose_a_free)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "allocate_in_handler 3000 30");
    assert_holds(subject.ledger, "on_timer", 0, 0);
    assert_holds(subject.ledger, "churn", 0, 0);
    // Most of the time is spent inside the probe, where a handler's blocks cannot be recorded.
    assert_in_range(status_of(subject.ledger).lost_samples, 1, 3000);
    finish(&subject);
}

TEST(more_frees_than_can_be_queued_while_the_lock_is_held_are_not_lost)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "keep 7 64");
    // A lost sample shows that a handler has interrupted the probe.
    for (int tries = 0; !status_of(subject.ledger).lost_samples; tries++) {
        assert_true(tries < 500);
        step(&subject, "release_in_handler 1 20000");
        assert_holds(subject.ledger, "keep", 7, 64);
    }
    assert_int_equal(status_of(subject.ledger).lost_samples, 1);
    finish(&subject);
}

TEST(a_full_table_of_blocks_drops_samples_counts_them_and_loses_no_free)
{
    emulator_cannot("limit a program's address space");
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "keep 10 64");
    step(&subject, "exhaust_address_space 20000000");
    step(&subject, "keep 100000 64");
    int64_t lost = status_of(subject.ledger).lost_samples;
    assert_in_range(lost, 1, 100000);
    assert_holds(subject.ledger, "keep", 100010 - lost, 64);
    step(&subject, "release 100003");
    assert_holds(subject.ledger, "keep", 7, 64);
    step(&subject, "keep 5 64");
    assert_holds(subject.ledger, "keep", 12, 64);
    assert_int_equal(status_of(subject.ledger).lost_samples, lost);
    finish(&subject);
}

TEST(no_hook_is_a_cancellation_point)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "cancel 10");
    assert_holds(take_ledger(&subject), "branch", 1024, 16);
    finish(&subject);
}

static bool offers_after(struct watched *subject, const char *line)
{
    step(subject, line);
    return has_offer(subject);
}

TEST(a_daemon_that_closes_its_descriptors_publishes_the_same_instance_anew)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    struct ledger_reader *first = subject.ledger;
    step(&subject, "keep 100 64");
    step(&subject, "release 10");
    step(&subject, "close_all");
    wait_until(offers_after(&subject, "churn 1 64"));
    struct ledger_reader *second = take_ledger(&subject);
    assert_int_equal(ledger_identity(second)->instance, ledger_identity(first)->instance);
    assert_int_equal(ledger_identity(second)->generation, ledger_identity(first)->generation + 1);
    assert_true(status_of(first).superseded);
    assert_holds(second, "keep", 90, 64);
    assert_int_equal(allocated_in(second, "keep").freed_samples, 10);
    assert_int_equal(allocated_in(second, "keep").row->stack,
                     allocated_in(first, "keep").row->stack);
    finish(&subject);
    assert_true(status_of(second).exited);
}

TEST(a_descriptor_that_the_program_has_reused_is_left_alone)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "take_descriptor 10 8");
    assert_holds(take_ledger(&subject), "branch", 1024, 8);
    finish(&subject);
}

TEST(with_no_descriptor_to_be_had_the_ledger_catches_up_later)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "close_all");
    step(&subject, "limit_descriptors 3");
    step(&subject, "branch 10 8");
    assert_false(has_offer(&subject));
    step(&subject, "limit_descriptors 64");
    wait_until(offers_after(&subject, "churn 1 64"));
    assert_holds(take_ledger(&subject), "branch", 1024, 8);
    finish(&subject);
}

TEST(a_ledger_that_may_not_grow_counts_what_it_drops)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "keep 10 64");
    step(&subject, "limit_file_size 50000");
    step(&subject, "branch 11 8");
    step(&subject, "release 4");
    int64_t lost = status_of(subject.ledger).lost_samples;
    assert_in_range(lost, 1, 2047);
    assert_holds(subject.ledger, "branch", 2048 - lost, 8);
    assert_holds(subject.ledger, "keep", 6, 64);
    finish(&subject);
}

TEST(stacks_beyond_number_are_cut_short_and_not_lost)
{
    emulator_is_slow_at_this();
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "branch 18 8");
    struct lh_snapshot snapshot = snapshot_of(subject.ledger);
    int64_t count = 0;
    for (size_t i = 0; i < snapshot.row_count; i++)
        count += snapshot.rows[i].live_bytes == 8 * snapshot.rows[i].live_count
                     ? snapshot.rows[i].live_count
                     : 0;
    assert_int_equal(count, 1 << 18);
    assert_in_range(snapshot.row_count, 1 << 16, LEDGER_MAX_STACKS);
    assert_int_equal(snapshot.lost_samples, 0);
    finish(&subject);
}

TEST(a_new_mean_holds_from_the_next_sample_and_old_blocks_keep_their_weight)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "keep 100 1000");
    order(&subject, (struct ledger_order){.sample_bytes = 65536});
    step(&subject, "keep 40000 1000");
    assert_int_equal(status_of(subject.ledger).sample_bytes, 65536);
    assert_estimates(allocated_in(subject.ledger, "keep").bytes, 40100000, 65536);
    assert_in_range(allocated_in(subject.ledger, "keep").samples, 400, 1000);
    order(&subject, (struct ledger_order){.sample_bytes = 1});
    step(&subject, "churn 1 30000000");
    step(&subject, "release 40000");
    step(&subject, "keep 1 1000");
    assert_holds(subject.ledger, "keep", 101, 1000);
    finish(&subject);
}

TEST(when_off_it_still_honours_frees_and_wakes_for_orders)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "keep 100 64");
    order(&subject, (struct ledger_order){.sample_bytes = 0});
    step(&subject, "churn 1 64");
    step(&subject, "release 40");
    step(&subject, "keep 40 1000000");
    assert_int_equal(status_of(subject.ledger).sample_bytes, 0);
    assert_holds(subject.ledger, "keep", 60, 64);
    order(&subject, (struct ledger_order){.sample_bytes = 1});
    step(&subject, "churn 17 1048576");
    step(&subject, "keep 1 64");
    assert_holds(subject.ledger, "keep", 61, 64);
    finish(&subject);
}

static int64_t mean_after_a_sample(struct watched *subject)
{
    step(subject, "churn 1 30000000");
    return status_of(subject->ledger).sample_bytes;
}

TEST(the_probe_enforces_a_deadline_and_clamps_absurd_orders)
{
    struct watched subject = watch("process_subject", NULL);
    order(&subject, (struct ledger_order){1, lh_now_boot_ms() + LH_HOUR_MS, 4096});
    assert_int_equal(mean_after_a_sample(&subject), 1);
    order(&subject, (struct ledger_order){1, lh_now_boot_ms() + 100, 4096});
    wait_until(mean_after_a_sample(&subject) == 4096);
    order(&subject, (struct ledger_order){.sample_bytes = -5});
    assert_int_equal(mean_after_a_sample(&subject), 0);
    order(&subject, (struct ledger_order){.sample_bytes = INT64_MAX});
    assert_int_equal(mean_after_a_sample(&subject), LEDGER_MAX_SAMPLE_BYTES);
    finish(&subject);
}

static int open_ledger_through_proc(pid_t pid)
{
    for (int fd = 0; fd < 1024; fd++) {
        const char *path = test_text("/proc/%d/fd/%d", pid, fd);
        char target[64] = "";
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, RENDEZVOUS_LEDGER_NAME))
            return open(path, O_RDWR | O_CLOEXEC);
    }
    return -1;
}

TEST(nothing_that_is_done_to_the_ledger_hurts_the_program)
{
    struct watched subject = watch("process_subject", WORDS(EXACT));
    step(&subject, "keep 100 64");
    LH_AUTO(lh_close) int fd = open_ledger_through_proc(subject.child.pid);
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    assert_int_equal(ftruncate(fd, 0), -1);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW), -1);
    for (off_t at = 0; at < status.st_size; at += 8)
        assert_int_equal(pwrite(fd, &(uint64_t){lh_hash_mix((uint64_t)at) | 1}, 8, at), 8);
    step(&subject, "release 100");
    step(&subject, "branch 10 8");
    finish(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_that_ends_at_once_is_seen_and_marks_its_exit),
        cmocka_unit_test(a_service_is_empty_by_default_and_cut_if_it_is_long),
        cmocka_unit_test(the_mean_is_read_as_people_type_it_and_nonsense_gives_the_default),
        cmocka_unit_test(a_relative_home_addresses_the_agent_of_its_absolute_path),
        cmocka_unit_test(a_process_of_another_user_offers_its_ledger_to_root),
        cmocka_unit_test(a_forked_child_has_its_own_ledger_with_inherited_blocks_apart),
        cmocka_unit_test(so_has_a_child_for_which_no_fork_handler_ran),
        cmocka_unit_test(a_child_has_no_ledger_before_its_first_sample),
        cmocka_unit_test(
            forking_while_other_threads_are_sampled_neither_hangs_nor_spoils_the_parent),
        cmocka_unit_test(the_child_of_a_vfork_leaves_its_parents_ledger_in_place),
        cmocka_unit_test(signal_handlers_that_allocate_and_fork_neither_hang_nor_lose_a_free),
        cmocka_unit_test(more_frees_than_can_be_queued_while_the_lock_is_held_are_not_lost),
        cmocka_unit_test(a_full_table_of_blocks_drops_samples_counts_them_and_loses_no_free),
        cmocka_unit_test(no_hook_is_a_cancellation_point),
        cmocka_unit_test(a_daemon_that_closes_its_descriptors_publishes_the_same_instance_anew),
        cmocka_unit_test(a_descriptor_that_the_program_has_reused_is_left_alone),
        cmocka_unit_test(with_no_descriptor_to_be_had_the_ledger_catches_up_later),
        cmocka_unit_test(a_ledger_that_may_not_grow_counts_what_it_drops),
        cmocka_unit_test(stacks_beyond_number_are_cut_short_and_not_lost),
        cmocka_unit_test(a_new_mean_holds_from_the_next_sample_and_old_blocks_keep_their_weight),
        cmocka_unit_test(when_off_it_still_honours_frees_and_wakes_for_orders),
        cmocka_unit_test(the_probe_enforces_a_deadline_and_clamps_absurd_orders),
        cmocka_unit_test(nothing_that_is_done_to_the_ledger_hurts_the_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
