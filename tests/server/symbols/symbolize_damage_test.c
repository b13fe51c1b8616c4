#include "base/hash.h"
#include "tests/server/symbols/marks.h"

static char *subject(void)
{
    return test_built("tests/marked_c_dwarf5");
}

static char *with_section(const char *path, const char *section, const char *contents)
{
    return objcopy(
        path, test_text("--update-section=%s=%s", section, file_of(lh_bytes_of_text(contents))));
}

static const char *names_despite(struct symbol_paths paths, const char *warning)
{
    return names_of(locate(paths, mark_of(subject(), "inlined").offset, warning));
}

static char *first_half_of(const char *path)
{
    struct lh_bytes contents = contents_of(path);
    return file_of((struct lh_bytes){contents.data, contents.len / 2});
}

TEST(file_that_is_no_sound_elf_is_a_clear_error)
{
    struct symbol_result result;
    uint64_t offset = 0;
    struct symbol_paths paths = {0};
    assert_fails(symbolize_paths(paths, &offset, 1, &result), LH_NOT_FOUND, "neither");
    paths.binary = file_of(lh_bytes_of_text("#!/bin/sh\n"));
    assert_fails(symbolize_paths(paths, &offset, 1, &result), LH_MALFORMED,
                 "the binary: not an ELF file");
    paths.binary = file_of(lh_bytes_of_text(""));
    assert_fails(symbolize_paths(paths, &offset, 1, &result), LH_MALFORMED, "the binary");
    paths.binary = first_half_of(subject());
    assert_fails(symbolize_paths(paths, &offset, 1, &result), LH_MALFORMED, "cut short");
}

TEST(unusable_debug_file_leaves_the_binarys_symbols)
{
    struct symbol_paths paths = {.binary = objcopy(subject(), "--strip-debug")};
    paths.debug = first_half_of(objcopy(subject(), "--only-keep-debug"));
    assert_string_equal(names_despite(paths, "the debug file: "), "outer");
    paths.debug = test_built("tests/marked_cpp_dwarf5");
    assert_string_equal(names_despite(paths, "of another build"), "outer");
}

TEST(unusable_binary_leaves_the_debug_file)
{
    struct symbol_paths paths = {first_half_of(subject()), objcopy(subject(), "--only-keep-debug"),
                                 NULL};
    assert_string_equal(names_despite(paths, "the binary: "), "innermost < middle < outer");
}

TEST(damaged_section_costs_only_what_it_held)
{
    const char *garbage = "These bytes are not what the section should hold.";
    struct symbol_paths paths = {.binary = with_section(subject(), ".debug_info", garbage)};
    assert_string_equal(names_despite(paths, "damaged"), "outer");
    paths.binary = with_section(subject(), ".debug_abbrev", garbage);
    assert_string_equal(names_despite(paths, "damaged"), "outer");
    paths.binary = with_section(subject(), ".debug_line", garbage);
    assert_string_equal(names_despite(paths, "damaged"), "innermost < middle < outer");
    paths.binary = objcopy(subject(), test_text("--add-section=.gnu_debugdata=%s",
                                                file_of(lh_bytes_of_text(garbage))));
    assert_string_equal(names_despite(paths, "MiniDebugInfo"), "innermost < middle < outer");
}

TEST(flipped_bits_give_an_answer_or_an_error_that_blames_the_file)
{
    enum { ROUNDS = 60, FLIPS = 40 };
    uint64_t offsets[] = {mark_of(subject(), "inlined").offset, mark_of(subject(), "alias").offset};
    size_t answers = 0, complaints = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        struct lh_bytes contents = contents_of(subject());
        for (uint64_t flip = 0; flip < FLIPS; flip++) {
            uint64_t bit = lh_hash_add(round, flip) % (contents.len * 8);
            ((uint8_t *)contents.data)[bit / 8] ^= 1 << bit % 8;
        }
        struct symbol_result result;
        struct lh_error *err = symbolize_paths((struct symbol_paths){.binary = file_of(contents)},
                                               offsets, LH_COUNT(offsets), &result);
        assert_true(!err || err->code == LH_MALFORMED || err->code == LH_UNSUPPORTED);
        answers += !err;
        complaints += err || result.warning;
        lh_error_free(err);
    }
    assert_true(answers > ROUNDS / 2 && complaints > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(file_that_is_no_sound_elf_is_a_clear_error),
        cmocka_unit_test(unusable_debug_file_leaves_the_binarys_symbols),
        cmocka_unit_test(unusable_binary_leaves_the_debug_file),
        cmocka_unit_test(damaged_section_costs_only_what_it_held),
        cmocka_unit_test(flipped_bits_give_an_answer_or_an_error_that_blames_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
