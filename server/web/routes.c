#include "server/web/routes.h"

#include "base/text.h"
#include "server/web/rest/rest.h"

bool routes_has(const char *path)
{
    return lh_text_starts_with(path, "/api/");
}

void routes_choose(struct call *call)
{
    Lh__Query__BodyCase member = rest_member(&call->request);
    bool is_counters_now = member == LH__QUERY__BODY_COUNTERS && call->request.method == WEB_POST;
    call->handler = rest_handle;
    call->sort = is_counters_now ? SORT_WAITING : requests_sort_of(member);
}
