#include "cli/names/symbol_tree.h"

#include <elf.h>
#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "cli/files/file_walk.h"
#include "proto/debug_links.h"
#include "proto/module_id.h"
#include "proto/symbol_file.h"

struct survey {
    struct lh_arena *arena;
    Lh__SymbolsAddReport *report;
    struct lh_map best; // the hash of a build-id, to its Lh__AddedFile
};

static void survey_deinit(struct survey *survey)
{
    lh_map_deinit(&survey->best);
}

/// NULL if it may be a program, a library or their debug information.
static const char *why_irrelevant(int fd)
{
    Elf64_Ehdr header = {0};
    if (fd < 0)
        return "it is not a regular file";
    if (pread(fd, &header, sizeof header, 0) < SELFMAG ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return "it is not an ELF file; unpack a package or an archive first";
    if (header.e_type == ET_CORE)
        return "it is a core";
    if (header.e_type != ET_REL || lh_build_id_of_file(fd, &(struct lh_module_id){0}))
        return NULL;
    struct lh_debug_links links;
    lh_error_free(lh_debug_links_of_file(fd, &links));
    return links.is_split_part ? NULL : "it is an object file; add what it was linked into";
}

/// Of equals the smaller is better: a debug file does all that its unstripped binary does.
static bool is_better(const Lh__AddedFile *one, const Lh__AddedFile *other)
{
    if (one->file->grade != other->file->grade)
        return one->file->grade > other->file->grade;
    return one->file->bytes < other->file->bytes;
}

static struct lh_error *record(struct survey *survey, const char *path, Lh__AddedFile found)
{
    LH_TRY_ALLOC(found.path = lh_arena_strdup(survey->arena, path));
    struct lh_map_entry *entry = NULL;
    if (found.file) {
        found.file->name = (char *)lh_base_name(found.path);
        LH_TRY_ALLOC(entry = lh_map_insert(&survey->best, lh_hash_text(0, found.file->id)));
    }
    if (entry && entry->pointer) {
        if (is_better(&found, entry->pointer))
            *(Lh__AddedFile *)entry->pointer = found;
        survey->report->passed_over++;
        return NULL;
    }
    Lh__AddedFile *kept = lh_arena_copy(survey->arena, &found, sizeof found);
    LH_TRY_ALLOC(kept && LH_PB_ADD(survey->arena, survey->report, files, kept));
    if (entry)
        entry->pointer = kept;
    return NULL;
}

static struct lh_error *examine(struct lh_arena *arena, int fd, Lh__AddedFile *found)
{
    Lh__SymbolFile *file = lh_pb_new(arena, &lh__symbol_file__descriptor);
    LH_TRY_ALLOC(file);
    struct lh_error *err = lh_symbol_file_examine(arena, fd, file);
    found->file = file->id ? file : NULL;
    if (!err)
        return NULL;
    bool is_sound = err->code == LH_NOT_FOUND || err->code == LH_UNSUPPORTED;
    found->outcome = is_sound ? LH__ADDED_FILE__OUTCOME__SKIPPED : LH__ADDED_FILE__OUTCOME__FAILED;
    found->reason = lh_arena_strdup(arena, err->message);
    lh_error_free(err);
    return found->reason ? NULL : lh_error_no_memory();
}

static struct lh_error *visit(void *context, const struct walked_file *file)
{
    struct survey *survey = context;
    Lh__AddedFile found = LH__ADDED_FILE__INIT;
    LH_AUTO(lh_close) int fd = open_regular_file(file->path);
    const char *irrelevance = why_irrelevant(fd);
    if (file->errnum || (fd < 0 && access(file->path, R_OK) && errno == EACCES)) {
        found.outcome = LH__ADDED_FILE__OUTCOME__FAILED;
        LH_TRY_ALLOC(found.reason =
                         lh_arena_printf(survey->arena, "cannot read it: %s",
                                         strerror(file->errnum ? file->errnum : EACCES)));
    } else if (!irrelevance) {
        LH_TRY(examine(survey->arena, fd, &found));
    } else if (file->is_named) {
        found.outcome = LH__ADDED_FILE__OUTCOME__SKIPPED;
        found.reason = (char *)irrelevance;
    } else {
        survey->report->passed_over++;
        return NULL;
    }
    return record(survey, file->path, found);
}

struct lh_error *symbol_tree_survey(struct lh_arena *arena, const lh_texts *paths,
                                    Lh__SymbolsAddReport *report)
{
    LH_AUTO(survey_deinit) struct survey survey = {.arena = arena, .report = report};
    for (size_t i = 0; i < paths->count; i++)
        LH_TRY(file_walk(paths->items[i], visit, &survey));
    return NULL;
}
