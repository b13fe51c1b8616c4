#include "server/symbols/helper/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/reader.h"
#include "server/symbols/helper/elf_image.h"

enum { FORMAT_MASK = 0x0f, BASE_MASK = 0x70 };

struct eh_frame {
    const unsigned char *ident;
    Elf_Data *data;
    uint64_t address;
};

static uint64_t read_encoded(struct lh_reader *in, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_udata4:
        return lh_read_u32le(in);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)lh_read_u32le(in);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return lh_read_u64le(in);
    default:
        in->failed = true;
        return 0;
    }
}

/// How the functions that share this CIE write their addresses; DW_EH_PE_omit if that is unknown.
static uint8_t address_encoding(const struct eh_frame *frame, Dwarf_Off cie_offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    if (dwarf_next_cfi(frame->ident, frame->data, true, cie_offset, &next, &entry) ||
        !dwarf_cfi_cie_p(&entry))
        return DW_EH_PE_omit;
    struct lh_reader in = lh_reader_of(
        (struct lh_bytes){entry.cie.augmentation_data, entry.cie.augmentation_data_size});
    for (const char *letter = entry.cie.augmentation; *letter; letter++) {
        if (*letter == 'P')
            read_encoded(&in, lh_read_u8(&in));
        if (*letter == 'L')
            lh_read_u8(&in);
        if (*letter == 'R') {
            uint8_t encoding = lh_read_u8(&in);
            return in.failed ? DW_EH_PE_omit : encoding;
        }
    }
    return DW_EH_PE_absptr;
}

static bool read_extent(const struct eh_frame *frame, const Dwarf_FDE *fde, struct range *extent)
{
    uint8_t encoding = address_encoding(frame, fde->CIE_pointer);
    struct lh_reader in =
        lh_reader_of((struct lh_bytes){fde->start, (size_t)(fde->end - fde->start)});
    extent->start = read_encoded(&in, encoding);
    if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
        extent->start += frame->address + (size_t)(fde->start - (uint8_t *)frame->data->d_buf);
    else if (encoding & BASE_MASK)
        return false;
    extent->end = extent->start + read_encoded(&in, encoding);
    return !in.failed;
}

struct lh_error *unwind_table_add(struct lh_arena *arena, range_index *table, Elf *elf)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_section_named(elf, ".eh_frame", &header);
    if (!section || !header.sh_size)
        return NULL;
    struct eh_frame frame = {(const unsigned char *)elf_getident(elf, NULL),
                             elf_rawdata(section, NULL), header.sh_addr};
    int status = frame.data ? 0 : -1;
    for (Dwarf_Off offset = 0; status == 0;) {
        Dwarf_CFI_Entry entry;
        struct range extent;
        status = dwarf_next_cfi(frame.ident, frame.data, true, offset, &offset, &entry);
        if (status == 0 && !dwarf_cfi_cie_p(&entry) && read_extent(&frame, &entry.fde, &extent))
            LH_TRY_ALLOC(range_index_add(arena, table, extent.start, extent.end, NULL));
    }
    return status < 0 ? lh_error_new(LH_MALFORMED, ".eh_frame is damaged") : NULL;
}
