// A finding's timeline: a sparkline for each node and each version, on one time axis.
#pragma once

#include "cli/text/screen.h"
#include "proto/show.pb-c.h"

void growth_chart_print(const Lh__ShowReply *reply, struct screen *screen);
