#include "cli/local/preload.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#define PROBE_NAME "libleakhound.so"
#define PRELOAD_SEPARATORS " :"

/// Does nothing with a NULL value.
static struct lh_error *set_variable(const char *name, const char *value)
{
    return value && setenv(name, value, true) ? lh_error_errno(errno, "cannot set %s", name) : NULL;
}

static bool is_probe(const char *library, size_t len)
{
    const char *slash = memrchr(library, '/', len), *name = slash ? slash + 1 : library;
    return name + strlen(PROBE_NAME) == library + len && lh_text_starts_with(name, PROBE_NAME);
}

/// LD_PRELOAD becomes `first`, which may be "", and then the libraries that are not the probe.
static struct lh_error *set_preload(const char *first)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer list = {0};
    lh_buffer_append_text(&list, first);
    for (const char *rest = getenv("LD_PRELOAD"); rest && *rest;) {
        size_t len = strcspn(rest, PRELOAD_SEPARATORS);
        if (len && !is_probe(rest, len))
            lh_buffer_printf(&list, "%s%.*s", list.len ? ":" : "", (int)len, rest);
        rest += len + (rest[len] != '\0');
    }
    LH_TRY(lh_buffer_error(&list));
    unsetenv("LD_PRELOAD");
    return set_variable("LD_PRELOAD", list.len ? lh_buffer_text(&list) : NULL);
}

static struct lh_error *find_probe(struct lh_arena *arena, char **probe_path)
{
    LH_TRY(lh_installed_path(arena, "lib/" PROBE_NAME, probe_path));
    if (strpbrk(*probe_path, PRELOAD_SEPARATORS))
        return lh_error_new(LH_FAILED,
                            "LD_PRELOAD cannot carry the probe's path, '%s'; move leakhound to a "
                            "path with no space or colon",
                            *probe_path);
    return NULL;
}

struct lh_error *preload_add(struct lh_arena *arena, const struct probe_settings *settings)
{
    char *probe_path;
    LH_TRY(find_probe(arena, &probe_path));
    struct lh_label sample_bytes;
    snprintf(sample_bytes.text, sizeof sample_bytes.text, "%" PRId64, settings->sample_bytes);
    LH_TRY(
        set_variable("LEAKHOUND_SAMPLE_BYTES", settings->sample_bytes ? sample_bytes.text : NULL));
    LH_TRY(set_variable("LEAKHOUND_SERVICE", settings->service));
    LH_TRY(set_variable("LEAKHOUND_VERSION", settings->version));
    LH_TRY(set_variable("LEAKHOUND_AGENT", settings->agent));
    return set_preload(probe_path);
}

struct lh_error *preload_remove(void)
{
    return set_preload("");
}
