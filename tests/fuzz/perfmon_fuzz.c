#include "server/analysis/triage/triage.h"
#include "server/formats/counter_logs.h"
#include "tests/fuzz/format_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_fleet_deinit) struct lh_fleet fleet = {0};
    if (!fuzz_read("perfmon", (struct lh_bytes){data, size}, &fleet))
        return 0;
    Lh__Selection all = LH__SELECTION__INIT;
    Lh__TriageQuery query = LH__TRIAGE_QUERY__INIT;
    query.select = &all;
    Lh__TriageReply *reply;
    struct lh_error *err = counter_logs_join(&fleet);
    lh_error_free(err ?: triage_judge(&fleet.arena, &fleet, &query, NULL, 0, &reply));
    return 0;
}
