#include "server/hub/gate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "proto/audit.h"
#include "proto/endpoint.h"
#include "server/hub/allowance.h"

enum {
    MOST_CONNECTIONS_PER_NAME = 128,
    REPORT_BYTES_PER_SECOND = 32 * LH_MIB,
    AGENT_BURST_MS = LH_MINUTE_MS,
    FAILED_JOINS_PER_MINUTE = 60,
    RENEWALS_PER_MINUTE = 60,
};

// The first AGENT_RATES are those that hold an agent back.
enum rate { REPORTS, BYTES, STACKS, PROCESSES, QUERIES, FAILED_JOINS, RENEWALS, REPEATS, NOTES };
enum { AGENT_RATES = PROCESSES + 1, RATES = NOTES + 1 };

static const char *const agent_rate_words[AGENT_RATES] = {
    "reports a second (the server's max-report-rate)", "bytes a second",
    "new stacks a second (the server's max-stack-rate)",
    "processes a second (the server's max-process-rate)"};

struct gate {
    struct revocations *revocations;
    gate_resume_fn *resume;
    uint64_t seed, swept_edition;
    struct handshakes handshakes;
    struct allowance rates[RATES];
    LIST_HEAD(, visit) known; // those with a certificate
    struct lh_map connections_per_name;
    size_t held_count;
    int64_t first_end_unix_ms; // no known visit's certificate ends before it
    refusal_list refusals;
};

static struct allowance rate_of(double per_second, int64_t burst_ms)
{
    return (struct allowance){.per_second = per_second, .burst_ms = burst_ms};
}

struct lh_error *gate_create(struct gate_limits limits, struct revocations *revocations,
                             gate_resume_fn *resume, struct gate **gate)
{
    LH_TRY_ALLOC(*gate = malloc(sizeof **gate));
    **gate = (struct gate){
        .revocations = revocations,
        .resume = resume,
        .seed = lh_random(),
        .first_end_unix_ms = INT64_MAX,
        .rates = {[REPORTS] = {.burst_ms = AGENT_BURST_MS},
                  [BYTES] = rate_of(REPORT_BYTES_PER_SECOND, AGENT_BURST_MS),
                  [STACKS] = {.burst_ms = AGENT_BURST_MS},
                  [PROCESSES] = {.burst_ms = AGENT_BURST_MS},
                  [QUERIES] = {.burst_ms = QUERY_BURST_MS},
                  [FAILED_JOINS] = allowance_per_minute(FAILED_JOINS_PER_MINUTE),
                  [RENEWALS] = allowance_per_minute(RENEWALS_PER_MINUTE),
                  [REPEATS] = allowance_per_minute(1),
                  [NOTES] = rate_of(NOTES_PER_SECOND, QUERY_BURST_MS)},
    };
    handshakes_init(&(*gate)->handshakes, (size_t)limits.handshakes);
    gate_set_limits(*gate, limits);
    return NULL;
}

void gate_set_limits(struct gate *gate, struct gate_limits limits)
{
    gate->rates[REPORTS].per_second = (double)limits.report_rate;
    gate->rates[STACKS].per_second = (double)limits.stack_rate;
    gate->rates[PROCESSES].per_second = (double)limits.process_rate;
    gate->rates[QUERIES].per_second = (double)limits.query_rate;
    gate->handshakes.most = (size_t)limits.handshakes;
}

void gate_destroy(struct gate *gate)
{
    if (!gate)
        return;
    for (size_t i = 0; i < RATES; i++)
        allowance_deinit(&gate->rates[i]);
    handshakes_deinit(&gate->handshakes);
    lh_map_deinit(&gate->connections_per_name);
    free(gate->refusals.items);
    free(gate);
}

/// False for a repeat, or one of a flood.
static bool note(struct gate *gate, const struct visit *visit, const char *action, const char *why)
{
    int64_t now_ms = lh_now_boot_ms();
    uint64_t key = lh_hash_text(lh_hash_add(visit->name_key, visit->handshake.source), why);
    if (allowance_wait_ms(&gate->rates[REPEATS], key, now_ms) ||
        !allowance_take(&gate->rates[NOTES], 0, now_ms))
        return false;
    allowance_spend(&gate->rates[REPEATS], key, 1, now_ms);
    struct refusal refusal = {
        .time_unix_ms = lh_now_unix_ms(), .caller = visit->caller, .action = action};
    snprintf(refusal.why, sizeof refusal.why, "%s", why);
    if (gate->refusals.count < MOST_NOTES_WAITING && !LH_PUSH(NULL, &gate->refusals, refusal))
        lh_log(LH_LOG_ERROR, "no memory to note a refusal");
    return true;
}

refusal_list gate_take_refusals(struct gate *gate)
{
    refusal_list taken = gate->refusals;
    gate->refusals = (refusal_list){0};
    return taken;
}

/// A TLS alert needs no handshake, so saying no costs nothing.
static void turn_away(struct gate *gate, const struct visit *visit, int fd)
{
    static const uint8_t fatal_internal_error[] = {21, 3, 3, 0, 2, 2, 80};
    static const char why[] = "its address has too many unfinished handshakes (half of the "
                              "server's max-handshakes)";
    send(fd, fatal_internal_error, sizeof fatal_internal_error, MSG_NOSIGNAL);
    close(fd);
    if (note(gate, visit, AUDIT_CONNECT, why))
        lh_log(LH_LOG_WARNING, "turned %s away: %s", visit->caller.address, why);
}

bool gate_admit(struct gate *gate, struct visit *visit, int fd)
{
    struct sockaddr_storage address = {0};
    getpeername(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    snprintf(visit->caller.address, sizeof visit->caller.address, "%.*s",
             (int)sizeof visit->caller.address - 1,
             lh_endpoint_of_socket((struct sockaddr *)&address).host);
    visit->action = AUDIT_CONNECT;
    visit->handshake.source = handshake_source(&address);
    struct handshake *ousted;
    if (!handshakes_add(&gate->handshakes, &visit->handshake, &ousted)) {
        turn_away(gate, visit, fd);
        return false;
    }
    if (ousted)
        lh_link_refuse(LH_CONTAINER_OF(ousted, struct visit, handshake)->link,
                       lh_error_new(LH_LIMIT,
                                    "it was the oldest of %zu unfinished handshakes (the server's "
                                    "max-handshakes)",
                                    gate->handshakes.most));
    return true;
}

static struct lh_error *check_not_revoked(struct gate *gate, struct visit *visit)
{
    uint64_t edition = revocations_edition(gate->revocations);
    if (edition == visit->edition)
        return NULL;
    const struct caller *caller = &visit->caller;
    int64_t void_until_unix_ms = revocations_void_until(gate->revocations, &caller->identity);
    if (void_until_unix_ms && caller->term.joined_unix_ms <= void_until_unix_ms)
        return revocation_error(&caller->identity);
    visit->edition = edition;
    return NULL;
}

/// TLS counts in whole seconds, and takes a certificate throughout its last one.
static int64_t end_unix_ms(const struct visit *visit)
{
    return visit->caller.term.expires_unix_ms + LH_SECOND_MS;
}

static struct lh_error *check_standing(struct gate *gate, struct visit *visit, int64_t now_unix_ms)
{
    LH_TRY(check_not_revoked(gate, visit));
    if (now_unix_ms <= end_unix_ms(visit))
        return NULL;
    // Whoever has renewed meanwhile is back at once.
    return lh_error_new(LH_UNAVAILABLE,
                        "the certificate that this connection began with has expired");
}

struct lh_error *gate_identify(struct gate *gate, struct visit *visit,
                               const struct lh_identity *who, struct lh_term term)
{
    if (who->role == LH_ROLE_NONE)
        return NULL;
    visit->caller.identity = *who;
    visit->caller.term = term;
    visit->name_key = lh_hash_text(lh_hash_add(gate->seed, who->role), who->name);
    LH_TRY(check_not_revoked(gate, visit));
    struct lh_map_entry *connections = lh_map_insert(&gate->connections_per_name, visit->name_key);
    LH_TRY_ALLOC(connections);
    if (connections->number >= MOST_CONNECTIONS_PER_NAME)
        return lh_error_new(LH_LIMIT, "%s has %d connections already; end some", who->name,
                            MOST_CONNECTIONS_PER_NAME);
    connections->number++;
    visit->is_known = true;
    LIST_INSERT_HEAD(&gate->known, visit, among_known);
    gate->first_end_unix_ms = LH_MIN(gate->first_end_unix_ms, end_unix_ms(visit));
    handshakes_remove(&gate->handshakes, &visit->handshake);
    return NULL;
}

/// AGENT_RATES if it is within them all.
static size_t overdrawn_rate(const struct gate *gate, const struct visit *visit, int64_t now_ms)
{
    size_t rate = 0;
    while (rate < AGENT_RATES && !allowance_wait_ms(&gate->rates[rate], visit->name_key, now_ms))
        rate++;
    return rate;
}

static void hold_if_overdrawn(struct gate *gate, struct visit *visit, int64_t now_ms)
{
    size_t rate = overdrawn_rate(gate, visit, now_ms);
    if (rate == AGENT_RATES || visit->is_held)
        return;
    visit->is_held = true;
    gate->held_count++;
    char why[sizeof gate->refusals.items->why];
    snprintf(why, sizeof why, "it is held to %s %s; the rest waits on the node",
             lh_format_count((int64_t)gate->rates[rate].per_second).text, agent_rate_words[rate]);
    if (note(gate, visit, AUDIT_REPORT, why))
        lh_log(LH_LOG_WARNING, "%s sends too fast: %s", visit->caller.identity.name, why);
}

static void count_report(struct gate *gate, struct visit *visit, const struct lh_message *message)
{
    const Lh__Report *report = message->envelope->report;
    const size_t amounts[AGENT_RATES] = {[REPORTS] = 1,
                                         [BYTES] = message->frame_bytes,
                                         [STACKS] = report->stacks ? report->stacks->n_stacks : 0,
                                         [PROCESSES] = report->n_processes};
    int64_t now_ms = lh_now_boot_ms();
    for (size_t rate = 0; rate < AGENT_RATES; rate++)
        allowance_spend(&gate->rates[rate], visit->name_key, amounts[rate], now_ms);
    hold_if_overdrawn(gate, visit, now_ms);
}

static struct lh_error *hear_newcomer(struct gate *gate, struct visit *visit,
                                      const Lh__Envelope *envelope)
{
    if (envelope->body_case != LH__ENVELOPE__BODY_ENROL)
        return NULL;
    if (allowance_wait_ms(&gate->rates[FAILED_JOINS], visit->handshake.source, lh_now_boot_ms()))
        return lh_error_new(LH_LIMIT,
                            "more than %d attempts a minute to join have failed from this address; "
                            "the token is not used up, so try again shortly",
                            FAILED_JOINS_PER_MINUTE);
    visit->action = AUDIT_JOIN;
    return NULL;
}

struct lh_error *gate_hear(struct gate *gate, struct visit *visit, const struct lh_message *message)
{
    if (!visit->is_known)
        return hear_newcomer(gate, visit, message->envelope);
    LH_TRY(check_standing(gate, visit, lh_now_unix_ms()));
    Lh__Envelope__BodyCase body = message->envelope->body_case;
    if (body == LH__ENVELOPE__BODY_REPORT)
        count_report(gate, visit, message);
    // At a hello too, so that connecting anew pays off no debt.
    if (body == LH__ENVELOPE__BODY_HELLO)
        hold_if_overdrawn(gate, visit, lh_now_boot_ms());
    if (body != LH__ENVELOPE__BODY_RENEW)
        return NULL;
    visit->action = AUDIT_RENEW;
    if (allowance_take(&gate->rates[RENEWALS], visit->name_key, lh_now_boot_ms()))
        return NULL;
    return lh_error_new(LH_LIMIT, "a name may renew %d times a minute", RENEWALS_PER_MINUTE);
}

void gate_count_result(struct gate *gate, struct visit *visit, size_t frame_bytes)
{
    allowance_spend(&gate->rates[BYTES], visit->name_key, frame_bytes, lh_now_boot_ms());
    hold_if_overdrawn(gate, visit, lh_now_boot_ms());
}

struct lh_error *gate_count_query(struct gate *gate, const struct visit *visit)
{
    if (allowance_take(&gate->rates[QUERIES], visit->name_key, lh_now_boot_ms()))
        return NULL;
    struct lh_error *err = lh_error_new(
        LH_LIMIT,
        "%s is over the limit of %.0f queries a second (the server's max-query-rate); nothing was "
        "done, so ask again in a moment",
        visit->caller.identity.name, gate->rates[QUERIES].per_second);
    note(gate, visit, AUDIT_QUERY, err->message);
    return err;
}

struct lh_error *gate_refuse_duplicate(struct visit *visit)
{
    visit->action = AUDIT_DUPLICATE;
    return lh_error_new(LH_DISPLACED,
                        "another running agent is connected as %s; if this machine is a clone, "
                        "join it with a new token and a --name of its own",
                        visit->caller.identity.name);
}

bool gate_leave(struct gate *gate, struct visit *visit, const struct lh_error *why)
{
    handshakes_remove(&gate->handshakes, &visit->handshake);
    gate->held_count -= visit->is_held;
    if (visit->is_known) {
        LIST_REMOVE(visit, among_known);
        if (!--lh_map_find(&gate->connections_per_name, visit->name_key)->number)
            lh_map_remove(&gate->connections_per_name, visit->name_key);
    }
    if (!why || why->code == LH_UNAVAILABLE)
        return true;
    if (strcmp(visit->action, AUDIT_JOIN) == 0)
        allowance_spend(&gate->rates[FAILED_JOINS], visit->handshake.source, 1, lh_now_boot_ms());
    return note(gate, visit, visit->action, why->message);
}

void gate_tick(struct gate *gate)
{
    uint64_t edition = revocations_edition(gate->revocations);
    int64_t now_ms = lh_now_boot_ms(), now_unix_ms = lh_now_unix_ms();
    if (edition == gate->swept_edition && !gate->held_count &&
        now_unix_ms <= gate->first_end_unix_ms)
        return;
    gate->swept_edition = edition;
    gate->first_end_unix_ms = INT64_MAX;
    for (struct visit *visit = LIST_FIRST(&gate->known); visit;
         visit = LIST_NEXT(visit, among_known)) {
        gate->first_end_unix_ms = LH_MIN(gate->first_end_unix_ms, end_unix_ms(visit));
        struct lh_error *err = check_standing(gate, visit, now_unix_ms);
        if (err) {
            lh_link_refuse(visit->link, err);
        } else if (visit->is_held && overdrawn_rate(gate, visit, now_ms) == AGENT_RATES) {
            visit->is_held = false;
            gate->held_count--;
            gate->resume(visit);
        }
    }
}
