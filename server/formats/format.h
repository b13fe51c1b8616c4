// The one interface of all readers, and the way in to them. See docs/formats.md.
#pragma once

#include "base/options.h"
#include "base/zone/zone.h"
#include "server/formats/binaries.h"
#include "server/formats/fleet_builder.h"
#include "server/formats/input.h"
#include "server/formats/timeline.h"

enum date_order { DATES_UNKNOWN, DATES_MONTH_FIRST, DATES_DAY_FIRST };

/// What the user says of a file, and what else is known of it. Zeroed, it says nothing.
struct hints {
    const char *format;         // --input-format: a reader's name, in place of recognition
    int radix;                  // --radix: 10 or 16
    enum date_order dates;      // --dates
    char decimal_mark;          // --decimal
    bool is_for_storing;        // so what is passed over is lost, and each snapshot is history
    bool as_written;            // keep every column of a counter log, and convert none
    const struct lh_zone *zone; // --zone, for times that have none
    lh_texts counters;          // --counter OURS=HEADING, for a column that is not recognised
    const char *service, *node; // for a file that names none
    int64_t time_unix_ms;       // likewise
    struct binaries *binaries;  // to name raw addresses by; NULL for none
    const char *path;           // NULL for a stream
    int64_t changed_unix_ms;    // when the file was last written; 0 where unknown
    struct timeline *timeline;  // shared by the files of a series; may be NULL
};

/// One file being read.
struct reading {
    struct input *input;
    const struct hints *hints;
    struct fleet_builder *builder;
    struct lh_arena scratch; // lasts to the file's end
    lh_texts *warnings;      // in the fleet's arena
    bool has_assumed_utc;
};

struct format {
    const char *name;
    /// By a file's head; see input_head. A title, a prompt or other output may come first.
    bool (*recognises)(struct lh_bytes head);
    /// An error is put down to the line last taken, so it need not say which.
    struct lh_error *(*read)(struct reading *reading);
};

/// The error is LH_USAGE, and lists the names.
LH_MUST_USE struct lh_error *format_find(const char *name, const struct format **format);

/// NULL beyond the last.
const char *format_name_at(size_t index);

/// NULL if no reader knows its head.
const struct format *format_recognise(const struct input *input);

/// Tells the user of something that was assumed or left out, and of the flag that settles it.
LH_MUST_USE LH_PRINTF(2, 3) struct lh_error *reading_warn(struct reading *reading,
                                                          const char *format, ...);

/// A time on a clock in `hints->zone`, given as if that were UTC. With no zone it warns, once.
LH_MUST_USE struct lh_error *reading_local_time(struct reading *reading, int64_t local_ms,
                                                int64_t *unix_ms);

/// Adds what a file holds to `fleet`, which may hold other files. After an error the fleet is fit
/// only to be released. `warnings` grows in the fleet's arena.
LH_MUST_USE struct lh_error *format_read(struct input *input, const struct hints *hints,
                                         struct lh_fleet *fleet, lh_texts *warnings);

/// The same for one file of many. The caller finishes the builder after the last.
LH_MUST_USE struct lh_error *format_read_into(struct input *input, const struct hints *hints,
                                              struct fleet_builder *builder, lh_texts *warnings);
