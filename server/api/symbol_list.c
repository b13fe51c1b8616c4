#include "server/api/symbol_list.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "server/store/modules.h"
#include "server/store/symbol_files.h"

struct listing {
    struct lh_arena *arena;
    struct lh_map by_id;
    struct lh_map wanted_dwz; // the hashes of the ids that some file refers to
    LH_VECTOR(Lh__SymbolBuild *) builds;
};

static void listing_deinit(struct listing *listing)
{
    lh_map_deinit(&listing->by_id);
    lh_map_deinit(&listing->wanted_dwz);
}

static struct lh_error *add_file(struct listing *listing, Lh__SymbolFile *file)
{
    struct lh_map_entry *entry = lh_map_insert(&listing->by_id, lh_hash_text(0, file->id));
    LH_TRY_ALLOC(entry);
    Lh__SymbolBuild *build = entry->pointer;
    if (!build) {
        build = entry->pointer = lh_pb_new(listing->arena, &lh__symbol_build__descriptor);
        LH_TRY_ALLOC(build && LH_PUSH(listing->arena, &listing->builds, build));
        build->id = file->id;
    }
    if (!build->n_files || file->quality > build->quality) {
        build->name = file->name;
        build->quality = file->quality;
        build->problem = file->limitation;
    }
    LH_TRY_ALLOC(LH_PB_ADD(listing->arena, build, files, file));
    if (file->dwz_id)
        LH_TRY_ALLOC(lh_map_insert(&listing->wanted_dwz, lh_hash_text(0, file->dwz_id)));
    return NULL;
}

static struct lh_error *add_dwz(const struct listing *listing, Lh__SymbolBuild *build)
{
    for (size_t i = 0; i < build->n_files; i++) {
        const char *id = build->files[i]->dwz_id;
        if (!id)
            continue;
        const Lh__SymbolBuild *shared = lh_map_get(&listing->by_id, lh_hash_text(0, id));
        if (shared) {
            LH_TRY_ALLOC(LH_PB_ADD(listing->arena, build, files, shared->files[0]));
        } else {
            build->quality = LH_MIN(build->quality, LH__NAME_QUALITY__LINES);
            LH_TRY_ALLOC(build->problem =
                             lh_arena_printf(listing->arena, "its dwz file (%s) is missing", id));
        }
        break;
    }
    return NULL;
}

/// What the symbolizer has found counts for more than what the sections promise.
static void add_use(const struct listing *listing, const struct stored_module *module)
{
    Lh__SymbolBuild *build = lh_map_get(&listing->by_id, lh_hash_text(0, module->module_id));
    if (!build)
        return;
    build->in_use = true;
    build->name = (char *)module->name;
    if (module->edition == module->named_edition && (module->quality || module->problem)) {
        build->quality = module->quality;
        build->problem = (char *)module->problem;
    }
}

/// A dwz file is shown with those that refer to it.
static bool is_listed(const struct listing *listing, const Lh__SymbolBuild *build,
                      const char *match)
{
    if (match && lh_text_starts_with(build->id, match))
        return true;
    return (!match || strstr(build->name, match)) &&
           !lh_map_find(&listing->wanted_dwz, lh_hash_text(0, build->id));
}

struct lh_error *answer_symbols_list(const struct asking *asking, const Lh__SymbolsListQuery *query,
                                     Lh__SymbolsListReply **reply)
{
    Lh__SymbolsListReply *list = lh_pb_new(asking->arena, &lh__symbols_list_reply__descriptor);
    LH_TRY_ALLOC(*reply = list);
    stored_files files = {0};
    stored_modules modules = {0};
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    LH_TRY(store_list_files(&tx, asking->arena, &files));
    LH_TRY(store_list_modules(&tx, asking->arena, &modules));
    transaction_end(&tx);

    LH_AUTO(listing_deinit) struct listing listing = {.arena = asking->arena};
    for (size_t i = 0; i < files.count; i++) {
        LH_TRY(add_file(&listing, &files.items[i].shown));
        list->bytes += files.items[i].shown.bytes;
    }
    for (size_t i = 0; i < listing.builds.count; i++)
        LH_TRY(add_dwz(&listing, listing.builds.items[i]));
    for (size_t i = 0; i < modules.count; i++)
        add_use(&listing, &modules.items[i]);
    for (size_t i = 0; i < listing.builds.count; i++) {
        if (!is_listed(&listing, listing.builds.items[i], query->match))
            continue;
        list->builds_total++;
        if (query->limit && list->n_builds == query->limit)
            list->truncated = true;
        else
            LH_TRY_ALLOC(LH_PB_ADD(asking->arena, list, builds, listing.builds.items[i]));
    }
    return NULL;
}
