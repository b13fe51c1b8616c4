// After an attach, every way to the allocator leads through the probe.
#include <inttypes.h>

#include "base/text.h"
#include "tests/agent/control/inject/attaching.h"

enum { DIRECTLY, INITIALISED, CONSTANT, COPIED, LOOKED_UP, IN_PLUGIN };

static void assert_free_is_seen(struct watched *subject, int way)
{
    step(subject, "keep 100 48");
    assert_holds(subject->ledger, "keep", 100, 48);
    step(subject, test_text("drop 100 %d", way));
    assert_holds(subject->ledger, "keep", 0, 0);
}

static void assert_calls_are_seen(const char *program, const char *preload)
{
    struct watched subject = start_unprobed(program, WORDS(preload), "begin");
    step(&subject, "keep 10 32");
    attach_to(&subject, NULL);
    step(&subject, "grow 10 200");
    assert_holds(subject.ledger, "grow", 10, 200);
    step(&subject, "copy_text 7");
    assert_int_equal(allocated_under(subject.ledger, "copy_text").bytes, 7 * 16);
    for (int way = DIRECTLY; way <= LOOKED_UP; way++)
        assert_free_is_seen(&subject, way);
    finish_attached(&subject);
}

TEST(calls_are_seen_however_the_program_was_linked)
{
    for (const char *const *way = WORDS("lazy", "relro", "noplt", "fixed"); *way; way++) {
        assert_calls_are_seen(test_text("calls_%s_subject", *way), "LD_PRELOAD");
        assert_calls_are_seen(test_text("calls_%s_subject", *way), "LD_PRELOAD=libjemalloc.so.2");
    }
}

TEST(an_interposed_allocator_is_not_skipped)
{
    assert_calls_are_seen("calls_lazy_subject", preload_test_allocator());
    assert_calls_are_seen("calls_fixed_subject", preload_test_allocator());
}

static void assert_arrays_grow(const char *program, const char *preload)
{
    struct watched subject = start_unprobed(program, WORDS(preload), "keep 10 32");
    step(&subject, "grow_arrays 10 5000");
    step(&subject, "drop 10");
    finish(&subject);
}

TEST(reallocarray_reaches_an_allocator_that_is_ahead_of_the_probe)
{
    const char *probe = test_built("lib/libleakhound.so");
    assert_arrays_grow("calls_own_malloc_subject", test_text("LD_PRELOAD=%s", probe));
    assert_arrays_grow("calls_lazy_subject", test_text("%s:%s", preload_test_allocator(), probe));
}

TEST(the_probe_does_not_work_through_a_sanitizer)
{
    const char *preload = test_text("LD_PRELOAD=%s:%s", test_built("lib/libleakhound.so"),
                                    test_built("tests/libattach_sanitizer.so"));
    struct watched subject =
        start_unprobed("calls_lazy_subject", WORDS(preload), "start_sanitizer");
    step(&subject, "keep 100 1000000");
    finish(&subject);
}

TEST(every_page_keeps_its_protection)
{
    struct watched subject = start_unprobed("calls_relro_subject", NULL, "load");
    char *before = proc_text(subject.child.pid, "maps");
    attach_to(&subject, NULL);
    const char *after = proc_text(subject.child.pid, "maps");
    size_t count = 0;
    for (char *line; (line = strsep(&before, "\n"));)
        if (strchr(line, '/') && ++count)
            assert_contains(after, line);
    assert_true(count > 10);
    finish_attached(&subject);
}

static void assert_plugins_are_seen(struct watched *subject)
{
    for (const char *const *load = WORDS("begin", "load 0 0", "load 0 1", "load 1 0", "load 1 1");
         *load; load++) {
        step(subject, *load);
        assert_free_is_seen(subject, IN_PLUGIN);
        step(subject, "keep_in_plugin 5 64");
        assert_holds(subject->ledger, "plugin_allocate", 5, 64);
        step(subject, "drop 5");
    }
    finish_attached(subject);
}

TEST(plugins_are_seen_whether_loaded_before_or_after_and_keep_their_search_path)
{
    for (const char *const *first = WORDS("load 0 0", "load 1 0", "load 1 1"); *first; first++) {
        struct watched subject = start_unprobed("calls_relro_subject", NULL, *first);
        attach_to(&subject, NULL);
        assert_plugins_are_seen(&subject);
    }
}

TEST(deep_bound_plugins_are_seen_by_a_preloaded_probe)
{
    struct watched subject = watch("calls_lazy_subject", WORDS(EXACT));
    step(&subject, "load 1 0");
    assert_plugins_are_seen(&subject);
}

TEST(no_free_is_missed_while_libraries_come_and_go)
{
    for (int round = 0; round < test_rounds(5, 200); round++) {
        struct watched subject = start_unprobed("calls_relro_subject", NULL, "start_churn 3 1");
        attach_to(&subject, NULL);
        wait_until(allocated_in(subject.ledger, "churn").freed_samples > 2000);
        step(&subject, "end_churn");
        assert_holds(subject.ledger, "churn", 0, 0);
        finish_attached(&subject);
    }
}

static void assert_operators_are_seen(const char *program, const char *preload, int extra_bytes)
{
    struct watched subject = start_unprobed(program, WORDS(preload), "new_plain 1 8");
    attach_to(&subject, NULL);
    for (const char *const *form = WORDS("plain", "sized_array", "nothrow", "aligned"); *form;
         form++) {
        const char *site = test_text("new_%s", *form);
        step(&subject, test_text("%s 20 128", site));
        assert_int_equal(allocated_under(subject.ledger, site).bytes,
                         20 * (128 + (lh_text_equal(*form, "aligned") ? 0 : extra_bytes)));
        step(&subject, test_text("delete_%s 20", *form));
        assert_int_equal(allocated_under(subject.ledger, site).bytes, 0);
    }
    finish_attached(&subject);
}

TEST(operators_count_once)
{
    assert_operators_are_seen("operators_subject", "LD_PRELOAD", 0);
    assert_operators_are_seen("operators_subject", "LD_PRELOAD=libjemalloc.so.2", 0);
    assert_operators_are_seen("operators_subject", "LD_PRELOAD=libtcmalloc_minimal.so.4", 0);
    assert_operators_are_seen("operators_subject", "LD_PRELOAD=libmimalloc.so.2", 0);
    assert_operators_are_seen("replacing_subject", "LD_PRELOAD", 16);
}

TEST(settings_come_from_the_injector_and_pass_to_children)
{
    struct watched subject =
        start_unprobed("calls_lazy_subject",
                       WORDS("LEAKHOUND_SERVICE=stale", "LEAKHOUND_SAMPLE_BYTES=0"), "begin");
    attach_to(&subject, WORDS("--service", "shop", "--version", "2.4"));
    const struct ledger_identity *identity = ledger_identity(subject.ledger);
    assert_true(identity->attached);
    assert_string_equal(identity->service, "shop");
    assert_string_equal(identity->version, "2.4");
    assert_string_equal(identity->command, "calls_lazy_subject");
    step(&subject, "keep_in_child 3 40");
    assert_true(ledger_identity(take_ledger(&subject))->attached);
    assert_holds(subject.ledger, "keep", 3, 40);
    finish_attached(&subject);
}

TEST(sampling_stops_at_the_deadline_and_frees_are_still_seen)
{
    struct watched subject = start_unprobed("calls_lazy_subject", NULL, "start_churn 1");
    attach_to(&subject, WORDS("--deadline-boot-ms", test_text("%" PRId64, lh_now_boot_ms() + 300)));
    wait_until(status_of(subject.ledger).sample_bytes == 0);
    step(&subject, "end_churn");
    assert_holds(subject.ledger, "churn", 0, 0);
    finish_attached(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_are_seen_however_the_program_was_linked),
        cmocka_unit_test(an_interposed_allocator_is_not_skipped),
        cmocka_unit_test(reallocarray_reaches_an_allocator_that_is_ahead_of_the_probe),
        cmocka_unit_test(the_probe_does_not_work_through_a_sanitizer),
        cmocka_unit_test(every_page_keeps_its_protection),
        cmocka_unit_test(
            plugins_are_seen_whether_loaded_before_or_after_and_keep_their_search_path),
        cmocka_unit_test(deep_bound_plugins_are_seen_by_a_preloaded_probe),
        cmocka_unit_test(no_free_is_missed_while_libraries_come_and_go),
        cmocka_unit_test(operators_count_once),
        cmocka_unit_test(settings_come_from_the_injector_and_pass_to_children),
        cmocka_unit_test(sampling_stops_at_the_deadline_and_frees_are_still_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
