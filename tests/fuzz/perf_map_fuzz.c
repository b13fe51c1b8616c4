// The perf map of this process, which is asked for low addresses, as short numbers cover those.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/collect/perf_map.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

enum { QUERIES = 32, STRIDE = 7 };

/// The map keeps the file open, so none is left behind by a crash.
static struct perf_map *map_of(const struct process *process, struct lh_bytes contents)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    LH_AUTO(lh_close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct perf_map *map = perf_map_create(process);
    if (!map || lh_write_all(fd, contents))
        abort();
    perf_map_settle(map);
    unlink(path);
    if (contents.len && !perf_map_stamp(map))
        abort();
    return map;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct process process;
    process_init(&process, getpid(), -1);
    struct perf_map *map = map_of(&process, (struct lh_bytes){data, size});
    const struct lh_generated *answers[QUERIES] = {0};
    struct perf_map_query queries[QUERIES];
    for (size_t i = 0; i < QUERIES; i++)
        queries[i] = (struct perf_map_query){i * STRIDE, &answers[i]};
    if (perf_map_look_up(map, queries, QUERIES))
        abort();
    for (size_t i = 0; i < QUERIES; i++)
        if (answers[i] && !lh_text_is_clean(answers[i]->name, LH_MAX_GENERATED_BYTES))
            abort();
    perf_map_destroy(map);
    process_deinit(&process);
    return 0;
}
