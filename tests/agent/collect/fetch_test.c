// The module catalogue and the files that it serves, on copies of a small program.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect/fetch.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/support/child.h"

// As tests/agent/CMakeLists.txt sets it.
#define SUBJECT_ID "a9e4700102030405"
static const uint8_t subject_id[] = {0xa9, 0xe4, 0x70, 1, 2, 3, 4, 5};

enum { STRANGER = 54321 };

static struct modules *modules;
static char *folder, *debug_folder;

static int set_up(LH_UNUSED void **state)
{
    modules = modules_create();
    folder = test_folder();
    debug_folder = test_folder();
    return chmod(folder, 0755);
}

static int tear_down(LH_UNUSED void **state)
{
    modules_destroy(modules);
    return 0;
}

static struct lh_bytes contents(const char *path)
{
    struct lh_bytes bytes;
    assert_ok(lh_file_read(test_arena(), path, LH_GIB, &bytes));
    return bytes;
}

static char *install(const char *built, const char *path)
{
    assert_ok(lh_folder_make(test_text("%.*s", (int)(lh_base_name(path) - path), path)));
    assert_ok(lh_file_replace(path, contents(test_built(built)), 0755));
    return test_text("%s", path);
}

static void add_section(const char *path, const char *name, struct lh_bytes bytes)
{
    char *file = test_text("%s/section", test_folder());
    assert_ok(lh_file_replace(file, bytes, 0600));
    const char *const *argv =
        WORDS("objcopy", "--add-section", test_text("%s=%s", name, file), path);
    assert_int_equal(child_run(argv, (struct child_options){0}).status, 0);
}

/// As a process of `uid` that has since gone would name it. Gives the id.
static char *report(const char *path, bool has_build_id, uid_t uid)
{
    struct module_set *set = module_set_create(modules, &(struct process){.user.uid = uid});
    struct lh_bytes id = {subject_id, has_build_id ? sizeof subject_id : 0};
    const struct lh_module *module = module_set_identify(set, path, id);
    assert_non_null(module);
    module_mark_reported(module);
    char *text = test_text("%s", module->id);
    module_set_destroy(set);
    return text;
}

static struct lh_error *fetch_at(const char *id, Lh__FilePart part, uint64_t offset,
                                 Lh__FilePiece *piece)
{
    Lh__FetchCommand command = {.module = (char *)id, .part = part, .offset = offset};
    return fetch_piece(modules, debug_folder, &command, test_arena(), piece);
}

static struct lh_error *fetch(const char *id, Lh__FilePart part)
{
    return fetch_at(id, part, 0, &(Lh__FilePiece){0});
}

static void assert_serves(const char *id, Lh__FilePart part, struct lh_bytes wanted)
{
    Lh__FilePiece piece;
    size_t offset = 0;
    do {
        assert_ok(fetch_at(id, part, offset, &piece));
        assert_int_equal(piece.file_bytes, wanted.len);
        assert_int_equal(piece.data.len, LH_MIN(wanted.len - offset, 128 * LH_KIB));
        assert_memory_equal(piece.data.data, wanted.data + offset, piece.data.len);
        offset += piece.data.len;
    } while (piece.data.len);
}

TEST(a_large_binary_comes_in_pieces)
{
    char *path = install("tests/agent_subject", test_text("%s/app", folder));
    assert_int_equal(truncate(path, 2 * LH_MIB + 5), 0);
    assert_serves(report(path, true, 0), LH__FILE_PART__BINARY, contents(path));
    Lh__FilePiece piece;
    assert_ok(fetch_at(SUBJECT_ID, LH__FILE_PART__BINARY, UINT64_MAX, &piece));
    assert_int_equal(piece.data.len, 0);
}

TEST(only_reported_modules_are_served)
{
    char *path = install("tests/agent_subject", test_text("%s/app", folder));
    struct module_set *set = module_set_create(modules, &(struct process){0});
    assert_non_null(module_set_identify(set, path, (struct lh_bytes){subject_id, 8}));
    module_set_destroy(set);
    assert_fails(fetch(SUBJECT_ID, LH__FILE_PART__BINARY), LH_NOT_FOUND, "reported no module");
    assert_fails(fetch(path, LH__FILE_PART__BINARY), LH_NOT_FOUND, "reported no module");
    assert_fails(fetch(report(path, true, 0), 9), LH_UNSUPPORTED, "part 9");
}

TEST(a_ledger_cannot_pass_off_another_file_as_its_module)
{
    char *text = test_text("%s/secret", folder), *pipe = test_text("%s/pipe", folder);
    assert_ok(lh_file_replace(text, lh_bytes_of_text("secret"), 0644));
    assert_int_equal(mkfifo(pipe, 0666), 0);
    const char *other = install("tests/agent_subject_without_id", test_text("%s/other", folder));
    const char *paths[] = {text, pipe, other, folder};
    for (size_t i = 0; i < LH_COUNT(paths); i++)
        assert_fails(fetch(report(paths[i], true, 0), LH__FILE_PART__BINARY), LH_NOT_FOUND,
                     "no binary");
    assert_contains(report(text, false, 0), "path-");
    assert_fails(fetch(report(text, false, 0), LH__FILE_PART__BINARY), LH_NOT_FOUND, "no binary");
}

TEST(a_file_with_no_build_id_must_be_readable_by_the_process)
{
    char *path = install("tests/agent_subject_without_id", test_text("%s/sub/app", folder));
    char *link = test_text("%s/link", folder);
    assert_int_equal(symlink(path, link), 0);
    assert_contains(report(path, false, STRANGER), "path-");
    assert_contains(report(link, false, STRANGER), "path-");
    assert_int_equal(chmod(test_text("%s/sub", folder), 0711) | chmod(path, 0711), 0);
    assert_fails(fetch(report(path, false, STRANGER), LH__FILE_PART__BINARY), LH_NOT_FOUND,
                 "no binary");
    char *id = report(link, false, geteuid());
    assert_contains(id, "sha256-");
    assert_serves(id, LH__FILE_PART__BINARY, contents(path));
}

TEST(a_deleted_file_stays_in_reach_for_a_while)
{
    char *path = install("tests/agent_subject", test_text("%s/app", folder));
    struct lh_bytes bytes = contents(path);
    report(path, true, 0);
    assert_int_equal(unlink(path), 0);
    modules_unpin_old(modules, lh_now_boot_ms());
    assert_serves(SUBJECT_ID, LH__FILE_PART__BINARY, bytes);
    modules_unpin_old(modules, lh_now_boot_ms() + LH_HOUR_MS);
    assert_fails(fetch(SUBJECT_ID, LH__FILE_PART__BINARY), LH_NOT_FOUND, "no binary");
}

TEST(a_running_program_is_found_after_it_was_replaced)
{
    char *path = install("tests/agent_subject_without_id", test_text("%s/app", folder));
    struct lh_bytes bytes = contents(path);
    struct child child = child_start(WORDS(path), (struct child_options){0});
    wait_until(*child_output(&child));
    install("tests/agent_subject", path);
    struct process process;
    process_init(&process, child.pid, -1);
    struct module_set *set = module_set_create(modules, &process);
    const struct lh_module *module = module_set_identify(set, path, (struct lh_bytes){0});
    module_mark_reported(module);
    modules_unpin_old(modules, lh_now_boot_ms() + LH_HOUR_MS);
    assert_serves(module->id, LH__FILE_PART__BINARY, bytes);
    module_set_destroy(set);
    process_deinit(&process);
    child_wait(&child);
}

static int open_descriptors(void)
{
    DIR *listing = opendir("/proc/self/fd");
    assert_non_null(listing);
    int count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

TEST(pins_and_unused_modules_are_bounded)
{
    char *path = install("tests/agent_subject", test_text("%s/app", folder));
    char *first = report(test_text("%s/absent", folder), false, 0);
    int before = open_descriptors();
    for (int i = 0; i < MODULES_MOST_UNUSED; i++) {
        char *alias = test_text("%s-%d", path, i);
        assert_int_equal(link(path, alias), 0);
        report(alias, true, 0);
    }
    assert_int_equal(open_descriptors() - before, MODULES_MOST_PINNED);
    assert_fails(fetch(first, LH__FILE_PART__BINARY), LH_NOT_FOUND, "reported no module");
}

TEST(a_debug_file_is_found_by_build_id_and_must_match)
{
    report(install("tests/agent_subject", test_text("%s/app", folder)), true, 0);
    char *debug = test_text("%s/.build-id/a9/%s.debug", debug_folder, &SUBJECT_ID[2]);
    install("tests/agent_subject_without_id", debug);
    assert_fails(fetch(SUBJECT_ID, LH__FILE_PART__DEBUG), LH_NOT_FOUND, "no debug file");
    install("tests/agent_subject", debug);
    add_section(debug, ".mark", lh_bytes_of_text("debug"));
    assert_serves(SUBJECT_ID, LH__FILE_PART__DEBUG, contents(debug));
}

TEST(a_debug_link_is_followed_to_each_usual_place)
{
    char *path = install("tests/agent_subject", test_text("%s/app", folder));
    add_section(path, ".gnu_debuglink", (struct lh_bytes){(const uint8_t *)"app.dbg\0CRC.", 12});
    report(path, true, 0);
    char *places[] = {test_text("%s/app.dbg", folder), test_text("%s/.debug/app.dbg", folder),
                      test_text("%s%s/app.dbg", debug_folder, folder)};
    for (size_t i = 0; i < LH_COUNT(places); i++) {
        assert_fails(fetch(SUBJECT_ID, LH__FILE_PART__DEBUG), LH_NOT_FOUND, "no debug file");
        install("tests/agent_subject", places[i]);
        assert_serves(SUBJECT_ID, LH__FILE_PART__DEBUG, contents(places[i]));
        assert_int_equal(unlink(places[i]), 0);
    }
}

TEST(a_dwz_file_is_found_through_the_debug_file)
{
    report(install("tests/agent_subject", test_text("%s/app", folder)), true, 0);
    char *debug = test_text("%s/.build-id/a9/%s.debug", debug_folder, &SUBJECT_ID[2]);
    install("tests/agent_subject", debug);
    char *shared = install("tests/fetch_test", test_text("%s/.dwz/common", debug_folder));
    LH_AUTO(lh_close) int fd = open(shared, O_RDONLY | O_CLOEXEC);
    struct lh_module_id id;
    assert_ok(lh_module_id_of_file(fd, &id));
    assert_fails(fetch(SUBJECT_ID, LH__FILE_PART__SHARED_DEBUG), LH_NOT_FOUND, "no dwz file");

    static const char name[] = "../../.dwz/common";
    LH_AUTO(lh_buffer_deinit) struct lh_buffer link = {0};
    lh_buffer_append(&link, name, sizeof name);
    size_t id_bytes = strlen(id.text) / 2;
    assert_true(lh_hex_decode(id.text, id_bytes, lh_buffer_extend(&link, id_bytes)));
    add_section(debug, ".gnu_debugaltlink", lh_buffer_bytes(&link));
    assert_serves(SUBJECT_ID, LH__FILE_PART__SHARED_DEBUG, contents(shared));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_large_binary_comes_in_pieces, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_reported_modules_are_served, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_ledger_cannot_pass_off_another_file_as_its_module, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_file_with_no_build_id_must_be_readable_by_the_process,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_deleted_file_stays_in_reach_for_a_while, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_running_program_is_found_after_it_was_replaced, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(pins_and_unused_modules_are_bounded, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_debug_file_is_found_by_build_id_and_must_match, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_debug_link_is_followed_to_each_usual_place, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_dwz_file_is_found_through_the_debug_file, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
