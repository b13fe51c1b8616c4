#include <poll.h>
#include <unistd.h>

#include "agent/collect/offers.h"
#include "base/file.h"
#include "base/random.h"
#include "tests/agent/offering.h"
#include "tests/support/check.h"

static void count_offer(void *context, struct offer offer)
{
    assert_int_equal(offer.peer.pid, getpid());
    assert_int_equal(offer.peer.uid, geteuid());
    lh_close(&offer.fd);
    lh_close(&offer.pidfd);
    ++*(int *)context;
}

static int take(struct offers *offers)
{
    int count = 0;
    offers_take(offers, count_offer, &count);
    return count;
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
}

static struct offers *listen_for(uint64_t addressee)
{
    struct offers *offers;
    assert_ok(offers_create(&addressee, 1, &offers));
    return offers;
}

static void offer_once(uint64_t addressee, int fd)
{
    LH_AUTO(lh_close) int connection = offering_connect(addressee);
    offering_send(connection, fd);
    close(fd);
}

TEST(an_offer_outlasts_its_sender)
{
    uint64_t addressee = lh_random();
    struct offers *offers = listen_for(addressee);
    offer_once(addressee, offering_junk_ledger(1));
    assert_true(is_readable(offers_fd(offers)));
    assert_int_equal(take(offers), 1);
    assert_false(is_readable(offers_fd(offers)));
    offers_destroy(offers);
}

TEST(a_slow_caller_holds_nobody_up)
{
    uint64_t addressee = lh_random();
    struct offers *offers = listen_for(addressee);
    LH_AUTO(lh_close) int slow = offering_connect(addressee);
    offer_once(addressee, offering_junk_ledger(1));
    assert_int_equal(take(offers), 1);
    LH_AUTO(lh_close) int ledger = offering_junk_ledger(1);
    offering_send(slow, ledger);
    assert_true(is_readable(offers_fd(offers)));
    assert_int_equal(take(offers), 1);
    offers_destroy(offers);
}

TEST(silent_callers_are_bounded_in_number_and_time)
{
    uint64_t addressee = lh_random();
    struct offers *offers = listen_for(addressee);
    int callers[OFFERS_MOST_SILENT_A_USER + 1];
    for (size_t i = 0; i < LH_COUNT(callers); i++)
        callers[i] = offering_connect(addressee);
    assert_int_equal(take(offers), 0);
    assert_true(is_readable(callers[0]));
    assert_false(is_readable(callers[1]));
    offers_tidy(offers, lh_now_boot_ms() + LH_HOUR_MS);
    for (size_t i = 0; i < LH_COUNT(callers); i++) {
        assert_true(is_readable(callers[i]));
        close(callers[i]);
    }
    offers_destroy(offers);
}

TEST(what_is_no_ledger_is_closed_unread)
{
    uint64_t addressee = lh_random();
    struct offers *offers = listen_for(addressee);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    offer_once(addressee, ends[1]);
    assert_int_equal(take(offers), 0);
    assert_true(is_readable(ends[0]));
    close(ends[0]);
    offers_destroy(offers);
}

TEST(a_socket_that_was_taken_is_tried_again)
{
    uint64_t addressee = lh_random();
    struct offers *first = listen_for(addressee), *second = listen_for(addressee);
    offers_destroy(first);
    offers_tidy(second, lh_now_boot_ms());
    offer_once(addressee, offering_junk_ledger(1));
    assert_int_equal(take(second), 1);
    offers_destroy(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_offer_outlasts_its_sender),
        cmocka_unit_test(a_slow_caller_holds_nobody_up),
        cmocka_unit_test(silent_callers_are_bounded_in_number_and_time),
        cmocka_unit_test(what_is_no_ledger_is_closed_unread),
        cmocka_unit_test(a_socket_that_was_taken_is_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
