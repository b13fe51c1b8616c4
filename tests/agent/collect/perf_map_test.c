#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/collect/jit_name.h"
#include "agent/collect/perf_map.h"
#include "base/file.h"
#include "tests/support/check.h"

static struct process process;
static struct perf_map *map;
static char *path;

static int set_up(LH_UNUSED void **state)
{
    path = test_text("/tmp/perf-%d.map", getpid());
    unlink(path);
    process_init(&process, getpid(), -1);
    map = perf_map_create(&process);
    return !map;
}

static int tear_down(LH_UNUSED void **state)
{
    perf_map_destroy(map);
    process_deinit(&process);
    unlink(path);
    return 0;
}

static bool append_to(const char *file, const char *text)
{
    LH_AUTO(lh_close) int fd = open(file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

static const char *name_at(uint64_t address)
{
    const struct lh_generated *function = NULL;
    assert_ok(perf_map_look_up(map, &(struct perf_map_query){address, &function}, 1));
    return function ? function->name : "";
}

TEST(an_address_is_named_by_the_last_whole_line_that_holds_it)
{
    assert_int_equal(perf_map_stamp(map), 0);
    assert_true(append_to(path, "1000 100 old\nnonsense\n\n1000 zz bad\n0x1080 0x10 new\n"
                                "ffffffffffffff00 2000 wraps\n1000 100 unfini"));
    uint64_t stamp = perf_map_stamp(map);
    assert_string_equal(name_at(0xfff), "");
    assert_string_equal(name_at(0x1000), "old");
    assert_string_equal(name_at(0x108f), "new");
    assert_string_equal(name_at(0x1090), "old");
    assert_string_equal(name_at(0x1100), "");
    assert_true(append_to(path, "shed \x1b\n"));
    assert_int_not_equal(perf_map_stamp(map), stamp);
    assert_string_equal(name_at(0x1000), "unfinished ?");
}

TEST(of_a_huge_file_only_the_end_is_read_and_long_names_are_cut)
{
    assert_true(append_to(path, "1000 10 first\n"));
    assert_int_equal(truncate(path, 100 * LH_GIB), 0);
    assert_true(append_to(path, test_text("\n2000 10 last\n3000 10 %05000d\n", 0)));
    assert_string_equal(name_at(0x1000), "");
    assert_string_equal(name_at(0x2000), "last");
    assert_int_equal(strlen(name_at(0x3000)), LH_MAX_GENERATED_BYTES);
}

TEST(many_addresses_are_named_in_one_reading_within_a_bound_on_memory)
{
    enum { COUNT = 30000 };
    struct perf_map_query *queries = LH_NEW(test_arena(), struct perf_map_query, COUNT);
    const struct lh_generated **answers = LH_NEW(test_arena(), const struct lh_generated *, COUNT);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    for (unsigned i = 0; i < COUNT; i++) {
        fprintf(file, "%x 10 %0200u\n", 16 * i, i);
        queries[COUNT - 1 - i] = (struct perf_map_query){16 * i + i % 16, &answers[i]};
    }
    assert_int_equal(fclose(file), 0);
    assert_ok(perf_map_look_up(map, queries, COUNT));
    for (unsigned i = 0; i < COUNT / 3; i++)
        assert_int_equal(strtoul(answers[i]->name, NULL, 10), i);
    assert_null(answers[COUNT - 1]);
    assert_true(perf_map_bytes(map) < PERF_MAP_MOST_NAME_BYTES + LH_KIB);
}

TEST(links_pipes_and_stale_or_foreign_files_are_ignored)
{
    char *other = test_text("%s.other", path);
    assert_true(append_to(other, "1000 10 secret\n"));
    assert_int_equal(symlink(other, path), 0);
    assert_string_equal(name_at(0x1000), "");
    assert_true(unlink(path) == 0 && link(other, path) == 0);
    assert_string_equal(name_at(0x1000), "");
    assert_int_equal(unlink(other), 0);
    assert_string_equal(name_at(0x1000), "secret");
    if (chown(path, getuid() + 1, getgid()) == 0) {
        assert_string_equal(name_at(0x1000), "");
        assert_int_equal(chown(path, getuid(), getgid()), 0);
    }
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    assert_string_equal(name_at(0x1000), "");
    assert_true(unlink(path) == 0 && mkfifo(path, 0600) == 0);
    assert_string_equal(name_at(0x1000), "");
}

/// Runs as pid 1 with a /tmp of its own, until its parent closes the link.
static int live_in_container(void *link)
{
    const int *ends = link;
    close(ends[0]);
    bool is_ready = mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                    mount("tmpfs", "/tmp", "tmpfs", 0, NULL) == 0 &&
                    append_to("/tmp/perf-1.map", "1000 10 inside\n");
    _exit(write(ends[1], &is_ready, 1) != 1 || read(ends[1], &is_ready, 1) != 0);
}

TEST(a_containers_map_is_found_by_its_own_pid_even_after_it_has_ended)
{
    static _Alignas(16) char stack[256 << 10];
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t pid =
        clone(live_in_container, stack + sizeof stack, CLONE_NEWNS | CLONE_NEWPID | SIGCHLD, ends);
    close(ends[1]);
    bool is_ready = false;
    if (read(ends[0], &is_ready, 1) == 1 && is_ready) {
        tear_down(NULL);
        process_init(&process, pid, -1);
        assert_non_null(map = perf_map_create(&process));
    }
    close(ends[0]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    if (!is_ready) {
        print_message("this user may not make namespaces\n");
        skip();
    }
    assert_string_equal(name_at(0x1000), "inside");
}

TEST(every_compilation_of_a_function_has_one_name)
{
    static const char *const cases[][2] = {
        {"JS:*sell /srv/shop.js:12:7", "sell|/srv/shop.js|12"},
        {"LazyCompile:~sell file:///srv/shop.js:12", "sell|/srv/shop.js|12"},
        {"JS:^get size /srv/my shop/a.js:3:1", "get size|/srv/my shop/a.js|3"},
        {"JS:~alloc node:buffer:389:30", "alloc|node:buffer|389"},
        {"JS:+ /srv/shop.js:4:2", "{shop.js:4}|/srv/shop.js|4"},
        {"Builtin:JSEntry", "Builtin:JSEntry||0"},
        {"int[] Shop.sell(byte[])", "Shop.sell(byte[])||0"},
        {"StubRoutines (1)", "StubRoutines (1)||0"},
        {"void [App] Shop::Sell()[OptimizedTier1]", "void [App] Shop::Sell()||0"},
        {"py::Shop.sell:/srv/shop.py", "Shop.sell|/srv/shop.py|0"},
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct jit_name parsed;
        jit_name_parse(test_text("%s", cases[i][0]), &parsed);
        assert_string_equal(test_text("%s|%s|%u", parsed.name, parsed.file, parsed.line),
                            cases[i][1]);
    }
}

#define WITH_MAP(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MAP(an_address_is_named_by_the_last_whole_line_that_holds_it),
        WITH_MAP(of_a_huge_file_only_the_end_is_read_and_long_names_are_cut),
        WITH_MAP(many_addresses_are_named_in_one_reading_within_a_bound_on_memory),
        WITH_MAP(links_pipes_and_stale_or_foreign_files_are_ignored),
        WITH_MAP(a_containers_map_is_found_by_its_own_pid_even_after_it_has_ended),
        cmocka_unit_test(every_compilation_of_a_function_has_one_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
