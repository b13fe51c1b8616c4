#include "server/web/metrics/metrics.h"

#include "base/log.h"
#include "server/api/rules.h"
#include "server/web/metrics/parts.h"

static struct lh_error *read_store(const struct asking *asking, struct exposition *out)
{
    LH_TRY(metrics_of_fleet(asking, out));
    return metrics_of_findings(asking, out);
}

struct lh_error *metrics_handle(const struct asking *asking, const struct web_request *request,
                                struct web_response *response)
{
    LH_TRY(rule_check(&(struct rule){"metrics", LH_ROLE_VIEWER, false}, asking->caller));
    if (request->method != WEB_GET) {
        web_refuse(asking->arena, 405, "method_not_allowed", "metrics are read with GET", response);
        response->allow = "GET, HEAD";
        return NULL;
    }
    LH_AUTO(exposition_deinit) struct exposition out = {0};
    metrics_of_server(asking->api, &out);
    // The server's own figures are wanted most when its store has failed.
    size_t own_len = out.text.len;
    struct lh_error *err = read_store(asking, &out);
    bool is_readable = !err;
    if (err)
        out.text.len = own_len;
    lh_log_error(LH_LOG_WARNING, err, "reading the store for metrics");
    exposition_gauge(&out, "store_readable",
                     "0 if this scrape could not read the store, and lacks what comes from it.",
                     is_readable);
    LH_TRY(lh_buffer_error(&out.text));
    response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    response->body.len = out.text.len;
    LH_TRY_ALLOC(response->body.data = lh_arena_copy(asking->arena, out.text.data, out.text.len));
    return NULL;
}
