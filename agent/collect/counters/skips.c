#include "agent/collect/counters/skips.h"

#include <errno.h>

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
