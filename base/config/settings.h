// A daemon's settings while it runs. A flag overrides a variable, that a key of the file, and that
// the default. Main thread only.
#pragma once

#include "base/config/program.h"

/// Zeroed but for its program, it is ready for lh_settings_parse.
struct lh_settings {
    const struct lh_program *program;
    struct lh_words words;
    void *flagged;    // the defaults, with the flags
    void *current;    // replaced by each reload; what only a restart can change stays valid
    const char *path; // of the file that it came from, or NULL

    lh_texts variables;
    struct lh_arena lasting_arena, reload_arena;
};

void lh_settings_deinit(struct lh_settings *settings);

/// Reads the flags, and answers --help and --version: then `*is_done`.
LH_MUST_USE struct lh_error *lh_settings_parse(struct lh_settings *settings, int argc, char **argv,
                                               bool *is_done);

/// Reads the rest, and sets the log's level. A fault in them is LH_USAGE.
LH_MUST_USE struct lh_error *lh_settings_load(struct lh_settings *settings);

/// Whether any flag was given but these, which end with a NULL.
bool lh_settings_has_other_flags(const struct lh_settings *settings, const char *const *names);

/// The answer to --check-config.
void lh_settings_print_approval(const struct lh_settings *settings);

/// It must drop all that it has borrowed of the reloadable keys of `before`.
typedef void lh_settings_apply_fn(void *owner, const void *before, const void *after);

/// Reads the files again, and tells the log and the service manager what came of it. After a fault
/// nothing has changed. `apply` may be NULL.
void lh_settings_reload(struct lh_settings *settings, lh_settings_apply_fn *apply, void *owner);
