// Allocates on every kind of stack that an unwinder could stumble over.
#include <alloca.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/agent/probe/subject.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc): leaks are this program's job

enum { STACK_BYTES = 64 << 10, PAGE_BYTES = 4096 };

static SITE void leaf(void)
{
    used(malloc(100));
}

static SITE void recurse(size_t depth, size_t unused)
{
    depth ? recurse(depth - 1, unused) : leaf();
}

static SITE void middle(void)
{
    leaf();
}

/// Frames of one size, so that the two stacks differ in one word only.
static SITE void left(void)
{
    middle();
}

static SITE void right(void)
{
    middle();
}

static void alternate(size_t count, size_t right_period)
{
    for (size_t i = 0; i < count; i++)
        i % right_period ? left() : right();
}

static SITE void inner_sized(size_t bytes)
{
    used(alloca(bytes));
    leaf();
}

static SITE void outer_sized(size_t bytes, size_t inner_bytes)
{
    used(alloca(bytes));
    inner_sized(inner_bytes);
}

/// The leaf is always at one depth, with the frame between in a different place each time.
static void shift_frames(size_t count, size_t unused)
{
    (void)unused;
    for (size_t i = 0; i < count; i++)
        outer_sized(64 + i % 8 * 64, 1024 - i % 8 * 64);
}

/// With a page that cannot be read on either side.
static void *map_stack(void)
{
    char *start =
        mmap(NULL, STACK_BYTES + 2 * PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    CHECK(mprotect(start + PAGE_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) == 0);
    return start + PAGE_BYTES;
}

static SITE void in_fiber(void)
{
    outer_sized(3 * PAGE_BYTES, 64);
}

static void run_fiber(void (*function)(void))
{
    ucontext_t fiber, home;
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = map_stack(), .ss_size = STACK_BYTES};
    fiber.uc_link = &home;
    makecontext(&fiber, function, 0);
    CHECK(swapcontext(&home, &fiber) == 0);
    munmap(fiber.uc_stack.ss_sp, STACK_BYTES);
}

static SITE void *in_thread(void *unused)
{
    run_fiber(in_fiber);
    middle();
    return unused;
}

static void on_small_thread(size_t count, size_t unused)
{
    (void)unused;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    for (pthread_t thread; count--; pthread_join(thread, NULL))
        CHECK(pthread_create(&thread, &attributes, in_thread, NULL) == 0);
}

static SITE void in_handler(int unused)
{
    (void)unused;
    leaf();
}

static void on_signal_stack(size_t count, size_t unused)
{
    (void)unused;
    CHECK(sigaltstack(&(stack_t){.ss_sp = map_stack(), .ss_size = STACK_BYTES}, NULL) == 0);
    struct sigaction action = {.sa_handler = in_handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    while (count--)
        raise(SIGUSR1);
}

#if defined(__x86_64__)
/// Its unwind table says that the frame pointer leads to the caller, but it holds `garbage`.
void lying_frame(void (*function)(void), uintptr_t garbage);
__asm__(".text\n.type lying_frame, @function\nlying_frame:\n"
        ".cfi_startproc\n push %rbp\n .cfi_def_cfa %rbp, 16\n .cfi_offset %rbp, -16\n"
        " mov %rsi, %rbp\n call *%rdi\n pop %rbp\n ret\n"
        ".cfi_endproc\n.size lying_frame, . - lying_frame\n");

// push %rax; call *%rdi; pop %rax; ret
static const uint8_t calling_code[] = {0x50, 0xff, 0xd7, 0x58, 0xc3};
#endif

static void lie_in_every_way(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    const uintptr_t garbage[] = {0,       1, UINTPTR_MAX, UINTPTR_MAX - 15, UINTPTR_MAX / 2 + 1,
                                 here + 3};
    for (size_t i = 0; i < sizeof garbage / sizeof *garbage; i++)
        lying_frame(leaf, garbage[i]);
    for (uintptr_t step = 0; step < 4000; step++)
        lying_frame(leaf, here - 512 + 8 * step);
}

static void lie(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    lie_in_every_way();
    run_fiber(lie_in_every_way);
}

static void from_generated_code(size_t count, size_t unused)
{
    (void)unused;
    while (count--) {
        void *code = memcpy(map_stack(), calling_code, sizeof calling_code);
        CHECK(mprotect(code, PAGE_BYTES, PROT_READ | PROT_EXEC) == 0);
        ((void (*)(void (*)(void)))code)(leaf);
    }
}

// NOLINTEND(clang-analyzer-unix.Malloc)

int main(void)
{
    static const struct step steps[] = {{"recurse", recurse},
                                        {"alternate", alternate},
                                        {"shift_frames", shift_frames},
                                        {"on_small_thread", on_small_thread},
                                        {"on_signal_stack", on_signal_stack},
                                        {"lie", lie},
                                        {"from_generated_code", from_generated_code},
                                        {NULL, NULL}};
    return run_steps(steps);
}
