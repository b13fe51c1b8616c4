#include "proto/plain_name.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

/// A demangled name being copied without its noise.
struct stripping {
    const char *from;
    char text[LH_PLAIN_NAME_BYTES];
    size_t len;
    size_t name_start; // past what may be a return type
    int open_groups;   // brackets that were kept, as in Rust's <T as Trait>::method
};

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static void keep(struct stripping *name, size_t len)
{
    size_t kept = LH_MIN(len, sizeof name->text - 1 - name->len);
    memcpy(name->text + name->len, name->from, kept);
    name->len += kept;
    name->from += len;
}

static bool skip(struct stripping *name, const char *text)
{
    bool is_next = lh_text_starts_with(name->from, text);
    name->from += is_next ? strlen(text) : 0;
    return is_next;
}

static void skip_group(struct stripping *name, char open, char close)
{
    int depth = 0;
    do {
        if (!skip(name, "->")) {
            depth += (*name->from == open) - (*name->from == close);
            name->from++;
        }
    } while (depth && *name->from);
}

static void skip_parameters(struct stripping *name)
{
    skip_group(name, '(', ')');
    while (skip(name, " const") || skip(name, " volatile") || skip(name, " &&") || skip(name, " &"))
        continue;
}

/// The brackets of operator() or operator<< are its name, and open nothing.
static size_t operator_length(const char *text)
{
    const char *sign = text + strlen("operator");
    if (lh_text_starts_with(sign, "()"))
        return strlen("operator()");
    if (*sign == ' ')
        return (size_t)(sign - text) + strcspn(sign, "<(");
    return (size_t)(sign - text) + strspn(sign, "<>=!+-*/%&|^~,[]");
}

/// Skips the template arguments and parameters that may follow a word.
static void skip_arguments(struct stripping *name)
{
    while (lh_text_starts_with(name->from, "[abi:"))
        skip_group(name, '[', ']');
    bool is_template = *name->from == '<';
    if (is_template)
        skip_group(name, '<', '>');
    if (*name->from != '(')
        return;
    skip_parameters(name);
    // Only a template's name has its return type before it.
    if (is_template) {
        name->len -= name->name_start;
        memmove(name->text, name->text + name->name_start, name->len);
    }
    name->name_start = 0;
}

static void strip_word(struct stripping *name)
{
    size_t len = 0;
    while (is_word_character(name->from[len]))
        len++;
    bool is_operator = len == strlen("operator") && lh_text_starts_with(name->from, "operator");
    keep(name, is_operator ? operator_length(name->from) : len);
    if (is_operator && lh_text_starts_with(name->from, " <"))
        name->from++;
    skip_arguments(name);
}

static void strip(struct stripping *name)
{
    while (*name->from && !lh_text_starts_with(name->from, " [clone ")) {
        char next = *name->from;
        if (is_word_character(next)) {
            strip_word(name);
        } else if (!skip(name, "(anonymous namespace)::")) {
            name->open_groups += (strchr("<({", next) != NULL) - (strchr(">)}", next) != NULL);
            keep(name, 1);
            if (next == ' ' && !name->open_groups)
                name->name_start = name->len;
        }
    }
    name->text[name->len] = '\0';
}

/// Such as a managed type, whose arguments tell it from its siblings.
static bool is_dotted_name(const char *name)
{
    return name[strcspn(name, ".<(")] == '.' && !strstr(name, "::");
}

struct lh_plain_name lh_plain_name_of(const char *function)
{
    struct stripping name = {.from = function};
    if (!is_dotted_name(function))
        strip(&name);
    struct lh_plain_name plain;
    snprintf(plain.text, sizeof plain.text, "%s", *name.text ? name.text : function);
    return plain;
}
