#include <sys/stat.h>
#include <unistd.h>

#include "agent/control/dump_shelf.h"
#include "base/file.h"
#include "tests/support/check.h"

#define START_MS INT64_C(1700000000000)

enum { CORE_BYTES = 4 };

static struct shelf shelf;

static int set_up(LH_UNUSED void **state)
{
    shelf = (struct shelf){.config = {test_text("%s/dumps", test_folder()), LH_HOUR_MS, 2}};
    assert_ok(shelf_open(&shelf, START_MS));
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    shelf_deinit(&shelf);
    return 0;
}

static char *name_of(int number)
{
    return test_text("%08x", number);
}

static char *file_of(int number, const char *suffix)
{
    return test_text("%s/dump-%08x%s", shelf.config.folder, number, suffix);
}

static void put(const char *path, const char *text)
{
    assert_ok(lh_file_replace(path, lh_bytes_of_text(text), 0600));
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static struct lh_error *begin(int number, char *trigger)
{
    Lh__Dump dump = LH__DUMP__INIT;
    dump.id = name_of(number);
    dump.service = "shop";
    dump.pid = 100 + number;
    dump.time_unix_ms = START_MS + number;
    dump.trigger = trigger;
    return shelf_begin(&shelf, &dump);
}

static void take(int number, char *trigger, int64_t now_unix_ms)
{
    assert_ok(begin(number, trigger));
    put(file_of(number, ".core.zst"), "core");
    Lh__DumpFile file = LH__DUMP_FILE__INIT;
    file.core_bytes = 1000;
    file.compressed_bytes = CORE_BYTES;
    Lh__Inspection made = LH__INSPECTION__INIT;
    made.dump = &file;
    made.pause_us = 77;
    shelf_conclude(&shelf, name_of(number), &made, NULL, now_unix_ms);
}

static void restart(int64_t now_unix_ms)
{
    shelf_deinit(&shelf);
    assert_ok(shelf_open(&shelf, now_unix_ms));
}

/// The numbers of the dumps, oldest first.
static const char *listed(void)
{
    const char *text = "";
    for (size_t i = 0; i < shelf.dumps.count; i++)
        text =
            test_text("%s%s%lu", text, i ? " " : "", strtoul(shelf.dumps.items[i]->id, NULL, 16));
    return text;
}

TEST(a_dump_outlasts_a_restart_and_expires_on_time)
{
    assert_int_equal(shelf_next_expiry_unix_ms(&shelf), INT64_MAX);
    take(1, "big", START_MS);
    take(2, NULL, START_MS + LH_MINUTE_MS);
    restart(START_MS + 30 * LH_MINUTE_MS);
    const Lh__Dump *dump = shelf_find(&shelf, name_of(1));
    assert_int_equal(dump->state, LH__DUMP__STATE__READY);
    assert_int_equal(dump->pid, 101);
    assert_int_equal(dump->pause_us, 77);
    assert_string_equal(dump->trigger, "big");
    assert_int_equal(shelf_next_expiry_unix_ms(&shelf), START_MS + LH_HOUR_MS);
    shelf_sweep(&shelf, START_MS + LH_HOUR_MS - 1);
    assert_string_equal(listed(), "1 2");
    shelf_sweep(&shelf, START_MS + LH_HOUR_MS);
    assert_string_equal(listed(), "2");
    assert_false(exists(file_of(1, ".core.zst")) || exists(file_of(1, ".facts")));
    assert_true(exists(file_of(2, ".core.zst")));
    restart(START_MS + 2 * LH_HOUR_MS);
    assert_false(exists(file_of(2, ".core.zst")));
}

TEST(a_clock_that_was_set_back_does_not_keep_a_dump_for_longer)
{
    take(1, NULL, START_MS + 365 * LH_DAY_MS);
    restart(START_MS);
    restart(START_MS + LH_MINUTE_MS);
    assert_int_equal(shelf_next_expiry_unix_ms(&shelf), START_MS + LH_HOUR_MS);
}

TEST(what_a_killed_agent_left_is_cleared_and_other_files_are_not)
{
    take(1, "big", START_MS);
    take(2, "big", START_MS);
    assert_ok(begin(3, NULL));
    put(file_of(3, ".core.zst.half"), "co");
    shelf_sweep(&shelf, START_MS + 1);
    assert_true(exists(file_of(3, ".core.zst.half")));
    put(file_of(1, ".facts"), "junk");
    put(file_of(2, ".core.zst"), "cut");
    put(file_of(4, ".core.zst"), "core");
    char *foreign = test_text("%s/dump-notes.txt", shelf.config.folder);
    put(foreign, "mine");

    restart(START_MS);
    assert_string_equal(listed(), "2 3");
    assert_contains(shelf_find(&shelf, name_of(2))->failure, "removed or changed");
    assert_int_equal(shelf_find(&shelf, name_of(3))->state, LH__DUMP__STATE__FAILED);
    assert_contains(shelf_find(&shelf, name_of(3))->failure, "agent stopped");
    for (int number = 1; number <= 4; number++)
        assert_false(exists(file_of(number, ".core.zst")));
    assert_false(exists(file_of(3, ".core.zst.half")));
    assert_true(exists(foreign));
}

TEST(a_person_is_refused_at_the_limit_and_a_trigger_replaces_only_its_like)
{
    take(1, NULL, START_MS);
    assert_ok(begin(2, NULL));
    assert_fails(begin(3, NULL), LH_LIMIT, "max-dumps");
    for (int number = 4; number <= 7; number++) {
        take(number, "big", START_MS);
        shelf_thin(&shelf, LH_GIB);
    }
    assert_string_equal(listed(), "1 2 6 7");
    assert_false(exists(file_of(5, ".core.zst")));
    assert_ok(begin(8, "big"));
    assert_ok(begin(9, "big"));
    assert_fails(begin(10, "big"), LH_LIMIT, "under way");
    shelf_remove(&shelf, name_of(1));
    assert_false(exists(file_of(1, ".core.zst")));
    assert_fails(begin(6, NULL), LH_FAILED, "another dump");
    assert_ok(begin(3, NULL));
}

TEST(dumps_of_triggers_take_no_more_than_they_leave_free_but_the_newest_stays)
{
    take(1, "big", START_MS);
    take(2, "big", START_MS);
    shelf_thin(&shelf, 2 * CORE_BYTES);
    assert_string_equal(listed(), "1 2");
    shelf_thin(&shelf, 2 * CORE_BYTES - 1);
    assert_string_equal(listed(), "2");
    shelf_thin(&shelf, 0);
    assert_string_equal(listed(), "2");
}

TEST(only_the_latest_failures_are_kept)
{
    for (int number = 1; number <= SHELF_MOST_FAILURES + 1; number++) {
        assert_ok(begin(number, NULL));
        shelf_conclude(&shelf, name_of(number), NULL, "no room", START_MS);
    }
    restart(START_MS);
    assert_int_equal(shelf.dumps.count, SHELF_MOST_FAILURES);
    assert_null(shelf_find(&shelf, name_of(1)));
    assert_string_equal(shelf_find(&shelf, name_of(2))->failure, "no room");
}

TEST(the_folder_is_private_and_of_one_agent)
{
    struct shelf other = {.config = shelf.config};
    assert_fails(shelf_open(&other, START_MS), LH_UNAVAILABLE, "cannot claim");
    shelf_deinit(&shelf);
    assert_int_equal(chmod(shelf.config.folder, 0750), 0);
    assert_fails(shelf_open(&shelf, START_MS), LH_DENIED, "other users have access");
}

TEST(an_id_is_a_node_and_a_name_and_never_a_path)
{
    struct lh_dump_id id;
    struct lh_dump_name name = lh_dump_name_new();
    assert_ok(lh_dump_id_parse(lh_dump_id_format(test_arena(), "web-3.eu", name.text), &id));
    assert_string_equal(id.node, "web-3.eu");
    assert_string_equal(id.name.text, name.text);
    const char *const wrong[] = {"",
                                 "5f2a9c01",
                                 ":5f2a9c01",
                                 "web:",
                                 "web:5f2a9c0",
                                 "web:5f2a9c012",
                                 "web:5F2A9C01",
                                 "web:../../ab",
                                 "a/b:5f2a9c01",
                                 "a:b:5f2a9c01",
                                 test_text("%065d:5f2a9c01", 0)};
    for (size_t i = 0; i < LH_COUNT(wrong); i++)
        assert_fails(lh_dump_id_parse(wrong[i], &id), LH_USAGE, "dump's id");
    Lh__Dump dump = LH__DUMP__INIT;
    dump.id = "../../ab";
    assert_fails(shelf_begin(&shelf, &dump), LH_USAGE, "hex digits");
}

#define SHELF_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SHELF_TEST(a_dump_outlasts_a_restart_and_expires_on_time),
        SHELF_TEST(a_clock_that_was_set_back_does_not_keep_a_dump_for_longer),
        SHELF_TEST(what_a_killed_agent_left_is_cleared_and_other_files_are_not),
        SHELF_TEST(a_person_is_refused_at_the_limit_and_a_trigger_replaces_only_its_like),
        SHELF_TEST(dumps_of_triggers_take_no_more_than_they_leave_free_but_the_newest_stays),
        SHELF_TEST(only_the_latest_failures_are_kept),
        SHELF_TEST(the_folder_is_private_and_of_one_agent),
        SHELF_TEST(an_id_is_a_node_and_a_name_and_never_a_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
