// Tagged addresses, guarded code and musl. These run under `./dev arm64`, and on an arm64 machine.
#include "tests/agent/probe/watched.h"

static const char *subject_path(void)
{
    return test_built("tests/arm64_subject");
}

static struct watched watch_subject(const char *setting)
{
    return watch_command(WORDS(subject_path()),
                         (struct child_options){.environment = WORDS(EXACT, setting)});
}

static void skip_unless_it_works_bare(const char *line, const char *setting)
{
    struct child bare =
        child_start(WORDS(subject_path()), (struct child_options){.environment = WORDS(setting)});
    child_write(&bare, test_text("%s\n", line));
    if (child_wait(&bare) == 0 && !*child_errors(&bare))
        return;
    print_message("skipped: even without the probe, it ends with %d: %s\n", bare.status,
                  child_errors(&bare));
    skip();
}

TEST(blocks_with_memory_tags_are_counted_and_freed)
{
    const char *tagging = "GLIBC_TUNABLES=glibc.mem.tagging=3";
    skip_unless_it_works_bare("keep_tagged 300 500", tagging);
    struct watched subject = watch_subject(tagging);
    step(&subject, "keep_tagged 300 500");
    assert_holds(subject.ledger, "keep_tagged", 300, 100);
    finish(&subject);
}

TEST(a_mapping_may_be_unmapped_by_a_tagged_address)
{
    emulator_cannot("unmap by a tagged address, as the kernel does");
    struct watched subject = watch_subject(NULL);
    step(&subject, "unmap_half_by_tag 90");
    assert_holds(subject.ledger, "unmap_half_by_tag", 1, LH_MIB);
    finish(&subject);
}

TEST(a_library_whose_symbols_it_changes_keeps_its_branch_targets_guarded)
{
    const char *preload = test_text("LD_PRELOAD=%s", test_built("tests/libguarded_library.so"));
    skip_unless_it_works_bare("jump_past_landing_pad", preload);
    struct watched subject = watch_subject(preload);
    step(&subject, "free_by_size 100");
    step(&subject, "jump_past_landing_pad");
    assert_holds(subject.ledger, "free_by_size", 0, 0);
    finish(&subject);
}

TEST(a_musl_program_runs_on_unsampled)
{
    struct watched subject = watch_start(WORDS(test_built("tests/musl_subject")),
                                         (struct child_options){.environment = WORDS(EXACT)});
    child_wait(&subject.child);
    assert_false(has_offer(&subject));
    finish(&subject);
    assert_string_equal(child_output(&subject.child), "whole\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_with_memory_tags_are_counted_and_freed),
        cmocka_unit_test(a_mapping_may_be_unmapped_by_a_tagged_address),
        cmocka_unit_test(a_library_whose_symbols_it_changes_keeps_its_branch_targets_guarded),
        cmocka_unit_test(a_musl_program_runs_on_unsampled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
