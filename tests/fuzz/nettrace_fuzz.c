// The input is read as a whole stream, and as the contents of blocks in a sound one. Each must read
// alike at once and in pieces.
#include <stdlib.h>

#include "agent/collect/dotnet/figures.h"
#include "base/hash.h"
#include "tests/agent/collect/dotnet/stream.h"
#include "tests/fuzz/fuzz.h"

struct reading {
    uint64_t digest;
    struct figures figures;
};

static struct lh_error *digest_event(void *owner, const struct nettrace_event *event)
{
    struct reading *reading = owner;
    reading->digest = lh_hash_add(lh_hash_text(reading->digest, event->provider), event->id);
    for (size_t i = 0; i < event->stack.len; i++)
        reading->digest = lh_hash_add(reading->digest, event->stack.data[i]);
    return figures_take_event(&reading->figures, event);
}

static uint64_t digest(struct lh_bytes stream, size_t piece_bytes)
{
    struct reading reading = {0};
    struct nettrace *reader;
    if (nettrace_create(digest_event, &reading, &reader))
        abort();
    struct lh_error *err = NULL;
    for (struct lh_reader in = lh_reader_of(stream); !err && lh_reader_left(&in);)
        err = nettrace_feed(reader, lh_read_bytes(&in, LH_MIN(piece_bytes, lh_reader_left(&in))));
    uint64_t sum = lh_hash_add(reading.digest, nettrace_lost_events(reader));
    sum = lh_hash_text(sum + nettrace_has_ended(reader), err ? err->message : "");
    lh_error_free(err);
    nettrace_destroy(reader);
    return sum;
}

static void check(struct lh_bytes stream)
{
    if (digest(stream, stream.len) != digest(stream, 1 + stream.len % 61))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const types[] = {"EventBlock", "MetadataBlock", "StackBlock", "SPBlock"};
    struct lh_bytes input = {data, size};
    check(input);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    stream_begin(&out, 4);
    stream_describe(&out, 1, FIGURES_PROVIDER, 3, "EventCounters");
    stream_events(&out, &(struct stream_event){.kind = 1, .payload = input}, 1);
    for (struct lh_reader in = lh_reader_of(input); lh_reader_left(&in) > 2;) {
        const char *type = types[lh_read_u8(&in) % LH_COUNT(types)];
        size_t len = 1 + (size_t)lh_read_u8(&in);
        stream_block(&out, type, lh_read_bytes(&in, LH_MIN(len, lh_reader_left(&in))));
    }
    stream_end(&out);
    check(lh_buffer_bytes(&out));
    return 0;
}
