// Finds the memfds that are named as ledgers among other processes' descriptors. It opens nothing
// else, since opening or reading a pipe, a device or a remote file could block or have effects.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct memfd_facts {
    ino_t inode;
    uid_t owner; // who made it
};

/// Whether `fd` is a true memfd with a ledger's name.
bool memfd_is_ledger(int fd, struct memfd_facts *facts);

/// Takes `fd`.
typedef void memfd_found_fn(void *context, pid_t pid, int fd);

/// Opens the first few ledgers that the process has. One that we may not look into has none.
/// One with many descriptors must also have mapped a ledger, as a probe does. False if it has no
/// descriptor that may be one.
bool memfd_search(pid_t pid, memfd_found_fn *found, void *context);

enum memfd_hold {
    MEMFD_OPEN,    // the process has a descriptor for it
    MEMFD_MAPPED,  // it has closed that, but still writes to it
    MEMFD_GONE,    // it lives on without it, as after an exec
    MEMFD_UNKNOWN, // it is ending, or we may not look
};

/// `number` remembers the descriptor from call to call, which makes this cheap; start it at -1.
enum memfd_hold memfd_hold(pid_t pid, ino_t inode, int *number);
