#include "agent/probe/mirror.h"

#include <sys/mman.h>
#include <sys/random.h>

#include "agent/probe/ledger_file.h"
#include "agent/probe/lock.h"
#include "agent/probe/settings.h"
#include "agent/probe/system.h"
#include "base/hash.h"

enum { GROWTH_STEP_BYTES = 16 << 10 };

/// The ledger being written.
static struct {
    struct ledger_file file;
    uint32_t serial; // differs from that of every earlier ledger, and of having none
    uint32_t used_bytes;
    uint32_t row_count, extent_count, next_row, rows_left;
    uint64_t order_sequence;
    bool is_behind;
} ledger;

/// The private original of the header, but for what `ledger` has.
static struct ledger_header header;
static uint32_t lineage;

/// A second view of the ledger's header, which never moves, for those that lack the lock.
static struct ledger_header *fixed_header;

static struct ledger_header *mapped_header(void)
{
    return (struct ledger_header *)ledger.file.bytes;
}

bool mirror_start(void)
{
    fixed_header = system_map(sizeof *fixed_header);
    header.layout_version = LEDGER_VERSION;
    header.addressee = settings.addressee;
    header.addressed_by_home = settings.addressed_by_home;
    header.names = settings.names;
    header.attached = settings.attached;
    return fixed_header;
}

void mirror_begin_process(void)
{
    ledger_file_destroy(&ledger.file);
    ledger.serial++;
    ledger.is_behind = false;
    if (lineage++)
        SYSTEM_CALL(mmap, fixed_header, sizeof *fixed_header, PROT_READ | PROT_WRITE,
                    MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t random = 0;
    SYSTEM_CALL(getrandom, &random, sizeof random, GRND_NONBLOCK);
    int64_t now_unix_ns = system_now_ns(CLOCK_REALTIME);
    header.pid = SYSTEM_CALL(getpid);
    header.instance = random ^ lh_hash_add((uint64_t)header.pid, (uint64_t)now_unix_ns);
    header.observed_since_unix_ms = now_unix_ns / 1000000;
    header.observed_since_boot_ms = system_now_ms(CLOCK_BOOTTIME);
    header.generation = header.exited = 0;
    header.lost_samples = 0;
}

void mirror_close_descriptor(void)
{
    ledger_file_close(&ledger.file);
}

uint32_t mirror_lineage(void)
{
    return lineage;
}

int64_t mirror_observed_since_boot_ms(void)
{
    return header.observed_since_boot_ms;
}

bool mirror_is_own_process(void)
{
    return SYSTEM_CALL(getpid) == header.pid;
}

bool mirror_needs_ledger(void)
{
    return !ledger_file_is_open(&ledger.file) && mirror_is_own_process();
}

bool mirror_is_behind(void)
{
    return ledger.is_behind;
}

static size_t round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

/// The offset of this many fresh bytes, or 0. The mapping may move.
static uint32_t append(size_t bytes, size_t alignment)
{
    size_t offset = round_up(ledger.used_bytes, alignment), end = offset + bytes;
    if (end > ledger.file.size) {
        size_t size = round_up(end + end / 8, GROWTH_STEP_BYTES);
        if (size > LEDGER_MAX_BYTES || !ledger_file_grow(&ledger.file, size))
            return 0;
    }
    ledger.used_bytes = (uint32_t)end;
    return (uint32_t)offset;
}

static bool is_mirrored(const struct mirrored *mirrored)
{
    return mirrored->serial == ledger.serial;
}

static bool write_module(struct module *module)
{
    if (is_mirrored(&module->mirrored))
        return true;
    size_t path_bytes = module->record.path_bytes;
    uint32_t offset = append(sizeof module->record + path_bytes, LEDGER_MODULE_ALIGNMENT);
    if (!offset)
        return false;
    memcpy(ledger.file.bytes + offset, &module->record, sizeof module->record);
    memcpy(ledger.file.bytes + offset + sizeof module->record, module->path, path_bytes);
    module->mirrored = (struct mirrored){ledger.serial, offset};
    return true;
}

static bool write_stack(struct stack *stack)
{
    if (is_mirrored(&stack->mirrored) && !stack->is_stale)
        return true;
    const uint16_t *numbers = stack_module_numbers(stack);
    for (size_t i = 0; i < stack->depth; i++)
        if (numbers[i] && numbers[i] != STACK_HIDDEN_FRAME &&
            !write_module(modules_get(numbers[i])))
            return false;
    struct ledger_stack record = {.truncated = stack->truncated};
    uint32_t offset =
        is_mirrored(&stack->mirrored)
            ? stack->mirrored.offset
            : append(sizeof record + stack->capacity * sizeof(uint64_t), sizeof(uint64_t));
    if (!offset)
        return false;
    uint64_t *frames = (uint64_t *)(ledger.file.bytes + offset + sizeof record), hash = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        if (numbers[i] == STACK_HIDDEN_FRAME)
            continue;
        const struct module *module = modules_get(numbers[i]);
        uint64_t frame =
            module ? ledger_frame(module->mirrored.offset, stack->pcs[i] - 1 - module->bias)
                   : ledger_generated_frame(stack->pcs[i] - 1);
        frames[record.depth++] = frame;
        hash = lh_hash_add(hash, frame);
    }
    memcpy(ledger.file.bytes + offset, &record, sizeof record);
    stack->check = stack->is_permanent ? 0 : ledger_finish_check(hash, record);
    stack->mirrored = (struct mirrored){ledger.serial, offset};
    stack->is_stale = false;
    return true;
}

static bool place_row(struct row *row)
{
    if (is_mirrored(&row->mirrored))
        return true;
    if (!ledger.rows_left) {
        if (ledger.extent_count == LEDGER_MAX_EXTENTS)
            return false;
        uint32_t rows = ledger_extent_rows(ledger.extent_count);
        ledger.next_row = append(rows * sizeof(struct ledger_row), sizeof(uint64_t));
        if (!ledger.next_row)
            return false;
        ledger.rows_left = rows;
        PROBE_STORE(mapped_header()->extents[ledger.extent_count++], ledger.next_row);
    }
    row->mirrored = (struct mirrored){ledger.serial, ledger.next_row};
    ledger.next_row += sizeof(struct ledger_row);
    ledger.rows_left--;
    PROBE_STORE(mapped_header()->row_count, ++ledger.row_count);
    return true;
}

static inline struct ledger_row *begin_writing(struct row *row)
{
    struct ledger_row *copy = (struct ledger_row *)(ledger.file.bytes + row->mirrored.offset);
    PROBE_STORE(copy->sequence, (uint16_t)(row->sequence + 1));
    return copy;
}

static inline void finish_with_totals(struct row *row, struct ledger_row *copy)
{
    PROBE_STORE(copy->bytes, row->live.bytes);
    PROBE_STORE(copy->count, row->live.count);
    PROBE_STORE(copy->samples, row->samples);
    PROBE_STORE(copy->freed_samples, row->key.birth.lineage == lineage ? row->freed_samples : 0);
    PROBE_STORE(copy->sequence, row->sequence += 2);
}

PROBE_OUT_OF_LINE bool mirror_write_row(struct row *row)
{
    if (!ledger.file.bytes)
        return true;
    if (row->key.kind == LEDGER_THREAD && row->key.birth.lineage != lineage)
        return true; // a fork leaves threads behind
    if (!write_stack(row->key.stack) || !place_row(row)) {
        // Its place, if it has one, names another stack. Totals must not go there.
        row->mirrored.serial = 0;
        bool lacks_descriptor = mirror_needs_ledger();
        ledger.is_behind |= lacks_descriptor;
        return lacks_descriptor;
    }
    struct ledger_row *copy = begin_writing(row);
    const struct birth *birth = &row->key.birth;
    PROBE_STORE(copy->kind, row->key.kind);
    PROBE_STORE(copy->size_class, row->key.size_class);
    PROBE_STORE(copy->born_s, birth->lineage == lineage ? birth->slice_s : LEDGER_INHERITED);
    PROBE_STORE(copy->stack, row->key.stack->mirrored.offset);
    PROBE_STORE(copy->stack_check, row->key.stack->check);
    finish_with_totals(row, copy);
    return true;
}

bool mirror_write_totals(struct row *row)
{
    if (LH_UNLIKELY(!is_mirrored(&row->mirrored)))
        return mirror_write_row(row);
    finish_with_totals(row, begin_writing(row));
    return true;
}

bool mirror_publish(void (*fill)(void))
{
    struct ledger_file file, earlier = ledger.file;
    if (!ledger_file_create(&file, GROWTH_STEP_BYTES))
        return false;
    PROBE_STORE(ledger.file.bytes, NULL);
    ledger.file.fd = file.fd;
    ledger.file.device = file.device;
    ledger.file.inode = file.inode;
    ledger.file.size = file.size;
    PROBE_STORE(ledger.file.bytes, file.bytes);
    ledger.serial++;
    ledger.used_bytes = LEDGER_RECORDS_OFFSET;
    ledger.row_count = ledger.extent_count = ledger.rows_left = 0;
    ledger.order_sequence = 0;
    ledger.is_behind = false;

    header.generation++;
    *mapped_header() = header;
    SYSTEM_CALL(mmap, fixed_header, sizeof *fixed_header, PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_SHARED, file.fd, 0);
    fill();
    PROBE_STORE(mapped_header()->magic, LEDGER_MAGIC);
    if (!ledger_file_offer(&ledger.file, header.addressee) && header.addressed_by_home)
        ledger_file_offer(&ledger.file, 0);
    if (earlier.bytes) {
        PROBE_STORE(((struct ledger_header *)earlier.bytes)->superseded, true);
        ledger_file_destroy(&earlier);
    }
    return true;
}

void mirror_write_order(uint32_t sample_bytes, int64_t deadline_boot_ms,
                        uint32_t fallback_sample_bytes)
{
    if (sample_bytes && !header.sample_bytes && lineage)
        header.resumed_boot_ms = system_now_ms(CLOCK_BOOTTIME);
    header.sample_bytes = sample_bytes;
    header.deadline_boot_ms = deadline_boot_ms;
    header.fallback_sample_bytes = fallback_sample_bytes;
    if (!ledger.file.bytes)
        return;
    PROBE_STORE(mapped_header()->resumed_boot_ms, header.resumed_boot_ms);
    PROBE_STORE(mapped_header()->sample_bytes, sample_bytes);
    PROBE_STORE(mapped_header()->fallback_sample_bytes, fallback_sample_bytes);
    PROBE_STORE(mapped_header()->deadline_boot_ms, deadline_boot_ms);
}

bool mirror_read_order(struct ledger_control *order)
{
    if (!ledger.file.bytes)
        return false;
    const struct ledger_control *control =
        (const struct ledger_control *)(ledger.file.bytes + LEDGER_CONTROL_OFFSET);
    uint64_t sequence = PROBE_LOAD(control->sequence);
    if (LH_LIKELY(sequence == ledger.order_sequence) || !sequence || sequence % 2)
        return false;
    order->sample_bytes = PROBE_LOAD(control->sample_bytes);
    order->deadline_boot_ms = PROBE_LOAD(control->deadline_boot_ms);
    order->fallback_sample_bytes = PROBE_LOAD(control->fallback_sample_bytes);
    if (PROBE_LOAD(control->sequence) != sequence)
        return false;
    ledger.order_sequence = sequence;
    return true;
}

void mirror_count_lost(uint64_t samples)
{
    uint64_t total = __atomic_add_fetch(&header.lost_samples, samples, __ATOMIC_RELAXED);
    if (!lock_is_in_new_process())
        PROBE_STORE(fixed_header->lost_samples, total);
}

void mirror_mark_exit(void)
{
    if (!lock_is_in_new_process() && mirror_is_own_process()) {
        PROBE_STORE(header.exited, true);
        PROBE_STORE(fixed_header->exited, true);
    }
}
