// All that the injector knows about the processor. A port adds a branch here and a file of its own.
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <sys/user.h>

#include "agent/control/inject/memory.h"

#if defined(__x86_64__)
enum { ARCH_PAGE_BYTES = 4096, ARCH_CHOSEN_CODE_RELOCATION = R_X86_64_IRELATIVE };
#else
#error "the injector has not been ported to this architecture"
#endif

typedef struct user_regs_struct registers;

uint64_t arch_pc(const registers *state);
uint64_t arch_sp(const registers *state);

/// Where a function that has made no frame will return to.
uint64_t arch_leaf_caller(const struct memory *memory, const registers *state);

/// Whether it runs 64-bit code, with thread-local storage as glibc sets it up.
bool arch_is_glibc_thread(const struct memory *memory, const registers *state);

struct system_call {
    long number; // -1 if the thread is in none
    long result;
    uint64_t arguments[4];
};

/// The kernel's own results for a call that it will make again.
enum {
    RESTART_IF_ALLOWED = -512,
    RESTART_ALWAYS = -513,
    RESTART_UNLESS_HANDLED = -514,
    RESTART_WHERE_LEFT = -516,
};

struct system_call arch_system_call(const registers *state);
void arch_set_result(registers *state, long result);

static inline bool system_call_will_restart(struct system_call call)
{
    return call.number >= 0 &&
           (call.result == RESTART_WHERE_LEFT ||
            (call.result <= RESTART_IF_ALLOWED && call.result >= RESTART_UNLESS_HANDLED));
}

/// Whether the call only waits for something outside, so that no allocator makes it under a lock.
bool arch_call_is_a_wait(long number);

/// Whether these words of a stack begin a frame that the kernel made to run a signal handler.
bool arch_read_signal_frame(const struct memory *memory, const uint64_t *words, size_t count,
                            uint64_t *interrupted_pc);

/// The number of the system call that is just behind `pc`, or that is about to be made again from
/// there. -1 unless the code names it plainly.
long arch_call_made_at(const struct memory *memory, uint64_t pc);

/// Where a function's first call into `library` returns to, or 0 if it makes none near its start.
uint64_t arch_first_return_address(const struct memory *memory, uint64_t function,
                                   struct span library);

/// The code that job.h describes. It runs at any address.
struct lh_bytes arch_stub(void);

/// Saves `state` on the thread's stack, and gives the registers with which the stub starts. False
/// if the stack has no room.
LH_MUST_USE bool arch_prepare_stub(pid_t tid, const registers *state, uint64_t stub,
                                   uint64_t blocked_signals, registers *start);
