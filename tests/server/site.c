#include "tests/server/site.h"

#include <signal.h>

#include "base/file.h"

enum { PATIENCE_MS = 90 * LH_SECOND_MS };

static void launch(struct site *site, const char *listen)
{
    bool is_file = !strstr(site->database, "://");
    site->server = child_start(WORDS(test_built("bin/leakhound-server"), "--config",
                                     site->config ? site->config : "/dev/null", "--state",
                                     site->state, "--listen", listen, "--ready-fd", "1",
                                     is_file ? NULL : "--database", site->database),
                               (struct child_options){0});
    wait_until(*child_output(&site->server) || child_has_ended(&site->server));
    if (child_has_ended(&site->server))
        fail_msg("the server did not start: %s", child_errors(&site->server));
    assert_ok(lh_credentials_load(test_arena(), test_text("%s/operator", site->state),
                                  &site->operator_credentials));
    assert_ok(lh_client_connect(&site->operator_credentials, &site->operator_client));
}

static struct site start(const char *url, const char *config)
{
    struct site site = {.state = test_folder(), .config = config};
    site.database = url ? url : test_text("%s/leakhound.db", site.state);
    launch(&site, "127.0.0.1:0");
    return site;
}

struct site site_start_on(const char *url)
{
    return start(url, NULL);
}

struct site site_start_with(const char *settings)
{
    const char *config = test_text("%s/server.conf", test_folder());
    assert_ok(lh_file_replace(config, lh_bytes_of_text(settings), 0600));
    return start(test_database(), config);
}

struct site site_start(void)
{
    return site_start_on(test_database());
}

static void stop_with(struct site *site, int signal_number)
{
    lh_client_destroy(site->operator_client);
    if (child_stop(&site->server, signal_number) != 0 && signal_number != SIGKILL)
        fail_msg("the server ended with %d: %s", site->server.status, child_errors(&site->server));
}

void site_restart(struct site *site, int signal_number)
{
    stop_with(site, signal_number);
    launch(site, site->operator_credentials.server);
}

void site_stop(struct site *site)
{
    stop_with(site, SIGTERM);
}

static void *new_message(const ProtobufCMessageDescriptor *type)
{
    void *message = lh_pb_new(test_arena(), type);
    assert_non_null(message);
    return message;
}

static void *set_member(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    void *member = new_message(field->descriptor);
    memcpy((char *)message + field->offset, &member, sizeof member);
    return member;
}

ProtobufCBinaryData packed_query(const Lh__Query *query)
{
    struct lh_bytes packed;
    assert_ok(lh_pb_pack(test_arena(), &query->base, &packed));
    return lh_pb_of_bytes(packed);
}

Lh__Query *query_of(Lh__Query__BodyCase member)
{
    Lh__Query *query = new_message(&lh__query__descriptor);
    query->body_case = member;
    ProtobufCMessage *body = set_member(
        &query->base, protobuf_c_message_descriptor_get_field(&lh__query__descriptor, member));
    for (unsigned i = 0; i < body->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &body->descriptor->fields[i];
        if (field->label == PROTOBUF_C_LABEL_REQUIRED && field->type == PROTOBUF_C_TYPE_MESSAGE)
            set_member(body, field);
    }
    return query;
}

Lh__Answer *site_ask(struct site *site, const Lh__Query *query)
{
    Lh__Answer *answer = NULL;
    assert_ok(lh_client_ask(site->operator_client, test_arena(), query, &answer));
    return answer;
}

struct lh_error *ask_as(struct lh_credentials credentials, const Lh__Query *query)
{
    struct lh_client *client;
    LH_TRY(lh_client_connect(&credentials, &client));
    Lh__Answer *answer;
    struct lh_error *err = lh_client_ask(client, test_arena(), query, &answer);
    lh_client_destroy(client);
    return err;
}

const char *site_token(struct site *site, const char *role, const char *name, int64_t uses)
{
    Lh__Query *query = query_of(LH__QUERY__BODY_TOKEN);
    query->token->role = (char *)role;
    query->token->name = (char *)name;
    query->token->lifetime_ms = LH_HOUR_MS;
    LH_PB_SET(query->token, uses, uses);
    return site_ask(site, query)->token->token;
}

struct lh_credentials site_join(struct site *site, const char *role, const char *name)
{
    struct lh_enrolment enrolment = {site->operator_credentials.server,
                                     site_token(site, role, NULL, 1), name,
                                     strcmp(role, "agent") == 0};
    struct lh_credentials credentials;
    assert_ok(lh_client_enrol(test_arena(), &enrolment, &credentials));
    return credentials;
}

static Lh__Envelope *receive(struct fake_agent *agent)
{
    Lh__Envelope *early = agent->early_command;
    agent->early_command = NULL;
    if (early)
        return early;
    struct lh_message *message = NULL;
    struct lh_bytes packed;
    Lh__Envelope *copy = NULL;
    assert_ok(lh_client_receive(agent->client, PATIENCE_MS, &message));
    assert_ok(lh_pb_pack(test_arena(), &message->envelope->base, &packed));
    assert_ok(lh_pb_unpack(test_arena(), &lh__envelope__descriptor, packed, &copy));
    lh_message_destroy(message);
    return copy;
}

Lh__Envelope *fake_agent_expect(struct fake_agent *agent, Lh__Envelope__BodyCase member)
{
    Lh__Envelope *envelope = receive(agent);
    assert_int_equal(envelope->body_case, member);
    return envelope;
}

void fake_agent_greet(struct fake_agent *agent)
{
    fake_agent_stop(agent);
    assert_ok(lh_client_connect(&agent->credentials, &agent->client));
    Lh__Hello hello = LH__HELLO__INIT;
    hello.version = "test";
    hello.boot = "boot";
    hello.n_labels = agent->label != NULL;
    hello.labels = (char **)&agent->label;
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_HELLO;
    envelope.hello = &hello;
    lh_client_send(agent->client, &envelope);
}

void fake_agent_connect(struct fake_agent *agent)
{
    fake_agent_greet(agent);
    fake_agent_expect(agent, LH__ENVELOPE__BODY_WELCOME);
}

struct fake_agent fake_agent_start(struct site *site, const char *name, const char *label)
{
    struct fake_agent agent = {.credentials = site_join(site, "agent", name), .label = label};
    fake_agent_connect(&agent);
    return agent;
}

void fake_agent_stop(struct fake_agent *agent)
{
    lh_client_destroy(agent->client);
    agent->client = NULL;
    agent->early_command = NULL;
}

void fake_agent_answer(struct fake_agent *agent, Lh__CommandResult *result)
{
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_RESULT;
    envelope.result = result;
    lh_client_send(agent->client, &envelope);
}

Lh__Ack *fake_agent_report(struct fake_agent *agent, Lh__Report *report)
{
    report->sequence = ++agent->sequence;
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REPORT;
    envelope.report = report;
    lh_client_send(agent->client, &envelope);
    Lh__Envelope *reply, *kept = NULL;
    while ((reply = receive(agent))->body_case == LH__ENVELOPE__BODY_COMMAND) {
        if (agent->serves_files) {
            assert_null(kept);
            kept = reply;
            continue;
        }
        Lh__Failure failure = lh_failure_of_error(&(struct lh_error){LH_NOT_FOUND, "no such file"});
        Lh__CommandResult result = LH__COMMAND_RESULT__INIT;
        result.id = reply->command->id;
        result.failure = &failure;
        fake_agent_answer(agent, &result);
    }
    assert_int_equal(reply->body_case, LH__ENVELOPE__BODY_ACK);
    assert_int_equal(reply->ack->sequence, report->sequence);
    agent->early_command = kept;
    return reply->ack;
}

Lh__Report *report_new(void)
{
    return new_message(&lh__report__descriptor);
}

Lh__ProcessReport *report_add_process(Lh__Report *report, uint64_t key, int64_t pid,
                                      const char *service)
{
    Lh__ProcessReport *process = new_message(&lh__process_report__descriptor);
    process->key = key;
    process->pid = pid;
    process->service = test_text("%s", service);
    process->mode = LH__MODE__SAMPLED;
    process->started_unix_ms = SITE_EPOCH_SECONDS * LH_SECOND_MS;
    LH_PB_SET(process, observed_since_unix_ms, process->started_unix_ms);
    assert_true(LH_PB_ADD(test_arena(), report, processes, process));
    return process;
}

uint64_t report_add_stack(Lh__Report *report, const struct lh_module *module, uint64_t offset)
{
    struct lh_raw_stack stack = {
        .addresses = &(struct lh_address){.module = module, .offset = offset}, .depth = 1};
    if (report) {
        LH_AUTO(lh_stack_table_writer_deinit)
        struct lh_stack_table_writer writer = {.arena = test_arena()};
        assert_ok(lh_stack_table_add(&writer, &stack));
        report->stacks = writer.table;
    }
    return lh_raw_stack_id(&stack);
}

struct lh_snapshot *snapshot_of(int64_t seconds, uint64_t stack, int64_t live_bytes)
{
    struct lh_row row = {.stack = stack, .live_bytes = live_bytes, .live_count = 1, .samples = 1};
    struct lh_snapshot snapshot = {.time_unix_ms = (SITE_EPOCH_SECONDS + seconds) * LH_SECOND_MS,
                                   .age_ms = seconds * LH_SECOND_MS,
                                   .sample_bytes = 512 * LH_KIB,
                                   .rows = lh_arena_copy(test_arena(), &row, sizeof row),
                                   .row_count = 1};
    return lh_arena_copy(test_arena(), &snapshot, sizeof snapshot);
}

void report_add_snapshot(Lh__Report *report, uint64_t key, const struct lh_snapshot *base,
                         const struct lh_snapshot *snapshot)
{
    struct lh_bytes body;
    assert_ok(lh_delta_encode(test_arena(), base, snapshot, &body));
    Lh__SnapshotReport *added = new_message(&lh__snapshot_report__descriptor);
    added->process = key;
    added->body = lh_pb_of_bytes(body);
    assert_true(LH_PB_ADD(test_arena(), report, snapshots, added));
}

void report_add_sample(Lh__Report *report, uint64_t key, int64_t time_unix_ms,
                       const struct lh_sample *sample)
{
    struct lh_bytes body;
    assert_ok(lh_sample_pack(test_arena(), sample, &body));
    Lh__CounterReport *counters = lh_pb_new(test_arena(), &lh__counter_report__descriptor);
    assert_true(counters && LH_PB_ADD(test_arena(), report, counters, counters));
    counters->has_process = key != 0;
    counters->process = key;
    counters->time_unix_ms = time_unix_ms;
    counters->body = lh_pb_of_bytes(body);
}

void report_add_size(Lh__Report *report, uint64_t key, int64_t time_unix_ms, int64_t private_bytes)
{
    struct lh_sample sample = {0};
    lh_sample_add(&sample, LH_COUNTER_PRIVATE, private_bytes);
    report_add_sample(report, key, time_unix_ms, &sample);
}
