#include "tests/e2e/tariff_library.h"

#include <string.h>

static const char *volatile name = "tolls";
static char *volatile last_name;

void tariff_load(void)
{
    for (int i = 0; i < 100; i++)
        last_name = strdup(name);
}
