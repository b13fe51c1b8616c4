#include "tests/agent/probe/watched.h"

static const char *const forms[] = {"plain",           "array",
                                    "sized",           "sized_array",
                                    "nothrow",         "nothrow_array",
                                    "aligned",         "aligned_array",
                                    "aligned_sized",   "aligned_sized_array",
                                    "aligned_nothrow", "aligned_nothrow_array"};

static const char *plugin_folder(void)
{
    return test_text("PLUGIN_FOLDER=%s", test_built("tests"));
}

/// Debian's mimalloc is built as C, and aborts where it should throw.
static void run_out(struct watched *subject, const char *allocator)
{
    if (!strstr(allocator, "mimalloc"))
        step(subject, "run_out");
}

/// Exact counts, with the program's own call as the first frame, before and after an exception.
static void check_exact(struct watched *subject, const char *allocator)
{
    for (size_t i = 0; i < LH_COUNT(forms); i++) {
        const char *function = test_text("new_%s", forms[i]);
        step(subject, test_text("%s 50 640", function));
        assert_holds(subject->ledger, function, 50, 640);
        assert_int_equal(allocated_in(subject->ledger, function).freed_samples, 0);
        step(subject, test_text("delete_%s 49", forms[i]));
        assert_holds(subject->ledger, function, 1, 640);
        if (i == 0)
            run_out(subject, allocator);
    }
    finish(subject);
}

/// A block that two hooks count down has twice the chance of being sampled.
static void check_sampled(const char *allocator)
{
    struct watched subject =
        watch("operators_subject", WORDS("LEAKHOUND_SAMPLE_BYTES=32K", allocator));
    run_out(&subject, allocator);
    for (size_t i = 0; i < LH_COUNT(forms); i++) {
        const char *function = test_text("new_%s", forms[i]);
        step(&subject, test_text("%s 20000 1280", function));
        assert_estimates(allocated_in(subject.ledger, function).bytes, 20000 * 1280, 32768);
        step(&subject, test_text("delete_%s 20000", forms[i]));
        assert_holds(subject.ledger, function, 0, 0);
    }
    finish(&subject);
}

TEST(every_form_counts_once_over_the_cxx_runtime)
{
    struct watched subject = watch("operators_subject", WORDS(EXACT));
    check_exact(&subject, "");
    check_sampled("LD_PRELOAD=");
}

static void check_over(const char *allocator)
{
    struct watched subject = watch("operators_subject", WORDS(EXACT, allocator));
    check_exact(&subject, allocator);
    check_sampled(allocator);
}

TEST(every_form_counts_once_over_jemalloc)
{
    check_over("LD_PRELOAD=libjemalloc.so.2");
}

TEST(every_form_counts_once_over_tcmalloc)
{
    check_over("LD_PRELOAD=libtcmalloc_minimal.so.4");
}

TEST(every_form_counts_once_over_mimalloc)
{
    check_over("LD_PRELOAD=libmimalloc.so.2");
}

TEST(every_form_counts_once_in_a_plugin_of_a_c_program)
{
    struct watched subject = watch("plugin_host_subject", WORDS(EXACT, plugin_folder()));
    check_exact(&subject, "");
}

TEST(a_library_loaded_by_a_relative_path_gets_an_absolute_one)
{
    struct watched subject = watch("plugin_host_subject", WORDS(EXACT, plugin_folder()));
    step(&subject, "new_plain 1 8");
    const struct lh_row *row = allocated_under(subject.ledger, "new_plain").row;
    assert_non_null(row);
    assert_string_equal(stack_of(subject.ledger, row).addresses[0].module->path,
                        test_text("%s/./liboperators_plugin.so", test_built("tests")));
    finish(&subject);
}

TEST(a_program_that_replaces_the_basic_operators_gets_all_calls_that_it_should)
{
    struct watched subject = watch("replacing_subject", WORDS(EXACT));
    for (size_t i = 0; i < LH_COUNT(forms); i++) {
        const char *function = test_text("new_%s", forms[i]);
        step(&subject, test_text("%s 50 640", function));
        assert_int_equal(allocated_under(subject.ledger, function).bytes,
                         50 * (strstr(function, "aligned") ? 640 : 656));
        step(&subject, test_text("delete_%s 50", forms[i]));
        assert_int_equal(allocated_under(subject.ledger, function).bytes, 0);
    }
    finish(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_counts_once_over_the_cxx_runtime),
        cmocka_unit_test(every_form_counts_once_over_jemalloc),
        cmocka_unit_test(every_form_counts_once_over_tcmalloc),
        cmocka_unit_test(every_form_counts_once_over_mimalloc),
        cmocka_unit_test(every_form_counts_once_in_a_plugin_of_a_c_program),
        cmocka_unit_test(a_library_loaded_by_a_relative_path_gets_an_absolute_one),
        cmocka_unit_test(a_program_that_replaces_the_basic_operators_gets_all_calls_that_it_should),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
