#include <elf.h>
#include <signal.h>
#include <sys/reg.h>

#include "agent/core/core.h"
#include "agent/core/own_note.h"
#include "tests/support/check.h"
#include "tests/support/core_builder.h"

#define PAGE UINT64_C(4096)
#define BUILDER(...)                                                                               \
    LH_AUTO(core_builder_deinit) struct core_builder builder = {.pid = 7, __VA_ARGS__};            \
    core_builder_thread(&builder, (struct built_thread){.id = 7})
#define MAP(...) core_builder_map(&builder, (struct built_mapping){.start = __VA_ARGS__})
#define LOAD(...) core_builder_load(&builder, (struct built_module){.path = __VA_ARGS__})

enum { PROGRAM = 0x10000, LIBRARY = 0x20000, HEAP = 0x40000 };

static struct core read_bytes(struct lh_bytes file)
{
    struct core core;
    assert_ok(core_read(test_arena(), file, &core));
    return core;
}

static struct core read_built(struct core_builder *builder)
{
    return read_bytes(core_builder_finish(builder));
}

static void assert_refused(struct lh_bytes file, enum lh_code code, const char *words)
{
    struct core core;
    assert_fails(core_read(test_arena(), file, &core), code, words);
}

static Elf64_Phdr *segments_in(const uint8_t *file)
{
    return (Elf64_Phdr *)(file + sizeof(Elf64_Ehdr));
}

TEST(each_thread_has_its_own_registers)
{
    BUILDER(.command = "sh\33op");
    core_builder_note(&builder, "CORE", NT_FPREGSET, "old", 3);
    core_builder_thread(&builder, (struct built_thread){8, 0, 0x1111, 0x2222, .rax = 0x3333});
    core_builder_note(&builder, "LINUX", NT_X86_XSTATE, "extended", 8);
    core_builder_note(&builder, "CORE", NT_FPREGSET, "old", 3);
    core_builder_note(&builder, "GDB", NT_PRSTATUS, "another's", 9);
    struct core core = read_built(&builder);
    assert_int_equal(core.pid, 7);
    assert_string_equal(core.command, "sh?op");
    assert_int_equal(core.thread_count, 2);
    assert_int_equal(core.threads[0].vector_registers.len, 3);
    const struct core_thread *second = &core.threads[1];
    assert_int_equal(second->id, 8);
    assert_null(second->name);
    assert_int_equal(second->stack_pointer, 0x1111);
    assert_int_equal(second->thread_pointer, 0x2222);
    assert_memory_equal(second->registers.data + RAX * 8, &(uint64_t){0x3333}, 8);
    assert_memory_equal(second->vector_registers.data, "extended", 8);
}

TEST(only_a_signal_that_dumps_is_a_cause_of_death)
{
    const struct {
        int in_status, in_note, expected;
    } cases[] = {{SIGSEGV, 0, SIGSEGV}, {0, SIGABRT, SIGABRT}, {SIGSTOP, SIGSTOP, 0}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        BUILDER();
        core_builder_thread(&builder, (struct built_thread){8, .signal = cases[i].in_status});
        core_builder_note(&builder, "CORE", NT_SIGINFO, &cases[i].in_note, sizeof(int));
        assert_int_equal(read_built(&builder).signal, cases[i].expected);
    }
}

struct longer_note {
    struct own_note_header header;
    uint64_t from_a_later_version;
    struct own_note_thread thread;
    uint64_t word;
};

static const struct longer_note own_note = {
    {OWN_NOTE_VERSION + 1, offsetof(struct longer_note, thread), 5000, 60, 8192, 1, 1},
    .thread = {7, "work\ner"},
    .word = 0x4444};

TEST(our_own_note_gives_times_names_and_the_kernels_words)
{
    BUILDER();
    core_builder_note(&builder, OWN_NOTE_NAME, OWN_NOTE_TYPE, &own_note, sizeof own_note);
    struct core core = read_built(&builder);
    assert_int_equal(core.time_unix_ms, 5000);
    assert_int_equal(core.time_boot_ms, 60);
    assert_int_equal(core.missing_bytes, 8192);
    assert_false(core.is_cut);
    assert_string_equal(core.threads[0].name, "work?er");
    assert_int_equal(core.kernel_words.len, 8);
    assert_memory_equal(core.kernel_words.data, &own_note.word, 8);
}

TEST(a_mapping_that_was_split_is_one_region_again)
{
    BUILDER();
    MAP(HEAP + 3 * PAGE, PAGE, "rw"); // out of order
    MAP(HEAP, 2 * PAGE, "rw", .absent_bytes = PAGE);
    MAP(HEAP + 2 * PAGE, PAGE, "rw", .absent_bytes = PAGE);
    MAP(HEAP + 4 * PAGE, PAGE, "", .absent_bytes = PAGE);
    MAP(HEAP + 5 * PAGE, 2 * PAGE, NULL, "/data (deleted)", .file_offset = 8 * PAGE);
    MAP(HEAP + 5 * PAGE, PAGE, "rw");
    MAP(HEAP + 6 * PAGE, PAGE, "rw");
    MAP(HEAP + 7 * PAGE, PAGE, "rw", "/data"); // the same file again, from its start
    struct core core = read_built(&builder);
    assert_int_equal(core.region_count, 4);
    assert_int_equal(core.piece_count, 5);
    assert_int_equal(core.missing_bytes, 0);
    assert_int_equal(core.regions[0].end, HEAP + 4 * PAGE);
    assert_true(core.regions[0].is_writable);
    assert_null(core.regions[0].path);
    assert_false(core.regions[1].is_readable);
    assert_int_equal(core.regions[2].end, HEAP + 7 * PAGE);
    assert_string_equal(core.regions[2].path, "/data");
    assert_int_equal(core.regions[2].file_offset, 8 * PAGE);
    assert_ptr_equal(core_region_at(&core, HEAP + 8 * PAGE - 1), &core.regions[3]);
    assert_null(core_region_at(&core, HEAP + 8 * PAGE));
    assert_null(core_region_at(&core, HEAP - 1));
}

TEST(reads_cross_pieces_and_give_zeros_for_holes)
{
    BUILDER();
    memset(MAP(HEAP, PAGE, "rw"), 0x11, PAGE);
    memset(MAP(HEAP + PAGE, 2 * PAGE, "rw", .absent_bytes = PAGE), 0x22, PAGE);
    memset(MAP(HEAP + 3 * PAGE, PAGE, "rw"), 0x33, PAGE);
    struct core core = read_built(&builder);
    assert_int_equal(core_word(&core, HEAP + PAGE - 4), 0x2222222211111111);
    assert_int_equal(core_word(&core, HEAP + 2 * PAGE - 4), 0);
    assert_int_equal(core_word(&core, HEAP + 2 * PAGE), 0);
    assert_int_equal(core_word(&core, UINT64_MAX - 3), 0);
    uint8_t bytes[PAGE + 2];
    assert_true(core_copy(&core, HEAP, bytes, sizeof bytes));
    assert_false(core_copy(&core, HEAP + 2 * PAGE - 1, bytes, sizeof bytes));
    assert_memory_equal(bytes, "\x22\0", 2);
    assert_memory_equal(bytes + PAGE, "\0\x33", 2);
    assert_false(core_copy(&core, UINT64_MAX, bytes, sizeof bytes));
}

TEST(every_piece_is_found_whatever_their_number)
{
    for (uint64_t count = 0; count < 20; count++) {
        BUILDER(.has_long_count = count % 2);
        for (uint64_t i = 0; i < count; i++)
            MAP(HEAP + 2 * i * PAGE, PAGE, "rw");
        struct core core = read_built(&builder);
        assert_int_equal(core.piece_count, count);
        for (uint64_t page = 0; page <= 2 * count; page++)
            assert_ptr_equal(core_piece_from(&core, HEAP + page * PAGE),
                             core.pieces + (page + 1) / 2);
    }
}

TEST(modules_are_described_by_their_headers)
{
    BUILDER();
    LOAD("/bin/shop", "shop-id", PROGRAM, 2 * PAGE, .tls_bytes = 20, .is_program = true);
    LOAD("/memfd:probe (deleted)", .start = LIBRARY, .omits_code = true);
    struct core core = read_built(&builder);
    assert_int_equal(core.module_count, 2);
    const struct core_module *program = &core.modules[0], *library = &core.modules[1];
    assert_true(program->is_program && program->is_relocatable);
    assert_int_equal(program->build_id.len, 7);
    assert_memory_equal(program->build_id.data, "shop-id", 7);
    assert_int_equal(program->bias, PROGRAM);
    assert_int_equal(program->data_start, PROGRAM + BUILT_DATA_AT);
    assert_int_equal(program->data_end, PROGRAM + 4 * PAGE);
    assert_int_equal(program->tls_bytes, 32);
    assert_null(core_module_at(&core, PROGRAM + 4 * PAGE));
    assert_ptr_equal(core_module_at(&core, LIBRARY + BUILT_CODE_AT), library);
    assert_string_equal(library->path, "/memfd:probe");
    assert_false(library->is_program);
    assert_int_equal(library->build_id.len, 0);
    const struct core_region *code = core_region_at(&core, LIBRARY + BUILT_CODE_AT);
    assert_true(code->is_only_listed && code->is_code);
}

TEST(a_library_that_is_mapped_as_data_is_no_module)
{
    BUILDER();
    LOAD("/lib/cart.so", "cart", LIBRARY, .omits_code = true);
    const uint8_t *headers = builder.mappings.items[0].contents;
    memcpy(MAP(LIBRARY - PAGE, PAGE, "r", "/lib/cart.so"), headers, PAGE);
    memcpy(MAP(HEAP, 3 * PAGE, "rw", "/lib/cart.so"), headers, PAGE);
    struct core core = read_built(&builder);
    assert_int_equal(core.module_count, 1);
    assert_int_equal(core.modules[0].start, LIBRARY);
}

TEST(a_small_file_whose_segments_share_a_page_is_one_module)
{
    BUILDER();
    LOAD("/lib/tiny.so", "tiny", LIBRARY, .omits_code = true);
    struct built_mapping *parts = builder.mappings.items;
    for (size_t i = 1; i < 3; i++)
        parts[i].file_offset = segments_in(parts[0].contents)[i].p_offset = 0;
    memcpy(parts[2].contents, parts[0].contents, PAGE);
    assert_int_equal(read_built(&builder).module_count, 1);
}

TEST(anonymous_memory_is_missing_only_if_all_of_it_was_filtered_out)
{
    for (uint64_t kept = 0; kept <= PAGE; kept += PAGE) {
        BUILDER();
        MAP(HEAP, 2 * PAGE, "rw", .absent_bytes = 2 * PAGE);
        MAP(HEAP + 4 * PAGE, PAGE, "rw", .absent_bytes = PAGE - kept);
        assert_int_equal(read_built(&builder).missing_bytes, kept ? 0 : 3 * PAGE);
    }
}

/// The copy is exactly as long, so that a sanitizer sees any read beyond it.
static void check_cut(struct lh_bytes whole, size_t len, size_t memory_at, size_t memory_bytes)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    uint8_t *copy = memcpy(malloc(len), whole.data, len);
    struct core core;
    struct lh_error *err = core_read(&arena, (struct lh_bytes){copy, len}, &core);
    if (len < memory_at) {
        assert_fails(err, LH_MALFORMED, "cut short");
    } else {
        assert_ok(err);
        size_t kept = LH_MIN((len - memory_at) / 8 * 8, memory_bytes);
        assert_true(core.is_cut);
        assert_int_equal(core.missing_bytes, memory_bytes - kept);
        assert_int_equal(core.region_count, 4);
        assert_int_equal(core_region_at(&core, HEAP)->is_cut, kept < memory_bytes);
        assert_int_equal(core_word(&core, HEAP), kept > memory_bytes - PAGE ? 99 : 0);
    }
    free(copy);
}

TEST(a_core_cut_at_any_length_is_refused_or_says_what_it_lacks)
{
    for (int has_long_count = 0; has_long_count <= 1; has_long_count++) {
        BUILDER(.has_long_count = has_long_count);
        LOAD("/bin/shop", "shop", PROGRAM, .is_program = true);
        *MAP(HEAP, PAGE, "rw") = 99;
        struct lh_bytes file = core_builder_finish(&builder);
        assert_false(read_bytes(file).is_cut);
        for (size_t len = 1; len < file.len; len++)
            check_cut(file, len, segments_in(file.data)[1].p_offset, 3 * PAGE);
    }
}

TEST(a_cut_core_from_gdb_says_that_its_threads_are_lost)
{
    BUILDER(.has_notes_last = true);
    MAP(HEAP, PAGE, "rw");
    struct lh_bytes file = core_builder_finish(&builder);
    assert_int_equal(read_bytes(file).thread_count, 1);
    for (size_t lost = 1; lost < PAGE; lost += 100)
        assert_refused((struct lh_bytes){file.data, file.len - lost}, LH_MALFORMED,
                       "has lost its threads");
}

TEST(what_is_no_core_is_named)
{
    assert_refused((struct lh_bytes){0}, LH_MALFORMED, "empty");
    assert_refused(lh_bytes_of_text("{}"), LH_MALFORMED, "not a core");
    assert_refused(lh_bytes_of_text("\x28\xb5\x2f\xfd"), LH_UNSUPPORTED, "'zstd -d");
    assert_refused(lh_bytes_of_text("\x1f\x8b\x08"), LH_UNSUPPORTED, "'gzip -d");
    assert_refused(lh_bytes_of_text("\3757zXZ"), LH_UNSUPPORTED, "'xz -d");
    assert_refused(lh_bytes_of_text("\x04\x22\x4d\x18"), LH_UNSUPPORTED, "'lz4 -d");
    const struct {
        uint8_t class, order, system, type[2], machine[2];
        enum lh_code code;
        const char *words;
    } cases[] = {
        {2, 1, 0, {ET_DYN}, {EM_X86_64}, LH_MALFORMED, "an executable or a library"},
        {2, 1, 0, {ET_REL}, {EM_X86_64}, LH_MALFORMED, "of type 1"},
        {9, 1, 0, {ET_CORE}, {EM_X86_64}, LH_MALFORMED, "header is damaged"},
        {1, 1, 0, {ET_CORE}, {EM_386}, LH_UNSUPPORTED, "32-bit x86 process"},
        {2, 1, 0, {ET_CORE}, {EM_AARCH64}, LH_UNSUPPORTED, "64-bit ARM process"},
        {2, 2, 0, {0, ET_CORE}, {0, EM_S390}, LH_UNSUPPORTED, "big-endian s390 process"},
        {2, 1, ELFOSABI_FREEBSD, {ET_CORE}, {EM_X86_64}, LH_UNSUPPORTED, "other than Linux"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, cases[i].class,
                                         cases[i].order, EV_CURRENT, cases[i].system}};
        memcpy(&header.e_type, cases[i].type, 2);
        memcpy(&header.e_machine, cases[i].machine, 2);
        struct lh_bytes file = {(const uint8_t *)&header, sizeof header};
        assert_refused(file, cases[i].code, cases[i].words);
    }
}

TEST(segments_that_make_no_sense_are_refused)
{
    const struct {
        uint64_t address, stored, bytes;
        const char *words;
    } cases[] = {{HEAP + PAGE, 0, PAGE, "overlap at 0x41000"},
                 {PROGRAM + 4, 0, PAGE, "whole pages"},
                 {-PAGE, 0, 2 * PAGE, "past the last address"},
                 {PROGRAM, PAGE + 8, PAGE, "larger in the file"},
                 {PROGRAM, PAGE, PAGE, "overlap in the file"}};
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        BUILDER();
        MAP(PROGRAM, PAGE, "r", .absent_bytes = PAGE);
        MAP(HEAP, 2 * PAGE, "rw");
        struct lh_bytes file = core_builder_finish(&builder);
        Elf64_Phdr *segment = &segments_in(file.data)[1];
        segment->p_vaddr = cases[i].address;
        segment->p_filesz = cases[i].stored;
        segment->p_memsz = cases[i].bytes;
        assert_refused(file, LH_MALFORMED, cases[i].words);
    }
}

TEST(a_segment_far_beyond_the_file_is_missing)
{
    BUILDER();
    MAP(HEAP, PAGE, "rw");
    struct lh_bytes file = core_builder_finish(&builder);
    segments_in(file.data)[1].p_offset = UINT64_MAX - 8;
    struct core core = read_bytes(file);
    assert_true(core.is_cut);
    assert_int_equal(core.missing_bytes, PAGE);
    assert_int_equal(core.piece_count, 0);
}

TEST(damaged_notes_are_refused)
{
    const struct {
        uint32_t type;
        uint64_t contents[9];
        size_t len;
        const char *words;
    } cases[] = {
        {NT_PRSTATUS, {0}, 72, "note on a thread is damaged"},
        {NT_FILE, {UINT64_MAX / 8, 1}, 72, "no room for its"},
        {NT_FILE, {1, 1, 2 * PAGE, PAGE}, 48, "whole pages"},
        {NT_FILE, {1, 1, 0, PAGE, 0, UINT64_MAX}, 48, "note on mapped files is damaged"},
        {NT_FILE, {2, 1, 0, 2 * PAGE, 0, PAGE, 2 * PAGE}, 72, "files overlap at 0x1000"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        BUILDER();
        core_builder_note(&builder, "CORE", cases[i].type, cases[i].contents, cases[i].len);
        assert_refused(core_builder_finish(&builder), LH_MALFORMED, cases[i].words);
    }
    BUILDER();
    core_builder_note(&builder, OWN_NOTE_NAME, OWN_NOTE_TYPE, &own_note, sizeof own_note - 1);
    assert_refused(core_builder_finish(&builder), LH_MALFORMED, "leakhound's dump is damaged");
    LH_AUTO(core_builder_deinit) struct core_builder threadless = {.pid = 7};
    assert_refused(core_builder_finish(&threadless), LH_MALFORMED, "no threads");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_thread_has_its_own_registers),
        cmocka_unit_test(only_a_signal_that_dumps_is_a_cause_of_death),
        cmocka_unit_test(our_own_note_gives_times_names_and_the_kernels_words),
        cmocka_unit_test(a_mapping_that_was_split_is_one_region_again),
        cmocka_unit_test(reads_cross_pieces_and_give_zeros_for_holes),
        cmocka_unit_test(every_piece_is_found_whatever_their_number),
        cmocka_unit_test(modules_are_described_by_their_headers),
        cmocka_unit_test(a_library_that_is_mapped_as_data_is_no_module),
        cmocka_unit_test(a_small_file_whose_segments_share_a_page_is_one_module),
        cmocka_unit_test(anonymous_memory_is_missing_only_if_all_of_it_was_filtered_out),
        cmocka_unit_test(a_core_cut_at_any_length_is_refused_or_says_what_it_lacks),
        cmocka_unit_test(a_cut_core_from_gdb_says_that_its_threads_are_lost),
        cmocka_unit_test(what_is_no_core_is_named),
        cmocka_unit_test(segments_that_make_no_sense_are_refused),
        cmocka_unit_test(a_segment_far_beyond_the_file_is_missing),
        cmocka_unit_test(damaged_notes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
