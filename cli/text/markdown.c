#include "cli/text/markdown.h"

#include <string.h>

static void add_fence(struct screen *screen, size_t len)
{
    for (size_t i = 0; i < len; i++)
        screen_add(screen, STYLE_PLAIN, "`");
}

void markdown_add_code(struct screen *screen, const char *text)
{
    size_t longest = 0, len = strlen(text);
    for (const char *run = text; (run = strchr(run, '`')); run += strspn(run, "`"))
        longest = LH_MAX(longest, strspn(run, "`"));
    // A reader takes one space off each end, if both have one.
    const char *pad = !len || longest || *text == ' ' ? " " : "";
    add_fence(screen, longest + 1);
    screen_add(screen, STYLE_PLAIN, "%s%s%s", pad, text, pad);
    add_fence(screen, longest + 1);
}

/// What GitHub would make a link or a mention of, even if it were escaped.
static bool looks_like_a_link(const char *word, size_t len)
{
    return memchr(word, '@', len) || memmem(word, len, "://", 3) || memmem(word, len, "www.", 4);
}

void markdown_add_text(struct screen *screen, const char *text)
{
    while (*text) {
        char word[256] = "";
        size_t len = LH_MAX(strcspn(text, " "), 1);
        if (len < sizeof word && looks_like_a_link(text, len)) {
            memcpy(word, text, len);
            markdown_add_code(screen, word);
            text += len;
            continue;
        }
        for (const char *end = text + len; text < end;) {
            size_t plain = LH_MIN(strcspn(text, "\\`*_[]<>|~&#!$"), (size_t)(end - text));
            screen_add(screen, STYLE_PLAIN, "%s%.*s", plain ? "" : "\\", (int)LH_MAX(plain, 1),
                       text);
            text += LH_MAX(plain, 1);
        }
    }
}
