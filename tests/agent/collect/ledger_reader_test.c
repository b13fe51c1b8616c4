#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/collect/ledger_reader.h"
#include "agent/probe/ledger.h"
#include "base/file.h"
#include "proto/module_id.h"
#include "proto/size_class.h"
#include "tests/agent/plain_snapshot.h"
#include "tests/support/check.h"

enum { BEGAN_BOOT_MS = 5000, STACK_COUNT = 3, ROW_COUNT = 2 * LEDGER_FIRST_EXTENT_ENTRIES };

/// A hand-made ledger, with its second extent before its first.
struct ledger {
    struct ledger_header header;
    _Alignas(LEDGER_CONTROL_OFFSET) struct ledger_control control;
    _Alignas(LEDGER_CONTROL_OFFSET) struct ledger_module module;
    char path[24];
    uint64_t module_offset, sites[2];
    struct ledger_stack stacks[STACK_COUNT];
    struct ledger_row later_rows[LEDGER_FIRST_EXTENT_ENTRIES], rows[LEDGER_FIRST_EXTENT_ENTRIES];
};

static struct ledger *ledger;
static int fd = -1;
static struct ledger_reader *reader;

static const struct lh_module *identify(LH_UNUSED void *context, const char *path,
                                        struct lh_bytes build_id)
{
    struct lh_module module = {test_text("%s", lh_module_id_of_build_id(build_id).text),
                               test_text("%s", path)};
    return lh_arena_copy(test_arena(), &module, sizeof module);
}

static uint32_t offset_of(const void *part)
{
    return (uint32_t)((const char *)part - (const char *)ledger);
}

/// A cut stack: a frame that is spelt out, and then site 1.
static struct ledger_stack stack_at(uint64_t address)
{
    uint64_t frame = ledger_frame(1, address);
    return (struct ledger_stack){.word_count = 5,
                                 .truncated = true,
                                 .words = {ledger_run(0, 1), (uint16_t)frame,
                                           (uint16_t)(frame >> 16), (uint16_t)(frame >> 32),
                                           ledger_run(1, 1)}};
}

/// Stacks 0 and 2 are the same, as two through generated code are.
static int set_up(LH_UNUSED void **state)
{
    fd = memfd_create("ledger", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, sizeof *ledger), 0);
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_true(ledger != MAP_FAILED);
    ledger->header = (struct ledger_header){
        .magic = LEDGER_MAGIC,
        .layout_version = LEDGER_VERSION,
        .pid = 42,
        .observed_since_boot_ms = BEGAN_BOOT_MS,
        .sample_bytes = 4096,
        .rows = {ROW_COUNT, {offset_of(ledger->rows), offset_of(ledger->later_rows)}},
        .modules = {1, {offset_of(&ledger->module_offset)}},
        .sites = {1, {offset_of(ledger->sites)}}};
    ledger->module_offset = offset_of(&ledger->module);
    ledger->module = (struct ledger_module){9, 4, {0xde, 0xad, 0xbe, 0xef}};
    memcpy(ledger->path, "/bin/shop", sizeof "/bin/shop");
    for (size_t i = 0; i < STACK_COUNT; i++)
        ledger->stacks[i] = stack_at(0x1000 + i % 2);
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    ledger_reader_destroy(reader);
    reader = NULL;
    munmap(ledger, sizeof *ledger);
    lh_close(&fd);
    return 0;
}

static struct lh_error *open_reader(void)
{
    ledger_reader_destroy(reader);
    return ledger_reader_create(dup(fd), identify, NULL, &reader);
}

static struct lh_error *read_at_age(int64_t age_ms, struct lh_snapshot *snapshot)
{
    if (!reader)
        LH_TRY(open_reader());
    return plain_snapshot_read(reader, test_arena(), BEGAN_BOOT_MS + age_ms, 0, snapshot);
}

static struct lh_snapshot snapshot_at(int64_t age_s)
{
    struct lh_snapshot snapshot = {0};
    assert_ok(read_at_age(age_s * 1000, &snapshot));
    return snapshot;
}

static struct lh_row only_row_at(int64_t age_s)
{
    struct lh_snapshot snapshot = snapshot_at(age_s);
    assert_true(snapshot.row_count == 1);
    return snapshot.rows[0];
}

/// One sample that stands for a block and a half.
static struct ledger_row row_of(size_t stack, uint32_t born_s, uint64_t bytes)
{
    return (struct ledger_row){.stack = offset_of(&ledger->stacks[stack]),
                               .born_s = born_s,
                               .size_class = LH_SIZE_SMALL,
                               .bytes = bytes,
                               .count = 3 << (LEDGER_COUNT_FRACTION_BITS - 1),
                               .samples = 1};
}

TEST(the_rows_of_a_key_are_added_up_into_cohorts)
{
    ledger->rows[0] = row_of(0, 0, 100);
    ledger->rows[5] = row_of(0, 3, 20);
    ledger->rows[6] = row_of(0, LEDGER_INHERITED, 4000);
    ledger->later_rows[63] = row_of(0, 3, 3);
    ledger->later_rows[3] = row_of(0, 9, 0);
    ledger->later_rows[3].samples = 0;
    ledger->later_rows[3].freed_samples = 77;
    struct lh_row row = only_row_at(10);
    assert_int_equal(row.live_bytes, 4123);
    assert_int_equal(row.live_count, 6);
    assert_int_equal(row.samples, 4);
    assert_int_equal(row.freed_samples, 77);
    assert_int_equal(row.inherited.bytes, 4000);
    assert_int_equal(row.cohort_count, 4);
    assert_memory_equal(row.cohorts, ((struct lh_cohort[]){{100, 1}, {0, 0}, {0, 0}, {23, 2}}),
                        4 * sizeof *row.cohorts);
}

TEST(cohorts_double_in_width_as_the_process_ages)
{
    ledger->rows[0] = row_of(0, 30, 1);
    ledger->rows[1] = row_of(0, 31, 2);
    assert_int_equal(snapshot_at(31).cohort_seconds, 1);
    assert_int_equal(only_row_at(31).cohort_count, 32);
    assert_int_equal(snapshot_at(32).cohort_seconds, 2);
    assert_int_equal(only_row_at(32).cohorts[15].bytes, 3);
    assert_int_equal(snapshot_at(7 * 86400).cohort_seconds, 32768);
    assert_int_equal(only_row_at(7 * 86400).cohort_count, 1);
}

TEST(a_block_from_the_future_is_in_the_newest_cohort_and_ages_never_fall)
{
    ledger->rows[0] = row_of(0, 1000000, 1);
    assert_int_equal(only_row_at(5).cohort_count, 6);
    struct lh_snapshot snapshot;
    assert_ok(plain_snapshot_read(reader, test_arena(), 0, 64000, &snapshot));
    assert_int_equal(snapshot.age_ms, 64000);
    assert_int_equal(snapshot.cohort_seconds, 4);
}

TEST(equal_stacks_are_merged_and_keys_with_nothing_live_are_left_out)
{
    ledger->rows[0] = row_of(0, 0, 1);
    ledger->rows[1] = row_of(2, 0, 2);
    ledger->rows[2] = (struct ledger_row){.stack = row_of(1, 0, 0).stack, .freed_samples = 5};
    assert_int_equal(only_row_at(1).live_bytes, 3);
}

TEST(each_record_counts_as_memory_held_though_its_rows_are_merged)
{
    ledger->header.rows.count = LEDGER_FIRST_EXTENT_ENTRIES;
    uint16_t *records = (uint16_t *)ledger->later_rows;
    for (size_t i = 0; i < LEDGER_FIRST_EXTENT_ENTRIES; i++) {
        memcpy(&records[8 * i], &ledger->stacks[0], 8 * sizeof *records);
        ledger->rows[i] = row_of(0, 0, 1);
        ledger->rows[i].stack = offset_of(&records[8 * i]);
    }
    assert_int_equal(only_row_at(1).live_bytes, LEDGER_FIRST_EXTENT_ENTRIES);
    assert_true(ledger_held_bytes(reader) >= LEDGER_FIRST_EXTENT_ENTRIES * 2 * sizeof(uint64_t));
}

TEST(a_stack_is_found_by_its_id_even_after_its_blocks_have_gone)
{
    ledger->rows[0] = row_of(1, 0, 1);
    uint64_t id = only_row_at(1).stack;
    ledger->rows[0] = row_of(0, 0, 1);
    assert_int_not_equal(only_row_at(2).stack, id);
    struct lh_raw_stack stack;
    assert_ok(ledger_read_stack(reader, test_arena(), id, &stack));
    assert_int_equal(lh_raw_stack_id(&stack), id);
    assert_true(stack.depth == 2 && stack.truncated);
    assert_string_equal(stack.addresses[0].module->id, "deadbeef");
    assert_string_equal(stack.addresses[0].module->path, "/bin/shop");
    assert_int_equal(stack.addresses[0].offset, 0x1001);
    assert_null(stack.addresses[1].module);
    assert_fails(ledger_read_stack(reader, test_arena(), id + 1, &stack), LH_NOT_FOUND, "no stack");
    ledger->stacks[1] = stack_at(0x1002);
    assert_fails(ledger_read_stack(reader, test_arena(), id, &stack), LH_MALFORMED, "overwritten");
}

/// Puts another stack in a record, as the probe does, and gives a row of it.
static struct ledger_row overwrite(size_t stack, uint64_t address, uint64_t bytes)
{
    ledger->stacks[stack] = stack_at(address);
    struct ledger_row row = row_of(stack, 0, bytes);
    row.stack_check = ledger_stack_check(&ledger->stacks[stack]);
    return row;
}

static uint64_t address_of(uint64_t id)
{
    struct lh_raw_stack stack = {0};
    assert_ok(ledger_read_stack(reader, test_arena(), id, &stack));
    return stack.depth ? stack.addresses[0].offset : 0;
}

TEST(a_site_that_is_newer_than_the_readers_copy_of_the_list_is_found)
{
    ledger->rows[0] = row_of(0, 0, 1);
    uint64_t id = only_row_at(1).stack;
    ledger->sites[1] = ledger_site(ledger_frame(1, 0x77), 1);
    ledger->header.sites.count++;
    ledger->stacks[0] = (struct ledger_stack){.word_count = 1, .words = {ledger_run(2, 2)}};
    assert_fails(ledger_read_stack(reader, test_arena(), id, &(struct lh_raw_stack){0}),
                 LH_MALFORMED, "overwritten");
    assert_ok(open_reader());
    assert_int_equal(address_of(only_row_at(2).stack), 0x77);
}

TEST(a_record_that_is_used_again_is_another_stack_and_a_row_of_the_old_one_is_left_out)
{
    ledger->rows[0] = overwrite(0, 0x10, 1);
    assert_int_equal(address_of(only_row_at(1).stack), 0x10);
    ledger->rows[1] = overwrite(0, 0x20, 2);
    ledger->rows[2] = overwrite(0, 0x30, 4);
    struct lh_row row = only_row_at(2);
    assert_int_equal(row.live_bytes, 4);
    assert_int_equal(address_of(row.stack), 0x30);
}

TEST(a_new_stack_can_be_read_after_it_is_overwritten_until_the_copies_are_dropped)
{
    ledger->rows[0] = overwrite(0, 0x10, 1);
    uint64_t id = only_row_at(1).stack;
    overwrite(0, 0x20, 1);
    assert_int_equal(address_of(id), 0x10);
    ledger_drop_copies(reader);
    assert_fails(ledger_read_stack(reader, test_arena(), id, &(struct lh_raw_stack){0}),
                 LH_UNAVAILABLE, "made way");
}

TEST(stacks_that_come_one_at_a_time_fall_into_order)
{
    for (uint64_t round = 0; round < 20; round++) {
        assert_ok(open_reader());
        memset(ledger->rows, 0, sizeof ledger->rows);
        for (size_t i = 0; i < STACK_COUNT; i++) {
            ledger->rows[i] = overwrite(i, 0x100 * round + i + 1, i + 1);
            struct lh_snapshot snapshot = snapshot_at(1);
            assert_int_equal(snapshot.row_count, i + 1);
            for (const struct lh_row *row = snapshot.rows; row <= snapshot.rows + i; row++)
                assert_int_equal(address_of(row->stack), 0x100 * round + (uint64_t)row->live_bytes);
        }
    }
}

TEST(a_stack_that_moves_to_another_record_is_found_there)
{
    for (size_t i = 0; i < 2 * (size_t)STACK_COUNT; i++) {
        overwrite((i + STACK_COUNT - 1) % STACK_COUNT, 0x20, 1);
        ledger->rows[0] = overwrite(i % STACK_COUNT, 0x10, 1);
        uint64_t id = only_row_at(1).stack;
        ledger_drop_copies(reader);
        assert_int_equal(address_of(id), 0x10);
    }
}

TEST(the_stacks_that_a_record_has_had_do_not_fill_the_readers_table)
{
    ledger->header.rows.count = STACK_COUNT;
    assert_ok(open_reader());
    for (uint64_t address = 1; address <= LEDGER_MAX_STACKS + STACK_COUNT;) {
        LH_AUTO(compact_snapshot_deinit) struct compact_snapshot snapshot = {0};
        for (size_t i = 0; i < STACK_COUNT; i++)
            ledger->rows[i] = overwrite(i, address++, 1);
        assert_ok(ledger_read_snapshot(reader, 1, BEGAN_BOOT_MS, 0, &snapshot));
        assert_int_equal(snapshot.heading.row_count, STACK_COUNT);
    }
}

TEST(rows_whose_writer_died_in_them_are_taken_as_they_are)
{
    for (size_t i = 0; i < LH_COUNT(ledger->rows); i++) {
        ledger->rows[i] = row_of(0, 0, 10);
        ledger->rows[i].sequence = 7;
    }
    assert_int_equal(only_row_at(1).live_bytes, 10 * LH_COUNT(ledger->rows));
}

TEST(names_are_cleaned_and_need_no_end)
{
    memset(ledger->header.names.service, 'a', sizeof ledger->header.names.service);
    memcpy(ledger->header.names.version, "1\n\x1b\xff", 5);
    assert_ok(open_reader());
    assert_int_equal(strlen(ledger_identity(reader)->service), 127);
    assert_string_equal(ledger_identity(reader)->version, "1???");
}

TEST(a_snapshot_carries_the_status_of_its_moment)
{
    assert_false(snapshot_at(1).final);
    ledger->header.exited = true;
    ledger->header.lost_samples = 9;
    struct lh_snapshot snapshot = snapshot_at(2);
    assert_true(snapshot.final);
    assert_int_equal(snapshot.lost_samples, 9);
    assert_int_equal(snapshot.sample_bytes, 4096);
}

TEST(each_order_gets_a_new_even_number_even_after_a_writer_that_died)
{
    assert_ok(open_reader());
    assert_ok(ledger_write_order(reader, &(struct ledger_order){1, 2, 3}));
    assert_memory_equal(&ledger->control, (&(struct ledger_control){2, 1, 2, 3}),
                        sizeof ledger->control);
    ledger->control.sequence = 7;
    assert_ok(ledger_write_order(reader, &(struct ledger_order){0}));
    assert_int_equal(ledger->control.sequence, 8);
}

TEST(an_unfinished_a_later_and_a_foreign_file_are_told_apart)
{
    ledger->header.layout_version++;
    assert_fails(open_reader(), LH_UNSUPPORTED, "version 2");
    ledger->header.magic = 0;
    assert_fails(open_reader(), LH_UNAVAILABLE, "not finished");
    ledger->header.magic = 1;
    assert_fails(open_reader(), LH_MALFORMED, "does not begin as a ledger");
    ledger->header.magic = LEDGER_MAGIC;
    assert_int_equal(ftruncate(fd, 100), 0);
    assert_fails(open_reader(), LH_MALFORMED, "cut short");
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_fails(open_reader(), LH_UNAVAILABLE, "not finished");
}

TEST(a_pipe_is_refused_and_closed)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    assert_fails(ledger_reader_create(ends[0], identify, NULL, &reader), LH_MALFORMED,
                 "not a file");
    assert_int_equal(close(ends[0]), -1);
    close(ends[1]);
}

#define assert_refused(field, value, words)                                                        \
    do {                                                                                           \
        __typeof__(field) before_ = (field);                                                       \
        (field) = (value);                                                                         \
        assert_fails(read_at_age(0, &(struct lh_snapshot){0}), LH_MALFORMED, words);               \
        (field) = before_;                                                                         \
    } while (0)

TEST(each_senseless_field_is_named_and_costs_only_that_snapshot)
{
    ledger->rows[0] = row_of(0, 0, 1);
    ledger->rows[1] = row_of(0, 0, 1);
    assert_refused(ledger->header.pid, -1, "header");
    assert_refused(ledger->header.observed_since_boot_ms, INT64_MIN, "header");
    assert_refused(ledger->header.lost_samples, UINT64_MAX, "header");
    assert_refused(ledger->header.rows.count, UINT32_MAX, "rows");
    assert_refused(ledger->header.rows.extents[1], 8, "inside its header");
    assert_refused(ledger->header.rows.extents[1], UINT32_MAX, "cut short");
    assert_refused(ledger->rows[0].kind, LEDGER_KIND_COUNT, "kind");
    assert_refused(ledger->rows[0].size_class, LH_SIZE_CLASS_COUNT, "size class");
    assert_refused(ledger->rows[0].bytes, LH_MAX_QUANTITY, "1 PiB");
    assert_refused(ledger->rows[1].bytes, UINT64_MAX, "1 PiB");
    assert_refused(ledger->rows[0].stack, 16, "inside the header");
    assert_refused(ledger->rows[0].stack, UINT32_MAX, "cut short");
    ledger->rows[0] = row_of(1, 0, 1);
    assert_ok(open_reader());
    assert_refused(ledger->header.modules.count, LEDGER_MAX_MODULES + 1, "4096 modules");
    assert_refused(ledger->header.modules.count, 0, "no module 1");
    assert_refused(ledger->module_offset, 16, "inside the header");
    assert_refused(ledger->module_offset, UINT64_MAX, "cut short");
    assert_refused(ledger->module.path_bytes, UINT32_MAX, "too long");
    assert_refused(ledger->module.build_id_bytes, LEDGER_MAX_BUILD_ID_BYTES + 1, "too long");
    assert_int_equal(snapshot_at(1).row_count, 2);
}

TEST(so_is_each_senseless_part_of_a_stack)
{
    ledger->rows[0] = row_of(0, 0, 1);
    struct ledger_stack *stack = &ledger->stacks[0];
    assert_refused(*stack, (struct ledger_stack){.word_count = LEDGER_MAX_STACK_WORDS + 1},
                   "words");
    assert_refused(stack->words[0], ledger_run(0, 2), "ends inside a frame");
    assert_refused(stack->words[4], ledger_run(2, 1), "no site 2");
    assert_refused(stack->words[4], ledger_run(1, 2), "no site 0");
    assert_refused(ledger->sites[0], ledger_frame(0, 1), "no module 0");
    assert_refused(ledger->header.sites.count, LEDGER_MAX_SITES + 1, "8192 sites");
    assert_refused(ledger->header.sites.extents[0], 8, "inside its header");
    assert_refused(ledger->header.sites.extents[0], UINT32_MAX, "cut short");

    ledger->sites[0] = ledger_site(0, 1); // it calls itself
    *stack = (struct ledger_stack){.word_count = LEDGER_MAX_DEPTH};
    for (size_t i = 0; i < LEDGER_MAX_DEPTH; i++)
        stack->words[i] = ledger_run(1, 1);
    assert_refused(stack->words[0], ledger_run(1, 2), "more than 128 frames");
    assert_int_equal(snapshot_at(1).row_count, 1);
}

#define ON_A_FRESH_LEDGER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_FRESH_LEDGER(the_rows_of_a_key_are_added_up_into_cohorts),
        ON_A_FRESH_LEDGER(cohorts_double_in_width_as_the_process_ages),
        ON_A_FRESH_LEDGER(a_block_from_the_future_is_in_the_newest_cohort_and_ages_never_fall),
        ON_A_FRESH_LEDGER(equal_stacks_are_merged_and_keys_with_nothing_live_are_left_out),
        ON_A_FRESH_LEDGER(a_stack_is_found_by_its_id_even_after_its_blocks_have_gone),
        ON_A_FRESH_LEDGER(a_site_that_is_newer_than_the_readers_copy_of_the_list_is_found),
        ON_A_FRESH_LEDGER(
            a_record_that_is_used_again_is_another_stack_and_a_row_of_the_old_one_is_left_out),
        ON_A_FRESH_LEDGER(
            a_new_stack_can_be_read_after_it_is_overwritten_until_the_copies_are_dropped),
        ON_A_FRESH_LEDGER(stacks_that_come_one_at_a_time_fall_into_order),
        ON_A_FRESH_LEDGER(a_stack_that_moves_to_another_record_is_found_there),
        ON_A_FRESH_LEDGER(each_record_counts_as_memory_held_though_its_rows_are_merged),
        ON_A_FRESH_LEDGER(the_stacks_that_a_record_has_had_do_not_fill_the_readers_table),
        ON_A_FRESH_LEDGER(rows_whose_writer_died_in_them_are_taken_as_they_are),
        ON_A_FRESH_LEDGER(names_are_cleaned_and_need_no_end),
        ON_A_FRESH_LEDGER(a_snapshot_carries_the_status_of_its_moment),
        ON_A_FRESH_LEDGER(each_order_gets_a_new_even_number_even_after_a_writer_that_died),
        ON_A_FRESH_LEDGER(an_unfinished_a_later_and_a_foreign_file_are_told_apart),
        ON_A_FRESH_LEDGER(a_pipe_is_refused_and_closed),
        ON_A_FRESH_LEDGER(each_senseless_field_is_named_and_costs_only_that_snapshot),
        ON_A_FRESH_LEDGER(so_is_each_senseless_part_of_a_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
