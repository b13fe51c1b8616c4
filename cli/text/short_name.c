#include "cli/text/short_name.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

enum { MOST_NAME_BYTES = 2048, MOST_PATH_PARTS = 3, MOST_ABSOLUTE_PATH_PARTS = 2 };

/// A demangled name being copied without its noise.
struct stripping {
    const char *from;
    char text[MOST_NAME_BYTES];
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

/// Keeps the end, which tells most, from a namespace's start if one is near enough.
static struct short_name fit_name(const char *text, size_t max_bytes)
{
    struct short_name name;
    max_bytes = LH_MIN(LH_MAX(max_bytes, sizeof "..."), sizeof name.text - 1);
    size_t len = strlen(text);
    if (len <= max_bytes) {
        memcpy(name.text, text, len + 1);
    } else {
        const char *tail = text + len - (max_bytes - strlen("..."));
        while (((unsigned char)*tail & 0xc0) == 0x80)
            tail++;
        const char *scope = strstr(tail, "::");
        snprintf(name.text, sizeof name.text, "...%s", scope ? scope : tail);
    }
    lh_text_clean(name.text);
    return name;
}

/// Such as a managed type, whose arguments tell it from its siblings.
static bool is_dotted_name(const char *name)
{
    return name[strcspn(name, ".<(")] == '.' && !strstr(name, "::");
}

struct short_name short_name_of_frame(const Lh__Frame *frame, size_t max_bytes)
{
    struct stripping name = {.from = frame->function};
    if (!frame->function)
        snprintf(name.text, sizeof name.text, "%s%s%s", frame->module ? frame->module : "?",
                 frame->offset ? "+" : "", frame->offset ? frame->offset : "");
    else if (!is_dotted_name(frame->function))
        strip(&name);
    return fit_name(*name.text || !frame->function ? name.text : frame->function, max_bytes);
}

/// The start of an absolute path tells only of the machine that built the program.
static const char *path_tail(const char *path, size_t max_bytes)
{
    const char *tail = lh_base_name(path);
    int most_parts = *path == '/' ? MOST_ABSOLUTE_PATH_PARTS : MOST_PATH_PARTS;
    for (int parts = 1; parts < most_parts && tail > path; parts++) {
        const char *slash = memrchr(path, '/', (size_t)(tail - 1 - path));
        const char *folder = slash ? slash + 1 : path;
        if (folder[strspn(folder, ".")] == '/' || strlen(folder) > max_bytes)
            break;
        tail = folder;
    }
    return tail;
}

struct short_name short_name_of_place(const Lh__Frame *frame, size_t max_bytes)
{
    struct short_name place = {""};
    char line[16] = "";
    if (frame->has_line)
        snprintf(line, sizeof line, ":%u", frame->line);
    if (frame->file)
        snprintf(place.text, sizeof place.text, "%.200s%s",
                 path_tail(frame->file, max_bytes - LH_MIN(max_bytes, strlen(line))), line);
    else if (frame->function && frame->module)
        snprintf(place.text, sizeof place.text, "%s", frame->module);
    lh_text_clean(place.text);
    return place;
}
