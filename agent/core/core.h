// An ELF core of an x86-64 process, as leakhound, the kernel or gdb writes it. Every byte is
// distrusted. Pure: it only points into the bytes that it is given.
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

enum { CORE_PAGE_BYTES = 4096 };

/// One mapping of the process, or several neighbours that cannot be told apart. Whole pages.
struct core_region {
    uint64_t start, end;
    bool is_readable, is_writable, is_code;
    bool is_only_listed; // among the files, so its rights are inferred: gdb omits unchanged ones
    bool is_cut;         // the file ends before the last of its contents
    const char *path;    // NULL for anonymous memory; cleaned, and without " (deleted)"
    uint64_t file_offset;
};

/// Memory whose contents the core has. What a region has beyond these is zero, or as in its file,
/// unless the core has `missing_bytes`.
struct core_piece {
    uint64_t start, end; // multiples of 8
    const uint8_t *data; // perhaps not aligned
};

struct core_thread {
    int64_t id;
    const char *name; // NULL where the core does not say
    uint64_t stack_pointer, thread_pointer;
    struct lh_bytes registers, vector_registers;
};

/// A loaded ELF file whose headers are in the core.
struct core_module {
    const char *path;
    struct lh_bytes build_id;      // may be empty
    uint64_t bias;                 // from an ELF address to one in memory
    uint64_t start, end;           // of all its segments
    uint64_t data_start, data_end; // from its first writable segment to its last, with .bss
    uint64_t tls_bytes;            // of its thread-local variables, rounded up to their alignment
    bool is_program, is_relocatable;
};

/// Each array is in the order of addresses, with no overlaps; that of threads is the core's.
struct core {
    const struct core_region *regions;
    const struct core_piece *pieces;
    const struct core_module *modules;
    const struct core_thread *threads; // at least one
    size_t region_count, piece_count, module_count, thread_count;
    int64_t pid;
    const char *command;
    int signal;             // that it died of, or 0
    uint64_t missing_bytes; // of memory that was cut off, withheld or unreadable
    bool is_cut;            // the file ends early
    // Only leakhound's own cores have the rest.
    int64_t time_unix_ms, time_boot_ms; // 0 where unknown
    struct lh_bytes kernel_words;       // that the kernel holds for it: the data of its epoll sets
};

/// For a file that begins so: the program that unpacks it, or NULL if it is not compressed.
const char *core_compressor(struct lh_bytes start);

/// LH_UNSUPPORTED for another machine's, and LH_MALFORMED unless it has a thread.
LH_MUST_USE struct lh_error *core_read(struct lh_arena *arena, struct lh_bytes file,
                                       struct core *core);

/// Each gives NULL if none holds the address.
const struct core_region *core_region_at(const struct core *core, uint64_t address);
const struct core_module *core_module_at(const struct core *core, uint64_t address);

/// The first piece that ends above the address; the end of the array if there is none.
const struct core_piece *core_piece_from(const struct core *core, uint64_t address);

/// Gives zeros for what the core lacks, and then false.
bool core_copy(const struct core *core, uint64_t address, void *data, size_t len);

/// 0 if the core lacks it.
uint64_t core_word(const struct core *core, uint64_t address);
