// What the agent asks of systemd, through systemctl. Those calls block.
#pragma once

#include "base/options.h"

#define SYSTEMD_UNIT_FOLDER "/etc/systemd/system"

struct systemd {
    char *unit_folder, *systemctl;
};

/// A unit as systemd has loaded it, with its drop-ins.
struct unit_facts {
    char *name;             // its own, if it was asked for by an alias
    const char *load_state; // such as "loaded", "not-found" or "masked"
    lh_texts environment;   // NAME=VALUE
    lh_texts environment_files, unset_names;
};

LH_MUST_USE struct lh_error *systemd_show(const struct systemd *systemd, struct lh_arena *arena,
                                          const char *unit, struct unit_facts *facts);
LH_MUST_USE struct lh_error *systemd_reload(const struct systemd *systemd);

/// Now, and at each boot.
LH_MUST_USE struct lh_error *systemd_start(const struct systemd *systemd, const char *unit);

/// Whether `unit` is the one that is `named`, or an instance of that template.
bool systemd_unit_is(const char *unit, const char *named);

/// Appends the words of a line that has quotes and backslashes as in a unit's file.
LH_MUST_USE struct lh_error *systemd_split(struct lh_arena *arena, const char *line,
                                           lh_texts *words);

/// The last value that a list of NAME=VALUE gives to `name`; or NULL.
char *systemd_variable(const lh_texts *environment, const char *name);
