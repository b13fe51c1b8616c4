#include "agent/collect/maps.h"
#include "agent/collect/proc/environment.h"
#include "agent/collect/service/service.h"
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
    const char *words[8];
    struct service_clues clues = {.group = control_group_parse(&arena, text),
                                  .container = {text, text, "", {"", ""}},
                                  .words = words,
                                  .folder = "",
                                  .command = ""};
    for (size_t at = 0; at < size && clues.word_count < LH_COUNT(words);
         at += strlen(text + at) + 1)
        words[clues.word_count++] = text + at;
    service_choose(&arena, &clues);
    container_name(&arena, &clues.group, &clues.container);
    maps_parse_line(text, &(struct mapping){0});
    return 0;
}
