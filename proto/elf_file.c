#include "proto/elf_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum { MAX_SECTIONS = 1 << 17 };

struct lh_error *lh_elf_open(int fd, struct lh_elf_file *file)
{
    Elf64_Ehdr header = {0};
    ssize_t got = TEMP_FAILURE_RETRY(pread(fd, &header, sizeof header, 0));
    *file = (struct lh_elf_file){fd, header};
    if (got < 0)
        return lh_error_errno(errno, "cannot read");
    const unsigned char *ident = file->header.e_ident;
    if (memcmp(ident, ELFMAG, SELFMAG) != 0)
        return lh_error_new(LH_MALFORMED, "not an ELF file");
    if ((size_t)got < sizeof file->header)
        return lh_error_new(LH_MALFORMED, "the ELF header is cut short");
    if (ident[EI_CLASS] != ELFCLASS64 || ident[EI_DATA] != ELFDATA2LSB)
        return lh_error_new(LH_UNSUPPORTED, "only 64-bit little-endian ELF files are supported");
    return NULL;
}

struct lh_error *lh_elf_read_section(const struct lh_elf_file *file, uint64_t index,
                                     Elf64_Shdr *section)
{
    uint64_t offset = file->header.e_shoff + index * sizeof *section;
    return lh_error_wrap(lh_read_at(file->fd, offset, section, sizeof *section),
                         "reading the ELF section table");
}

struct lh_error *lh_elf_count_sections(const struct lh_elf_file *file, uint64_t *count)
{
    *count = 0;
    if (!file->header.e_shoff)
        return NULL;
    if (file->header.e_shentsize != sizeof(Elf64_Shdr))
        return lh_error_new(LH_MALFORMED, "ELF section headers have the wrong size");
    // A count that the header has no room for is in the first section.
    Elf64_Shdr first;
    LH_TRY(lh_elf_read_section(file, 0, &first));
    if (!file->header.e_shnum && first.sh_size > MAX_SECTIONS)
        return lh_error_new(LH_LIMIT, "the ELF file has more than %d sections", MAX_SECTIONS);
    *count = file->header.e_shnum ? file->header.e_shnum : first.sh_size;
    return NULL;
}
