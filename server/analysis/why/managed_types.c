#include "server/analysis/why/managed_types.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

static const char separators[] = "[]<>, ";

/// Those that are more than their type's name in lower case.
static const struct {
    const char *keyword, *type;
} keywords[] = {{"bool", "Boolean"}, {"short", "Int16"},  {"ushort", "UInt16"}, {"int", "Int32"},
                {"uint", "UInt32"},  {"long", "Int64"},   {"ulong", "UInt64"},  {"float", "Single"},
                {"nint", "IntPtr"},  {"nuint", "UIntPtr"}};

static void append(struct managed_type_name *name, const char *text, size_t len)
{
    size_t used = strlen(name->text);
    len = LH_MIN(len, sizeof name->text - 1 - used);
    memcpy(name->text + used, text, len);
    name->text[used + len] = '\0';
}

/// Without its namespace, and without the numbers of generic arguments.
static void append_word(struct managed_type_name *name, const char *word, size_t len)
{
    const char *end = word + len, *dot = memrchr(word, '.', len);
    for (size_t i = 0; i < LH_COUNT(keywords); i++)
        if (strlen(keywords[i].keyword) == len && strncmp(word, keywords[i].keyword, len) == 0) {
            append(name, keywords[i].type, strlen(keywords[i].type));
            return;
        }
    for (const char *at = dot ? dot + 1 : word; at < end; at++) {
        if (*at == '`')
            at += strspn(at + 1, "0123456789");
        else
            append(name, at, 1);
    }
}

struct managed_type_name managed_type_short(const char *name)
{
    struct managed_type_name made = {""};
    uint64_t opens_arguments = 0; // a bit for each open bracket, the latest lowest
    for (const char *at = name; *at;) {
        size_t len = strcspn(at, separators);
        if (len) {
            append_word(&made, at, len);
            at += len;
            continue;
        }
        if (*at == '[') {
            opens_arguments = opens_arguments << 1 | !strchr("],*", at[1]);
            append(&made, opens_arguments & 1 ? "<" : "[", 1);
        } else if (*at == ']') {
            append(&made, opens_arguments & 1 ? ">" : "]", 1);
            opens_arguments >>= 1;
        } else if (*at == ',' && opens_arguments & 1) {
            append(&made, ", ", 2);
        } else {
            append(&made, at, 1);
        }
        at++;
    }
    return made;
}

static struct managed_type_name plain(const char *name)
{
    struct managed_type_name made = managed_type_short(name);
    char *to = made.text;
    for (const char *at = made.text; *at; at++)
        if (*at != ' ')
            *to++ = (char)tolower((unsigned char)*at);
    *to = '\0';
    return made;
}

/// Whether the namespace that is typed, if any, is the type's or the end of that.
static bool is_in_namespace(const char *name, const char *typed)
{
    const char *dot = memrchr(name, '.', strcspn(name, separators));
    const char *typed_dot = memrchr(typed, '.', strcspn(typed, separators));
    if (!typed_dot)
        return true;
    size_t len = (size_t)(typed_dot - typed);
    if (!dot || (size_t)(dot - name) < len)
        return false;
    const char *start = dot - len;
    return strncasecmp(start, typed, len) == 0 && (start == name || start[-1] == '.');
}

bool managed_type_matches(const char *name, const char *typed)
{
    if (!is_in_namespace(name, typed))
        return false;
    struct managed_type_name whole = plain(name), wanted = plain(typed), bare = whole;
    const char *open = strchr(whole.text, '<'), *close = strrchr(whole.text, '>');
    if (open && close > open) {
        bare.text[open - whole.text] = '\0';
        append(&bare, close + 1, strlen(close + 1));
    }
    const char *inner = strrchr(bare.text, '+');
    return lh_text_equal(whole.text, wanted.text) || lh_text_equal(bare.text, wanted.text) ||
           (inner && lh_text_equal(inner + 1, wanted.text));
}
