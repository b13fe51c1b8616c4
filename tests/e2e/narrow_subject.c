// A 32-bit program that waits for the end of its input. It needs no 32-bit libc.
enum { EXIT_CALL = 1, READ_CALL = 3 };

void wait_for_input(void);

static long call(long number, long first, void *second, long third)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
    return number;
}

void wait_for_input(void)
{
    char byte;
    while (call(READ_CALL, 0, &byte, 1) > 0)
        continue;
    call(EXIT_CALL, 0, 0, 0);
}
