// A library whose allocating function has another name in each release.
#include <stdlib.h>

static void *volatile last_block;

void stock(void);

static __attribute__((noinline)) void FILL_SHELF(void)
{
    for (int i = 0; i < 100; i++)
        last_block = malloc(1000);
}

void stock(void)
{
    FILL_SHELF();
}
