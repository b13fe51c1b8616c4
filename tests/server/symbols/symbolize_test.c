#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"
#include "proto/module_id.h"
#include "tests/server/symbols/marks.h"

#define SUBJECT_SOURCE SOURCE_ROOT "/tests/server/symbols/marked_subject"

static char *c_subject(void)
{
    return test_built("tests/marked_c_dwarf5");
}

static const Lh__Location *locate_mark(const char *program, const char *label)
{
    return locate((struct symbol_paths){.binary = program}, mark_of(program, label).offset, NULL);
}

static void check_inline_chain(const char *program, struct symbol_paths paths)
{
    const Lh__Location *location = locate(paths, mark_of(program, "inlined").offset, NULL);
    assert_string_equal(names_of(location), "innermost < middle < outer");
    const char *labels[] = {"inlined", "middle", "outer"};
    for (size_t i = 0; i < LH_COUNT(labels); i++) {
        assert_string_equal(location->functions[i]->file, SUBJECT_SOURCE ".c");
        assert_int_equal(location->functions[i]->line, mark_of(program, labels[i]).line);
    }
}

static void check_cpp_names(const char *program)
{
    assert_string_equal(names_of(locate_mark(program, "member")),
                        "shop::Cart<long>::add(long const&, unsigned long) < "
                        "shop::checkout(shop::Cart<long>&)");
    assert_string_equal(names_of(locate_mark(program, "internal")),
                        "shop::(anonymous namespace)::Till::ring(char const*, unsigned long, "
                        "void (*)(int)) const < shop::refund<int>(int)");
}

TEST(inlined_frames_have_names_files_and_lines_in_each_form_of_dwarf)
{
    const char *forms[] = {"dwarf4", "dwarf5", "compressed"};
    for (size_t i = 0; i < LH_COUNT(forms); i++) {
        char *program = test_built(test_text("tests/marked_c_%s", forms[i]));
        check_inline_chain(program, (struct symbol_paths){.binary = program});
        check_cpp_names(test_built(test_text("tests/marked_cpp_%s", forms[i])));
    }
}

static char *compile(const char *compiler, const char *option, const char *source)
{
    char *program = test_text("%s/program", test_folder());
    run_tool(WORDS(compiler, "-O2", "-g", option, "-I", SOURCE_ROOT, source, "-o", program));
    return program;
}

TEST(clang_builds_give_the_same_frames)
{
    const char *versions[] = {"-gdwarf-4", "-gdwarf-5"};
    for (size_t i = 0; i < LH_COUNT(versions); i++) {
        char *program = compile("clang", versions[i], SUBJECT_SOURCE ".c");
        check_inline_chain(program, (struct symbol_paths){.binary = program});
        check_cpp_names(compile("clang++", versions[i], SUBJECT_SOURCE ".cpp"));
    }
}

TEST(link_time_optimisation_gives_the_same_frames)
{
    char *program = compile("gcc", "-flto", SUBJECT_SOURCE ".c");
    check_inline_chain(program, (struct symbol_paths){.binary = program});
}

TEST(debug_file_serves_beside_its_stripped_binary_or_alone)
{
    char *program = c_subject(), *debug = objcopy(program, "--only-keep-debug");
    check_inline_chain(program, (struct symbol_paths){.debug = debug});
    check_inline_chain(
        program, (struct symbol_paths){.binary = objcopy(program, "--strip-all"), .debug = debug});
}

TEST(dwz_names_come_from_the_shared_file_given_and_never_from_its_path)
{
    char *program = c_subject(), *shared = test_text("%s/shared", test_folder());
    char *debug = objcopy(program, "--only-keep-debug");
    run_tool(WORDS("dwz", "-m", shared, debug, objcopy(program, "--only-keep-debug")));
    check_inline_chain(program, (struct symbol_paths){program, debug, shared});

    uint64_t offset = mark_of(program, "inlined").offset;
    struct symbol_paths paths = {program, debug, NULL};
    assert_string_equal(names_of(locate(paths, offset, "(dwz) is missing")), "? < ? < outer");
    paths.shared_debug = program;
    assert_string_equal(names_of(locate(paths, offset, "another build")), "? < ? < outer");
}

TEST(symbols_name_the_function_where_there_is_no_dwarf)
{
    char *program = c_subject();
    struct symbol_paths paths = {.binary = objcopy(program, "--strip-debug")};
    const Lh__Location *location = locate(paths, mark_of(program, "inlined").offset, NULL);
    assert_string_equal(names_of(location), "outer");
    assert_null(location->functions[0]->file);
    assert_false(location->functions[0]->has_line);
}

TEST(mini_debug_info_names_a_stripped_binary)
{
    char *program = c_subject(), *symbols = objcopy(program, "--only-keep-debug");
    symbols = objcopy(symbols, "--strip-debug");
    run_tool(WORDS("xz", "-0", symbols));
    struct symbol_paths paths = {
        .binary = objcopy(objcopy(program, "--strip-all"),
                          test_text("--add-section=.gnu_debugdata=%s.xz", symbols))};
    assert_string_equal(names_of(locate(paths, mark_of(program, "inlined").offset, NULL)), "outer");
}

TEST(stripped_function_has_no_name_but_the_same_start)
{
    char *program = c_subject();
    const Lh__Location *named = locate_mark(program, "inlined");
    const Lh__Location *bare = locate(
        (struct symbol_paths){.binary = objcopy(program, "--strip-all")}, named->offset, NULL);
    assert_int_equal(bare->n_functions, 0);
    assert_true(named->has_function_start && bare->has_function_start);
    assert_int_equal(bare->function_start, named->function_start);
    assert_int_equal(locate_mark(program, "outer")->function_start, named->function_start);
}

TEST(function_without_a_symbol_does_not_take_its_neighbours_name)
{
    char *program = c_subject();
    struct symbol_paths paths = {
        .binary = objcopy(objcopy(program, "--strip-debug"), "--strip-symbol=outer")};
    assert_string_equal(names_of(locate(paths, mark_of(program, "outer").offset, NULL)), "");
}

TEST(data_is_named_only_within_a_variable_and_never_among_code)
{
    char *program = c_subject();
    assert_string_equal(names_of(locate_mark(program, "local")), "cache");
    assert_string_equal(names_of(locate_mark(program, "table")), "");
    assert_string_equal(names_of(locate_mark(test_built("tests/marked_cpp_dwarf5"), "vtable")),
                        "vtable for shop::Receipt");
    uint64_t start = mark_of(program, "stock").offset;
    struct symbol_paths paths = {.debug = objcopy(program, "--only-keep-debug")};
    assert_string_equal(names_of(locate(paths, start + 15, NULL)), "stock");
    assert_int_equal(locate(paths, start + 15, NULL)->function_start, start);
    assert_string_equal(names_of(locate(paths, start + 16, NULL)), "");
}

TEST(address_outside_the_code_has_nothing)
{
    const uint64_t offsets[] = {0, 8, UINT64_C(1) << 40, UINT64_MAX};
    for (size_t i = 0; i < LH_COUNT(offsets); i++) {
        const Lh__Location *location =
            locate((struct symbol_paths){.binary = c_subject()}, offsets[i], NULL);
        assert_int_equal(location->n_functions, 0);
        assert_false(location->has_function_start);
    }
}

TEST(public_alias_and_plain_name_of_a_clone_are_preferred)
{
    assert_string_equal(names_of(locate_mark(c_subject(), "alias")), "public_name");
    assert_string_equal(names_of(locate_mark(c_subject(), "clone")), "cloned");
}

TEST(libc_functions_have_their_public_names_with_or_without_its_debug_file)
{
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map = NULL;
    assert_true(libc && dlinfo(libc, RTLD_DI_LINKMAP, &map) == 0);
    LH_AUTO(lh_close) int fd = open(map->l_name, O_RDONLY | O_CLOEXEC);
    struct lh_module_id id;
    assert_ok(lh_module_id_of_file(fd, &id));
    char *debug = test_text("/usr/lib/debug/.build-id/%.2s/%s.debug", id.text, id.text + 2);
    const char *names[] = {"malloc", "calloc", "free", "strdup", "fopen"};
    uint64_t offsets[LH_COUNT(names)];
    for (size_t i = 0; i < LH_COUNT(names); i++)
        offsets[i] = (uintptr_t)dlsym(libc, names[i]) - map->l_addr;
    for (int with_debug = 0; with_debug <= (access(debug, R_OK) == 0); with_debug++) {
        struct symbol_paths paths = {.binary = map->l_name, .debug = with_debug ? debug : NULL};
        struct symbol_result result;
        assert_ok(symbolize_paths(paths, offsets, LH_COUNT(names), &result));
        for (size_t i = 0; i < LH_COUNT(names); i++) {
            const Lh__Location *location = result.locations[i];
            assert_true(location->n_functions > 0);
            assert_string_equal(location->functions[location->n_functions - 1]->name, names[i]);
            assert_int_equal(location->function_start, offsets[i]);
        }
    }
    dlclose(libc);
}

struct job {
    int binary;
    uint64_t offset;
    struct lh_arena arena;
    struct symbol_result result;
};

static void *run_job(void *context)
{
    struct job *job = context;
    return symbolize(&job->arena, (struct symbol_files){job->binary, -1, -1}, &job->offset, 1,
                     &job->result);
}

TEST(threads_may_symbolize_one_descriptor_at_once)
{
    LH_AUTO(lh_close) int binary = open(c_subject(), O_RDONLY | O_CLOEXEC);
    uint64_t offset = mark_of(c_subject(), "middle").offset;
    struct job jobs[4];
    pthread_t threads[LH_COUNT(jobs)];
    for (size_t i = 0; i < LH_COUNT(jobs); i++) {
        jobs[i] = (struct job){.binary = binary, .offset = offset};
        assert_int_equal(pthread_create(&threads[i], NULL, run_job, &jobs[i]), 0);
    }
    for (size_t i = 0; i < LH_COUNT(jobs); i++) {
        void *err;
        assert_int_equal(pthread_join(threads[i], &err), 0);
        assert_ok(err);
        assert_string_equal(names_of(jobs[i].result.locations[0]), "middle < outer");
        lh_arena_deinit(&jobs[i].arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inlined_frames_have_names_files_and_lines_in_each_form_of_dwarf),
        cmocka_unit_test(clang_builds_give_the_same_frames),
        cmocka_unit_test(link_time_optimisation_gives_the_same_frames),
        cmocka_unit_test(debug_file_serves_beside_its_stripped_binary_or_alone),
        cmocka_unit_test(dwz_names_come_from_the_shared_file_given_and_never_from_its_path),
        cmocka_unit_test(symbols_name_the_function_where_there_is_no_dwarf),
        cmocka_unit_test(mini_debug_info_names_a_stripped_binary),
        cmocka_unit_test(stripped_function_has_no_name_but_the_same_start),
        cmocka_unit_test(function_without_a_symbol_does_not_take_its_neighbours_name),
        cmocka_unit_test(data_is_named_only_within_a_variable_and_never_among_code),
        cmocka_unit_test(address_outside_the_code_has_nothing),
        cmocka_unit_test(public_alias_and_plain_name_of_a_clone_are_preferred),
        cmocka_unit_test(libc_functions_have_their_public_names_with_or_without_its_debug_file),
        cmocka_unit_test(threads_may_symbolize_one_descriptor_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
