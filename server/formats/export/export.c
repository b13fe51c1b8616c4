#include "server/formats/export/export.h"

#include <strings.h>

#include "base/suggestion.h"
#include "server/formats/export/snapshot_lines.h"
#include "server/formats/export/writer.h"

static struct lh_error *write_lines(struct writing *writing)
{
    for (size_t i = 0; i < LH_COUNT(writing->weighing->excerpts); i++)
        LH_TRY(snapshot_lines_write(&writing->weighing->excerpts[i], &writing->out));
    return NULL;
}

static const struct export_format formats[] = {
    {.name = "pprof", .endings = {".pb.gz", ".pprof"}, .is_binary = true, .write = write_pprof},
    {.name = "folded", .endings = {".folded", ".collapsed"}, .write = write_folded},
    {.name = "svg", .endings = {".svg"}, .write = write_flame_graph},
    {.name = "html", .endings = {".html", ".htm"}},
    {.name = "umdh", .endings = {".umdh"}, .write = write_umdh},
    {.name = "counters",
     .endings = {".counters.csv"},
     .holds_history = true,
     .is_of_counters = true,
     .write = write_counters},
    {.name = "csv", .endings = {".csv"}, .write = write_csv},
    {.name = "lines",
     .endings = {".jsonl", ".ndjson"},
     .holds_history = true,
     .write = write_lines},
};

static struct lh_error *refuse_path(const char *path)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer list = {0};
    for (size_t i = 0; i < LH_COUNT(formats); i++)
        lh_buffer_printf(&list, "%s%s (%s)", i ? ", " : "", formats[i].name, formats[i].endings[0]);
    return lh_error_new(LH_USAGE, "cannot tell which format to write to '%s'; --format takes %s",
                        path, lh_buffer_text(&list));
}

struct lh_error *export_format_named(const char *name, const struct export_format **format)
{
    const char *names[LH_COUNT(formats)];
    for (size_t i = 0; i < LH_COUNT(formats); i++) {
        *format = &formats[i];
        if (strcasecmp(name, names[i] = formats[i].name) == 0)
            return NULL;
    }
    return lh_error_wrap(lh_refuse_choice(name, names, LH_COUNT(names)), "--format");
}

const char *export_format_name_at(size_t index)
{
    return index < LH_COUNT(formats) ? formats[index].name : NULL;
}

static bool has_ending(const char *path, const char *ending)
{
    return ending && strlen(path) >= strlen(ending) &&
           strcasecmp(path + strlen(path) - strlen(ending), ending) == 0;
}

struct lh_error *export_format_of_path(const char *path, const struct export_format **format)
{
    for (*format = formats; *format < formats + LH_COUNT(formats); ++*format)
        for (size_t i = 0; i < LH_COUNT((*format)->endings); i++)
            if (has_ending(path, (*format)->endings[i]))
                return NULL;
    return refuse_path(path);
}

struct lh_error *export_check(const struct export_format *format, const Lh__ExportQuery *query)
{
    if (format->is_of_counters && (query->n_snapshot_ids || query->finding_id || query->diff ||
                                   query->from_version || query->to_version))
        return lh_error_new(LH_USAGE, "counters are exported of a selection or of files, and not "
                                      "of a snapshot, a diff or a finding");
    return NULL;
}

static void writing_deinit(struct writing *writing)
{
    lh_buffer_deinit(&writing->out);
    lh_arena_deinit(&writing->scratch);
}

struct lh_error *export_reply(struct lh_arena *arena, const struct export_format *format,
                              const struct lh_weighing *weighing, Lh__ExportReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(arena, &lh__export_reply__descriptor));
    for (size_t i = 0; i < weighing->n_notes; i++)
        LH_TRY_ALLOC(LH_PB_ADD(arena, *reply, notes, weighing->notes[i]));
    LH_AUTO(writing_deinit)
    struct writing writing = {.weighing = weighing,
                              .scratch = lh_arena_with_limit(arena->limit_bytes),
                              .arena = arena,
                              .reply = *reply};
    if (format->holds_history || weighing->stacks.count)
        LH_TRY(format->write(&writing));
    LH_TRY(lh_buffer_error(&writing.out));
    struct lh_bytes kept = {lh_arena_copy(arena, lh_buffer_text(&writing.out), writing.out.len),
                            writing.out.len};
    LH_TRY_ALLOC(kept.data);
    (*reply)->contents = lh_pb_of_bytes(kept);
    return NULL;
}
