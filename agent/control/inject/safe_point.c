#include "agent/control/inject/safe_point.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/rseq.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/text.h"

enum {
    SEARCHED_STACK_WORDS = 8192, // a signal handler's frames take less
    FORK_HANDLER_WORDS = 64,
    MOST_READ_BY_ALLOCATORS = 4096, // of a setting in /proc or /sys
    CONTENDED_LOCK = 2, // what a thread that waits for one of glibc's mutexes expects to find
};

/// A stop would end such a call with the part that has come so far.
static bool waits_for_whole_message(struct system_call call)
{
    return (call.number == SYS_recvfrom && call.arguments[3] & MSG_WAITALL) ||
           (call.number == SYS_recvmsg && call.arguments[2] & MSG_WAITALL) ||
           (call.number == SYS_recvmmsg && !(call.arguments[3] & MSG_WAITFORONE));
}

bool safe_point_is_likely(const struct thread *thread)
{
    if (lh_text_equal(thread->name, "jemalloc_bg_thd") || !strchr("RS", thread->state))
        return false;
    struct system_call call = thread_sleeping_call(thread->tid);
    return call.number < 0 || call.number == SYS_futex ||
           (arch_call_is_a_wait(call.number) && !waits_for_whole_message(call));
}

/// On a socket with a time-out these fail with EINTR, if they have sent nothing yet.
static bool is_a_send(long number)
{
    return number == SYS_write || number == SYS_writev || number == SYS_sendto ||
           number == SYS_sendmsg || number == SYS_sendmmsg || number == SYS_sendfile ||
           number == SYS_splice;
}

void safe_point_undo_interruption(struct tracee *tracee)
{
    struct system_call call = arch_system_call(&tracee->state);
    if (call.result != -EINTR || !(arch_call_is_a_wait(call.number) || is_a_send(call.number)))
        return;
    registers state = tracee->state;
    arch_set_result(&state, RESTART_UNLESS_HANDLED);
    if (!tracee_set_state(tracee, &state))
        tracee->stop = TRACEE_ENDED;
}

static bool is_in_allocator(const struct linkage *linkage, uint64_t address)
{
    const struct library *library = linkage_library_at(linkage, address);
    return library && library != linkage->libc && library->defines_malloc;
}

/// Besides the allocator and the loader, the libraries that they call while they hold a lock.
static bool may_hold_a_lock_at(const struct linkage *linkage, uint64_t pc)
{
    static const char *const helpers[] = {"linux-vdso", "libpthread", "libdl.",
                                          "libdl-",     "libgcc_s",   "libunwind"};
    const struct library *library = linkage_library_at(linkage, pc);
    if (!library)
        return false;
    for (size_t i = 0; i < LH_COUNT(helpers); i++)
        if (lh_text_starts_with(library->name, helpers[i]))
            return true;
    return library->defines_malloc || span_holds(linkage->loader.extent, pc);
}

static bool is_waiting(const struct memory *memory, const struct linkage *linkage,
                       const registers *state)
{
    struct system_call call = arch_system_call(state);
    if (is_in_allocator(linkage, arch_pc(state)))
        return false;
    if (!system_call_will_restart(call)) // it has just ended
        return arch_call_is_a_wait(call.number) && call.number != SYS_restart_syscall &&
               call.number != SYS_fcntl &&
               (call.number != SYS_read || call.arguments[2] > MOST_READ_BY_ALLOCATORS);
    if (call.number != SYS_futex && call.number != SYS_restart_syscall)
        return arch_call_is_a_wait(call.number);
    if (is_in_allocator(linkage, arch_leaf_caller(memory, state))) // tcmalloc's own locks
        return false;
    // A thread that waits for one of the allocator's mutexes may hold another.
    int operation = (int)call.arguments[1] & FUTEX_CMD_MASK;
    return call.number != SYS_futex || operation == FUTEX_WAIT_BITSET ||
           (operation == FUTEX_WAIT && (uint32_t)call.arguments[2] != CONTENDED_LOCK);
}

/// Some programs spend nearly all of their time in memcpy or memset.
static bool runs_for_program(const struct memory *memory, const struct linkage *linkage,
                             const registers *state)
{
    uint64_t pc = arch_pc(state);
    if (!span_holds(linkage->libc->extent, pc))
        return !may_hold_a_lock_at(linkage, pc);
    uint64_t caller = arch_leaf_caller(memory, state);
    return linkage_library_at(linkage, caller) && !may_hold_a_lock_at(linkage, caller) &&
           library_has_chosen_code_at(memory, linkage->libc, pc);
}

/// The kernel would not abort such a sequence if the thread left it by our doing.
static bool is_in_restartable_sequence(const struct memory *memory, const struct tracee *tracee)
{
    uint64_t area = tracee_rseq_area(tracee);
    uint64_t current = area ? memory_word(memory, area + offsetof(struct rseq, rseq_cs)) : 0;
    struct rseq_cs sequence;
    return current && memory_read(memory, current, &sequence, sizeof sequence) &&
           arch_pc(&tracee->state) - sequence.start_ip < sequence.post_commit_offset;
}

/// A server may fork from a handler that ended its wait, as PostgreSQL does, or that ran once it
/// unblocked signals. Its children stay under that frame for life.
static bool was_at_rest(const struct memory *memory, const struct linkage *linkage, uint64_t pc)
{
    long call = is_in_allocator(linkage, pc) ? -1 : arch_call_made_at(memory, pc);
    return call == SYS_rt_sigprocmask ||
           (arch_call_is_a_wait(call) && call != SYS_read && call != SYS_fcntl);
}

/// Words that only look like live frames can cost a safe point, but never make one.
static const char *obstacle_on_stack(const struct memory *memory, const struct linkage *linkage,
                                     uint64_t sp, bool is_running)
{
    static uint64_t words[SEARCHED_STACK_WORDS];
    size_t count =
        memory_read_some(memory, sp & -sizeof *words, words, sizeof words) / sizeof *words;
    struct span fork = library_symbol(memory, linkage->libc, "fork");
    // The return address of fork's last call may lie on a sleeper's stack for good. That of its
    // first, which runs the handlers that prepare, is overwritten by the next.
    uint64_t preparing = arch_first_return_address(memory, fork.start, linkage->libc->extent);
    for (size_t i = 0; i < count; i++) {
        uint64_t interrupted;
        if (span_holds(fork, words[i]) &&
            (words[i] == preparing || (is_running && i < FORK_HANDLER_WORDS)))
            return "its threads stayed in fork handlers";
        if (arch_read_signal_frame(memory, words + i, count - i, &interrupted) &&
            may_hold_a_lock_at(linkage, interrupted) && !was_at_rest(memory, linkage, interrupted))
            return "its threads stayed in signal handlers";
    }
    return NULL;
}

const char *safe_point_obstacle(const struct memory *memory, const struct linkage *linkage,
                                const struct tracee *tracee)
{
    const registers *state = &tracee->state;
    bool is_running = !is_waiting(memory, linkage, state);
    if (is_running &&
        (!runs_for_program(memory, linkage, state) || is_in_restartable_sequence(memory, tracee)))
        return "its threads stayed inside libc or the allocator";
    if (!arch_is_glibc_thread(memory, state))
        return "its threads were not made by glibc";
    if (linkage_loader_is_busy(memory, linkage))
        return SAFE_POINT_LOADER_IS_BUSY;
    return obstacle_on_stack(memory, linkage, arch_sp(state), is_running);
}
