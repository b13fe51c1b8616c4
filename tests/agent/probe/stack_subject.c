// Allocates on every kind of stack that an unwinder could stumble over.
#include <alloca.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "tests/agent/probe/subject.h"

enum { STACK_BYTES = 64 << 10, PAGE_BYTES = 4096, GUARD_BYTES = 64 << 10 };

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

/// With pages that cannot be read on either side.
static void *map_stack(void)
{
    char *start =
        mmap(NULL, STACK_BYTES + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    CHECK(mprotect(start + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) == 0);
    return start + GUARD_BYTES;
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

static SITE void on_signal_stack(size_t count, size_t unused)
{
    (void)unused;
    CHECK(sigaltstack(&(stack_t){.ss_sp = map_stack(), .ss_size = STACK_BYTES}, NULL) == 0);
    struct sigaction action = {.sa_handler = in_handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    while (count--)
        raise(SIGUSR1);
}

/// Its unwind table says that the frame pointer leads to the caller, but it holds `garbage`.
void lying_frame(void (*function)(void), uintptr_t garbage);

/// Its first instruction faults, and the byte before belongs to another function.
void faults_at_once(void);

#if defined(__x86_64__)
__asm__(".text\n.type lying_frame, @function\nlying_frame:\n"
        ".cfi_startproc\n push %rbp\n .cfi_def_cfa %rbp, 16\n .cfi_offset %rbp, -16\n"
        " mov %rsi, %rbp\n call *%rdi\n pop %rbp\n ret\n"
        ".cfi_endproc\n.size lying_frame, . - lying_frame\n");

__asm__(".text\n.type faults_at_once, @function\nfaults_at_once:\n"
        ".cfi_startproc\n ud2\n.cfi_endproc\n.size faults_at_once, . - faults_at_once\n");

// push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret
static const uint8_t frameless_code[] = {0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3};
// push %rbp; mov %rsp, %rbp; xchg %rdi, %rsi; call *%rsi; pop %rbp; ret
static const uint8_t framed_code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x87,
                                      0xf7, 0xff, 0xd6, 0x5d, 0xc3};
#elif defined(__aarch64__)
__asm__(".text\n.type lying_frame, @function\nlying_frame:\n"
        ".cfi_startproc\n stp x29, x30, [sp, -16]!\n"
        " .cfi_def_cfa x29, 16\n .cfi_offset x29, -16\n .cfi_offset x30, -8\n"
        " mov x29, x1\n blr x0\n ldp x29, x30, [sp], 16\n ret\n"
        ".cfi_endproc\n.size lying_frame, . - lying_frame\n");

__asm__(".text\n.type faults_at_once, @function\nfaults_at_once:\n"
        ".cfi_startproc\n udf 0\n.cfi_endproc\n.size faults_at_once, . - faults_at_once\n");

// stp x29, x30, [sp, -16]!; mov x29, x1; blr x0; ldp x29, x30, [sp], 16; ret
static const uint32_t frameless_code[] = {0xa9bf7bfd, 0xaa0103fd, 0xd63f0000, 0xa8c17bfd,
                                          0xd65f03c0};
// Its record is at the bottom of its frame, unless the caller has no record to be placed by.
// stp x29, x30, [sp, -N]!; mov x29, sp; mov x2, x0; mov x0, x1; blr x2; ldp x29, x30, [sp], N; ret
#ifdef HAS_FRAME_POINTERS
#define PUSH_RECORD 0xa9bd7bfd
#define POP_RECORD 0xa8c37bfd
#else
#define PUSH_RECORD 0xa9bf7bfd
#define POP_RECORD 0xa8c17bfd
#endif
static const uint32_t framed_code[] = {PUSH_RECORD, 0x910003fd, 0xaa0003e2, 0xaa0103e0,
                                       0xd63f0040,  POP_RECORD, 0xd65f03c0};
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

static sigjmp_buf before_fault;

static SITE void on_fault(int unused)
{
    in_handler(unused);
    siglongjmp(before_fault, 1);
}

static SITE void fault(size_t unused, size_t also_unused)
{
    (void)unused, (void)also_unused;
    CHECK(sigaction(SIGILL, &(struct sigaction){.sa_handler = on_fault}, NULL) == 0);
    if (!sigsetjmp(before_fault, 1))
        faults_at_once();
}

/// Calls `callee`. Framed code passes `argument` on, and the other puts it in the frame pointer.
typedef void generated_fn(void *callee, uintptr_t argument);

enum { CODE_BYTES = 32 };

/// `count` copies, each CODE_BYTES after the last.
static char *generate(const void *code, size_t len, size_t count)
{
    char *start =
        mmap(NULL, count * CODE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    for (size_t i = 0; i < count; i++)
        memcpy(start + i * CODE_BYTES, code, len);
    __builtin___clear_cache(start, start + count * CODE_BYTES);
    CHECK(mprotect(start, count * CODE_BYTES, PROT_READ | PROT_EXEC) == 0);
    return start;
}

/// The frame pointer leads nowhere, out of the stack, or to a record that no call made.
static void from_frameless_code(size_t count, size_t unused)
{
    (void)unused;
    uintptr_t forged[2] = {0, (uintptr_t)lying_frame + 4}, loop[2] = {(uintptr_t)loop, 1 << 20};
    const uintptr_t garbage[] = {0, (uintptr_t)map_stack(), (uintptr_t)used(forged),
                                 (uintptr_t)used(loop)};
    while (count--)
        ((generated_fn *)generate(frameless_code, sizeof frameless_code, 1))(leaf,
                                                                             garbage[count % 4]);
}

static SITE void from_framed_code(size_t count, size_t unused)
{
    (void)unused;
    char *code = generate(framed_code, sizeof framed_code, count);
    for (size_t i = 0; i < count; i++)
        ((generated_fn *)(code + i * CODE_BYTES))(leaf, 0);
}

/// Compiles "outer", and `count` times the "inner" that it calls, as V8 would list them.
static SITE void from_listed_code(size_t count, size_t unused)
{
    (void)unused;
    char path[64], *code = generate(framed_code, sizeof framed_code, count + 1);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = used(fopen(path, "w"));
    fprintf(map, "%p %x JS:~outer /srv/app.js:20:1\n", (void *)code, CODE_BYTES);
    for (size_t i = 1; i <= count; i++) {
        char *inner = code + i * CODE_BYTES;
        fprintf(map, "%p %x JS:%cinner /srv/app.js:7:3\n", (void *)inner, CODE_BYTES, "^*"[i % 2]);
        ((generated_fn *)code)(inner, (uintptr_t)leaf);
    }
    CHECK(fclose(map) == 0);
}

static SITE void through_twins(size_t rounds, size_t has_build_id)
{
    for (size_t i = 0; i < 2 * rounds; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, TWINS_FOLDER "/libtwin_%s_%s.so", i % 2 ? "large" : "small",
                 has_build_id ? "sha1" : "none");
        void *library = used(dlopen(path, RTLD_NOW));
        void (*call)(void (*)(void)) = used(dlsym(library, "call"));
        for (size_t j = 0; j < 3 + i % 2; j++)
            call(leaf);
        dlclose(library);
    }
}

static sem_t has_loader_lock, may_go;

static int hold_loader_lock(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    sem_post(&has_loader_lock);
    sem_wait(&may_go);
    return 1;
}

static void *iterate_libraries(void *unused)
{
    dl_iterate_phdr(hold_loader_lock, NULL);
    return unused;
}

static SITE void while_loader_is_locked(size_t unused, size_t also_unused)
{
    void (*call)(void (*)(void)) =
        used(dlsym(used(dlopen(TWINS_FOLDER "/libtwin_small_sha1.so", RTLD_NOW)), "call"));
    pthread_t thread;
    CHECK(sem_init(&has_loader_lock, 0, 0) == 0 && sem_init(&may_go, 0, 0) == 0);
    CHECK(pthread_create(&thread, NULL, iterate_libraries, NULL) == 0);
    sem_wait(&has_loader_lock);
    call(leaf);
    fault(unused, also_unused);
    sem_post(&may_go);
    pthread_join(thread, NULL);
}

/// That call allocates while it holds the thread's lock, and here it is the first to do so.
static SITE void *ask_for_bounds(void *unused)
{
    CHECK(pthread_getattr_np(pthread_self(), &(pthread_attr_t){0}) == 0);
    return unused;
}

static SITE void *fault_in_thread(void *unused)
{
    fault(0, 0);
    return unused;
}

static void on_new_thread(size_t faults, size_t unused)
{
    (void)unused;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, &attributes, faults ? fault_in_thread : ask_for_bounds, NULL) ==
          0);
    pthread_join(thread, NULL);
}

static void *sleep_for_good(void *unused)
{
    pause();
    return unused;
}

/// The injector leaves a thread of this name alone, and so borrows the other.
static void lend_second_thread(size_t first, size_t second)
{
    (void)first, (void)second;
    CHECK(pthread_create(&(pthread_t){0}, NULL, sleep_for_good, NULL) == 0);
    CHECK(prctl(PR_SET_NAME, "jemalloc_bg_thd") == 0);
}

int main(void)
{
    static const struct step steps[] = {{"recurse", recurse},
                                        {"alternate", alternate},
                                        {"shift_frames", shift_frames},
                                        {"on_small_thread", on_small_thread},
                                        {"on_signal_stack", on_signal_stack},
                                        {"lie", lie},
                                        {"fault", fault},
                                        {"from_frameless_code", from_frameless_code},
                                        {"from_framed_code", from_framed_code},
                                        {"from_listed_code", from_listed_code},
                                        {"through_twins", through_twins},
                                        {"while_loader_is_locked", while_loader_is_locked},
                                        {"on_new_thread", on_new_thread},
                                        {"lend_second_thread", lend_second_thread},
                                        {NULL, NULL}};
    return run_steps(steps);
}
