#include "agent/collect/jit_name.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

static bool skip(char **text, const char *prefix)
{
    bool is_there = lh_text_starts_with(*text, prefix);
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

/// Keeps the end of a long path.
static void set_file(struct jit_name *parsed, char *path)
{
    skip(&path, "file://");
    size_t len = strlen(path), kept = LH_MIN(len, sizeof parsed->file - 1);
    memcpy(parsed->file, path + len - kept, kept + 1);
}

/// Removes ":123" from the end, and gives the number; 0 if there is none.
static uint32_t cut_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return 0;
    *colon = '\0';
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/// The space before the script. Both may have spaces, as in "get size /srv/my app/a.js".
static char *end_of_v8_name(char *text)
{
    char *slash = strchr(text, '/');
    return memrchr(text, ' ', slash ? (size_t)(slash - text) : strlen(text));
}

/// "*handle /srv/app.js:12:7", where the sign is the compiler's tier.
static void parse_v8(char *text, struct jit_name *parsed)
{
    text += strspn(text, "~^+*'");
    char *end = end_of_v8_name(text);
    if (end) {
        *end = '\0';
        uint32_t last = cut_number(end + 1), before = cut_number(end + 1);
        parsed->line = before ? before : last;
        set_file(parsed, end + 1);
    }
    // Functions are matched by name, and most programs have many that lack one.
    if (*text || !*parsed->file)
        snprintf(parsed->name, sizeof parsed->name, "%s", text);
    else
        snprintf(parsed->name, sizeof parsed->name, "{%.100s:%u}", lh_base_name(parsed->file),
                 parsed->line);
}

/// A JVM writes "void shop.Till.sell(int, int)".
static char *after_return_type(char *text)
{
    size_t len = strcspn(text, " (");
    if (text[len] != ' ' || !lh_text_ends_with(text, ")"))
        return text;
    char *method = text + len + 1;
    size_t method_len = strcspn(method, " (");
    return method[method_len] == '(' && memchr(method, '.', method_len) ? method : text;
}

void jit_name_parse(char *text, struct jit_name *parsed)
{
    *parsed = (struct jit_name){0};
    if (skip(&text, "JS:") || skip(&text, "LazyCompile:") || skip(&text, "Function:") ||
        skip(&text, "InterpretedFunction:") || skip(&text, "Script:") || skip(&text, "Eval:")) {
        parse_v8(text, parsed);
    } else {
        char *end = strstr(text, ")["); // .NET: "void [App] Shop::Sell()[OptimizedTier1]"
        if (end && lh_text_ends_with(text, "]") && strstr(text, "::")) {
            end[1] = '\0';
        } else if (skip(&text, "py::") && (end = strchr(text, ':'))) { // "py::sell:/srv/shop.py"
            *end = '\0';
            set_file(parsed, end + 1);
        }
        snprintf(parsed->name, sizeof parsed->name, "%s", after_return_type(text));
    }
    lh_text_clean(parsed->name);
    lh_text_clean(parsed->file);
}
