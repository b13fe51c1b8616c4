#include "server/api/symbol_gaps.h"

#include "base/hash.h"
#include "proto/rows.h"
#include "proto/symbol_file.h"
#include "server/api/loading.h"
#include "server/store/modules.h"
#include "server/store/symbol_files.h"

struct gap {
    Lh__MissingModule shown;
    const char *module_id;
    const struct lh_stack *last_stack; // that was counted
};

struct survey {
    struct lh_arena *arena;
    struct lh_map bytes_of_stack;
    struct lh_map modules; // the hash of an id, to its struct stored_module
    struct lh_map gaps;
};

static void survey_deinit(struct survey *survey)
{
    lh_map_deinit(&survey->bytes_of_stack);
    lh_map_deinit(&survey->modules);
    lh_map_deinit(&survey->gaps);
}

static struct lh_error *weigh_stacks(struct survey *survey, const struct lh_fleet *fleet,
                                     int64_t *live_bytes)
{
    for (size_t i = 0; i < fleet->processes.count; i++) {
        const struct lh_history *process = &fleet->processes.items[i];
        if (!process->snapshots.count)
            continue;
        LH_EACH_ROW (at, &process->snapshots.items[process->snapshots.count - 1]) {
            struct lh_map_entry *entry = lh_map_insert(&survey->bytes_of_stack, at.row.stack);
            LH_TRY_ALLOC(entry);
            entry->number += (uint64_t)at.row.live_bytes;
            *live_bytes += at.row.live_bytes;
        }
    }
    return NULL;
}

static const struct stored_module *module_of(const struct survey *survey, const char *id)
{
    return id ? lh_map_get(&survey->modules, lh_hash_text(0, id)) : NULL;
}

/// Even with all of its debug information, a program has start-up code that has no lines.
static bool could_say_more(const struct lh_frame *frame, const struct stored_module *module)
{
    if (!module)
        return frame->module && !frame->function;
    return module->quality == LH__NAME_QUALITY__LINES ||
           (module->quality < LH__NAME_QUALITY__LINES && (!frame->function || !frame->line));
}

static struct lh_error *count_frame(struct survey *survey, const struct lh_stack *stack,
                                    const struct lh_frame *frame, int64_t live_bytes)
{
    const char *name = frame->module ? frame->module : "";
    struct lh_map_entry *entry =
        lh_map_insert(&survey->gaps, lh_hash_text(0, frame->module_id ? frame->module_id : name));
    LH_TRY_ALLOC(entry);
    struct gap *gap = entry->pointer;
    if (!gap) {
        LH_TRY_ALLOC(gap = entry->pointer = LH_NEW(survey->arena, struct gap, 1));
        lh__missing_module__init(&gap->shown);
        gap->module_id = frame->module_id;
        LH_TRY_ALLOC(gap->shown.module = lh_arena_strdup(survey->arena, name));
    }
    if (gap->last_stack != stack) {
        gap->last_stack = stack;
        gap->shown.stacks++;
        gap->shown.live_bytes += live_bytes;
    }
    gap->shown.frames_without_name += !frame->function;
    gap->shown.frames_without_line += frame->function && !frame->line;
    return NULL;
}

static struct lh_error *find_gaps(struct survey *survey, const struct lh_fleet *fleet)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&survey->bytes_of_stack, &cursor));) {
        const struct lh_stack *stack = lh_fleet_stack(fleet, entry->key);
        for (const struct lh_frame *at = stack->frames; at < stack->frames + stack->depth; at++)
            if (could_say_more(at, module_of(survey, at->module_id)))
                LH_TRY(count_frame(survey, stack, at, (int64_t)entry->number));
    }
    return NULL;
}

static const char *reason_for(const struct stored_module *module)
{
    if (module->problem)
        return module->problem;
    if (module->quality == LH__NAME_QUALITY__NO_NAMES)
        return "its addresses have not been looked up yet";
    return module->quality == LH__NAME_QUALITY__EXPORTS
               ? "it is stripped, and no debug file was found"
               : "it has function names, but no debug information";
}

static char *advice_for(struct lh_arena *arena, const struct stored_module *module,
                        const struct build_files *files)
{
    if (files->lacking_dwz_id)
        return lh_arena_printf(arena, "add the dwz file with the build-id %s",
                               files->lacking_dwz_id);
    if (files->grade & LH_GRADE_ZSTD_DWARF)
        return "add a copy made by 'objcopy --decompress-debug-sections'";
    if (module->quality == LH__NAME_QUALITY__LINES)
        return "build it without -gsplit-dwarf";
    return module->quality == LH__NAME_QUALITY__FUNCTIONS && !module->problem
               ? "add its debug file, or build it with -g"
               : "add its debug file, or the binary as it was before it was stripped";
}

static struct lh_error *explain(const struct survey *survey, struct transaction *tx,
                                struct gap *gap)
{
    Lh__MissingModule *shown = &gap->shown;
    const struct stored_module *module = module_of(survey, gap->module_id);
    if (!module) {
        shown->reason = "it was imported with no build-id to match a file by";
        shown->advice = "give --symbols when you import its next files; these stay as they are";
        return NULL;
    }
    shown->quality = module->quality;
    if (!lh_is_build_id(module->module_id)) {
        shown->reason = lh_arena_printf(survey->arena, "%s; it has no build-id to match a file by",
                                        reason_for(module));
        shown->advice = "build it with -g and -Wl,--build-id";
        return shown->reason ? NULL : lh_error_no_memory();
    }
    struct build_files files;
    LH_TRY(store_find_build_files(tx, survey->arena, module->module_id, &files));
    shown->id = (char *)module->module_id;
    shown->reason = (char *)reason_for(module);
    shown->debuginfod = (char *)module->search.outcome;
    LH_TRY_ALLOC(shown->advice = advice_for(survey->arena, module, &files));
    return NULL;
}

/// Between equals, a lack of names matters more than a lack of lines.
static int compare_gaps(const void *left, const void *right)
{
    const Lh__MissingModule *a = &(*(struct gap *const *)left)->shown;
    const Lh__MissingModule *b = &(*(struct gap *const *)right)->shown;
    if (a->live_bytes != b->live_bytes)
        return a->live_bytes < b->live_bytes ? 1 : -1;
    if (a->frames_without_name != b->frames_without_name)
        return a->frames_without_name < b->frames_without_name ? 1 : -1;
    return strcmp(a->module, b->module);
}

static struct lh_error *report(struct survey *survey, struct transaction *tx, uint32_t limit,
                               Lh__SymbolsMissingReply *reply)
{
    LH_VECTOR(struct gap *) gaps = {0};
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&survey->gaps, &cursor));)
        LH_TRY_ALLOC(LH_PUSH(survey->arena, &gaps, entry->pointer));
    lh_sort(gaps.items, gaps.count, sizeof(struct gap *), compare_gaps);
    reply->modules_total = (int64_t)gaps.count;
    reply->truncated = limit && gaps.count > limit;
    for (size_t i = 0; i < (reply->truncated ? limit : gaps.count); i++) {
        LH_TRY(explain(survey, tx, gaps.items[i]));
        LH_TRY_ALLOC(LH_PB_ADD(survey->arena, reply, modules, &gaps.items[i]->shown));
    }
    return NULL;
}

/// Imported processes have all ended, so with none running it takes those that have.
static struct lh_error *load(const struct asking *asking, const Lh__SymbolsMissingQuery *query,
                             struct loaded *loaded)
{
    struct load_plan plan = {.choice = {.select = query->select,
                                        .running_only = !query->all,
                                        .pid_may_have_ended = true},
                             .most_snapshots = 1,
                             .adds_up = true,
                             .explains_names_itself = true};
    LH_TRY(load_selection(asking, &plan, loaded));
    if (query->all || loaded->fleet.processes.count)
        return NULL;
    loaded_deinit(loaded);
    *loaded = loaded_init();
    plan.choice.running_only = false;
    return load_selection(asking, &plan, loaded);
}

struct lh_error *answer_symbols_missing(const struct asking *asking,
                                        const Lh__SymbolsMissingQuery *query,
                                        Lh__SymbolsMissingReply **reply)
{
    LH_TRY_ALLOC(*reply = lh_pb_new(asking->arena, &lh__symbols_missing_reply__descriptor));
    LH_AUTO(loaded_deinit) struct loaded loaded = loaded_init();
    LH_TRY(load(asking, query, &loaded));
    LH_AUTO(survey_deinit) struct survey survey = {.arena = asking->arena};
    LH_TRY(weigh_stacks(&survey, &loaded.fleet, &(*reply)->live_bytes));

    stored_modules modules = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY(store_list_modules(&tx, asking->arena, &modules));
    for (size_t i = 0; i < modules.count; i++)
        LH_TRY_ALLOC(lh_map_put(&survey.modules, lh_hash_text(0, modules.items[i].module_id),
                                &modules.items[i]));
    LH_TRY(find_gaps(&survey, &loaded.fleet));
    LH_TRY(report(&survey, &tx, query->limit, *reply));
    return loaded_add_notes(&loaded, asking->arena, &(*reply)->notes, &(*reply)->n_notes);
}
