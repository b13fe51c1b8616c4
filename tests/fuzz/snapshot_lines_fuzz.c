// Whatever is accepted must, once written, be accepted again and be written the same.
#include <stdlib.h>

#include "server/formats/export/snapshot_lines.h"
#include "tests/fuzz/format_fuzz.h"

static bool rewrite(struct lh_bytes text, struct lh_buffer *out)
{
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    if (fuzz_read("lines", text, &fleet) && snapshot_lines_write(&fleet, out))
        abort();
    return out->len > 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer first = {0};
    LH_AUTO(lh_buffer_deinit) struct lh_buffer second = {0};
    if (rewrite((struct lh_bytes){data, size}, &first) &&
        (!rewrite(lh_buffer_bytes(&first), &second) ||
         strcmp(lh_buffer_text(&first), lh_buffer_text(&second)) != 0))
        abort();
    return 0;
}
