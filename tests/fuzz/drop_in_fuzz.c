// A drop-in that someone has edited. Its words are quoted as those that systemctl prints are.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/control/drop_in.h"
#include "base/calendar.h"
#include "base/file.h"
#include "proto/control.h"
#include "tests/fuzz/fuzz.h"

static char folder[] = "/tmp/leakhound-fuzz-XXXXXX";

static void remove_folder(void)
{
    lh_error_free(lh_folder_remove(folder));
}

static void write_drop_in(struct lh_bytes text)
{
    static char path[128];
    if (!*path) {
        if (!mkdtemp(folder) || atexit(remove_folder))
            abort();
        snprintf(path, sizeof path, "%s/a.service.d", folder);
        if (lh_folder_make(path))
            abort();
        snprintf(path, sizeof path, "%s/a.service.d/zz-leakhound.conf", folder);
    }
    LH_AUTO(lh_close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (lh_write_all(fd, lh_bytes_of_text("Environment=")) || lh_write_all(fd, text))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_drop_in((struct lh_bytes){data, size});
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct drop_in found;
    if (drop_in_read(&(struct systemd){.unit_folder = folder}, &arena, "a.service", &found) ||
        strlen(found.service) + strlen(found.address) > size ||
        (uint64_t)found.sample_bytes > LH_MAX_SAMPLE_BYTES ||
        (uint64_t)found.until_unix_ms > LH_LATEST_UNIX_MS)
        abort();
    return 0;
}
