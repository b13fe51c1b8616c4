#include "base/shell.h"

#include <string.h>

const char *lh_shell_word(struct lh_arena *arena, const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    if (*text && !text[strspn(text, plain)])
        return text;
    char *quoted = LH_NEW(arena, char, 4 * strlen(text) + 3), *end = quoted;
    if (!quoted)
        return NULL;
    *end++ = '\'';
    for (; *text; text++)
        end = stpcpy(end, *text == '\'' ? "'\\''" : (char[]){*text, '\0'});
    *end = '\'';
    return quoted;
}
