// Does what only arm64 can.
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

#include "tests/agent/probe/subject.h"

enum { MAPPING_BYTES = 1 << 20, TAG_SHIFT = 56 };

static SITE void keep_tagged(size_t count, size_t freed_count)
{
    uintptr_t tags = 0;
    for (size_t i = 0; i < count + freed_count; i++) {
        char *block = used(realloc(used(malloc(24)), 100));
        tags |= (uintptr_t)block >> TAG_SHIFT;
        if (i < freed_count)
            free(block);
    }
    fputs(tags ? "" : "no tags", stderr);
}

static SITE void unmap_half_by_tag(size_t tag, size_t unused)
{
    (void)unused;
    char *start = mmap(NULL, 2 * MAPPING_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    CHECK(munmap((void *)((uintptr_t)start | tag << TAG_SHIFT), MAPPING_BYTES) == 0);
}

static sigjmp_buf before_jump;

static void on_refusal(int unused)
{
    (void)unused;
    siglongjmp(before_jump, 1);
}

/// Says so if the processor lets it jump to where guarded_library.c has no landing pad.
static void jump_past_landing_pad(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    const uint32_t *function = used(dlsym(RTLD_DEFAULT, "does_nothing"));
    CHECK(sigaction(SIGILL, &(struct sigaction){.sa_handler = on_refusal}, NULL) == 0);
    if (sigsetjmp(before_jump, 1))
        return;
    ((void (*)(void))(uintptr_t)(function + 1))();
    fputs("unguarded", stderr);
}

static SITE void free_by_size(size_t bytes, size_t unused)
{
    (void)unused;
    void (*free_sized)(void *, size_t) = used(dlsym(RTLD_DEFAULT, "free_sized"));
    free_sized(used(malloc(bytes)), bytes);
}

int main(void)
{
    static const struct step steps[] = {{"keep_tagged", keep_tagged},
                                        {"unmap_half_by_tag", unmap_half_by_tag},
                                        {"jump_past_landing_pad", jump_past_landing_pad},
                                        {"free_by_size", free_by_size},
                                        {NULL, NULL}};
    return run_steps(steps);
}
