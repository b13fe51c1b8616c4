// The options that several commands take, so that each has one name, meaning and help everywhere.
#pragma once

#include "base/options.h"
#include "cli/local/preload.h"
#include "proto/query.pb-c.h"
#include "server/formats/format.h"

enum shared_group {
    TAKES_NODES = 1 << 0,
    TAKES_PROCESSES = 1 << 1,
    TAKES_TIMES = 1 << 2,
    TAKES_PROBE = 1 << 3,
    TAKES_ALL = 1 << 4,
    TAKES_KIND = 1 << 5,
    TAKES_LIMIT = 1 << 6,
    TAKES_FRAMES = 1 << 7,
    TAKES_CHECK = 1 << 8,
    TAKES_JSON = 1 << 9,
    TAKES_SAMPLING = 1 << 10,
    TAKES_SYMBOLS = 1 << 11,
    TAKES_FILES = 1 << 12,
    TAKES_BY = 1 << 13,
    TAKES_NO_FOLLOW_EXEC = 1 << 14,
    TAKES_SELECTION = TAKES_NODES | TAKES_PROCESSES | TAKES_TIMES,
};

/// As typed.
struct shared_values {
    char *service, *node, *version, *kind, *by, *probe_service, *probe_version;
    char *format, *encoding, *radix, *dates, *decimal, *zone;
    lh_texts labels, symbols, counters;
    int64_t time_unix_ms, every_ms;
    int64_t pid, since_unix_ms, until_unix_ms, sample_bytes, for_ms, limit, frames;
    bool exact, no_follow_exec, all, check, json;
};

/// As commands use them.
struct shared_options {
    Lh__Selection select;
    struct probe_settings probe;
    Lh__Sampling sampling; // unchecked
    Lh__Kind kind;
    Lh__Grouping by;
    uint32_t limit;
    bool is_limit_given, is_kind_given;
    size_t frames;
    lh_texts symbols;
    struct hints hints; // what is the same for all files
    const char *encoding;
    int64_t every_ms;
    lh_texts file_words; // the options about files that were given, each followed by its value
    bool all, check, json;
};

typedef LH_VECTOR(struct lh_option) option_list;

struct shared_values shared_values_default(void);

/// Appends the options of `groups`, which fill a struct shared_values.
LH_MUST_USE struct lh_error *shared_options_list(struct lh_arena *arena, unsigned groups,
                                                 option_list *options);

/// Errors are LH_USAGE and name the option.
LH_MUST_USE struct lh_error *shared_options_check(struct lh_arena *arena,
                                                  const struct shared_values *values,
                                                  struct shared_options *options);

/// The value of --role, which may be NULL.
LH_MUST_USE struct lh_error *shared_options_check_role(const char *role);
