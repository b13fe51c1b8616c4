#include "server/api/allocators.h"

#include "base/text.h"
#include "proto/allocations.h"
#include "server/store/hunts.h"

/// Each costs the reading of a record.
enum { MOST_HUNTS_READ = 30 };

struct lh_error *allocators_add(const struct asking *asking, Lh__ShowReply *reply)
{
    const char *type = lh_finding_type(reply->finding);
    if (!type || reply->finding->verdict == LH__VERDICT__LEVEL)
        return NULL;
    LH_AUTO(transaction_end) struct transaction tx = {0};
    LH_TRY(store_begin_read(asking->api->store, &tx));
    int64_t id = INT64_MAX;
    for (int i = 0; i < MOST_HUNTS_READ; i++) {
        LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
        struct stored_hunt hunt;
        LH_TRY(store_get_hunt_from(&tx, &scratch, id, &hunt));
        if (!hunt.record)
            break;
        id = hunt.id - 1;
        if (!lh_text_equal(hunt.record->hunt->service, reply->finding->service) ||
            !lh_allocations_find(hunt.record->allocations, type))
            continue;
        lh_arena_absorb(asking->arena, &scratch);
        reply->allocations_hunt_id = hunt.record->hunt->id;
        LH_TRY_ALLOC(reply->allocations = lh_allocations_of(asking->arena, hunt.record->allocations,
                                                            &reply->finding, 1));
        return NULL;
    }
    LH_TRY_ALLOC(LH_PB_SAY(asking->arena, reply, notes,
                           "While the service runs, 'leakhound hunt start --kind managed' names "
                           "the methods that allocate this type."));
    return NULL;
}
