// Whole-file and folder operations, with errors that name the path.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

/// For `LH_AUTO(lh_close) int fd = -1`. Leaves -1.
void lh_close(int *fd);

static inline bool lh_is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

LH_MUST_USE struct lh_error *lh_write_all(int fd, struct lh_bytes bytes);

/// Gives 0, or errno.
LH_MUST_USE int lh_write_at(int fd, uint64_t offset, struct lh_bytes bytes);

/// Reads exactly `len` bytes; a file that ends sooner is LH_MALFORMED.
LH_MUST_USE struct lh_error *lh_read_at(int fd, uint64_t offset, void *data, size_t len);

/// Reads to the end, so it suits /proc and pipes too. A NUL follows the bytes.
LH_MUST_USE struct lh_error *lh_file_read(struct lh_arena *arena, const char *path,
                                          size_t max_bytes, struct lh_bytes *bytes);

/// LH_DENIED if anyone but its owner has access to a file that holds a secret.
LH_MUST_USE struct lh_error *lh_file_check_private(const char *path);

/// After a crash the file has either its old contents or the new ones.
LH_MUST_USE struct lh_error *lh_file_replace(const char *path, struct lh_bytes bytes, mode_t mode);

/// Makes the folder and its missing parents, for the owner only.
LH_MUST_USE struct lh_error *lh_folder_make(const char *path);

/// Removes a folder with all in it, following no links. One that is absent is no error.
LH_MUST_USE struct lh_error *lh_folder_remove(const char *path);

/// What anyone may still write to the file system of this path.
LH_MUST_USE struct lh_error *lh_free_space(const char *path, int64_t *bytes);

/// Takes an exclusive lock on the file, which it creates if need be, until `*fd` is closed.
/// LH_UNAVAILABLE if another process holds it.
LH_MUST_USE struct lh_error *lh_file_lock(const char *path, int *fd);

/// This user's own folder for leakhound: under $XDG_STATE_HOME, or else ~/.local/state.
LH_MUST_USE struct lh_error *lh_user_folder(struct lh_arena *arena, char **path);

/// The path of a file of the product, such as "lib/libleakhound.so", in the prefix or build tree
/// that the running program is part of.
LH_MUST_USE struct lh_error *lh_installed_path(struct lh_arena *arena, const char *relative,
                                               char **path);
