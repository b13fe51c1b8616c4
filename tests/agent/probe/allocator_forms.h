// Every way to get a block of BYTES from an allocator's own calls, each with a way to free it.
//
// X(name, how to make it, how to free `block`). `heap` is a mimalloc heap, `text` fills a block,
// and seed() is a smaller block from malloc.
#pragma once

enum { BYTES = 640, ALIGN = 64, MALLOCX_ZERO = 0x40 };

#define SIZED_FORMS(X)                                                                             \
    X(sized, (word)malloc(BYTES), CALL(free_sized, block, BYTES))                                  \
    X(aligned_sized, (word)aligned_alloc(ALIGN, BYTES),                                            \
      CALL(free_aligned_sized, block, ALIGN, BYTES))

#define JEMALLOC_FORMS(X)                                                                          \
    X(mallocx, CALL(mallocx, BYTES, MALLOCX_ZERO), CALL(dallocx, block, 0))                        \
    X(mallocx_free, CALL(mallocx, BYTES, 0), free((void *)block))                                  \
    X(malloc_sdallocx, (word)malloc(BYTES), CALL(sdallocx, block, BYTES, 0))                       \
    X(rallocx, CALL(rallocx, seed(), BYTES, 0), CALL(sdallocx, block, BYTES, 0))                   \
    X(xallocx, (block = seed(), CALL(xallocx, block, BYTES - 4, 9999, 0), block),                  \
      CALL(dallocx, block, 0))                                                                     \
    X(by_dlsym, looked_up("mallocx")(BYTES, 0, 0, 0, 0, 0),                                        \
      looked_up("dallocx")(block, 0, 0, 0, 0, 0))                                                  \
    X(by_table, table.make(BYTES, 0, 0, 0, 0, 0), table.release(block, 0, 0, 0, 0, 0))

#define FORM(X, make, arguments, ...) X(make, CALL(make, UNWRAP arguments), CALL(__VA_ARGS__))
#define UNWRAP(...) __VA_ARGS__

#define TCMALLOC_OPERATOR_FORMS(X, make, release)                                                  \
    FORM(X, make, (BYTES), release, block)                                                         \
    FORM(X, make##_nothrow, (BYTES), release##_nothrow, block)                                     \
    FORM(X, make##_aligned, (BYTES, ALIGN), release##_aligned, block, ALIGN)                       \
    FORM(X, make##_aligned_nothrow, (BYTES, ALIGN), release##_aligned_nothrow, block, ALIGN)       \
    X(release##_sized, CALL(make, BYTES), CALL(release##_sized, block, BYTES))                     \
    X(release##_sized_aligned, CALL(make##_aligned, BYTES, ALIGN),                                 \
      CALL(release##_sized_aligned, block, BYTES, ALIGN))

#define TCMALLOC_FORMS(X)                                                                          \
    FORM(X, tc_malloc, (BYTES), tc_free, block)                                                    \
    FORM(X, tc_malloc_skip_new_handler, (BYTES), tc_free_sized, block, BYTES)                      \
    FORM(X, tc_calloc, (8, BYTES / 8), tc_cfree, block)                                            \
    FORM(X, tc_realloc, (seed(), BYTES), tc_realloc, block, 0)                                     \
    FORM(X, tc_memalign, (ALIGN, BYTES), cfree, block)                                             \
    FORM(X, tc_valloc, (BYTES), tc_free, block)                                                    \
    FORM(X, tc_pvalloc, (BYTES), tc_free, block)                                                   \
    X(tc_posix_memalign, (CALL(tc_posix_memalign, (word)&block, ALIGN, BYTES), block),             \
      free((void *)block))                                                                         \
    TCMALLOC_OPERATOR_FORMS(X, tc_new, tc_delete)                                                  \
    TCMALLOC_OPERATOR_FORMS(X, tc_newarray, tc_deletearray)

#define MI_FORM(X, make, ...) FORM(X, make, (__VA_ARGS__), mi_free, block)
#define MI_TWIN_FORMS(X, name, ...)                                                                \
    MI_FORM(X, mi_##name, __VA_ARGS__) MI_FORM(X, mi_heap_##name, heap, __VA_ARGS__)
#define MI_ALIGNED_FORMS(X, name, ...)                                                             \
    MI_TWIN_FORMS(X, name, __VA_ARGS__)                                                            \
    MI_TWIN_FORMS(X, name##_aligned, __VA_ARGS__, ALIGN)                                           \
    MI_TWIN_FORMS(X, name##_aligned_at, __VA_ARGS__, ALIGN, 8)

#define MIMALLOC_FORMS(X)                                                                          \
    MI_ALIGNED_FORMS(X, malloc, BYTES)                                                             \
    MI_ALIGNED_FORMS(X, zalloc, BYTES)                                                             \
    MI_ALIGNED_FORMS(X, calloc, 8, BYTES / 8)                                                      \
    MI_ALIGNED_FORMS(X, realloc, seed(), BYTES)                                                    \
    MI_ALIGNED_FORMS(X, rezalloc, seed(), BYTES)                                                   \
    MI_ALIGNED_FORMS(X, recalloc, seed(), 8, BYTES / 8)                                            \
    MI_TWIN_FORMS(X, malloc_small, BYTES)                                                          \
    MI_TWIN_FORMS(X, mallocn, 8, BYTES / 8)                                                        \
    MI_TWIN_FORMS(X, reallocn, seed(), 8, BYTES / 8)                                               \
    MI_TWIN_FORMS(X, reallocf, seed(), BYTES)                                                      \
    MI_TWIN_FORMS(X, strdup, (word)text)                                                           \
    MI_TWIN_FORMS(X, strndup, (word)text, 9999)                                                    \
    FORM(X, mi_zalloc_small, (BYTES), mi_free_size, block, BYTES)                                  \
    FORM(X, mi_memalign, (ALIGN, BYTES), mi_free_aligned, block, ALIGN)                            \
    FORM(X, mi_aligned_alloc, (ALIGN, BYTES), mi_free_size_aligned, block, BYTES, ALIGN)           \
    FORM(X, mi_valloc, (BYTES), mi_cfree, block)                                                   \
    FORM(X, mi_pvalloc, (BYTES), vfree, block)                                                     \
    FORM(X, _aligned_malloc, (ALIGN, BYTES), cfree, block)                                         \
    FORM(X, reallocf, (seed(), BYTES), reallocf, block, SIZE_MAX / 2)                              \
    MI_FORM(X, mi_reallocarray, seed(), 8, BYTES / 8)                                              \
    MI_FORM(X, mi_aligned_recalloc, seed(), 8, BYTES / 8, ALIGN)                                   \
    MI_FORM(X, mi_aligned_offset_recalloc, seed(), 8, BYTES / 8, ALIGN, 8)                         \
    MI_FORM(X, mi_expand, seed(), BYTES)                                                           \
    MI_FORM(X, mi__expand, seed(), BYTES)                                                          \
    MI_FORM(X, mi_mbsdup, (word)text)                                                              \
    MI_FORM(X, mi_wcsdup, (word)wide_text)                                                         \
    MI_FORM(X, mi_new, BYTES)                                                                      \
    MI_FORM(X, mi_new_nothrow, BYTES)                                                              \
    MI_FORM(X, mi_new_aligned, BYTES, ALIGN)                                                       \
    MI_FORM(X, mi_new_aligned_nothrow, BYTES, ALIGN)                                               \
    MI_FORM(X, mi_new_n, 8, BYTES / 8)                                                             \
    MI_FORM(X, mi_new_realloc, seed(), BYTES)                                                      \
    MI_FORM(X, mi_new_reallocn, seed(), 8, BYTES / 8)                                              \
    MI_FORM(X, mi_heap_alloc_new, heap, BYTES)                                                     \
    MI_FORM(X, mi_heap_alloc_new_n, heap, 8, BYTES / 8)                                            \
    X(mi_posix_memalign, (CALL(mi_posix_memalign, (word)&block, ALIGN, BYTES), block),             \
      free((void *)block))                                                                         \
    X(mi_reallocarr, (block = seed(), CALL(mi_reallocarr, (word)&block, 8, BYTES / 8), block),     \
      free((void *)block))                                                                         \
    X(mi_dupenv_s, (CALL(mi_dupenv_s, (word)&block, 0, (word) "TEXT"), block), free((void *)block))

#define ALLOCATOR_FORMS(X) SIZED_FORMS(X) JEMALLOC_FORMS(X) TCMALLOC_FORMS(X) MIMALLOC_FORMS(X)

#define AS_FORM_NUMBER(name, make, release) FORM_##name,
enum form { ALLOCATOR_FORMS(AS_FORM_NUMBER) FORM_COUNT };
