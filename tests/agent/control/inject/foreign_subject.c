// A program with no C library, which answers one step and waits to be killed. Built as a loader, it
// stands in for that of another C library, by the names that it exports.
#ifdef __i386__
#define CALL(number_64, number_32, a, b, c)                                                        \
    __asm__ volatile("int $0x80"                                                                   \
                     : "=a"(result)                                                                \
                     : "0"(number_32), "b"(a), "c"(b), "d"(c)                                      \
                     : "memor"                                                                     \
                       "y")
#else
#define CALL(number_64, number_32, a, b, c)                                                        \
    __asm__ volatile("syscall"                                                                     \
                     : "=a"(result)                                                                \
                     : "0"(number_64), "D"(a), "S"(b), "d"(c)                                      \
                     : "rcx", "r11", "memory")
#endif

#if defined(LOADER_musl)
char __dls3;
#elif defined(LOADER_old)
#include <link.h>
extern __attribute__((visibility("hidden"))) char __ehdr_start[];
char _rtld_global[64], gnu_get_libc_version;
struct r_debug _r_debug;
static struct link_map own;
#endif

void _start(void);

void _start(void)
{
    int result;
#ifdef LOADER_old
    own.l_addr = (ElfW(Addr))__ehdr_start;
    own.l_prev = _r_debug.r_map = &own;
#endif
    CALL(1, 4, 1, ".", 1); // write
    for (;;)
        CALL(34, 29, 0, 0, 0); // pause
}
