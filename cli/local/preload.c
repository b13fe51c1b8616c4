#include "cli/local/preload.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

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

struct lh_error *preload_add(struct lh_arena *arena, const struct probe_settings *settings)
{
    char *probe_path;
    LH_TRY(lh_preload_find_probe(arena, &probe_path));
    struct lh_label sample_bytes;
    snprintf(sample_bytes.text, sizeof sample_bytes.text, "%" PRId64, settings->sample_bytes);
    LH_TRY(
        set_variable("LEAKHOUND_SAMPLE_BYTES", settings->sample_bytes ? sample_bytes.text : NULL));
    LH_TRY(set_variable("LEAKHOUND_SERVICE", settings->service));
    LH_TRY(set_variable("LEAKHOUND_VERSION", settings->version));
    LH_TRY(set_variable("LEAKHOUND_AGENT", settings->agent));
    LH_TRY(set_variable("LEAKHOUND_FOLLOW_EXEC", settings->no_follow_exec ? "0" : NULL));
    LH_TRY(let_probe_precede_asan());
    return set_preload(probe_path);
}

struct lh_error *preload_remove(void)
{
    return set_preload("");
}
