#include "proto/control.h"

#include "base/text.h"
#include "base/units.h"

#define LONGEST_ORDER_MS (366 * LH_DAY_MS)
#define SERVICE_SUFFIX ".service"

enum { MAX_UNIT_BYTES = 253 }; // its drop-ins' folder adds ".d"

struct lh_error *lh_sample_bytes_check(int64_t sample_bytes)
{
    if (sample_bytes < 1 || sample_bytes > LH_MAX_SAMPLE_BYTES)
        return lh_error_new(LH_USAGE, "it must be from 1 to %s",
                            lh_format_size(LH_MAX_SAMPLE_BYTES).text);
    return NULL;
}

struct lh_error *lh_max_pause_check(int64_t max_pause_ms)
{
    if (max_pause_ms < 1 || max_pause_ms > LH_HOUR_MS)
        return lh_error_new(LH_USAGE, "--max-pause must be from 1ms to 1h");
    return NULL;
}

struct lh_error *lh_sampling_check(const Lh__Sampling *sampling)
{
    if (sampling->has_sample_bytes)
        LH_TRY(lh_error_wrap(lh_sample_bytes_check(sampling->sample_bytes), "--sample-bytes"));
    if (sampling->has_for_ms &&
        (sampling->for_ms < LH_SECOND_MS || sampling->for_ms > LONGEST_ORDER_MS))
        return lh_error_new(LH_USAGE, "--for must be from 1 s to %s; leave it out for no end",
                            lh_format_duration(LONGEST_ORDER_MS).text);
    if (sampling->service &&
        (!*sampling->service || !lh_text_is_clean(sampling->service, LH_MAX_SERVICE_BYTES)))
        return lh_error_new(LH_USAGE, "--as must be printable UTF-8 of at most %d bytes",
                            LH_MAX_SERVICE_BYTES);
    return NULL;
}

static bool is_other_unit_type(const char *name)
{
    static const char *const suffixes[] = {".socket", ".timer", ".target",    ".mount",  ".path",
                                           ".slice",  ".scope", ".automount", ".device", ".swap"};
    for (size_t i = 0; i < LH_COUNT(suffixes); i++)
        if (lh_text_ends_with(name, suffixes[i]))
            return true;
    return false;
}

struct lh_error *lh_unit_name(struct lh_arena *arena, const char *typed, char **unit)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:_.-@\\";
    const char *suffix = lh_text_ends_with(typed, SERVICE_SUFFIX) ? "" : SERVICE_SUFFIX;
    LH_TRY_ALLOC(*unit = lh_arena_printf(arena, "%s%s", typed, suffix));
    if ((*unit)[strspn(*unit, allowed)] || strchr(".-@", **unit) || strlen(*unit) > MAX_UNIT_BYTES)
        return lh_error_new(LH_USAGE,
                            "'%.80s' is not a unit's name; use up to %d letters, digits and "
                            ":_.-@\\, as in nginx.service",
                            typed, MAX_UNIT_BYTES);
    if (is_other_unit_type(typed))
        return lh_error_new(LH_USAGE, "%s is not a service; name the service that it stands for",
                            typed);
    // systemd applies the drop-ins of "a-.service" to every unit that starts with "a-".
    if (lh_text_ends_with(*unit, "-" SERVICE_SUFFIX))
        return lh_error_new(LH_USAGE, "%s stands for many units; name one", *unit);
    return NULL;
}

struct lh_error *lh_control_query_check(struct lh_arena *arena, const Lh__ControlQuery *query)
{
    const Lh__Selection *select = query->select;
    bool names_processes = select->has_pid || select->service || select->version;
    if (select->has_since_unix_ms || select->has_until_unix_ms)
        return lh_error_new(LH_USAGE, "this is done now; leave out --since and --until");
    LH_TRY(lh_sampling_check(query->sampling));
    switch (query->action) {
    case LH__CONTROL_QUERY__ACTION__ATTACH:
        if (!select->has_pid && !select->service)
            return lh_error_new(LH_USAGE, "say what to attach to, with --pid or --service");
        return NULL;
    case LH__CONTROL_QUERY__ACTION__DETACH:
        if (!names_processes && !select->node && !select->n_labels)
            return lh_error_new(LH_USAGE,
                                "say what to detach from, with --pid, --service or --node");
        return NULL;
    case LH__CONTROL_QUERY__ACTION__ENABLE:
    case LH__CONTROL_QUERY__ACTION__DISABLE:
        if (!query->unit || names_processes)
            return lh_error_new(LH_USAGE, "this takes a unit and nodes, not processes");
        return lh_unit_name(arena, query->unit, &(char *){NULL});
    default:
        return lh_error_new(LH_UNSUPPORTED, "release " LH_VERSION " does not know this action");
    }
}
