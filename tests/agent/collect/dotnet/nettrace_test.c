#include <inttypes.h>

#include "agent/collect/dotnet/nettrace.h"
#include "tests/agent/collect/dotnet/stream.h"
#include "tests/support/check.h"

#define STREAM(name) LH_AUTO(lh_buffer_deinit) struct lh_buffer name = {0}
#define EVENTS(out, ...)                                                                           \
    stream_events(out, (struct stream_event[]){__VA_ARGS__},                                       \
                  LH_COUNT(((struct stream_event[]){__VA_ARGS__})))

struct reading {
    size_t piece_bytes; // 0 for all at once
    bool is_frugal;
    const char *events;
    uint64_t lost;
    bool has_ended;
};

static struct lh_error *note(void *owner, const struct nettrace_event *event)
{
    struct reading *reading = owner;
    struct lh_reader stack = lh_reader_of(event->stack);
    reading->events = test_text(
        "%s%s/%u/%s at %" PRId64 " '%.*s' from %" PRIx64 "; ", reading->events, event->provider,
        event->id, event->name, event->time_ns, (int)event->payload.len,
        event->payload.len ? (const char *)event->payload.data : "", lh_read_u64le(&stack));
    return event->id == 666 ? lh_error_new(LH_FAILED, "its owner has had enough") : NULL;
}

static struct lh_error *read_all(const struct lh_buffer *stream, struct reading *reading)
{
    struct nettrace *reader;
    assert_ok(nettrace_create(note, reading, &reader));
    if (reading->is_frugal)
        nettrace_be_frugal(reader);
    reading->events = "";
    struct lh_error *err = NULL;
    size_t step = reading->piece_bytes ? reading->piece_bytes : stream->len;
    for (size_t at = 0; at < stream->len && !err; at += step)
        err = nettrace_feed(reader,
                            (struct lh_bytes){stream->data + at, LH_MIN(step, stream->len - at)});
    reading->lost = nettrace_lost_events(reader);
    reading->has_ended = nettrace_has_ended(reader);
    nettrace_destroy(reader);
    return err;
}

static void begin(struct lh_buffer *out)
{
    lh_buffer_truncate(out, 0);
    stream_begin(out, 4);
    stream_describe(out, 1, "P", 10, "Tick");
}

static void write_sample(struct lh_buffer *out)
{
    begin(out);
    stream_describe(out, 2, "Q", 20, "");
    stream_stack(out, 7, (uint64_t[]){0xabc, 0xdef}, 2);
    EVENTS(out, {1, 1, 7, 100, 500, lh_bytes_of_text("one")},
           {1, 2, 7, 100, 600, lh_bytes_of_text("two")}, {2, 1, 0, 200, 550, {0}});
    stream_sequence_point(out, 100, 2);
    EVENTS(out, {1, 3, 7, 100, 700, lh_bytes_of_text("three")});
    stream_end(out);
}

TEST(pieces_of_any_size_give_the_same_events)
{
    STREAM(out);
    write_sample(&out);
    for (size_t bytes = 1; bytes <= out.len; bytes++) {
        struct reading reading = {.piece_bytes = bytes};
        assert_ok(read_all(&out, &reading));
        assert_string_equal(reading.events,
                            "P/10/Tick at 500 'one' from abc; P/10/Tick at 600 'two' from abc; "
                            "Q/20/ at 550 '' from 0; P/10/Tick at 700 'three' from 0; ");
        assert_true(reading.has_ended);
        assert_int_equal(reading.lost, 0);
    }
}

TEST(stream_that_is_cut_anywhere_has_not_ended)
{
    STREAM(out);
    write_sample(&out);
    while (--out.len) {
        struct reading reading = {0};
        assert_ok(read_all(&out, &reading));
        assert_false(reading.has_ended);
    }
}

TEST(any_damaged_byte_reads_alike_in_pieces_and_whole)
{
    STREAM(out);
    write_sample(&out);
    for (size_t bit = 0; bit < 8 * out.len; bit++) {
        out.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        struct reading whole = {0}, pieces = {.piece_bytes = 7};
        struct lh_error *first = read_all(&out, &whole), *second = read_all(&out, &pieces);
        assert_string_equal(first ? first->message : "", second ? second->message : "");
        assert_string_equal(whole.events, pieces.events);
        lh_error_free(first);
        lh_error_free(second);
        out.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

TEST(losses_show_in_gaps_and_in_sequence_points)
{
    STREAM(out);
    begin(&out);
    EVENTS(&out, {.kind = 1, .sequence = 3, .thread = 5}, {.kind = 1, .sequence = 14, .thread = 5});
    stream_sequence_point(&out, 5, 114);
    stream_sequence_point(&out, 6, 1000);
    // A new thread with the first one's id has lost nothing.
    EVENTS(&out, {.kind = 1, .sequence = 1, .thread = 5}, {.kind = 1, .sequence = 2, .thread = 5});
    struct reading reading = {0};
    assert_ok(read_all(&out, &reading));
    assert_int_equal(reading.lost, 2 + 10 + 100 + 1000);
}

static void check_refusal(const struct lh_buffer *out, enum lh_code code, const char *words)
{
    assert_fails(read_all(out, &(struct reading){0}), code, words);
}

TEST(other_versions_and_formats_are_named)
{
    STREAM(out);
    stream_begin(&out, 5);
    check_refusal(&out, LH_UNSUPPORTED, "nettrace version 5, and only 4 is known");
    memcpy(out.data + 8, (uint32_t[]){0, 6}, 8);
    check_refusal(&out, LH_UNSUPPORTED, "nettrace version 6, and only 4 is known");
    *out.data = 'M';
    check_refusal(&out, LH_MALFORMED, "not a nettrace stream");
}

TEST(faults_of_structure_are_named)
{
    STREAM(out);
    begin(&out);
    EVENTS(&out, {.kind = 9});
    check_refusal(&out, LH_MALFORMED, "kind 9 of event was never described");
    begin(&out);
    stream_describe(&out, 1, "P", 11, "");
    check_refusal(&out, LH_MALFORMED, "described twice");
    begin(&out);
    stream_block(&out, "NewBlock", lh_bytes_of_text("news"));
    check_refusal(&out, LH_MALFORMED, "unknown type");
    begin(&out);
    stream_end(&out);
    stream_end(&out);
    check_refusal(&out, LH_MALFORMED, "bytes follow its end");
    begin(&out);
    stream_describe(&out, 2, "P", 666, "");
    EVENTS(&out, {.kind = 2});
    check_refusal(&out, LH_FAILED, "its owner has had enough");
}

TEST(what_a_reader_holds_is_bounded)
{
    STREAM(out);
    struct lh_bytes large = {LH_NEW(test_arena(), uint8_t, LH_MIB), LH_MIB};
    begin(&out);
    EVENTS(&out, {.kind = 1, .payload = large});
    out.len -= LH_MIB; // it is refused before it has come
    check_refusal(&out, LH_LIMIT, "the limit is 1048576");

    begin(&out);
    for (uint32_t id = 0; id < 65; id++)
        stream_stack(&out, id, (const uint64_t *)large.data, large.len / 2 / sizeof(uint64_t));
    check_refusal(&out, LH_LIMIT, "too many stacks");
    assert_fails(read_all(&out, &(struct reading){.is_frugal = true}), LH_LIMIT, "131072");

    begin(&out);
    for (uint32_t kind = 2; kind < 100; kind++)
        stream_describe(&out, kind, "P", kind, "");
    assert_ok(read_all(&out, &(struct reading){0}));
    assert_fails(read_all(&out, &(struct reading){.is_frugal = true}), LH_LIMIT, "64 kinds");
}

static const char *text_of(const uint16_t *units, size_t bytes, size_t most)
{
    struct lh_reader in = lh_reader_of((struct lh_bytes){(const uint8_t *)units, bytes});
    const char *text = nettrace_read_text(&in, test_arena(), most);
    assert_int_equal(lh_reader_left(&in), 0);
    assert_int_equal(in.failed, !text);
    return text;
}

TEST(texts_become_clean_utf8_and_are_cut_between_characters)
{
    static const uint16_t units[] = {'a', 0xe9, 0x20ac, 0xd83d, 0xde00, 0xd83d, '\n', 0};
    assert_string_equal(text_of(units, sizeof units, 100), "aé€😀??");
    assert_string_equal(text_of(units, sizeof units, 9), "aé€");
    assert_null(text_of(units, sizeof units - 1, 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_of_any_size_give_the_same_events),
        cmocka_unit_test(stream_that_is_cut_anywhere_has_not_ended),
        cmocka_unit_test(any_damaged_byte_reads_alike_in_pieces_and_whole),
        cmocka_unit_test(losses_show_in_gaps_and_in_sequence_points),
        cmocka_unit_test(other_versions_and_formats_are_named),
        cmocka_unit_test(faults_of_structure_are_named),
        cmocka_unit_test(what_a_reader_holds_is_bounded),
        cmocka_unit_test(texts_become_clean_utf8_and_are_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
