// The outbox on a real folder. Report N has N % 3 snapshots, and a body made of N.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/spool/outbox.h"
#include "base/file.h"
#include "base/log.h"
#include "tests/support/check.h"

enum { BODY_BYTES = 24, RECORD_BYTES = SPOOL_HEADER_BYTES + BODY_BYTES, ROOMY = LH_MIB };

static const char *folder;

static struct {
    int writes, failing_write; // counted from 1
    bool is_full, kills;
} disk;

/// A failing write gets half-way first. A full disk still lets a file be overwritten.
static int write_to_disk(int fd, uint64_t offset, struct lh_bytes bytes)
{
    bool fails = ++disk.writes == disk.failing_write;
    if (!fails && (!disk.is_full || (off_t)(offset + bytes.len) <= lseek(fd, 0, SEEK_END)))
        return lh_write_at(fd, offset, bytes);
    if (fails)
        assert_int_equal(lh_write_at(fd, offset, (struct lh_bytes){bytes.data, bytes.len / 2}), 0);
    if (disk.kills)
        _exit(0);
    return ENOSPC;
}

static int start_afresh(LH_UNUSED void **state)
{
    static const char *parent;
    parent = parent ? parent : test_folder();
    folder = test_text("%s/spool", parent);
    assert_ok(lh_folder_remove(folder));
    memset(&disk, 0, sizeof disk);
    return 0;
}

static struct outbox *open_outbox(size_t limit_bytes, size_t memory_bytes)
{
    struct outbox *outbox = outbox_create(&(struct outbox_config){
        {.folder = folder, .write_at = write_to_disk}, limit_bytes, memory_bytes});
    assert_non_null(outbox);
    return outbox;
}

static int64_t snapshots_up_to(uint64_t last)
{
    return (int64_t)(last / 3 * 3 + (last % 3 == 2 ? 3 : last % 3));
}

static void add(struct outbox *outbox, int count)
{
    while (count--) {
        if (outbox_chapter_is_over(outbox, 0))
            outbox_begin_chapter(outbox);
        uint64_t sequence = outbox_last_sequence(outbox) + 1;
        uint8_t body[BODY_BYTES];
        memset(body, (int)sequence, sizeof body);
        outbox_append(outbox, &(struct outbox_entry){sequence, sequence % 3, {body, sizeof body}});
    }
}

static uint64_t next_after(struct outbox *outbox, uint64_t sequence)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct outbox_entry entry;
    if (!outbox_next(outbox, sequence, &arena, &entry))
        return 0;
    assert_int_equal(entry.snapshot_count, entry.sequence % 3);
    assert_int_equal(entry.envelope.len, BODY_BYTES);
    for (size_t i = 0; i < BODY_BYTES; i++)
        assert_int_equal(entry.envelope.data[i], (uint8_t)entry.sequence);
    return entry.sequence;
}

/// Delivers all, checks that each snapshot after `delivered` is delivered or counted, and closes.
/// Gives a bit for each report that came, of the first 63.
static uint64_t drain(struct outbox *outbox, uint64_t delivered)
{
    int64_t snapshots = snapshots_up_to(delivered);
    uint64_t came = 0;
    while ((delivered = next_after(outbox, delivered))) {
        snapshots += (int64_t)(delivered % 3);
        came |= delivered < 64 ? UINT64_C(1) << delivered : 0;
        outbox_release(outbox, delivered, false, 0);
    }
    assert_true(outbox_is_empty(outbox));
    assert_int_equal(snapshots + outbox_losses(outbox).snapshots,
                     snapshots_up_to(outbox_last_sequence(outbox)));
    outbox_destroy(outbox);
    return came;
}

static uint64_t reports(int first, int last)
{
    return (UINT64_C(2) << last) - (UINT64_C(1) << first);
}

static size_t spooled_bytes(void)
{
    struct spool spool = {.folder = folder};
    spool_files files = {0};
    assert_ok(spool_list(&spool, test_arena(), &files));
    size_t bytes = 0;
    for (size_t i = 0; i < files.count; i++)
        bytes += spool_size(&spool, files.items[i]);
    return bytes;
}

static char *in_folder(const char *name)
{
    return test_text("%s/%s", folder, name);
}

static const char first_file[] = "0000000000000001.reports";

static struct lh_bytes contents(const char *name)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), in_folder(name), LH_MIB, &bytes));
    return bytes;
}

static void put(const char *name, struct lh_bytes bytes)
{
    unlink(in_folder(name));
    LH_AUTO(lh_close) int fd = open(in_folder(name), O_WRONLY | O_CREAT, 0600);
    assert_ok(lh_write_all(fd, bytes));
}

static struct lh_bytes flipped(struct lh_bytes bytes, size_t at)
{
    uint8_t *copy = lh_arena_copy(test_arena(), bytes.data, bytes.len);
    assert_non_null(copy);
    copy[at] ^= (uint8_t)(1 << at % 8);
    return (struct lh_bytes){copy, bytes.len};
}

static void leave_spool_of(int count)
{
    struct outbox *outbox = open_outbox(ROOMY, ROOMY);
    add(outbox, count);
    outbox_destroy(outbox);
}

TEST(reports_stay_in_order_across_restarts_until_released)
{
    struct outbox *outbox = open_outbox(ROOMY, ROOMY);
    add(outbox, 5);
    assert_int_equal(next_after(outbox, 2), 3);
    assert_int_equal(outbox_backlog(outbox, 3).bytes, 2 * RECORD_BYTES);
    assert_int_equal(outbox_backlog(outbox, 3).snapshots, 1 + 2);
    outbox_release(outbox, 2, false, 0);
    outbox_destroy(outbox);
    const char *const names[] = {first_file, "tally"};
    for (size_t i = 0; i < LH_COUNT(names); i++) {
        struct stat status;
        assert_int_equal(stat(in_folder(names[i]), &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
    leave_spool_of(2);
    outbox = open_outbox(ROOMY, ROOMY);
    assert_int_equal(next_after(outbox, 0), 3);
    assert_int_equal(drain(outbox, 2), reports(3, 7));
    assert_int_equal(spooled_bytes(), 0);
}

TEST(refusals_and_orphans_are_counted_for_good)
{
    struct outbox *outbox = open_outbox(ROOMY, ROOMY);
    add(outbox, 5);
    outbox_release(outbox, 2, true, 2);
    outbox_release(outbox, 5, false, 1);
    outbox_destroy(outbox);
    outbox = open_outbox(ROOMY, ROOMY);
    assert_int_equal(outbox_losses(outbox).snapshots, 3);
    outbox_destroy(outbox);
}

TEST(at_the_cap_whole_chapters_go_but_never_what_was_sent)
{
    enum { CAP = 32 * RECORD_BYTES }; // chapters of four
    struct outbox *outbox = open_outbox(CAP, ROOMY);
    add(outbox, 4);
    assert_int_equal(next_after(outbox, 1), 2);
    outbox_destroy(outbox);
    outbox = open_outbox(CAP, ROOMY);
    for (int i = 4; i < 60; i++) {
        add(outbox, 1);
        assert_true(spooled_bytes() <= CAP);
    }
    assert_null(outbox_problem(outbox));
    outbox_destroy(outbox);
    assert_int_equal(drain(open_outbox(CAP, ROOMY), 0), reports(1, 2) | reports(33, 60));
}

TEST(what_is_sent_leaves_room_for_what_is_new)
{
    struct outbox *outbox = open_outbox(32 * (size_t)RECORD_BYTES, ROOMY);
    add(outbox, 20);
    assert_int_equal(next_after(outbox, 7), 8);
    assert_int_equal(next_after(outbox, 8), 0);
    assert_int_equal(drain(outbox, 0), reports(1, 20));
}

TEST(a_cut_at_any_byte_costs_only_the_records_after_it)
{
    leave_spool_of(5);
    struct lh_bytes whole = contents(first_file), tally = contents("tally");
    for (size_t len = 0; len <= whole.len; len++) {
        put(first_file, (struct lh_bytes){whole.data, len});
        put("tally", tally);
        struct outbox *outbox = open_outbox(ROOMY, ROOMY);
        add(outbox, 1);
        assert_int_equal(drain(outbox, 0), reports(1, (int)(len / RECORD_BYTES)) | reports(6, 6));
    }
}

TEST(damage_to_any_byte_costs_only_its_record)
{
    leave_spool_of(5);
    struct lh_bytes whole = contents(first_file), tally = contents("tally");
    for (size_t at = 0; at < whole.len; at++) {
        for (int is_running = 0; is_running < 2; is_running++) {
            put(first_file, is_running ? whole : flipped(whole, at));
            put("tally", tally);
            struct outbox *outbox = open_outbox(ROOMY, ROOMY);
            put(first_file, flipped(whole, at));
            int victim = (int)(at / RECORD_BYTES) + 1;
            assert_int_equal(drain(outbox, 0), reports(1, 5) & ~reports(victim, victim));
        }
    }
}

TEST(after_damage_reports_go_one_at_a_time)
{
    leave_spool_of(5);
    put(first_file, flipped(contents(first_file), RECORD_BYTES));
    struct outbox *outbox = open_outbox(ROOMY, ROOMY);
    assert_int_equal(next_after(outbox, 1), 3);
    assert_int_equal(next_after(outbox, 3), 0);
    outbox_destroy(outbox);
}

TEST(a_torn_tally_costs_no_report)
{
    leave_spool_of(5);
    struct lh_bytes whole = contents(first_file), tally = contents("tally");
    for (size_t at = 0; at < tally.len; at++) {
        for (int is_cut = 0; is_cut < 2; is_cut++) {
            put(first_file, whole);
            put("tally", is_cut ? (struct lh_bytes){tally.data, at} : flipped(tally, at));
            assert_int_equal(drain(open_outbox(ROOMY, ROOMY), 0), reports(1, 5));
        }
    }
}

/// Sends one report, and overflows a spool of 16.
static struct outbox *work(void)
{
    struct outbox *outbox = open_outbox(16 * (size_t)RECORD_BYTES, ROOMY);
    add(outbox, 3);
    assert_int_equal(next_after(outbox, 0), 1);
    outbox_release(outbox, 1, false, 0);
    add(outbox, 21);
    return outbox;
}

TEST(any_one_write_may_fail)
{
    outbox_destroy(work());
    for (int n = disk.writes; n > 0; n--) {
        start_afresh(NULL);
        disk.failing_write = n;
        outbox_destroy(work());
        uint64_t came = drain(open_outbox(ROOMY, ROOMY), 1);
        assert_int_equal(came & reports(11, 24), reports(11, 24));
    }
}

TEST(a_kill_in_any_write_leaves_each_snapshot_kept_or_counted)
{
    outbox_destroy(work());
    uint64_t later_last = 24;
    for (int n = disk.writes; n > 0; n--) {
        start_afresh(NULL);
        pid_t child = fork();
        if (!child) {
            disk.failing_write = n;
            disk.kills = true;
            work();
            _exit(1);
        }
        int status;
        assert_true(waitpid(child, &status, 0) == child && status == 0);
        struct outbox *outbox = open_outbox(ROOMY, ROOMY);
        uint64_t last = outbox_last_sequence(outbox);
        assert_true(last == later_last || last + 1 == later_last);
        later_last = last;
        bool first_is_delivered = last && next_after(outbox, 0) != 1;
        assert_true(!first_is_delivered || last >= 3);
        assert_true(drain(outbox, first_is_delivered) >> last == 1 || !last);
    }
    assert_int_equal(later_last, 0);
}

TEST(a_full_disk_means_a_bounded_queue_in_memory_until_it_has_room)
{
    struct outbox *outbox = open_outbox(ROOMY, 16 * (size_t)RECORD_BYTES);
    add(outbox, 1);
    outbox_begin_chapter(outbox);
    disk.is_full = true;
    add(outbox, 40);
    assert_contains(outbox_problem(outbox), "No space left");
    assert_int_equal(spooled_bytes(), RECORD_BYTES);
    disk.is_full = false;
    add(outbox, 1);
    assert_null(outbox_problem(outbox));
    assert_int_equal(spooled_bytes(), 18 * RECORD_BYTES);
    outbox_destroy(outbox);
    assert_int_equal(drain(open_outbox(ROOMY, ROOMY), 0), reports(1, 1) | reports(26, 42));
}

TEST(what_was_only_in_memory_is_counted_after_a_restart)
{
    struct outbox *outbox = open_outbox(ROOMY, ROOMY);
    add(outbox, 2);
    disk.is_full = true;
    add(outbox, 3);
    outbox_destroy(outbox);
    outbox = open_outbox(ROOMY, ROOMY);
    assert_int_equal(outbox_losses(outbox).reports, 3);
    assert_int_equal(drain(outbox, 0), reports(1, 2));
}

TEST(a_folder_that_cannot_be_made_is_used_once_it_can)
{
    assert_ok(lh_file_replace(folder, lh_bytes_of_text("in the way"), 0600));
    struct outbox *outbox = open_outbox(ROOMY, ROOMY);
    add(outbox, 2);
    assert_contains(outbox_problem(outbox), folder);
    assert_int_equal(unlink(folder), 0);
    add(outbox, 1);
    assert_int_equal(spooled_bytes(), 3 * RECORD_BYTES);
    assert_int_equal(drain(outbox, 0), reports(1, 3));
}

TEST(a_report_larger_than_the_spool_goes_by_way_of_memory)
{
    struct outbox *outbox = open_outbox(RECORD_BYTES - 1, ROOMY);
    add(outbox, 1);
    assert_contains(outbox_problem(outbox), "too small");
    assert_int_equal(drain(outbox, 0), reports(1, 1));
}

TEST(a_later_version_is_left_untouched)
{
    const char *const names[] = {"tally", "00000000000000ff.reports"};
    for (size_t i = 0; i < LH_COUNT(names); i++) {
        start_afresh(NULL);
        leave_spool_of(2);
        uint8_t header[SPOOL_HEADER_BYTES];
        spool_record_header(&(struct spool_record){0}, SPOOL_VERSION + 1, header);
        put(names[i], (struct lh_bytes){header, sizeof header});
        size_t bytes = spooled_bytes();
        disk.writes = 0;
        struct outbox *outbox = open_outbox(ROOMY, ROOMY);
        assert_contains(outbox_problem(outbox), "is from a later leakhound (format 2");
        add(outbox, 4);
        assert_int_equal(drain(outbox, 0), reports(1, 4));
        assert_int_equal(disk.writes, 0);
        assert_int_equal(spooled_bytes(), bytes);
    }
}

#define AFRESH(test) cmocka_unit_test_setup(test, start_afresh)

int main(void)
{
    lh_log_init("outbox_test", LH_LOG_ERROR);
    const struct CMUnitTest tests[] = {
        AFRESH(reports_stay_in_order_across_restarts_until_released),
        AFRESH(refusals_and_orphans_are_counted_for_good),
        AFRESH(at_the_cap_whole_chapters_go_but_never_what_was_sent),
        AFRESH(what_is_sent_leaves_room_for_what_is_new),
        AFRESH(a_cut_at_any_byte_costs_only_the_records_after_it),
        AFRESH(damage_to_any_byte_costs_only_its_record),
        AFRESH(after_damage_reports_go_one_at_a_time),
        AFRESH(a_torn_tally_costs_no_report),
        AFRESH(any_one_write_may_fail),
        AFRESH(a_kill_in_any_write_leaves_each_snapshot_kept_or_counted),
        AFRESH(a_full_disk_means_a_bounded_queue_in_memory_until_it_has_room),
        AFRESH(what_was_only_in_memory_is_counted_after_a_restart),
        AFRESH(a_folder_that_cannot_be_made_is_used_once_it_can),
        AFRESH(a_report_larger_than_the_spool_goes_by_way_of_memory),
        AFRESH(a_later_version_is_left_untouched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
