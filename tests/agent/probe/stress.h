// In each round of the stress, each thread keeps one block.
#pragma once

enum { STRESS_THREADS = 6, STRESS_KEPT_BYTES = 2000 };
