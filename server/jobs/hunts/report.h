// What people are told of a hunt, all of it made from the record.
#pragma once

#include "proto/notify.pb-c.h"
#include "server/jobs/hunts/record.h"

/// Brings the counts and the summary of the record's Hunt up to date.
void report_refresh(struct hunt *hunt);

/// It borrows from the record. `limit` is of findings, and 0 is all. NULL if there is no memory.
Lh__HuntReport *report_make(struct hunt *hunt, uint32_t limit);

/// For a hunt that has ended. NULL if there is no memory.
Lh__Event *report_event(struct hunt *hunt, const Lh__HuntReport *report);
