// What the text calls the things that each kind of memory is made of.
#pragma once

#include "proto/query.pb-c.h"

static inline const char *kind_unit(Lh__Kind kind)
{
    return kind == LH__KIND__MMAP      ? "mapping"
           : kind == LH__KIND__THREAD  ? "thread"
           : kind == LH__KIND__MANAGED ? "object"
                                       : "block";
}

/// For its unit.
static inline const char *kind_article(Lh__Kind kind)
{
    return kind == LH__KIND__MANAGED ? "an" : "a";
}

static inline const char *kind_freed(Lh__Kind kind)
{
    return kind == LH__KIND__MMAP ? "unmapped" : kind == LH__KIND__THREAD ? "joined" : "freed";
}
