// Which mute covers a finding. Pure.
#pragma once

#include "proto/pb.h"

/// Of those that cover it and have not run out, the one that lasts longest; or NULL.
Lh__Mute *mutes_find(Lh__Mute *const *mutes, size_t count, const Lh__Finding *finding,
                     int64_t now_unix_ms);

bool mute_covers(const Lh__Mute *mute, const Lh__Finding *finding);

/// Either may be NULL.
bool mutes_are_same(const Lh__Mute *a, const Lh__Mute *b);

/// A sentence; NULL if there is no memory.
char *mute_describe(struct lh_arena *arena, const Lh__Mute *mute);
