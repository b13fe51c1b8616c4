#include "agent/core/header.h"

#include "agent/core/core.h"

const char *core_compressor(struct lh_bytes start)
{
    static const struct {
        const char *magic, *program;
    } formats[] = {{"\x28\xb5\x2f\xfd", "zstd"},
                   {"\x1f\x8b", "gzip"},
                   {"\xfd\x37\x7a\x58\x5a", "xz"},
                   {"\x04\x22\x4d\x18", "lz4"},
                   {"BZh", "bzip2"}};
    for (size_t i = 0; i < LH_COUNT(formats); i++)
        if (lh_bytes_start_with(start, formats[i].magic))
            return formats[i].program;
    return NULL;
}

/// The type and the machine are at the same place in every class of ELF file. 0 past the end.
static unsigned half_at(struct lh_bytes file, size_t offset)
{
    if (file.len < offset + 2)
        return 0;
    unsigned first = file.data[offset], second = file.data[offset + 1];
    return file.data[EI_DATA] == ELFDATA2MSB ? first << 8 | second : second << 8 | first;
}

static const char *name_of_machine(unsigned machine)
{
    switch (machine) {
    case EM_386:
    case EM_X86_64:
        return "x86";
    case EM_ARM:
    case EM_AARCH64:
        return "ARM";
    case EM_PPC:
    case EM_PPC64:
        return "PowerPC";
    case EM_RISCV:
        return "RISC-V";
    case EM_S390:
        return "s390";
    case EM_MIPS:
        return "MIPS";
    default:
        return "non-x86";
    }
}

static struct lh_error *check_is_elf(struct lh_bytes file)
{
    const char *compressor = core_compressor(file);
    if (!file.len)
        return lh_error_new(LH_MALFORMED, "it is empty");
    if (compressor)
        return lh_error_new(LH_UNSUPPORTED,
                            "it is compressed with %s; unpack it with '%s -d < FILE > UNPACKED'",
                            compressor, compressor);
    if (memcmp(file.data, ELFMAG, LH_MIN(file.len, SELFMAG)) != 0)
        return lh_error_new(LH_MALFORMED, "it is not a core: it does not begin as ELF files do");
    if (file.len < sizeof(Elf64_Ehdr))
        return lh_error_new(LH_MALFORMED, "it is cut short in its ELF header");
    return NULL;
}

static struct lh_error *check_kind(struct lh_bytes file)
{
    unsigned type = half_at(file, offsetof(Elf64_Ehdr, e_type));
    unsigned machine = half_at(file, offsetof(Elf64_Ehdr, e_machine));
    if (type == ET_EXEC || type == ET_DYN)
        return lh_error_new(LH_MALFORMED, "it is an executable or a library, not a core");
    if (type != ET_CORE)
        return lh_error_new(LH_MALFORMED, "it is an ELF file of type %u, not a core", type);
    uint8_t class = file.data[EI_CLASS], order = file.data[EI_DATA];
    if ((class != ELFCLASS32 && class != ELFCLASS64) ||
        (order != ELFDATA2LSB && order != ELFDATA2MSB))
        return lh_error_new(LH_MALFORMED, "its ELF header is damaged");
    if (class == ELFCLASS32 || order == ELFDATA2MSB || machine != EM_X86_64)
        return lh_error_new(LH_UNSUPPORTED,
                            "it is the core of a %d-bit %s%s process; only x86-64 cores are read",
                            class == ELFCLASS32 ? 32 : 64,
                            order == ELFDATA2MSB ? "big-endian " : "", name_of_machine(machine));
    if (file.data[EI_OSABI] != ELFOSABI_NONE && file.data[EI_OSABI] != ELFOSABI_LINUX)
        return lh_error_new(LH_UNSUPPORTED, "it is the core of a system other than Linux");
    return NULL;
}

struct lh_error *core_header_read(struct lh_bytes file, Elf64_Ehdr *header)
{
    LH_TRY(check_is_elf(file));
    LH_TRY(check_kind(file));
    memcpy(header, file.data, sizeof *header);
    if (header->e_phentsize != sizeof(Elf64_Phdr))
        return lh_error_new(LH_MALFORMED, "its program headers have the wrong size");
    return NULL;
}
