// What follows for a row from the little that a file may say of it. A writer leaves out what a
// reader would assume, so both go by this.
#pragma once

#include "proto/fleet.h"

/// The samples behind a row that does not state them; 0 without `sample_bytes`.
int64_t estimate_samples(const struct lh_row *row, int64_t sample_bytes);

/// The class of a row that does not state one.
uint8_t implied_size_class(const struct lh_row *row);
