// The lines of SOS's table of types, whose numbers are grouped as the debugger's culture has it.
#pragma once

#include "base/bytes.h"

/// "00007f6c1dc00f90   206,770   19,494,060 System.String"
struct sos_row {
    int64_t count, bytes;
    struct lh_bytes name;
    size_t count_column; // where the count ends in the line
};

enum sos_parse { SOS_NO_ROW, SOS_ROW, SOS_AMBIGUOUS_ROW };

/// Where spaces group the digits, "1 234 567 890" may be split in two ways. `count_column`, from
/// the line above, then decides.
enum sos_parse sos_parse_row(struct lh_bytes line, size_t count_column, struct sos_row *row);

/// "MT Count TotalSize Class Name"
bool sos_parse_heading(struct lh_bytes line, size_t *count_column);

/// "Total 428,516 objects", and whatever follows.
bool sos_parse_total(struct lh_bytes line, int64_t *objects);
