#include <unistd.h>

#include "proto/frame.h"
#include "proto/tls_session.h"
#include "tests/proto/link_fixture.h"

#define BYTES(text) ((struct lh_bytes){(const uint8_t *)(text), sizeof(text) - 1})

/// Feeds at most `step` bytes at a time, and gives the ids of the replies as digits.
static struct lh_error *read_stream(struct lh_bytes stream, size_t step, struct lh_buffer *ids)
{
    LH_AUTO(lh_frame_reader_deinit)
    struct lh_frame_reader reader = {.max_bytes = LH_MAX_FRAME_BYTES};
    for (size_t at = 0; at < stream.len;) {
        size_t wanted = lh_frame_reader_wants(&reader);
        struct lh_bytes piece = {stream.data + at, LH_MIN(LH_MIN(step, wanted), stream.len - at)};
        struct lh_message *message;
        LH_TRY(lh_frame_reader_feed(&reader, piece, &message));
        if (message)
            lh_buffer_printf(ids, "%d", (int)message->envelope->reply->id);
        lh_message_destroy(message);
        at += piece.len;
    }
    assert_null(reader.frame.data);
    return NULL;
}

static uint8_t *add_frame(struct lh_frame_queue *queue, size_t len)
{
    uint8_t *room = NULL;
    assert_ok(lh_frame_queue_add(queue, len, &room));
    assert_non_null(room);
    return room;
}

static void add_envelope(struct lh_frame_queue *queue, const Lh__Envelope *envelope)
{
    lh__envelope__pack(envelope, add_frame(queue, lh__envelope__get_packed_size(envelope)));
}

TEST(a_stream_may_be_cut_anywhere_and_unknown_envelopes_are_skipped)
{
    LH_AUTO(lh_frame_queue_deinit) struct lh_frame_queue queue = {0};
    add_envelope(&queue, test_reply(1, 0));
    add_frame(&queue, 0);
    add_envelope(&queue, test_reply(2, 300));
    static const uint8_t field_99[] = {0x9a, 0x06, 0};
    memcpy(add_frame(&queue, sizeof field_99), field_99, sizeof field_99);
    add_envelope(&queue, test_reply(3, 1));
    for (size_t step = 1; step < 400; step++) {
        LH_AUTO(lh_buffer_deinit) struct lh_buffer ids = {0};
        assert_ok(read_stream(lh_frame_queue_unwritten(&queue), step, &ids));
        assert_string_equal(lh_buffer_text(&ids), "123");
    }
}

TEST(a_claimed_length_reserves_nothing)
{
    LH_AUTO(lh_frame_reader_deinit)
    struct lh_frame_reader reader = {.max_bytes = LH_MAX_FRAME_BYTES};
    struct lh_message *message;
    assert_ok(lh_frame_reader_feed(&reader, BYTES("\1\0\0\0\1"), &message));
    assert_int_equal(lh_frame_reader_wants(&reader), LH_MAX_FRAME_BYTES);
    assert_ok(lh_frame_reader_feed(&reader, BYTES("a few bytes"), &message));
    assert_in_range(reader.frame.capacity, 16, 100);
}

TEST(a_queue_keeps_its_order_as_it_shrinks_and_ends_with_no_memory)
{
    struct lh_frame_queue queue = {0};
    memset(add_frame(&queue, 20), 'a', 20);
    lh_frame_queue_advance(&queue, 3);
    lh_frame_queue_advance(&queue, 20);
    *add_frame(&queue, 1) = 'b';
    assert_int_equal(queue.frames.len, 8);
    assert_memory_equal(lh_frame_queue_unwritten(&queue).data, "aa\1\1\0\0\0b", 8);
    lh_frame_queue_advance(&queue, 8);
    assert_null(queue.frames.data);
}

TEST(a_frame_that_would_swell_in_memory_is_refused)
{
    enum { UNKNOWN_FIELDS = 100000 };
    LH_AUTO(lh_frame_queue_deinit) struct lh_frame_queue queue = {0};
    uint8_t *room = add_frame(&queue, 2 * UNKNOWN_FIELDS);
    for (size_t i = 0; i < UNKNOWN_FIELDS; i++) {
        *room++ = 15 << 3;
        *room++ = 0;
    }
    assert_fails(read_stream(lh_frame_queue_unwritten(&queue), SIZE_MAX, &(struct lh_buffer){0}),
                 LH_LIMIT, "more than the memory allowed");
}

/// A client that shakes hands properly, and then writes whatever it is given.
static SSL *connect_raw(struct pair *pair)
{
    int fd = pair_connect_plainly(pair);
    assert_int_equal(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
    SSL *session = NULL;
    assert_ok(lh_tls_begin(pair->client_tls, fd, &session));
    run_until(pair, SSL_do_handshake(session) == 1 && pair->server.has_opened);
    return session;
}

static void hang_up(SSL *session)
{
    close(SSL_get_fd(session));
    SSL_free(session);
}

static struct lh_error *read_goodbye(struct pair *pair, SSL *session)
{
    uint8_t frame[1024];
    int len = 0;
    run_until(pair, (len = SSL_read(session, frame, sizeof frame)) > 0);
    Lh__Envelope *envelope;
    struct lh_bytes packed = {frame + LH_FRAME_HEADER_BYTES, (size_t)len - LH_FRAME_HEADER_BYTES};
    assert_ok(lh_pb_unpack(test_arena(), &lh__envelope__descriptor, packed, &envelope));
    assert_int_equal(envelope->body_case, LH__ENVELOPE__BODY_GOODBYE);
    return lh_error_of_failure(envelope->goodbye);
}

TEST(a_bad_frame_is_answered_with_a_goodbye_and_costs_only_its_link)
{
    const struct {
        struct lh_bytes sent;
        enum lh_code code;
        const char *words;
    } cases[] = {
        {BYTES("\2"), LH_UNSUPPORTED, "protocol version 2"},
        {BYTES("\1\1\0\0\1 and more"), LH_LIMIT, "16777217 bytes is too large"},
        {BYTES("\1\xff\xff\xff\xff"), LH_LIMIT, "4294967295 bytes is too large"},
        {BYTES("\1\3\0\0\0\xff\xff\xff"), LH_MALFORMED, "not a valid Envelope"},
        {BYTES("\1\2\0\0\0\x22\0"), LH_MALFORMED, "not a valid Envelope"}, // an empty Hello
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        struct pair *pair = pair_of_one_fleet();
        struct end bystander = {0};
        pair_dial(pair, &pair->client);
        pair_accept(pair, &bystander);
        SSL *session = connect_raw(pair);
        assert_true(SSL_write(session, cases[i].sent.data, (int)cases[i].sent.len) > 0);
        assert_fails(read_goodbye(pair, session), cases[i].code, cases[i].words);
        hang_up(session);
        assert_fails(reason_of(pair, &pair->server), cases[i].code, cases[i].words);
        lh_link_send(bystander.link, test_reply(1, 1));
        run_until(pair, pair->client.received.count);
        lh_link_close(bystander.link);
        pair_destroy(pair);
    }
}

TEST(a_peer_that_vanishes_in_a_frame_is_an_ordinary_disconnection)
{
    for (int is_reset = 0; is_reset <= 1; is_reset++) {
        struct pair *pair = pair_of_one_fleet();
        SSL *session = connect_raw(pair);
        assert_true(SSL_write(session, "\1\x10\0\0\0half", 9) > 0);
        struct linger abrupt = {.l_onoff = is_reset};
        setsockopt(SSL_get_fd(session), SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
        hang_up(session);
        assert_fails(reason_of(pair, &pair->server), LH_UNAVAILABLE, "the client");
        assert_int_equal(pair->server.received.count, 0);
        pair_destroy(pair);
    }
}

TEST(a_stream_of_key_updates_is_spread_over_turns_of_the_loop)
{
    enum { UPDATES = 200 };
    struct pair *pair = pair_of_one_fleet();
    SSL *session = connect_raw(pair);
    for (int i = 0; i < UPDATES; i++)
        assert_true(SSL_key_update(session, SSL_KEY_UPDATE_NOT_REQUESTED) &&
                    SSL_do_handshake(session) == 1);
    LH_AUTO(lh_frame_queue_deinit) struct lh_frame_queue queue = {0};
    add_envelope(&queue, test_reply(1, 0));
    assert_true(SSL_write(session, queue.frames.data, (int)queue.frames.len) > 0);
    int turns = 0;
    run_until(pair, ++turns && pair->server.received.count);
    assert_true(turns >= UPDATES / 4);
    hang_up(session);
    pair_destroy(pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_may_be_cut_anywhere_and_unknown_envelopes_are_skipped),
        cmocka_unit_test(a_claimed_length_reserves_nothing),
        cmocka_unit_test(a_queue_keeps_its_order_as_it_shrinks_and_ends_with_no_memory),
        cmocka_unit_test(a_frame_that_would_swell_in_memory_is_refused),
        cmocka_unit_test(a_bad_frame_is_answered_with_a_goodbye_and_costs_only_its_link),
        cmocka_unit_test(a_peer_that_vanishes_in_a_frame_is_an_ordinary_disconnection),
        cmocka_unit_test(a_stream_of_key_updates_is_spread_over_turns_of_the_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
