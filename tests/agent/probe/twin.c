// Built as "small" and as "large": libraries that differ only in a name and the size of a frame.
#define TEXT(word) #word
#define TEXT_OF(macro) TEXT(macro)
#define NAME TEXT_OF(TWIN)

#if defined(__x86_64__)
// `call` calls its argument. Where the small frame has its return address, the large one has zero.
__asm__(".set small_bytes, 8\n.set large_bytes, 24\n"
        ".text\n.globl call\n.type " NAME ", @function\ncall:\n" NAME ":\n.cfi_startproc\n"
        " sub $" NAME "_bytes, %rsp\n .cfi_adjust_cfa_offset " NAME "_bytes\n"
        " movq $0, " NAME "_bytes - 16(%rsp)\n call *%rdi\n"
        " add $" NAME "_bytes, %rsp\n .cfi_def_cfa_offset 8\n ret\n"
        ".cfi_endproc\n.size " NAME ", . - " NAME "\n");
#elif defined(__aarch64__)
__asm__(".set small_bytes, 16\n.set large_bytes, 32\n"
        ".text\n.globl call\n.type " NAME ", @function\ncall:\n" NAME ":\n.cfi_startproc\n bti c\n"
        " sub sp, sp, " NAME "_bytes\n .cfi_def_cfa_offset " NAME "_bytes\n str xzr, [sp, 8]\n"
        " str x30, [sp, " NAME "_bytes - 8]\n .cfi_offset x30, -8\n blr x0\n"
        " ldr x30, [sp, " NAME "_bytes - 8]\n .cfi_restore x30\n"
        " add sp, sp, " NAME "_bytes\n .cfi_def_cfa_offset 0\n ret\n"
        ".cfi_endproc\n.size " NAME ", . - " NAME "\n");
#endif
