// What an operator may give as a receiver. Errors are LH_USAGE, and repeat no secret.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "proto/notify.pb-c.h"

/// Checks the settings, and completes their URL.
LH_MUST_USE struct lh_error *settings_check(struct lh_arena *arena, Lh__ReceiverSettings *settings);

LH_MUST_USE struct lh_error *settings_make_secret(struct lh_arena *arena, char **secret);
