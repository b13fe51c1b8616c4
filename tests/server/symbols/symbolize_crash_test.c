// This program's helper dies whenever it is given a debug file: see CMakeLists.txt.
#include "tests/server/symbols/marks.h"

static char *subject(void)
{
    return test_built("../marked_c_dwarf5");
}

TEST(debug_file_that_kills_the_helper_leaves_the_binarys_symbols)
{
    struct symbol_paths paths = {.binary = subject(), .debug = subject()};
    const Lh__Location *location = locate(paths, mark_of(subject(), "inlined").offset,
                                          "left out: the symbolizer died of signal");
    assert_string_equal(names_of(location), "outer");
}

TEST(helper_that_dies_twice_is_an_error)
{
    struct symbol_result result;
    assert_fails(symbolize_paths((struct symbol_paths){.debug = subject()}, NULL, 0, &result),
                 LH_MALFORMED, "died of signal");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(debug_file_that_kills_the_helper_leaves_the_binarys_symbols),
        cmocka_unit_test(helper_that_dies_twice_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
