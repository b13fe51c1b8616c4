#include "server/web/routes.h"

#include "base/text.h"
#include "server/web/metrics/metrics.h"
#include "server/web/rest/rest.h"

bool routes_has(const char *path)
{
    return lh_text_starts_with(path, "/api/") || lh_text_equal(path, REST_SYMBOLS_PATH) ||
           lh_text_equal(path, "/metrics");
}

void routes_choose(struct call *call)
{
    if (lh_text_equal(call->request.path, "/metrics")) {
        call->handler = metrics_handle;
        call->sort = SORT_QUICK;
        return;
    }
    Lh__Query__BodyCase member = rest_member(&call->request);
    bool is_counters_now = member == LH__QUERY__BODY_COUNTERS && call->request.method == WEB_POST;
    call->handler = rest_handle;
    call->sort = is_counters_now ? SORT_WAITING : requests_sort_of(member);
}
