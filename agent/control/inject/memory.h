// Another process's address space. It is tied to one program: after an exec, every read fails.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "agent/collect/span.h"
#include "base/error.h"
#include "base/vector.h"

struct memory {
    pid_t tid; // of a live thread, as the first may have ended
    int fd;
};

/// Gives 0, or errno. It needs the same rights as ptrace.
int memory_open(pid_t tid, struct memory *memory);
void memory_close(struct memory *memory);

/// Whether the program has ended, or given way to another.
bool memory_is_gone(const struct memory *memory);

LH_MUST_USE bool memory_read(const struct memory *memory, uint64_t address, void *data, size_t len);

/// Reads as far as the memory is mapped, and gives the number of bytes.
size_t memory_read_some(const struct memory *memory, uint64_t address, void *data, size_t len);

/// 0 if it cannot be read.
uint64_t memory_word(const struct memory *memory, uint64_t address);

/// Cuts it to fit; "" if it cannot be read.
void memory_text(const struct memory *memory, uint64_t address, char *text, size_t size);

/// Writes only where the thread itself could.
LH_MUST_USE bool memory_write(pid_t tid, uint64_t address, const void *data, size_t len);
