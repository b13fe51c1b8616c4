#include "server/formats/export/export.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/files/compared_files.h"
#include "cli/files/export_files.h"
#include "cli/files/new_file.h"
#include "cli/files/source.h"
#include "cli/remote/remote.h"
#include "proto/question.h"
#include "server/analysis/identity/lookup.h"
#include "server/analysis/weigh.h"

struct settings {
    char *format, *output, *finding, *from_version, *to_version;
    bool force, diff;
};

static const struct settings defaults = {0};

#define AT(field) offsetof(struct settings, field)

static const struct lh_option options[] = {
    {"format", "FORMAT", LH_OPTION_TEXT, AT(format),
     "html, pprof, folded, svg, umdh, csv, counters or lines"},
    {"output", "FILE", LH_OPTION_TEXT, AT(output), "Write to this new file (default: stdout)"},
    {"force", NULL, LH_OPTION_FLAG, AT(force), "Replace that file if it exists"},
    {"finding", "ID", LH_OPTION_TEXT, AT(finding), "Only the stacks of this finding"},
    {"diff", NULL, LH_OPTION_FLAG, AT(diff), "What changed, as 'leakhound diff' finds it"},
    {"from-version", "VERSION", LH_OPTION_TEXT, AT(from_version), "A diff from this version"},
    {"to-version", "VERSION", LH_OPTION_TEXT, AT(to_version), "to this one"},
};

static struct lh_error *take_words(struct invocation *call, Lh__ExportQuery *query)
{
    size_t ids = 0;
    for (size_t i = 0; i < call->words.count; i++) {
        const char *word = call->words.items[i];
        if (is_snapshot_id(word))
            ids++;
        else if (*word && !word[strspn(word, "0123456789abcdef")] && access(word, F_OK))
            return lh_error_new(LH_USAGE, "there is no file %s; for a finding, give --finding %s",
                                word, word);
    }
    if (ids && ids < call->words.count)
        return lh_error_new(LH_USAGE, "give snapshot ids or files, not both; a finding's id "
                                      "follows --finding");
    query->snapshot_ids = call->words.items;
    query->n_snapshot_ids = ids;
    return source_check_paths(call->words.items, call->words.count);
}

static struct lh_error *make_query(struct invocation *call, Lh__ExportQuery *query)
{
    const struct settings *settings = call->settings;
    query->select = &call->shared.select;
    query->kind = call->shared.kind;
    query->has_kind = call->shared.is_kind_given;
    LH_PB_SET(query, all, call->shared.all);
    LH_PB_SET(query, diff, settings->diff);
    query->from_version = settings->from_version;
    query->to_version = settings->to_version;
    query->finding_id = settings->finding;
    if (query->finding_id)
        LH_TRY(lookup_parse(query->finding_id, &(struct lh_label){""}));
    LH_TRY(take_words(call, query));
    return weigh_check(query);
}

/// Before the work, which may be long. Sets `*mode` to that of the file to come.
static struct lh_error *prepare_file(struct invocation *call, struct new_file *file, mode_t *mode)
{
    const struct settings *settings = call->settings;
    struct stat old;
    if (lstat(file->path, &old)) {
        mode_t mask = umask(0);
        umask(mask);
        *mode = DEFFILEMODE & ~mask;
        return new_file_open(&call->arena, file);
    }
    *mode = old.st_mode & ACCESSPERMS;
    if (!S_ISREG(old.st_mode))
        return lh_error_new(LH_USAGE, "%s is not a plain file; without --output, stdout is written",
                            file->path);
    return settings->force ? NULL
                           : lh_error_new(LH_USAGE, "%s exists; --force replaces it", file->path);
}

static struct lh_error *save(struct new_file *file, mode_t mode, struct lh_bytes contents)
{
    if (file->fd < 0)
        return lh_file_replace(file->path, contents, mode);
    LH_TRY(lh_error_wrap(lh_write_all(file->fd, contents), "%s", file->path));
    // Some file systems have no modes, and the contents matter more.
    if (fchmod(file->fd, mode) && errno != EPERM && errno != ENOTSUP)
        return lh_error_errno(errno, "cannot create %s", file->path);
    return new_file_publish(file);
}

static struct lh_error *fetch(struct invocation *call, const Lh__ExportQuery *query,
                              const struct export_format *format, Lh__ExportReply **reply)
{
    if (call->words.count > query->n_snapshot_ids)
        return export_files(call, query, format, reply);
    Lh__Answer *answer;
    LH_TRY(remote_ask(call, LH_QUERY(EXPORT_FILE, export_file, (Lh__ExportQuery *)query), &answer));
    *reply = answer->export_file;
    return NULL;
}

static struct lh_error *print_saved(struct invocation *call, const char *path,
                                    const struct export_format *format,
                                    const Lh__ExportReply *reply)
{
    Lh__ExportedFile saved = LH__EXPORTED_FILE__INIT;
    saved.file = (char *)path;
    saved.format = (char *)format->name;
    saved.bytes = (int64_t)reply->contents.len;
    saved.notes = reply->notes;
    saved.n_notes = reply->n_notes;
    if (call->shared.json)
        return screen_json(&call->out, &saved.base);
    screen_say(&call->err, "Wrote %s (%s, %s).", path, format->name,
               lh_format_size(saved.bytes).text);
    return NULL;
}

static struct lh_error *run_export(struct invocation *call)
{
    const struct settings *settings = call->settings;
    const char *path = lh_text_equal(settings->output, "-") ? NULL : settings->output;
    if (call->shared.json && !path)
        return lh_error_new(LH_USAGE,
                            "--json tells of the file that was written, so give --output; "
                            "for snapshots as JSON, give --format lines");
    const struct export_format *format;
    LH_TRY(settings->format ? export_format_named(settings->format, &format)
                            : export_format_of_path(path ? path : "stdout", &format));
    if (!path && format->is_binary && isatty(fileno(call->out.file)))
        return lh_error_new(LH_USAGE, "%s is binary; give --output, or redirect stdout",
                            format->name);
    Lh__ExportQuery query = LH__EXPORT_QUERY__INIT;
    query.format = (char *)format->name;
    LH_TRY(make_query(call, &query));
    LH_TRY(export_check(format, &query));
    LH_AUTO(new_file_deinit) struct new_file file = NEW_FILE(path, "an export");
    mode_t mode = 0;
    if (path)
        LH_TRY(prepare_file(call, &file, &mode));

    Lh__ExportReply *reply;
    LH_TRY(fetch(call, &query, format, &reply));
    struct lh_bytes contents = lh_bytes_of_pb(reply->contents);
    if (contents.len && !path)
        screen_raw(&call->out, contents);
    command_notes(call, reply->notes, reply->n_notes);
    if (!contents.len)
        return lh_error_new(LH_NOT_FOUND, "there is nothing to export");
    if (!path)
        return NULL;
    LH_TRY(save(&file, mode, contents));
    return print_saved(call, path, format, reply);
}

const struct command export_command = {
    .name = "export",
    .words_usage = "[A [B] | FILE...]",
    .summary = "Write an HTML report, pprof, a flame graph, CSV and more",
    .description =
        "It writes what 'top' adds up, or the snapshot with the id A, or a finding, or a diff: of "
        "A and "
        "B, of two versions or, with --diff, of two FILEs or the ends of a time range. Snapshot "
        "lines get every snapshot selected, and 'counters' is CSV of every sample of counters. "
        "HTML is a self-contained report, with the findings and their evidence. Given FILEs (- is "
        "stdin) it needs no server, and so converts them. Without --format, the ending of --output "
        "decides: .html, .pb.gz, .folded, .svg, .umdh, .csv or .jsonl.",
    .examples = {{"A service's heap, for 'go tool pprof'",
                  "leakhound export --service shop --output shop.pb.gz"},
                 {"A flame graph of a day's growth",
                  "leakhound export --service shop --diff --since 1d --output day.svg"},
                 {"A finding with its evidence, for a ticket",
                  "leakhound export --finding 7f3a9c --output leak.html"},
                 {"From one tool's format to another's",
                  "leakhound export jeprof.heap --format folded"}},
    .max_words = ANY_WORDS,
    OWN_OPTIONS(options, defaults),
    .takes = TAKES_SELECTION | TAKES_ALL | TAKES_KIND | TAKES_SYMBOLS | TAKES_FILES | TAKES_JSON,
    .run = run_export,
};
