#include "base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SMALLEST_BLOCK_BYTES = 2 * LH_KIB, LARGEST_SHARED_BLOCK_BYTES = LH_MIB };
enum { HUGE_PAGE_BYTES = 2 * LH_MIB, HUGE_MAPPING_BYTES = 2 * HUGE_PAGE_BYTES };

struct lh_arena_block {
    struct lh_arena_block *next;
    size_t used, capacity;
    void *mapping; // that it lies in; NULL if it is from malloc
    alignas(max_align_t) uint8_t data[];
};

void lh_arena_deinit(struct lh_arena *arena)
{
    while (arena->blocks) {
        struct lh_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        if (block->mapping)
            munmap(block->mapping, HUGE_MAPPING_BYTES);
        else
            free(block);
    }
    arena->reserved_bytes = 0;
}

void lh_arena_absorb(struct lh_arena *arena, struct lh_arena *other)
{
    struct lh_arena_block **end = &arena->blocks;
    while (*end)
        end = &(*end)->next;
    *end = other->blocks;
    arena->reserved_bytes += other->reserved_bytes;
    *other = lh_arena_with_limit(other->limit_bytes);
}

/// Not from malloc, whose heap would keep the advice and then hold 2 MiB for any small block.
static struct lh_arena_block *add_huge_page(struct lh_arena *arena)
{
    char *mapping =
        mmap(NULL, HUGE_MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    struct lh_arena_block *block = (void *)(mapping + -(uintptr_t)mapping % HUGE_PAGE_BYTES);
    madvise(block, HUGE_PAGE_BYTES, MADV_HUGEPAGE); // if the kernel has none, small pages serve
    *block = (struct lh_arena_block){
        .next = arena->blocks, .capacity = HUGE_PAGE_BYTES - sizeof *block, .mapping = mapping};
    arena->reserved_bytes += block->capacity;
    return arena->blocks = block;
}

static struct lh_arena_block *add_block(struct lh_arena *arena, size_t needed)
{
    size_t limit = arena->limit_bytes ? arena->limit_bytes : SIZE_MAX / 2;
    size_t room = limit - LH_MIN(arena->reserved_bytes, limit);
    if (needed > room)
        return NULL;
    if (arena->wants_huge_pages && LH_MIN(arena->reserved_bytes, room) >= HUGE_PAGE_BYTES &&
        needed <= HUGE_PAGE_BYTES / 4)
        return add_huge_page(arena);
    size_t usual = LH_MAX(arena->reserved_bytes, (size_t)SMALLEST_BLOCK_BYTES);
    usual = LH_MIN(usual, (size_t)LARGEST_SHARED_BLOCK_BYTES);
    size_t capacity = LH_MAX(needed, LH_MIN(usual, room));
    struct lh_arena_block *block = malloc(sizeof *block + capacity);
    if (!block)
        return NULL;
    // A block that one request fills goes second, so that the first's free space is not lost.
    struct lh_arena_block **place =
        arena->blocks && capacity == needed ? &arena->blocks->next : &arena->blocks;
    *block = (struct lh_arena_block){.next = *place, .capacity = capacity};
    *place = block;
    arena->reserved_bytes += capacity;
    return block;
}

static void *take(struct lh_arena *arena, size_t len)
{
    if (len > SIZE_MAX / 2)
        return NULL;
    size_t needed = (len + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    struct lh_arena_block *block = arena->blocks;
    if (!block || block->capacity - block->used < needed)
        block = add_block(arena, needed);
    if (!block)
        return NULL;
    block->used += needed;
    return block->data + block->used - needed;
}

void *lh_arena_alloc_unset(struct lh_arena *arena, size_t count, size_t size)
{
    size_t len;
    return __builtin_mul_overflow(count, size, &len) ? NULL : take(arena, len);
}

void *lh_arena_alloc(struct lh_arena *arena, size_t count, size_t size)
{
    void *memory = lh_arena_alloc_unset(arena, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *lh_arena_copy(struct lh_arena *arena, const void *data, size_t len)
{
    char *copy = len < SIZE_MAX ? take(arena, len + 1) : NULL;
    if (!copy)
        return NULL;
    if (len)
        memcpy(copy, data, len);
    copy[len] = '\0';
    return copy;
}

char *lh_arena_strdup(struct lh_arena *arena, const char *text)
{
    return lh_arena_copy(arena, text, strlen(text));
}

char *lh_arena_vprintf(struct lh_arena *arena, const char *format, va_list arguments)
{
    va_list measuring;
    va_copy(measuring, arguments);
    int len = vsnprintf(NULL, 0, format, measuring);
    va_end(measuring);
    char *text = len < 0 ? NULL : take(arena, (size_t)len + 1);
    if (text)
        vsnprintf(text, (size_t)len + 1, format, arguments);
    return text;
}

char *lh_arena_printf(struct lh_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = lh_arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}
