// What names an ELF file's contents on every node: its GNU build-id in lower-case hex, or, if it
// has none, "sha256-" and the start of its digest. "path-" and a hash of the path stands for a file
// with no build-id that could not be read; it can never be fetched.
#pragma once

#include <stdbool.h>

#include "base/bytes.h"
#include "base/error.h"

enum { LH_MAX_BUILD_ID_BYTES = 32 };

struct lh_module_id {
    char text[2 * LH_MAX_BUILD_ID_BYTES + 1];
};

/// Whether `text` has one of the three forms, and so is safe in a file name.
bool lh_module_id_is_valid(const char *text);

/// Of a longer build-id only the start is kept.
struct lh_module_id lh_module_id_of_build_id(struct lh_bytes build_id);
struct lh_module_id lh_module_id_of_path(const char *path);

/// Reads a binary, a debug file or a dwz file, trusting none of it. LH_MALFORMED if it is no ELF.
LH_MUST_USE struct lh_error *lh_module_id_of_file(int fd, struct lh_module_id *id);

/// The same, for any file, at the cost of a few reads. False unless it has a build-id.
bool lh_build_id_of_file(int fd, struct lh_module_id *id);

/// Whether a module's id is a build-id, by which other files can be matched to it.
static inline bool lh_is_build_id(const char *module_id)
{
    return module_id && !strchr(module_id, '-');
}
