// From a selection to a fleet with named stacks, ready for analysis.
#pragma once

#include "server/api/sides.h"

#define LOAD_MOST_BYTES (192 * LH_MIB)

/// Ready after `loaded_init`.
struct loaded {
    struct lh_fleet fleet;
    note_list notes; // in the answer's arena: why the fleet is empty, or what it lacks
    int64_t processes_left_out, nodes_left_out; // by a plan's limit
    size_t processes_visited;                   // by load_in_parts, which leaves `fleet` empty
    struct turn turn;                           // held while a large fleet is in memory
    struct runner *runner;                      // whose jobs give way meanwhile
};

struct loaded loaded_init(void);
void loaded_deinit(struct loaded *loaded);

/// Before a large load other than those below, which take theirs. No transaction may be open.
LH_MUST_USE struct lh_error *loaded_take_turn(const struct asking *asking, struct loaded *loaded);

struct load_plan {
    struct choice choice;
    enum heap_side side;
    int64_t most_snapshots; // of each process; see struct history_plan
    bool sampled_only;      // likewise
    int64_t near_age_ms;    // likewise
    /// In a large fleet `most_rows`, unless 0, lowers `most_snapshots` as far as `least_snapshots`.
    /// Beyond that, some processes are read only at their last snapshot.
    int64_t most_rows, least_snapshots;
    int64_t default_window_ms; // back from the newest snapshot, with no --since; 0 for all history
    bool adds_up;              // see struct reading_plan
    /// For the findings job: one thread, which is all that its pacing measures, and no turn, as
    /// the server's memory allows for this load beside one that has the turn.
    bool is_background;
    bool explains_names_itself; // so it needs no note on frames that have none
    /// Processes that do not fit are left out with a note. 0 is LOAD_MOST_BYTES.
    size_t most_bytes;
};

LH_MUST_USE struct lh_error *load_selection(const struct asking *asking,
                                            const struct load_plan *plan, struct loaded *loaded);

/// The fleet is valid only during the call.
typedef struct lh_error *part_visit_fn(void *context, const struct lh_fleet *fleet);

/// Loads a large service, or several small ones, at a time, and takes a new turn for each part.
LH_MUST_USE struct lh_error *load_in_parts(const struct asking *asking,
                                           const struct load_plan *plan, part_visit_fn *visit,
                                           void *context, struct loaded *loaded);

LH_MUST_USE struct lh_error *load_snapshot(const struct asking *asking, const char *id,
                                           enum heap_side side, struct loaded *loaded);

/// Names the stacks of a fleet that the caller has made, which must be stored.
LH_MUST_USE struct lh_error *load_names(const struct asking *asking, struct loaded *loaded);

/// Puts the notes of loading among a reply's. If nothing was loaded they alone say why.
LH_MUST_USE struct lh_error *loaded_add_notes(const struct loaded *loaded, struct lh_arena *arena,
                                              char ***notes, size_t *count);
