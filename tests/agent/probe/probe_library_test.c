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

/// What would keep a program from starting with this library on glibc 2.`release`; NULL if nothing.
static const char *unmet_need(const char *library, long release)
{
    struct child readelf =
        child_run(WORDS("readelf", "--wide", "--dynamic", "--version-info", test_built(library)),
                  (struct child_options){0});
    assert_int_equal(readelf.status, 0);
    char *rest = child_output(&readelf);
    assert_contains(rest, " Name: GLIBC_2.");
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *version = strstr(line, " Name: ");
        if (version && (!lh_text_starts_with(version, " Name: GLIBC_2.") ||
                        strtol(version + strlen(" Name: GLIBC_2."), NULL, 10) > release))
            return line;
        if (strstr(line, "(RELR)") || (strstr(line, "(NEEDED)") && !strstr(line, "[libc.so.6]")))
            return line;
    }
    return NULL;
}

static void assert_loads_on(long release)
{
    const char *need = unmet_need("lib/libleakhound.so", release);
    if (need)
        fail_msg("glibc 2.%ld does not have: %s", release, need);
}

TEST(it_needs_nothing_but_glibc_2_28)
{
    assert_loads_on(28);
}

TEST(it_even_loads_on_a_glibc_that_is_too_old_to_be_sampled)
{
    bool is_arm64 = strstr(dynamic_symbols("--undefined-only"), " abort@GLIBC_2.17");
    assert_loads_on(is_arm64 ? 17 : 5); // arm64 has none older
}

TEST(the_check_finds_a_library_that_needs_more)
{
    assert_contains(unmet_need("tests/libearly_library.so", 28), "GLIBC_2.34"); // for dlsym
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
        cmocka_unit_test(it_even_loads_on_a_glibc_that_is_too_old_to_be_sampled),
        cmocka_unit_test(the_check_finds_a_library_that_needs_more),
        cmocka_unit_test(it_exports_only_its_hooks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
