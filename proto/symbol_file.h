// What an ELF file is worth for naming addresses, by its section table alone. The client and the
// server judge by the same rules, so a file that is of no use is never sent.
#pragma once

#include "proto/module_id.h"
#include "proto/pb.h"

#define LH_MAX_SYMBOL_FILE_BYTES ((int64_t)(4 * LH_GIB))

/// Each fits in the largest frame that a person may send.
enum { LH_MOST_FILES_OFFERED = 500, LH_UPLOAD_PIECE_BYTES = 240 * LH_KIB };

enum { LH_UPLOAD_KEPT_DAYS = 90 };

/// The bits of a file's grade. A damaged file has none.
enum {
    LH_GRADE_SOUND = 1 << 0,
    LH_GRADE_MINI_DEBUG = 1 << 1,
    LH_GRADE_ZSTD_DWARF = 1 << 2, // only a recent libdw reads it
    LH_GRADE_SYMBOLS = 1 << 3,
    LH_GRADE_DWARF = 1 << 4,
};

/// Fills in `form`, `bytes`, `grade`, `dwz_id`, and the `quality` that the sections promise. After
/// a failure it has `bytes`, and the grade of a damaged file.
LH_MUST_USE struct lh_error *lh_symbol_file_describe(struct lh_arena *arena, int fd,
                                                     Lh__SymbolFile *file);

/// The same with its `id`, for a file that a person adds. LH_NOT_FOUND says why a sound file is of
/// no use.
LH_MUST_USE struct lh_error *lh_symbol_file_examine(struct lh_arena *arena, int fd,
                                                    Lh__SymbolFile *file);

LH_MUST_USE struct lh_error *lh_symbol_file_check_size(int64_t bytes);

/// Whether `kept`, of the same build, makes `offered` needless.
bool lh_symbol_file_outdoes(const Lh__SymbolFile *kept, const Lh__SymbolFile *offered);
