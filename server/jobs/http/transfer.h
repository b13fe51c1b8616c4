// One request by libcurl, within the bounds of all that the server asks of others: HTTP(S) only,
// no redirect followed, and no connection to an address that url.h refuses.
#pragma once

#include <curl/curl.h>

#include "server/jobs/http/url.h"

/// Zeroed, it is idle. Once prepared it must not move.
struct transfer {
    CURL *easy;
    const char *refusal; // of an address that the host's name led to
    char error[CURL_ERROR_SIZE];
};

/// Sets an option, or returns the error from the enclosing function.
#define TRANSFER_SET(transfer, option, value)                                                      \
    LH_TRY(transfer_check(curl_easy_setopt((transfer)->easy, option, value), #option))
LH_MUST_USE struct lh_error *transfer_check(CURLcode code, const char *option);

/// Creates `*multi` unless it exists. Call it before transfer_prepare.
LH_MUST_USE struct lh_error *transfer_make_multi(CURLM **multi);

LH_MUST_USE struct lh_error *transfer_prepare(struct transfer *transfer, const struct url *url,
                                              int64_t timeout_ms);

/// Abandons it without waiting.
void transfer_end(struct transfer *transfer, CURLM *multi);

/// Why no answer came. It names no more of the URL than its host and port.
void transfer_explain(const struct transfer *transfer, CURLcode result, char *text, size_t size);
