// The compiler's own calls to libc, where some libc lacks the symbol. Its loader would then refuse
// to start the program.
#include <stddef.h>
#include <sys/auxv.h>

void *memmove(void *to, const void *from, size_t bytes);
void *memcpy(void *to, const void *from, size_t bytes);

/// glibc's has had a new version since 2.14. Its memmove is the same code, and has the first.
void *memcpy(void *to, const void *from, size_t bytes)
{
    return memmove(to, from, bytes);
}

#if defined(__aarch64__)
unsigned long __getauxval(unsigned long type);

/// libgcc chooses its atomic instructions by it, and musl does not export it.
unsigned long __getauxval(unsigned long type)
{
    return getauxval(type);
}
#endif
