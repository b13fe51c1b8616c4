// The numbers in the texts of /proc and /sys, with -1 for one that is absent. Pure.
#pragma once

#include "proto/sample.h"

/// The number that `text` starts with, after blanks. -1 if there is none, as for "max" or NULL.
int64_t kernel_number(const char *text);

/// The number on the line that starts with `label` and a blank; -1 if there is none.
int64_t kernel_field(const char *text, const char *label);

/// A number of pages or KiB as bytes, without overflow. -1 stays -1.
int64_t kernel_times(int64_t number, int64_t unit);

/// Adds the value unless it is -1.
void sample_add_known(struct lh_sample *sample, enum lh_counter counter, int64_t value);
