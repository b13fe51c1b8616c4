// A node that obeys commands as docs/sampling.md says an agent does, with time as an argument.
#pragma once

#include "proto/pb.h"
#include "tests/support/check.h"

enum { MODEL_MOST_PROCESSES = 24 };

struct model_order {
    int64_t sample_bytes, deadline_unix_ms, then_sample_bytes;
    int hunt; // whose attach this is, or 0
};

struct model_process {
    int64_t id, pid, bytes_per_hour; // a negative rate is unknown
    const char *service, *exit_reason;
    int64_t started_unix_ms, ended_unix_ms;
    bool has_probe, is_child;
    struct model_order order;
    struct model_order unhunted; // what it would have if there were no hunts
};

struct model_node {
    const char *name;
    bool is_away, refuses;
    int64_t skew_ms; // its clock is this far ahead
    struct model_process processes[MODEL_MOST_PROCESSES];
    size_t count;
};

/// Once the node is full it reuses the place of one that has ended; NULL if there is none.
struct model_process *model_start(struct model_node *node, const char *service,
                                  int64_t bytes_per_hour, int64_t now_unix_ms);
struct model_process *model_fork(struct model_node *node, const struct model_process *parent,
                                 int64_t now_unix_ms);
void model_end(struct model_process *process, const char *reason, int64_t now_unix_ms);

/// As `attach` or `detach` by a person; `deadline_unix_ms` may be 0.
void model_set_rate(struct model_process *process, int64_t sample_bytes, int64_t deadline_unix_ms);

/// What is in force, once a deadline that has passed is applied.
struct model_order model_in_force(struct model_order order, int64_t now_unix_ms);

Lh__CommandResult *model_obey(struct model_node *node, const Lh__Command *command, int hunt,
                              int64_t now_unix_ms, struct lh_arena *arena);
