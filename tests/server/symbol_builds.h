// One small program in the forms that a build leaves it in, and heaps that point into it.
#pragma once

#include "tests/server/site.h"

struct build {
    const char *folder, *id;
    const char *whole, *stripped, *debug; // paths in the folder
    const char *names_only;               // with its symbol table, but no DWARF
    uint64_t offset;                      // in open_session
};

/// `subject` is the name of a test subject that has such a function.
struct build build_of(const char *subject);

const char *build_id_of(const char *path);

/// Runs a line of shell in the folder, which must succeed, and gives its output.
char *run_in(const char *folder, const char *line);

/// Has a node that then leaves report a heap of one frame. It gives the server no file.
void report_heap_in(struct site *site, const struct build *build, int64_t pid, int64_t live_bytes);

/// The same by `import`, so that no node has the build.
void import_heap_in(struct site *site, const struct build *build, int64_t pid);

Lh__Frame *top_frame(struct site *site, int64_t pid);

/// The operator's, for cli_ask and cli_run.
const char *site_home(const struct site *site);
