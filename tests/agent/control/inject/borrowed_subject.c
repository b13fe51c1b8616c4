// Gets into a state, says so with a dot, stays there until SIGUSR1, and then checks that nothing
// about it has changed.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

#include "tests/agent/probe/subject.h"

enum { PAGE_BYTES = 4096, LONG_S = 600, PIPE_FILL_BYTES = 1 << 20 };

static volatile sig_atomic_t is_released;
static volatile size_t signal_count;

static void release(int signal_number)
{
    (void)signal_number;
    is_released = true;
}

static void announce(void)
{
    CHECK(write(STDOUT_FILENO, ".", 1) == 1);
}

static void wait_for_release(void)
{
    sigset_t blocked, earlier;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, &earlier);
    while (!is_released)
        sigsuspend(&earlier);
    sigprocmask(SIG_SETMASK, &earlier, NULL);
}

static int make_call(size_t which, int fd)
{
    sigset_t none;
    sem_t never;
    sigemptyset(&none);
    sem_init(&never, 0, 0);
    switch (which) {
    case 0:
        return (int)read(fd, &(char){0}, 1);
    case 1:
        return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, LONG_S * 1000);
    case 2:
        return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, LONG_S * 1000);
    case 3:
        return nanosleep(&(struct timespec){LONG_S, 0}, NULL);
    case 4:
        return sigtimedwait(&none, NULL, &(struct timespec){LONG_S, 0});
    case 5:
        return sem_wait(&never);
    case 6:
        return sem_timedwait(&never, &(struct timespec){time(NULL) + LONG_S, 0});
    case 7:
        return sigsuspend(&none);
    default:
        return pause();
    }
}

/// The call must end for the signal, and for nothing else.
static void block(size_t which, size_t unused)
{
    (void)unused;
    int ends[2];
    sigset_t before = {{0}}, after = {{0}};
    CHECK(pipe(ends) == 0);
    sigaddset(&before, SIGUSR2);
    sigprocmask(SIG_SETMASK, &before, NULL);
    announce();
    CHECK(make_call(which, ends[0]) == -1 && errno == EINTR && is_released);
    sigprocmask(SIG_SETMASK, NULL, &after);
    CHECK(memcmp(&before, &after, sizeof before) == 0);
}

static void sleep_ms(size_t ms, size_t unused)
{
    (void)unused;
    struct timespec began, ended;
    clock_gettime(CLOCK_MONOTONIC, &began);
    announce();
    CHECK(poll(NULL, 0, (int)ms) == 0);
    clock_gettime(CLOCK_MONOTONIC, &ended);
    CHECK((ended.tv_sec - began.tv_sec) * 1000000000 + ended.tv_nsec - began.tv_nsec >=
          (long)ms * 1000000);
}

struct machine {
    uint64_t general[12], vectors[16][4], red_zone[16], x87, flags;
};

#define EACH_GENERAL(text) ".set i, 0; .irp r,rax,rbx,rdx,r8,r9,r10,r11,r12,r13,r14,r15,rbp;" text
#define EACH_OF_16(text) ".irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15;" text "; .endr\n"

/// Loads every register and the red zone from `in`, spins with the direction and carry flags set,
/// and stores them to `out`.
void spin_in_state(const struct machine *in, struct machine *out, volatile sig_atomic_t *until);
// clang-format off
__asm__(".text; spin_in_state:\n"
        ".irp r,rbx,rbp,r12,r13,r14,r15; push %\\r; .endr; push %rsi; mov %rdx, %rsi\n"
        EACH_OF_16("vmovdqu 96+32*\\i(%rdi), %ymm\\i")
        EACH_OF_16("mov 608+8*\\i(%rdi), %rax; mov %rax, -128+8*\\i(%rsp)")
        EACH_GENERAL("mov i(%rdi), %\\r; .set i, i+8; .endr\n")
        "fildq 736(%rdi); std; stc\n"
        "1: mov (%rsi), %ecx; jrcxz 1b\n"
        "mov (%rsp), %rsi; fistpq 736(%rsi)\n"
        EACH_GENERAL("mov %\\r, i(%rsi); .set i, i+8; .endr\n")
        EACH_OF_16("vmovdqu %ymm\\i, 96+32*\\i(%rsi)")
        EACH_OF_16("mov -128+8*\\i(%rsp), %rax; mov %rax, 608+8*\\i(%rsi)")
        "pushf; pop %rax; cld; and $0x401, %eax; mov %rax, 744(%rsi)\n"
        "vzeroupper; pop %rsi; .irp r,r15,r14,r13,r12,rbp,rbx; pop %\\r; .endr; ret");
// clang-format on

static void spin(size_t first, size_t second)
{
    (void)first, (void)second;
    struct machine in, out;
    for (size_t i = 0; i < sizeof in; i++)
        ((uint8_t *)&in)[i] = (uint8_t)(i * 7 + i / 251 + 1);
    in.flags = 0x401;
    CHECK(!dlopen("/no/such/library", RTLD_NOW));
    announce();
    errno = EDOM;
    spin_in_state(&in, &out, &is_released);
    CHECK(errno == EDOM && memcmp(&in, &out, sizeof in) == 0);
    CHECK(strstr(used(dlerror()), "/no/such/library"));
}

static void stay_in_libc(size_t reads, size_t unused)
{
    (void)unused;
    static char bytes[16 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    announce();
    while (!is_released)
        CHECK(reads ? read(zeros, bytes, sizeof bytes) > 0
                    : !!used(memset(bytes, 1, sizeof bytes)));
}

static void count_signal(int signal_number)
{
    (void)signal_number;
    signal_count++;
}

static void count_signals(size_t first, size_t second)
{
    (void)first, (void)second;
    signal(SIGRTMIN, count_signal);
}

static void check_signals(size_t expected, size_t unused)
{
    (void)unused;
    CHECK(signal_count == expected);
}

static int hold_loader(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size, (void)context;
    announce();
    wait_for_release();
    return 1;
}

static void stay_in_loader(size_t first, size_t second)
{
    (void)first, (void)second;
    dl_iterate_phdr(hold_loader, NULL);
}

// NOLINTBEGIN(bugprone-signal-handler): it waits there on purpose
static void hold_handler(int signal_number)
{
    (void)signal_number;
    announce();
    wait_for_release();
}

/// The handler of SIGUSR2 interrupts an allocation that waits at the gate.
static void allocate_under_handler(size_t first, size_t second)
{
    (void)first, (void)second;
    signal(SIGUSR2, hold_handler);
    free(used(malloc(1)));
}

/// The handler of SIGUSR2 runs as that is unblocked, or ends a wait.
static void rest_under_handler(size_t waits, size_t unused)
{
    (void)unused;
    sigset_t held, none;
    sigemptyset(&none);
    sigemptyset(&held);
    sigaddset(&held, SIGUSR2);
    signal(SIGUSR2, hold_handler);
    CHECK(sigprocmask(SIG_BLOCK, &held, NULL) == 0 && raise(SIGUSR2) == 0);
    if (waits)
        pselect(0, NULL, NULL, NULL, NULL, &none);
    sigprocmask(SIG_UNBLOCK, &held, NULL);
}
// NOLINTEND(bugprone-signal-handler)

static void stay_in_write(size_t first, size_t second)
{
    (void)first, (void)second;
    static char bytes[PIPE_FILL_BYTES];
    int ends[2];
    CHECK(pipe(ends) == 0);
    announce();
    CHECK(write(ends[1], bytes, sizeof bytes) > 0 && is_released);
}

/// Half of the message has come.
static void stay_in_receive(size_t has_header, size_t unused)
{
    (void)unused;
    int ends[2];
    char bytes[2];
    struct msghdr header = {.msg_iov = &(struct iovec){bytes, sizeof bytes}, .msg_iovlen = 1};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "a", 1) == 1);
    announce();
    CHECK((has_header ? recvmsg(ends[0], &header, MSG_WAITALL)
                      : recv(ends[0], bytes, sizeof bytes, MSG_WAITALL)) == 1 &&
          is_released);
}

static void sleep_in_fork(void)
{
    announce();
    wait_for_release();
}

static void spin_in_fork(void)
{
    announce();
    while (!is_released)
        continue;
}

static void stay_in_fork(size_t sleeps, size_t unused)
{
    (void)unused;
    CHECK(pthread_atfork(sleeps ? sleep_in_fork : NULL, sleeps ? NULL : spin_in_fork, NULL) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    CHECK(waitpid(child, NULL, 0) == child);
}

static void run_fiber(void)
{
    announce();
    CHECK(read(STDIN_FILENO, &(char){0}, 1) == 1);
}

/// A stack of one page, with other data right below it. It ends at a byte of input.
static void stay_on_fiber(size_t first, size_t second)
{
    (void)first, (void)second;
    static char memory[16 * PAGE_BYTES];
    ucontext_t fiber, home;
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = memory + sizeof memory - PAGE_BYTES, .ss_size = PAGE_BYTES};
    fiber.uc_link = &home;
    makecontext(&fiber, run_fiber, 0);
    CHECK(read(STDIN_FILENO, memory, 0) == 0); // binds the call, which takes a large stack
    CHECK(write(STDOUT_FILENO, memory, 0) == 0);
    CHECK(swapcontext(&home, &fiber) == 0);
    for (size_t i = 0; i < sizeof memory - PAGE_BYTES; i++)
        CHECK(!memory[i]);
}

static void *outlive(void *first_thread)
{
    CHECK(pthread_join((pthread_t)first_thread, NULL) == 0);
    announce();
    CHECK(read(STDIN_FILENO, &(char){0}, 1) == 0);
    exit(0);
}

static void end_first_thread(size_t first, size_t second)
{
    (void)first, (void)second;
    CHECK(pthread_create(&(pthread_t){0}, NULL, outlive, (void *)pthread_self()) == 0);
    pthread_exit(NULL);
}

int main(void)
{
    static const struct step steps[] = {{"block", block},
                                        {"sleep_ms", sleep_ms},
                                        {"spin", spin},
                                        {"stay_in_libc", stay_in_libc},
                                        {"count_signals", count_signals},
                                        {"check_signals", check_signals},
                                        {"stay_in_loader", stay_in_loader},
                                        {"allocate_under_handler", allocate_under_handler},
                                        {"rest_under_handler", rest_under_handler},
                                        {"stay_in_write", stay_in_write},
                                        {"stay_in_receive", stay_in_receive},
                                        {"stay_in_fork", stay_in_fork},
                                        {"stay_on_fiber", stay_on_fiber},
                                        {"end_first_thread", end_first_thread},
                                        {0}};
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = release}, NULL);
    return run_steps(steps);
}
