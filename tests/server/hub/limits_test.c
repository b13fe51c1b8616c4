// The limits of docs/security.md, against a real server that has small ones.
#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include "server/hub/allowance.h"
#include "tests/server/site.h"

enum { HANDSHAKES = 8 };

static struct site site;

/// A connection that never says anything, from 127.0.0.HOST.
static int connect_silently(int host)
{
    struct sockaddr_in from = {.sin_family = AF_INET,
                               .sin_addr = {htonl(INADDR_LOOPBACK - 1 + (uint32_t)host)}};
    struct sockaddr_in to = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    to.sin_port =
        htons((uint16_t)strtol(strrchr(site.operator_credentials.server, ':') + 1, NULL, 10));
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&from, sizeof from), 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&to, sizeof to), 0);
    return fd;
}

static struct lh_error *look(struct lh_credentials credentials)
{
    return ask_as(credentials, query_of(LH__QUERY__BODY_NODES));
}

static bool succeeds(struct lh_error *err)
{
    lh_error_free(err);
    return !err;
}

TEST(one_address_gets_half_of_the_handshakes_and_is_told_so)
{
    site_ask(&site, query_of(LH__QUERY__BODY_NODES));
    int fds[HANDSHAKES / 2];
    for (size_t i = 0; i < LH_COUNT(fds); i++)
        fds[i] = connect_silently(1);
    assert_fails(look(site.operator_credentials), LH_UNAVAILABLE, "unfinished handshakes");
    site_ask(&site, query_of(LH__QUERY__BODY_NODES));
    for (size_t i = 0; i < LH_COUNT(fds); i++)
        close(fds[i]);
    wait_until(succeeds(look(site.operator_credentials)));
}

TEST(silent_peers_cannot_keep_others_out)
{
    int fds[HANDSHAKES];
    for (int i = 0; i < HANDSHAKES; i++)
        fds[i] = connect_silently(2 + i % 2);
    assert_ok(look(site.operator_credentials));
    wait_until(strstr(child_errors(&site.server), "oldest of 8 unfinished handshakes"));
    wait_until(poll(&(struct pollfd){.fd = fds[0], .events = POLLIN}, 1, 0) == 1);
    for (size_t i = 0; i < LH_COUNT(fds); i++)
        close(fds[i]);
}

TEST(finished_handshakes_do_not_count_against_their_address)
{
    struct fake_agent agents[HANDSHAKES + 1];
    for (size_t i = 0; i < LH_COUNT(agents); i++)
        agents[i] = fake_agent_start(&site, test_text("behind-nat-%zu", i), NULL);
    for (size_t i = 0; i < LH_COUNT(agents); i++) {
        assert_null(fake_agent_report(&agents[i], report_new())->refused);
        fake_agent_stop(&agents[i]);
    }
}

TEST(key_exchange_keeps_to_the_servers_groups_and_is_logged)
{
    struct fake_agent agent = fake_agent_start(&site, "keyed", NULL);
    const char *line = strstr(child_errors(&site.server), "keyed connected from");
    assert_contains(line, "with the TLS group secp256r1\n");
    fake_agent_stop(&agent);
}

TEST(too_many_queries_are_refused_to_their_asker_alone)
{
    struct lh_credentials eager = site_join(&site, "viewer", "eager");
    struct lh_client *client;
    assert_ok(lh_client_connect(&eager, &client));
    struct lh_error *err = NULL;
    for (int i = 0; !err && i < 5000; i++)
        err = lh_client_ask(client, test_arena(), query_of(LH__QUERY__BODY_NOTIFY_LIST),
                            &(Lh__Answer *){NULL});
    lh_client_destroy(client);
    assert_fails(err, LH_LIMIT, "max-query-rate");
    assert_ok(look(site.operator_credentials));
    wait_until(succeeds(look(eager)));
}

TEST(agent_over_its_rate_is_slowed_and_loses_nothing)
{
    enum { BURST = 60 * 5 };
    struct fake_agent agent = fake_agent_start(&site, "backlog", NULL);
    int64_t pid = 0;
    for (int round = 0; round < 3; round++) {
        Lh__Report *report = report_new();
        for (int i = 0; i < (round ? 1 : BURST + 5); i++, pid++)
            report_add_process(report, (uint64_t)pid + 1, pid + 1, "shop");
        assert_null(fake_agent_report(&agent, report)->refused);
    }
    assert_contains(child_errors(&site.server), "backlog sends too fast");
    Lh__Query *query = query_of(LH__QUERY__BODY_PS);
    query->ps->select->node = "backlog";
    assert_int_equal(site_ask(&site, query)->ps->n_processes, pid);
    fake_agent_stop(&agent);
}

static void assert_refused(struct fake_agent *agent, Lh__Report *report, const char *words)
{
    Lh__Failure *refused = fake_agent_report(agent, report)->refused;
    assert_non_null(refused);
    assert_int_equal(refused->code, LH_LIMIT);
    assert_contains(refused->message, words);
}

TEST(too_deep_a_stack_and_too_many_are_refused_and_the_link_goes_on)
{
    struct fake_agent agent = fake_agent_start(&site, "deep", NULL);
    Lh__Report *report = report_new();
    report_add_stack(report, NULL, 0);
    Lh__Stack *stack = report->stacks->stacks[0];
    stack->n_modules = stack->n_offsets = LH_MAX_DEPTH + 1;
    stack->modules = LH_NEW(test_arena(), uint32_t, stack->n_modules);
    stack->offsets = LH_NEW(test_arena(), uint64_t, stack->n_offsets);
    assert_refused(&agent, report, "129 frames; the limit is 128");
    assert_null(fake_agent_report(&agent, report_new())->refused);

    stack->n_modules = stack->n_offsets = 1;
    stack->offsets[0] = UINT64_MAX; // or the frame would unpack to too many times its size
    while (report->stacks->n_stacks <= LH_MAX_ROWS)
        assert_true(LH_PB_ADD(test_arena(), report->stacks, stacks, stack));
    assert_refused(&agent, report, "may have 262144 stacks");
    fake_agent_stop(&agent);
}

TEST(too_large_an_upload_is_refused_at_its_first_piece)
{
    struct fake_agent agent = fake_agent_start(&site, "huge", NULL);
    Lh__Report *report = report_new();
    report_add_stack(report, &(struct lh_module){"00112233445566778899", "/bin/huge"}, 1);
    agent.serves_files = true;
    fake_agent_report(&agent, report);
    Lh__FilePiece piece = LH__FILE_PIECE__INIT;
    piece.file_bytes = 4 * (uint64_t)LH_GIB + 1;
    piece.data = lh_pb_of_bytes(lh_bytes_of_text("\177ELF"));
    Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
    result.id = fake_agent_expect(&agent, LH__ENVELOPE__BODY_COMMAND)->command->id;
    result.piece = &piece;
    fake_agent_answer(&agent, &result);
    agent.serves_files = false;
    wait_until(fake_agent_report(&agent, report_new()) &&
               strstr(child_errors(&site.server), "the file is larger than 4"));
    fake_agent_stop(&agent);
}

TEST(persons_large_frame_ends_the_connection)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_PS);
    query->ps->select->node = test_text("%*s", 256 * (int)LH_KIB, "");
    assert_fails(ask_as(site_join(&site, "viewer", "wordy"), query), LH_LIMIT, "limit is 262144");
}

static struct lh_error *join(const char *token)
{
    struct lh_enrolment enrolment = {site.operator_credentials.server, token, "patient", true};
    return lh_client_enrol(test_arena(), &enrolment, &(struct lh_credentials){0});
}

TEST(joins_are_refused_after_many_failures_and_then_taken_again)
{
    const char *wrong = site_token(&site, "viewer", NULL, 1);
    const char *right = site_token(&site, "agent", NULL, 1);
    struct lh_error *err;
    int failures = 0;
    for (; (err = join(wrong)) && err->code == LH_DENIED && failures < 1000; failures++)
        lh_error_free(err);
    assert_fails(err, LH_LIMIT, "60 attempts a minute");
    assert_true(failures >= 60);
    assert_ok(look(site.operator_credentials));
    wait_until(succeeds(join(right)));
}

TEST(allowance_gives_a_burst_then_its_rate_and_forgets_who_owes_nothing)
{
    LH_AUTO(allowance_deinit) struct allowance rate = {.per_second = 10, .burst_ms = 1000};
    allowance_spend(&rate, 1, 30, 5000);
    assert_int_equal(allowance_wait_ms(&rate, 1, 5000), 2000);
    assert_false(allowance_take(&rate, 1, 6999));
    assert_true(allowance_take(&rate, 2, 6999));
    assert_true(allowance_take(&rate, 1, 7000));
    for (int64_t key = 3; key < 10000; key++)
        allowance_spend(&rate, (uint64_t)key, 1, 7000 + key * 100);
    assert_true(rate.paid_at.count < 1100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_address_gets_half_of_the_handshakes_and_is_told_so),
        cmocka_unit_test(silent_peers_cannot_keep_others_out),
        cmocka_unit_test(finished_handshakes_do_not_count_against_their_address),
        cmocka_unit_test(key_exchange_keeps_to_the_servers_groups_and_is_logged),
        cmocka_unit_test(too_many_queries_are_refused_to_their_asker_alone),
        cmocka_unit_test(agent_over_its_rate_is_slowed_and_loses_nothing),
        cmocka_unit_test(too_deep_a_stack_and_too_many_are_refused_and_the_link_goes_on),
        cmocka_unit_test(too_large_an_upload_is_refused_at_its_first_piece),
        cmocka_unit_test(persons_large_frame_ends_the_connection),
        cmocka_unit_test(joins_are_refused_after_many_failures_and_then_taken_again),
        cmocka_unit_test(allowance_gives_a_burst_then_its_rate_and_forgets_who_owes_nothing),
    };
    site = site_start_with("max-handshakes = 8\nmax-query-rate = 5\nmax-process-rate = 5\n"
                           "tls-groups = P-256\n");
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    site_stop(&site);
    return failures;
}
