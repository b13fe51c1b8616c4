#include "cli/files/compared_files.h"

#include <unistd.h>

#include "base/calendar.h"
#include "cli/files/file_notes.h"
#include "cli/files/files.h"
#include "cli/files/source.h"
#include "server/analysis/selection.h"

bool is_snapshot_id(const char *word)
{
    return *word && !word[strspn(word, "0123456789")] && access(word, F_OK) != 0;
}

void compared_files_deinit(struct compared_files *files)
{
    lh_fleet_deinit(&files->before);
    lh_fleet_deinit(&files->after);
}

static struct lh_error *read_side(struct invocation *call, char *path, struct lh_fleet *fleet)
{
    size_t ended;
    LH_TRY(source_read(call, &path, 1, fleet));
    return selection_prefer_running(fleet, &ended);
}

/// SOS's types beside a native heap would look like a heap that came from nothing, or went.
static struct lh_error *check_kinds(const struct invocation *call,
                                    const struct compared_files *files)
{
    bool types_are_later = selection_has_only_types(&files->after);
    if (call->shared.is_kind_given || types_are_later == selection_has_only_types(&files->before) ||
        !files->before.stacks.count || !files->after.stacks.count)
        return NULL;
    return lh_error_new(LH_USAGE,
                        "%s has only managed types and %s has a native heap; give two files of "
                        "one sort, or say with --kind which to compare",
                        files_name(&call->words.items[types_are_later], 1),
                        files_name(&call->words.items[!types_are_later], 1));
}

struct lh_error *compared_files_read(struct invocation *call, Lh__DiffQuery *query,
                                     struct compared_files *files)
{
    if (call->words.count == 2 && !query->from_version) {
        LH_TRY_ALLOC(call->held_notes = LH_NEW(&call->arena, struct file_notes, 1));
        LH_TRY(read_side(call, call->words.items[0], &files->before));
        LH_TRY(read_side(call, call->words.items[1], &files->after));
        LH_TRY(check_kinds(call, files));
        LH_TRY(file_notes_say(call, call->held_notes));
        files->later = &files->after;
    } else {
        LH_TRY(source_read(call, call->words.items, call->words.count, &files->before));
    }
    query->kind = call->shared.kind;
    return NULL;
}

char *two_files_settle_times(const struct invocation *call, int64_t before_unix_ms,
                             int64_t *after_unix_ms)
{
    int64_t room_ms = LH_LATEST_UNIX_MS - before_unix_ms;
    if (call->shared.every_ms)
        *after_unix_ms = before_unix_ms + LH_MIN(call->shared.every_ms, room_ms);
    return *after_unix_ms < before_unix_ms
               ? "The second file is dated before the first; they are compared in the order given."
               : NULL;
}

struct lh_error *compared_files_settle_diff(struct invocation *call,
                                            const struct compared_files *files,
                                            Lh__DiffReply *reply)
{
    if (!files->later || !reply->has_before_time_unix_ms || !reply->has_after_time_unix_ms)
        return NULL;
    char *note =
        two_files_settle_times(call, reply->before_time_unix_ms, &reply->after_time_unix_ms);
    LH_TRY_ALLOC(!note || LH_PB_ADD(&call->arena, reply, notes, note));
    return NULL;
}
