// pprof's protocol buffer. Its parts refer to one another and come in any order, so the file is
// walked once for each sort: strings, columns, functions, mappings, locations and samples.
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "proto/pb.h"
#include "server/formats/pprof.pb-c.h"
#include "server/formats/read/heap_profile.h"
#include "server/formats/read/pprof_fields.h"

enum {
    MOST_FILE_BYTES = 256 * LH_MIB,
    MOST_PART_BYTES = LH_MIB,
    MOST_TABLE_ENTRIES = 1 << 21,
    MOST_COLUMNS = 64,
    MOST_INLINED = 256,
    NS_IN_A_MS = 1000000,
};

struct pprof {
    struct heap_profile profile;
    struct lh_buffer file;
    LH_VECTOR(const char *) strings; // NULL for an empty one
    struct column {
        const char *name, *unit;
    } columns[MOST_COLUMNS];
    size_t column_count;
    size_t bytes_column, count_column; // the second is `column_count` if there is none
    struct lh_map functions, mappings; // by id, to struct lh_frame and struct mapped_code
    int64_t time_ns, duration_ns, period;
    bool period_is_in_bytes;
};

static void pprof_deinit(struct pprof *pprof)
{
    heap_profile_deinit(&pprof->profile);
    lh_buffer_deinit(&pprof->file);
    lh_map_deinit(&pprof->functions);
    lh_map_deinit(&pprof->mappings);
}

static struct lh_error *check_room(size_t count, const char *what)
{
    if (count >= MOST_TABLE_ENTRIES)
        return lh_error_new(LH_LIMIT, "the profile has more than %d %s", MOST_TABLE_ENTRIES, what);
    return NULL;
}

static struct lh_error *read_strings_and_numbers(struct pprof *pprof)
{
    struct lh_reader in = lh_reader_of(lh_buffer_bytes(&pprof->file));
    size_t whole_bytes = 0;
    for (struct pprof_field field; pprof_next_field(&in, &field); whole_bytes = in.offset) {
        if (field.number == PPROF_STRING) {
            const char *text;
            LH_TRY(check_room(pprof->strings.count, "strings"));
            LH_TRY(heap_profile_text(&pprof->profile, field.bytes, &text));
            LH_TRY_ALLOC(LH_PUSH(&pprof->profile.reading->scratch, &pprof->strings, text));
        } else if (field.number == PPROF_TIME) {
            pprof->time_ns = (int64_t)field.value;
        } else if (field.number == PPROF_DURATION) {
            pprof->duration_ns = (int64_t)field.value;
        } else if (field.number == PPROF_PERIOD) {
            pprof->period = (int64_t)field.value;
        }
    }
    if (in.failed)
        return lh_error_new(LH_MALFORMED, "the pprof profile is cut short or damaged at byte %zu",
                            whole_bytes);
    return NULL;
}

static struct lh_error *string_at(const struct pprof *pprof, int64_t index, const char **text)
{
    if ((uint64_t)index >= pprof->strings.count)
        return lh_error_new(LH_MALFORMED, "it refers to string %" PRId64 ", but there are only %zu",
                            index, pprof->strings.count);
    *text = pprof->strings.items[index];
    return NULL;
}

typedef struct lh_error *take_part_fn(struct pprof *pprof, const void *message);

static struct lh_error *read_part(struct pprof *pprof, struct pprof_field field,
                                  const ProtobufCMessageDescriptor *type, take_part_fn *take)
{
    if (!field.has_bytes)
        return lh_error_new(LH_MALFORMED, "it is a number");
    if (field.bytes.len > MOST_PART_BYTES)
        return lh_error_new(LH_LIMIT, "it has more than %d bytes", MOST_PART_BYTES);
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = lh_pb_arena_for(field.bytes.len);
    void *message;
    LH_TRY(lh_pb_unpack(&arena, type, field.bytes, &message));
    return take(pprof, message);
}

static struct lh_error *read_parts(struct pprof *pprof, enum pprof_field_number number,
                                   const ProtobufCMessageDescriptor *type, take_part_fn *take)
{
    struct lh_reader in = lh_reader_of(lh_buffer_bytes(&pprof->file));
    size_t count = 0;
    for (struct pprof_field field; pprof_next_field(&in, &field);)
        if (field.number == number) {
            struct lh_error *err = read_part(pprof, field, type, take);
            LH_TRY(lh_error_wrap(err, "%s %zu of the profile", type->short_name, ++count));
        }
    return NULL;
}

static struct lh_error *take_column(struct pprof *pprof, const void *message)
{
    const Pprof__Column *given = message;
    if (pprof->column_count == MOST_COLUMNS)
        return lh_error_new(LH_LIMIT, "the limit is %d columns", MOST_COLUMNS);
    struct column *column = &pprof->columns[pprof->column_count++];
    LH_TRY(string_at(pprof, given->name, &column->name));
    return string_at(pprof, given->unit, &column->unit);
}

static struct lh_error *take_period_type(struct pprof *pprof, const void *message)
{
    const char *unit = NULL;
    LH_TRY(string_at(pprof, ((const Pprof__Column *)message)->unit, &unit));
    pprof->period_is_in_bytes = lh_text_equal(unit, "bytes");
    return NULL;
}

/// `column_count` if there is none.
static size_t column_named(const struct pprof *pprof, const char *name)
{
    size_t i = 0;
    while (i < pprof->column_count && !lh_text_equal(pprof->columns[i].name, name))
        i++;
    return i;
}

static bool has_column(const struct pprof *pprof, const char *name)
{
    return column_named(pprof, name) < pprof->column_count;
}

static struct lh_error *explain_columns(const struct pprof *pprof)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer names = {0};
    for (size_t i = 0; i < pprof->column_count; i++)
        lh_buffer_printf(&names, "%s%.40s/%.20s", i ? ", " : "", pprof->columns[i].name ?: "",
                         pprof->columns[i].unit ?: "");
    const char *sort = "this profile does not measure live memory";
    if (has_column(pprof, "cpu"))
        sort = "this is a CPU profile";
    else if (has_column(pprof, "alloc_space"))
        sort = "this profile counts what was allocated, and not what is still live";
    return lh_error_new(LH_UNSUPPORTED,
                        "%s (its columns: %s); take a heap profile, which has inuse_space or space "
                        "in bytes",
                        sort, names.len ? lh_buffer_text(&names) : "none");
}

static struct lh_error *choose_columns(struct pprof *pprof)
{
    static const struct {
        const char *bytes, *count;
    } choices[] = {{"inuse_space", "inuse_objects"}, {"space", "objects"}};
    for (size_t i = 0; i < LH_COUNT(choices); i++) {
        pprof->bytes_column = column_named(pprof, choices[i].bytes);
        pprof->count_column = column_named(pprof, choices[i].count);
        if (pprof->bytes_column < pprof->column_count &&
            lh_text_equal(pprof->columns[pprof->bytes_column].unit, "bytes"))
            return NULL;
    }
    return explain_columns(pprof);
}

static struct lh_error *take_function(struct pprof *pprof, const void *message)
{
    const Pprof__Function *given = message;
    if (lh_map_find(&pprof->functions, given->id))
        return lh_error_new(LH_MALFORMED, "another has its id");
    LH_TRY(check_room(pprof->functions.count, "functions"));
    struct lh_frame *frame = LH_NEW(&pprof->profile.reading->scratch, struct lh_frame, 1);
    LH_TRY_ALLOC(frame && lh_map_put(&pprof->functions, given->id, frame));
    LH_TRY(string_at(pprof, given->name ?: given->linker_name, &frame->function));
    return string_at(pprof, given->file, &frame->file);
}

static struct lh_error *take_mapping(struct pprof *pprof, const void *message)
{
    const Pprof__Mapping *given = message;
    const char *path = NULL, *build_id = NULL;
    LH_TRY(string_at(pprof, given->path, &path));
    LH_TRY(string_at(pprof, given->build_id, &build_id));
    if (!path) // Go's stand-in, where it cannot read the map
        return NULL;
    struct map_entry entry = {.start = given->start,
                              .end = given->end,
                              .file_offset = given->file_offset,
                              .path = lh_bytes_of_text(path),
                              .build_id = lh_bytes_of_text(build_id ?: ""),
                              .is_code = true};
    const struct mapped_code *code;
    LH_TRY(memory_map_add(&pprof->profile.map, entry, &code));
    LH_TRY_ALLOC(lh_map_put(&pprof->mappings, given->id, (void *)code));
    return NULL;
}

static struct lh_error *take_location(struct pprof *pprof, const void *message)
{
    const Pprof__Location *given = message;
    if (lh_map_find(&pprof->profile.places, given->id))
        return lh_error_new(LH_MALFORMED, "another has its id");
    if (given->n_lines > MOST_INLINED)
        return lh_error_new(LH_LIMIT, "it has more than %d inlined functions", MOST_INLINED);
    struct place *place;
    LH_TRY(heap_profile_place(&pprof->profile, given->id, &place));
    place->address = given->address;
    place->function_start = given->function_start;
    place->code = lh_map_get(&pprof->mappings, given->mapping_id);
    LH_TRY(heap_profile_make_names(&pprof->profile, place, given->n_lines));
    for (size_t i = 0; i < given->n_lines; i++) {
        const Pprof__Line *line = given->lines[i];
        const struct lh_frame *function = lh_map_get(&pprof->functions, line->function_id);
        if (!function && line->function_id)
            return lh_error_new(LH_MALFORMED, "there is no function %" PRIu64, line->function_id);
        place->named[i] = function ? *function : (struct lh_frame){0};
        if (line->number > 0 && line->number <= UINT32_MAX)
            place->named[i].line = (uint32_t)line->number;
    }
    if (given->n_lines == 1 && !place->named->function)
        place->named_count = 0;
    return NULL;
}

/// 0 where the profile does not say.
static int64_t sample_bytes_of(const struct pprof *pprof)
{
    bool is_known = pprof->period_is_in_bytes && pprof->period > 0;
    return is_known ? LH_MIN(pprof->period, LH_MAX_QUANTITY) : 0;
}

/// Go rounds counts down, which matters for large blocks, but gives their size in a label.
static double block_bytes_of(const struct pprof *pprof, const Pprof__Sample *sample,
                             struct heap_record record)
{
    for (size_t i = 0; i < sample->n_labels; i++) {
        const Pprof__Label *label = sample->labels[i];
        if ((uint64_t)label->key < pprof->strings.count && label->number > 0 &&
            lh_text_equal(pprof->strings.items[label->key], "bytes"))
            return (double)label->number;
    }
    return record.count > 0 ? record.bytes / record.count : 0;
}

/// The values are un-sampled already; this undoes that, to tell how much evidence they are.
static int64_t samples_behind(const struct pprof *pprof, const Pprof__Sample *sample,
                              struct heap_record record)
{
    double block_bytes = block_bytes_of(pprof, sample, record);
    if (block_bytes <= 0 || !sample_bytes_of(pprof))
        return 0;
    double samples =
        record.bytes / block_bytes * sampling_chance(block_bytes, sample_bytes_of(pprof));
    return llround(fmax(1, fmin(samples, record.count > 0 ? record.count : record.bytes)));
}

static struct lh_error *take_sample(struct pprof *pprof, const void *message)
{
    const Pprof__Sample *sample = message;
    if (sample->n_values != pprof->column_count)
        return lh_error_new(LH_MALFORMED, "it has %zu value%s for %zu column%s", sample->n_values,
                            lh_plural(sample->n_values), pprof->column_count,
                            lh_plural(pprof->column_count));
    int64_t bytes = sample->values[pprof->bytes_column];
    int64_t count =
        pprof->count_column < sample->n_values ? sample->values[pprof->count_column] : 0;
    if (bytes < 0 || count < 0)
        return lh_error_new(LH_UNSUPPORTED, PROFILE_IS_A_DIFFERENCE);
    if (bytes > LH_MAX_QUANTITY || count > LH_MAX_QUANTITY)
        return lh_error_new(LH_LIMIT, "it holds more than 1 PiB, or as many blocks");
    for (size_t i = 0; i < sample->n_location_ids; i++) {
        struct place *place = lh_map_get(&pprof->profile.places, sample->location_ids[i]);
        if (!place)
            return lh_error_new(LH_MALFORMED, "there is no location %" PRIu64,
                                sample->location_ids[i]);
        heap_profile_push(&pprof->profile, place);
    }
    struct heap_record record = {.bytes = (double)bytes, .count = (double)count};
    record.samples = samples_behind(pprof, sample, record);
    return heap_profile_add(&pprof->profile, record);
}

/// gperftools' own, which is a list of words.
static bool is_old_cpu_profile(struct lh_bytes head)
{
    static const uint64_t start[] = {0, 3, 0};
    return head.len >= sizeof start && memcmp(head.data, start, sizeof start) == 0;
}

static bool recognises(struct lh_bytes head)
{
    return pprof_is_profile(head) || is_old_cpu_profile(head);
}

static struct lh_error *read_pprof(struct reading *reading)
{
    if (is_old_cpu_profile(input_head(reading->input)))
        return lh_error_new(LH_UNSUPPORTED, "this is a CPU profile of gperftools; set HEAPPROFILE "
                                            "in place of CPUPROFILE");
    LH_AUTO(pprof_deinit) struct pprof pprof = {.profile = PROFILE_OF(reading)};
    LH_TRY(input_read_all(reading->input, MOST_FILE_BYTES, &pprof.file));
    LH_TRY(read_strings_and_numbers(&pprof));
    LH_TRY(read_parts(&pprof, PPROF_COLUMN, &pprof__column__descriptor, take_column));
    LH_TRY(choose_columns(&pprof));
    LH_TRY(read_parts(&pprof, PPROF_PERIOD_TYPE, &pprof__column__descriptor, take_period_type));
    LH_TRY(read_parts(&pprof, PPROF_FUNCTION, &pprof__function__descriptor, take_function));
    LH_TRY(read_parts(&pprof, PPROF_MAPPING, &pprof__mapping__descriptor, take_mapping));
    LH_TRY(read_parts(&pprof, PPROF_LOCATION, &pprof__location__descriptor, take_location));
    LH_TRY(read_parts(&pprof, PPROF_SAMPLE, &pprof__sample__descriptor, take_sample));
    if (pprof.duration_ns > 0)
        LH_TRY(reading_warn(reading,
                            "the profile covers %s, so it may hold what changed or was allocated "
                            "in that time, and not all that is live; take one without 'seconds'",
                            lh_format_duration(pprof.duration_ns / NS_IN_A_MS).text));
    return heap_profile_finish(
        &pprof.profile, (struct heap_origin){.time_unix_ms = LH_MAX(pprof.time_ns, 0) / NS_IN_A_MS,
                                             .sample_bytes = sample_bytes_of(&pprof)});
}

const struct format pprof_format = {"pprof", recognises, read_pprof};
