#include "agent/control/inject/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "base/file.h"

int memory_open(pid_t tid, struct memory *memory)
{
    *memory = (struct memory){tid, open(proc_path(tid, "mem").text, O_RDONLY | O_CLOEXEC)};
    return memory->fd < 0 ? errno : 0;
}

void memory_close(struct memory *memory)
{
    lh_close(&memory->fd);
}

bool memory_is_gone(const struct memory *memory)
{
    return pread(memory->fd, &(char){0}, 1, 0) == 0; // an address that is not mapped gives an error
}

size_t memory_read_some(const struct memory *memory, uint64_t address, void *data, size_t len)
{
    ssize_t got = pread(memory->fd, data, len, (off_t)address);
    return got < 0 ? 0 : (size_t)got;
}

bool memory_read(const struct memory *memory, uint64_t address, void *data, size_t len)
{
    return memory_read_some(memory, address, data, len) == len;
}

uint64_t memory_word(const struct memory *memory, uint64_t address)
{
    uint64_t word;
    return memory_read(memory, address, &word, sizeof word) ? word : 0;
}

void memory_text(const struct memory *memory, uint64_t address, char *text, size_t size)
{
    text[memory_read_some(memory, address, text, size - 1)] = '\0';
}

bool memory_write(pid_t tid, uint64_t address, const void *data, size_t len)
{
    struct iovec here = {(void *)data, len}, there = {(void *)address, len};
    return process_vm_writev(tid, &here, 1, &there, 1, 0) == (ssize_t)len;
}
