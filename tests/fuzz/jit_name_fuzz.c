#include <stdlib.h>

#include "agent/collect/jit_name.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct jit_name parsed;
    jit_name_parse(text, &parsed);
    free(text);
    if (strchr(parsed.name, '\n') || strchr(parsed.file, '\n'))
        abort();
    return 0;
}
