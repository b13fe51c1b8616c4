// A hunt as a pure state machine: no I/O, and the time is in `struct hunt`.
//
//   CHOOSING -> SAMPLING -> ENDING -> ENDED -> at rest, once nodes that were away are put back too
//
// A turn is hunt_plan, a save, the action, the hunt_take_ that answers it, and a save. The record
// holds the intent before anything is sent, so a turn may be cut short anywhere and begun anew.
#pragma once

#include "server/jobs/hunts/deaths.h"
#include "server/jobs/hunts/errand.h"
#include "server/jobs/hunts/survey.h"

LH_MUST_USE struct lh_error *hunt_check_query(const Lh__HuntStartQuery *query);

/// From a checked query, whose texts the record borrows.
LH_MUST_USE struct lh_error *hunt_create(struct hunt *hunt, const Lh__HuntStartQuery *query,
                                         const char *id, const char *started_by);

/// What has happened outside the record.
struct hunt_news {
    const char *stopped_by; // NULL unless someone has asked
    hunt_lives lives;
};

struct hunt_action hunt_plan(struct hunt *hunt, const struct hunt_news *news);

void hunt_take_survey(struct hunt *hunt, const struct hunt_survey *survey);
void hunt_take_verdict(struct hunt *hunt, Lh__LeaksReply *leaks);
void hunt_take_answers(struct hunt *hunt, const struct hunt_action *action);

/// The survey or the verdict could not be had.
void hunt_take_failure(struct hunt *hunt, const struct hunt_action *action, const char *reason);

/// The selection narrowed to the hunt's service, if it has one.
Lh__Selection hunt_selection(const Lh__Hunt *shown);

/// Whether a new hunt with this selection would only repeat it.
bool hunt_is_on(const Lh__Hunt *shown, const Lh__Selection *select);
