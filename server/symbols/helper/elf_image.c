#include "server/symbols/helper/elf_image.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>

enum { MAX_MINI_DEBUG_MIB = 256 };

static struct lh_error *check_elf(Elf *elf)
{
    GElf_Ehdr header;
    size_t section_count;
    if (elf && elf_kind(elf) != ELF_K_ELF)
        return lh_error_new(LH_MALFORMED, "not an ELF file");
    if (!elf || !gelf_getehdr(elf, &header) || elf_getshdrnum(elf, &section_count))
        return lh_error_new(LH_MALFORMED, "not a sound ELF file: %s", elf_errmsg(-1));
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return lh_error_new(LH_UNSUPPORTED, "only 64-bit little-endian ELF files are supported");
    if (header.e_shoff && !section_count)
        return lh_error_new(LH_MALFORMED, "the ELF file is cut short before its section table");
    return NULL;
}

static struct lh_error *close_on_error(struct elf_image *image, struct lh_error *err)
{
    if (err)
        elf_image_close(image);
    return err;
}

struct lh_error *elf_image_open(int fd, struct elf_image *image)
{
    elf_version(EV_CURRENT);
    image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    return close_on_error(image, check_elf(image->elf));
}

static struct lh_error *unpack_xz(const Elf_Data *packed, struct lh_buffer *out)
{
    LH_AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_MIB * LH_MIB, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (status == LZMA_OK) {
        if (out->len >= MAX_MINI_DEBUG_MIB * LH_MIB)
            return lh_error_new(LH_LIMIT, "it unpacks to more than %d MiB", MAX_MINI_DEBUG_MIB);
        stream.avail_out = LH_MIB;
        stream.next_out = lh_buffer_extend(out, stream.avail_out);
        LH_TRY_ALLOC(stream.next_out);
        status = lzma_code(&stream, LZMA_FINISH);
        lh_buffer_truncate(out, stream.total_out);
    }
    return status == LZMA_STREAM_END ? NULL : lh_error_new(LH_MALFORMED, "it is not valid xz data");
}

struct lh_error *elf_image_open_mini_debug(Elf *outer, struct elf_image *image)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_section_named(outer, ".gnu_debugdata", &header);
    if (!section)
        return NULL;
    Elf_Data *packed = elf_rawdata(section, NULL);
    if (!packed)
        return lh_error_new(LH_MALFORMED, "%s", elf_errmsg(-1));
    LH_TRY(close_on_error(image, unpack_xz(packed, &image->unpacked)));
    image->elf = elf_memory((char *)image->unpacked.data, image->unpacked.len);
    return close_on_error(image, check_elf(image->elf));
}

void elf_image_close(struct elf_image *image)
{
    elf_end(image->elf);
    image->elf = NULL;
    lh_buffer_deinit(&image->unpacked);
}

Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
            continue;
        const char *own_name = elf_strptr(elf, names, header->sh_name);
        if (own_name && strcmp(own_name, name) == 0)
            return section;
    }
    return NULL;
}

struct lh_bytes elf_build_id(Elf *elf)
{
    const void *id;
    ssize_t len = dwelf_elf_gnu_build_id(elf, &id);
    return len > 0 ? (struct lh_bytes){id, (size_t)len} : (struct lh_bytes){0};
}
