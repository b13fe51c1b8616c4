#include "agent/collect/service/control_group.h"

#include "agent/collect/proc/environment.h"
#include "base/text.h"

enum { LONGEST_UNIT_BYTES = 255, ID_DIGITS = 64, POD_ID_DIGITS = 8 };

#define HEX_DIGITS "0123456789abcdef"

/// "ID", "docker-ID.scope", "cri-containerd-ID.scope", "crio-ID" or "POD.slice:cri-containerd:ID".
/// Not conmon, which only looks after one, nor the payload of a unit that runs podman.
static const char *find_container_id(const char *name)
{
    size_t len = strlen(name) - (lh_text_ends_with(name, ".scope") ? strlen(".scope") : 0);
    if (len < ID_DIGITS || strstr(name, "conmon") || strstr(name, "libpod-payload"))
        return NULL;
    const char *id = name + len - ID_DIGITS;
    return strspn(id, HEX_DIGITS) == ID_DIGITS ? id : NULL;
}

static bool is_pod(const char *name)
{
    const char *pod = lh_text_starts_with(name, "pod") ? name : strstr(name, "-pod");
    return pod && strspn(pod + (*pod == '-') + strlen("pod"), HEX_DIGITS) >= POD_ID_DIGITS;
}

/// A service may have groups below it, and a user's manager or a container services of its own. A
/// scope holds what someone else started, such as a login.
static struct control_group parse_path(struct lh_arena *arena, char *path)
{
    struct control_group group = {0};
    for (char *name; (name = strtok_r(path, "/", &path));) {
        const char *id = find_container_id(name);
        group.is_in_pod |= is_pod(name);
        if (lh_text_ends_with(name, ".service") && !lh_text_starts_with(name, "user@")) {
            group.unit = lh_text_clean_copy(arena, name, LONGEST_UNIT_BYTES);
            group.container = NULL;
        } else if (id || lh_text_ends_with(name, ".scope")) {
            group.unit = NULL;
            if (id)
                group.container = lh_arena_copy(arena, id, ID_DIGITS);
        }
    }
    return group;
}

struct control_group control_group_parse(struct lh_arena *arena, const char *cgroups)
{
    struct control_group by_memory = {0};
    char *rest = lh_arena_strdup(arena, cgroups);
    for (char *line; rest && (line = strtok_r(rest, "\n", &rest));) {
        bool is_systemds = lh_text_starts_with(line, "0::") || strstr(line, ":name=systemd:");
        if (!is_systemds && !strstr(line, ":memory:"))
            continue;
        struct control_group group = parse_path(arena, line);
        if (is_systemds && (group.unit || group.container))
            return group;
        if (group.container) // on a machine with no systemd
            by_memory = group;
    }
    return by_memory;
}

struct control_group control_group_read(struct lh_arena *arena, pid_t pid)
{
    return control_group_parse(arena,
                               (const char *)environment_read_file(arena, pid, "cgroup").data);
}
