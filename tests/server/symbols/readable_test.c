#include "server/symbols/helper/readable.h"
#include "server/symbols/protocol.h"
#include "tests/support/check.h"

static void check_name(const char *symbol, const char *expected)
{
    assert_string_equal(readable_name(test_arena(), symbol), expected);
}

static void check_path(const char *folder, const char *file, const char *expected)
{
    assert_string_equal(readable_path(test_arena(), folder, file), expected);
}

TEST(cpp_names_have_parameters_but_no_return_type_or_abi_tag)
{
    check_name("_Znwm", "operator new(unsigned long)");
    check_name("_ZN4shop4nameB5cxx11Ev", "shop::name()");
    check_name("_Z4makeIiEPT_St8functionIFviEE", "make<int>(std::function<void (int)>)");
}

TEST(rust_names_have_no_hash)
{
    check_name("_ZN4shop4Cart3add17h0123456789abcdefE", "shop::Cart::add");
    check_name("_ZN4shop4Cart3add17h0123456789abcdefE.llvm.123456", "shop::Cart::add");
    check_name("_RNvNtCs1234_4shop4cart3add", "shop::cart::add");
}

TEST(clones_and_versions_of_a_function_have_its_name)
{
    check_name("parse.cold", "parse");
    check_name("parse.constprop.0.isra.12.cold", "parse");
    check_name("parse.lto_priv.0", "parse");
    check_name("_Z5parsei.part.0", "parse(int)");
    check_name("memcpy@@GLIBC_2.14", "memcpy");
    check_name("__GI___libc_malloc", "__libc_malloc");
}

TEST(other_names_stay_as_they_are)
{
    const char *names[] = {"f",    "i", "", "_Z", "main.init.0", "main.part", "net.coldStart",
                           ".cold"};
    for (size_t i = 0; i < LH_COUNT(names); i++)
        check_name(names[i], names[i]);
}

TEST(name_that_expands_without_bound_is_cut)
{
    // Each argument is a pair of the one before, so the text doubles 33 times.
    char *symbol = "_Z1f1PIiiE";
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVW"; *digit; digit++)
        symbol = test_text("%sS_IS%c_S%c_E", symbol, *digit, *digit);
    char *name = readable_name(test_arena(), symbol);
    assert_contains(name, "f(P<int, int>, P<P<int, int>, P<int, int> >, ");
    assert_int_equal(strlen(name), SYMBOLS_MAX_TEXT_BYTES);
}

TEST(paths_are_joined_with_the_compilations_folder_and_simplified)
{
    check_path("/work/build", "../src/./cart.c", "/work/src/cart.c");
    check_path("/work", "/usr//include/x/../stdio.h", "/usr/include/stdio.h");
    check_path("./malloc", "./malloc/arena.c", "malloc/arena.c");
    check_path("./malloc", "../include/list.h", "include/list.h");
    check_path("src", "../../../a.c", "../../a.c");
    check_path("/", "../a.c", "/a.c");
    check_path(NULL, "a.c", "a.c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpp_names_have_parameters_but_no_return_type_or_abi_tag),
        cmocka_unit_test(rust_names_have_no_hash),
        cmocka_unit_test(clones_and_versions_of_a_function_have_its_name),
        cmocka_unit_test(other_names_stay_as_they_are),
        cmocka_unit_test(name_that_expands_without_bound_is_cut),
        cmocka_unit_test(paths_are_joined_with_the_compilations_folder_and_simplified),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
