// A node's spool, as its files lie on the disk.
#pragma once

#include "tests/faults/trial.h"

/// What its files of reports take.
size_t spool_files_bytes(const struct trial_node *node);

/// The path of the file that reports were last added to.
const char *spool_files_newest(const struct trial_node *node);
