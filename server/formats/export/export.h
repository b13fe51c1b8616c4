// The table of the formats that can be written. Writers are pure, and any thread may call them.
// See docs/formats.md.
#pragma once

#include "proto/pb.h"
#include "proto/weighing.h"

struct writing;

struct export_format {
    const char *name;
    const char *endings[3]; // of a file's name
    bool is_binary;
    bool holds_history;  // it is written from a weighing's excerpts, and not from its stacks
    bool is_of_counters; // it holds history too, but no snapshots
    struct lh_error *(*write)(struct writing *writing); // NULL for a report: see server/dossier/
};

/// The errors of these two are LH_USAGE, and list what there is.
LH_MUST_USE struct lh_error *export_format_named(const char *name,
                                                 const struct export_format **format);
LH_MUST_USE struct lh_error *export_format_of_path(const char *path,
                                                   const struct export_format **format);

/// NULL beyond the last.
const char *export_format_name_at(size_t index);

/// Whether the format can hold what is asked for.
LH_MUST_USE struct lh_error *export_check(const struct export_format *format,
                                          const Lh__ExportQuery *query);

/// The notes are the weighing's, and then what the format could not show. The contents are empty
/// if there is nothing to write. The reply is in `arena`, and borrows only those notes.
LH_MUST_USE struct lh_error *export_reply(struct lh_arena *arena,
                                          const struct export_format *format,
                                          const struct lh_weighing *weighing,
                                          Lh__ExportReply **reply);
