// A node's labels as one stored text, with a newline after each. For the store's own files only.
#pragma once

#include "base/buffer.h"
#include "proto/pb.h"

void labels_join(char *const *labels, size_t count, struct lh_buffer *joined);

/// Whether `joined` has every label of the selection.
bool labels_match(struct lh_bytes joined, const Lh__Selection *select);

LH_MUST_USE struct lh_error *labels_split(struct lh_arena *arena, struct lh_bytes joined,
                                          char ***labels, size_t *count);
