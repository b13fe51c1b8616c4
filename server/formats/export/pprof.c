// A gzipped pprof heap profile. A diff is laid out as `pprof -diff_base` saves one: the earlier
// side's samples are negative and labelled, so that viewers give shares of the earlier total.
#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "server/formats/export/writer.h"
#include "server/formats/fleet_builder.h"
#include "server/formats/pprof.pb-c.h"

enum { NS_PER_MS = 1000000, GZIP_WINDOW_BITS = MAX_WBITS + 16, ZLIB_MEMORY_LEVEL = 8 };

/// A lack of memory is only noted, and the writer checks once.
struct profiling {
    struct lh_arena *arena;
    Pprof__Profile profile;
    struct lh_map texts;                          // to 1 + an index
    struct lh_map mappings, functions, locations; // to messages
    bool failed;
};

/// A new last message of one of the profile's lists; NULL if there is no memory.
#define ADD_MESSAGE(to, list, type)                                                                \
    ({                                                                                             \
        void *made_ = lh_pb_new((to)->arena, &pprof__##type##__descriptor);                        \
        (to)->failed |= !made_ || !LH_PB_ADD((to)->arena, &(to)->profile, list, made_);            \
        (to)->failed ? NULL : made_;                                                               \
    })

static void profiling_deinit(struct profiling *to)
{
    lh_map_deinit(&to->texts);
    lh_map_deinit(&to->mappings);
    lh_map_deinit(&to->functions);
    lh_map_deinit(&to->locations);
}

/// NULL is the empty text.
static int64_t index_of(struct profiling *to, const char *text)
{
    struct lh_map_entry *entry = lh_map_insert(&to->texts, lh_hash_text(0, text));
    if (entry && !entry->number) {
        char *clean = lh_text_clean_copy(to->arena, text ? text : "", INT_MAX);
        if (clean && LH_PB_ADD(to->arena, &to->profile, strings, clean))
            entry->number = to->profile.n_strings;
    }
    to->failed |= !entry || !entry->number;
    return to->failed ? 0 : (int64_t)entry->number - 1;
}

static void name_column(struct profiling *to, Pprof__Column *column, const char *name,
                        const char *unit)
{
    if (!column)
        return;
    LH_PB_SET(column, name, index_of(to, name));
    LH_PB_SET(column, unit, index_of(to, unit));
}

static Pprof__Mapping *mapping_of(struct profiling *to, const struct lh_frame *frame)
{
    uint64_t key = lh_hash_text(lh_hash_text(0, frame->module), frame->module_id);
    Pprof__Mapping *mapping = lh_map_get(&to->mappings, key);
    if (mapping || !(mapping = ADD_MESSAGE(to, mappings, mapping)))
        return mapping;
    to->failed |= !lh_map_put(&to->mappings, key, mapping);
    LH_PB_SET(mapping, id, to->profile.n_mappings);
    // A mapping of the whole address space tells pprof that addresses are the ELF file's own.
    LH_PB_SET(mapping, end, UINT64_MAX);
    LH_PB_SET(mapping, path, index_of(to, frame->module));
    // The other forms of a module's id have a '-', and mean nothing outside this product.
    if (frame->module_id && !strchr(frame->module_id, '-'))
        LH_PB_SET(mapping, build_id, index_of(to, frame->module_id));
    LH_PB_SET(mapping, has_functions, true);
    return mapping;
}

static uint64_t function_id_of(struct profiling *to, const struct lh_frame *frame)
{
    uint64_t key = lh_hash_text(lh_hash_text(0, frame->function), frame->file);
    Pprof__Function *function = lh_map_get(&to->functions, key);
    if (!function && (function = ADD_MESSAGE(to, functions, function))) {
        to->failed |= !lh_map_put(&to->functions, key, function);
        LH_PB_SET(function, id, to->profile.n_functions);
        LH_PB_SET(function, name, index_of(to, frame->function));
        LH_PB_SET(function, linker_name, function->name); // pprof shortens only such a name
        LH_PB_SET(function, file, index_of(to, frame->file));
    }
    return function ? function->id : 0;
}

static void add_line(struct profiling *to, Pprof__Location *location, const struct lh_frame *frame)
{
    Pprof__Line *line = lh_pb_new(to->arena, &pprof__line__descriptor);
    if (!line || !LH_PB_ADD(to->arena, location, lines, line)) {
        to->failed = true;
        return;
    }
    LH_PB_SET(line, function_id, function_id_of(to, frame));
    LH_PB_SET(line, number, frame->line);
}

/// `call` is one real frame, after those that were inlined into it.
static uint64_t location_id_of(struct profiling *to, struct lh_stack call)
{
    uint64_t key = hash_stack(&call);
    Pprof__Location *location = lh_map_get(&to->locations, key);
    if (location || !(location = ADD_MESSAGE(to, locations, location)))
        return location ? location->id : 0;
    to->failed |= !lh_map_put(&to->locations, key, location);
    LH_PB_SET(location, id, to->profile.n_locations);
    const struct lh_frame *real = &call.frames[call.depth - 1];
    LH_PB_SET(location, address, real->offset);
    if (!real->function && real->function_start)
        LH_PB_SET(location, function_start, real->function_start);
    for (uint32_t i = 0; i < call.depth && call.frames[i].function; i++)
        add_line(to, location, &call.frames[i]);
    Pprof__Mapping *mapping = real->module || real->module_id ? mapping_of(to, real) : NULL;
    if (mapping) {
        LH_PB_SET(location, mapping_id, mapping->id);
        // Otherwise a viewer may look for the binary, and name the rest itself.
        mapping->has_functions &= real->function != NULL;
    }
    return location->id;
}

static void add_locations(struct profiling *to, Pprof__Sample *sample, const struct lh_stack *stack)
{
    const struct lh_frame *frames = stack->frames;
    for (uint32_t first = 0, i = 0; i < stack->depth; i++) {
        if (frames[i].inlined && frames[i].function && i + 1 < stack->depth &&
            frames[i + 1].function)
            continue;
        uint64_t id = location_id_of(to, (struct lh_stack){frames + first, i + 1 - first, false});
        to->failed |= !LH_PB_ADD(to->arena, sample, location_ids, id);
        first = i + 1;
    }
}

/// With a `base` label, the weight is taken away.
static void add_sample(struct profiling *to, const struct lh_stack *stack, struct lh_weight weight,
                       Pprof__Label **base)
{
    Pprof__Sample *sample = weight.bytes ? ADD_MESSAGE(to, samples, sample) : NULL;
    if (!sample)
        return;
    add_locations(to, sample, stack);
    int64_t sign = base ? -1 : 1;
    if (to->profile.n_columns > 1)
        to->failed |= !LH_PB_ADD(to->arena, sample, values, sign * weight.count);
    to->failed |= !LH_PB_ADD(to->arena, sample, values, sign * weight.bytes);
    sample->labels = base;
    sample->n_labels = base != NULL;
}

/// pprof takes the first mapping for the program.
static void put_program_first(Pprof__Profile *profile)
{
    for (size_t i = 0; i < profile->n_mappings; i++) {
        Pprof__Mapping *mapping = profile->mappings[i];
        const char *path = profile->strings[mapping->path];
        if (strstr(path, ".so") || strcasestr(path, ".dll"))
            continue;
        profile->mappings[i] = profile->mappings[0];
        profile->mappings[0] = mapping;
        return;
    }
}

static void describe(struct profiling *to, const struct lh_weighing *weighing, const char *title)
{
    Pprof__Profile *profile = &to->profile;
    index_of(to, "");
    if (!weighing->lacks_counts)
        name_column(to, ADD_MESSAGE(to, columns, column), "inuse_objects", "count");
    name_column(to, ADD_MESSAGE(to, columns, column), "inuse_space", "bytes");
    LH_PB_SET(profile, default_column, index_of(to, "inuse_space"));
    name_column(to, profile->period_type, "space", "bytes");
    LH_PB_SET(profile, period, weighing->sample_bytes);
    if (weighing->after_unix_ms <= INT64_MAX / NS_PER_MS)
        LH_PB_SET(profile, time_unix_ns, weighing->after_unix_ms * NS_PER_MS);
    int64_t comment = index_of(to, title);
    to->failed |= !LH_PB_ADD(to->arena, profile, comments, comment);
}

static struct lh_error *append_gzipped(struct lh_buffer *out, struct lh_bytes plain)
{
    if (plain.len > INT_MAX)
        return lh_error_new(LH_LIMIT, "the profile would pass protobuf's limit of 2 GiB");
    z_stream stream = {.next_in = plain.data, .avail_in = (uInt)plain.len};
    LH_TRY_ALLOC(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                              ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, plain.len);
    stream.next_out = lh_buffer_extend(out, stream.avail_out);
    bool is_whole = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    deflateEnd(&stream);
    LH_TRY_ALLOC(is_whole);
    lh_buffer_truncate(out, out->len - stream.avail_out);
    return NULL;
}

static struct lh_error *say_gaps(struct writing *writing, const Pprof__Profile *profile)
{
    if (writing->weighing->lacks_counts)
        LH_TRY(writing_note(writing,
                            "The number of blocks is unknown, so there is no inuse_objects."));
    for (size_t i = 0; i < profile->n_locations; i++)
        if (!profile->locations[i]->n_lines)
            return writing_note(
                writing,
                "pprof shows a frame with no name as its module; its -addresses tells them apart.");
    return NULL;
}

struct lh_error *write_pprof(struct writing *writing)
{
    const struct lh_weighing *weighing = writing->weighing;
    const char *title = writing_title(writing);
    LH_TRY_ALLOC(title);
    LH_AUTO(profiling_deinit)
    struct profiling to = {.arena = &writing->scratch, .profile = PPROF__PROFILE__INIT};
    Pprof__Column period_type = PPROF__COLUMN__INIT;
    to.profile.period_type = &period_type;
    describe(&to, weighing, title);
    Pprof__Label label = PPROF__LABEL__INIT, *base = &label;
    if (weighing->is_diff) {
        LH_PB_SET(base, key, index_of(&to, "pprof::base"));
        LH_PB_SET(base, text, index_of(&to, "true"));
    }
    for (size_t i = 0; i < weighing->stacks.count && !to.failed; i++) {
        const struct lh_weighed_stack *weighed = &weighing->stacks.items[i];
        add_sample(&to, weighed->stack, weighed->after, NULL);
        add_sample(&to, weighed->stack, weighed->before, &base);
    }
    LH_TRY_ALLOC(!to.failed);
    put_program_first(&to.profile);
    struct lh_bytes plain;
    LH_TRY(lh_pb_pack(to.arena, &to.profile.base, &plain));
    LH_TRY(append_gzipped(&writing->out, plain));
    return say_gaps(writing, &to.profile);
}
