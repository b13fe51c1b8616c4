// An input that begins as an ELF file is a whole core. Any other is a recipe for one: a byte of
// choices, how much to cut off, some changes to make, and then the lists and records of its ledger,
// as ledger_fuzz has them. The changes fall on what is parsed: headers, notes and a module's
// headers.
#include <elf.h>
#include <signal.h>

#include "agent/core/core_ledger.h"
#include "agent/core/own_note.h"
#include "base/reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/core_builder.h"

enum { PAGE = BUILT_PAGE_BYTES, PROGRAM = 0x10000, HEAP = 0x20000, LEDGER = 0x30000 };
enum { LEDGER_BYTES = LEDGER_RECORDS_OFFSET + PAGE, PARSED_BYTES = 2560 };

struct change {
    uint16_t at;
    uint8_t value;
} __attribute__((packed));

static void require(bool condition)
{
    if (!condition)
        __builtin_trap();
}

static const struct lh_module *identify(LH_UNUSED void *context, LH_UNUSED const char *path,
                                        LH_UNUSED struct lh_bytes build_id)
{
    static const struct lh_module module = {"deadbeef", "/bin/shop"};
    return &module;
}

/// What core.h promises, and so what the heap's readers rely on.
static void check_promises(const struct core *core, struct lh_bytes file)
{
    require(core->thread_count > 0);
    for (size_t i = 0; i < core->region_count; i++) {
        const struct core_region *region = &core->regions[i];
        require(region->start < region->end && (!i || region[-1].end <= region->start) &&
                core_region_at(core, region->end - 1) == region);
    }
    for (size_t i = 0; i < core->piece_count; i++) {
        const struct core_piece *piece = &core->pieces[i];
        uint64_t len = piece->end - piece->start, words[2];
        require(piece->start < piece->end && (piece->start | len) % sizeof *words == 0 &&
                (!i || piece[-1].end <= piece->start) && core_region_at(core, piece->start) &&
                piece->data >= file.data && len <= file.len - (size_t)(piece->data - file.data));
        core_copy(core, piece->end - sizeof *words, words, sizeof words);
        require(words[0] == core_word(core, piece->end - sizeof *words) &&
                words[1] == core_word(core, piece->end));
    }
    for (size_t i = 0; i < core->module_count; i++) {
        const struct core_module *module = &core->modules[i];
        require(module->start < module->end && (!i || module[-1].end <= module->start) &&
                module->data_start <= module->data_end && module->data_end <= module->end &&
                core_module_at(core, module->start) == module);
    }
}

static struct lh_error *read_all(struct lh_bytes file)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct core core;
    LH_TRY(core_read(&arena, file, &core));
    check_promises(&core, file);
    LH_AUTO(core_ledger_close) struct core_ledger ledger = {0};
    LH_TRY(core_ledger_open(&arena, &core, identify, NULL, &ledger));
    require(!ledger.reader != !ledger.absence);
    LH_AUTO(compact_snapshot_deinit) struct compact_snapshot snapshot = {0};
    return ledger.reader ? ledger_read_snapshot(ledger.reader, 1, 100000, 0, &snapshot) : NULL;
}

static void add_ledger(struct core_builder *builder, struct lh_reader *in)
{
    uint8_t *ledger =
        core_builder_map(builder, (struct built_mapping){.start = LEDGER,
                                                         .bytes = LEDGER_BYTES + PAGE,
                                                         .absent_bytes = PAGE,
                                                         .rights = "rw",
                                                         .path = "/memfd:leakhound-ledger"});
    struct ledger_header header = {.magic = LEDGER_MAGIC,
                                   .layout_version = LEDGER_VERSION,
                                   .pid = 1,
                                   .claimed_address = HEAP + lh_read_u8(in)};
    struct ledger_list *lists[] = {&header.rows, &header.modules, &header.sites};
    for (size_t i = 0; i < LH_COUNT(lists); i++) {
        lists[i]->count = lh_read_u8(in);
        lists[i]->extents[0] = LEDGER_RECORDS_OFFSET + lh_read_u8(in);
    }
    memcpy(ledger, &header, sizeof header);
    lh_read_into(in, ledger + LEDGER_RECORDS_OFFSET, LH_MIN(lh_reader_left(in), PAGE));
}

static void add_process(struct core_builder *builder, bool omits_code, bool is_own)
{
    core_builder_load(builder, (struct built_module){.path = "/bin/shop",
                                                     .build_id = "shop",
                                                     .start = PROGRAM,
                                                     .is_program = true,
                                                     .omits_code = omits_code});
    core_builder_map(builder, (struct built_mapping){.start = HEAP, .bytes = PAGE, .rights = "rw"});
    core_builder_put(builder, HEAP, UINT64_MAX);
    core_builder_thread(builder, (struct built_thread){.id = 1});
    core_builder_note(builder, "CORE", NT_SIGINFO, &(int){SIGSEGV}, sizeof(int));
    core_builder_note(builder, "LINUX", NT_X86_XSTATE, "vectors", 8);
    struct {
        struct own_note_header header;
        struct own_note_thread thread;
        uint64_t word;
    } own = {{OWN_NOTE_VERSION, sizeof own.header, 1, 1, 0, 1, 1}, {1, "main"}, HEAP};
    if (is_own)
        core_builder_note(builder, OWN_NOTE_NAME, OWN_NOTE_TYPE, &own, sizeof own);
}

static struct lh_bytes follow_recipe(struct core_builder *builder, struct lh_reader *in)
{
    uint8_t choices = lh_read_u8(in), cut = lh_read_u8(in);
    struct change changes[15];
    size_t change_count = choices >> 4;
    lh_read_into(in, changes, change_count * sizeof *changes);
    builder->has_notes_last = choices & 1;
    builder->has_long_count = choices & 2;
    add_process(builder, choices & 4, choices & 8);
    add_ledger(builder, in);
    struct lh_bytes file = core_builder_finish(builder);
    for (size_t i = 0; i < change_count; i++)
        ((uint8_t *)file.data)[changes[i].at % PARSED_BYTES] = changes[i].value;
    file.len -= LH_MIN((size_t)cut * cut / 2, file.len);
    return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(core_builder_deinit) struct core_builder builder = {.pid = 1, .command = "shop"};
    struct lh_reader in = lh_reader_of((struct lh_bytes){data, size});
    lh_error_free(read_all(size && *data == ELFMAG0 ? in.bytes : follow_recipe(&builder, &in)));
    return 0;
}
