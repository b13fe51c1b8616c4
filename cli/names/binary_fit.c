#include "cli/names/binary_fit.h"

#include <unistd.h>

enum {
    LEAST_PAGE_BYTES = 4096,
    LONGEST_CALL = 7, // without its prefixes
    /// Signal handlers and coroutines return to code that never called them.
    CALLS_FOR_A_STRAY = 20,
};

static bool is_code(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_flags & PF_X;
}

/// A debug file keeps a segment's address and size, but neither its bytes nor their offset.
static bool address_by_size(const Elf64_Phdr *segment, const struct mapped_call *call,
                            uint64_t *address)
{
    const struct mapped_code *code = call->code;
    uint64_t padding = (segment->p_vaddr - code->start) % LEAST_PAGE_BYTES;
    *address = segment->p_vaddr - padding + (call->address - code->start);
    return code->end - code->start - padding - segment->p_memsz < LEAST_PAGE_BYTES &&
           *address - segment->p_vaddr < segment->p_memsz;
}

bool binary_address_of(const struct lh_segments *segments, const struct mapped_call *call,
                       uint64_t *address)
{
    *address = call->frames->frames->offset;
    if (call->code->file->bias_is_known)
        return true;
    uint64_t offset = call->address - call->code->start + call->code->file_offset;
    for (const Elf64_Phdr *each = segments->items; each < segments->items + segments->count;
         each++) {
        if (!is_code(each))
            continue;
        if (each->p_filesz < each->p_memsz && address_by_size(each, call, address))
            return true;
        *address = each->p_vaddr + (offset - each->p_offset);
        if (each->p_filesz == each->p_memsz && offset - each->p_offset < each->p_filesz)
            return true;
    }
    return false;
}

static bool has_extent(const struct lh_segments *segments, const struct mapped_file *file)
{
    static const uint64_t page_sizes[] = {1, LEAST_PAGE_BYTES, 16 * LH_KIB, 64 * LH_KIB};
    uint64_t from = UINT64_MAX, to = 0;
    for (const Elf64_Phdr *each = segments->items; each < segments->items + segments->count; each++)
        if (is_code(each)) {
            from = LH_MIN(from, each->p_offset);
            to = LH_MAX(to, each->p_offset + each->p_filesz);
        }
    for (size_t i = 0; i < LH_COUNT(page_sizes); i++)
        if (from - file->code_from < page_sizes[i] && file->code_to - to < page_sizes[i])
            return true;
    return false;
}

/// The length of the instruction FF /2, by the two bytes after FF; 0 if it is another.
static size_t indirect_call_bytes(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    if ((modrm >> 3 & 7) != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool has_sib = base == 4, is_absolute = mode == 0 && (has_sib ? sib & 7 : base) == 5;
    return 2 + has_sib + (mode == 2 || is_absolute ? 4 : mode);
}

static bool ends_in_x86_call(const uint8_t code[LONGEST_CALL])
{
    enum { DIRECT = 0xe8, DIRECT_BYTES = 5, INDIRECT = 0xff };
    for (size_t len = 2; len <= LONGEST_CALL; len++) {
        const uint8_t *start = code + LONGEST_CALL - len;
        if (*start == INDIRECT && indirect_call_bytes(start[1], len > 2 ? start[2] : 0) == len)
            return true;
    }
    return code[LONGEST_CALL - DIRECT_BYTES] == DIRECT;
}

/// BL, or BLR with or without a signed pointer.
static bool ends_in_arm_call(const uint8_t code[LONGEST_CALL])
{
    uint32_t word;
    memcpy(&word, code + LONGEST_CALL - sizeof word, sizeof word);
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

static bool has_call(int fd, const struct lh_segments *segments, const struct mapped_call *call)
{
    uint64_t address, from = UINT64_MAX;
    uint8_t code[LONGEST_CALL];
    if (!binary_address_of(segments, call, &address))
        return false;
    for (const Elf64_Phdr *each = segments->items; each < segments->items + segments->count; each++)
        if (is_code(each) && address - each->p_vaddr < each->p_filesz)
            from = each->p_offset + (address - each->p_vaddr) + 1 - sizeof code;
    if (from > INT64_MAX || pread(fd, code, sizeof code, (off_t)from) != sizeof code)
        return false;
    return segments->header.e_machine == EM_X86_64 ? ends_in_x86_call(code)
                                                   : ends_in_arm_call(code);
}

const char *binary_misfit(int fd, const struct mapped_file *file)
{
    struct lh_segments segments;
    uint16_t machine = lh_executable_segments(fd, &segments) ? segments.header.e_machine : EM_NONE;
    if (machine != EM_X86_64 && machine != EM_AARCH64)
        return "it is no program or library for x86-64 or ARM64";
    // What `export` writes has ELF addresses, in a mapping with no end.
    if (file->code_to != UINT64_MAX && !has_extent(&segments, file))
        return "its code has another size";
    size_t strays = 0;
    for (size_t i = 0; i < file->calls.count; i++)
        strays += !has_call(fd, &segments, &file->calls.items[i]);
    bool has_many = strays > (file->calls.count + CALLS_FOR_A_STRAY / 2) / CALLS_FOR_A_STRAY;
    return has_many ? "it has no calls where the stacks have them" : NULL;
}
