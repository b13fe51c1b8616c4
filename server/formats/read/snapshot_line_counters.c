#include "server/formats/read/snapshot_line_counters.h"

#include "base/text.h"
#include "proto/sample.h"
#include "server/formats/read/json_fields.h"

static struct lh_error *read_sample(struct lh_arena *arena, json_t *sample,
                                    struct lh_counters *counters)
{
    struct fields in = fields_of(arena, sample);
    field_require(&in, "time");
    int64_t time_unix_ms = field_time(&in, "time");
    for (void *at = json_object_iter(sample); at && !in.error;
         at = json_object_iter_next(sample, at)) {
        const char *name = json_object_iter_key(at), *detail;
        enum lh_counter counter = lh_counter_parse(name, &detail);
        if (!counter || !field(&in, name))
            continue;
        struct lh_point point = {time_unix_ms, (double)field_number(&in, name, LH_MOST_READING)};
        LH_TRY(in.error);
        LH_TRY_ALLOC(!detail || (detail = lh_text_clean_copy(arena, detail, LH_MOST_DETAIL_BYTES)));
        LH_TRY(lh_counters_add(arena, counters, counter, detail, point));
    }
    return in.error;
}

struct lh_error *snapshot_line_read_counters(struct lh_arena *arena, const char *field_name,
                                             const json_t *samples, struct lh_counters *counters)
{
    for (size_t i = 0; i < json_array_size(samples); i++)
        LH_TRY(lh_error_wrap(read_sample(arena, json_array_get(samples, i), counters), "%s[%zu]",
                             field_name, i));
    return NULL;
}
