// Runs a marked subject, makes other forms of its file, and symbolizes its marks.
#pragma once

#include "server/symbols/symbolize.h"
#include "tests/support/child.h"

struct mark {
    uint64_t offset;
    uint32_t line;
};

/// NULL where a file is absent.
struct symbol_paths {
    const char *binary, *debug, *shared_debug;
};

struct mark mark_of(const char *program, const char *label);

LH_MUST_USE struct lh_error *symbolize_paths(struct symbol_paths paths, const uint64_t *offsets,
                                             size_t count, struct symbol_result *result);

/// The call must succeed, with these words in its warning, or with none if `warning` is NULL.
const Lh__Location *locate(struct symbol_paths paths, uint64_t offset, const char *warning);

/// "inner < outer", with "?" for a function that has no name.
const char *names_of(const Lh__Location *location);

/// Skips the test if the tool is not installed.
void run_tool(const char *const *argv);

/// A copy that objcopy has made with one option.
char *objcopy(const char *path, const char *option);

char *file_of(struct lh_bytes contents);

/// A copy that may be changed.
struct lh_bytes contents_of(const char *path);
