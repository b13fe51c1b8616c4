// An ELF file opened with libelf.
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/buffer.h"

/// Zeroed, it is closed.
struct elf_image {
    Elf *elf;
    struct lh_buffer unpacked; // holds the file, if it came out of another
};

/// Refuses what is not a 64-bit little-endian ELF file, or has lost its section table.
/// After a failure the image is closed.
LH_MUST_USE struct lh_error *elf_image_open(int fd, struct elf_image *image);

/// Opens the MiniDebugInfo of `outer`, a compressed file of symbols. If there is none, `image`
/// stays closed.
LH_MUST_USE struct lh_error *elf_image_open_mini_debug(Elf *outer, struct elf_image *image);

void elf_image_close(struct elf_image *image);

/// The section of that name, if the file holds its contents; otherwise NULL.
Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);

/// Empty if it has none.
struct lh_bytes elf_build_id(Elf *elf);
