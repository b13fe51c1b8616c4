// Binaries and debug files, by build-id, whether or not a stack has that build yet.
//
// A file arrives in pieces, a commit each, and nobody sees it before it is made whole. It never
// changes after that, and its number is never used again. All writes need store_begin_write.
#pragma once

#include "proto/pb.h"
#include "server/store/store.h"

struct stored_file {
    int64_t number; // 0 for no file
    Lh__SymbolFile shown;
};

typedef LH_VECTOR(struct stored_file) stored_files;

/// A file on its way in. Only the origin and source that began it can go on with it.
struct arrival {
    int64_t number; // 0 before the first piece
    Lh__SymbolFile__Origin origin;
    const char *source;
};

/// LH_USAGE unless the piece follows the last; LH_NOT_FOUND if the file is no longer arriving.
LH_MUST_USE struct lh_error *store_add_file_piece(struct transaction *tx, struct arrival *arrival,
                                                  int64_t position, struct lh_bytes piece,
                                                  int64_t now_unix_ms);

/// LH_NOT_FOUND if it is no longer arriving.
LH_MUST_USE struct lh_error *store_measure_arrival(struct transaction *tx,
                                                   const struct arrival *arrival, int64_t *bytes);

LH_MUST_USE struct lh_error *store_abandon_arrival(struct transaction *tx,
                                                   const struct arrival *arrival);

/// Makes it the build's file of its form, unless store_wants_file says otherwise, and has the
/// modules that gain from it named again.
LH_MUST_USE struct lh_error *store_finish_arrival(struct transaction *tx,
                                                  const struct arrival *arrival,
                                                  const Lh__SymbolFile *file, bool *is_kept);

/// Whether it is better than all that the build has. If not, those are kept for as long as it
/// would have been.
LH_MUST_USE struct lh_error *store_wants_file(struct transaction *tx, const Lh__SymbolFile *file,
                                              bool *is_wanted);

/// What is used to name one build.
struct build_files {
    struct stored_file binary, debug, dwz;
    const char *lacking_dwz_id; // or NULL
    uint32_t grade;             // of the better of the first two
};

LH_MUST_USE struct lh_error *store_find_build_files(struct transaction *tx, struct lh_arena *arena,
                                                    const char *id, struct build_files *files);

/// All that are whole, the newest first.
LH_MUST_USE struct lh_error *store_list_files(struct transaction *tx, struct lh_arena *arena,
                                              stored_files *files);

/// LH_NOT_FOUND if retention has begun to delete it.
LH_MUST_USE struct lh_error *store_copy_file(struct transaction *tx, int64_t number, int to_fd);

/// Deletes a little of a file that was replaced, was abandoned, or is idle: past its date, and of
/// no module that has been live since `idle_unix_ms` or still waits for names.
LH_MUST_USE struct lh_error *store_collect_files(struct transaction *tx, int64_t now_unix_ms,
                                                 int64_t idle_unix_ms, bool *has_more);
