#include "agent/collect/origin.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "agent/collect/maps.h"
#include "agent/collect/proc/environment.h"
#include "agent/collect/service/service.h"
#include "agent/probe/ledger.h"
#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "base/text.h"

enum { MOST_ANCESTORS = 8, KERNEL_COMMAND_BYTES = 15 };

struct probe_traces {
    bool has_library;
    uint64_t ledger_start, ledger_inode;
};

static bool note_trace(void *context, const struct mapping *mapping)
{
    struct probe_traces *traces = context;
    traces->has_library |=
        mapping->is_code && lh_text_equal(lh_base_name(mapping->path), RENDEZVOUS_PROBE_NAME);
    if (mapping->offset || !lh_text_equal(mapping->path, RENDEZVOUS_LEDGER_PATH))
        return false;
    traces->ledger_start = mapping->start;
    traces->ledger_inode = mapping->inode;
    return true;
}

static void take_names(struct lh_arena *arena, const char *service, const char *version,
                       struct origin *origin)
{
    const struct ledger_names *limits = NULL;
    if (*service && !origin->service)
        origin->service = lh_text_clean_copy(arena, service, sizeof limits->service - 1);
    if (*version && !origin->version)
        origin->version = lh_text_clean_copy(arena, version, sizeof limits->version - 1);
}

static bool take_identity(struct lh_arena *arena, const struct ledger_identity *identity,
                          bool with_names, struct origin *origin)
{
    if (!identity)
        return false;
    origin->address = (struct address){identity->addressee, identity->addressed_by_home};
    if (with_names)
        take_names(arena, identity->service, identity->version, origin);
    return true;
}

/// The process has closed its descriptor, so the header is read through its memory.
static bool take_mapped_header(struct lh_arena *arena, pid_t pid, uint64_t start,
                               struct origin *origin)
{
    struct ledger_header header;
    LH_AUTO(lh_close) int memory = open(proc_path(pid, "mem").text, O_RDONLY | O_CLOEXEC);
    if (memory < 0 || pread(memory, &header, sizeof header, (off_t)start) != sizeof header ||
        header.magic != LEDGER_MAGIC || header.layout_version != LEDGER_VERSION)
        return false;
    struct ledger_identity identity = ledger_identity_of_header(&header);
    return take_identity(arena, &identity, true, origin);
}

static const char *read_link(pid_t pid, const char *name, char target[static PATH_MAX])
{
    ssize_t len = readlink(proc_path(pid, name).text, target, PATH_MAX - 1);
    target[LH_MAX(len, 0)] = '\0';
    return target;
}

/// False if the environment cannot tell.
static bool take_environment(struct lh_arena *arena, pid_t pid, bool with_names,
                             struct origin *origin)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct environment set = environment_read(&scratch, pid);
    if (with_names) {
        take_names(arena, set.service, set.version, origin);
        origin->expects_probe |= strstr(set.preload, RENDEZVOUS_PROBE_NAME) != NULL;
    }
    char folder[PATH_MAX] = "";
    if (*set.agent) {
        origin->address = (struct address){rendezvous_addressee(0, set.agent), false};
    } else if (*set.home) {
        uint64_t above =
            rendezvous_addressee(0, *set.home == '/' ? "" : read_link(pid, "cwd", folder));
        origin->address = (struct address){rendezvous_addressee(above, set.home), true};
    }
    return *set.agent || *set.home || set.is_intact;
}

/// A child is its parent's service only while it runs its parent's program.
static void take_from_family(const struct roster *roster, struct lh_arena *arena, pid_t pid,
                             struct proc_stat stat, struct origin *origin)
{
    bool is_same_program = true;
    for (int i = 0; i < MOST_ANCESTORS; i++) {
        if (take_environment(arena, pid, is_same_program, origin) || stat.parent <= 1)
            return;
        is_same_program &= stat.is_fork;
        pid = stat.parent;
        const struct watch *watch = roster_running(roster, pid);
        if (take_identity(arena, watch ? &watch->identity : NULL, is_same_program, origin) ||
            !proc_try_stat(pid, &stat))
            return;
    }
}

/// The kernel's name for it, which is a script's where there is one, but is cut short.
static const char *find_command(struct lh_arena *arena, pid_t pid, const char *command)
{
    char path[PATH_MAX];
    const struct ledger_names *limits = NULL;
    if (strlen(command) == KERNEL_COMMAND_BYTES) {
        const char *name = lh_base_name(read_link(pid, "exe", path));
        if (lh_text_starts_with(name, command))
            return lh_text_clean_copy(arena, name,
                                      LH_MIN(strcspn(name, " "), sizeof limits->command - 1));
    }
    return lh_arena_strdup(arena, *command ? command : "unnamed");
}

struct lh_error *origin_find(const struct roster *roster, pid_t pid, const struct proc_stat *stat,
                             struct lh_arena *arena, struct origin *origin)
{
    struct probe_traces traces = {0};
    bool has_ledger = maps_search(pid, note_trace, &traces);
    bool maps_probe = has_ledger || traces.has_library;
    *origin = (struct origin){.expects_probe = maps_probe,
                              .maps_probe = maps_probe,
                              .command = find_command(arena, pid, stat->command)};
    LH_TRY_ALLOC(origin->command);
    if (!has_ledger ||
        !(take_identity(arena, roster_recall(roster, traces.ledger_inode), true, origin) ||
          take_mapped_header(arena, pid, traces.ledger_start, origin)))
        take_from_family(roster, arena, pid, *stat, origin);
    origin->is_named = origin->service != NULL;
    if (!origin->service)
        origin->service = service_of_process(arena, pid, origin->command);
    return NULL;
}

bool origin_is_ours(const struct origin *origin, const struct roster *roster, uid_t uid)
{
    uid_t own_uid = roster->quota.own_uid;
    // What `up` and `run` start for themselves inherits their address.
    bool is_local_fleet = origin->address.addressee && !origin->expects_probe &&
                          lh_text_starts_with(origin->command, "leakhound");
    return (own_uid == 0 || own_uid == uid) && !is_local_fleet &&
           roster_takes(roster, origin->address, uid);
}
