// Serves a customer, and prints a dot, for each byte of its input. Release 2 also keeps receipts.
#include <stdlib.h>
#include <unistd.h>

#include "tests/e2e/tariff_library.h"

static void *volatile last_block;

static __attribute__((noinline)) void keep_receipt(void)
{
    last_block = malloc(3000);
}

static __attribute__((noinline)) void fill_drawer(void)
{
    last_block = malloc(84999);
    last_block = malloc(85000);
}

int main(void)
{
    for (char request; read(STDIN_FILENO, &request, 1) == 1;) {
        if (RELEASE == 2)
            keep_receipt();
        tariff_load();
        fill_drawer();
        if (write(STDOUT_FILENO, ".", 1) != 1)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
