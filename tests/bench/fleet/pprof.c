#include "tests/bench/fleet/pprof.h"

#include "base/hash.h"
#include "tests/support/check.h"

// The fields of Profile. Those of its parts are written in their order, from 1.
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, PERIOD_TYPE = 11, PERIOD };

struct writer {
    const struct program *program;
    bool with_names;
    // Like goes with like, which is how it compresses best.
    struct lh_buffer head, samples, locations, functions, strings;
    struct lh_map location_ids, function_ids, string_ids;
};

static void put_varint(struct lh_buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        lh_buffer_append(out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    lh_buffer_append(out, &(uint8_t){(uint8_t)value}, 1);
}

static void put_number(struct lh_buffer *out, uint64_t field, uint64_t value)
{
    if (value) {
        put_varint(out, field << 3);
        put_varint(out, value);
    }
}

/// Empties `inner`.
static void put_nested(struct lh_buffer *out, uint64_t field, struct lh_buffer *inner)
{
    assert_ok(lh_buffer_error(inner));
    put_varint(out, field << 3 | 2);
    put_varint(out, inner->len);
    lh_buffer_append(out, inner->data, inner->len);
    lh_buffer_deinit(inner);
}

static void put_record(struct lh_buffer *out, uint64_t field, const uint64_t *values, size_t count)
{
    struct lh_buffer record = {0};
    for (size_t i = 0; i < count; i++)
        put_number(&record, i + 1, values[i]);
    put_nested(out, field, &record);
}

#define PUT_RECORD(out, field, ...)                                                                \
    ({                                                                                             \
        const uint64_t values_[] = {__VA_ARGS__};                                                  \
        put_record(out, field, values_, LH_COUNT(values_));                                        \
    })

/// Numbers keys from 1. True if this one is new.
static bool intern(struct lh_map *ids, uint64_t key, uint64_t *id)
{
    struct lh_map_entry *entry = lh_map_insert(ids, key);
    assert_non_null(entry);
    bool is_new = !entry->number;
    *id = entry->number = is_new ? ids->count : entry->number;
    return is_new;
}

static uint64_t string_of(struct writer *writer, const char *text)
{
    uint64_t id;
    if (intern(&writer->string_ids, lh_hash_text(0, text), &id)) {
        struct lh_buffer string = {0};
        lh_buffer_append_text(&string, text);
        put_nested(&writer->strings, STRING, &string);
    }
    return id - 1;
}

static uint64_t location_of(struct writer *writer, const struct lh_address *address)
{
    uint64_t id, function_id;
    if (!intern(&writer->location_ids, address->offset, &id))
        return id;
    struct lh_buffer location = {0};
    put_number(&location, 1, id);
    put_number(&location, 2, 1 + (uint64_t)(address->module - writer->program->modules));
    put_number(&location, 3, address->offset);
    if (writer->with_names) {
        Lh__Location *named;
        assert_ok(program_name(writer->program, test_arena(), address->offset, &named));
        const Lh__Function *function = named->functions[0];
        if (intern(&writer->function_ids, named->function_start, &function_id))
            PUT_RECORD(&writer->functions, FUNCTION, function_id, string_of(writer, function->name),
                       0, string_of(writer, function->file));
        PUT_RECORD(&location, 4, function_id, function->line);
    }
    put_nested(&writer->locations, LOCATION, &location);
    return id;
}

static void put_sample(struct writer *writer, const struct lh_raw_stack *stack,
                       const struct lh_row *row)
{
    struct lh_buffer sample = {0}, column = {0};
    for (uint32_t i = 0; i < stack->depth; i++)
        put_varint(&column, location_of(writer, &stack->addresses[i]));
    put_nested(&sample, 1, &column);
    int64_t ever = row->samples + row->freed_samples;
    put_varint(&column, (uint64_t)(row->live_count * ever / row->samples));
    put_varint(&column, (uint64_t)(row->live_bytes * ever / row->samples));
    put_varint(&column, (uint64_t)row->live_count);
    put_varint(&column, (uint64_t)row->live_bytes);
    put_nested(&sample, 2, &column);
    put_nested(&writer->samples, SAMPLE, &sample);
}

static void put_head(struct writer *writer, const struct lh_snapshot *snapshot)
{
    static const char *const types[][2] = {{"alloc_objects", "count"},
                                           {"alloc_space", "bytes"},
                                           {"inuse_objects", "count"},
                                           {"inuse_space", "bytes"}};
    string_of(writer, "");
    for (size_t i = 0; i < LH_COUNT(types); i++)
        PUT_RECORD(&writer->head, SAMPLE_TYPE, string_of(writer, types[i][0]),
                   string_of(writer, types[i][1]));
    PUT_RECORD(&writer->head, PERIOD_TYPE, string_of(writer, "space"), string_of(writer, "bytes"));
    put_number(&writer->head, PERIOD, (uint64_t)snapshot->sample_bytes);
    for (size_t i = 0; i < PROGRAM_MODULES; i++) {
        const struct lh_module *module = &writer->program->modules[i];
        PUT_RECORD(&writer->head, MAPPING, i + 1, 0, LH_GIB, 0, string_of(writer, module->path),
                   string_of(writer, module->id));
    }
}

struct lh_buffer pprof_write(const struct program *program, const struct lh_snapshot *snapshot,
                             bool with_names)
{
    struct writer writer = {.program = program, .with_names = with_names};
    put_head(&writer, snapshot);
    // In the program's order, a stack comes soon after one that shares its outer frames.
    for (size_t i = 0; i < program->stack_count; i++)
        for (size_t j = 0; j < snapshot->row_count; j++)
            if (snapshot->rows[j].stack == program->ids[i])
                put_sample(&writer, &program->stacks[i], &snapshot->rows[j]);
    struct lh_buffer *parts[] = {&writer.samples, &writer.locations, &writer.functions,
                                 &writer.strings};
    for (size_t i = 0; i < LH_COUNT(parts); i++) {
        assert_ok(lh_buffer_error(parts[i]));
        lh_buffer_append(&writer.head, parts[i]->data, parts[i]->len);
        lh_buffer_deinit(parts[i]);
    }
    lh_map_deinit(&writer.location_ids);
    lh_map_deinit(&writer.function_ids);
    lh_map_deinit(&writer.string_ids);
    assert_ok(lh_buffer_error(&writer.head));
    return writer.head;
}
