// The input is the count and first two extents of each of a header's lists, then the records.
// Extents count from the first record. With a count of rows of all ones, what follows is also the
// whole header.
#include <sys/mman.h>
#include <unistd.h>

#include "agent/collect/ledger_reader.h"
#include "agent/probe/ledger.h"
#include "proto/delta.h"
#include "tests/fuzz/fuzz.h"

static const struct lh_module *identify(LH_UNUSED void *context, LH_UNUSED const char *path,
                                        LH_UNUSED struct lh_bytes build_id)
{
    static const struct lh_module module = {"deadbeef", "/bin/shop"};
    return &module;
}

static struct lh_error *read_all(struct ledger_reader *reader)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(compact_snapshot_deinit) struct compact_snapshot snapshot = {0};
    LH_TRY(ledger_read_snapshot(reader, 1, 100000, 0, &snapshot));
    // Whatever the reader accepts, a server must accept too.
    struct compact_body keyframe;
    struct lh_replay *replay = lh_replay_create();
    if (!replay || compact_snapshot_encode(NULL, &snapshot, &arena, &keyframe) ||
        lh_replay_apply(replay, keyframe.bytes))
        __builtin_trap();
    lh_replay_destroy(replay);
    for (size_t i = 0; i < keyframe.new_stacks.count; i++) {
        struct lh_raw_stack stack;
        LH_TRY(ledger_read_stack(reader, &arena, keyframe.new_stacks.items[i], &stack));
    }
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ledger_header header = {
        .magic = LEDGER_MAGIC, .layout_version = LEDGER_VERSION, .pid = 1};
    struct ledger_list *lists[] = {&header.rows, &header.modules, &header.sites};
    size_t list_bytes = 3 * sizeof(uint32_t), listed = LH_COUNT(lists) * list_bytes;
    if (size < listed)
        return 0;
    for (size_t i = 0; i < LH_COUNT(lists); i++) {
        memcpy(lists[i], data + i * list_bytes, list_bytes);
        lists[i]->extents[0] += LEDGER_RECORDS_OFFSET;
        lists[i]->extents[1] += LEDGER_RECORDS_OFFSET;
    }
    if (header.rows.count == UINT32_MAX)
        memcpy((char *)&header + sizeof header.magic, data + listed,
               LH_MIN(size - listed, sizeof header - sizeof header.magic));

    int fd = memfd_create("ledger", MFD_CLOEXEC);
    if (pwrite(fd, &header, sizeof header, 0) < 0 ||
        pwrite(fd, data + listed, size - listed, LEDGER_RECORDS_OFFSET) < 0)
        __builtin_trap();
    struct ledger_reader *reader;
    struct lh_error *error = ledger_reader_create(fd, identify, NULL, &reader);
    lh_error_free(error ? error : read_all(reader));
    ledger_reader_destroy(reader);
    return 0;
}
