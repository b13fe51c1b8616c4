// The cells of a line of a PerfMon log, and the numbers in them, as Windows or a spreadsheet
// writes them.
#pragma once

#include "base/bytes.h"

struct cells {
    struct lh_bytes rest;
    char delimiter;
    bool is_done;
    bool is_cut; // the line ended inside quotes
};

/// The next cell without its quotes and the blanks around it. False after the last.
bool cells_next(struct cells *cells, struct lh_bytes *cell);

enum figure_kind {
    FIGURE_BAD,
    FIGURE_BLANK,
    FIGURE_SURE,
    FIGURE_DOUBTFUL, // as "1,234": its mark may be a decimal one, or stand between thousands
};

struct figure {
    enum figure_kind kind;
    char decimal_mark; // that a sure one shows the file to use, or 0; a doubtful one's own mark
    char plain[72];    // for strtod, with a doubtful mark taken as decimal
};

void figure_read(struct lh_bytes cell, struct figure *figure);

/// NaN for a blank.
double figure_value(const struct figure *figure, char decimal_mark);
