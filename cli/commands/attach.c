#include "cli/remote/control.h"

static struct lh_error *run_attach(struct invocation *call)
{
    return control_order(call, LH__CONTROL_QUERY__ACTION__ATTACH);
}

static struct lh_error *run_detach(struct invocation *call)
{
    return control_order(call, LH__CONTROL_QUERY__ACTION__DETACH);
}

const struct command attach_command = {
    .name = "attach",
    .summary = "Start sampling running processes, or change their rate",
    .description = "It loads the probe with no restart, so blocks from before are unseen. After "
                   "--for, each process goes back to what it was. A fleet's node must have "
                   "'allow-attach = yes' in its agent's config.",
    .examples = {{"One process", "leakhound attach --pid 4211 --as checkout"},
                 {"A unit or program, on all nodes, for a day",
                  "leakhound attach --service nginx --for 24h"},
                 {"A closer look", "leakhound attach --pid 4211 --sample-bytes 16K --for 10m"}},
    .takes = TAKES_NODES | TAKES_PROCESSES | TAKES_SAMPLING | TAKES_JSON,
    .run = run_attach,
};

const struct command detach_command = {
    .name = "detach",
    .summary = "Stop sampling running processes",
    .description = "The probe stays loaded and still sees its samples freed. 'leakhound attach' "
                   "starts it again.",
    .examples = {{"One process", "leakhound detach --pid 4211"},
                 {"Everything on a node", "leakhound detach --node web-7"}},
    .takes = TAKES_NODES | TAKES_PROCESSES | TAKES_JSON,
    .run = run_detach,
};
