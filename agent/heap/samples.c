#include "agent/heap/samples.h"

#include <stdlib.h>

#include "agent/graph/graph.h"
#include "agent/heap/words.h"
#include "base/map.h"
#include "base/reader.h"
#include "base/text.h"
#include "proto/module_id.h"

enum { FREED_MARK = 1, INNERMOST_FRAMES = 4 };

/// Until the rows' stacks are known, the `group` of a sample or mapping is an index into `rows`.
struct reading {
    const struct core *core;
    const struct core_ledger *ledger;
    struct samples *samples;
    uint64_t records_left; // no list can be longer than the core has room for
    struct lh_arena arena;
    struct lh_map row_numbers; // by the row's address
    LH_VECTOR(struct ledger_row) rows;
    LH_VECTOR(uint32_t) means;
};

static void reading_deinit(struct reading *reading)
{
    lh_map_deinit(&reading->row_numbers);
    lh_arena_deinit(&reading->arena);
}

void samples_deinit(struct samples *samples)
{
    free(samples->blocks.items);
    free(samples->mappings.items);
    free(samples->stack_ids.items);
    areas_deinit(&samples->probes);
    areas_deinit(&samples->allocators);
    *samples = (struct samples){0};
}

static bool read_record(struct reading *reading, uint64_t address, void *record, size_t len)
{
    if (!address)
        return false;
    bool is_read = reading->records_left && core_copy(reading->core, address, record, len);
    reading->records_left -= is_read;
    reading->samples->is_damaged |= !is_read;
    return is_read;
}

static uint32_t read_field(const struct core *core, uint64_t address)
{
    uint32_t field;
    core_copy(core, address, &field, sizeof field);
    return field;
}

static struct lh_error *number_row(struct reading *reading, uint64_t address, uint32_t *number)
{
    struct lh_map_entry *entry = lh_map_insert(&reading->row_numbers, address);
    LH_TRY_ALLOC(entry);
    if (!entry->number) {
        const struct probe_tables *tables = &reading->samples->tables;
        uint32_t place = read_field(reading->core, address + tables->row_place_offset);
        struct lh_reader in = lh_reader_of(reading->ledger->bytes);
        struct ledger_row row = {0};
        lh_read_bytes(&in, place);
        if (place >= LEDGER_RECORDS_OFFSET)
            lh_read_into(&in, &row, sizeof row);
        row.samples = row.stack != 0; // its totals may lag behind the lists
        uint32_t mean_bytes = read_field(reading->core, address + tables->row_mean_offset);
        LH_TRY_ALLOC(LH_PUSH(&reading->arena, &reading->rows, row) &&
                     LH_PUSH(&reading->arena, &reading->means, mean_bytes));
        entry->number = reading->rows.count;
    }
    *number = (uint32_t)entry->number - 1;
    return NULL;
}

static struct lh_error *read_list(struct reading *reading, uint64_t address)
{
    for (struct tables_block block; read_record(reading, address, &block, sizeof block);
         address = block.next) {
        uint32_t row = 0;
        LH_TRY(number_row(reading, block.row, &row));
        // What is not sampled, but recorded in full, is a thread.
        struct sample sample = {block.address, block.block_bytes, {row, reading->means.items[row]}};
        if (sample.origin.mean_bytes && !(block.address & FREED_MARK))
            LH_TRY_ALLOC(LH_PUSH(NULL, &reading->samples->blocks, sample));
    }
    return NULL;
}

static struct span area_of(struct tables_area area)
{
    return (struct span){area.start, area.start + area.bytes};
}

static struct lh_error *read_blocks(struct reading *reading, struct tables_area buckets)
{
    struct word_walk walk = word_walk_of(reading->core, area_of(buckets));
    for (struct words words; word_walk_next(&walk, &words);)
        for (size_t i = 0; i < words.count; i++)
            LH_TRY(read_list(reading, words_get(words, i)));
    return NULL;
}

static struct lh_error *read_ranges(struct reading *reading)
{
    struct samples *samples = reading->samples;
    uint64_t address = core_word(reading->core, samples->tables.first_range_at), last_end = 0;
    for (struct tables_range range; read_record(reading, address, &range, sizeof range);
         address = range.next) {
        if (range.start < last_end || range.end <= range.start) {
            samples->is_damaged = true;
            break;
        }
        last_end = range.end;
        struct program_mapping mapping = {.area = {range.start, range.end}};
        if (range.flags & TABLES_RANGE_IS_ALLOCATORS) {
            LH_TRY(areas_add(&samples->allocators, mapping.area));
        } else if (range.row) {
            LH_TRY(number_row(reading, range.row, &mapping.group));
            LH_TRY_ALLOC(LH_PUSH(NULL, &samples->mappings, mapping));
        }
    }
    areas_seal(&samples->allocators);
    return NULL;
}

static struct lh_error *list_own_memory(struct reading *reading)
{
    struct samples *samples = reading->samples;
    for (size_t i = 0; i < TABLES_MOST_AREAS; i++)
        LH_TRY(areas_add(&samples->probes, area_of(samples->tables.areas[i])));
    uint64_t address = samples->tables.last_chunk;
    for (struct tables_chunk chunk; read_record(reading, address, &chunk, sizeof chunk);
         address = chunk.previous)
        LH_TRY(areas_add(&samples->probes, (struct span){address, address + chunk.bytes}));
    const struct core_module *module =
        core_module_at(reading->core, reading->ledger->header.tables_address);
    if (module)
        LH_TRY(areas_add(&samples->probes, (struct span){module->start, module->end}));
    areas_seal(&samples->probes);
    return NULL;
}

/// Gives a group to each row: rows with one stack have the same.
static struct lh_error *group_rows(struct reading *reading, uint32_t *groups)
{
    struct samples *samples = reading->samples;
    uint64_t *ids = LH_NEW(&reading->arena, uint64_t, reading->rows.count);
    LH_TRY_ALLOC(ids);
    struct lh_error *err = ledger_identify_stacks(reading->ledger->reader, reading->rows.items,
                                                  reading->rows.count, ids);
    if (err && err->code == LH_NO_MEMORY)
        return err;
    samples->is_damaged |= err != NULL;
    lh_error_free(err);
    LH_AUTO(lh_map_deinit) struct lh_map numbers = {0};
    for (size_t i = 0; i < reading->rows.count; i++) {
        groups[i] = GRAPH_NONE;
        if (!ids[i])
            continue;
        struct lh_map_entry *entry = lh_map_insert(&numbers, ids[i]);
        LH_TRY_ALLOC(entry && (entry->number || LH_PUSH(NULL, &samples->stack_ids, ids[i])));
        entry->number = entry->number ? entry->number : samples->stack_ids.count;
        groups[i] = (uint32_t)entry->number - 1;
    }
    return NULL;
}

static struct lh_error *assign_groups(struct reading *reading)
{
    struct samples *samples = reading->samples;
    uint32_t *groups = LH_NEW(&reading->arena, uint32_t, reading->rows.count);
    LH_TRY_ALLOC(groups);
    LH_TRY(group_rows(reading, groups));
    for (size_t i = 0; i < samples->blocks.count; i++)
        samples->blocks.items[i].origin.group = groups[samples->blocks.items[i].origin.group];
    for (size_t i = 0; i < samples->mappings.count; i++)
        samples->mappings.items[i].group = groups[samples->mappings.items[i].group];
    return NULL;
}

/// A radix sort, as there may be hundreds of millions. Blocks are aligned, and most of their
/// addresses' high digits are alike.
static struct lh_error *sort_blocks(struct samples *samples)
{
    enum { LOWEST_BIT = 3, DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };
    size_t count = samples->blocks.count;
    struct sample *from = samples->blocks.items, *to = reallocarray(NULL, count + 1, sizeof *to);
    LH_TRY_ALLOC(to);
    uint64_t differences = 0;
    for (size_t i = 1; i < count; i++)
        differences |= from[i].start ^ from[0].start;
    for (int shift = LOWEST_BIT; shift < 64; shift += DIGIT_BITS) {
        if (!((differences >> shift) % DIGITS))
            continue;
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
        samples->blocks.items = to;
        samples->blocks.capacity = count;
        to = from;
        from = samples->blocks.items;
    }
    free(to);
    return NULL;
}

struct lh_error *samples_read(const struct core *core, const struct core_ledger *ledger,
                              struct samples *samples)
{
    LH_AUTO(reading_deinit)
    struct reading reading = {.core = core, .ledger = ledger, .samples = samples};
    samples->ledger = ledger->reader;
    for (size_t i = 0; i < core->piece_count; i++)
        reading.records_left +=
            (core->pieces[i].end - core->pieces[i].start) / sizeof(struct tables_block);
    samples->is_damaged =
        !core_copy(core, ledger->header.tables_address, &samples->tables, sizeof samples->tables);
    LH_TRY(list_own_memory(&reading));
    LH_TRY(read_ranges(&reading));
    for (size_t i = 0; i < TABLES_BUCKET_ARRAYS; i++)
        LH_TRY(read_blocks(&reading, samples->tables.buckets[i]));
    LH_TRY(sort_blocks(samples));
    return assign_groups(&reading);
}

bool samples_come_from(const struct samples *samples, uint32_t group,
                       const struct core_module *module)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct lh_raw_stack stack = {0};
    lh_error_free(
        ledger_read_stack(samples->ledger, &scratch, samples->stack_ids.items[group], &stack));
    struct lh_module_id id = lh_module_id_of_build_id(module->build_id);
    for (size_t i = 0; i < LH_MIN(stack.depth, INNERMOST_FRAMES); i++)
        if (stack.addresses[i].module && lh_text_equal(stack.addresses[i].module->id, id.text))
            return true;
    return false;
}
