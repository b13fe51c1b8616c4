// A quick way to unpack a message that is mostly packed columns of numbers. protobuf-c takes over
// twice as long for each number, and a query on a large service reads tens of millions.
#pragma once

#include "proto/pb.h"

/// As lh_pb_unpack, with the same result for any bytes: it knows only the form in which protobuf-c
/// writes such a message, and leaves any other to that. It is quick for single
/// bool, uint32 and int64 fields, and for columns of uint32, int64, uint64, sint64 and fixed64.
LH_MUST_USE struct lh_error *lh_pb_unpack_columns(struct lh_arena *arena,
                                                  const ProtobufCMessageDescriptor *type,
                                                  struct lh_bytes bytes, void *message);
