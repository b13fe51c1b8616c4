#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect/memfd.h"
#include "agent/collect/scanner.h"
#include "agent/probe/rendezvous.h"
#include "base/clock.h"
#include "base/file.h"
#include "tests/support/child.h"

static void count_found(void *context, LH_UNUSED pid_t pid, int fd)
{
    ++*(int *)context;
    close(fd);
}

TEST(only_memfds_with_the_name_are_opened)
{
    LH_AUTO(lh_close) int other = memfd_create("other", MFD_CLOEXEC);
    char *path = test_text("%s/memfd:%s", test_folder(), RENDEZVOUS_LEDGER_NAME);
    assert_int_equal(mkfifo(path, 0600), 0);
    LH_AUTO(lh_close) int lookalike = open(path, O_RDWR | O_CLOEXEC);
    assert_int_equal(unlink(path), 0);
    struct memfd_facts facts;
    assert_false(memfd_is_ledger(other, &facts) || memfd_is_ledger(lookalike, &facts));
    int found = 0;
    memfd_search(getpid(), count_found, &found);
    assert_int_equal(found, 0);

    LH_AUTO(lh_close) int ledger = memfd_create(RENDEZVOUS_LEDGER_NAME, MFD_CLOEXEC);
    assert_true(memfd_is_ledger(ledger, &facts));
    assert_int_equal(facts.owner, geteuid());
    memfd_search(getpid(), count_found, &found);
    assert_int_equal(found, 1);
}

TEST(among_many_descriptors_a_ledger_is_found_once_it_is_mapped)
{
    int ledger = memfd_create(RENDEZVOUS_LEDGER_NAME, MFD_CLOEXEC), others[500], found = 0;
    for (size_t i = 0; i < LH_COUNT(others); i++)
        assert_true((others[i] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0);
    struct stat folder;
    assert_int_equal(stat("/proc/self/fd", &folder), 0);
    bool kernel_counts_them = folder.st_size != 0;
    assert_int_equal(memfd_search(getpid(), count_found, &found), !kernel_counts_them);
    void *mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, ledger, 0);
    found = 0;
    assert_true(memfd_search(getpid(), count_found, &found));
    assert_int_equal(found, 1);
    munmap(mapping, 1);
    close(ledger);
    for (size_t i = 0; i < LH_COUNT(others); i++)
        close(others[i]);
}

TEST(a_closed_ledger_is_held_while_it_is_mapped)
{
    int ledger = memfd_create(RENDEZVOUS_LEDGER_NAME, MFD_CLOEXEC), number = -1;
    struct memfd_facts facts;
    assert_true(memfd_is_ledger(ledger, &facts));
    void *mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, ledger, 0);
    assert_int_equal(memfd_hold(getpid(), facts.inode, &number), MEMFD_OPEN);
    assert_int_equal(number, ledger);
    assert_int_equal(memfd_hold(getpid(), facts.inode + 1, &number), MEMFD_GONE);
    close(ledger);
    assert_int_equal(memfd_hold(getpid(), facts.inode, &number), MEMFD_MAPPED);
    munmap(mapping, 1);
    assert_int_equal(memfd_hold(getpid(), facts.inode, &number), MEMFD_GONE);
    assert_int_equal(memfd_hold(-1, facts.inode, &number), MEMFD_UNKNOWN);
}

struct visits {
    pid_t pid;
    int count;
};

static bool count_visit(void *context, pid_t pid)
{
    struct visits *visits = context;
    visits->count += pid == visits->pid;
    return false;
}

static int visits_in(struct scanner *scanner, pid_t pid, int walks, bool thorough)
{
    struct visits visits = {.pid = pid};
    for (int i = 0; i < walks; i++)
        assert_ok(scanner_walk(scanner, thorough, count_visit, &visits));
    return visits.count;
}

/// Walks to just after one of the searches that come anyway.
static void begin_rest(struct scanner *scanner, pid_t pid)
{
    visits_in(scanner, pid, 2 * SCANNER_LONGEST_REST, false);
    wait_until(visits_in(scanner, pid, 1, false));
}

/// A walk that finds that the process has run and has another inode. The walk before it began
/// `age_ms` after the process did.
static int visits_with_new_inode(struct scanner *scanner, pid_t pid, int64_t age_ms)
{
    struct proc_stat stat;
    assert_ok(proc_read_stat(pid, &stat));
    scanner->began_boot_ms = proc_started_boot_ms(&stat) + age_ms;
    for (size_t i = 0; i < scanner->sightings.count; i++) {
        struct sighting *sighting = &scanner->sightings.items[i];
        if (sighting->pid == pid) {
            sighting->inode++;
            sighting->cpu_ns--;
        }
    }
    return visits_in(scanner, pid, 1, false);
}

TEST(a_new_inode_is_a_new_process_only_if_that_is_younger_than_the_last_walk)
{
    LH_AUTO(scanner_deinit) struct scanner scanner = {0};
    struct child child = child_start(WORDS("cat"), (struct child_options){0});
    child_write(&child, "up");
    wait_until(*child_output(&child));
    begin_rest(&scanner, child.pid);
    assert_int_equal(visits_with_new_inode(&scanner, child.pid, LH_MINUTE_MS), 0);
    assert_int_equal(visits_with_new_inode(&scanner, child.pid, -LH_SECOND_MS), 1);
    child_wait(&child);
}

TEST(a_process_that_opens_a_file_is_searched_again)
{
    LH_AUTO(scanner_deinit) struct scanner scanner = {0};
    struct child child = child_start(WORDS("sh", "-c", "read x; exec 7<&0; echo opened; read x"),
                                     (struct child_options){0});
    begin_rest(&scanner, child.pid);
    child_write(&child, "\n");
    wait_until(*child_output(&child));
    struct stat folder;
    assert_int_equal(stat(proc_path(child.pid, "fd").text, &folder), 0);
    bool kernel_counts_them = folder.st_size != 0;
    assert_int_equal(visits_in(&scanner, child.pid, 1, false), kernel_counts_them);
    child_wait(&child);
}

TEST(a_new_process_is_searched_at_once_and_an_idle_one_rarely)
{
    LH_AUTO(scanner_deinit) struct scanner scanner = {0};
    assert_int_equal(visits_in(&scanner, getpid(), 1, false), 1);
    struct child child = child_start(WORDS("cat"), (struct child_options){0});
    child_write(&child, "up");
    wait_until(*child_output(&child));
    assert_int_equal(visits_in(&scanner, child.pid, 1, false), 1);
    visits_in(&scanner, child.pid, SCANNER_LONGEST_REST, false);
    assert_in_range(visits_in(&scanner, child.pid, SCANNER_LONGEST_REST, false), 1,
                    SCANNER_LONGEST_REST / 2);
    assert_int_equal(visits_in(&scanner, child.pid, 3, true), 3);
    child_wait(&child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_memfds_with_the_name_are_opened),
        cmocka_unit_test(among_many_descriptors_a_ledger_is_found_once_it_is_mapped),
        cmocka_unit_test(a_closed_ledger_is_held_while_it_is_mapped),
        cmocka_unit_test(a_new_inode_is_a_new_process_only_if_that_is_younger_than_the_last_walk),
        cmocka_unit_test(a_process_that_opens_a_file_is_searched_again),
        cmocka_unit_test(a_new_process_is_searched_at_once_and_an_idle_one_rarely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
