// Between open files and the store's binaries and debug files. Any thread.
#pragma once

#include <stdatomic.h>

#include "server/store/symbol_files.h"

/// An empty file with no name.
LH_MUST_USE struct lh_error *create_scratch_file(const char *folder, int *fd);

/// A scratch file with what the store has. `*fd` is to be closed after a failure too.
LH_MUST_USE struct lh_error *open_stored_file(struct store *store, const char *folder,
                                              int64_t number, int *fd);

/// For a file from a person or a debuginfod: checks that it is of the build `file->id`, describes
/// it, and has the symbolizer open it, which settles its `quality` and `limitation`.
LH_MUST_USE struct lh_error *vet_file(struct lh_arena *arena, int fd, Lh__SymbolFile *file);

/// Stores a described file, unless the build has as good a one.
LH_MUST_USE struct lh_error *keep_file(struct store *store, int fd, const Lh__SymbolFile *file,
                                       const atomic_bool *is_stopping);
