#include "server/analysis/blame.h"
#include "tests/server/analysis/fixtures.h"

/// The blame of the first stack, among all of them.
static uint32_t blame_among(const char *const *stacks, size_t count)
{
    AUTO_FLEET(fleet);
    LH_AUTO(catalog_deinit) struct catalog catalog = {0};
    LH_AUTO(callers_deinit) struct callers callers = {0};
    fixture_process(&fleet, "a", 1);
    for (size_t i = 0; i < count; i++)
        assert_ok(catalog_add(&catalog, &fleet, HOLD(&fleet, (double)i, {stacks[i], 1, 1})));
    assert_ok(catalog_finish(&catalog));
    assert_ok(callers_add_all(&callers, &catalog));
    struct lh_row first = {.stack = fixture_stack(&fleet, stacks[0])};
    return blame_frame(&catalog.paths.items[catalog_path_of(&catalog, &fleet, &first)], &callers,
                       NULL);
}

#define BLAME(...)                                                                                 \
    blame_among((const char *[]){__VA_ARGS__}, LH_COUNT(((const char *[]){__VA_ARGS__})))

TEST(wrappers_known_by_name_are_passed)
{
    assert_int_equal(BLAME("malloc;xmalloc;parse;main"), 2);
    assert_int_equal(BLAME("pthread_create;start_job;main"), 1);
    assert_int_equal(BLAME("ztrymalloc_usable;zmalloc;sdsnew;main"), 2);
    assert_int_equal(BLAME("_PyMem_RawRealloc;g_strdup;f;main"), 2);
    assert_int_equal(BLAME("operator new(unsigned long);std::allocator<char>::allocate(int);"
                           "void std::vector<int, A<int> >::grow<int>(int);open_session;main"),
                     3);
}

TEST(names_that_only_resemble_wrappers_are_blamed)
{
    assert_int_equal(BLAME("malloc;reallocate_shards;main"), 1);
    assert_int_equal(BLAME("malloc;std::string render<int>(int);main"), 1);
    assert_int_equal(BLAME("malloc;load(std::vector<int, malloc_allocator>);main"), 1);
    assert_int_equal(BLAME("malloc;(anonymous namespace)::load(int);main"), 1);
}

TEST(the_program_is_blamed_before_its_runtime)
{
    assert_int_equal(BLAME("?10+4@libc.so.6;setenv@libc.so.6;?20+4@app;main@app"), 2);
    assert_int_equal(BLAME("?10+4@libstdc++.so.6;f@app"), 1);
}

TEST(a_function_that_allocates_for_several_callers_is_a_wrapper)
{
    assert_int_equal(BLAME("malloc;get;a;main", "malloc;get;b;main"), 1);
    assert_int_equal(BLAME("malloc;get;a;main", "malloc;get;b;main", "calloc;get;c;main"), 2);
}

TEST(blame_stays_inside_odd_stacks)
{
    assert_int_equal(BLAME(""), 0);
    assert_int_equal(BLAME("malloc"), 0);
    assert_int_equal(BLAME("malloc;?1+1@libc.so.6"), 1);
    assert_int_equal(BLAME("get", "get;a", "get;b", "get;c"), 0);
}

TEST(a_namespace_does_not_change_what_is_a_wrapper)
{
    assert_int_equal(BLAME("malloc;(anonymous namespace)::xmalloc(int);f;main"), 2);
    assert_int_equal(BLAME("malloc;malloc_hooks::malloc(int);f;main"), 2);
    assert_int_equal(BLAME("malloc;Pool<int>::realloc(void*, int);f;main"), 2);
    assert_int_equal(BLAME("malloc;text::xstrdup[abi:cxx11](char*);f;main"), 2);
    assert_int_equal(BLAME("malloc;Pool<xmalloc>::load(int);f;main"), 1);
    assert_int_equal(BLAME("malloc;std::string (anonymous namespace)::render<int>(int);main"), 1);
}

TEST(an_allocator_that_is_linked_in_is_passed)
{
    assert_int_equal(
        BLAME("prof_backtrace_impl;je_prof_tctx_create;imalloc_body;je_malloc_default;f;main"), 4);
    assert_int_equal(BLAME("tcmalloc::allocate_full_malloc_oom(int);tc_newarray;f;main"), 2);
    assert_int_equal(BLAME("runtime.mallocgc;runtime.growslice;main.add;runtime.main"), 2);
#define UNNAMED "?10+1@app;?20+1@app;?30+1@app;"
    assert_int_equal(BLAME(UNNAMED "?40+1@app", UNNAMED "?50+1@app", UNNAMED "?60+1@app"), 3);
    assert_int_equal(
        BLAME(UNNAMED "?40+1@app", UNNAMED "?50+1@app", UNNAMED "?60+1@app", "?70+1@app"), 0);
    assert_int_equal(BLAME(UNNAMED "?40+1@app"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrappers_known_by_name_are_passed),
        cmocka_unit_test(names_that_only_resemble_wrappers_are_blamed),
        cmocka_unit_test(the_program_is_blamed_before_its_runtime),
        cmocka_unit_test(a_function_that_allocates_for_several_callers_is_a_wrapper),
        cmocka_unit_test(blame_stays_inside_odd_stacks),
        cmocka_unit_test(a_namespace_does_not_change_what_is_a_wrapper),
        cmocka_unit_test(an_allocator_that_is_linked_in_is_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
