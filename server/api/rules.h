// For every query: the role that it needs, and whether the audit log records it. A query with no
// rule is refused to everyone.
#pragma once

#include "proto/identity.h"
#include "proto/pb.h"

struct rule {
    const char *action; // as the audit log names it: the command's words
    enum lh_role role;  // a viewer's queries are an operator's too
    bool is_audited;    // refusals always are
};

/// NULL if it has none.
const struct rule *rule_of(const Lh__Query *query);

enum { MOST_RULES_OF_MEMBER = 4 };

/// Gives the rule of each command that this member of a query can be, and returns their count.
size_t rules_of_member(Lh__Query__BodyCase member, const struct rule *found[MOST_RULES_OF_MEMBER]);

LH_MUST_USE struct lh_error *rule_check(const struct rule *rule, const struct lh_identity *caller);
