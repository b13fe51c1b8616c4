// How a reader gets names for raw addresses. Readers open no files, so their caller does that.
#pragma once

#include "base/vector.h"
#include "proto/fleet.h"

/// A run of a file's code in a process.
struct mapped_code {
    uint64_t start, end, file_offset;
    struct mapped_file *file; // NULL for code that was generated
};

struct mapped_call {
    uint64_t address; // in the process: the return address minus one
    const struct mapped_code *code;
    struct lh_stack *frames; // one with no name, until better is known
};

/// What a profile says of a program or a library.
struct mapped_file {
    const char *path;
    const char *build_id; // NULL where the profile has none
    uint64_t inode;       // likewise 0
    bool is_deleted;      // or replaced, while the process ran
    /// The range of the file that its code spans.
    uint64_t code_from, code_to;
    /// What was added to its ELF addresses; only a guess unless `bias_is_known`.
    uint64_t bias;
    bool bias_is_known;
    LH_VECTOR(struct mapped_call) calls; // those that lack names
};

struct reading;

struct binaries {
    /// Replaces the frames of the file's calls, if its binary is found and is of the right build,
    /// and otherwise warns why not. The frames last as long as `binaries`.
    struct lh_error *(*name_calls)(struct binaries *binaries, struct reading *reading,
                                   int64_t profile_unix_ms, const struct mapped_file *file);
};
