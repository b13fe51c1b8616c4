#include <signal.h>

#include "base/file.h"
#include "tests/support/cli.h"

static struct child start_demo(const char *temporary)
{
    return child_start(
        WORDS(test_built("bin/leakhound"), "demo"),
        (struct child_options){.environment = WORDS(test_text("TMPDIR=%s", temporary))});
}

/// Where the shop's source allocates a basket.
static int leaking_line(void)
{
    struct lh_bytes source;
    assert_ok(lh_file_read(test_arena(), SHOP_SOURCE, LH_MIB, &source));
    const char *call = strstr((const char *)source.data, "calloc(BASKET_ITEMS");
    assert_non_null(call);
    int line = 1;
    for (const char *at = (const char *)source.data; at < call; at++)
        line += *at == '\n';
    return line;
}

TEST(it_names_the_leaks_line_and_calls_the_cache_level)
{
    char *temporary = test_folder();
    struct child demo = start_demo(temporary);
    assert_int_equal(child_wait(&demo), 0);
    char *screen = child_output(&demo), *level = strstr(screen, "Large but level: cache_prices");
    assert_non_null(level);
    *level = '\0';
    assert_contains(screen, "on 4 of 4 nodes");
    assert_contains(screen, test_text("> start_basket    demo/shop.c:%d\n", leaking_line()));
    assert_contains(screen, "none freed");
    assert_lacks(screen, "cache_prices");
    assert_lacks(screen, "render_page");
    assert_true(cli_folder_is_empty(temporary));
}

TEST(an_interrupted_demo_cleans_up)
{
    char *temporary = test_folder();
    struct child demo = start_demo(temporary);
    pid_t shop;
    wait_until((shop = cli_child_named(demo.pid, "shop")));
    assert_false(cli_folder_is_empty(temporary));
    assert_int_equal(child_stop(&demo, SIGINT), 128 + SIGINT);
    assert_false(cli_is_running(shop));
    assert_true(cli_folder_is_empty(temporary));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_names_the_leaks_line_and_calls_the_cache_level),
        cmocka_unit_test(an_interrupted_demo_cleans_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
