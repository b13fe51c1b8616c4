#include "tests/e2e/memory_cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect/counters/cgroup_mount.h"
#include "base/file.h"
#include "base/random.h"
#include "base/vector.h"

static char *cgroup;
static LH_VECTOR(char *) made;

static bool try_setting(const char *name, int64_t value)
{
    LH_AUTO(lh_close) int fd = open(test_text("%s/%s", cgroup, name), O_WRONLY | O_CLOEXEC);
    return fd >= 0 && dprintf(fd, "%lld", (long long)value) > 0;
}

static void make(int64_t limit_bytes, const char *ending)
{
    struct skips skips = {0};
    struct cgroup_mount mount = cgroup_mount_find(test_arena(), &skips);
    const char *own = cgroup_folder_parse(test_arena(), &mount,
                                          skips_read(&skips, test_arena(), "/proc/self/cgroup"));
    cgroup = own ? test_text("%s/leakhound-test-%" PRIx64 "%s", own, lh_random(), ending) : NULL;
    if (!cgroup || mkdir(cgroup, 0755) || !LH_PUSH(test_arena(), &made, cgroup) ||
        !try_setting(mount.is_v1 ? "memory.limit_in_bytes" : "memory.max", limit_bytes)) {
        print_message("cannot make a cgroup with a memory limit: %s\n",
                      own ? strerror(errno) : "no memory controller is mounted");
        skip();
    }
    try_setting(mount.is_v1 ? "memory.swappiness" : "memory.swap.max", 0);
}

void make_cgroup(int64_t limit_bytes)
{
    make(limit_bytes, "");
}

void make_container_cgroup(int64_t limit_bytes)
{
    make(limit_bytes, test_text("-%064" PRIx64, lh_random()));
}

int remove_cgroup(LH_UNUSED void **state)
{
    while (made.count)
        rmdir(made.items[--made.count]);
    return 0;
}

void confine(pid_t pid)
{
    assert_true(try_setting("cgroup.procs", pid));
}
