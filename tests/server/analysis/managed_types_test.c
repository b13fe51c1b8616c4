#include "server/analysis/why/managed_types.h"
#include "tests/support/check.h"

#define DICTIONARY "System.Collections.Generic.Dictionary`2[System.Int32,System.Byte[]]"

TEST(short_names_read_as_in_source_code)
{
    static const char *const names[][2] = {
        {DICTIONARY, "Dictionary<Int32, Byte[]>"},
        {"Entry[System.String,System.Collections.Generic.List`1[A.B]][]",
         "Entry<String, List<B>>[]"},
        {"System.Double[,]", "Double[,]"},
        {"Shop.Cart+<Pay>d__3", "Cart+<Pay>d__3"},
        {"]][`", "]]<"},
        {"[", "["},
    };
    for (size_t i = 0; i < LH_COUNT(names); i++)
        assert_string_equal(managed_type_short(names[i][0]).text, names[i][1]);
    assert_int_equal(strlen(managed_type_short(test_text("%0999d", 0)).text), 511);
}

TEST(a_type_is_found_however_it_is_typed)
{
    static const char *const pairs[][2] = {
        {DICTIONARY, DICTIONARY},
        {DICTIONARY, "dictionary"},
        {DICTIONARY, "Dictionary<int, byte[]>"},
        {DICTIONARY, "Generic.Dictionary`2"},
        {"System.Byte[]", "byte[]"},
        {"System.Int64[]", "long[]"},
        {"Entry[A,B][]", "Entry[]"},
        {"Shop.Cart+Line", "Line"},
    };
    for (size_t i = 0; i < LH_COUNT(pairs); i++)
        if (!managed_type_matches(pairs[i][0], pairs[i][1]))
            fail_msg("%s is not found by %s", pairs[i][0], pairs[i][1]);
}

TEST(another_type_is_not)
{
    static const char *const pairs[][2] = {
        {DICTIONARY, "byte[]"},           {DICTIONARY, "Dictionary<long, byte[]>"},
        {"System.Byte[]", "Byte"},        {"Shop.Session", "Web.Session"},
        {"Shop.Session", "hop.Session"},  {"Session", "Shop.Session"},
        {"Shop.SessionStore", "Session"}, {"Shop.Session", ""},
    };
    for (size_t i = 0; i < LH_COUNT(pairs); i++)
        if (managed_type_matches(pairs[i][0], pairs[i][1]))
            fail_msg("%s is found by %s", pairs[i][0], pairs[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_names_read_as_in_source_code),
        cmocka_unit_test(a_type_is_found_however_it_is_typed),
        cmocka_unit_test(another_type_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
