// C++'s operators new and delete. Each is one jump, by a route that is chosen at start-up:
//
//  - straight to the next definition, where that calls malloc or free, as the C++ runtime's do;
//  - through the countdown or the filter first, where it is the allocator's own and does not;
//  - to a stand-in, where there is none because the C++ runtime comes later, with a plug-in.
//
// The operators' arguments are all words in registers, so one signature serves for all of them.
#include <stdlib.h>

#include "agent/probe/blocks.h"
#include "agent/probe/hooks.h"
#include "agent/probe/lifecycle.h"
#include "agent/probe/sampler.h"
#include "agent/probe/sites.h"
#include "agent/probe/symbols.h"
#include "agent/probe/tracker.h"

typedef void *operator_fn(uintptr_t size_or_block, uintptr_t second, uintptr_t third);

// X(mangled name, the basic form that the standard defines it by, traits)
#define NEW_OPERATORS(X)                                                                           \
    X(_Znwm, _Znwm, 0)                                                                             \
    X(_Znam, _Znwm, ARRAY)                                                                         \
    X(_ZnwmRKSt9nothrow_t, _Znwm, NOTHROW)                                                         \
    X(_ZnamRKSt9nothrow_t, _Znwm, ARRAY | NOTHROW)                                                 \
    X(_ZnwmSt11align_val_t, _ZnwmSt11align_val_t, ALIGNED)                                         \
    X(_ZnamSt11align_val_t, _ZnwmSt11align_val_t, ARRAY | ALIGNED)                                 \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, _ZnwmSt11align_val_t, ALIGNED | NOTHROW)                 \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, _ZnwmSt11align_val_t, ARRAY | ALIGNED | NOTHROW)

#define DELETE_OPERATORS(X)                                                                        \
    X(_ZdlPv, _ZdlPv, 0)                                                                           \
    X(_ZdaPv, _ZdlPv, 0)                                                                           \
    X(_ZdlPvm, _ZdlPv, SIZED)                                                                      \
    X(_ZdaPvm, _ZdlPv, SIZED)                                                                      \
    X(_ZdlPvRKSt9nothrow_t, _ZdlPv, 0)                                                             \
    X(_ZdaPvRKSt9nothrow_t, _ZdlPv, 0)                                                             \
    X(_ZdlPvSt11align_val_t, _ZdlPvSt11align_val_t, 0)                                             \
    X(_ZdaPvSt11align_val_t, _ZdlPvSt11align_val_t, 0)                                             \
    X(_ZdlPvmSt11align_val_t, _ZdlPvSt11align_val_t, SIZED)                                        \
    X(_ZdaPvmSt11align_val_t, _ZdlPvSt11align_val_t, SIZED)                                        \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, _ZdlPvSt11align_val_t, 0)                               \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, _ZdlPvSt11align_val_t, 0)

#define OPERATORS(X) NEW_OPERATORS(X) DELETE_OPERATORS(X)

enum trait { NOTHROW = 1, ALIGNED = 2, SIZED = 4, ARRAY = 8 };

#define AS_NUMBER(name, basic, traits) FORM##name,
enum form { OPERATORS(AS_NUMBER) FORM_COUNT, FIRST_DELETE = FORM_ZdlPv };

#define DECLARE(name, basic, traits)                                                               \
    PROBE_EXPORT operator_fn name;                                                                 \
    static operator_fn first##name, watched##name, stand_in##name;
OPERATORS(DECLARE)

#define AS_DESCRIPTION(name, basic, traits)                                                        \
    {#name, FORM##basic, traits, watched##name, stand_in##name},
static const struct {
    const char *name;
    enum form basic;
    unsigned traits;
    operator_fn *watched, *stand_in;
} forms[FORM_COUNT] = {OPERATORS(AS_DESCRIPTION)};

#define AS_FIRST_ROUTE(name, basic, traits) first##name,
static operator_fn *routes[FORM_COUNT] = {OPERATORS(AS_FIRST_ROUTE)};
static operator_fn *next[FORM_COUNT];

/// For the stand-ins: the basic forms that the program brings, and the C calls that it uses.
static operator_fn *replaced[FORM_COUNT];
static void *(*program_malloc)(size_t);
static void *(*program_aligned_alloc)(size_t, size_t);
static void (*program_free)(void *);

static PROBE_OUT_OF_LINE void *sample_new(uintptr_t size, uintptr_t second, uintptr_t third,
                                          enum form form)
{
    return SAMPLER_ALLOCATE(size, next[form](size, second, third));
}

static PROBE_OUT_OF_LINE void *delete_watched(uintptr_t block, uintptr_t second, uintptr_t third,
                                              enum form form)
{
    tracker_note_free((void *)block, NULL);
    return next[form](block, second, third);
}

static inline void *watch(uintptr_t first, uintptr_t second, uintptr_t third, enum form form)
{
    if (form < FIRST_DELETE && sampler_is_due(first))
        return sample_new(first, second, third, form);
    if (form >= FIRST_DELETE && blocks_may_hold((void *)first))
        return delete_watched(first, second, third, form);
    return next[form](first, second, third);
}

/// Only a C++ runtime can call the new-handler and throw. One is loaded by now, or nothing could
/// have called the operator.
static PROBE_RARE void *fail_to_allocate(uintptr_t size, uintptr_t second, uintptr_t third,
                                         enum form form)
{
    operator_fn *of_runtime = (operator_fn *)symbols_find_next(forms[form].name).address;
    if (of_runtime)
        return of_runtime(size, second, third);
    if (!(forms[form].traits & NOTHROW))
        abort();
    return NULL;
}

static inline void *stand_in(uintptr_t first, uintptr_t second, uintptr_t third, enum form form)
{
    operator_fn *basic = replaced[forms[form].basic];
    if (basic)
        return basic(first, forms[form].traits & SIZED ? third : second, 0);
    if (form >= FIRST_DELETE) {
        program_free((void *)first);
        return NULL;
    }
    size_t size = first ? first : 1;
    void *block = forms[form].traits & ALIGNED
                      ? program_aligned_alloc(LH_MAX(second, sizeof(void *)), size)
                      : program_malloc(size);
    return block ? block : fail_to_allocate(first, second, third, form);
}

// NOLINTBEGIN(bugprone-macro-parentheses): these are definitions, not expressions
#define DEFINE(name, basic, traits)                                                                \
    void *name(uintptr_t first, uintptr_t second, uintptr_t third)                                 \
    {                                                                                              \
        return routes[FORM##name](first, second, third);                                           \
    }                                                                                              \
    static void *first##name(uintptr_t first, uintptr_t second, uintptr_t third)                   \
    {                                                                                              \
        lifecycle_start();                                                                         \
        return routes[FORM##name](first, second, third);                                           \
    }                                                                                              \
    static void *watched##name(uintptr_t first, uintptr_t second, uintptr_t third)                 \
    {                                                                                              \
        return watch(first, second, third, FORM##name);                                            \
    }                                                                                              \
    static void *stand_in##name(uintptr_t first, uintptr_t second, uintptr_t third)                \
    {                                                                                              \
        return stand_in(first, second, third, FORM##name);                                         \
    }
// NOLINTEND(bugprone-macro-parentheses)
OPERATORS(DEFINE)

static void choose_route(enum form form, struct symbol found, const struct link_map *allocator)
{
    next[form] = (operator_fn *)found.address;
    if (!found.address)
        routes[form] = forms[form].stand_in;
    else
        routes[form] = found.module == allocator ? forms[form].watched : next[form];
    if (found.address && form < FIRST_DELETE)
        sites_hide((struct address_range){found.address, found.bytes});
    if (form == forms[form].basic) {
        struct symbol used = symbols_find_first(forms[form].name);
        replaced[form] = used.module != symbols_own_module() ? (operator_fn *)used.address
                         : found.address                     ? routes[form]
                                                             : NULL;
    }
}

void hooks_resolve_operators(void)
{
    program_malloc = (void *(*)(size_t))symbols_find_first("malloc").address;
    program_aligned_alloc = (void *(*)(size_t, size_t))symbols_find_first("aligned_alloc").address;
    program_free = (void (*)(void *))symbols_find_first("free").address;
    const struct link_map *allocator = symbols_find_next("malloc").module;
    for (enum form form = 0; form < FORM_COUNT; form++)
        choose_route(form, symbols_find_next(forms[form].name), allocator);
}

static enum form delete_that_matches(enum form form)
{
    if (forms[form].traits & ARRAY)
        return forms[form].traits & ALIGNED ? FORM_ZdaPvSt11align_val_t : FORM_ZdaPv;
    return forms[form].traits & ALIGNED ? FORM_ZdlPvSt11align_val_t : FORM_ZdlPv;
}

/// Tries the operator, and sees whether that moves the countdown.
static bool is_counted_by_another_hook(enum form form)
{
    enum { SIZE = 64, ALIGNMENT = 64 };
    operator_fn *release = next[delete_that_matches(form)];
    if (!release)
        return false;
    static const char nothrow;
    uint64_t countdown = sampler_countdown;
    sampler_countdown = UINT64_MAX;
    void *block = next[form](SIZE, forms[form].traits & ALIGNED ? ALIGNMENT : (uintptr_t)&nothrow,
                             (uintptr_t)&nothrow);
    bool moved = sampler_countdown != UINT64_MAX;
    sampler_countdown = countdown;
    release((uintptr_t)block, ALIGNMENT, 0);
    return moved;
}

void hooks_try_operators(void)
{
    for (enum form form = 0; form < FIRST_DELETE; form++)
        if (routes[form] == forms[form].watched && is_counted_by_another_hook(form))
            PROBE_STORE(routes[form], next[form]);
}
