#include "cli/files/file_walk.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>

#include "agent/collect/proc/reach.h"
#include "base/file.h"

static void close_walk(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

struct lh_error *file_walk(char *path, file_visit_fn *visit, void *context)
{
    LH_AUTO(close_walk)
    FTS *walk =
        fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
    if (!walk)
        return lh_error_errno(errno, "cannot read '%s'", path);
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        struct walked_file file = {entry->fts_path, entry->fts_level == FTS_ROOTLEVEL,
                                   entry->fts_errno};
        if (file.is_named && file.errnum)
            return lh_error_errno(file.errnum, "cannot read %s", path);
        if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            LH_TRY(visit(context, &file));
    }
    return NULL;
}

int open_regular_file(const char *path)
{
    char absolute[PATH_MAX];
    LH_AUTO(lh_close) int pin = path && realpath(path, absolute) ? reach_pin(0, absolute) : -1;
    return reach_open(pin);
}
