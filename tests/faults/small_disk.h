// A folder on a disk that a test can fill: a small tmpfs in a mount namespace of the test's own.
// Where that is not allowed, or with LEAKHOUND_NO_MOUNT set, a library that is preloaded into the
// programs fails their writes there as a full disk would.
#pragma once

#include <stdbool.h>

struct small_disk {
    const char *folder;
    const char *filler; // the file whose presence makes it full
};

/// Once, before any thread or program is started.
void small_disks_prepare(void);

/// Moves what the folder holds to such a disk, at the same path. No program may be using it.
struct small_disk small_disk_mount(const char *folder);
void small_disk_unmount(const struct small_disk *disk);

/// Takes all the room that is left. Gives true, for use in a wait.
bool small_disk_fill(const struct small_disk *disk);
void small_disk_free(const struct small_disk *disk);
