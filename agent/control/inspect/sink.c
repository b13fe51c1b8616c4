#include "agent/control/inspect/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/control/inject/arch.h"
#include "base/file.h"
#include "base/units.h"

enum { HUGE_PAGE_BYTES = 2 * LH_MIB };

struct lh_error *sink_open_file(const char *folder, struct sink *sink)
{
    *sink = (struct sink){.fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)};
    if (sink->fd >= 0)
        return NULL;
    if (errno == EOPNOTSUPP)
        return lh_error_new(LH_UNSUPPORTED,
                            "the file system of %s has no unnamed files (O_TMPFILE)", folder);
    return lh_error_errno(errno, "cannot make a file in %s", folder);
}

void sink_close(struct sink *sink)
{
    lh_close(&sink->fd);
    if (sink->memory)
        munmap(sink->memory, sink->capacity);
    *sink = SINK_IN_MEMORY;
}

static bool grow_memory(struct sink *sink, uint64_t bytes)
{
    uint8_t *memory = sink->memory ? mremap(sink->memory, sink->capacity, bytes, MREMAP_MAYMOVE)
                                   : mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, bytes, MADV_HUGEPAGE); // if the kernel has none, small pages serve
    for (uint64_t at = sink->capacity; at < bytes; at += ARCH_PAGE_BYTES)
        ((volatile uint8_t *)memory)[at] = 0;
    sink->memory = memory;
    return true;
}

static bool grow_file(const struct sink *sink, uint64_t bytes)
{
    return fallocate(sink->fd, 0, 0, (off_t)bytes) == 0 ||
           (errno == EOPNOTSUPP && ftruncate(sink->fd, (off_t)bytes) == 0);
}

struct lh_error *sink_reserve(struct sink *sink, uint64_t bytes)
{
    if (bytes <= sink->capacity)
        return NULL;
    bytes += -bytes % HUGE_PAGE_BYTES;
    if (!(sink->fd < 0 ? grow_memory(sink, bytes) : grow_file(sink, bytes)))
        return lh_error_errno(errno, "cannot set aside %s for the copy",
                              lh_format_size((int64_t)bytes).text);
    sink->capacity = bytes;
    return NULL;
}

int sink_write(const struct sink *sink, uint64_t offset, struct lh_bytes bytes)
{
    if (sink->memory) {
        memcpy(sink->memory + offset, bytes.data, bytes.len);
        return 0;
    }
    return lh_write_at(sink->fd, offset, bytes);
}
