#include "agent/collect/ledger_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/collect/ledger_copy.h"
#include "agent/collect/ledger_rows.h"
#include "agent/collect/ledger_stacks.h"
#include "agent/probe/ledger.h"
#include "base/calendar.h"
#include "base/file.h"
#include "base/text.h"

struct ledger_reader {
    int fd;
    struct ledger_identity identity;
    int64_t observed_since_boot_ms;
    struct ledger_stacks stacks;
};

static struct lh_error *while_reading(struct lh_error *error)
{
    return lh_error_wrap(error, "reading the ledger");
}

/// The magic number is written last, so the rest is whole if it is read after that.
static struct lh_error *check_magic(int fd)
{
    struct stat status;
    if (fstat(fd, &status))
        return lh_error_errno(errno, "cannot examine it");
    if (!S_ISREG(status.st_mode))
        return lh_error_new(LH_MALFORMED, "it is not a file");
    uint64_t magic = 0;
    if (status.st_size)
        LH_TRY(ledger_copy(fd, 0, &magic, sizeof magic));
    if (!magic)
        return lh_error_new(LH_UNAVAILABLE, "the probe has not finished its header");
    if (magic != LEDGER_MAGIC)
        return lh_error_new(LH_MALFORMED, "it does not begin as a ledger does");
    if (status.st_size < LEDGER_RECORDS_OFFSET)
        return lh_error_new(LH_MALFORMED, "it is cut short");
    return NULL;
}

static struct lh_error *read_header(int fd, struct ledger_header *header)
{
    LH_TRY(ledger_copy(fd, 0, header, sizeof *header));
    if (header->layout_version > LEDGER_VERSION)
        return lh_error_new(LH_UNSUPPORTED,
                            "its layout is version %" PRIu32 ", and this agent knows only %d",
                            header->layout_version, LEDGER_VERSION);
    if (header->magic != LEDGER_MAGIC || header->layout_version != LEDGER_VERSION ||
        header->pid <= 0 || header->pid > INT32_MAX ||
        (uint64_t)header->observed_since_unix_ms > LH_LATEST_UNIX_MS ||
        (uint64_t)header->observed_since_boot_ms > LH_LATEST_UNIX_MS ||
        header->sample_bytes > LEDGER_MAX_SAMPLE_BYTES || header->lost_samples > LH_MAX_QUANTITY ||
        header->generated_shift > LEDGER_MAX_GENERATED_SHIFT)
        return lh_error_new(LH_MALFORMED, "its header makes no sense");
    return NULL;
}

/// `name` is zeroed, and as large as `field`.
static void copy_name(char *name, const char *field, size_t size)
{
    memcpy(name, field, strnlen(field, size - 1));
    lh_text_clean(name);
}

#define COPY_NAME(identity, names, field)                                                          \
    _Static_assert(sizeof(identity)->field == sizeof(names)->field, #field);                       \
    copy_name((identity)->field, (names)->field, sizeof(names)->field)

struct ledger_identity ledger_identity_of_header(const struct ledger_header *header)
{
    struct ledger_identity identity = {.instance = header->instance,
                                       .attached = header->attached != 0,
                                       .generation = header->generation,
                                       .addressee = header->addressee,
                                       .addressed_by_home = header->addressed_by_home != 0,
                                       .pid = header->pid,
                                       .observed_since_unix_ms = header->observed_since_unix_ms};
    COPY_NAME(&identity, &header->names, service);
    COPY_NAME(&identity, &header->names, version);
    COPY_NAME(&identity, &header->names, command);
    return identity;
}

static struct lh_error *read_identity(struct ledger_reader *reader)
{
    struct ledger_header header;
    LH_TRY(check_magic(reader->fd));
    LH_TRY(read_header(reader->fd, &header));
    reader->observed_since_boot_ms = header.observed_since_boot_ms;
    reader->stacks.frames.generated_shift = (unsigned)header.generated_shift;
    reader->identity = ledger_identity_of_header(&header);
    return NULL;
}

struct lh_error *ledger_reader_create(int fd, ledger_identify_fn *identify, void *context,
                                      struct ledger_reader **reader)
{
    *reader = malloc(sizeof **reader);
    if (!*reader) {
        close(fd);
        return lh_error_no_memory();
    }
    **reader = (struct ledger_reader){
        .fd = fd, .stacks.frames = {.fd = fd, .identify = identify, .context = context}};
    struct lh_error *error = read_identity(*reader);
    if (error) {
        ledger_reader_destroy(*reader);
        *reader = NULL;
    }
    return while_reading(error);
}

void ledger_reader_destroy(struct ledger_reader *reader)
{
    if (!reader)
        return;
    ledger_stacks_deinit(&reader->stacks);
    lh_close(&reader->fd);
    free(reader);
}

void ledger_use_perf_map(struct ledger_reader *reader, struct perf_map *map)
{
    reader->stacks.perf_map = map;
}

size_t ledger_held_bytes(const struct ledger_reader *reader)
{
    const struct ledger_stacks *stacks = &reader->stacks;
    return ledger_stacks_held_bytes(stacks) +
           (stacks->perf_map ? perf_map_bytes(stacks->perf_map) : 0);
}

const struct ledger_identity *ledger_identity(const struct ledger_reader *reader)
{
    return &reader->identity;
}

struct lh_error *ledger_read_status(struct ledger_reader *reader, struct ledger_status *status)
{
    struct ledger_header header;
    LH_TRY(while_reading(read_header(reader->fd, &header)));
    *status = (struct ledger_status){.sample_bytes = (int64_t)header.sample_bytes,
                                     .lost_samples = (int64_t)header.lost_samples,
                                     .exited = header.exited,
                                     .superseded = header.superseded};
    return NULL;
}

static struct lh_error *read_rows(struct ledger_reader *reader, struct compact_snapshot *snapshot)
{
    struct ledger_header header;
    LH_TRY(read_header(reader->fd, &header));
    LH_TRY(ledger_rows_read(&header, &reader->stacks, snapshot));
    struct lh_snapshot *heading = &snapshot->heading;
    heading->attached = reader->identity.attached;
    if (header.resumed_boot_ms > reader->observed_since_boot_ms)
        heading->resumed_age_ms =
            LH_MIN(header.resumed_boot_ms - reader->observed_since_boot_ms, heading->age_ms);
    return NULL;
}

struct lh_error *ledger_read_snapshot(struct ledger_reader *reader, int64_t now_unix_ms,
                                      int64_t now_boot_ms, int64_t least_age_ms,
                                      struct compact_snapshot *snapshot)
{
    int64_t age_ms = LH_MAX(now_boot_ms - reader->observed_since_boot_ms, LH_MAX(least_age_ms, 0));
    struct lh_snapshot *heading = &snapshot->heading;
    *heading = (struct lh_snapshot){.time_unix_ms = now_unix_ms,
                                    .age_ms = age_ms,
                                    .cohort_seconds = ledger_cohort_seconds(age_ms)};
    LH_TRY(while_reading(read_rows(reader, snapshot)));
    // After the rows, so that they are not taken for a running process's if it ended meanwhile.
    struct ledger_status status;
    LH_TRY(ledger_read_status(reader, &status));
    heading->sample_bytes = status.sample_bytes;
    heading->lost_samples = status.lost_samples;
    heading->final = status.exited;
    return NULL;
}

struct lh_error *ledger_identify_stacks(struct ledger_reader *reader, const struct ledger_row *rows,
                                        size_t count, uint64_t *ids)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    uint32_t *places = LH_NEW(&scratch, uint32_t, count);
    LH_TRY_ALLOC(places);
    LH_TRY(while_reading(ledger_stacks_identify(&reader->stacks, rows, count, places)));
    for (size_t i = 0; i < count; i++)
        ids[i] = places[i] ? reader->stacks.known.items[places[i] - 1].id : 0;
    return NULL;
}

struct lh_error *ledger_read_stack(struct ledger_reader *reader, struct lh_arena *arena,
                                   uint64_t id, struct lh_raw_stack *stack)
{
    return while_reading(ledger_stacks_read(&reader->stacks, arena, id, stack));
}

void ledger_drop_copies(struct ledger_reader *reader)
{
    ledger_stacks_drop_copies(&reader->stacks);
}

static int64_t as_the_probe_clamps(int64_t sample_bytes)
{
    return sample_bytes < 0 ? 0 : LH_MIN(sample_bytes, LEDGER_MAX_SAMPLE_BYTES);
}

struct ledger_order ledger_read_order(struct ledger_reader *reader, int64_t now_boot_ms)
{
    struct ledger_control order;
    if (pread(reader->fd, &order, sizeof order, LEDGER_CONTROL_OFFSET) != sizeof order ||
        !order.sequence || order.sequence % 2) {
        struct ledger_header header = {0};
        lh_error_free(ledger_copy(reader->fd, 0, &header, sizeof header));
        order = (struct ledger_control){0, (int64_t)header.sample_bytes, header.deadline_boot_ms,
                                        header.fallback_sample_bytes};
    }
    int64_t fallback = as_the_probe_clamps(order.fallback_sample_bytes);
    if (order.deadline_boot_ms && now_boot_ms >= order.deadline_boot_ms)
        return (struct ledger_order){.sample_bytes = fallback};
    return (struct ledger_order){as_the_probe_clamps(order.sample_bytes),
                                 LH_MIN(order.deadline_boot_ms, LH_LATEST_UNIX_MS), fallback};
}

static struct lh_error *write_control(int fd, const void *start, size_t len)
{
    int errnum = lh_write_at(fd, LEDGER_CONTROL_OFFSET, (struct lh_bytes){start, len});
    ledger_fence();
    return errnum ? lh_error_errno(errnum, "cannot write to the probe's control page") : NULL;
}

struct lh_error *ledger_write_order(struct ledger_reader *reader, const struct ledger_order *order)
{
    struct ledger_control control = {.sample_bytes = order->sample_bytes,
                                     .deadline_boot_ms = order->deadline_boot_ms,
                                     .fallback_sample_bytes = order->fallback_sample_bytes};
    // The numbering goes on from that of an earlier agent.
    LH_TRY(while_reading(ledger_copy(reader->fd, LEDGER_CONTROL_OFFSET, &control.sequence,
                                     sizeof control.sequence)));
    control.sequence |= 1;
    LH_TRY(write_control(reader->fd, &control, sizeof control.sequence));
    LH_TRY(write_control(reader->fd, &control, sizeof control));
    control.sequence = LH_MAX(control.sequence + 1, 2);
    return write_control(reader->fd, &control, sizeof control.sequence);
}
