// Raises SIGTRAP at each instruction of a call. One thread at a time.
#pragma once

#include <ucontext.h>

typedef void caller_fn(void (*callback)(void));

/// Calls `function` with `callback`.
void step_through(void (*callback)(void), caller_fn *function);

/// The handler calls these first and last.
void stepper_arrive(void);
void stepper_go_on(const ucontext_t *context);
