#include "tests/base/capture.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/check.h"

static char *path;
static int real_stderr;

void capture_begin(void)
{
    path = test_text("%s/stderr", test_folder());
    LH_AUTO(lh_close) int fd = creat(path, 0600);
    real_stderr = dup(STDERR_FILENO);
    assert_int_equal(dup2(fd, STDERR_FILENO), STDERR_FILENO);
}

char *capture_end(void)
{
    dup2(real_stderr, STDERR_FILENO);
    lh_close(&real_stderr);
    struct lh_bytes written = {0};
    assert_ok(lh_file_read(test_arena(), path, LH_MIB, &written));
    return (char *)written.data;
}
