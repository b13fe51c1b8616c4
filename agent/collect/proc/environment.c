#include "agent/collect/proc/environment.h"

#include "base/file.h"
#include "base/text.h"

enum { MAX_FILE_BYTES = 2 * LH_MIB };

static const char *const diagnostics_switches[] = {
    "DOTNET_EnableDiagnostics=0",
    "DOTNET_EnableDiagnostics_IPC=0",
    "COMPlus_EnableDiagnostics=0",
    "COMPlus_EnableDiagnostics_IPC=0",
};

/// The first setting counts, as it does for getenv.
static void take(const char *entry, const char *prefix, const char **value)
{
    if (!**value && lh_text_starts_with(entry, prefix))
        *value = entry + strlen(prefix);
}

struct environment environment_parse(struct lh_bytes bytes)
{
    struct environment found = {bytes.len > 0, "", "", "", "", "", "", NULL};
    for (size_t at = 0; at < bytes.len;) {
        const char *entry = (const char *)bytes.data + at;
        found.is_intact &= strchr(entry, '=') != NULL;
        take(entry, "LEAKHOUND_SERVICE=", &found.service);
        take(entry, "LEAKHOUND_VERSION=", &found.version);
        take(entry, "LEAKHOUND_AGENT=", &found.agent);
        take(entry, "LEAKHOUND_HOME=", &found.home);
        take(entry, "LD_PRELOAD=", &found.preload);
        take(entry, "TMPDIR=", &found.temporary_folder);
        for (size_t i = 0; i < LH_COUNT(diagnostics_switches); i++)
            if (lh_text_equal(entry, diagnostics_switches[i]))
                found.diagnostics_switch = diagnostics_switches[i];
        at += strlen(entry) + 1;
    }
    return found;
}

struct lh_bytes environment_read_file(struct lh_arena *arena, pid_t pid, const char *name)
{
    struct lh_bytes bytes;
    struct lh_error *err = lh_file_read(arena, proc_path(pid, name).text, MAX_FILE_BYTES, &bytes);
    if (err)
        bytes = lh_bytes_of_text("");
    lh_error_free(err);
    return bytes;
}

struct environment environment_read(struct lh_arena *arena, pid_t pid)
{
    return environment_parse(environment_read_file(arena, pid, "environ"));
}
