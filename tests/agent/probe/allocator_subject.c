// Blocks made by the calls that only some allocators have. It refers to them weakly, and is built
// as it is, and linked to each allocator.
#include <dlfcn.h>
#include <stdint.h>

#include "agent/probe/allocator_calls.h"
#include "tests/agent/probe/allocator_forms.h"
#include "tests/agent/probe/subject.h"

typedef uintptr_t word;
typedef word call_fn(word, word, word, word, word, word);

#define DECLARE(name, behaviour) extern call_fn call_##name __asm__(#name) __attribute__((weak));
ALLOCATOR_CALLS(DECLARE)
DECLARE(mi_heap_new, )
DECLARE(mi_heap_delete, )
DECLARE(mi_heap_get_backing, )

#define CALL(...) CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define CALL_PADDED(name, a, b, c, d, e, f, ...) call_##name(a, b, c, d, e, f)

static word blocks[4000], heap;
static char text[BYTES];
static uint16_t wide_text[BYTES / 2];

static const volatile struct {
    call_fn *make, *release;
} table = {call_mallocx, call_dallocx};

static call_fn *looked_up(const char *name)
{
    return (call_fn *)used(dlsym(RTLD_DEFAULT, name));
}

/// In the size class of BYTES, so that it can grow in place.
static SITE word seed(void)
{
    return (word)used(malloc(BYTES - 8));
}

static SITE void make(size_t form, size_t count)
{
    for (word block = 0; count--; blocks[count] = (word)used((void *)block))
        switch (form) {
#define AS_MAKING(name, how, release)                                                              \
    case FORM_##name:                                                                              \
        block = (how);                                                                             \
        break;
            ALLOCATOR_FORMS(AS_MAKING)
        default:
            CHECK(!"a form");
        }
}

static void release(size_t form, size_t count)
{
    while (count--) {
        word block = blocks[count];
        switch (form) {
#define AS_RELEASE(name, make, how)                                                                \
    case FORM_##name:                                                                              \
        (how);                                                                                     \
        break;
            ALLOCATOR_FORMS(AS_RELEASE) // NOLINT(bugprone-branch-clone): many are freed alike
        default:
            CHECK(!"a form");
        }
    }
}

static void fail_to_resize(size_t form, size_t count)
{
    const word too_much = SIZE_MAX / 2;
    while (count--) {
        word block = blocks[count];
        if (form == FORM_mallocx)
            CHECK(!CALL(rallocx, block, too_much) && CALL(xallocx, block, 1 << 20) == BYTES);
        else if (form == FORM_tc_malloc)
            CHECK(!CALL(tc_realloc, block, too_much));
        else // the product wraps round to zero
            CHECK(!CALL(mi_reallocn, block, too_much + 1, 2) && !CALL(mi_expand, block, 1 << 20) &&
                  (int)CALL(mi_reallocarr, (word)&block, 1, too_much));
    }
}

static SITE void resolve_path(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    static char buffer[4096];
    CHECK(CALL(mi_realpath, (word) "/.", (word)buffer) == (word)buffer);
    CHECK(CALL(mi_realpath, (word) "/.") && CALL(mi_heap_realpath, heap, (word) "/."));
}

static SITE void fill_heap(size_t count, size_t bytes)
{
    while (count--)
        CHECK(CALL(mi_heap_malloc_aligned_at, heap, bytes, ALIGN, count % 2 * 8));
}

enum ending { DESTROY, DELETE, DESTROY_BACKING };

static void end_heap(size_t ending, size_t unused)
{
    (void)unused;
    if (ending == DELETE)
        CALL(mi_heap_delete, heap);
    else
        CALL(mi_heap_destroy, ending == DESTROY ? heap : CALL(mi_heap_get_backing));
    heap = CALL(mi_heap_new);
}

/// As programs do that adapt to their allocator.
static void check_absent(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    const char *const names[] = {"mallocx", "sdallocx", "tc_malloc", "mi_malloc", "mi_free"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        CHECK(!dlsym(RTLD_DEFAULT, names[i]) && dlerror());
    CHECK(!table.make && !call_rallocx && !call_tc_new && !call_mi_heap_new);
}

int main(void)
{
    memset(text, 'a', sizeof text - 1);
    memset(wide_text, 'a', sizeof wide_text - sizeof *wide_text);
    setenv("TEXT", text, 1);
    if (call_mi_heap_new)
        heap = CALL(mi_heap_new);
    static const struct step steps[] = {{"make", make},
                                        {"release", release},
                                        {"fail_to_resize", fail_to_resize},
                                        {"resolve_path", resolve_path},
                                        {"fill_heap", fill_heap},
                                        {"end_heap", end_heap},
                                        {"check_absent", check_absent},
                                        {NULL, NULL}};
    return run_steps(steps);
}
