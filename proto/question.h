// Wraps one question as a query.
#pragma once

#include "proto/pb.h"

/// A pointer to a query whose `member` is `question`, as in LH_QUERY(TOP, top, &top_query).
#define LH_QUERY(MEMBER, member, question)                                                         \
    (&(Lh__Query){PROTOBUF_C_MESSAGE_INIT(&lh__query__descriptor),                                 \
                  .body_case = LH__QUERY__BODY_##MEMBER, .member = (question)})
