#include "tests/support/core_builder.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/procfs.h>
#include <sys/reg.h>

static void require(bool condition)
{
    if (!condition)
        abort();
}

void core_builder_deinit(struct core_builder *builder)
{
    lh_buffer_deinit(&builder->notes);
    lh_arena_deinit(&builder->arena);
}

static uint64_t stored_bytes(const struct built_mapping *mapping)
{
    return mapping->rights ? mapping->bytes - mapping->absent_bytes : 0;
}

uint8_t *core_builder_map(struct core_builder *builder, struct built_mapping mapping)
{
    mapping.contents = LH_NEW(&builder->arena, uint8_t, stored_bytes(&mapping));
    require(mapping.contents && LH_PUSH(&builder->arena, &builder->mappings, mapping));
    return mapping.contents;
}

void core_builder_put(struct core_builder *builder, uint64_t address, uint64_t word)
{
    for (size_t i = 0; i < builder->mappings.count; i++) {
        const struct built_mapping *mapping = &builder->mappings.items[i];
        if (address >= mapping->start &&
            address - mapping->start + sizeof word <= stored_bytes(mapping)) {
            memcpy(mapping->contents + (address - mapping->start), &word, sizeof word);
            return;
        }
    }
    abort();
}

static void append_padded(struct lh_buffer *out, const void *data, size_t len)
{
    lh_buffer_append(out, data, len);
    lh_buffer_append(out, "\0\0\0", -len % 4);
}

static void append_note(struct lh_buffer *out, const char *owner, uint32_t type,
                        const void *contents, size_t len)
{
    Elf64_Nhdr header = {(uint32_t)strlen(owner) + 1, (uint32_t)len, type};
    lh_buffer_append(out, &header, sizeof header);
    append_padded(out, owner, header.n_namesz);
    append_padded(out, contents, len);
    require(!out->failed);
}

void core_builder_note(struct core_builder *builder, const char *owner, uint32_t type,
                       const void *contents, size_t len)
{
    append_note(&builder->notes, owner, type, contents, len);
}

void core_builder_thread(struct core_builder *builder, struct built_thread thread)
{
    struct elf_prstatus status = {.pr_cursig = thread.signal, .pr_pid = thread.id};
    status.pr_reg[RSP] = thread.stack_pointer;
    status.pr_reg[FS_BASE] = thread.thread_pointer;
    status.pr_reg[RAX] = thread.rax;
    core_builder_note(builder, "CORE", NT_PRSTATUS, &status, sizeof status);
}

static Elf64_Ehdr elf_header(uint16_t type, size_t segment_count)
{
    return (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = type,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof(Elf64_Ehdr),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = (uint16_t)segment_count};
}

static Elf64_Phdr module_segment(uint32_t type, uint32_t flags, uint64_t at, uint64_t bytes)
{
    return (Elf64_Phdr){type, flags, at, at, at, bytes, bytes, type == PT_TLS ? 16 : 4};
}

static void write_headers(const struct built_module *module, uint8_t *page)
{
    enum { NOTES_AT = 1024 };
    LH_AUTO(lh_buffer_deinit) struct lh_buffer notes = {0};
    if (module->build_id) {
        append_note(&notes, ELF_NOTE_GNU, NT_GNU_BUILD_ID, module->build_id,
                    strlen(module->build_id));
        memcpy(page + NOTES_AT, notes.data, notes.len);
    }
    Elf64_Phdr segments[] = {
        module_segment(PT_LOAD, PF_R, 0, BUILT_PAGE_BYTES),
        module_segment(PT_LOAD, PF_R | PF_X, BUILT_CODE_AT, BUILT_PAGE_BYTES),
        module_segment(PT_LOAD, PF_R | PF_W, BUILT_DATA_AT, module->data_bytes),
        module_segment(PT_NOTE, PF_R, NOTES_AT, notes.len),
        module_segment(PT_TLS, PF_R, BUILT_DATA_AT, module->tls_bytes),
    };
    Elf64_Ehdr header = elf_header(ET_DYN, LH_COUNT(segments));
    memcpy(page, &header, sizeof header);
    memcpy(page + sizeof header, segments, sizeof segments);
}

uint8_t *core_builder_load(struct core_builder *builder, struct built_module module)
{
    module.data_bytes = module.data_bytes ?: BUILT_PAGE_BYTES;
    struct built_mapping part = {
        .start = module.start, .bytes = BUILT_PAGE_BYTES, .rights = "r", .path = module.path};
    write_headers(&module, core_builder_map(builder, part));
    if (module.is_program) {
        uint64_t vector[] = {AT_PHDR, module.start + sizeof(Elf64_Ehdr), AT_NULL, 0};
        core_builder_note(builder, "CORE", NT_AUXV, vector, sizeof vector);
    }
    part.start = module.start + (part.file_offset = BUILT_CODE_AT);
    part.rights = module.omits_code ? NULL : "rx";
    part.absent_bytes = part.bytes;
    core_builder_map(builder, part);
    part.start = module.start + (part.file_offset = BUILT_DATA_AT);
    part.rights = "rw";
    part.bytes = module.data_bytes;
    part.absent_bytes = 0;
    return core_builder_map(builder, part);
}

static void note_files(struct core_builder *builder)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer list = {0};
    LH_AUTO(lh_buffer_deinit) struct lh_buffer paths = {0};
    uint64_t heading[] = {0, BUILT_PAGE_BYTES};
    lh_buffer_append(&list, heading, sizeof heading);
    for (size_t i = 0; i < builder->mappings.count; i++) {
        const struct built_mapping *mapping = &builder->mappings.items[i];
        uint64_t entry[] = {mapping->start, mapping->start + mapping->bytes,
                            mapping->file_offset / BUILT_PAGE_BYTES};
        if (!mapping->path)
            continue;
        heading[0]++;
        lh_buffer_append(&list, entry, sizeof entry);
        lh_buffer_append(&paths, mapping->path, strlen(mapping->path) + 1);
    }
    if (!heading[0])
        return;
    lh_buffer_append(&list, paths.data, paths.len);
    require(!list.failed && !paths.failed);
    memcpy(list.data, heading, sizeof heading);
    core_builder_note(builder, "CORE", NT_FILE, list.data, list.len);
}

static void note_process(struct core_builder *builder)
{
    struct elf_prpsinfo process = {.pr_pid = builder->pid};
    snprintf(process.pr_fname, sizeof process.pr_fname, "%s", builder->command ?: "");
    core_builder_note(builder, "CORE", NT_PRPSINFO, &process, sizeof process);
}

static uint32_t flags_of(const char *rights)
{
    return (strchr(rights, 'r') ? PF_R : 0) | (strchr(rights, 'w') ? PF_W : 0) |
           (strchr(rights, 'x') ? PF_X : 0);
}

static void write_segment(uint8_t *file, size_t index, Elf64_Phdr segment, const void *contents)
{
    memcpy(file + sizeof(Elf64_Ehdr) + index * sizeof segment, &segment, sizeof segment);
    if (segment.p_filesz)
        memcpy(file + segment.p_offset, contents, segment.p_filesz);
}

struct lh_bytes core_builder_finish(struct core_builder *builder)
{
    if (builder->pid)
        note_process(builder);
    note_files(builder);
    size_t count = 1, memory_bytes = 0, note_bytes = builder->notes.len;
    for (size_t i = 0; i < builder->mappings.count; i++) {
        count += builder->mappings.items[i].rights != NULL;
        memory_bytes += stored_bytes(&builder->mappings.items[i]);
    }
    size_t table_end = sizeof(Elf64_Ehdr) + count * sizeof(Elf64_Phdr);
    size_t len = table_end + note_bytes + memory_bytes;
    uint8_t *file = LH_NEW(&builder->arena, uint8_t, len + sizeof(Elf64_Shdr));
    require(file);
    Elf64_Ehdr header = elf_header(ET_CORE, builder->has_long_count ? PN_XNUM : count);
    if (builder->has_long_count) {
        header.e_shoff = len;
        header.e_shnum = 1;
        header.e_shentsize = sizeof(Elf64_Shdr);
        memcpy(file + len, &(Elf64_Shdr){.sh_info = (uint32_t)count}, sizeof(Elf64_Shdr));
        len += sizeof(Elf64_Shdr);
    }
    memcpy(file, &header, sizeof header);

    size_t notes_at = table_end + (builder->has_notes_last ? memory_bytes : 0);
    size_t at = table_end + (builder->has_notes_last ? 0 : note_bytes), written = 1;
    write_segment(file, 0, (Elf64_Phdr){PT_NOTE, .p_offset = notes_at, .p_filesz = note_bytes},
                  builder->notes.data);
    for (size_t i = 0; i < builder->mappings.count; i++) {
        const struct built_mapping *mapping = &builder->mappings.items[i];
        if (!mapping->rights)
            continue;
        Elf64_Phdr load = {.p_type = PT_LOAD,
                           .p_flags = flags_of(mapping->rights),
                           .p_offset = at,
                           .p_vaddr = mapping->start,
                           .p_filesz = stored_bytes(mapping),
                           .p_memsz = mapping->bytes};
        write_segment(file, written++, load, mapping->contents);
        at += load.p_filesz;
    }
    return (struct lh_bytes){file, len};
}
