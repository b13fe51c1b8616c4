// Command-line options from a table, which gives both the parser and the help.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/vector.h"

/// Each type names the field that it fills. A field keeps its value if the option is not given.
enum lh_option_type {
    LH_OPTION_FLAG,     // bool
    LH_OPTION_TEXT,     // char *
    LH_OPTION_TEXTS,    // lh_texts, one for each use
    LH_OPTION_COUNT,    // int64_t
    LH_OPTION_SIZE,     // int64_t, bytes
    LH_OPTION_DURATION, // int64_t, milliseconds
    LH_OPTION_TIME,     // int64_t, Unix milliseconds
};

typedef LH_VECTOR(char *) lh_texts;

bool lh_texts_equal(const lh_texts *a, const lh_texts *b);

struct lh_option {
    const char *name;       // without its dashes
    const char *value_name; // as the help shows it
    enum lh_option_type type;
    size_t offset; // of its field in the caller's struct
    const char *help;
};

enum { LH_MAX_OPTIONS = 64 };

/// Judges the field of an option that has just been given a value.
typedef struct lh_error *lh_option_check_fn(const struct lh_option *option, const void *field);

struct lh_command_line {
    const struct lh_option *options;
    size_t option_count;
    bool words_end_options;    // the first word starts another program's command line
    lh_option_check_fn *check; // may be NULL
};

struct lh_words {
    lh_texts list;   // what is not an option, in order, followed by a NULL
    bool wants_help; // -h or --help
    uint64_t given;  // a bit for each option of the table
};

static inline bool lh_words_have(const struct lh_words *words, size_t option_index)
{
    return words->given >> option_index & 1;
}

/// Parses and checks one value. A text is borrowed.
LH_MUST_USE struct lh_error *lh_option_store(struct lh_arena *arena,
                                             const struct lh_command_line *syntax,
                                             const struct lh_option *option, char *text,
                                             void *field);

/// Parses argv[1] onward into the struct at `values`; texts are borrowed from argv.
/// Errors are LH_USAGE and name the option. Not for two threads at once.
LH_MUST_USE struct lh_error *lh_options_parse(struct lh_arena *arena,
                                              const struct lh_command_line *syntax, int argc,
                                              char **argv, void *values, struct lh_words *words);

/// One aligned line for each option.
void lh_options_print(const struct lh_command_line *syntax, FILE *out);
