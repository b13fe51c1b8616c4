#include "agent/type_rows.h"
#include "proto/size_class.h"
#include "tests/support/check.h"

static Lh__TypeTable *sample_table(void)
{
    Lh__TypeTable *table = lh_pb_new(test_arena(), &lh__type_table__descriptor);
    for (uint32_t i = 0; i < 2; i++)
        assert_true(
            LH_PB_ADD(test_arena(), table, names, (char *)test_text("%0*u", LH_MAX_TYPE_BYTES, i)));
    for (uint32_t i = 0; i < 3; i++)
        assert_true(LH_PB_ADD(test_arena(), table, types, i / 2) &&
                    LH_PB_ADD(test_arena(), table, size_classes, LH_SIZE_TINY + i) &&
                    LH_PB_ADD(test_arena(), table, bytes, 10000) &&
                    LH_PB_ADD(test_arena(), table, objects, 2));
    return table;
}

TEST(each_type_is_a_stack_that_a_server_accepts)
{
    LH_AUTO(type_names_deinit) struct type_names names = {0};
    LH_AUTO(compact_snapshot_deinit) struct compact_snapshot snapshot = {0};
    assert_ok(type_rows_add(sample_table(), &names, &snapshot));
    assert_int_equal(snapshot.heading.row_count, 3);
    assert_int_equal(snapshot.live_bytes[LH__KIND__MANAGED], 30000);
    struct compact_body body;
    assert_ok(compact_snapshot_encode(NULL, &snapshot, test_arena(), &body));
    assert_int_equal(body.new_stacks.count, 2);

    struct lh_raw_stack sent, *read;
    assert_true(type_names_find(&names, body.new_stacks.items[0], &sent));
    LH_AUTO(lh_stack_table_writer_deinit)
    struct lh_stack_table_writer writer = {.arena = test_arena()};
    assert_ok(lh_stack_table_add(&writer, &sent));
    assert_ok(lh_stack_table_read(test_arena(), writer.table, &read));
    assert_int_equal(lh_raw_stack_id(read), body.new_stacks.items[0]);
    assert_int_equal(strlen(read->addresses->generated->name), LH_MAX_TYPE_BYTES);
}

TEST(a_damaged_table_is_refused)
{
    Lh__TypeTable *tables[5];
    for (size_t i = 0; i < LH_COUNT(tables); i++)
        tables[i] = sample_table();
    tables[0]->n_objects--;
    tables[1]->types[2] = 2;
    tables[2]->size_classes[0] = LH_SIZE_CLASS_COUNT;
    tables[3]->bytes[1] = LH_MAX_QUANTITY;
    tables[4]->names[0] = "";
    for (size_t i = 0; i < LH_COUNT(tables); i++)
        assert_fails(
            type_rows_add(tables[i], &(struct type_names){0}, &(struct compact_snapshot){0}),
            LH_MALFORMED, "damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_is_a_stack_that_a_server_accepts),
        cmocka_unit_test(a_damaged_table_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
