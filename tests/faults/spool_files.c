#include "tests/faults/spool_files.h"

#include <glob.h>
#include <sys/stat.h>

static glob_t list_files(const struct trial_node *node)
{
    glob_t files = {0};
    int status = glob(test_text("%s/spool/*.reports", node->real.state), 0, NULL, &files);
    assert_true(status == 0 || status == GLOB_NOMATCH);
    return files;
}

size_t spool_files_bytes(const struct trial_node *node)
{
    glob_t files = list_files(node);
    size_t bytes = 0;
    // Newest first: a running agent drops old ones to make room, so the sum is never too high.
    for (size_t i = files.gl_pathc; i--;) {
        struct stat status;
        bytes += stat(files.gl_pathv[i], &status) ? 0 : (size_t)status.st_size;
    }
    globfree(&files);
    return bytes;
}

const char *spool_files_newest(const struct trial_node *node)
{
    glob_t files = list_files(node);
    assert_true(files.gl_pathc > 0);
    const char *path = test_text("%s", files.gl_pathv[files.gl_pathc - 1]);
    globfree(&files);
    return path;
}
