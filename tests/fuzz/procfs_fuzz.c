#include "agent/collect/environment.h"
#include "agent/collect/maps.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *text = lh_arena_copy(&arena, data, size);
    if (!text)
        return 0;
    lh_error_free(proc_parse_stat(text, &(struct proc_stat){0}));
    lh_error_free(proc_parse_status(text, &(struct proc_status){0}));
    environment_parse((struct lh_bytes){(const uint8_t *)text, size});
    environment_parse_unit(&arena, text);
    maps_parse_line(text, &(struct mapping){0});
    return 0;
}
