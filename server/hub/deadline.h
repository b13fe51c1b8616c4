// Condition variables whose waits end on the monotonic clock.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

void deadline_condition_init(pthread_cond_t *condition);

struct timespec deadline_in(int64_t ms);

/// False once the deadline has passed.
bool deadline_wait(pthread_cond_t *condition, pthread_mutex_t *lock, struct timespec deadline);
