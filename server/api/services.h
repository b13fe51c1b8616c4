// `services`: the fleet at a glance, from what is stored beside each process. It judges nothing.
#pragma once

#include "server/api/api.h"

LH_MUST_USE struct lh_error *answer_services(const struct asking *asking,
                                             const Lh__ServicesQuery *query,
                                             Lh__ServicesReply **reply);
