#include <cpuid.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "agent/control/inject/arch.h"
#include "agent/control/inject/job.h"

enum {
    RED_ZONE_BYTES = 128,
    USER_CODE_SELECTOR = 0x33,
    CALL_INSTRUCTION_BYTES = 2,
    DIRECTION_FLAG = 1 << 10,
};

/// On the thread's own stack, below its red zone, in the order in which the stub pops it.
struct saved {
    uint64_t old_signals, blocked_signals, has_xsave;
    uint64_t rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15, flags, pc;
};

// It returns by `ret`, not by sigreturn, which would make the kernel forget how much of a timed
// wait is left. rbp points at struct saved, rbx at the job, and r12 at errno.
__attribute__((used)) static void define_stub(void)
{
    __asm__(
        ".pushsection .rodata\n"
        "lh_stub_start:\n"
        "  mov %%rsp, %%rbp\n"
        "  mov %[sig_block], %%edi; lea 8(%%rbp), %%rsi; mov %%rbp, %%rdx\n"
        "  mov $8, %%r10d; mov %[sigprocmask], %%eax; syscall\n"
        "  test %%rax, %%rax; jnz 8f\n"
        "  xor %%edi, %%edi; mov %[area_bytes], %%esi; mov %[protection], %%edx\n"
        "  mov %[map_flags], %%r10d; or $-1, %%r8; xor %%r9d, %%r9d\n"
        "  mov %[mmap], %%eax; syscall\n"
        "  test %%rax, %%rax; js 7f\n"
        "  lea %c[job](%%rax), %%rbx\n"
        "  cmpb $0, %c[is_filled](%%rbx); je 6f\n"

        "  mov %%rbx, %%rsp\n"
        "  or $-1, %%eax; or $-1, %%edx; lea %c[state](%%rbx), %%rdi\n"
        "  fxsave64 (%%rdi); cmpb $0, 16(%%rbp); je 1f; xsave64 (%%rdi)\n"
        "1:fninit\n"
        "  call *%c[errno_location](%%rbx); mov %%rax, %%r12; mov (%%r12), %%r13d\n"
        "  mov %c[dlerror_from_errno](%%rbx), %%rax; test %%rax, %%rax; jz 1f\n"
        "  xor %%r14d, %%r14d; xchg %%r14, (%%r12,%%rax)\n"

        "1:lea %c[by_file](%%rbx), %%r15; call 9f\n"
        "  cmpl $0, %c[outcome](%%rbx); jne 4f\n"
        "  lea %c[memfd_name](%%rbx), %%rdi; mov %[cloexec], %%esi\n"
        "  mov %[memfd_create], %%eax; syscall\n"
        "  test %%rax, %%rax; js 4f\n"
        "  push %%rax; push %%rax; lea %c[by_memfd](%%rbx), %%r15; call 9f\n"
        "  pop %%rdi; mov %[close], %%eax; syscall\n"

        "4:mov %c[dlerror_from_errno](%%rbx), %%rax; test %%rax, %%rax; jz 1f\n"
        "  mov %%r14, (%%r12,%%rax)\n"
        "1:mov %%r13d, (%%r12)\n"
        "  or $-1, %%eax; or $-1, %%edx; lea %c[state](%%rbx), %%rdi\n"
        "  fxrstor64 (%%rdi); cmpb $0, 16(%%rbp); je 1f; xrstor64 (%%rdi)\n"
        "1:mov %%rbp, %%rsp\n"
        "6:lea -%c[job](%%rbx), %%rdi; mov %[area_bytes], %%esi\n"
        "  mov %[munmap], %%eax; syscall\n"
        "7:mov %[sig_setmask], %%edi; mov %%rbp, %%rsi; xor %%edx, %%edx\n"
        "  mov $8, %%r10d; mov %[sigprocmask], %%eax; syscall\n"
        "8:add $24, %%rsp\n"
        "  pop %%rax; pop %%rbx; pop %%rcx; pop %%rdx; pop %%rsi; pop %%rdi; pop %%rbp\n"
        "  pop %%r8; pop %%r9; pop %%r10; pop %%r11; pop %%r12; pop %%r13; pop %%r14\n"
        "  pop %%r15; popfq; ret $128\n"

        // Makes the attempt at r15. The second dlerror frees the first one's message.
        "9:push %%rax\n"
        "  cmpb $0, (%%r15); je 3f\n"
        "  mov %%r15, %%rdi; mov %c[dlopen]+8(%%rbx), %%rsi; call *%c[dlopen](%%rbx)\n"
        "  test %%rax, %%rax; jnz 3f\n"
        "  cmpq $0, %c[dlerror](%%rbx); je 3f\n"
        "  call *%c[dlerror](%%rbx); test %%rax, %%rax; jz 3f\n"
        "  mov %%rax, %%rsi; lea %c[error](%%r15), %%rdi; mov %[error_bytes], %%ecx\n"
        "1:lodsb; stosb; test %%al, %%al; loopnz 1b\n"
        "  call *%c[dlerror](%%rbx)\n"
        "3:pop %%rax; ret\n"
        "lh_stub_end:\n"
        ".popsection"
        :
        : [sig_block] "i"(SIG_BLOCK), [sig_setmask] "i"(SIG_SETMASK),
          [sigprocmask] "i"(SYS_rt_sigprocmask), [mmap] "i"(SYS_mmap), [munmap] "i"(SYS_munmap),
          [memfd_create] "i"(SYS_memfd_create), [close] "i"(SYS_close), [cloexec] "i"(MFD_CLOEXEC),
          [protection] "i"(PROT_READ | PROT_WRITE), [map_flags] "i"(MAP_PRIVATE | MAP_ANONYMOUS),
          [area_bytes] "i"(JOB_AREA_BYTES), [job] "i"(JOB_OFFSET),
          [state] "i"(JOB_STATE_OFFSET - JOB_OFFSET),
          [is_filled] "i"(offsetof(struct job, is_filled)),
          [outcome] "i"(offsetof(struct job, request.outcome)),
          [dlopen] "i"(offsetof(struct job, dlopen)), [dlerror] "i"(offsetof(struct job, dlerror)),
          [errno_location] "i"(offsetof(struct job, errno_location)),
          [dlerror_from_errno] "i"(offsetof(struct job, dlerror_from_errno)),
          [memfd_name] "i"(offsetof(struct job, memfd_name)),
          [by_file] "i"(offsetof(struct job, by_file)),
          [by_memfd] "i"(offsetof(struct job, by_memfd)),
          [error] "i"(offsetof(struct job_attempt, error)),
          [error_bytes] "i"(sizeof(struct job_attempt) - PATH_MAX - 1));
}

extern __attribute__((visibility("hidden"))) const uint8_t lh_stub_start[], lh_stub_end[];

struct lh_bytes arch_stub(void)
{
    return (struct lh_bytes){lh_stub_start, (uintptr_t)lh_stub_end - (uintptr_t)lh_stub_start};
}

static bool has_xsave(void)
{
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE;
}

bool arch_prepare_stub(pid_t tid, const registers *state, uint64_t stub, uint64_t blocked_signals,
                       registers *start)
{
    const registers *s = state;
    struct saved saved = {0,      blocked_signals, has_xsave(), s->rax, s->rbx,    s->rcx, s->rdx,
                          s->rsi, s->rdi,          s->rbp,      s->r8,  s->r9,     s->r10, s->r11,
                          s->r12, s->r13,          s->r14,      s->r15, s->eflags, s->rip};
    // What the kernel would have done on its way out.
    struct system_call call = arch_system_call(state);
    if (system_call_will_restart(call)) {
        saved.pc -= CALL_INSTRUCTION_BYTES;
        saved.rax = call.result == RESTART_WHERE_LEFT ? SYS_restart_syscall : state->orig_rax;
    }
    *start = *state;
    start->rip = stub;
    start->rsp -= RED_ZONE_BYTES + sizeof saved;
    start->orig_rax = (uint64_t)-1;
    start->eflags &= ~(uint64_t)DIRECTION_FLAG;
    return memory_write(tid, start->rsp, &saved, sizeof saved);
}

uint64_t arch_pc(const registers *state)
{
    return state->rip;
}

uint64_t arch_sp(const registers *state)
{
    return state->rsp;
}

uint64_t arch_leaf_caller(const struct memory *memory, const registers *state)
{
    return memory_word(memory, state->rsp);
}

bool arch_is_glibc_thread(const struct memory *memory, const registers *state)
{
    return state->cs == USER_CODE_SELECTOR && state->fs_base &&
           memory_word(memory, state->fs_base) == state->fs_base;
}

struct system_call arch_system_call(const registers *state)
{
    return (struct system_call){
        (long)state->orig_rax, (long)state->rax, {state->rdi, state->rsi, state->rdx, state->r10}};
}

void arch_set_result(registers *state, long result)
{
    state->rax = (uint64_t)result;
}

bool arch_call_is_a_wait(long number)
{
    enum { IO_URING_ENTER = 426, EPOLL_PWAIT2 = 441 }; // older headers lack them
    static const long waits[] = {
        SYS_read,          SYS_readv,         SYS_recvfrom,   SYS_recvmsg,
        SYS_recvmmsg,      SYS_accept,        SYS_accept4,    SYS_connect,
        SYS_poll,          SYS_ppoll,         SYS_select,     SYS_pselect6,
        SYS_epoll_wait,    SYS_epoll_pwait,   EPOLL_PWAIT2,   SYS_pause,
        SYS_nanosleep,     SYS_wait4,         SYS_waitid,     SYS_clock_nanosleep,
        SYS_rt_sigsuspend, SYS_msgrcv,        SYS_semop,      SYS_rt_sigtimedwait,
        SYS_semtimedop,    SYS_flock,         SYS_fcntl,      SYS_mq_timedreceive,
        SYS_io_getevents,  SYS_io_pgetevents, IO_URING_ENTER, SYS_restart_syscall};
    for (size_t i = 0; i < LH_COUNT(waits); i++)
        if (waits[i] == number)
            return true;
    return false;
}

bool arch_read_signal_frame(const struct memory *memory, const uint64_t *words, size_t count,
                            uint64_t *interrupted_pc)
{
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
    enum { FIRST_REGISTER = 1 + offsetof(ucontext_t, uc_mcontext.gregs) / sizeof *words };
    uint8_t code[sizeof sigreturn];
    if (count < FIRST_REGISTER + NGREG ||
        (uint16_t)words[FIRST_REGISTER + REG_CSGSFS] != USER_CODE_SELECTOR ||
        !memory_read(memory, words[0], code, sizeof code) ||
        memcmp(code, sigreturn, sizeof code) != 0)
        return false;
    *interrupted_pc = words[FIRST_REGISTER + REG_RIP];
    return true;
}

long arch_call_made_at(const struct memory *memory, uint64_t pc)
{
    enum { LOAD_EAX = 0xb8, SYSCALL = 0x050f };
    struct __attribute__((packed)) {
        uint8_t load;
        int32_t number;
        uint16_t call;
    } code;
    for (uint64_t end = pc; end <= pc + CALL_INSTRUCTION_BYTES; end += CALL_INSTRUCTION_BYTES)
        if (memory_read(memory, end - sizeof code, &code, sizeof code) && code.load == LOAD_EAX &&
            code.call == SYSCALL)
            return code.number;
    return -1;
}

uint64_t arch_first_return_address(const struct memory *memory, uint64_t function,
                                   struct span library)
{
    enum { CALL = 0xe8, CALL_BYTES = 5, NEAR_BYTES = 96 };
    uint8_t code[NEAR_BYTES];
    size_t len = memory_read_some(memory, function, code, sizeof code);
    for (size_t at = 0; at + CALL_BYTES <= len; at++) {
        int32_t distance;
        memcpy(&distance, code + at + 1, sizeof distance);
        uint64_t after = function + at + CALL_BYTES;
        if (code[at] == CALL && span_holds(library, after + (uint64_t)(int64_t)distance))
            return after;
    }
    return 0;
}
