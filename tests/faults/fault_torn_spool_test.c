// A spool that is damaged while it holds reports. Those that the damage touched are counted as
// dropped, and every other one reaches the server.
#include <fcntl.h>
#include <unistd.h>

#include "agent/spool/record.h"
#include "base/file.h"
#include "tests/faults/spool_files.h"

enum harm { CUT, GARBAGE_AFTER, GARBAGE_WITHIN, ZEROS, FLIPPED_BITS, TORN_TALLY, REMOVED, HARMS };

enum { MOST_RUN_BYTES = 600, FLIPS = 3, TALLY_COPY_BYTES = 512 };

static struct lh_bytes read_file(const char *path)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), path, LH_GIB, &bytes));
    return bytes;
}

static void write_at(const char *path, size_t offset, const uint8_t *data, size_t len)
{
    LH_AUTO(lh_close) int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_true(fd >= 0);
    assert_int_equal(pwrite(fd, data, len, (off_t)offset), len);
}

static void overwrite(const char *path, size_t offset, bool with_zeros, size_t len)
{
    uint8_t run[MOST_RUN_BYTES] = {0};
    for (size_t i = 0; !with_zeros && i < len; i++)
        run[i] = (uint8_t)trial_roll(UINT8_MAX + 1);
    write_at(path, offset, run, len);
}

static void flip_bits(const char *path, struct lh_bytes contents)
{
    for (int i = 0; i < FLIPS; i++) {
        size_t offset = trial_roll(contents.len);
        write_at(path, offset, &(uint8_t){(uint8_t)(contents.data[offset] ^ 1 << trial_roll(8))},
                 1);
    }
}

/// The snapshots in the records that are no longer as they were.
static int64_t count_touched(struct lh_bytes before, struct lh_bytes after)
{
    int64_t touched = 0;
    struct spool_scan scan = {.bytes = before};
    size_t start = 0;
    for (struct spool_record record; spool_scan_next(&scan, &record); start = scan.offset)
        if (scan.offset > after.len ||
            memcmp(before.data + start, after.data + start, scan.offset - start) != 0)
            touched += record.snapshot_count;
    return touched;
}

/// Gives the number of snapshots that it destroyed.
static int64_t do_harm(const struct trial_node *node, enum harm harm)
{
    const char *path = spool_files_newest(node);
    struct lh_bytes before = read_file(path);
    size_t offset = trial_roll(before.len), len = 1 + trial_roll(MOST_RUN_BYTES);
    if (harm == CUT)
        assert_int_equal(truncate(path, (off_t)offset), 0);
    else if (harm == GARBAGE_AFTER)
        overwrite(path, before.len, false, len);
    else if (harm == GARBAGE_WITHIN || harm == ZEROS)
        overwrite(path, offset, harm == ZEROS, LH_MIN(len, before.len - offset));
    else if (harm == FLIPPED_BITS)
        flip_bits(path, before);
    else if (harm == TORN_TALLY)
        overwrite(test_text("%s/spool/tally", node->real.state),
                  trial_roll(2) * TALLY_COPY_BYTES + trial_roll(SPOOL_HEADER_BYTES), false, 16);
    else
        assert_int_equal(unlink(path), 0);
    return count_touched(before, harm == REMOVED ? lh_bytes_of_text("") : read_file(path));
}

/// With a new agent, so that none of what it spools has reached the server before.
static void spool_unsent(struct trial_node *node)
{
    trial_drain_agent(node);
    proxy_cut(node->proxy);
    trial_start_agent(node);
    trial_await_taken(node, 10);
}

static void end_with_loss(struct trial *trial, int64_t destroyed)
{
    trial_end(trial);
    assert_true(destroyed > 0);
    assert_int_equal(trial->nodes[0].audit.unanswered, destroyed);
}

TEST(agent_that_starts_on_a_damaged_spool_sends_the_rest_and_counts_the_loss)
{
    struct trial *trial = trial_begin(NULL);
    struct trial_node *node = trial_add_node(trial, (struct node_plan){.has_proxy = true});
    int64_t destroyed = 0;
    for (int round = 0; round < HARMS * test_rounds(1, 7); round++) {
        spool_unsent(node);
        trial_stop(&node->real.agent, SIGTERM);
        int64_t touched = do_harm(node, round % HARMS);
        destroyed += touched;
        proxy_pass(node->proxy, PROXY_ALL, PROXY_ALL);
        trial_start_agent(node);
        trial_await_stored(node);
        if (touched)
            assert_contains(trial_news(node), test_text(" with %d snapshot", (int)touched));
    }
    end_with_loss(trial, destroyed);
}

TEST(agent_whose_spool_is_damaged_under_it_sends_the_rest_and_counts_the_loss)
{
    static const enum harm harms[] = {FLIPPED_BITS, REMOVED, CUT, GARBAGE_WITHIN, ZEROS};
    struct trial *trial = trial_begin(NULL);
    struct trial_node *node = trial_add_node(trial, (struct node_plan){.has_proxy = true});
    int64_t destroyed = 0;
    for (int round = 0; round < test_rounds(2, 15); round++) {
        spool_unsent(node);
        // Held between two records, or the test would not know what it had destroyed.
        for (bool is_whole = false; !is_whole;) {
            trial_await_taken(node, 1);
            trial_freeze(&node->real.agent);
            struct spool_scan scan = {.bytes = read_file(spool_files_newest(node))};
            while (spool_scan_next(&scan, &(struct spool_record){0}))
                is_whole = scan.offset == scan.bytes.len;
            if (is_whole)
                destroyed += do_harm(node, harms[(size_t)round % LH_COUNT(harms)]);
            trial_thaw(&node->real.agent);
        }
        proxy_pass(node->proxy, PROXY_ALL, PROXY_ALL);
    }
    end_with_loss(trial, destroyed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agent_that_starts_on_a_damaged_spool_sends_the_rest_and_counts_the_loss),
        cmocka_unit_test(agent_whose_spool_is_damaged_under_it_sends_the_rest_and_counts_the_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
