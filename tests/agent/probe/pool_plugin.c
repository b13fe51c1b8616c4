// Gives a block back to the allocator that it is linked with.
#include <stddef.h>

void *pool_take(void);
void free_sized(void *block, size_t bytes);
void use_pool(void);

void use_pool(void)
{
    free_sized(pool_take(), sizeof(long));
}
