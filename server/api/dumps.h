// Relays the commands about dumps to their nodes. The server keeps nothing of a dump.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_dump_plan(const struct asking *asking,
                                              const Lh__DumpPlanQuery *query, Lh__DumpPlan **reply);
LH_MUST_USE struct lh_error *answer_dump_take(const struct asking *asking,
                                              const Lh__DumpOrder *query, Lh__Dump **reply);
LH_MUST_USE struct lh_error *answer_dump_list(const struct asking *asking,
                                              const Lh__DumpListQuery *query,
                                              Lh__DumpListReply **reply);
LH_MUST_USE struct lh_error *answer_dump_open(const struct asking *asking,
                                              const Lh__DumpOpenQuery *query,
                                              Lh__DumpOpenReply **reply);
LH_MUST_USE struct lh_error *answer_dump_read(const struct asking *asking,
                                              const Lh__DumpReadQuery *query,
                                              Lh__DumpReadReply **reply);
LH_MUST_USE struct lh_error *answer_dump_remove(const struct asking *asking,
                                                const Lh__DumpRemoveQuery *query, Lh__Dump **reply);
