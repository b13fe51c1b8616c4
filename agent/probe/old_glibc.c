// glibc's memcpy has had a new symbol version on x86-64 since 2.14, and a loader that lacks a
// version refuses to start the program. Its memmove is as fast, and has the first.
#include <stddef.h>

void *memmove(void *to, const void *from, size_t bytes);
void *memcpy(void *to, const void *from, size_t bytes);

void *memcpy(void *to, const void *from, size_t bytes)
{
    return memmove(to, from, bytes);
}
