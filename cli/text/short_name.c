#include "cli/text/short_name.h"

#include <stdio.h>

#include "base/text.h"
#include "proto/plain_name.h"

enum { MOST_PATH_PARTS = 3, MOST_ABSOLUTE_PATH_PARTS = 2 };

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

struct short_name short_name_of_frame(const Lh__Frame *frame, size_t max_bytes)
{
    struct lh_plain_name name;
    if (frame->function)
        name = lh_plain_name_of(frame->function);
    else
        snprintf(name.text, sizeof name.text, "%s%s%s", frame->module ? frame->module : "?",
                 frame->offset ? "+" : "", frame->offset ? frame->offset : "");
    return fit_name(name.text, max_bytes);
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
