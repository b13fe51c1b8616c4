// C23's sized frees, as an allocator has them: they do not go through free.
#include <stddef.h>

void libc_free(void *block) __asm__("__libc_free");
void free_sized(void *block, size_t bytes);
void free_aligned_sized(void *block, size_t alignment, size_t bytes);

void free_sized(void *block, size_t bytes)
{
    (void)bytes;
    libc_free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t bytes)
{
    (void)alignment, (void)bytes;
    libc_free(block);
}
