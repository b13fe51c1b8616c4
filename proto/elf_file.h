// The header and section table of an ELF file that is not trusted. Tables are read an entry at a
// time, so no count in the file decides an allocation.
#pragma once

#include <elf.h>

#include "base/error.h"

struct lh_elf_file {
    int fd; // borrowed
    Elf64_Ehdr header;
};

/// LH_MALFORMED if it is no ELF, and LH_UNSUPPORTED unless it is 64-bit and little-endian.
LH_MUST_USE struct lh_error *lh_elf_open(int fd, struct lh_elf_file *file);

LH_MUST_USE struct lh_error *lh_elf_count_sections(const struct lh_elf_file *file, uint64_t *count);
LH_MUST_USE struct lh_error *lh_elf_read_section(const struct lh_elf_file *file, uint64_t index,
                                                 Elf64_Shdr *section);
