#include <stdlib.h>
#include <sys/mman.h>

#include "base/file.h"
#include "proto/debug_links.h"
#include "proto/executable.h"
#include "proto/module_id.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_close) int fd = memfd_create("elf", MFD_CLOEXEC);
    if (lh_write_all(fd, (struct lh_bytes){data, size}))
        abort();
    struct lh_module_id id;
    struct lh_error *err = lh_module_id_of_file(fd, &id);
    if (!err && !lh_module_id_is_valid(id.text))
        abort();
    lh_error_free(err);
    struct lh_debug_links links;
    lh_error_free(lh_debug_links_of_file(fd, &links));
    lh_executable_examine(fd);
    return 0;
}
