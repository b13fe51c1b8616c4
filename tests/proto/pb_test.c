#include "proto/delta.pb-c.h"
#include "proto/pb.h"
#include "tests/support/check.h"

enum { DEEPEST_NESTING = 16 };

/// A type that contains itself nests for ever.
static bool nests_too_deep(const ProtobufCMessageDescriptor *type, int depth)
{
    if (depth > DEEPEST_NESTING)
        return true;
    for (unsigned i = 0; i < type->n_fields; i++)
        if (type->fields[i].type == PROTOBUF_C_TYPE_MESSAGE &&
            nests_too_deep(type->fields[i].descriptor, depth + 1))
            return true;
    return false;
}

TEST(no_message_from_outside_can_contain_itself)
{
    assert_false(nests_too_deep(&lh__envelope__descriptor, 0));
    assert_false(nests_too_deep(&lh__answer__descriptor, 0));
    assert_false(nests_too_deep(&lh__location__descriptor, 0));
    assert_false(nests_too_deep(&lh__delta__descriptor, 0));

    ProtobufCMessageDescriptor tree = {.n_fields = 1};
    tree.fields = &(ProtobufCFieldDescriptor){.type = PROTOBUF_C_TYPE_MESSAGE, .descriptor = &tree};
    assert_true(nests_too_deep(&tree, 0));
}

TEST(every_query_has_an_answer_of_its_number_and_name)
{
    assert_int_equal(lh__query__descriptor.n_fields, lh__answer__descriptor.n_fields);
    for (unsigned i = 0; i < lh__query__descriptor.n_fields; i++) {
        assert_int_equal(lh__query__descriptor.fields[i].id, lh__answer__descriptor.fields[i].id);
        assert_string_equal(lh__query__descriptor.fields[i].name,
                            lh__answer__descriptor.fields[i].name);
    }
}

TEST(a_long_column_of_small_numbers_fits_the_arena_but_not_a_smaller_one)
{
    enum { COUNT = 3000000 };
    Lh__Stack stack = LH__STACK__INIT, *unpacked;
    for (uint64_t i = 0; i < COUNT; i++)
        assert_true(LH_PB_ADD(test_arena(), &stack, offsets, i % 100));
    struct lh_bytes packed;
    assert_ok(lh_pb_pack(test_arena(), &stack.base, &packed));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_pb_arena_for(packed.len);
    assert_ok(lh_pb_unpack(&arena, &lh__stack__descriptor, packed, &unpacked));
    assert_int_equal(unpacked->n_offsets, COUNT);
    assert_int_equal(unpacked->offsets[COUNT - 1], 99);
    LH_AUTO(lh_arena_deinit) struct lh_arena small = lh_arena_with_limit(packed.len);
    assert_fails(lh_pb_unpack(&small, &lh__stack__descriptor, packed, &unpacked), LH_LIMIT,
                 "Stack");
}

TEST(enums_go_by_their_lower_case_names)
{
    int kind;
    assert_ok(lh_pb_enum_parse(&lh__kind__descriptor, "mmap", &kind));
    assert_string_equal(lh_pb_enum_name(&lh__kind__descriptor, kind).text, "mmap");
    assert_fails(lh_pb_enum_parse(&lh__kind__descriptor, "x", &kind), LH_USAGE, "heap, mmap");
}

TEST(a_failure_keeps_a_known_code_only)
{
    Lh__Failure failure = lh_failure_of_error(&(struct lh_error){LH_DENIED, "100% no"});
    assert_fails(lh_error_of_failure(&failure), LH_DENIED, "100% no");
    failure.code = 1000;
    assert_fails(lh_error_of_failure(&failure), LH_FAILED, "100% no");
}

TEST(a_copy_shares_nothing_with_its_original)
{
    char text[] = "first";
    Lh__Failure failure = lh_failure_of_error(&(struct lh_error){LH_DENIED, text}), *copy;
    assert_ok(lh_pb_copy(test_arena(), &failure.base, &copy));
    text[0] = 'w';
    assert_int_equal(copy->code, LH_DENIED);
    assert_string_equal(copy->message, "first");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_message_from_outside_can_contain_itself),
        cmocka_unit_test(every_query_has_an_answer_of_its_number_and_name),
        cmocka_unit_test(a_long_column_of_small_numbers_fits_the_arena_but_not_a_smaller_one),
        cmocka_unit_test(enums_go_by_their_lower_case_names),
        cmocka_unit_test(a_failure_keeps_a_known_code_only),
        cmocka_unit_test(a_copy_shares_nothing_with_its_original),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
