#include "proto/preload.h"

#include "base/file.h"
#include "base/text.h"

#define SEPARATORS " :"

struct lh_error *lh_preload_find_probe(struct lh_arena *arena, char **probe_path)
{
    LH_TRY(lh_installed_path(arena, LH_PROBE_FILE, probe_path));
    if (strpbrk(*probe_path, SEPARATORS))
        return lh_error_new(LH_FAILED,
                            "LD_PRELOAD cannot carry the probe's path, '%s'; move leakhound to a "
                            "path with no space or colon",
                            *probe_path);
    return NULL;
}

static bool is_probe(const char *library, size_t len)
{
    const char *probe = lh_base_name(LH_PROBE_FILE);
    const char *slash = memrchr(library, '/', len), *name = slash ? slash + 1 : library;
    return name + strlen(probe) == library + len && lh_text_starts_with(name, probe);
}

void lh_preload_list(const char *first, const char *existing, struct lh_buffer *list)
{
    lh_buffer_append_text(list, first);
    for (const char *rest = existing; rest && *rest;) {
        size_t len = strcspn(rest, SEPARATORS);
        if (len && !is_probe(rest, len))
            lh_buffer_printf(list, "%s%.*s", list->len ? ":" : "", (int)len, rest);
        rest += len + (rest[len] != '\0');
    }
}

/// AddressSanitizer refuses to start behind another library, for fear of missing calls. The probe
/// passes them all on. Later options win, so the user's own still hold.
void lh_preload_asan_options(const char *existing, struct lh_buffer *options)
{
    static const char ours[] = "verify_asan_link_order=0";
    if (existing && lh_text_starts_with(existing, ours))
        lh_buffer_append_text(options, existing);
    else
        lh_buffer_printf(options, "%s%s%s", ours, existing && *existing ? ":" : "", existing ?: "");
}
