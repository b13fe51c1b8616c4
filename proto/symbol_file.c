#include "proto/symbol_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/units.h"
#include "proto/debug_links.h"
#include "proto/module_id.h"

static uint32_t grade_of(const struct lh_debug_links *links)
{
    uint32_t dwarf = links->has_zstd ? LH_GRADE_ZSTD_DWARF : LH_GRADE_DWARF;
    return LH_GRADE_SOUND | (links->has_mini_debug ? LH_GRADE_MINI_DEBUG : 0) |
           (links->has_symbols ? LH_GRADE_SYMBOLS : 0) | (links->has_dwarf ? dwarf : 0);
}

static Lh__NameQuality promise_of(uint32_t grade)
{
    if (grade & LH_GRADE_DWARF)
        return LH__NAME_QUALITY__INLINES;
    return grade & (LH_GRADE_SYMBOLS | LH_GRADE_MINI_DEBUG) ? LH__NAME_QUALITY__FUNCTIONS
                                                            : LH__NAME_QUALITY__EXPORTS;
}

static struct lh_error *describe(struct lh_arena *arena, int fd, Lh__SymbolFile *file,
                                 struct lh_debug_links *links)
{
    struct stat status;
    file->grade = 0;
    LH_PB_SET(file, quality, LH__NAME_QUALITY__NO_NAMES);
    if (fstat(fd, &status))
        return lh_error_errno(errno, "cannot read");
    file->bytes = status.st_size;
    LH_TRY(lh_debug_links_of_file(fd, links));
    // A dwz file has no code, and may have nothing but strings.
    if (links->is_relocatable && !links->has_code &&
        (links->has_dwarf || links->has_dwarf_strings)) {
        file->form = LH__SYMBOL_FILE__FORM__DWZ;
        links->has_dwarf = true;
    } else if (links->has_shed_code) {
        file->form = LH__SYMBOL_FILE__FORM__DEBUG;
    } else {
        file->form = LH__SYMBOL_FILE__FORM__BINARY;
    }
    file->grade = grade_of(links);
    file->quality = promise_of(file->grade);
    if (*links->shared_id.text)
        LH_TRY_ALLOC(file->dwz_id = lh_arena_strdup(arena, links->shared_id.text));
    return NULL;
}

struct lh_error *lh_symbol_file_describe(struct lh_arena *arena, int fd, Lh__SymbolFile *file)
{
    return describe(arena, fd, file, &(struct lh_debug_links){0});
}

struct lh_error *lh_symbol_file_examine(struct lh_arena *arena, int fd, Lh__SymbolFile *file)
{
    struct lh_debug_links links = {0};
    LH_TRY(describe(arena, fd, file, &links));
    struct lh_module_id id;
    if (!lh_build_id_of_file(fd, &id))
        return lh_error_new(LH_NOT_FOUND, "%s",
                            links.is_split_part
                                ? "it is split DWARF (.dwo or .dwp), which is not read; the "
                                  "binary itself gives names and lines"
                                : "it has no build-id to match it by; link with -Wl,--build-id");
    LH_TRY_ALLOC(file->id = lh_arena_strdup(arena, id.text));
    if (file->grade == LH_GRADE_SOUND)
        return lh_error_new(LH_NOT_FOUND, "it has no symbols; add its debug file, or the binary "
                                          "as it was before it was stripped");
    return lh_symbol_file_check_size(file->bytes);
}

struct lh_error *lh_symbol_file_check_size(int64_t bytes)
{
    if (bytes <= LH_MAX_SYMBOL_FILE_BYTES)
        return NULL;
    return lh_error_new(LH_LIMIT, "the file is larger than %s",
                        lh_format_size(LH_MAX_SYMBOL_FILE_BYTES).text);
}

bool lh_symbol_file_outdoes(const Lh__SymbolFile *kept, const Lh__SymbolFile *offered)
{
    if (kept->grade != offered->grade)
        return kept->grade > offered->grade;
    // Between equals an operator's word counts for more than a node's or a foreign server's.
    return offered->origin != LH__SYMBOL_FILE__ORIGIN__UPLOAD ||
           kept->origin == LH__SYMBOL_FILE__ORIGIN__UPLOAD || kept->bytes == offered->bytes;
}
