#include <openssl/err.h>

#include "proto/link.h"
#include "tests/proto/link_fixture.h"

static void assert_received(const struct end *end, size_t index, const Lh__Envelope *sent)
{
    assert_true(index < end->received.count);
    const Lh__Envelope *got = end->received.items[index]->envelope;
    assert_int_equal(got->body_case, LH__ENVELOPE__BODY_REPLY);
    assert_int_equal(got->reply->id, sent->reply->id);
    assert_int_equal(got->reply->piece.len, sent->reply->piece.len);
    assert_memory_equal(got->reply->piece.data, sent->reply->piece.data, sent->reply->piece.len);
}

TEST(each_end_knows_who_the_other_is)
{
    struct pair *pair = pair_opened();
    assert_int_equal(lh_link_peer(pair->server.link)->role, LH_ROLE_AGENT);
    assert_string_equal(lh_link_peer(pair->server.link)->name, "some-agent");
    assert_int_equal(lh_link_peer(pair->client.link)->role, LH_ROLE_SERVER);
    assert_string_equal(lh_link_address(pair->client.link), pair->address);
    assert_contains(lh_link_address(pair->server.link), "127.0.0.1:");
    pair_destroy(pair);
}

TEST(envelopes_of_every_size_arrive_whole_and_in_order_both_ways)
{
    static const size_t sizes[] = {0, 1, 16370, 16384, 7, LH_MAX_FRAME_BYTES - 16, 100000, 3};
    Lh__Envelope *sent[LH_COUNT(sizes)];
    struct pair *pair = pair_opened();
    for (size_t i = 0; i < LH_COUNT(sizes); i++) {
        struct lh_bytes packed;
        sent[i] = test_reply(i, sizes[i]);
        assert_ok(lh_pb_pack(test_arena(), &sent[i]->base, &packed));
        lh_link_send(pair->client.link, sent[i]);
        lh_link_send_packed(pair->server.link, packed);
    }
    assert_int_equal(pair->client.drained_count, 0);
    run_until(pair,
              pair->server.received.count + pair->client.received.count == 2 * LH_COUNT(sizes));
    for (size_t i = 0; i < LH_COUNT(sizes); i++) {
        assert_received(&pair->server, i, sent[i]);
        assert_received(&pair->client, i, sent[i]);
    }
    assert_int_equal(pair->client.drained_count, 1);
    assert_int_equal(lh_link_unsent_bytes(pair->client.link), 0);
    pair_destroy(pair);
}

TEST(what_is_sent_while_dialling_a_name_waits_for_the_handshake)
{
    struct pair *pair = pair_of_one_fleet();
    pair->address = test_text("localhost%s", strchr(pair->address, ':'));
    pair_dial(pair, &pair->client);
    lh_link_send(pair->client.link, test_reply(1, 10));
    pair_accept(pair, &pair->server);
    run_until(pair, pair->server.received.count);
    assert_received(&pair->server, 0, test_reply(1, 10));
    pair_destroy(pair);
}

TEST(a_flood_of_small_frames_is_spread_over_turns_of_the_loop)
{
    enum { FLOOD = 2000 };
    struct pair *pair = pair_opened();
    for (uint64_t id = 0; id < FLOOD; id++)
        lh_link_send(pair->client.link, test_reply(id, 0));
    for (size_t before = 0; before < FLOOD; before = pair->server.received.count) {
        run_until(pair, pair->server.received.count > before);
        assert_in_range(pair->server.received.count - before, 1, 64);
    }
    assert_received(&pair->server, FLOOD - 1, test_reply(FLOOD - 1, 0));
    pair_destroy(pair);
}

static void pause_link(struct end *end)
{
    lh_link_pause(end->link, true);
}

/// A message from the server to the client, which takes several turns of the loop.
static void let_time_pass(struct pair *pair)
{
    size_t before = pair->client.received.count;
    lh_link_send(pair->server.link, test_reply(0, 2 * LH_MIB));
    run_until(pair, pair->client.received.count > before);
}

TEST(a_pause_holds_back_frames_that_came_in_the_same_record)
{
    struct pair *pair = pair_opened();
    pair->server.on_received = pause_link;
    for (uint64_t id = 0; id < 3; id++)
        lh_link_send(pair->client.link, test_reply(id, 5));
    for (size_t count = 1; count <= 3; count++) {
        run_until(pair, pair->server.received.count >= count);
        let_time_pass(pair);
        assert_int_equal(pair->server.received.count, count);
        lh_link_pause(pair->server.link, false);
    }
    pair_destroy(pair);
}

TEST(closing_first_delivers_what_is_queued)
{
    struct pair *pair = pair_opened();
    Lh__Envelope *last_words = test_reply(1, LH_MIB);
    lh_link_send(pair->client.link, last_words);
    lh_link_close(pair->client.link);
    lh_link_close(pair->client.link);
    lh_link_send(pair->client.link, test_reply(2, 1));
    lh_link_send(pair->server.link, test_reply(3, LH_MIB));
    assert_null(reason_of(pair, &pair->client));
    assert_fails(reason_of(pair, &pair->server), LH_UNAVAILABLE, "the client closed");
    assert_int_equal(pair->server.received.count, 1);
    assert_received(&pair->server, 0, last_words);
    assert_int_equal(pair->client.received.count, 0);
    pair_destroy(pair);
}

static void refuse_link(struct end *end)
{
    lh_link_refuse(end->link, lh_error_new(LH_DENIED, "agents may not ask"));
    lh_link_refuse(end->link, lh_error_new(LH_FAILED, "an afterthought"));
}

TEST(a_goodbye_reaches_a_peer_that_is_still_sending)
{
    struct pair *pair = pair_opened();
    pair->server.on_received = refuse_link;
    lh_link_send(pair->client.link, test_reply(1, 1));
    lh_link_send(pair->client.link, test_reply(2, 1));
    lh_link_send(pair->client.link, test_reply(3, 8 * LH_MIB));
    assert_fails(reason_of(pair, &pair->client), LH_DENIED, "agents may not ask");
    assert_fails(reason_of(pair, &pair->server), LH_DENIED, "agents may not ask");
    assert_int_equal(pair->server.received.count, 1);
    pair_destroy(pair);
}

TEST(a_link_can_be_closed_after_any_number_of_turns)
{
    for (int turns = 0; turns < 16; turns++) {
        struct pair *pair = pair_of_one_fleet();
        if (turns % 2)
            pair->address = test_text("localhost%s", strchr(pair->address, ':'));
        pair_dial(pair, &pair->client);
        if (turns >= 8)
            pair_accept(pair, &pair->server);
        for (int i = 0; i < turns % 8 / 2; i++)
            uv_run(&pair->loop, UV_RUN_NOWAIT);
        lh_link_close(pair->client.link);
        assert_null(reason_of(pair, &pair->client));
        pair_destroy(pair);
    }
}

TEST(too_large_a_frame_is_not_sent_and_both_ends_learn_why)
{
    struct pair *pair = pair_opened();
    lh_link_send(pair->client.link, test_reply(1, LH_MAX_FRAME_BYTES));
    assert_fails(reason_of(pair, &pair->client), LH_LIMIT, "too large");
    assert_fails(reason_of(pair, &pair->server), LH_LIMIT, "too large");
    pair_destroy(pair);
}

TEST(a_peer_that_does_not_read_is_dropped_at_the_limit)
{
    struct pair *pair = pair_opened();
    lh_link_pause(pair->server.link, true);
    Lh__Envelope *bulky = test_reply(1, 4 * LH_MIB);
    for (int i = 0; i < 40 && pair->client.link; i++) {
        lh_link_send(pair->client.link, bulky);
        assert_in_range(lh_link_unsent_bytes(pair->client.link), 1, LH_MAX_UNSENT_BYTES);
        uv_run(&pair->loop, UV_RUN_NOWAIT);
    }
    assert_fails(reason_of(pair, &pair->client), LH_LIMIT, "the server is not reading");
    pair_destroy(pair);
}

TEST(closing_does_not_wait_for_ever_for_a_stalled_peer)
{
    struct pair *pair = pair_opened();
    struct lh_link_timing hasty = LH_LINK_USUAL_TIMING;
    hasty.closing_ms = 20;
    lh_link_set_timing(pair->client.link, hasty);
    lh_link_pause(pair->server.link, true);
    lh_link_send(pair->client.link, test_reply(1, LH_MAX_FRAME_BYTES - 16));
    lh_link_close(pair->client.link);
    assert_null(reason_of(pair, &pair->client));
    pair_destroy(pair);
}

static void run_for(struct pair *pair, int64_t duration_ms)
{
    int64_t end_ms = lh_now_boot_ms() + duration_ms;
    run_until(pair, lh_now_boot_ms() > end_ms);
}

TEST(keep_alives_are_unseen_and_silence_counts_only_while_listening)
{
    struct pair *pair = pair_opened();
    struct lh_link_timing chatty = LH_LINK_USUAL_TIMING, impatient = LH_LINK_USUAL_TIMING;
    chatty.keep_alive_ms = 1;
    impatient.silence_ms = 250;
    lh_link_set_timing(pair->client.link, chatty);
    lh_link_set_timing(pair->server.link, impatient);
    run_for(pair, 2 * impatient.silence_ms);
    assert_non_null(pair->server.link);
    assert_int_equal(pair->server.received.count + (size_t)pair->client.drained_count, 0);

    lh_link_set_timing(pair->client.link, LH_LINK_USUAL_TIMING);
    lh_link_pause(pair->server.link, true);
    run_for(pair, 2 * impatient.silence_ms);
    assert_non_null(pair->server.link);

    lh_link_pause(pair->server.link, false);
    assert_fails(reason_of(pair, &pair->server), LH_UNAVAILABLE, "silent for 250 ms");
    pair_destroy(pair);
}

TEST(a_server_gives_up_a_client_that_talks_but_never_reads)
{
    for (int is_paused = 0; is_paused <= 1; is_paused++) {
        struct pair *pair = pair_opened();
        struct lh_link_timing chatty = LH_LINK_USUAL_TIMING, impatient = LH_LINK_USUAL_TIMING;
        chatty.keep_alive_ms = 1;
        impatient.silence_ms = 250;
        lh_link_set_timing(pair->client.link, chatty);
        lh_link_set_timing(pair->server.link, impatient);
        lh_link_pause(pair->client.link, true);
        lh_link_pause(pair->server.link, is_paused);
        lh_link_send(pair->server.link, test_reply(1, LH_MAX_FRAME_BYTES - 16));
        assert_fails(reason_of(pair, &pair->server), LH_LIMIT, "has read nothing for 250 ms");
        pair_destroy(pair);
    }
}

TEST(an_unrelated_openssl_error_does_not_break_a_link)
{
    struct pair *pair = pair_opened();
    ERR_raise(ERR_LIB_USER, 1);
    let_time_pass(pair);
    assert_non_null(pair->client.link);
    pair_destroy(pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_end_knows_who_the_other_is),
        cmocka_unit_test(envelopes_of_every_size_arrive_whole_and_in_order_both_ways),
        cmocka_unit_test(what_is_sent_while_dialling_a_name_waits_for_the_handshake),
        cmocka_unit_test(a_flood_of_small_frames_is_spread_over_turns_of_the_loop),
        cmocka_unit_test(a_pause_holds_back_frames_that_came_in_the_same_record),
        cmocka_unit_test(closing_first_delivers_what_is_queued),
        cmocka_unit_test(a_goodbye_reaches_a_peer_that_is_still_sending),
        cmocka_unit_test(a_link_can_be_closed_after_any_number_of_turns),
        cmocka_unit_test(too_large_a_frame_is_not_sent_and_both_ends_learn_why),
        cmocka_unit_test(a_peer_that_does_not_read_is_dropped_at_the_limit),
        cmocka_unit_test(closing_does_not_wait_for_ever_for_a_stalled_peer),
        cmocka_unit_test(keep_alives_are_unseen_and_silence_counts_only_while_listening),
        cmocka_unit_test(a_server_gives_up_a_client_that_talks_but_never_reads),
        cmocka_unit_test(an_unrelated_openssl_error_does_not_break_a_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
