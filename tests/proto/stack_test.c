#include "proto/stack.h"
#include "tests/support/check.h"

static const struct lh_module app = {"0123456789abcdef0123", "/srv/app"};
static const struct lh_module moved_app = {"0123456789abcdef0123", "/opt/app"};
static const struct lh_module libc = {"fedcba9876543210fedc", "/lib/libc.so.6"};

#define STACK(...)                                                                                 \
    (&(struct lh_raw_stack){.addresses = (struct lh_address[]){__VA_ARGS__},                       \
                            .depth = LH_COUNT(((struct lh_address[]){__VA_ARGS__}))})

TEST(an_id_never_changes_between_releases)
{
    assert_int_equal(lh_raw_stack_id(STACK({&app, 0x1234, NULL}, {NULL, 0, NULL})),
                     0x1b5114213b816a9cU);
}

TEST(an_id_follows_contents_and_not_paths)
{
    struct lh_raw_stack *stack = STACK({&app, 1, NULL}, {&libc, 2, NULL});
    uint64_t id = lh_raw_stack_id(stack);
    assert_int_equal(id, lh_raw_stack_id(STACK({&moved_app, 1, NULL}, {&libc, 2, NULL})));
    assert_int_not_equal(id, lh_raw_stack_id(STACK({&libc, 2, NULL}, {&app, 1, NULL})));
    assert_int_not_equal(id, lh_raw_stack_id(STACK({&app, 1, NULL}, {&libc, 3, NULL})));
    assert_int_not_equal(id, lh_raw_stack_id(STACK({&app, 1, NULL}, {&app, 2, NULL})));
    stack->is_type = true;
    assert_int_not_equal(id, lh_raw_stack_id(stack));
    stack->is_type = false;
    stack->truncated = true;
    assert_int_not_equal(id, lh_raw_stack_id(stack));
}

static Lh__StackTable *table_of(const struct lh_raw_stack *const *stacks, size_t count)
{
    LH_AUTO(lh_stack_table_writer_deinit)
    struct lh_stack_table_writer writer = {.arena = test_arena()};
    for (size_t i = 0; i < count; i++)
        assert_ok(lh_stack_table_add(&writer, stacks[i]));
    return writer.table;
}

TEST(a_table_names_each_module_once_and_keeps_every_id)
{
    const struct lh_raw_stack *sent[] = {
        STACK({&app, 1, NULL}, {NULL, 77, NULL}, {&libc, UINT64_MAX, NULL}),
        STACK({&moved_app, 2, NULL}), &(struct lh_raw_stack){.truncated = true}};
    Lh__StackTable *table = table_of(sent, LH_COUNT(sent));
    assert_int_equal(table->n_modules, 2);
    struct lh_raw_stack *read;
    assert_ok(lh_stack_table_read(test_arena(), table, &read));
    for (size_t i = 0; i < LH_COUNT(sent); i++)
        assert_int_equal(lh_raw_stack_id(&read[i]), lh_raw_stack_id(sent[i]));
    assert_string_equal(read[0].addresses[2].module->path, libc.path);
    assert_null(read[0].addresses[1].module);
}

TEST(generated_functions_travel_by_name_and_are_checked)
{
    const struct lh_generated sell = {"sell", "/srv/shop.js", 7}, buy = {"buy", NULL, 0};
    const struct lh_raw_stack *sent = STACK({NULL, 1, &sell}, {NULL, 2, NULL}, {NULL, 3, &buy});
    uint64_t id = lh_raw_stack_id(sent);
    assert_int_equal(id,
                     lh_raw_stack_id(STACK({NULL, 7, &sell}, {NULL, 8, NULL}, {NULL, 9, &buy})));
    assert_int_not_equal(id,
                         lh_raw_stack_id(STACK({NULL, 1, &buy}, {NULL, 2, NULL}, {NULL, 3, &buy})));
    Lh__StackTable *table = table_of(&sent, 1);
    struct lh_raw_stack *read;
    assert_ok(lh_stack_table_read(test_arena(), table, &read));
    assert_int_equal(lh_raw_stack_id(read), id);
    assert_string_equal(read->addresses[0].generated->file, sell.file);
    assert_null(read->addresses[1].generated);

    char *const bad_names[] = {NULL, "", "\x1b[2J", test_text("%0256d", 0)};
    for (size_t i = 0; i < LH_COUNT(bad_names); i++) {
        table->stacks[0]->generated[1]->name = bad_names[i];
        assert_fails(lh_stack_table_read(test_arena(), table, &read), LH_MALFORMED, "clean text");
    }
}

TEST(a_table_of_many_shallow_stacks_unpacks_within_the_limit)
{
    enum { COUNT = 100000 };
    const struct lh_raw_stack **sent = LH_NEW(test_arena(), const struct lh_raw_stack *, COUNT);
    const struct lh_raw_stack *shallow = STACK({&app, 1, NULL});
    for (size_t i = 0; i < COUNT; i++)
        sent[i] = shallow;
    struct lh_bytes packed;
    assert_ok(lh_pb_pack(test_arena(), &table_of(sent, COUNT)->base, &packed));
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_pb_arena_for(packed.len);
    Lh__StackTable *table;
    assert_ok(lh_pb_unpack(&arena, &lh__stack_table__descriptor, packed, &table));
    assert_int_equal(table->n_stacks, COUNT);
}

#define assert_refused(change, code, words)                                                        \
    do {                                                                                           \
        Lh__StackTable *table =                                                                    \
            table_of(&(const struct lh_raw_stack *){STACK({&app, 1, NULL})}, 1);                   \
        change;                                                                                    \
        assert_fails(lh_stack_table_read(test_arena(), table, &(struct lh_raw_stack *){0}), code,  \
                     words);                                                                       \
    } while (0)

TEST(a_bad_table_is_refused)
{
    assert_refused(table->stacks[0]->n_modules = 0, LH_MALFORMED, "0 modules for 1 offsets");
    assert_refused(table->stacks[0]->modules[0] = 2, LH_MALFORMED, "module 2 of 1");
    assert_refused(table->stacks[0]->n_modules = table->stacks[0]->n_offsets = LH_MAX_DEPTH + 1,
                   LH_LIMIT, "129 frames");
    assert_refused(table->modules[0]->id = "../escape", LH_MALFORMED, "not a module's id");
    assert_refused(table->modules[0]->path = test_text("%4097s", ""), LH_LIMIT, "path");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_id_never_changes_between_releases),
        cmocka_unit_test(an_id_follows_contents_and_not_paths),
        cmocka_unit_test(a_table_names_each_module_once_and_keeps_every_id),
        cmocka_unit_test(generated_functions_travel_by_name_and_are_checked),
        cmocka_unit_test(a_table_of_many_shallow_stacks_unpacks_within_the_limit),
        cmocka_unit_test(a_bad_table_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
