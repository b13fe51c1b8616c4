#include <stdlib.h>
#include <string.h>

#include "cli/text/short_name.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { MAX_BYTES = 48 };
    Lh__Frame frame = LH__FRAME__INIT;
    frame.function = frame.file = strndup((const char *)data, size);
    if (strlen(short_name_of_frame(&frame, MAX_BYTES).text) > MAX_BYTES)
        abort();
    short_name_of_place(&frame, size % MAX_BYTES);
    free(frame.function);
    return 0;
}
