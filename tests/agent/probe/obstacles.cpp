// Frames whose unwind tables are out of the ordinary. Each calls back, so that a test can unwind.
#include <alloca.h>
#include <cstdlib>
#include <stdexcept>

#define FRAME __attribute__((noinline))

using callback_fn = void();

#if defined(__x86_64__)
/// It keeps its CFA in rbx, and its caller's frame pointer in r12.
extern "C" __attribute__((visibility("hidden"))) void by_other_registers(callback_fn *callback);
asm(".text\nby_other_registers:\n.cfi_startproc\n"
    " push %rbx\n .cfi_adjust_cfa_offset 8\n .cfi_offset %rbx, -16\n"
    " push %r12\n .cfi_adjust_cfa_offset 8\n .cfi_offset %r12, -24\n"
    " mov %rsp, %rbx\n .cfi_def_cfa_register %rbx\n"
    " mov %rbp, %r12\n .cfi_register %rbp, %r12\n xor %ebp, %ebp\n"
    " and $-64, %rsp\n call *%rdi\n"
    " mov %r12, %rbp\n .cfi_restore %rbp\n mov %rbx, %rsp\n .cfi_def_cfa_register %rsp\n"
    " pop %r12\n .cfi_adjust_cfa_offset -8\n pop %rbx\n .cfi_adjust_cfa_offset -8\n ret\n"
    ".cfi_endproc\n");

/// As OpenSSL's assembly does, it saves the stack pointer in a realigned frame. The escape is
/// "the CFA is the word at rsp + 8, plus 8".
extern "C" __attribute__((visibility("hidden"))) void by_saved_pointer(callback_fn *callback);
asm(".text\nby_saved_pointer:\n.cfi_startproc\n"
    " mov %rsp, %rax\n .cfi_def_cfa_register %rax\n sub $128, %rsp\n and $-128, %rsp\n"
    " mov %rax, 8(%rsp)\n .cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n call *%rdi\n"
    " mov 8(%rsp), %rsp\n .cfi_def_cfa %rsp, 8\n ret\n.cfi_endproc\n");
#endif

namespace
{

callback_fn *report;
volatile size_t some_bytes = 100;

void keep(void *memory)
{
    asm volatile("" : : "r"(memory) : "memory");
}

FRAME void leaf()
{
    keep(std::getenv("")); // through the PLT
    report();
    keep(nullptr);
}

/// Both over-aligned and of changing size, which makes GCC keep a pointer to its arguments (DRAP).
FRAME void realigned(callback_fn *callee)
{
    alignas(64) char aligned[64];
    keep(aligned);
    keep(alloca(some_bytes));
    callee();
    keep(aligned);
}

FRAME void large(callback_fn *callee)
{
    char bytes[70000];
    keep(bytes);
    callee();
    keep(bytes);
}

using frame_fn = void(callback_fn *);
frame_fn *const frames[] = {realigned, large, by_other_registers, by_saved_pointer};
frame_fn *inner;

FRAME void enter_inner()
{
    inner(leaf);
    keep(nullptr);
}

struct guard {
    ~guard()
    {
        realigned(leaf);
    }
};

FRAME void fail()
{
    guard cleans_up;
    throw std::runtime_error("as planned");
}

FRAME void fail_again()
{
    try {
        realigned(fail);
    } catch (const std::exception &) {
        leaf();
        throw;
    }
}

} // namespace

/// Every kind of frame inside every kind.
extern "C" void run_frames(callback_fn *callback)
{
    report = callback;
    for (frame_fn *outer : frames)
        for (frame_fn *next : frames) {
            inner = next;
            outer(enter_inner);
        }
}

/// Calls back from destructors and handlers, while exceptions pass through such frames.
extern "C" void run_exceptions(callback_fn *callback)
{
    report = callback;
    for (frame_fn *outer : frames)
        try {
            guard cleans_up;
            outer(fail_again);
        } catch (const std::runtime_error &) {
            leaf();
        }
}
