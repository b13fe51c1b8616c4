#include "agent/collect/service/container.h"

#include "base/text.h"

enum {
    LONGEST_LABEL_BYTES = 63, // of DNS, and so of a pod's host name
    RANDOM_BYTES = 5,
    SHORTEST_HASH_BYTES = 6,
    LONGEST_HASH_BYTES = 10,
    SHORT_ID_DIGITS = 12,
};

#define DIGITS "0123456789"
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789" // what Kubernetes makes up has no vowels
#define HASH_LETTERS "bcdf456789"

static bool cut_suffix(char *name, const char *letters, size_t least, size_t most)
{
    char *dash = strrchr(name, '-');
    size_t len = dash ? strlen(dash + 1) : 0;
    if (!dash || dash == name || len < least || len > most || strspn(dash + 1, letters) != len)
        return false;
    *dash = '\0';
    return true;
}

static bool cut_number(char *name)
{
    return cut_suffix(name, DIGITS, 1, LONGEST_LABEL_BYTES);
}

/// A Deployment adds -HASH-RANDOM, a DaemonSet or a Job -RANDOM, a CronJob -MINUTE-RANDOM and a
/// StatefulSet -NUMBER. A name that would be too long is cut before the random part.
static void cut_to_workload(char *name)
{
    size_t len = strlen(name);
    if (cut_suffix(name, RANDOM_LETTERS, RANDOM_BYTES, RANDOM_BYTES)) {
        if (!cut_suffix(name, HASH_LETTERS, len == LONGEST_LABEL_BYTES ? 1 : SHORTEST_HASH_BYTES,
                        LONGEST_HASH_BYTES))
            cut_suffix(name, DIGITS, SHORTEST_HASH_BYTES, LONGEST_HASH_BYTES);
    } else if (!cut_number(name) && len == LONGEST_LABEL_BYTES &&
               strspn(name + len - RANDOM_BYTES, RANDOM_LETTERS) == RANDOM_BYTES) {
        name[len - RANDOM_BYTES] = '\0';
        cut_suffix(name, HASH_LETTERS, 1, LONGEST_HASH_BYTES);
    }
}

/// The kubelet mounts pods/UID/containers/NAME/ID as each container's termination log.
static char *find_in_pod(struct lh_arena *arena, const char *mounts)
{
    static const char pods[] = "/pods/", containers[] = "/containers/";
    for (const char *at = mounts; (at = strstr(at, pods));) {
        at += strlen(pods);
        at += strcspn(at, "/ \n");
        if (!lh_text_starts_with(at, containers))
            continue;
        at += strlen(containers);
        size_t len = strcspn(at, "/ \n");
        if (len && at[len] == '/')
            return lh_text_clean_copy(arena, at, LH_MIN(len, (size_t)LONGEST_LABEL_BYTES));
    }
    return NULL;
}

/// Its first label, or NULL if it is not the container's own.
static char *own_host_name(struct lh_arena *arena, const struct container_files *files)
{
    const char *name = files->hostname;
    size_t len = strcspn(name, ". \t\r");
    if (!len || strstr(files->hosts, "(host network)") || lh_text_starts_with(name, "localhost"))
        return NULL;
    for (size_t i = 0; i < LH_COUNT(files->machine_names); i++)
        if (strcspn(files->machine_names[i], ".") == len &&
            memcmp(files->machine_names[i], name, len) == 0)
            return NULL;
    if (len == SHORT_ID_DIGITS && strspn(name, DIGITS "abcdef") == len)
        return NULL;
    return lh_text_clean_copy(arena, name, LH_MIN(len, (size_t)LONGEST_LABEL_BYTES));
}

char *container_name(struct lh_arena *arena, const struct control_group *group,
                     const struct container_files *files)
{
    char *host = own_host_name(arena, files), *in_pod = find_in_pod(arena, files->mounts);
    if (!host || (group->is_in_pod && !in_pod)) // the latter only holds the pod's namespaces
        return in_pod;
    if (!in_pod) {
        cut_number(host);
        return host;
    }
    cut_to_workload(host);
    return strstr(host, in_pod) ? host : lh_arena_printf(arena, "%s.%s", host, in_pod);
}
