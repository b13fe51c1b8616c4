// In each round of the stress, each thread keeps one block. In each step, it also abandons one
// thread and one mapped page.
#pragma once

enum { STRESS_THREADS = 6, STRESS_KEPT_BYTES = 2000 };
