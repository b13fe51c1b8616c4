// What the inspector gives up, stage by stage, so that it harms neither the process nor the node.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/// It is the OOM killer's first choice, leaves no core, and dies with the thread that started it.
/// `parent` is that thread's process, or 0 if not known.
LH_MUST_USE struct lh_error *restraint_begin(pid_t parent);

/// A stopped process waits for us, so we go ahead of other work where we may, and otherwise behind.
/// Each is added to the niceness that we were started with.
enum urgency { URGENCY_OF_PAUSE = -10, URGENCY_USUAL = 0, URGENCY_AFTERWARDS = 10 };
void restraint_set_urgency(int usual_niceness, enum urgency urgency);

/// What a scan of so large a copy may allocate.
uint64_t restraint_scan_bytes(uint64_t core_bytes);

/// Gives up every privilege, and all system calls but those that read a stream from open sockets.
LH_MUST_USE struct lh_error *restraint_enter_stream(uint64_t stream_bytes);

/// Gives up every privilege, and all system calls but those of a scan. One thread must be left.
LH_MUST_USE struct lh_error *restraint_enter_scan(uint64_t core_bytes, uint64_t scan_bytes);
