// A query as the audit log tells it, from its protobuf definition: `service=shop pid=7 for=300s`.
#pragma once

#include "base/buffer.h"
#include "proto/pb.h"

/// A text is told only if its field is known to hold no secret, so a new field cannot leak one.
void describe_query(const Lh__Query *query, struct lh_buffer *out);
