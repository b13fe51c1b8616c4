#include "agent/collect/counters/descriptors.h"
#include "agent/collect/counters/node.h"
#include "agent/collect/counters/oom.h"
#include "agent/collect/counters/smaps.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    char *text = lh_arena_copy(&arena, data, size);
    if (!text)
        return 0;
    struct lh_sample sample = {0};
    node_parse_meminfo(text, &sample);
    node_parse_vmstat(text, 4096, &sample);
    node_parse_pressure(text, &sample);
    node_parse_slabinfo(text, 4096, &arena, &sample);
    oom_parse_record(text, &(struct oom_victim){0});
    descriptor_kind_of(text, text);
    struct cgroup_mount mount = cgroup_mount_parse(&arena, text);
    cgroup_folder_parse(&arena, &mount, text);
    cgroup_folder_parse(&arena, &(struct cgroup_mount){size % 2, "/cg", "/a", NULL}, text);
    cgroup_folder_parse(&arena, &(struct cgroup_mount){size % 2, "/cg", "/../..", "/cg/a/b"}, text);
    struct smaps smaps = {0};
    for (const char *line; (line = strsep(&text, "\n"));)
        smaps_take_line(&smaps, line);
    smaps_finish(&smaps);
    return 0;
}
