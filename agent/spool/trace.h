// Debug lines that account for each snapshot, so that a store can be checked against an agent:
//
//   snapshot produced: process 9f86d081884c7d65 age 61003
#pragma once

#include "proto/pb.h"

/// Before it is in a report. Its digest is that of its keyframe, whichever way it travels.
void trace_taken(uint64_t process, int64_t age_ms, struct lh_bytes keyframe);

/// A line for each snapshot and sample of the packed report. If an Ack is given, those that it
/// refuses or asks a restart for are "rejected" instead.
void trace_snapshots(const char *event, struct lh_bytes envelope, const Lh__Ack *ack);

/// True if the Ack says that the snapshot of this process in its report was not stored.
bool ack_rejects(const Lh__Ack *ack, uint64_t process);
