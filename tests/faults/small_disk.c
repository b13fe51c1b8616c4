#include "tests/faults/small_disk.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/child.h"

static bool may_mount;

static void write_setting(const char *path, const char *text)
{
    LH_AUTO(lh_close) int fd = open(path, O_WRONLY | O_CLOEXEC);
    lh_error_free(lh_write_all(fd, lh_bytes_of_text(text)));
}

static bool mount_tmpfs(const char *folder)
{
    return mount("tmpfs", folder, "tmpfs", MS_NOSUID | MS_NODEV, "size=64m,mode=0700") == 0;
}

/// Anyone but root needs a user namespace too, in which they stay who they are.
static bool enter_namespace(const char *folder)
{
    unsigned user = geteuid(), group = getegid();
    if (unshare(user ? CLONE_NEWUSER | CLONE_NEWNS : CLONE_NEWNS))
        return false;
    if (user) {
        write_setting("/proc/self/setgroups", "deny");
        write_setting("/proc/self/uid_map", test_text("%u %u 1", user, user));
        write_setting("/proc/self/gid_map", test_text("%u %u 1", group, group));
    }
    return mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) == 0 && mount_tmpfs(folder) &&
           umount(folder) == 0;
}

void small_disks_prepare(void)
{
    // First in a child, since there is no way back from a namespace that turns out to be useless.
    const char *folder = test_folder();
    struct child scout = {.pid = fork(), .input = -1};
    assert_true(scout.pid >= 0);
    if (!scout.pid)
        _exit(getenv("LEAKHOUND_NO_MOUNT") || !enter_namespace(folder));
    may_mount = child_wait(&scout) == 0;
    if (may_mount)
        assert_true(enter_namespace(folder));
    else
        assert_int_equal(setenv("LD_PRELOAD", test_built("tests/libfull_disk.so"), 1), 0);
    print_message("the disk is %s\n", may_mount ? "a tmpfs" : "simulated, with no mount");
}

static void copy_contents(const char *from, const char *to)
{
    const char *const *copy = WORDS("cp", "-Rp", test_text("%s/.", from), to);
    assert_int_equal(child_run(copy, (struct child_options){0}).status, 0);
}

struct small_disk small_disk_mount(const char *folder)
{
    if (may_mount) {
        const char *aside = test_folder();
        copy_contents(folder, aside);
        assert_true(mount_tmpfs(folder));
        copy_contents(aside, folder);
    }
    return (struct small_disk){folder, test_text("%s/filler", folder)};
}

void small_disk_unmount(const struct small_disk *disk)
{
    if (may_mount)
        assert_int_equal(umount(disk->folder), 0);
}

bool small_disk_fill(const struct small_disk *disk)
{
    static const uint8_t zeros[64 * LH_KIB];
    LH_AUTO(lh_close) int fd = open(disk->filler, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    assert_true(fd >= 0);
    while (may_mount && write(fd, zeros, sizeof zeros) > 0)
        ;
    assert_true(!may_mount || errno == ENOSPC);
    return true;
}

void small_disk_free(const struct small_disk *disk)
{
    assert_int_equal(unlink(disk->filler), 0);
}
