// What an ELF file says about whether the probe can work in it. The agent asks this of a running
// process's program, and the CLI of one that it is about to start. None of the file is trusted.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

/// Zeroed, nothing stands in the probe's way.
struct lh_executable {
    bool is_32_bit;
    bool is_static;
    bool uses_musl;
    bool is_go;
    bool defines_malloc; // and exports it, so it comes before any library's
};

/// A file that is no ELF, or a damaged one, gives what could be made out.
struct lh_executable lh_executable_examine(int fd);

enum { LH_MOST_SEGMENTS = 64 };

struct lh_segments {
    Elf64_Ehdr header;
    Elf64_Phdr items[LH_MOST_SEGMENTS];
    size_t count;
};

/// False unless it is a 64-bit ELF file with segments. The header is read whenever it is ELF.
bool lh_executable_segments(int fd, struct lh_segments *segments);

/// Why the probe cannot work in the program at all, as a clause; or NULL.
const char *lh_executable_obstacle(const struct lh_executable *executable);

/// Why a probe that does load misses most of the heap, as a clause; or NULL.
const char *lh_executable_blind_spot(const struct lh_executable *executable);

#define LH_PRIVILEGED_REASON                                                                       \
    "it is set-uid, set-gid or has file capabilities, so the loader ignores LD_PRELOAD"
