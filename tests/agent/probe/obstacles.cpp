// Frames whose unwind tables are out of the ordinary. Each calls back, so that a test can unwind.
#include <alloca.h>
#include <cstdlib>
#include <stdexcept>
#include <sys/auxv.h>

#define FRAME __attribute__((noinline))

using callback_fn = void();

extern "C" __attribute__((visibility("hidden"))) void by_other_registers(callback_fn *callback);
extern "C" __attribute__((visibility("hidden"))) void by_saved_pointer(callback_fn *callback);

#if defined(__x86_64__)
/// It keeps its CFA in rbx, and its caller's frame pointer in r12.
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
asm(".text\nby_saved_pointer:\n.cfi_startproc\n"
    " mov %rsp, %rax\n .cfi_def_cfa_register %rax\n sub $128, %rsp\n and $-128, %rsp\n"
    " mov %rax, 8(%rsp)\n .cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n call *%rdi\n"
    " mov 8(%rsp), %rsp\n .cfi_def_cfa %rsp, 8\n ret\n.cfi_endproc\n");
#elif defined(__aarch64__)
/// It keeps its CFA in x19, its caller's frame pointer in x20, and its return address, signed with
/// the second key, in x21.
asm(".text\nby_other_registers:\n.cfi_startproc\n .cfi_b_key_frame\n"
    " pacibsp\n .cfi_negate_ra_state\n stp x19, x20, [sp, -32]!\n .cfi_def_cfa_offset 32\n"
    " .cfi_offset x19, -32\n .cfi_offset x20, -24\n str x21, [sp, 16]\n .cfi_offset x21, -16\n"
    " mov x19, sp\n .cfi_def_cfa_register x19\n mov x20, x29\n .cfi_register x29, x20\n"
    " mov x21, x30\n .cfi_register x30, x21\n mov x29, 0\n and sp, x19, -64\n blr x0\n"
    " mov x30, x21\n .cfi_restore x30\n mov x29, x20\n .cfi_restore x29\n"
    " mov sp, x19\n .cfi_def_cfa_register sp\n ldr x21, [sp, 16]\n .cfi_restore x21\n"
    " ldp x19, x20, [sp], 32\n .cfi_restore x19\n .cfi_restore x20\n .cfi_def_cfa_offset 0\n"
    " autibsp\n .cfi_negate_ra_state\n ret\n.cfi_endproc\n");

/// The escape is "the CFA is the word at sp + 8, plus 16".
asm(".text\nby_saved_pointer:\n.cfi_startproc\n bti c\n"
    " str x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset x30, -16\n"
    " mov x9, sp\n .cfi_def_cfa_register x9\n sub x10, x9, 128\n and sp, x10, -128\n"
    " str x9, [sp, 8]\n .cfi_escape 0x0f, 5, 0x8f, 8, 0x06, 0x23, 16\n blr x0\n"
    " ldr x9, [sp, 8]\n mov sp, x9\n .cfi_def_cfa sp, 16\n"
    " ldr x30, [sp], 16\n .cfi_restore x30\n .cfi_def_cfa_offset 0\n ret\n.cfi_endproc\n");

/// Its frame holds an SVE vector. The escape is "the CFA is sp + 16 + 8 * VG".
extern "C" __attribute__((visibility("hidden"))) void by_vector_length(callback_fn *callback);
asm(".text\n.arch_extension sve\nby_vector_length:\n.cfi_startproc\n bti c\n"
    " str x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset x30, -16\n addvl sp, sp, -1\n"
    " .cfi_escape 0x0f, 8, 0x8f, 16, 0x92, 46, 0, 0x38, 0x1e, 0x22\n blr x0\n"
    " addvl sp, sp, 1\n .cfi_def_cfa sp, 16\n"
    " ldr x30, [sp], 16\n .cfi_restore x30\n .cfi_def_cfa_offset 0\n ret\n.cfi_endproc\n");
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
frame_fn *const frames[] = {realigned, large, by_other_registers, by_saved_pointer,
#if defined(__aarch64__)
                            getauxval(AT_HWCAP) & HWCAP_SVE ? by_vector_length : large
#endif
};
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
