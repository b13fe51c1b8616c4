#include "cli/text/short_name.h"
#include "proto/pb.h"
#include "tests/support/check.h"

static char *shorten_to(const char *function, size_t max_bytes)
{
    Lh__Frame frame = LH__FRAME__INIT;
    frame.function = (char *)function;
    return test_text("%s", short_name_of_frame(&frame, max_bytes).text);
}

static char *shorten(const char *function)
{
    return shorten_to(function, 80);
}

static char *place(const char *file, size_t max_bytes)
{
    Lh__Frame frame = LH__FRAME__INIT;
    frame.file = (char *)file;
    LH_PB_SET(&frame, line, 88);
    return test_text("%s", short_name_of_place(&frame, max_bytes).text);
}

TEST(parameters_and_template_arguments_are_dropped)
{
    assert_string_equal(shorten("shop::Cart::add(std::string const&, int) const"),
                        "shop::Cart::add");
    assert_string_equal(shorten("void std::vector<Item, std::allocator<Item> >::_M_realloc_insert"
                                "<Item const&>(Item*, Item const&)"),
                        "std::vector::_M_realloc_insert");
    assert_string_equal(shorten("std::shared_ptr<Node> std::make_shared<Node, int&>(int&)"),
                        "std::make_shared");
    assert_string_equal(
        shorten("(anonymous namespace)::name[abi:cxx11](void (*)(int)) [clone .cold]"), "name");
    assert_string_equal(shorten("make_shared<Node, int&>"), "make_shared");
}

TEST(operators_and_lambdas_keep_their_names)
{
    assert_string_equal(shorten("operator new(unsigned long)"), "operator new");
    assert_string_equal(shorten("operator new[](unsigned long)"), "operator new[]");
    assert_string_equal(shorten("Log::operator<<(char const*)"), "Log::operator<<");
    assert_string_equal(shorten("bool Key::operator< <int>(int) const"), "Key::operator<");
    assert_string_equal(shorten("Ptr<int>::operator->() const"), "Ptr::operator->");
    assert_string_equal(shorten("serve(int)::{lambda(Request&)#2}::operator()(Request&) const"),
                        "serve::{lambda#2}::operator()");
    assert_string_equal(shorten("my_operator(int)"), "my_operator");
}

TEST(other_languages_stay_recognisable)
{
    static const char *const names[] = {
        "open_session",       "main.(*Server).handle",   "System.Collections.Generic.List<Order>",
        "handle (app.py:12)", "app::serve::{{closure}}",
    };
    for (size_t i = 0; i < LH_COUNT(names); i++)
        assert_string_equal(shorten(names[i]), names[i]);
    assert_string_equal(shorten("<alloc::vec::Vec<T,A> as core::clone::Clone>::clone"),
                        "<alloc::vec::Vec as core::clone::Clone>::clone");
}

TEST(a_long_name_loses_its_outer_namespaces)
{
    assert_string_equal(shorten_to("company::storage::detail::Table::insert(int)", 24),
                        "...::Table::insert");
    assert_string_equal(shorten_to("abcdefghijklmnopqrstuvwxyz", 10), "...tuvwxyz");
    assert_string_equal(shorten_to("ééééééééé", 8), "...éé");
}

TEST(a_broken_name_is_still_clean_text)
{
    assert_string_equal(shorten("a::b<((\033[2J"), "a::b");
    assert_string_equal(shorten("a\n::b"), "a?::b");
    assert_string_equal(shorten("(anonymous namespace)::"), "(anonymous namespace)::");
}

TEST(an_unnamed_frame_is_its_module_and_offset)
{
    Lh__Frame frame = LH__FRAME__INIT;
    assert_string_equal(short_name_of_frame(&frame, 48).text, "?");
    frame.module = "libssl.so.3";
    frame.offset = "0x1a2b";
    assert_string_equal(short_name_of_frame(&frame, 48).text, "libssl.so.3+0x1a2b");
    assert_string_equal(short_name_of_place(&frame, 48).text, "");
    frame.function = "SSL_new";
    assert_string_equal(short_name_of_place(&frame, 48).text, "libssl.so.3");
}

TEST(a_path_keeps_its_innermost_folders)
{
    assert_string_equal(place("src/http/login.cpp", 40), "src/http/login.cpp:88");
    assert_string_equal(place("/home/ci/build/shop/src/session.cpp", 40), "src/session.cpp:88");
    assert_string_equal(place("./build/../../src/zmalloc.c", 40), "src/zmalloc.c:88");
    assert_string_equal(place("/main.c", 40), "main.c:88");
    assert_string_equal(place("src/http/login.cpp", 17), "http/login.cpp:88");
    assert_string_equal(place("src/http/login.cpp", 2), "login.cpp:88");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_and_template_arguments_are_dropped),
        cmocka_unit_test(operators_and_lambdas_keep_their_names),
        cmocka_unit_test(other_languages_stay_recognisable),
        cmocka_unit_test(a_long_name_loses_its_outer_namespaces),
        cmocka_unit_test(a_broken_name_is_still_clean_text),
        cmocka_unit_test(an_unnamed_frame_is_its_module_and_offset),
        cmocka_unit_test(a_path_keeps_its_innermost_folders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
