// The notes of an ELF file or core, from bytes that are not trusted.
#pragma once

#include <elf.h>

#include "base/reader.h"

struct lh_elf_note {
    uint32_t type;
    struct lh_bytes owner, contents;
};

/// `alignment` is that of the segment or section. False at the end, or, with the reader failed, at
/// a note that runs past it.
static inline bool lh_elf_note_next(struct lh_reader *in, uint64_t alignment,
                                    struct lh_elf_note *note)
{
    if (!lh_reader_left(in))
        return false;
    size_t padding_mask = alignment == 8 ? 7 : 3;
    Elf64_Nhdr header;
    lh_read_into(in, &header, sizeof header);
    note->type = header.n_type;
    note->owner = lh_read_bytes(in, header.n_namesz);
    lh_read_bytes(in, -in->offset & padding_mask);
    note->contents = lh_read_bytes(in, header.n_descsz);
    lh_read_bytes(in, LH_MIN(-in->offset & padding_mask, lh_reader_left(in)));
    return !in->failed;
}

static inline bool lh_elf_note_is_of(const struct lh_elf_note *note, const char *owner)
{
    return note->owner.len == strlen(owner) + 1 &&
           memcmp(note->owner.data, owner, note->owner.len) == 0;
}

/// Empty if the notes have none.
static inline struct lh_bytes lh_elf_build_id(struct lh_bytes notes, uint64_t alignment)
{
    struct lh_reader in = lh_reader_of(notes);
    for (struct lh_elf_note note; lh_elf_note_next(&in, alignment, &note);)
        if (note.type == NT_GNU_BUILD_ID && note.contents.len &&
            lh_elf_note_is_of(&note, ELF_NOTE_GNU))
            return note.contents;
    return (struct lh_bytes){0};
}
