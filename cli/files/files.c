#include "cli/files/files.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/calendar.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/files/core_snapshot.h"
#include "cli/files/file_list.h"
#include "cli/files/file_notes.h"
#include "cli/names/profile_names.h"
#include "cli/text/meter.h"
#include "server/formats/counter_logs.h"

struct batch {
    struct invocation *call;
    struct fleet_builder builder; // one for all files, or each would index all that came before
    struct timeline timeline;
    struct file_notes *notes;
    struct profile_names names;
    struct meter meter;
    int64_t done_bytes;   // of the files before this one
    struct lh_bytes stem; // the words that the names of the files so far all begin with
};

static void batch_deinit(struct batch *batch)
{
    fleet_builder_deinit(&batch->builder);
    timeline_deinit(&batch->timeline);
    profile_names_deinit(&batch->names);
}

static bool is_stdin(const char *path)
{
    return strcmp(path, "-") == 0;
}

const char *files_name(char *const *paths, size_t count)
{
    if (count != 1)
        return "the files";
    return is_stdin(*paths) ? "stdin" : *paths;
}

static void on_progress(void *context, int64_t bytes)
{
    struct batch *batch = context;
    meter_show(&batch->meter, LH_MIN(batch->done_bytes + bytes, batch->meter.total_bytes),
               lh_now_boot_ms());
}

/// A pipe has no date but the present.
static int64_t date_of(FILE *file)
{
    struct stat status;
    if (fstat(fileno(file), &status) || !S_ISREG(status.st_mode))
        return lh_now_unix_ms();
    return LH_MIN(LH_MAX(status.st_mtim.tv_sec, 0), LH_LATEST_UNIX_MS / 1000) * 1000 +
           status.st_mtim.tv_nsec / 1000000;
}

static struct lh_error *pass_over(struct batch *batch, const char *path)
{
    LH_TRY_ALLOC(LH_PUSH(&batch->call->arena, &batch->notes->passed_over, (char *)path));
    return NULL;
}

/// Of "shop-eu.7.heap" and "shop-us-12.heap" it is "shop".
static void narrow_stem(struct lh_bytes *stem, const char *path)
{
    const char *name = lh_base_name(path);
    if (!stem->data)
        *stem = (struct lh_bytes){(const uint8_t *)name, strcspn(name, ".")};
    size_t len = 0;
    for (size_t i = 0; i < stem->len && stem->data[i] == (uint8_t)name[i]; i++) {
        bool ends_words = !isalpha(stem->data[i + 1]) && !isalpha((uint8_t)name[i + 1]);
        if (ends_words && (isalpha(stem->data[i]) || stem->data[i] > SCHAR_MAX))
            len = i + 1;
    }
    stem->len = len;
}

/// Snapshot lines could have stated a service, and so stay as they are.
static struct lh_error *name_services(const struct batch *batch)
{
    struct lh_fleet *fleet = batch->builder.fleet;
    const char *name = "unnamed";
    if (batch->stem.len)
        LH_TRY_ALLOC(name = lh_text_clean_copy(&fleet->arena, (const char *)batch->stem.data,
                                               batch->stem.len));
    for (size_t i = 0; i < fleet->processes.count; i++)
        if (!fleet->processes.items[i].service && timeline_has(&batch->timeline, i))
            fleet->processes.items[i].service = name;
    return NULL;
}

/// Binaries may lie beside the cores of a folder.
static bool is_core(struct lh_bytes elf)
{
    const uint16_t core = ET_CORE;
    return elf.len >= EI_NIDENT + sizeof core &&
           memcmp(elf.data + EI_NIDENT, &core, sizeof core) == 0;
}

static struct lh_error *read_input(struct batch *batch, const struct listed_file *file,
                                   const struct hints *hints, struct input *input)
{
    const char *name = hints->path ?: "stdin";
    struct lh_bytes head = input_head(input);
    bool is_elf = lh_bytes_start_with(head, ELFMAG);
    if (file->is_in_folder && (is_elf ? !is_core(head) : !format_recognise(input))) {
        LH_TRY(lh_error_wrap(input_failure(input), "%s", name));
        if (is_elf || !hints->format)
            return pass_over(batch, name);
    }
    if (is_elf && (!hints->path || !core_file_is_one(name)))
        return lh_error_new(LH_UNSUPPORTED, "%s: a core cannot be read as a stream; name its file",
                            name);
    // The reader of cores also explains one that is packed, in whatever way.
    if (is_elf || (hints->path && core_compressor(head) && core_file_is_one(name))) {
        meter_clear(&batch->meter);
        return core_snapshot_add(batch->call, name, &batch->builder);
    }
    narrow_stem(&batch->stem, name);
    lh_texts warnings = {0};
    LH_TRY(lh_error_wrap(format_read_into(input, hints, &batch->builder, &warnings), "%s", name));
    return file_notes_add(batch->call, batch->notes, name, warnings);
}

static struct lh_error *read_stream(struct batch *batch, const struct listed_file *file,
                                    FILE *stream)
{
    const struct shared_options *shared = &batch->call->shared;
    struct hints hints = shared->hints;
    hints.path = is_stdin(file->path) ? NULL : file->path;
    hints.changed_unix_ms = date_of(stream);
    hints.timeline = &batch->timeline;
    hints.binaries = &batch->names.binaries;
    struct input_options options = {
        .encoding = shared->encoding, .on_progress = on_progress, .context = batch};
    struct input *input = NULL;
    LH_TRY(lh_error_wrap(input_create(stream, options, &input), "%s", hints.path ?: "stdin"));
    struct lh_error *err = read_input(batch, file, &hints, input);
    input_destroy(input);
    return err;
}

static struct lh_error *read_file(struct batch *batch, const struct listed_file *file)
{
    if (is_stdin(file->path))
        return read_stream(batch, file, stdin);
    FILE *stream = fopen(file->path, "re");
    if (!stream && errno == ENOENT && !strpbrk(file->path, "/."))
        return lh_error_new(LH_NOT_FOUND,
                            "cannot open %s: there is no such file; to select a service or a "
                            "process, give --service or --pid",
                            file->path);
    if (!stream)
        return lh_error_errno(errno, "cannot open %s", file->path);
    struct lh_error *err = read_stream(batch, file, stream);
    fclose(stream);
    return err;
}

static struct lh_error *read_files(struct batch *batch, const file_list *files)
{
    int64_t total_bytes = 0;
    for (size_t i = 0; i < files->count; i++)
        total_bytes += files->items[i].bytes;
    meter_begin(&batch->meter, "Reading", 0, total_bytes, lh_now_boot_ms());
    struct lh_error *err = NULL;
    for (size_t i = 0; i < files->count && !err; i++) {
        err = read_file(batch, &files->items[i]);
        batch->done_bytes += files->items[i].bytes;
    }
    meter_clear(&batch->meter);
    return err;
}

struct lh_error *files_read(struct invocation *call, char *const *paths, size_t count,
                            enum file_use use, struct lh_fleet *fleet)
{
    struct file_notes notes = {0};
    LH_AUTO(batch_deinit)
    struct batch batch = {.call = call,
                          .notes = call->held_notes ?: &notes,
                          .timeline.every_ms = call->shared.every_ms,
                          .names = profile_names_for(call),
                          .meter = meter_on(&call->err)};
    file_list files = {0};
    LH_TRY(files_list(&call->arena, paths, count, &files));
    LH_TRY(fleet_builder_init(&batch.builder, fleet));
    LH_TRY(read_files(&batch, &files));
    fleet_builder_finish(&batch.builder);
    bool is_empty = !fleet->processes.count && !fleet->nodes.count;
    if (is_empty ? batch.notes->passed_over.count > 0 : !call->held_notes)
        LH_TRY(file_notes_say(call, batch.notes));
    if (is_empty)
        return lh_error_new(LH_MALFORMED, "there is no snapshot in %s", files_name(paths, count));
    // The name depends on which files are given together, so it is for showing and not for storing.
    if (call->command->takes & TAKES_TIMES)
        LH_TRY(name_services(&batch));
    LH_TRY(file_notes_say_times(call, use, &files, timeline_finish(&batch.timeline, fleet)));
    return counter_logs_join(fleet);
}
