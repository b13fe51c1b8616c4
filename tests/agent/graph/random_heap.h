// Small heaps of many shapes, each a function of its seed.
#pragma once

#include "tests/agent/graph/sketch.h"

void random_heap(struct sketch *sketch, uint64_t seed);
