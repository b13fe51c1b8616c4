#include "tests/agent/control/inject/attaching.h"
#include "tests/agent/probe/allocator_forms.h"

#define MIMALLOC "LD_PRELOAD=libmimalloc.so.2"
#define SAMPLED "LEAKHOUND_SAMPLE_BYTES=4096"

#define AS_FORM_NAME(name, make, release) #name,
static const char *const form_names[] = {ALLOCATOR_FORMS(AS_FORM_NAME)};

static void check_exact(struct watched subject, enum form first, enum form end)
{
    for (enum form form = first; form < end; form++) {
        step(&subject, test_text("make %d 20", form));
        struct totals made = allocated_in(subject.ledger, "make");
        step(&subject, test_text("release %d 20", form));
        if (made.count != 20 || made.bytes != 20 * BYTES || made.freed_samples ||
            allocated_in(subject.ledger, "seed").count ||
            allocated_under(subject.ledger, "make").count)
            fail_msg("%s: 20 blocks counted as %d of %d bytes, or some were left", form_names[form],
                     (int)made.count, (int)made.bytes);
    }
    finish(&subject);
}

/// A block that two hooks count down has twice the chance of being sampled.
static void check_sampled(struct watched subject, enum form first, enum form end)
{
    for (enum form form = first; form < end; form++) {
        step(&subject, test_text("make %d 3000", form));
        assert_estimates(allocated_under(subject.ledger, "make").bytes, 3000 * BYTES, 4096);
        step(&subject, test_text("release %d 3000", form));
    }
    assert_int_equal(allocated_under(subject.ledger, "make").bytes, 0);
    finish(&subject);
}

static void check_family(const char *name, const char *library, enum form first, enum form end)
{
    const char *preload = test_text("LD_PRELOAD=%s", library);
    check_exact(watch("allocator_subject", WORDS(EXACT, preload)), first, end);
    check_sampled(watch(test_text("%s_subject", name), WORDS(SAMPLED)), first, end);

    struct watched subject = watch("allocator_subject", WORDS(EXACT, preload));
    step(&subject, test_text("make %d 3", first));
    step(&subject, test_text("fail_to_resize %d 3", first));
    assert_holds(subject.ledger, "make", 3, BYTES);
    finish(&subject);
}

TEST(jemallocs_calls_count_once)
{
    check_family("jemalloc", "libjemalloc.so.2", FORM_mallocx, FORM_tc_malloc);
}

TEST(tcmallocs_calls_count_once)
{
    check_family("tcmalloc_minimal", "libtcmalloc_minimal.so.4", FORM_tc_malloc, FORM_mi_malloc);
}

TEST(mimallocs_calls_count_once)
{
    check_family("mimalloc", "libmimalloc.so.2", FORM_mi_malloc, FORM_COUNT);
    struct watched subject = watch("mimalloc_subject", WORDS(EXACT));
    step(&subject, "resolve_path");
    assert_holds(subject.ledger, "resolve_path", 2, sizeof "/");
    finish(&subject);
}

static struct watched attached(const char *subject_name)
{
    struct watched subject = start_unprobed(subject_name, NULL, "make 0 0");
    attach_to(&subject, NULL);
    return subject;
}

TEST(each_allocators_calls_count_once_after_an_attach)
{
    check_exact(attached("jemalloc_subject"), FORM_mallocx, FORM_tc_malloc);
    check_exact(attached("tcmalloc_minimal_subject"), FORM_tc_malloc, FORM_mi_malloc);
    check_exact(attached("mimalloc_subject"), FORM_mi_malloc, FORM_COUNT);
}

TEST(sized_frees_are_seen)
{
    const char *preload = test_text("LD_PRELOAD=%s", test_built("tests/libsized_free_library.so"));
    check_exact(watch("allocator_subject", WORDS(EXACT, preload)), FORM_sized, FORM_mallocx);
}

TEST(so_they_are_where_code_may_not_be_made_writable)
{
    emulator_cannot("filter system calls");
    struct watched subject = watch("sealed_code_subject", WORDS(EXACT));
    step(&subject, "keep_last 10 16");
    assert_int_equal(allocated_in(subject.ledger, "keep_last").count, 1);
    finish(&subject);
}

TEST(and_an_early_plugin_keeps_its_own_allocator_there)
{
    emulator_cannot("filter system calls");
    struct watched subject = watch_command(
        WORDS(test_built("tests/sealed_code_subject"), test_built("tests/libpool_plugin.so")),
        (struct child_options){.environment = WORDS(EXACT)});
    step(&subject, "use_plugin");
    step(&subject, "keep_last 10 16");
    assert_int_equal(allocated_in(subject.ledger, "keep_last").count, 1);
    finish(&subject);
}

TEST(destroying_a_mimalloc_heap_frees_its_blocks_and_no_others)
{
    static const char *const rates[] = {EXACT, "LEAKHOUND_SAMPLE_BYTES=32K"};
    for (size_t i = 0; i < LH_COUNT(rates); i++) {
        struct watched subject = watch("allocator_subject", WORDS(rates[i], MIMALLOC));
        step(&subject, "fill_heap 5000 200");
        step(&subject, "end_heap 1");
        int64_t outliving_bytes = allocated_in(subject.ledger, "fill_heap").bytes;
        assert_estimates(outliving_bytes, 5000 * 200, i ? 32768 : 0);
        step(&subject, "fill_heap 5000 200");
        step(&subject, "fill_heap 3 20000000");
        step(&subject, "end_heap 0");
        step(&subject, "end_heap 2");
        assert_int_equal(allocated_in(subject.ledger, "fill_heap").bytes, outliving_bytes);
        finish(&subject);
    }
}

TEST(a_block_that_takes_an_address_during_its_free_stays_counted)
{
    const char *preload = test_text("LD_PRELOAD=%s", test_built("tests/librival_library.so"));
    struct watched subject = watch("heap_subject", WORDS(EXACT, preload));
    step(&subject, "churn 10 776");
    assert_holds(subject.ledger, "rival", 10, 776);
    step(&subject, "growing_realloc 10 1552");
    assert_holds(subject.ledger, "rival", 20, 776);
    assert_holds(subject.ledger, "by_growing_realloc", 10, 1552);
    assert_holds(subject.ledger, "churn", 0, 0);
    finish(&subject);
}

TEST(an_allocator_that_is_absent_is_not_found_by_a_weak_reference_or_dlsym)
{
    struct watched subject = watch("allocator_subject", NULL);
    step(&subject, "check_absent");
    finish(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jemallocs_calls_count_once),
        cmocka_unit_test(tcmallocs_calls_count_once),
        cmocka_unit_test(mimallocs_calls_count_once),
        cmocka_unit_test(each_allocators_calls_count_once_after_an_attach),
        cmocka_unit_test(sized_frees_are_seen),
        cmocka_unit_test(so_they_are_where_code_may_not_be_made_writable),
        cmocka_unit_test(and_an_early_plugin_keeps_its_own_allocator_there),
        cmocka_unit_test(destroying_a_mimalloc_heap_frees_its_blocks_and_no_others),
        cmocka_unit_test(a_block_that_takes_an_address_during_its_free_stays_counted),
        cmocka_unit_test(an_allocator_that_is_absent_is_not_found_by_a_weak_reference_or_dlsym),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
