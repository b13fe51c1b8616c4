// Reads a fixture as the product reads a file.
#pragma once

#include "server/formats/format.h"

/// Adds to `fleet`. `warnings` may be NULL, and otherwise gets them all, a line each.
LH_MUST_USE struct lh_error *read_bytes(struct lh_bytes bytes, struct hints hints,
                                        struct lh_fleet *fleet, const char **warnings);

LH_MUST_USE struct lh_error *read_text(const char *text, struct hints hints, struct lh_fleet *fleet,
                                       const char **warnings);

/// UTF-8 text in another of iconv's encodings. It lasts until the test program ends.
struct lh_bytes text_encoded(const char *text, const char *encoding);
