#include "proto/identity.h"

#include "base/text.h"

enum { MAX_LABEL_VALUE_BYTES = 128 };

static const char *const role_names[] = {
    [LH_ROLE_NONE] = "none",     [LH_ROLE_SERVER] = "server",     [LH_ROLE_AGENT] = "agent",
    [LH_ROLE_VIEWER] = "viewer", [LH_ROLE_OPERATOR] = "operator",
};

const char *lh_role_name(enum lh_role role)
{
    return role_names[role];
}

enum lh_role lh_role_of_name(const char *name)
{
    for (size_t role = 0; role < LH_COUNT(role_names); role++)
        if (strcmp(name, role_names[role]) == 0)
            return (enum lh_role)role;
    return LH_ROLE_NONE;
}

/// Whether `text` is a name up to its first `end`.
static bool is_name_until(const char *text, char end)
{
    size_t len = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_@");
    return len >= 1 && len <= LH_MAX_NAME_BYTES && text[0] != '-' && text[len] == end;
}

struct lh_error *lh_name_check(const char *name)
{
    if (is_name_until(name, '\0'))
        return NULL;
    return lh_error_new(LH_USAGE,
                        "'%.80s' is not a name; use 1 to %d letters, digits and .-_@, "
                        "with no dash first",
                        name, LH_MAX_NAME_BYTES);
}

struct lh_error *lh_label_check(const char *label)
{
    if (!is_name_until(label, '='))
        return lh_error_new(LH_USAGE,
                            "'%.80s' is not a label; write KEY=VALUE, with a key of 1 to %d "
                            "letters, digits and .-_@",
                            label, LH_MAX_NAME_BYTES);
    const char *value = strchr(label, '=') + 1;
    if (!lh_text_is_clean(value, MAX_LABEL_VALUE_BYTES))
        return lh_error_new(LH_USAGE,
                            "the value of label %.*s must be printable UTF-8 of at most %d bytes",
                            (int)(value - label - 1), label, MAX_LABEL_VALUE_BYTES);
    return NULL;
}
