#include "agent/probe/mirror.h"

#include <sys/mman.h>
#include <sys/random.h>

#include "agent/probe/ledger_file.h"
#include "agent/probe/lock.h"
#include "agent/probe/modules.h"
#include "agent/probe/settings.h"
#include "agent/probe/sites.h"
#include "agent/probe/stack_pool.h"
#include "agent/probe/system.h"
#include "base/hash.h"

enum { GROWTH_STEP_BYTES = 16 << 10 };

/// Where a struct ledger_list goes on.
struct list_end {
    uint32_t count, extent_count, next_offset, entries_left;
};

/// The ledger being written.
static struct {
    struct ledger_file file;
    uint32_t serial; // differs from that of every earlier ledger, and of having none
    uint32_t used_bytes;
    struct list_end rows, modules, sites;
    uint16_t row_sequence;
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

static struct ledger_list *mapped_list(size_t offset)
{
    return (struct ledger_list *)(ledger.file.bytes + offset);
}

bool mirror_start(void)
{
    fixed_header = system_map(sizeof *fixed_header);
    header.layout_version = LEDGER_VERSION;
    header.addressee = settings.addressee;
    header.addressed_by_home = settings.addressed_by_home;
    header.names = settings.names;
    header.attached = settings.attached;
    header.tables_address = (uintptr_t)&probe_tables;
    header.claimed_address = lock_claim_address();
    header.generated_shift = ARCH_GENERATED_SHIFT;
    probe_tables.row_place_offset = offsetof(struct row, ledger_offset);
    probe_tables.row_mean_offset = offsetof(struct row, key.birth.sample_bytes);
    probe_tables.has_skipped = settings.attached;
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

/// The offset of the list's next entry, or 0. It is no part of the list until count_entry.
static uint32_t place_entry(struct list_end *end, size_t list_offset, size_t entry_bytes)
{
    if (end->entries_left)
        return end->next_offset;
    if (end->extent_count == LEDGER_MAX_EXTENTS)
        return 0;
    uint32_t entries = ledger_extent_entries(end->extent_count);
    end->next_offset = append(entries * entry_bytes, sizeof(uint64_t));
    if (end->next_offset) {
        end->entries_left = entries;
        PROBE_STORE(mapped_list(list_offset)->extents[end->extent_count++], end->next_offset);
    }
    return end->next_offset;
}

static void count_entry(struct list_end *end, size_t list_offset, uint32_t entry_bytes)
{
    end->next_offset += entry_bytes;
    end->entries_left--;
    PROBE_STORE(mapped_list(list_offset)->count, ++end->count);
}

static bool write_entry(struct list_end *end, size_t list_offset, uint64_t entry)
{
    uint32_t offset = place_entry(end, list_offset, sizeof entry);
    if (!offset)
        return false;
    memcpy(ledger.file.bytes + offset, &entry, sizeof entry);
    count_entry(end, list_offset, sizeof entry);
    return true;
}

static bool write_module(const struct module *module)
{
    size_t path_bytes = module->record.path_bytes;
    size_t list_offset = offsetof(struct ledger_header, modules);
    if (!place_entry(&ledger.modules, list_offset, sizeof(uint64_t)))
        return false; // before the record, which each new try would otherwise add again
    uint32_t offset = append(sizeof module->record + path_bytes, sizeof(uint32_t));
    if (!offset)
        return false;
    memcpy(ledger.file.bytes + offset, &module->record, sizeof module->record);
    memcpy(ledger.file.bytes + offset + sizeof module->record, module->path, path_bytes);
    return write_entry(&ledger.modules, list_offset, module->base + offset);
}

/// Modules and sites have the same numbers in every ledger, so a stack's record is copied as it is.
static bool write_new_modules_and_sites(void)
{
    while (ledger.modules.count < modules_count())
        if (!write_module(modules_get((uint16_t)(ledger.modules.count + 1))))
            return false;
    while (ledger.sites.count < sites_count())
        if (!write_entry(&ledger.sites, offsetof(struct ledger_header, sites),
                         sites_get(ledger.sites.count + 1)))
            return false;
    return true;
}

static bool write_stack(struct stack *stack)
{
    bool has_place = stack->mirrored.serial == ledger.serial;
    if (has_place && !stack->is_stale)
        return true;
    if (!write_new_modules_and_sites())
        return false;
    size_t bytes = ledger_stack_bytes(stack_pool_capacity(stack));
    uint32_t offset = has_place ? stack->mirrored.offset : append(bytes, sizeof(uint16_t));
    if (!offset)
        return false;
    memcpy(ledger.file.bytes + offset, stack->record, bytes);
    stack->mirrored = (struct mirrored){ledger.serial, offset};
    stack->is_stale = false;
    return true;
}

static bool place_row(struct row *row)
{
    if (row->ledger_offset)
        return true;
    size_t list_offset = offsetof(struct ledger_header, rows);
    row->ledger_offset = place_entry(&ledger.rows, list_offset, sizeof(struct ledger_row));
    if (row->ledger_offset)
        count_entry(&ledger.rows, list_offset, sizeof(struct ledger_row));
    return row->ledger_offset;
}

static inline struct ledger_row *copy_of(const struct row *row)
{
    return (struct ledger_row *)(ledger.file.bytes + row->ledger_offset);
}

/// Gives the sequence number to finish with. All rows draw on one count, as they need only change.
static inline uint16_t begin_writing(struct ledger_row *copy)
{
    uint16_t sequence = ledger.row_sequence += 2;
    PROBE_STORE(copy->sequence, (uint16_t)(sequence - 1));
    return sequence;
}

static inline void finish_with_totals(const struct row *row, struct ledger_row *copy,
                                      uint16_t sequence)
{
    PROBE_STORE(copy->bytes, row->live.bytes);
    PROBE_STORE(copy->count, row->live.count);
    PROBE_STORE(copy->samples, row->samples);
    PROBE_STORE(copy->freed_samples, row->key.birth.lineage == lineage ? row->freed_samples : 0);
    PROBE_STORE(copy->sequence, sequence);
}

PROBE_OUT_OF_LINE bool mirror_write_row(struct row *row)
{
    if (!ledger.file.bytes)
        return true;
    if (row->key.kind == LEDGER_THREAD && row->key.birth.lineage != lineage)
        return true; // a fork leaves threads behind
    if (!write_stack(row->key.stack) || !place_row(row)) {
        // Its place, if it has one, names another stack. Totals must not go there.
        row->ledger_offset = 0;
        bool lacks_descriptor = mirror_needs_ledger();
        ledger.is_behind |= lacks_descriptor;
        return lacks_descriptor;
    }
    struct ledger_row *copy = copy_of(row);
    uint16_t sequence = begin_writing(copy);
    const struct birth *birth = &row->key.birth;
    PROBE_STORE(copy->kind, row->key.kind);
    PROBE_STORE(copy->size_class, row->key.size_class);
    PROBE_STORE(copy->born_s, birth->lineage == lineage ? birth->slice_s : LEDGER_INHERITED);
    PROBE_STORE(copy->stack, row->key.stack->mirrored.offset);
    PROBE_STORE(copy->stack_check, row->key.stack->check);
    finish_with_totals(row, copy, sequence);
    return true;
}

bool mirror_write_totals(struct row *row)
{
    if (LH_UNLIKELY(!row->ledger_offset || !ledger.file.bytes))
        return mirror_write_row(row);
    struct ledger_row *copy = copy_of(row);
    finish_with_totals(row, copy, begin_writing(copy));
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
    ledger.rows = ledger.modules = ledger.sites = (struct list_end){0};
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
    probe_tables.has_skipped |= sample_bytes != 1;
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
    if (samples)
        PROBE_STORE(probe_tables.has_lost, true);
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
