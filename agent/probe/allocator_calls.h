// The calls that only some allocators have, for hooks_allocators.c.
//
// X(name, what it does), where `a` to `f` are its arguments. A family's first call is the one that
// shows the family to be there.
#pragma once

#define FREE_SIZED_CALLS(X)                                                                        \
    X(free_sized, frees(call))                                                                     \
    X(free_aligned_sized, frees(call))

/// glibc has withdrawn it; tcmalloc and mimalloc have not.
#define CFREE_CALLS(X) X(cfree, frees(call))

#define JEMALLOC_CALLS(X)                                                                          \
    X(mallocx, allocates(call, a))                                                                 \
    X(rallocx, resizes(call, a, b))                                                                \
    X(xallocx, resizes_in_place_with_extra(call))                                                  \
    X(dallocx, frees(call))                                                                        \
    X(sdallocx, frees(call))

#define TCMALLOC_CALLS(X)                                                                          \
    X(tc_malloc, allocates(call, a))                                                               \
    X(tc_malloc_skip_new_handler, allocates(call, a))                                              \
    X(tc_calloc, allocates(call, product(a, b)))                                                   \
    X(tc_realloc, resizes(call, a, b))                                                             \
    X(tc_memalign, allocates(call, b))                                                             \
    X(tc_posix_memalign, allocates_into_first(call, c))                                            \
    X(tc_valloc, allocates(call, a))                                                               \
    X(tc_pvalloc, allocates(call, a))                                                              \
    X(tc_new, allocates(call, a))                                                                  \
    X(tc_new_nothrow, allocates(call, a))                                                          \
    X(tc_new_aligned, allocates(call, a))                                                          \
    X(tc_new_aligned_nothrow, allocates(call, a))                                                  \
    X(tc_newarray, allocates(call, a))                                                             \
    X(tc_newarray_nothrow, allocates(call, a))                                                     \
    X(tc_newarray_aligned, allocates(call, a))                                                     \
    X(tc_newarray_aligned_nothrow, allocates(call, a))                                             \
    X(tc_free, frees(call))                                                                        \
    X(tc_free_sized, frees(call))                                                                  \
    X(tc_cfree, frees(call))                                                                       \
    X(tc_delete, frees(call))                                                                      \
    X(tc_delete_sized, frees(call))                                                                \
    X(tc_delete_nothrow, frees(call))                                                              \
    X(tc_delete_aligned, frees(call))                                                              \
    X(tc_delete_sized_aligned, frees(call))                                                        \
    X(tc_delete_aligned_nothrow, frees(call))                                                      \
    X(tc_deletearray, frees(call))                                                                 \
    X(tc_deletearray_sized, frees(call))                                                           \
    X(tc_deletearray_nothrow, frees(call))                                                         \
    X(tc_deletearray_aligned, frees(call))                                                         \
    X(tc_deletearray_sized_aligned, frees(call))                                                   \
    X(tc_deletearray_aligned_nothrow, frees(call))

/// Calls that have a twin which takes a heap first.
#define MIMALLOC_TWINS(X, prefix, first, second, third)                                            \
    X(prefix##malloc, allocates(call, first))                                                      \
    X(prefix##malloc_small, allocates(call, first))                                                \
    X(prefix##malloc_aligned, allocates(call, first))                                              \
    X(prefix##malloc_aligned_at, allocates(call, first))                                           \
    X(prefix##mallocn, allocates(call, product(first, second)))                                    \
    X(prefix##zalloc, allocates(call, first))                                                      \
    X(prefix##zalloc_aligned, allocates(call, first))                                              \
    X(prefix##zalloc_aligned_at, allocates(call, first))                                           \
    X(prefix##calloc, allocates(call, product(first, second)))                                     \
    X(prefix##calloc_aligned, allocates(call, product(first, second)))                             \
    X(prefix##calloc_aligned_at, allocates(call, product(first, second)))                          \
    X(prefix##realloc, resizes(call, first, second))                                               \
    X(prefix##realloc_aligned, resizes(call, first, second))                                       \
    X(prefix##realloc_aligned_at, resizes(call, first, second))                                    \
    X(prefix##reallocn, resizes(call, first, product(second, third)))                              \
    X(prefix##reallocf, resizes_or_frees(call, first, second))                                     \
    X(prefix##rezalloc, resizes(call, first, second))                                              \
    X(prefix##rezalloc_aligned, resizes(call, first, second))                                      \
    X(prefix##rezalloc_aligned_at, resizes(call, first, second))                                   \
    X(prefix##recalloc, resizes(call, first, product(second, third)))                              \
    X(prefix##recalloc_aligned, resizes(call, first, product(second, third)))                      \
    X(prefix##recalloc_aligned_at, resizes(call, first, product(second, third)))                   \
    X(prefix##strdup, copies_text(call, 1, 0))                                                     \
    X(prefix##strndup, copies_text(call, 1, 0))                                                    \
    X(prefix##realpath, copies_text(call, 1, second))

#define MIMALLOC_CALLS(X)                                                                          \
    MIMALLOC_TWINS(X, mi_, a, b, c)                                                                \
    MIMALLOC_TWINS(X, mi_heap_, b, c, d)                                                           \
    X(mi_zalloc_small, allocates(call, a))                                                         \
    X(mi_valloc, allocates(call, a))                                                               \
    X(mi_pvalloc, allocates(call, a))                                                              \
    X(mi_memalign, allocates(call, b))                                                             \
    X(mi_aligned_alloc, allocates(call, b))                                                        \
    X(mi_posix_memalign, allocates_into_first(call, c))                                            \
    X(mi_reallocarray, resizes(call, a, product(b, c)))                                            \
    X(mi_reallocarr, resizes_into_first(call, product(b, c)))                                      \
    X(mi_aligned_recalloc, resizes(call, a, product(b, c)))                                        \
    X(mi_aligned_offset_recalloc, resizes(call, a, product(b, c)))                                 \
    X(mi_expand, resizes_in_place(call))                                                           \
    X(mi__expand, resizes_in_place(call))                                                          \
    X(mi_mbsdup, copies_text(call, 1, 0))                                                          \
    X(mi_wcsdup, copies_text(call, 2, 0))                                                          \
    X(mi_dupenv_s, copies_text_into_first(call))                                                   \
    X(mi_new, allocates(call, a))                                                                  \
    X(mi_new_nothrow, allocates(call, a))                                                          \
    X(mi_new_aligned, allocates(call, a))                                                          \
    X(mi_new_aligned_nothrow, allocates(call, a))                                                  \
    X(mi_new_n, allocates(call, product(a, b)))                                                    \
    X(mi_new_realloc, resizes(call, a, b))                                                         \
    X(mi_new_reallocn, resizes(call, a, product(b, c)))                                            \
    X(mi_heap_alloc_new, allocates(call, b))                                                       \
    X(mi_heap_alloc_new_n, allocates(call, product(b, c)))                                         \
    X(mi_free, frees(call))                                                                        \
    X(mi_free_size, frees(call))                                                                   \
    X(mi_free_aligned, frees(call))                                                                \
    X(mi_free_size_aligned, frees(call))                                                           \
    X(mi_cfree, frees(call))                                                                       \
    X(mi_heap_destroy, destroys_mimalloc_heap(call))                                               \
    X(_aligned_malloc, allocates(call, b))                                                         \
    X(reallocf, resizes_or_frees(call, a, b))                                                      \
    X(reallocarr, resizes_into_first(call, product(b, c)))                                         \
    X(vfree, frees(call))

#define ALLOCATOR_CALLS(X)                                                                         \
    FREE_SIZED_CALLS(X) CFREE_CALLS(X) JEMALLOC_CALLS(X) TCMALLOC_CALLS(X) MIMALLOC_CALLS(X)
