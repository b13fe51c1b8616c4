#include "agent/core/core_ledger.h"
#include "tests/support/check.h"
#include "tests/support/core_builder.h"

#define PAGE UINT64_C(4096)
#define BUILDER                                                                                    \
    LH_AUTO(core_builder_deinit) struct core_builder builder = {.pid = 7};                         \
    add_process(&builder)
#define OPENED(file) LH_AUTO(core_ledger_close) struct core_ledger ledger = open_ledger(file)

enum { PROGRAM = 0x10000, PROBE = 0x20000, CLAIM = 0x30000, LEDGER = 0x40000, OTHER = 0x50000 };

static const char ledger_path[] = "/memfd:leakhound-ledger (deleted)";

static void add_process(struct core_builder *builder)
{
    core_builder_thread(builder, (struct built_thread){.id = 7});
    core_builder_load(builder, (struct built_module){.path = "/bin/shop", .start = PROGRAM});
    core_builder_map(builder, (struct built_mapping){CLAIM, PAGE, .rights = "rw"});
    core_builder_put(builder, CLAIM, 1);
}

static struct ledger_header *add_ledger(struct core_builder *builder, uint64_t start,
                                        uint64_t pages, uint32_t generation)
{
    struct ledger_header *header = (struct ledger_header *)core_builder_map(
        builder, (struct built_mapping){start, pages * PAGE, "rw", .path = ledger_path});
    *header = (struct ledger_header){.magic = LEDGER_MAGIC,
                                     .layout_version = LEDGER_VERSION,
                                     .generation = generation,
                                     .pid = 1, // in a namespace of its own
                                     .claimed_address = CLAIM};
    return header;
}

static struct lh_error *try_ledger(struct lh_bytes file, struct core_ledger *ledger)
{
    struct core core;
    assert_ok(core_read(test_arena(), file, &core));
    return core_ledger_open(test_arena(), &core, NULL, NULL, ledger);
}

static struct core_ledger open_ledger(struct lh_bytes file)
{
    struct core_ledger ledger;
    assert_ok(try_ledger(file, &ledger));
    return ledger;
}

static void assert_absent(struct lh_bytes file, bool has_probe, const char *words)
{
    OPENED(file);
    assert_null(ledger.reader);
    assert_int_equal(ledger.has_probe, has_probe);
    assert_contains(ledger.absence, words);
}

TEST(the_latest_whole_generation_is_taken_and_not_the_view_of_its_header)
{
    BUILDER;
    add_ledger(&builder, LEDGER - PAGE, 1, 2);
    add_ledger(&builder, LEDGER, 4, 2);
    add_ledger(&builder, OTHER, 3, 1);
    add_ledger(&builder, 2 * OTHER, 3, 3)->magic = 0;
    OPENED(core_builder_finish(&builder));
    assert_null(ledger.absence);
    assert_true(ledger.has_probe);
    assert_int_equal(ledger_identity(ledger.reader)->generation, 2);
    assert_int_equal(ledger.bytes.len, 4 * PAGE);
}

TEST(pages_that_were_not_resident_are_zeros)
{
    BUILDER;
    add_ledger(&builder, LEDGER, 1, 1);
    for (uint64_t page = 1; page < 4; page++)
        core_builder_map(&builder,
                         (struct built_mapping){LEDGER + page * PAGE, PAGE, "rw", ledger_path,
                                                page * PAGE, .absent_bytes = page % 2 * PAGE});
    core_builder_put(&builder, LEDGER + 2 * PAGE, 0x55);
    OPENED(core_builder_finish(&builder));
    assert_int_equal(ledger.bytes.len, 4 * PAGE);
    for (size_t i = PAGE; i < ledger.bytes.len; i++)
        assert_int_equal(ledger.bytes.data[i], i == 2 * PAGE ? 0x55 : 0);
}

TEST(a_process_with_no_probe_has_no_ledger)
{
    BUILDER;
    assert_absent(core_builder_finish(&builder), false, "did not have the probe");
}

TEST(a_probe_may_have_no_ledger)
{
    BUILDER;
    core_builder_load(&builder, (struct built_module){"/memfd:libleakhound.so", .start = PROBE});
    assert_absent(core_builder_finish(&builder), true, "had made no ledger");
}

TEST(a_filter_may_leave_the_ledger_out)
{
    BUILDER;
    core_builder_map(&builder, (struct built_mapping){LEDGER, 4 * PAGE, .path = ledger_path});
    assert_absent(core_builder_finish(&builder), true, "leaves out shared memory");
}

TEST(part_of_a_ledger_is_not_taken_for_all_of_it)
{
    BUILDER;
    add_ledger(&builder, LEDGER, 4, 1);
    core_builder_map(&builder, (struct built_mapping){OTHER, PAGE, .rights = "rw"});
    struct lh_bytes file = core_builder_finish(&builder);
    file.len -= PAGE;
    OPENED(file);
    assert_non_null(ledger.reader);
    file.len--;
    assert_absent(file, true, "cut short");
}

TEST(a_child_is_not_given_its_parents_ledger)
{
    BUILDER;
    add_ledger(&builder, LEDGER, 4, 1)->pid = 7; // each is the seventh of its namespace
    core_builder_put(&builder, CLAIM, 0);
    assert_absent(core_builder_finish(&builder), true, "since it was forked");
}

TEST(the_pid_decides_where_the_claim_was_cut_off)
{
    for (int64_t pid = 6; pid <= 7; pid++) {
        BUILDER;
        struct ledger_header *header = add_ledger(&builder, LEDGER, 4, 1);
        header->pid = pid;
        header->claimed_address = OTHER;
        core_builder_map(&builder, (struct built_mapping){OTHER, PAGE, .rights = "rw"});
        struct lh_bytes file = core_builder_finish(&builder);
        OPENED(((struct lh_bytes){file.data, file.len - PAGE}));
        assert_int_equal(ledger.reader != NULL, pid == 7);
    }
}

TEST(a_damaged_ledger_is_an_error)
{
    BUILDER;
    add_ledger(&builder, LEDGER, 4, 1)->magic++;
    struct core_ledger ledger;
    assert_fails(try_ledger(core_builder_finish(&builder), &ledger), LH_MALFORMED,
                 "does not begin as a ledger");
    assert_null(ledger.bytes.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_latest_whole_generation_is_taken_and_not_the_view_of_its_header),
        cmocka_unit_test(pages_that_were_not_resident_are_zeros),
        cmocka_unit_test(a_process_with_no_probe_has_no_ledger),
        cmocka_unit_test(a_probe_may_have_no_ledger),
        cmocka_unit_test(a_filter_may_leave_the_ledger_out),
        cmocka_unit_test(part_of_a_ledger_is_not_taken_for_all_of_it),
        cmocka_unit_test(a_child_is_not_given_its_parents_ledger),
        cmocka_unit_test(the_pid_decides_where_the_claim_was_cut_off),
        cmocka_unit_test(a_damaged_ledger_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
