// The values that people type. What is accepted must read back the same once it has been written.
#include <stdlib.h>
#include <string.h>

#include "base/calendar.h"
#include "proto/endpoint.h"
#include "proto/token.h"
#include "proto/trigger.h"
#include "server/jobs/http/url.h"
#include "tests/fuzz/fuzz.h"

static bool passes(struct lh_error *err)
{
    bool has_passed = !err;
    lh_error_free(err);
    return has_passed;
}

static void try_quantities(const char *text)
{
    int64_t value, again;
    if (passes(lh_parse_count(text, &value)) && value < 0)
        abort();
    if (passes(lh_parse_size(text, &value)) && value < 0)
        abort();
    if (passes(lh_parse_duration(text, &value)) && value < 0)
        abort();
    passes(lh_parse_time(text, LH_LATEST_UNIX_MS / 100, &value));
    if (passes(lh_parse_rfc3339(text, &value)) && value >= 0 && value <= LH_LATEST_UNIX_MS &&
        (!passes(lh_parse_rfc3339(lh_format_rfc3339(value).text, &again)) || again != value))
        abort();
    Lh__Trigger trigger = LH__TRIGGER__INIT;
    passes(lh_trigger_parse_threshold(text, &trigger));
}

static void try_endpoint(const char *text)
{
    struct lh_endpoint endpoint, again;
    if (passes(lh_endpoint_parse(text, &endpoint)) &&
        (!passes(lh_endpoint_parse(lh_endpoint_format(&endpoint).text, &again)) ||
         again.port != endpoint.port || strcmp(again.host, endpoint.host) != 0))
        abort();
}

/// The input edits a good token, since chance alone would not get past its length.
static void try_token(const uint8_t *data, size_t size)
{
    struct lh_token token = {.secret = {1}}, again;
    struct lh_token_text edited = lh_token_format(&token);
    for (size_t i = 0; i + 1 < size; i += 2)
        edited.text[data[i] % (sizeof edited.text - 1)] = (char)data[i + 1];
    if (passes(lh_token_parse(edited.text, &token)) &&
        (!passes(lh_token_parse(lh_token_format(&token).text, &again)) ||
         memcmp(again.secret, token.secret, sizeof token.secret) != 0))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const char *text = lh_arena_copy(&arena, data, size);
    const char *web_address = text ? lh_arena_printf(&arena, "https://%s", text) : NULL;
    if (!web_address)
        return 0;
    try_quantities(text);
    try_endpoint(text);
    try_token(data, size);
    struct url url;
    passes(url_parse(&arena, text, NULL, &url));
    passes(url_parse(&arena, web_address, "/api/v2/alerts", &url));
    return 0;
}
