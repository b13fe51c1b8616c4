// The two sides of a diff, from a command's words.
#pragma once

#include "cli/command.h"
#include "proto/fleet.h"

/// A decimal number is one, unless a file has that name.
bool is_snapshot_id(const char *word);

/// Zeroed, it is empty.
struct compared_files {
    struct lh_fleet before, after;
    const struct lh_fleet *later; // `after`; NULL if `before` holds both sides
};

void compared_files_deinit(struct compared_files *files);

/// Two files are a side each, unless the query names versions. The files may settle its kind.
LH_MUST_USE struct lh_error *compared_files_read(struct invocation *call, Lh__DiffQuery *query,
                                                 struct compared_files *files);

/// Applies --every. Returns a note if the files seem to be the wrong way round, or else NULL.
char *two_files_settle_times(const struct invocation *call, int64_t before_unix_ms,
                             int64_t *after_unix_ms);

/// Does that to the diff of `files`, if they are two.
LH_MUST_USE struct lh_error *compared_files_settle_diff(struct invocation *call,
                                                        const struct compared_files *files,
                                                        Lh__DiffReply *reply);
