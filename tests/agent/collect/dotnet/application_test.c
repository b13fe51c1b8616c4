#include "agent/collect/dotnet/application.h"
#include "tests/support/child.h"

#define NAME_OF(...)                                                                               \
    application_of_words(test_arena(), WORDS(__VA_ARGS__), LH_COUNT(WORDS(__VA_ARGS__)) - 1)

TEST(assembly_that_the_host_runs_names_the_application)
{
    assert_string_equal(NAME_OF("dotnet", "Shop.dll"), "Shop");
    assert_string_equal(NAME_OF("/usr/bin/dotnet", "/srv/Shop.Api.dll", "Other.dll"), "Shop.Api");
    assert_string_equal(NAME_OF("dotnet", "exec", "--depsfile", "a.dll", "Shop.dll"), "Shop");
    assert_string_equal(NAME_OF("dotnet", "--roll-forward", "Major", "Sh\nop.dll"), "Sh?op");
}

TEST(other_arguments_name_nothing)
{
    assert_null(NAME_OF("dotnet"));
    assert_null(NAME_OF("dotnet", "exec"));
    assert_null(NAME_OF("dotnet", "--info"));
    assert_null(NAME_OF("dotnet", ".dll"));
    assert_null(NAME_OF("dotnet", "test", "Shop.dll"));
    assert_null(NAME_OF("mono", "Shop.dll"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(assembly_that_the_host_runs_names_the_application),
        cmocka_unit_test(other_arguments_name_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
