#include "server/store/counters/strip.h"

#include "proto/varint.h"

enum { MOST_HEAD_BYTES = 8 }; // of a sample: a step below a day, and the size of its body

static int64_t left_of_span_ms(int64_t time_unix_ms)
{
    return STRIP_SPAN_MS - time_unix_ms % STRIP_SPAN_MS;
}

size_t strip_write(const struct stored_sample *samples, size_t count, struct lh_buffer *strip)
{
    size_t start = strip->len;
    for (size_t i = 0; i < count; i++) {
        const struct stored_sample *sample = &samples[i], *before = &samples[i ? i - 1 : 0];
        int64_t step_ms = sample->time_unix_ms - before->time_unix_ms;
        if (i && (step_ms >= left_of_span_ms(before->time_unix_ms) ||
                  strip->len - start + MOST_HEAD_BYTES + sample->body.len > STRIP_MOST_BYTES))
            return i;
        lh_pb_append_varint(strip, (uint64_t)step_ms);
        lh_pb_append_varint(strip, 2 * sample->body.len + sample->is_in_depth);
        lh_buffer_append(strip, sample->body.data, sample->body.len);
    }
    return count;
}

struct strip_reader strip_reader_of(int64_t first_unix_ms, struct lh_bytes strip)
{
    struct strip_reader reader = {lh_reader_of(strip), {.time_unix_ms = first_unix_ms}};
    reader.in.failed = first_unix_ms < 0 || first_unix_ms > INT64_MAX - STRIP_SPAN_MS;
    return reader;
}

bool strip_next(struct strip_reader *reader)
{
    struct lh_reader *in = &reader->in;
    struct stored_sample *sample = &reader->sample;
    if (!lh_reader_left(in))
        return false;
    bool is_first = in->offset == 0;
    uint64_t step_ms = lh_pb_read_varint(in), size = lh_pb_read_varint(in);
    struct lh_bytes body = lh_read_bytes(in, size / 2);
    in->failed |=
        is_first != (step_ms == 0) || step_ms >= (uint64_t)left_of_span_ms(sample->time_unix_ms);
    if (in->failed)
        return false;
    sample->time_unix_ms += (int64_t)step_ms;
    sample->is_in_depth = size % 2;
    sample->body = body;
    return true;
}
