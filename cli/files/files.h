// Reads the files, folders and streams that a command names, in any format and cores too.
#pragma once

#include "cli/command.h"
#include "proto/fleet.h"

/// Fills an empty `fleet`, by the invocation's hints; "-" is stdin. Shows progress, and says what
/// was assumed or passed over. Files with nothing in them at all are an error.
LH_MUST_USE struct lh_error *files_read(struct invocation *call, char *const *paths, size_t count,
                                        enum file_use use, struct lh_fleet *fleet);

/// For a message: the one path, "stdin" or "the files".
const char *files_name(char *const *paths, size_t count);
