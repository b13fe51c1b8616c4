// A thread's mapping has a guard, its stack, its thread-local variables and, at the thread pointer,
// glibc's record of it (struct pthread). The first thread has those last two apart from its stack.
#include "agent/heap/threads.h"

#include "agent/heap/words.h"
#include "base/map.h"

enum {
    RED_ZONE_BYTES = 128, // which a function may use below the stack pointer
    RECORD_BYTES = 2304,
    RECORD_ALIGNMENT = 64,
    SELF_AT = 16, // and at 0
    MOST_TLS_BYTES = LH_MIB,
    MOST_OVERLAPS = 8,
};

// In a ucontext_t, of swapcontext or of a signal. It points to its floating-point state, just
// above.
enum {
    CONTEXT_STACK_AT = 160,
    CONTEXT_CODE_AT = 168,
    CONTEXT_FLOATS_AT = 224,
    FARTHEST_FLOATS_BYTES = 512
};

#define USER_ADDRESS_END (UINT64_C(1) << 47)

uint64_t threads_tls_bytes(const struct core *core)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < core->module_count; i++)
        bytes += LH_MIN(core->modules[i].tls_bytes, MOST_TLS_BYTES) + RECORD_ALIGNMENT;
    return LH_MIN(bytes, MOST_TLS_BYTES);
}

struct span thread_variables(const struct core *core, const struct core_thread *thread,
                             uint64_t tls_bytes)
{
    uint64_t record = thread->thread_pointer;
    const struct core_region *region = core_region_at(core, record);
    if (!region)
        return (struct span){0};
    uint64_t start = record - LH_MIN(tls_bytes, record - region->start);
    if (thread->stack_pointer > start && thread->stack_pointer < record)
        start = thread->stack_pointer;
    return (struct span){start, record + LH_MIN(region->end - record, RECORD_BYTES)};
}

/// The record has the mapping's start and size, at a place that differs between versions.
static struct span mapping_of(const struct core *core, uint64_t record)
{
    for (size_t at = 0; at < RECORD_BYTES; at += sizeof(uint64_t)) {
        uint64_t start = core_word(core, record + at);
        if (!start || start % CORE_PAGE_BYTES || start >= record)
            continue;
        uint64_t end = start + core_word(core, record + at + sizeof start);
        if (end >= record + RECORD_BYTES && end - record <= 2 * (uint64_t)CORE_PAGE_BYTES)
            return (struct span){start, end};
    }
    return (struct span){0};
}

/// The kernel puts it above all else that can be written to.
static struct span first_stack(const struct core *core)
{
    for (size_t i = core->region_count; i-- > 0;) {
        const struct core_region *region = &core->regions[i];
        if (region->is_writable && region->end <= USER_ADDRESS_END)
            return region->path ? (struct span){0} : (struct span){region->start, region->end};
    }
    return (struct span){0};
}

struct thread_stack thread_stack(const struct core *core, const struct core_thread *thread)
{
    uint64_t pointer = thread->stack_pointer;
    struct span whole = mapping_of(core, thread->thread_pointer);
    if (!span_holds(whole, pointer) && thread->id == core->pid)
        whole = first_stack(core);
    if (!span_holds(whole, pointer))
        return (struct thread_stack){0};
    uint64_t edge = pointer - LH_MIN(pointer - whole.start, RED_ZONE_BYTES);
    return (struct thread_stack){.live = {edge, whole.end}, .dead = {whole.start, edge}};
}

static uint64_t count_words(const struct core *core, struct span area)
{
    uint64_t count = 0;
    struct word_walk walk = word_walk_of(core, area);
    for (struct words words; word_walk_next(&walk, &words);)
        count += words.count;
    return count;
}

struct lh_error *threads_check_apart(const struct core *core)
{
    uint64_t most = MOST_OVERLAPS * count_words(core, (struct span){0, UINT64_MAX});
    uint64_t tls_bytes = threads_tls_bytes(core), count = 0;
    for (size_t i = 0; i < core->thread_count && count <= most; i++)
        count += count_words(core, thread_variables(core, &core->threads[i], tls_bytes)) +
                 count_words(core, thread_stack(core, &core->threads[i]).live);
    return count > most
               ? lh_error_new(LH_MALFORMED, "its threads claim the same memory as their stacks")
               : NULL;
}

struct lh_error *threads_find_suspended(const struct core *core, struct span area, area_set *tops)
{
    struct word_walk walk = word_walk_of(core, area);
    for (struct words words; word_walk_next(&walk, &words);)
        for (size_t i = 0; i < words.count; i++) {
            uint64_t at = words.address + i * sizeof at, context = at - CONTEXT_FLOATS_AT;
            if (words_get(words, i) - at - 1 >= FARTHEST_FLOATS_BYTES)
                continue;
            const struct core_region *code =
                core_region_at(core, core_word(core, context + CONTEXT_CODE_AT));
            uint64_t pointer = core_word(core, context + CONTEXT_STACK_AT);
            if (code && code->is_code)
                LH_TRY(areas_add(tops, (struct span){pointer - RED_ZONE_BYTES, pointer}));
        }
    return NULL;
}

/// The first in the region, or 0.
static uint64_t find_record(const struct core *core, const struct core_region *region)
{
    struct word_walk walk = word_walk_of(core, (struct span){region->start, region->end});
    for (struct words words; word_walk_next(&walk, &words);)
        for (size_t i = -words.address % RECORD_ALIGNMENT / sizeof(uint64_t); i < words.count;
             i += RECORD_ALIGNMENT / sizeof(uint64_t)) {
            uint64_t at = words.address + i * sizeof at;
            if (words_get(words, i) == at && core_word(core, at + SELF_AT) == at)
                return at;
        }
    return 0;
}

struct lh_error *threads_find_finished(const struct core *core, area_set *records, area_set *dead)
{
    LH_AUTO(lh_map_deinit) struct lh_map running = {0};
    for (size_t i = 0; i < core->thread_count; i++)
        LH_TRY_ALLOC(lh_map_insert(&running, core->threads[i].thread_pointer));
    for (size_t i = 1; i < core->region_count; i++) {
        // A stack with no guard may be the program's own memory, and in other use by now.
        const struct core_region *region = &core->regions[i], *guard = region - 1;
        if (region->path || !region->is_writable || guard->path || guard->is_writable ||
            guard->end != region->start)
            continue;
        uint64_t record = find_record(core, region);
        struct span whole =
            record && !lh_map_find(&running, record) ? mapping_of(core, record) : (struct span){0};
        if (whole.start < guard->start || whole.start >= guard->end)
            continue;
        LH_TRY(areas_add(dead, (struct span){whole.start, record}));
        LH_TRY(areas_add(records, (struct span){record, whole.end}));
    }
    return NULL;
}
