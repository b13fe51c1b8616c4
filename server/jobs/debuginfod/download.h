// Brings one file over HTTP(S), on the thread that calls it.
#pragma once

#include <stdatomic.h>

#include "server/jobs/http/url.h"

/// Writes the answer to `fd`, and returns within a moment once `*is_stopping`. LH_NOT_FOUND if the
/// server has no such file, LH_UNAVAILABLE if it gave no whole answer. Errors show no URL.
LH_MUST_USE struct lh_error *download(const struct url *url, int64_t timeout_ms,
                                      const atomic_bool *is_stopping, int fd);
