// The loaded ELF file that an address belongs to. Any thread; takes no lock and allocates nothing.
#pragma once

#include <elf.h>
#include <stdbool.h>

#include "base/bytes.h"

struct address_range {
    uintptr_t start;
    size_t bytes;
};

static inline bool address_range_holds(struct address_range range, uintptr_t address)
{
    return address - range.start < range.bytes;
}

/// Valid for as long as the file stays loaded.
struct image {
    uintptr_t bias;   // from an ELF address to one in memory
    const char *name; // as the loader has it; "" for the program
    const Elf64_Phdr *segments;
    size_t segment_count;
};

/// Tells one load of a library from whatever else may be loaded in its place.
struct image_seal {
    uintptr_t address; // some address in it
    uintptr_t id;      // where its build-id is; 0 if it has none, and cannot be checked
    uint64_t mark;     // differs from file to file, and is never 0
};

/// Call before anything below, while no library is being unloaded.
void image_start(void);

bool image_find(uintptr_t address, struct image *image);

/// What image_find does before glibc 2.35: follows the loader's list, checking each step.
bool image_find_in_list(uintptr_t address, struct image *image);

/// The segment that holds `address`; NULL or empty if none does.
const Elf64_Phdr *image_segment_header_at(const struct image *image, uintptr_t address);
struct address_range image_segment_at(const struct image *image, uintptr_t address);

/// From `address` to the end of the readable segment that holds it; empty if none does.
struct lh_bytes image_bytes_from(const struct image *image, uintptr_t address);

/// The .eh_frame_hdr section and a note such as NT_GNU_BUILD_ID; empty if absent.
struct lh_bytes image_unwind_index(const struct image *image);
struct lh_bytes image_gnu_note(const struct image *image, uint32_t type);

/// Whether it came with the program, and so can never be unloaded.
bool image_is_permanent(const struct image *image);

struct image_seal image_seal(const struct image *image, uintptr_t address);

/// All that is mapped of the library at `address`, found without reading any of it. Empty if there
/// is none, and before glibc 2.35.
struct address_range image_mapping_at(uintptr_t address);

/// The mark of a library whose build-id is at `id`, which must be in its first page.
uint64_t image_mark_at(uintptr_t id);

/// Whether the same file is in the same place. The seal must have an id, and its address must be
/// in a frame of this thread, so that what is there now stays meanwhile.
bool image_seal_holds(const struct image_seal *seal);
