#include "proto/sample.h"

#include "base/text.h"
#include "proto/pb.h"
#include "proto/sample.pb-c.h"
#include "proto/varint.h"

enum { MOST_BODY_BYTES = 8 * LH_KIB };

void lh_sample_add_detail(struct lh_sample *sample, enum lh_counter counter, const char *detail,
                          int64_t value)
{
    if (sample->count < LH_MOST_READINGS)
        sample->readings[sample->count++] =
            (struct lh_reading){counter, value < 0 ? 0 : LH_MIN(value, LH_MOST_READING), detail};
}

void lh_sample_add(struct lh_sample *sample, enum lh_counter counter, int64_t value)
{
    lh_sample_add_detail(sample, counter, NULL, value);
}

int64_t lh_sample_get(const struct lh_sample *sample, enum lh_counter counter)
{
    for (size_t i = 0; i < sample->count; i++)
        if (sample->readings[i].counter == counter)
            return sample->readings[i].value;
    return -1;
}

struct lh_error *lh_sample_pack(struct lh_arena *arena, const struct lh_sample *sample,
                                struct lh_bytes *body)
{
    uint32_t keys[LH_MOST_READINGS];
    uint64_t values[LH_MOST_READINGS];
    char *details[LH_MOST_READINGS];
    Lh__Sample packed = LH__SAMPLE__INIT;
    packed.n_keys = packed.n_values = sample->count;
    packed.keys = keys;
    packed.values = values;
    packed.details = details;
    for (size_t i = 0; i < sample->count; i++) {
        const struct lh_reading *reading = &sample->readings[i];
        uint64_t value = (uint64_t)reading->value;
        keys[i] = 2 * (uint32_t)reading->counter + (reading->detail != NULL);
        values[i] = value % LH_KIB ? 2 * value : 2 * (value / LH_KIB) + 1;
        if (reading->detail)
            LH_TRY_ALLOC(details[packed.n_details++] =
                             lh_text_clean_copy(arena, reading->detail, LH_MOST_DETAIL_BYTES));
    }
    return lh_pb_pack(arena, &packed.base, body);
}

static bool has_reading(const struct lh_sample *sample, enum lh_counter counter, const char *detail)
{
    for (size_t i = 0; i < sample->count; i++)
        if (sample->readings[i].counter == counter &&
            lh_text_equal(sample->readings[i].detail, detail))
            return true;
    return false;
}

static struct lh_error *read_readings(const Lh__Sample *packed, struct lh_sample *sample)
{
    size_t details_used = 0;
    bool is_seen[128] = {0}; // it only spares most searches, so counters may share a place
    for (size_t i = 0; i < packed->n_keys; i++) {
        uint64_t scale = packed->values[i] % 2 ? LH_KIB : 1, units = packed->values[i] / 2;
        if (units > LH_MOST_READING / scale)
            return lh_error_new(LH_MALFORMED, "reading %zu is out of range", i);
        char *detail = NULL;
        if (packed->keys[i] % 2) {
            if (details_used == packed->n_details)
                return lh_error_new(LH_MALFORMED, "reading %zu lacks its detail", i);
            detail = packed->details[details_used++];
            if (strlen(detail) > LH_MOST_DETAIL_BYTES)
                return lh_error_new(LH_LIMIT, "the detail of reading %zu is longer than %d bytes",
                                    i, LH_MOST_DETAIL_BYTES);
            lh_text_clean(detail);
        }
        enum lh_counter counter = (enum lh_counter)(packed->keys[i] / 2);
        // Details that differed may be equal once cut.
        if (!lh_counter_name(counter) ||
            (is_seen[counter % LH_COUNT(is_seen)] && has_reading(sample, counter, detail)))
            continue;
        is_seen[counter % LH_COUNT(is_seen)] = true;
        lh_sample_add_detail(sample, counter, detail, (int64_t)(units * scale));
    }
    return NULL;
}

/// Takes the field if it is next. Otherwise the reader that it gives has failed.
static struct lh_reader take_field(struct lh_reader *in, unsigned number)
{
    if (!lh_reader_left(in) ||
        in->bytes.data[in->offset] != (number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED))
        return (struct lh_reader){.failed = true};
    in->offset++;
    return lh_reader_of(lh_read_bytes(in, lh_pb_read_varint(in)));
}

/// Only the form that lh_sample_pack writes, into arrays of LH_MOST_READINGS. A large fleet sends
/// thousands of samples a second, and protobuf-c takes several times as long.
static bool unpack_plain(struct lh_arena *arena, struct lh_bytes body, Lh__Sample *packed)
{
    struct lh_reader in = lh_reader_of(body);
    struct lh_reader keys = take_field(&in, 1), values = take_field(&in, 2);
    for (; lh_reader_left(&keys) && packed->n_keys < LH_MOST_READINGS; packed->n_keys++) {
        packed->keys[packed->n_keys] = (uint32_t)lh_pb_read_varint(&keys);
        packed->values[packed->n_values++] = lh_pb_read_varint(&values);
    }
    while (lh_reader_left(&in) && packed->n_details < LH_MOST_READINGS) {
        struct lh_reader detail = take_field(&in, 3);
        if (detail.failed || in.failed ||
            !(packed->details[packed->n_details++] =
                  lh_arena_copy(arena, detail.bytes.data, detail.bytes.len)))
            return false;
    }
    return !(in.failed || keys.failed || values.failed || lh_reader_left(&in) ||
             lh_reader_left(&keys) || lh_reader_left(&values));
}

struct lh_error *lh_sample_unpack(struct lh_arena *arena, struct lh_bytes body,
                                  struct lh_sample *sample)
{
    sample->count = 0;
    if (body.len > MOST_BODY_BYTES)
        return lh_error_new(LH_LIMIT, "a sample has %zu bytes, and the limit is %d", body.len,
                            MOST_BODY_BYTES);
    uint32_t keys[LH_MOST_READINGS];
    uint64_t values[LH_MOST_READINGS];
    char *details[LH_MOST_READINGS];
    Lh__Sample plain = {.keys = keys, .values = values, .details = details}, *packed = &plain;
    if (!unpack_plain(arena, body, &plain))
        LH_TRY(lh_pb_unpack(arena, &lh__sample__descriptor, body, &packed));
    if (packed->n_keys != packed->n_values)
        return lh_error_new(LH_MALFORMED, "a sample has %zu keys and %zu values", packed->n_keys,
                            packed->n_values);
    if (packed->n_keys > LH_MOST_READINGS)
        return lh_error_new(LH_LIMIT, "a sample has %zu readings, and the limit is %d",
                            packed->n_keys, LH_MOST_READINGS);
    return read_readings(packed, sample);
}

struct lh_error *lh_sample_append(struct lh_arena *arena, const struct lh_sample *sample,
                                  int64_t time_unix_ms, struct lh_counters *counters)
{
    for (size_t i = 0; i < sample->count; i++) {
        const struct lh_reading *reading = &sample->readings[i];
        LH_TRY(lh_counters_add(arena, counters, reading->counter, reading->detail,
                               (struct lh_point){time_unix_ms, (double)reading->value}));
    }
    return NULL;
}
