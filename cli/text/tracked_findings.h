// The screens of `leakhound findings`.
#pragma once

#include "cli/text/screen.h"
#include "proto/pb.h"

void tracked_print_list(const Lh__FindingsListReply *reply, struct screen *screen);

/// `lead` begins the sentence about the reply's mute, if it has one.
void tracked_print_change(const char *lead, const Lh__FindingsChangeReply *reply,
                          struct screen *screen);

LH_MUST_USE struct lh_error *tracked_print_mutes(struct lh_arena *arena,
                                                 const Lh__FindingsMutesReply *reply,
                                                 struct screen *screen);
LH_MUST_USE struct lh_error *tracked_print_history(struct lh_arena *arena,
                                                   const Lh__FindingsHistoryReply *reply,
                                                   struct screen *screen);
