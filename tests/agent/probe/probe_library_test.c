// What the built library asks of a system, and what it shows to a program.
#include "base/text.h"
#include "tests/support/child.h"

static char *dynamic_symbols(const char *which)
{
    struct child nm = child_run(WORDS("nm", "-D", which, test_built("lib/libleakhound.so")),
                                (struct child_options){0});
    assert_int_equal(nm.status, 0);
    return child_output(&nm);
}

TEST(it_needs_nothing_but_glibc_2_28)
{
    size_t count = 0;
    for (char *at = dynamic_symbols("--undefined-only"); (at = strchr(at, '@')); at++, count++) {
        assert_true(lh_text_starts_with(at, "@GLIBC_2."));
        assert_in_range(strtol(at + strlen("@GLIBC_2."), NULL, 10), 2, 28);
    }
    assert_true(count > 0);
}

TEST(it_exports_only_its_hooks)
{
    size_t count = 0;
    char *rest = dynamic_symbols("--defined-only");
    for (char *line; (line = strsep(&rest, "\n")) && *line; count++) {
        const char *name = strrchr(line, ' ') + 1;
        if (!lh_text_starts_with(name, "_Zn") && !lh_text_starts_with(name, "_Zd"))
            assert_contains(" malloc free calloc realloc reallocarray posix_memalign aligned_alloc "
                            "memalign valloc pvalloc mmap mmap64 munmap mremap mprotect "
                            "pkey_mprotect pthread_create pthread_join pthread_tryjoin_np "
                            "pthread_timedjoin_np pthread_clockjoin_np pthread_detach thrd_create "
                            "thrd_join thrd_detach ",
                            test_text(" %s ", name));
    }
    assert_int_equal(count, 45);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_needs_nothing_but_glibc_2_28),
        cmocka_unit_test(it_exports_only_its_hooks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
