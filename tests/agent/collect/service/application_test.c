#include "agent/collect/service/application.h"
#include "tests/support/child.h"

#define NAME_OF(...)                                                                               \
    application_of_words(test_arena(), WORDS(__VA_ARGS__), LH_COUNT(WORDS(__VA_ARGS__)) - 1,       \
                         "/srv/shop/current")

TEST(assembly_that_the_host_runs_names_the_application)
{
    assert_string_equal(NAME_OF("dotnet", "Shop.dll"), "Shop");
    assert_string_equal(NAME_OF("/usr/bin/dotnet", "/srv/Shop.Api.dll", "Other.dll"), "Shop.Api");
    assert_string_equal(NAME_OF("dotnet", "exec", "--depsfile", "a.dll", "Shop.dll"), "Shop");
    assert_string_equal(NAME_OF("dotnet", "--roll-forward", "Major", "Sh\nop.dll"), "Sh?op");
}

TEST(script_or_module_names_the_application)
{
    assert_string_equal(NAME_OF("/usr/bin/python3.11", "-u", "-W", "ignore", "sync.py"), "sync");
    assert_string_equal(NAME_OF("python3", "-m", "celery", "worker"), "celery");
    assert_string_equal(NAME_OF("python3", "-umcelery", "worker"), "celery");
    assert_string_equal(NAME_OF("python3", "-Wonce", "-uX", "dev", "sync.py"), "sync");
    assert_string_equal(NAME_OF("perl", "-Mlocale", "-Ivendor", "sync.pl"), "sync");
    assert_string_equal(NAME_OF("java", "-mx1g", "kafka.Kafka"), "Kafka");
    assert_string_equal(NAME_OF("/venv/bin/python", "/venv/bin/gunicorn", "a:b"), "gunicorn");
    assert_string_equal(NAME_OF("node", "--max-old-space-size=9", "-r", "x", "feed.mjs"), "feed");
    assert_string_equal(NAME_OF("ruby3.1", "-I", "lib", "/usr/bin/sidekiq"), "sidekiq");
    assert_string_equal(NAME_OF("perl", "-w", "/usr/sbin/spamd"), "spamd");
    assert_string_equal(NAME_OF("php8.2", "-d", "a=b", "artisan", "queue:work"), "artisan");
    assert_string_equal(NAME_OF("java", "-Xmx1g", "-jar", "/a/pay-api-2.4.0-rc1.jar"), "pay-api");
    assert_string_equal(NAME_OF("java", "-cp", "a.jar:b.jar", "@more", "kafka.Kafka"), "Kafka");
    assert_string_equal(NAME_OF("java", "com.example.pay.Main"), "com.example.pay.Main");
}

TEST(file_that_any_application_might_have_gives_its_folder)
{
    assert_string_equal(NAME_OF("node", "./dist/index.js"), "shop");
    assert_string_equal(NAME_OF("python3", "/opt/pay-1.2/src/main.py"), "pay");
    assert_string_equal(NAME_OF("python3", "/app/main.py"), "main");
    assert_string_equal(NAME_OF("python3", "../main.py"), "main");
}

TEST(other_arguments_name_nothing)
{
    assert_null(NAME_OF("dotnet"));
    assert_null(NAME_OF("dotnet", "exec"));
    assert_null(NAME_OF("dotnet", "--info"));
    assert_null(NAME_OF("dotnet", ".dll"));
    assert_null(NAME_OF("dotnet", "test", "Shop.dll"));
    assert_null(NAME_OF("python3", "-c", "import a"));
    assert_null(NAME_OF("python3", "-m"));
    assert_null(NAME_OF("python3", "-", "secret"));
    assert_null(NAME_OF("python3", "-uc", "login('secret')"));
    assert_null(NAME_OF("python3", "-clogin()", "secret"));
    assert_null(NAME_OF("perl", "-lane", "login('secret')"));
    assert_null(NAME_OF("ruby", "-ne", "login('secret')"));
    assert_null(NAME_OF("node", "--eval=login()", "secret"));
    assert_null(NAME_OF("node", "-e", "a.js"));
    assert_null(NAME_OF("php-fpm8.2", "a.php"));
    assert_null(NAME_OF("mono", "Shop.dll"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(assembly_that_the_host_runs_names_the_application),
        cmocka_unit_test(script_or_module_names_the_application),
        cmocka_unit_test(file_that_any_application_might_have_gives_its_folder),
        cmocka_unit_test(other_arguments_name_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
