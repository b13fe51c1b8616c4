#include "agent/core/notes.h"

#include <inttypes.h>
#include <signal.h>

#include "agent/collect/proc/procfs.h"
#include "agent/core/own_note.h"
#include "agent/core/ranges.h"
#include "base/calendar.h"
#include "base/map.h"
#include "base/text.h"
#include "proto/elf_note.h"
#include "proto/snapshot.h"
#include "proto/stack.h"

/// Places in the kernel's elf_prstatus, user_regs_struct and elf_prpsinfo on x86-64.
enum {
    STATUS_SIGNAL_AT = 12,
    STATUS_ID_AT = 32,
    STATUS_REGISTERS_AT = 112,
    REGISTERS_BYTES = 27 * 8,
    STACK_POINTER_AT = 19 * 8,
    THREAD_POINTER_AT = 21 * 8,
    PROCESS_ID_AT = 24,
    PROCESS_NAME_AT = 40,
    PROCESS_NAME_BYTES = 16,
};

enum { NOTE_ALIGNMENT = 4, FILE_ENTRY_BYTES = 3 * 8 };

struct reading {
    struct lh_arena *arena;
    struct core_notes *notes;
    struct core *core;
    LH_VECTOR(struct core_thread) threads;
    struct lh_map thread_names;
};

static void reading_deinit(struct reading *reading)
{
    lh_map_deinit(&reading->thread_names);
}

static struct lh_reader *skip_to(struct lh_reader *in, size_t offset)
{
    lh_read_bytes(in, offset - in->offset);
    return in;
}

static char *clean_text(struct lh_arena *arena, struct lh_bytes padded)
{
    const char *text = padded.len ? (const char *)padded.data : "";
    char *copy = lh_arena_copy(arena, text, strnlen(text, padded.len));
    lh_text_clean(copy);
    return copy;
}

/// gdb records the signal with which it stopped the process, which did not die of it.
static void take_signal(struct core *core, uint32_t number)
{
    static const uint32_t dumping[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                       SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
    for (size_t i = 0; !core->signal && i < LH_COUNT(dumping); i++)
        if (number == dumping[i])
            core->signal = (int)number;
}

static struct lh_error *read_thread(struct reading *reading, struct lh_reader *in)
{
    take_signal(reading->core, (uint16_t)lh_read_u32le(skip_to(in, STATUS_SIGNAL_AT)));
    struct core_thread thread = {.id = lh_read_u32le(skip_to(in, STATUS_ID_AT))};
    thread.registers = lh_read_bytes(skip_to(in, STATUS_REGISTERS_AT), REGISTERS_BYTES);
    struct lh_reader registers = lh_reader_of(thread.registers);
    thread.stack_pointer = lh_read_u64le(skip_to(&registers, STACK_POINTER_AT));
    thread.thread_pointer = lh_read_u64le(skip_to(&registers, THREAD_POINTER_AT));
    LH_TRY_ALLOC(LH_PUSH(reading->arena, &reading->threads, thread));
    return NULL;
}

/// They follow their thread's note. The extended state begins with all that the older note has.
static struct lh_error *read_vectors(struct reading *reading, struct lh_reader *in)
{
    if (!reading->threads.count)
        return lh_error_new(LH_MALFORMED, "it comes before any thread");
    struct core_thread *thread = &reading->threads.items[reading->threads.count - 1];
    if (in->bytes.len > thread->vector_registers.len)
        thread->vector_registers = in->bytes;
    return NULL;
}

static struct lh_error *read_process(struct reading *reading, struct lh_reader *in)
{
    reading->core->pid = lh_read_u32le(skip_to(in, PROCESS_ID_AT));
    struct lh_bytes name = lh_read_bytes(skip_to(in, PROCESS_NAME_AT), PROCESS_NAME_BYTES);
    LH_TRY_ALLOC(reading->core->command = clean_text(reading->arena, name));
    return NULL;
}

static struct lh_error *read_signal(struct reading *reading, struct lh_reader *in)
{
    take_signal(reading->core, lh_read_u32le(in));
    return NULL;
}

static struct lh_error *read_auxiliary_vector(struct reading *reading, struct lh_reader *in)
{
    while (lh_reader_left(in)) {
        uint64_t type = lh_read_u64le(in), value = lh_read_u64le(in);
        if (type == AT_NULL)
            break;
        if (type == AT_PHDR)
            reading->notes->program_headers_address = value;
    }
    return NULL;
}

static struct lh_error *read_path(struct lh_arena *arena, struct lh_reader *in, const char **path)
{
    size_t left = lh_reader_left(in);
    size_t len = left ? strnlen((const char *)in->bytes.data + in->offset, left) : 0;
    char *text = clean_text(arena, lh_read_bytes(in, len + 1));
    LH_TRY_ALLOC(*path = text);
    if (lh_text_ends_with(text, PROC_DELETED))
        text[len - strlen(PROC_DELETED)] = '\0';
    if (len >= LH_MAX_PATH_BYTES)
        text[LH_MAX_PATH_BYTES - 1] = '\0';
    return NULL;
}

/// A count and a unit of offsets, then each mapping's start, end and offset, then their paths.
static struct lh_error *read_files(struct reading *reading, struct lh_reader *in)
{
    uint64_t count = lh_read_u64le(in), unit = lh_read_u64le(in);
    if (count > lh_reader_left(in) / FILE_ENTRY_BYTES)
        return lh_error_new(LH_MALFORMED, "it has no room for its %" PRIu64 " entries", count);
    struct lh_reader entries = lh_reader_of(lh_read_bytes(in, count * FILE_ENTRY_BYTES));
    for (uint64_t i = 0; i < count; i++) {
        struct core_region file = {.start = lh_read_u64le(&entries)};
        file.end = lh_read_u64le(&entries);
        file.file_offset = lh_read_u64le(&entries) * unit;
        if (file.start >= file.end || (file.start | file.end) % CORE_PAGE_BYTES)
            return lh_error_new(LH_MALFORMED, "the one at 0x%" PRIx64 " is not made of whole pages",
                                file.start);
        LH_TRY(read_path(reading->arena, in, &file.path));
        LH_TRY_ALLOC(LH_PUSH(reading->arena, &reading->notes->files, file));
    }
    return NULL;
}

static struct lh_error *read_own_note(struct reading *reading, struct lh_reader *in)
{
    struct own_note_header header;
    lh_read_into(in, &header, sizeof header);
    struct lh_reader threads = lh_reader_of(lh_read_bytes(
        skip_to(in, header.header_bytes), header.thread_count * sizeof(struct own_note_thread)));
    struct core *core = reading->core;
    core->kernel_words = lh_read_bytes(in, header.kernel_word_count * sizeof(uint64_t));
    if ((uint64_t)header.time_unix_ms > LH_LATEST_UNIX_MS ||
        (uint64_t)header.time_boot_ms > LH_LATEST_UNIX_MS || header.missing_bytes > LH_MAX_QUANTITY)
        return lh_error_new(LH_MALFORMED, "its times or sizes make no sense");
    core->time_unix_ms = header.time_unix_ms;
    core->time_boot_ms = header.time_boot_ms;
    core->missing_bytes = header.missing_bytes;
    while (lh_reader_left(&threads)) {
        struct own_note_thread thread;
        lh_read_into(&threads, &thread, sizeof thread);
        char *name = clean_text(
            reading->arena, (struct lh_bytes){(const uint8_t *)thread.name, sizeof thread.name});
        LH_TRY_ALLOC(name &&
                     lh_map_put(&reading->thread_names, (uint64_t)thread.id, *name ? name : NULL));
    }
    return NULL;
}

static const struct {
    const char *owner;
    uint32_t type;
    const char *subject;
    struct lh_error *(*read)(struct reading *reading, struct lh_reader *in);
} kinds[] = {
    {"CORE", NT_PRSTATUS, "a thread", read_thread},
    {"CORE", NT_FPREGSET, "vector registers", read_vectors},
    {"LINUX", NT_X86_XSTATE, "vector registers", read_vectors},
    {"CORE", NT_PRPSINFO, "the process", read_process},
    {"CORE", NT_SIGINFO, "the signal", read_signal},
    {"CORE", NT_AUXV, "the auxiliary vector", read_auxiliary_vector},
    {"CORE", NT_FILE, "mapped files", read_files},
    {OWN_NOTE_NAME, OWN_NOTE_TYPE, "leakhound's dump", read_own_note},
};

static struct lh_error *read_note(struct reading *reading, const struct lh_elf_note *note)
{
    for (size_t i = 0; i < LH_COUNT(kinds); i++) {
        if (note->type != kinds[i].type || !lh_elf_note_is_of(note, kinds[i].owner))
            continue;
        struct lh_reader in = lh_reader_of(note->contents);
        struct lh_error *err = kinds[i].read(reading, &in);
        return lh_error_wrap(err ? err : lh_reader_error(&in), "its note on %s is damaged",
                             kinds[i].subject);
    }
    return NULL;
}

struct lh_error *core_notes_read(struct lh_arena *arena, const struct lh_bytes *areas,
                                 size_t area_count, struct core_notes *notes, struct core *core)
{
    LH_AUTO(reading_deinit) struct reading reading = {.arena = arena, .notes = notes, .core = core};
    *notes = (struct core_notes){0};
    core->command = "";
    for (size_t i = 0; i < area_count; i++) {
        struct lh_reader in = lh_reader_of(areas[i]);
        for (struct lh_elf_note note; lh_elf_note_next(&in, NOTE_ALIGNMENT, &note);)
            LH_TRY(read_note(&reading, &note));
        if (in.failed)
            return lh_error_new(LH_MALFORMED,
                                "one of its notes runs past the end of their segment");
    }
    struct core_thread *threads = reading.threads.items;
    if (!reading.threads.count)
        return lh_error_new(LH_MALFORMED, "it has no threads");
    for (size_t i = 0; i < reading.threads.count; i++)
        threads[i].name = lh_map_get(&reading.thread_names, (uint64_t)threads[i].id);
    core->threads = threads;
    core->thread_count = reading.threads.count;
    if (!core->pid)
        core->pid = threads[0].id;
    return core_ranges_order(notes->files.items, notes->files.count, sizeof *notes->files.items,
                             "mapped files");
}
