// The first line of a PerfMon log: its delimiter, its zone, and what each column is.
#pragma once

#include "server/formats/format.h"
#include "server/formats/read/perfmon_names.h"

/// Its path is \\HOST\OBJECT(INSTANCE)\COUNTER, where the host and the instance may be missing.
struct heading {
    const char *text; // NULL if it is no path, as the collector's description is not
    const char *host, *instance;
    enum perfmon_object object;
    const struct meaning *meaning; // NULL if it is none of ours
};

struct header {
    char delimiter;
    bool has_bias;
    int32_t bias_minutes;
    LH_VECTOR(struct heading) headings; // of the cells after the time, up to the last path
    size_t cell_count;                  // likewise, with those after it
    bool is_cut;                        // the description goes on in the next line
};

/// 0 unless the line is a header.
char header_delimiter(struct lh_bytes line);

/// Reads a line that is one into the scratch arena, and settles the file's code page by it.
LH_MUST_USE struct lh_error *header_read(struct reading *reading, struct lh_bytes line,
                                         struct header *header);
