#include "cli/local/preload.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/units.h"
#include "proto/preload.h"

/// Does nothing with a NULL value.
static struct lh_error *set_variable(const char *name, const char *value)
{
    return value && setenv(name, value, true) ? lh_error_errno(errno, "cannot set %s", name) : NULL;
}

/// LD_PRELOAD becomes `first`, which may be "", and then the libraries that are not the probe.
static struct lh_error *set_preload(const char *first)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer list = {0};
    lh_preload_list(first, getenv("LD_PRELOAD"), &list);
    LH_TRY(lh_buffer_error(&list));
    unsetenv("LD_PRELOAD");
    return set_variable("LD_PRELOAD", list.len ? lh_buffer_text(&list) : NULL);
}

static struct lh_error *let_probe_precede_asan(void)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer options = {0};
    lh_preload_asan_options(getenv("ASAN_OPTIONS"), &options);
    LH_TRY(lh_buffer_error(&options));
    return set_variable("ASAN_OPTIONS", lh_buffer_text(&options));
}

/// A space ends an entry of LD_PRELOAD but not one of LD_LIBRARY_PATH. So a probe whose path has
/// one goes by its bare name, and its folder is searched after the user's own.
static struct lh_error *make_probe_loadable(struct lh_arena *arena, char **entry)
{
    char *path;
    LH_TRY(lh_installed_path(arena, LH_PROBE_FILE, &path));
    if (!strchr(path, ' ') || strpbrk(path, ":;"))
        return lh_preload_find_probe(arena, entry);
    *entry = strrchr(path, '/');
    *(*entry)++ = '\0';
    const char *given = getenv("LD_LIBRARY_PATH");
    char *folders = given && *given ? lh_arena_printf(arena, "%s:%s", given, path) : path;
    LH_TRY_ALLOC(folders);
    return set_variable("LD_LIBRARY_PATH", folders);
}

struct lh_error *preload_add(struct lh_arena *arena, const struct probe_settings *settings)
{
    char *entry;
    LH_TRY(make_probe_loadable(arena, &entry));
    struct lh_label sample_bytes;
    snprintf(sample_bytes.text, sizeof sample_bytes.text, "%" PRId64, settings->sample_bytes);
    LH_TRY(
        set_variable("LEAKHOUND_SAMPLE_BYTES", settings->sample_bytes ? sample_bytes.text : NULL));
    LH_TRY(set_variable("LEAKHOUND_SERVICE", settings->service));
    LH_TRY(set_variable("LEAKHOUND_VERSION", settings->version));
    LH_TRY(set_variable("LEAKHOUND_AGENT", settings->agent));
    LH_TRY(set_variable("LEAKHOUND_FOLLOW_EXEC", settings->no_follow_exec ? "0" : NULL));
    LH_TRY(let_probe_precede_asan());
    return set_preload(entry);
}

struct lh_error *preload_remove(void)
{
    return set_preload("");
}
