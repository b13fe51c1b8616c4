// What a hunt learns of the fleet before it chooses a service, and before it chooses nodes.
#pragma once

#include "server/jobs/hunts/record.h"

/// A running process of the selection.
struct hunt_candidate {
    int64_t id;
    const Lh__Process *shown;
    bool is_connected;
};

typedef LH_VECTOR(Lh__HuntRecord *) hunt_records;

struct hunt_survey {
    const Lh__TriageReply *triage;
    LH_VECTOR(struct hunt_candidate) candidates; // none until there is a service or a pid
    const hunt_records *hunts;                   // all that are not at rest; this one may be there
};

/// Whether a process grows in a way that this kind of hunt can trace.
bool survey_is_huntable(const struct hunt *hunt, const Lh__ProcessTriage *process);

/// Tells a native hunt's user if the growth is, or may be, in a managed heap.
void survey_point_to_managed(struct hunt *hunt, const struct hunt_survey *survey);

/// Whether the hunt can still afford to wait for the samples that triage needs.
bool survey_may_wait(const struct hunt *hunt);

/// Has counters read again: soon at first, and then at the hunt's own pace.
void survey_again(struct hunt *hunt);

/// Records a reason for the hunt's choice, in the report and in the log.
void survey_explain(struct hunt *hunt, char *sentence);

/// Leaves the hunt's service for the next that grows, if there is one. `why` is a sentence.
bool survey_move_on(struct hunt *hunt, const char *why);

/// Once the service that it has left is put back.
void survey_take_up_next(struct hunt *hunt);

/// For a hunt with no service: gives it one, waits for more counters, or ends it.
void survey_choose_service(struct hunt *hunt, const Lh__TriageReply *triage);
