// Recognises a known stack without unwinding it, which is what makes exact mode fast.
//
// Each step of unwinding waits for the one before. But a walk depends only on the words that it
// reads, so if the words of an earlier walk are all in their places, the stack is the same; and
// those can be compared side by side. The caller and the depth of the stack pointer choose a first
// guess, and the word at which a guess fails chooses the next. A guess is always checked in full.
#pragma once

#include "agent/probe/stacks.h"

/// NULL if no guess fits; `place` is then for shortcuts_add. Any thread, with no lock.
struct stack *shortcuts_find(const struct frame *caller, uint32_t *place);

/// Makes `stack`, which `walk` found, the guess at `place`. Needs the lock.
void shortcuts_add(uint32_t place, struct stack *stack, const struct walk *walk);
