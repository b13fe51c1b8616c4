#include "base/config/exposure.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"

#define SERVICE_GROUP "leakhound"

static bool has_trusted_group(const struct stat *file)
{
    if (file->st_uid != geteuid() && file->st_gid == getegid())
        return true;
    char room[4 * LH_KIB];
    struct group entry, *found = NULL;
    getgrgid_r(file->st_gid, &entry, room, sizeof room, &found);
    return found && lh_text_equal(found->gr_name, SERVICE_GROUP);
}

void lh_warn_if_exposed(const char *path, const char *key)
{
    struct stat file;
    if (stat(path, &file))
        return;
    if (file.st_mode & S_IROTH)
        lh_log(LH_LOG_WARNING,
               "the secret in '%s' is exposed: every user can read %s; 'chmod o=' it", key, path);
    else if (file.st_mode & S_IRGRP && !has_trusted_group(&file))
        lh_log(LH_LOG_WARNING,
               "the secret in '%s' is exposed: group %u can read %s; 'chmod g=' it, or give it to "
               "the group " SERVICE_GROUP,
               key, file.st_gid, path);
}
