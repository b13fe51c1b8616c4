#include "server/formats/read/heap_profile.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "proto/size_class.h"

enum { MOST_PLACES = 1 << 20, MOST_FRAMES = 2 * PROFILE_MAX_DEPTH };

/// A few bytes of a file can stand for a deep stack of long names.
#define MOST_STACK_BYTES LH_GIB

/// The records of one stack and one size class.
struct profile_sum {
    struct heap_record record;
    uint32_t depth;
    uint8_t size_class;
    bool truncated;
    struct place *places[];
};

void heap_profile_deinit(struct heap_profile *profile)
{
    memory_map_deinit(&profile->map);
    lh_map_deinit(&profile->places);
    lh_map_deinit(&profile->sums_by_hash);
}

struct lh_error *heap_profile_place(struct heap_profile *profile, uint64_t key,
                                    struct place **place)
{
    if ((*place = lh_map_get(&profile->places, key)))
        return NULL;
    if (profile->places.count >= MOST_PLACES)
        return lh_error_new(LH_LIMIT, "the profile has more than %d distinct addresses",
                            MOST_PLACES);
    *place = LH_NEW(&profile->reading->scratch, struct place, 1);
    LH_TRY_ALLOC(*place && lh_map_put(&profile->places, key, *place));
    return NULL;
}

void heap_profile_push(struct heap_profile *profile, struct place *place)
{
    if (profile->depth < PROFILE_MAX_DEPTH)
        profile->stack[profile->depth] = place;
    profile->depth++;
}

static struct lh_error *spend(struct heap_profile *profile, size_t bytes)
{
    profile->stack_bytes += bytes;
    if (profile->stack_bytes > MOST_STACK_BYTES)
        return lh_error_new(LH_LIMIT, "the profile's stacks would take more than %zu MiB",
                            MOST_STACK_BYTES / LH_MIB);
    return NULL;
}

struct lh_error *heap_profile_make_names(struct heap_profile *profile, struct place *place,
                                         size_t count)
{
    LH_TRY(spend(profile, count * sizeof *place->named));
    LH_TRY_ALLOC(place->named = LH_NEW(&profile->reading->scratch, struct lh_frame, count));
    place->named_count = (uint32_t)count;
    return NULL;
}

struct lh_error *heap_profile_text(struct heap_profile *profile, struct lh_bytes text,
                                   const char **kept)
{
    *kept = NULL;
    if (!text.len)
        return NULL;
    LH_TRY_ALLOC(*kept = input_text(profile->reading->input, &profile->reading->scratch, text));
    return spend(profile, strlen(*kept) + sizeof(max_align_t));
}

static struct lh_error *add_sum(struct heap_profile *profile, const struct profile_sum *like,
                                struct profile_sum **sum)
{
    struct lh_arena *arena = &profile->reading->scratch;
    if (profile->sums.count >= LH_MAX_ROWS)
        return lh_error_new(LH_LIMIT, "the profile has more than %d distinct stacks", LH_MAX_ROWS);
    LH_TRY(spend(profile, like->depth * (sizeof(struct place *) + sizeof(struct lh_frame))));
    *sum = lh_arena_alloc(arena, 1, sizeof **sum + like->depth * sizeof(struct place *));
    LH_TRY_ALLOC(*sum && LH_PUSH(arena, &profile->sums, *sum));
    **sum = *like;
    for (size_t i = 0; i < like->depth; i++) {
        struct place *place = (*sum)->places[i] = profile->stack[i];
        if (!place->uses++)
            LH_TRY_ALLOC(LH_PUSH(arena, &profile->used, place));
    }
    return NULL;
}

static struct lh_error *find_or_add_sum(struct heap_profile *profile,
                                        const struct profile_sum *like, struct profile_sum **found)
{
    uint64_t key = lh_hash_add(like->size_class, like->truncated);
    for (size_t i = 0; i < like->depth; i++)
        key = lh_hash_add(key, (uintptr_t)profile->stack[i]);
    for (struct profile_sum *sum; (sum = lh_map_get(&profile->sums_by_hash, key)); key++)
        if (sum->depth == like->depth && sum->size_class == like->size_class &&
            sum->truncated == like->truncated &&
            memcmp(sum->places, profile->stack, like->depth * sizeof(struct place *)) == 0) {
            *found = sum;
            return NULL;
        }
    LH_TRY(add_sum(profile, like, found));
    LH_TRY_ALLOC(lh_map_put(&profile->sums_by_hash, key, *found));
    return NULL;
}

struct lh_error *heap_profile_add(struct heap_profile *profile, struct heap_record record)
{
    struct profile_sum like = {.depth = (uint32_t)LH_MIN(profile->depth, (size_t)PROFILE_MAX_DEPTH),
                               .truncated = profile->depth > PROFILE_MAX_DEPTH},
                       *sum;
    profile->depth = 0;
    if (record.bytes <= 0)
        return NULL;
    double most = (double)LH_MAX_QUANTITY;
    if (record.count >= 1)
        like.size_class = lh_size_class_of((uint64_t)fmin(record.bytes / record.count, most));
    LH_TRY(find_or_add_sum(profile, &like, &sum));
    sum->record.bytes += record.bytes;
    sum->record.count += record.count;
    if (sum->record.bytes > most || sum->record.count > most)
        return lh_error_new(LH_LIMIT, "a stack holds more than 1 PiB, or as many blocks");
    sum->record.samples += record.samples;
    return NULL;
}

double sampling_chance(double block_bytes, int64_t sample_bytes)
{
    return sample_bytes > 1 ? -expm1(-block_bytes / (double)sample_bytes) : 1;
}

/// Gives the place its module and offset, and lists it with its file if it needs a name.
static struct lh_error *locate(struct heap_profile *profile, struct place *place, size_t *strays)
{
    struct lh_arena *arena = &profile->reading->scratch;
    const struct mapped_code *code = place->code ?: memory_map_find(&profile->map, place->address);
    struct lh_frame unnamed = {.offset = place->address, .has_offset = place->address != 0};
    if (code) {
        unnamed = mapped_code_frame(code, place->address);
        unnamed.function_start = place->function_start;
        if (!place->address)
            unnamed = (struct lh_frame){.module = unnamed.module};
    }
    for (size_t i = 0; i < place->named_count; i++) {
        struct lh_frame *frame = &place->named[i];
        frame->inlined = i + 1 < place->named_count;
        if (!code) // a bare address would only keep runs apart
            continue;
        frame->module = unnamed.module;
        frame->module_id = unnamed.module_id;
        frame->offset = unnamed.offset;
        frame->has_offset = unnamed.has_offset;
    }
    place->frames = (struct lh_stack){.frames = place->named, .depth = place->named_count};
    if (place->named_count)
        return NULL;
    place->frames.depth = 1;
    LH_TRY_ALLOC(place->frames.frames = lh_arena_copy(arena, &unnamed, sizeof unnamed));
    *strays += !code && place->address;
    if (code && code->file && place->address)
        LH_TRY_ALLOC(LH_PUSH(arena, &code->file->calls,
                             (struct mapped_call){place->address, code, &place->frames}));
    return NULL;
}

static struct lh_error *name_places(struct heap_profile *profile, int64_t time_unix_ms)
{
    const struct hints *hints = profile->reading->hints;
    size_t strays = 0;
    for (size_t i = 0; i < profile->used.count; i++)
        LH_TRY(locate(profile, profile->used.items[i], &strays));
    if (strays && !profile->map.code.count)
        LH_TRY(reading_warn(profile->reading,
                            "the profile has no memory map, so its addresses get no names, and may "
                            "not match those of another run"));
    for (size_t i = 0; hints->binaries && i < profile->map.files.count; i++)
        if (profile->map.files.items[i]->calls.count)
            LH_TRY(hints->binaries->name_calls(hints->binaries, profile->reading,
                                               time_unix_ms ?: hints->changed_unix_ms,
                                               profile->map.files.items[i]));
    return NULL;
}

static size_t text_bytes(const struct lh_frame *frame)
{
    const char *texts[] = {frame->function, frame->file, frame->module, frame->module_id};
    size_t bytes = 0;
    for (size_t i = 0; i < LH_COUNT(texts); i++)
        bytes += texts[i] ? strlen(texts[i]) + 1 : 0;
    return bytes;
}

/// Before any stack is copied, so that a profile is refused while it still costs little.
static struct lh_error *spend_on_names(struct heap_profile *profile)
{
    for (size_t i = 0; i < profile->used.count; i++) {
        const struct place *place = profile->used.items[i];
        for (size_t j = 0; j < place->frames.depth; j++)
            LH_TRY(spend(profile, place->uses * (text_bytes(&place->frames.frames[j]) +
                                                 (j ? sizeof(struct lh_frame) : 0))));
    }
    return NULL;
}

/// `frames` has room for MOST_FRAMES.
static struct lh_stack join_places(const struct profile_sum *sum, struct lh_frame *frames)
{
    struct lh_stack stack = {.frames = frames, .truncated = sum->truncated};
    for (size_t i = 0; i < sum->depth; i++) {
        const struct lh_stack *part = &sum->places[i]->frames;
        if (stack.depth + part->depth > MOST_FRAMES) {
            stack.truncated = true;
            break;
        }
        memcpy(frames + stack.depth, part->frames, part->depth * sizeof *frames);
        stack.depth += part->depth;
    }
    return stack;
}

struct lh_error *heap_profile_finish(struct heap_profile *profile, struct heap_origin origin)
{
    struct reading *reading = profile->reading;
    LH_TRY(name_places(profile, origin.time_unix_ms));
    LH_TRY(spend_on_names(profile));
    LH_AUTO(heap_builder_deinit)
    struct heap_builder heap = {.reading = reading, .kind = LH__KIND__HEAP};
    struct lh_frame *frames = LH_NEW(&reading->scratch, struct lh_frame, MOST_FRAMES);
    LH_TRY_ALLOC(frames);
    for (size_t i = 0; i < profile->sums.count; i++) {
        struct profile_sum *sum = profile->sums.items[i];
        struct lh_stack stack = join_places(sum, frames);
        LH_TRY(fleet_builder_add_stack(reading->builder, &stack, &sum->record.stack));
        LH_TRY(heap_builder_add(&heap, sum->record));
    }
    origin.service = reading->hints->service ?: memory_map_program(&profile->map) ?: origin.service;
    return heap_builder_finish(&heap, origin);
}
