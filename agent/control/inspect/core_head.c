#include "agent/control/inspect/core_head.h"

#include <cpuid.h>
#include <fcntl.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "agent/control/inspect/epoll_words.h"
#include "agent/core/own_note.h"
#include "base/clock.h"
#include "base/file.h"

enum {
    NOTE_ALIGNMENT = 4,
    MOST_REGISTER_BYTES = 32 * LH_KIB,
    MOST_AUXV_BYTES = 4 * LH_KIB,
    USUAL_PATH_BYTES = 96,
};

static void add_zeros(struct lh_buffer *out, size_t len)
{
    uint8_t *zeros = len ? lh_buffer_extend(out, len) : NULL;
    if (zeros)
        memset(zeros, 0, len);
}

static void overwrite(struct lh_buffer *out, size_t offset, const void *data, size_t len)
{
    if (!out->failed)
        memcpy(out->data + offset, data, len);
}

/// `len` bytes must follow. Each note pads the one before it.
static void begin_note(struct lh_buffer *out, const char *name, uint32_t type, size_t len)
{
    Elf64_Nhdr header = {(uint32_t)strlen(name) + 1, (uint32_t)len, type};
    add_zeros(out, -out->len % NOTE_ALIGNMENT);
    lh_buffer_append(out, &header, sizeof header);
    lh_buffer_append(out, name, header.n_namesz);
    add_zeros(out, -out->len % NOTE_ALIGNMENT);
}

static void add_note(struct lh_buffer *out, const char *name, uint32_t type, const void *data,
                     size_t len)
{
    begin_note(out, name, type, len);
    lh_buffer_append(out, data, len);
}

static void add_status(struct lh_buffer *out, const struct frozen_thread *thread)
{
    struct elf_prstatus status;
    memset(&status, 0, sizeof status);
    status.pr_pid = thread->facts.inner_tid;
    status.pr_fpvalid = 1;
    memcpy(status.pr_reg, &thread->tracee.state, sizeof status.pr_reg);
    add_note(out, "CORE", NT_PRSTATUS, &status, sizeof status);
}

/// A processor may lack the set.
static void add_registers(struct lh_buffer *out, pid_t tid, const char *name, uint32_t type)
{
    uint64_t words[MOST_REGISTER_BYTES / sizeof(uint64_t)];
    struct iovec place = {words, sizeof words};
    if (ptrace(PTRACE_GETREGSET, tid, (void *)(uintptr_t)type, &place) == 0)
        add_note(out, name, type, words, place.iov_len);
}

static size_t read_start(pid_t tid, const char *name, void *data, size_t size)
{
    LH_AUTO(lh_close) int fd = open(proc_path(tid, name).text, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, data, size);
    return got < 0 ? 0 : (size_t)got;
}

static struct lh_error *add_process(struct lh_buffer *out, pid_t pid, pid_t tid)
{
    struct proc_status status;
    if (!proc_try_status(pid, &status))
        return threads_ended();
    struct elf_prpsinfo info;
    memset(&info, 0, sizeof info);
    info.pr_sname = 'R';
    info.pr_uid = status.user.uid;
    info.pr_pid = status.inner_pid ? (pid_t)status.inner_pid : pid;
    size_t len = read_start(pid, "comm", info.pr_fname, sizeof info.pr_fname);
    info.pr_fname[len - (len > 0)] = '\0';
    len = read_start(tid, "cmdline", info.pr_psargs, sizeof info.pr_psargs - 1);
    for (size_t i = 0; i + 1 < len; i++)
        if (!info.pr_psargs[i])
            info.pr_psargs[i] = ' ';
    add_note(out, "CORE", NT_PRPSINFO, &info, sizeof info);
    uint8_t auxv[MOST_AUXV_BYTES];
    add_note(out, "CORE", NT_AUXV, auxv, read_start(tid, "auxv", auxv, sizeof auxv));
    return NULL;
}

static void add_files(struct lh_buffer *out, const region_list *regions)
{
    const struct region *end = regions->items + regions->count;
    uint64_t header[] = {0, ARCH_PAGE_BYTES};
    size_t len = sizeof header;
    for (const struct region *region = regions->items; region < end; region++)
        if (region->path) {
            header[0]++;
            len += 3 * sizeof(uint64_t) + strlen(region->path) + 1;
        }
    begin_note(out, "CORE", NT_FILE, len);
    lh_buffer_append(out, header, sizeof header);
    for (const struct region *region = regions->items; region < end; region++) {
        uint64_t entry[] = {region->span.start, region->span.end,
                            region->file_offset / ARCH_PAGE_BYTES};
        if (region->path)
            lh_buffer_append(out, entry, sizeof entry);
    }
    for (const struct region *region = regions->items; region < end; region++)
        if (region->path)
            lh_buffer_append(out, region->path, strlen(region->path) + 1);
}

static struct lh_error *add_own_note(struct lh_arena *arena, const struct freeze *freeze,
                                     struct core_head *head)
{
    word_list words;
    LH_TRY(epoll_words_read(arena, freeze->threads.items[0].facts.tid, &words));
    struct own_note_header header = {.version = OWN_NOTE_VERSION,
                                     .header_bytes = sizeof header,
                                     .time_unix_ms = lh_now_unix_ms(),
                                     .time_boot_ms = lh_now_boot_ms(),
                                     .thread_count = (uint32_t)freeze->threads.count,
                                     .kernel_word_count = (uint32_t)words.count};
    struct lh_buffer *out = &head->bytes;
    size_t word_bytes = words.count * sizeof *words.items;
    begin_note(out, OWN_NOTE_NAME, OWN_NOTE_TYPE,
               sizeof header + header.thread_count * sizeof(struct own_note_thread) + word_bytes);
    head->own_note_offset = out->len;
    lh_buffer_append(out, &header, sizeof header);
    for (size_t i = 0; i < freeze->threads.count; i++) {
        const struct thread *facts = &freeze->threads.items[i].facts;
        struct own_note_thread thread = {.id = facts->inner_tid};
        memcpy(thread.name, facts->name, strnlen(facts->name, sizeof thread.name - 1));
        lh_buffer_append(out, &thread, sizeof thread);
    }
    if (word_bytes)
        lh_buffer_append(out, words.items, word_bytes);
    return NULL;
}

/// Where the count does not fit the file's header, that of a section has it.
static void add_file_header(struct lh_buffer *out, size_t segment_count)
{
    bool is_extended = segment_count >= PN_XNUM;
    Elf64_Shdr section = {.sh_size = 1, .sh_info = (uint32_t)segment_count};
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header + (is_extended ? sizeof section : 0),
        .e_shoff = is_extended ? sizeof header : 0,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = is_extended ? PN_XNUM : (uint16_t)segment_count,
        .e_shentsize = is_extended ? sizeof section : 0,
        .e_shnum = is_extended};
    lh_buffer_append(out, &header, sizeof header);
    if (is_extended)
        lh_buffer_append(out, &section, sizeof section);
}

struct lh_error *core_head_make(struct lh_arena *arena, pid_t pid, const struct freeze *freeze,
                                const struct layout *layout, struct core_head *head)
{
    struct lh_buffer *out = &head->bytes;
    add_file_header(out, 1 + layout->segments.count);
    size_t table_offset = out->len;
    add_zeros(out, (1 + layout->segments.count) * sizeof(Elf64_Phdr));
    Elf64_Phdr notes = {.p_type = PT_NOTE, .p_offset = out->len, .p_align = NOTE_ALIGNMENT};
    for (size_t i = 0; i < freeze->threads.count; i++) {
        const struct frozen_thread *thread = &freeze->threads.items[i];
        add_status(out, thread);
        if (!i) {
            LH_TRY(add_process(out, pid, thread->facts.tid));
            add_files(out, &layout->regions);
        }
        add_registers(out, thread->facts.tid, "CORE", NT_FPREGSET);
        add_registers(out, thread->facts.tid, "LINUX", NT_X86_XSTATE);
    }
    LH_TRY(add_own_note(arena, freeze, head));
    notes.p_filesz = out->len - notes.p_offset;
    add_zeros(out, -out->len % ARCH_PAGE_BYTES);
    overwrite(out, table_offset, &notes, sizeof notes);
    for (size_t i = 0; i < layout->segments.count; i++) {
        Elf64_Phdr segment = layout->segments.items[i];
        segment.p_offset += out->len;
        overwrite(out, table_offset + (1 + i) * sizeof segment, &segment, sizeof segment);
    }
    return lh_buffer_error(out);
}

void core_head_set_missing(struct core_head *head, uint64_t missing_bytes)
{
    overwrite(&head->bytes, head->own_note_offset + offsetof(struct own_note_header, missing_bytes),
              &missing_bytes, sizeof missing_bytes);
}

uint64_t core_head_expected_bytes(const struct layout *layout, size_t threads, size_t epoll_words)
{
    enum { XSAVE_LEAF = 0xd, OTHER_NOTES_BYTES = LH_KIB };
    unsigned xsave_bytes = 0, unused;
    __get_cpuid_count(XSAVE_LEAF, 0, &unused, &xsave_bytes, &unused, &unused);
    return layout->segments.count * sizeof(Elf64_Phdr) + layout->regions.count * USUAL_PATH_BYTES +
           threads * (xsave_bytes + OTHER_NOTES_BYTES) + epoll_words * sizeof(uint64_t);
}

void core_head_deinit(struct core_head *head)
{
    lh_buffer_deinit(&head->bytes);
}
