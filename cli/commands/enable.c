#include "cli/remote/control.h"

static struct lh_error *run_enable(struct invocation *call)
{
    return control_order(call, LH__CONTROL_QUERY__ACTION__ENABLE);
}

static struct lh_error *run_disable(struct invocation *call)
{
    return control_order(call, LH__CONTROL_QUERY__ACTION__DISABLE);
}

const struct command enable_command = {
    .name = "enable",
    .words_usage = "UNIT",
    .summary = "Load the probe into a systemd service from its next start",
    .description = "It writes a drop-in on each node that has the unit, and restarts nothing; "
                   "'leakhound status' says where a restart is still needed. A fleet's node must "
                   "have 'allow-enable = yes' in its agent's config.",
    .examples = {{"On every node", "leakhound enable nginx"},
                 {"In one zone, for a day",
                  "leakhound enable shop.service --as checkout --label zone=eu-1 --for 24h"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_NODES | TAKES_SAMPLING | TAKES_NO_FOLLOW_EXEC | TAKES_JSON,
    .run = run_enable,
};

const struct command disable_command = {
    .name = "disable",
    .words_usage = "UNIT",
    .summary = "Start a systemd service without the probe again",
    .description = "It removes the drop-in of 'leakhound enable', and restarts nothing; "
                   "'leakhound detach' stops the sampling of what still runs.",
    .examples = {{"On every node", "leakhound disable nginx"}},
    .min_words = 1,
    .max_words = 1,
    .takes = TAKES_NODES | TAKES_JSON,
    .run = run_disable,
};
