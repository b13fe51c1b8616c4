// Who is at the other end of a link. A certificate carries a role (OU) and a name (CN).
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum lh_role { LH_ROLE_NONE, LH_ROLE_SERVER, LH_ROLE_AGENT, LH_ROLE_VIEWER, LH_ROLE_OPERATOR };

enum { LH_MAX_NAME_BYTES = 64 };

struct lh_identity {
    enum lh_role role; // LH_ROLE_NONE for a peer with no certificate
    char name[LH_MAX_NAME_BYTES + 1];
};

const char *lh_role_name(enum lh_role role);

/// LH_ROLE_NONE for any other word.
enum lh_role lh_role_of_name(const char *name);

/// A node's or a person's name: 1 to 64 letters, digits and `.-_@`, starting with no dash.
/// The error is LH_USAGE.
LH_MUST_USE struct lh_error *lh_name_check(const char *name);

/// KEY=VALUE, where the key is a name and the value is up to 128 bytes of clean text.
LH_MUST_USE struct lh_error *lh_label_check(const char *label);
