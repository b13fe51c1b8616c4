// The service manager's end of the notify protocol.
#pragma once

#include "tests/support/child.h"

struct fake_manager {
    int fd;
    const char *variable; // NOTIFY_SOCKET=..., for the daemon's environment
    const char *heard;    // all messages so far, each ended by a blank line
};

struct fake_manager fake_manager_start(bool is_abstract);

/// Takes the messages that have come, and gives all so far.
const char *fake_manager_hear(struct fake_manager *manager);

/// Replaces the config file and sends SIGHUP. Gives the message that ends the reload.
const char *fake_manager_reload(struct fake_manager *manager, pid_t daemon, const char *path,
                                const char *text);

/// Sends SIGHUP to a daemon that is reading its config file, which is a FIFO. Then `first` comes
/// through that, and a plain file with `second` has taken its place.
void fake_manager_reload_early(pid_t daemon, const char *fifo, const char *first,
                               const char *second);

/// Skips the test where systemd-analyze cannot load a unit.
void require_systemd_analyze(void);
