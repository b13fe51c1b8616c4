// The comments of .proto files, which their descriptors lack.
#pragma once

#include <jansson.h>

#include "base/error.h"

/// Adds to the object `comments` those of the files that match `pattern`, under names such as
/// "lh.Finding", "lh.Finding.blame" and "lh.Finding.State.OPEN".
LH_MUST_USE struct lh_error *comments_read(const char *pattern, json_t *comments);

/// That of a type, or with `member` of one of its fields or values. NULL if there is none.
const char *comment_of(const json_t *comments, const char *type, const char *member);
