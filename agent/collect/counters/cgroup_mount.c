#include "agent/collect/counters/cgroup_mount.h"

#include <glob.h>
#include <unistd.h>

#include "agent/collect/counters/kernel_text.h"
#include "base/text.h"

#define UP "/.."

/// Whether a list with commas, which ends at `end`, has the word.
static bool lists(const char *list, const char *end, const char *word)
{
    for (size_t len; list < end; list += len + 1) {
        len = LH_MIN(strcspn(list, ","), (size_t)(end - list));
        if (len == strlen(word) && memcmp(list, word, len) == 0)
            return true;
    }
    return false;
}

/// mountinfo writes a space, a tab, a newline and a backslash in octal.
static char *unescape(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        bool is_escape = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        *out++ = is_escape ? (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + at[3] - '0') : *at;
        at += is_escape ? 3 : 0;
    }
    *out = '\0';
    return text;
}

/// "ID PARENT DEVICE ROOT FOLDER OPTIONS... - TYPE SOURCE OPTIONS".
static struct cgroup_mount parse_mount(char *line)
{
    enum { ROOT = 3, FOLDER, FIELD_COUNT };
    const char *type = strstr(line, " - cgroup");
    if (!type)
        return (struct cgroup_mount){0};
    bool is_v1 = lh_text_starts_with(type, " - cgroup ");
    if (is_v1 ? !lists(strrchr(type, ' ') + 1, type + strlen(type), "memory")
              : !lh_text_starts_with(type, " - cgroup2 "))
        return (struct cgroup_mount){0};
    char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!(fields[i] = strsep(&line, " ")))
            return (struct cgroup_mount){0};
    return (struct cgroup_mount){
        .is_v1 = is_v1, .folder = unescape(fields[FOLDER]), .root = unescape(fields[ROOT])};
}

/// Takes the leading steps up off a path, and counts them.
static int climb(const char **path)
{
    int steps = 0;
    for (; lh_text_starts_with(*path, UP "/") || lh_text_equal(*path, UP); *path += strlen(UP))
        steps++;
    return steps;
}

/// The levels by which a mount's root is above that of our namespace. For any other root it is
/// negative, and the more so the less the mount shows.
static int height_of(const char *root)
{
    int steps = climb(&root);
    return !*root || lh_text_equal(root, "/") ? steps : -(int)strlen(root);
}

/// A controller is in one hierarchy at a time, so v1's memory controller rules out v2's.
static bool is_better(struct cgroup_mount mount, struct cgroup_mount than)
{
    if (!mount.folder || !than.folder)
        return mount.folder != NULL;
    return mount.is_v1 != than.is_v1 ? mount.is_v1 : height_of(mount.root) > height_of(than.root);
}

struct cgroup_mount cgroup_mount_parse(struct lh_arena *arena, const char *mountinfo)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    struct cgroup_mount best = {0};
    char *rest = lh_arena_strdup(&scratch, mountinfo);
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct cgroup_mount mount = parse_mount(line);
        if (is_better(mount, best))
            best = mount;
    }
    if (best.folder)
        best.folder = (best.root = lh_arena_strdup(arena, best.root))
                          ? lh_arena_strdup(arena, best.folder)
                          : NULL;
    return best;
}

static const char *path_in(struct lh_arena *arena, bool is_v1, const char *membership)
{
    char *rest = lh_arena_strdup(arena, membership);
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *controllers = strchr(line, ':');
        const char *path = controllers ? strchr(controllers + 1, ':') : NULL;
        if (path &&
            (is_v1 ? lists(controllers + 1, path, "memory") : lh_text_starts_with(line, "0::")))
            return path + 1;
    }
    return NULL;
}

/// The folder that `path` starts from, which is taken off it. NULL if the mount does not show that.
static const char *start_of(struct lh_arena *arena, const struct cgroup_mount *mount,
                            const char **path)
{
    if (mount->home) {
        int steps = climb(path);
        char *start = steps <= height_of(mount->root) ? lh_arena_strdup(arena, mount->home) : NULL;
        while (start && steps--)
            *strrchr(start, '/') = '\0';
        return start;
    }
    size_t len = lh_text_equal(mount->root, "/") ? 0 : strlen(mount->root);
    if (strncmp(*path, mount->root, len) != 0 || ((*path)[len] && (*path)[len] != '/'))
        return NULL;
    *path += len;
    return mount->folder;
}

char *cgroup_folder_parse(struct lh_arena *arena, const struct cgroup_mount *mount,
                          const char *membership)
{
    const char *path = mount->folder ? path_in(arena, mount->is_v1, membership) : NULL;
    const char *start = path ? start_of(arena, mount, &path) : NULL;
    if (!start || strstr(path, UP "/") || lh_text_ends_with(path, UP)) // above the mount
        return NULL;
    return lh_arena_printf(arena, "%s%s", start, lh_text_equal(path, "/") ? "" : path);
}

static bool has_us(const char *folder)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const char *path = lh_arena_printf(&arena, "%s/cgroup.procs", folder);
    const char *line = path ? skips_read(&(struct skips){0}, &arena, path) : NULL;
    for (pid_t own = getpid(); line; line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL)
        if (kernel_number(line) == own)
            return true;
    return false;
}

void cgroup_mount_locate(struct lh_arena *arena, struct cgroup_mount *mount, const char *membership)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    int height = mount->folder ? height_of(mount->root) : 0;
    const char *own = height > 0 ? path_in(&scratch, mount->is_v1, membership) : NULL;
    const char *pattern = own && !lh_text_starts_with(own, UP) ? mount->folder : NULL;
    for (int i = 0; pattern && i < height; i++)
        pattern = lh_arena_printf(&scratch, "%s/*", pattern);
    LH_AUTO(globfree) glob_t found = {0};
    if (!pattern || glob(pattern, GLOB_ONLYDIR | GLOB_NOSORT | GLOB_NOESCAPE, NULL, &found))
        return;
    for (size_t i = 0; i < found.gl_pathc && !mount->home; i++) {
        const char *folder = lh_arena_printf(&scratch, "%s%s", found.gl_pathv[i], own);
        if (folder && has_us(folder))
            mount->home = lh_arena_strdup(arena, found.gl_pathv[i]);
    }
}

struct cgroup_mount cgroup_mount_find(struct lh_arena *arena, struct skips *skips)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const char *mounts = skips_read(skips, &scratch, "/proc/self/mountinfo");
    const char *membership = skips_read_if_there(skips, &scratch, "/proc/self/cgroup");
    struct cgroup_mount mount = cgroup_mount_parse(arena, mounts ? mounts : "");
    cgroup_mount_locate(arena, &mount, membership ? membership : "");
    return mount;
}
