// All that a daemon's command line, environment and config file may say. Its help, its man page and
// its settings are all made from this.
#pragma once

#include "base/config/config.h"

/// The first member of each program's struct of settings.
struct lh_common_settings {
    char *config, *log_level;
    bool checks_config, wants_version;
};

#define LH_COMMON_AT(field) offsetof(struct lh_common_settings, field)

/// Rows for the table of options.
// clang-format off
#define LH_CONFIG_OPTIONS(usual_path)                                                              \
    {"config", "FILE", LH_OPTION_TEXT, LH_COMMON_AT(config),                                       \
     "Read options from this INI file (default for root: " usual_path ")"},                        \
    {"check-config", NULL, LH_OPTION_FLAG, LH_COMMON_AT(checks_config),                            \
     "Check the file, the environment and these options, and exit"}
#define LH_CLOSING_OPTIONS                                                                         \
    {"log-level", "LEVEL", LH_OPTION_TEXT, LH_COMMON_AT(log_level),                                \
     "error, warning, info (default) or debug"},                                                   \
    {"version", NULL, LH_OPTION_FLAG, LH_COMMON_AT(wants_version), "Print the version"}
// clang-format on

struct lh_program {
    const char *name, *summary;
    const char *description; // in lines of at most 80 columns
    struct lh_program_example {
        const char *purpose, *line;
    } examples[4];

    struct lh_config_syntax syntax; // its section also names the state folder
    const char *config_path;        // that the machine's own daemon reads, if it exists
    const char *const *reloadable;  // the keys that may change while it runs, ended by NULL
    /// The keys whose variable is not LEAKHOUND_KEY.
    struct lh_spelling {
        const char *key, *variable;
    } spellings[2];

    const void *defaults;
    size_t settings_bytes;
    /// Judges the settings as a whole, and fills in those that follow from others.
    /// `without_file` is as they were before the file at `path`, which may be NULL, was read.
    struct lh_error *(*complete)(void *settings, const void *without_file, const char *path);
    /// Takes the secrets out of an error that quotes what was typed. May be NULL.
    struct lh_error *(*censor)(struct lh_error *error);
};

void lh_program_print_help(const struct lh_program *program);
