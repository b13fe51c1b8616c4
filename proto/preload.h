// The value of LD_PRELOAD that loads the probe, for a command or for a unit.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#define LH_PROBE_FILE "lib/libleakhound.so"

/// Fails if the probe is missing, or lies where LD_PRELOAD cannot name it.
LH_MUST_USE struct lh_error *lh_preload_find_probe(struct lh_arena *arena, char **probe_path);

/// Appends `first`, which may be "", and then the libraries of `existing` that are not the probe.
/// `existing` may be NULL.
void lh_preload_list(const char *first, const char *existing, struct lh_buffer *list);

/// Appends the ASAN_OPTIONS that go with the probe, ending in those of `existing`, which may be
/// NULL.
void lh_preload_asan_options(const char *existing, struct lh_buffer *options);
