#include "cli/files/source.h"

#include "base/text.h"
#include "cli/files/files.h"
#include "server/analysis/selection.h"

struct lh_error *source_check_paths(char *const *paths, size_t count)
{
    size_t uses = 0;
    for (size_t i = 0; i < count; i++)
        uses += strcmp(paths[i], "-") == 0;
    return uses > 1 ? lh_error_new(LH_USAGE, "stdin (-) can be read only once") : NULL;
}

/// Says so if that leaves no process, and no node that counts.
static struct lh_error *apply_selection(struct invocation *call, const char *name, bool nodes_count,
                                        struct lh_fleet *fleet)
{
    const char *typed = call->shared.select.service;
    LH_VECTOR(const char *) services = {0};
    bool is_known = !typed;
    for (size_t i = 0; typed && i < fleet->processes.count; i++) {
        const char *service = fleet->processes.items[i].service;
        LH_TRY_ALLOC(!service || LH_PUSH(&call->arena, &services, service));
        is_known |= lh_text_equal(service, typed);
    }
    LH_TRY(selection_apply(&call->shared.select, fleet));
    if (fleet->processes.count || (nodes_count && fleet->nodes.count))
        return NULL;
    char *note = lh_arena_printf(&call->arena, "Nothing in %s matches the selection.", name);
    const char *likely = is_known ? NULL : lh_text_likeliest(typed, services.items, services.count);
    if (note && likely)
        note = lh_arena_printf(&call->arena, "%s Did you mean '%s'?", note, likely);
    LH_TRY_ALLOC(note);
    command_notes(call, &note, 1);
    return NULL;
}

struct lh_error *source_read(struct invocation *call, char *const *paths, size_t count,
                             struct lh_fleet *fleet)
{
    LH_TRY(source_check_paths(paths, count));
    LH_TRY(files_read(call, paths, count, call->file_use, fleet));
    size_t kept = 0;
    for (size_t i = 0; i < fleet->processes.count; i++)
        if (fleet->processes.items[i].snapshots.count)
            fleet->processes.items[kept++] = fleet->processes.items[i];
    fleet->processes.count = kept;
    if (!kept)
        return lh_error_new(LH_UNSUPPORTED,
                            "there are counters and no stacks in %s; 'leakhound triage' and "
                            "'leakhound counters' read those, and 'leakhound export --format "
                            "counters' writes them",
                            files_name(paths, count));
    LH_TRY(apply_selection(call, files_name(paths, count), false, fleet));
    if (!call->shared.is_kind_given && selection_has_only_types(fleet))
        call->shared.kind = LH__KIND__MANAGED;
    return NULL;
}

struct lh_error *source_read_counters(struct invocation *call, struct lh_fleet *fleet)
{
    const lh_texts *paths = &call->words;
    LH_TRY(source_check_paths(paths->items, paths->count));
    LH_TRY(files_read(call, paths->items, paths->count, call->file_use, fleet));
    if (!fleet->processes.count && !fleet->nodes.count)
        return NULL; // the reader has said why
    return apply_selection(call, files_name(paths->items, paths->count), true, fleet);
}

struct lh_error *source_prefer_running(struct invocation *call, struct lh_fleet *fleet, char **note)
{
    size_t ended = 0;
    if (!call->shared.all)
        LH_TRY(selection_prefer_running(fleet, &ended));
    if (ended)
        LH_TRY_ALLOC(*note = lh_arena_printf(&call->arena,
                                             "Left out %zu ended process%s, which --all includes.",
                                             ended, ended == 1 ? "" : "es"));
    return NULL;
}
