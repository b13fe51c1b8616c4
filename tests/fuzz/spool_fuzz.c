// A spool's folder, from recovery to the last report. A fuzzer cannot guess checksums, so the input
// is a script that writes raw bytes and well-formed records to the files and the tally.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/spool/outbox.h"
#include "base/file.h"
#include "base/log.h"
#include "tests/fuzz/fuzz.h"

enum { FILES = 3, MOST_STEPS = 24, TALLY_WORDS = sizeof(struct spool_tally) / sizeof(uint64_t) };
enum step { RAW, RECORD, TALLY, STEP_KINDS };

static char folder[] = "/tmp/spool_fuzz.XXXXXX";

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void remove_folder(void)
{
    lh_error_free(lh_folder_remove(folder));
}

static uint8_t next_byte(struct lh_reader *in)
{
    uint8_t byte = 0;
    lh_read_into(in, &byte, 1);
    return byte;
}

/// The file after the last is the tally.
static const char *path_of(unsigned file)
{
    static char path[sizeof folder + 32];
    if (file == FILES)
        snprintf(path, sizeof path, "%s/tally", folder);
    else
        snprintf(path, sizeof path, "%s/%016x.reports", folder, 1 + 8 * file);
    return path;
}

static void append(unsigned file, struct lh_bytes bytes)
{
    LH_AUTO(lh_close) int fd = open(path_of(file), O_WRONLY | O_CREAT | O_APPEND, 0600);
    require(!lh_write_all(fd, bytes));
}

static void append_record(unsigned file, struct spool_record record, uint32_t version)
{
    uint8_t header[SPOOL_HEADER_BYTES];
    spool_record_header(&record, version, header);
    append(file, (struct lh_bytes){header, sizeof header});
    append(file, record.body);
}

static void take_step(struct lh_reader *in)
{
    enum step step = next_byte(in) % STEP_KINDS;
    unsigned file = next_byte(in) % (FILES + 1);
    if (step == RAW) {
        append(file, lh_read_bytes(in, next_byte(in)));
        return;
    }
    uint32_t version = next_byte(in) == UINT8_MAX ? SPOOL_VERSION + 1 : SPOOL_VERSION;
    struct spool_record record = {.sequence = next_byte(in)};
    uint8_t words[TALLY_WORDS][sizeof(uint64_t)] = {0};
    if (step == TALLY) {
        for (size_t i = 0; i < TALLY_WORDS; i++)
            words[i][0] = next_byte(in);
        record.body = (struct lh_bytes){(uint8_t *)words, sizeof words};
    } else {
        record.snapshot_count = next_byte(in);
        record.body = lh_read_bytes(in, next_byte(in) % sizeof words);
    }
    append_record(step == TALLY ? FILES : file, record, version);
}

/// Whatever is said to wait must come, in order, with nothing more lost on the way.
static void drain(struct outbox *outbox)
{
    int64_t waiting = outbox_backlog(outbox, 0).snapshots, lost = outbox_losses(outbox).reports;
    for (uint64_t sequence = 0; !outbox_is_empty(outbox);) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        struct outbox_entry entry;
        require(outbox_next(outbox, sequence, &arena, &entry) && entry.sequence > sequence);
        sequence = entry.sequence;
        waiting -= (int64_t)entry.snapshot_count;
        outbox_release(outbox, sequence, false, 0);
    }
    require(!waiting && outbox_losses(outbox).reports == lost);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_folder;
    if (!has_folder) {
        lh_log_init("spool_fuzz", LH_LOG_ERROR);
        require((has_folder = mkdtemp(folder)) && atexit(remove_folder) == 0);
    }
    struct spool_scan scan = {.bytes = {data, size}};
    for (struct spool_record record; spool_scan_next(&scan, &record);)
        require(scan.offset <= size);

    for (unsigned file = 0; file <= FILES; file++)
        unlink(path_of(file));
    struct lh_reader in = lh_reader_of(scan.bytes);
    for (int i = 0; i < MOST_STEPS && !in.failed; i++)
        take_step(&in);
    struct outbox *outbox =
        outbox_create(&(struct outbox_config){{.folder = folder}, LH_MIB, LH_MIB});
    require(outbox);
    drain(outbox);
    outbox_destroy(outbox);
    return 0;
}
