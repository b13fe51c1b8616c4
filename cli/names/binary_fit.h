// Whether a binary is the one that a profile's process had mapped, for lack of a build-id; and what
// the process's addresses are in it.
#pragma once

#include "proto/executable.h"
#include "server/formats/binaries.h"

/// The call's ELF address. False if the file has no code there.
bool binary_address_of(const struct lh_segments *segments, const struct mapped_call *call,
                       uint64_t *address);

/// Why the binary must be of another build, as a clause; or NULL. Its code must have the extent
/// that was mapped, and have a call before nearly every return address.
const char *binary_misfit(int fd, const struct mapped_file *file);
