#include "agent/collect/counters/skips.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/file.h"

enum { MOST_FILE_BYTES = 4 * LH_MIB };

bool skips_pass(struct skips *skips, struct lh_error *err)
{
    if (!err)
        return true;
    ++*(err->code == LH_NOT_FOUND ? &skips->vanished : &skips->unreadable);
    lh_error_free(err);
    return false;
}

void skips_count_errno(struct skips *skips, int errnum)
{
    ++*(errnum == ENOENT || errnum == ESRCH ? &skips->vanished : &skips->unreadable);
}

const char *skips_read(struct skips *skips, struct lh_arena *arena, const char *path)
{
    struct lh_bytes text;
    return skips_pass(skips, lh_file_read(arena, path, MOST_FILE_BYTES, &text))
               ? (const char *)text.data
               : NULL;
}

const char *skips_read_if_there(struct skips *skips, struct lh_arena *arena, const char *path)
{
    struct skips these = {0};
    const char *text = skips_read(&these, arena, path);
    skips->unreadable += these.unreadable;
    return text;
}

int64_t kernel_number(const char *text)
{
    text = text ? text + strspn(text, " \t") : "";
    if (!isdigit((unsigned char)*text))
        return -1;
    uint64_t number = strtoull(text, NULL, 10);
    return (int64_t)LH_MIN(number, (uint64_t)LH_MOST_READING);
}

int64_t kernel_field(const char *text, const char *label)
{
    size_t len = strlen(label);
    for (const char *at = text; at && (at = strstr(at, label)); at += len)
        if ((at == text || at[-1] == '\n') && isblank((unsigned char)at[len]))
            return kernel_number(at + len);
    return -1;
}

int64_t kernel_times(int64_t number, int64_t unit)
{
    return number < 0 || unit <= 0 ? -1 : LH_MIN(number, LH_MOST_READING / unit) * unit;
}

void sample_add_known(struct lh_sample *sample, enum lh_counter counter, int64_t value)
{
    if (value >= 0)
        lh_sample_add(sample, counter, value);
}
