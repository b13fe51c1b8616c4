// Weeks of hunts that overlap, on fleets where everything goes wrong at random. The rig checks each
// turn, and each hunt that comes to rest must have left no trace.
#include "tests/server/hunts/rig.h"

enum { NODES = 8, WEEKS = 2 };

static const char *const services[] = {"shop", "search"};
static const int64_t rates[] = {0, 4 << 10, 512 << 10, 2 << 20};
static const char *const ends[] = {"exit", "exit", "killed by SIGTERM", "OOM kill",
                                   "killed by SIGSEGV"};
static const char *const verdicts[] = {"", "", "", "s", "L", "LL"};

static unsigned seed;
static int endings[HUNT_ENDING(NO_PROCESS) + 1], states[TARGET_STATE(SKIPPED) + 1], children;

static int64_t below(int64_t bound)
{
    return rand_r(&seed) % bound;
}

#define ANY(array) ((array)[below(LH_COUNT(array))])

static void start_process(struct rig *rig, struct model_node *node, const char *service)
{
    struct model_process *process =
        model_start(node, service, (below(4) - 1) * 1000000, rig->now_unix_ms);
    if (process && below(3) == 0)
        model_set_rate(process, ANY(rates), 0);
}

static void start_hunt(struct rig *rig)
{
    Lh__HuntStartQuery *query = rig_query(below(4) ? ANY(services) : NULL);
    LH_PB_SET(query, nodes, 1 + below(NODES));
    LH_PB_SET(query, for_ms, (1 + below(8)) * LH_HOUR_MS);
    LH_PB_SET(query, every_ms, 20 * LH_MINUTE_MS);
    rig_start(rig, query);
}

static void disturb_process(struct rig *rig, struct model_node *node)
{
    struct model_process *process = &node->processes[below((int64_t)node->count)];
    if (process->ended_unix_ms)
        return;
    int64_t now_unix_ms = rig->now_unix_ms;
    // A server that comes late cannot tell a person's detach from its own order running out, and
    // then brings back the earlier deadline.
    bool is_ambiguous = process->order.hunt && process->unhunted.deadline_unix_ms;
    int64_t rate = ANY(rates), choice = below(8);
    if (choice == 0) {
        model_end(process, ANY(ends), now_unix_ms);
        if (!process->is_child)
            start_process(rig, node, process->service);
    } else if (choice == 1 && !process->is_child) {
        model_fork(node, process, now_unix_ms);
    } else if (choice == 2 && process->is_child) {
        model_end(process, "exit", now_unix_ms);
    } else if (choice == 3 && !is_ambiguous) {
        model_set_rate(process, rate, rate ? now_unix_ms + (1 + below(24)) * LH_HOUR_MS : 0);
    } else if (choice == 4 && !is_ambiguous && below(2)) {
        model_set_rate(process, rate, 0);
    }
}

static void disturb(struct rig *rig)
{
    struct model_node *node = &rig->nodes[below(NODES)];
    if (node->is_away || below(30) == 0)
        node->is_away = below(3) != 0;
    disturb_process(rig, node);
    if (below(20) == 0)
        start_hunt(rig);
    if (below(40) == 0)
        rig->hunts[below(RIG_MOST_HUNTS)].stopped_by = "bob";
    if (below(20) == 0)
        rig->findings = ANY(verdicts);
}

static void count_outcomes(const struct rig_hunt *hunt)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const Lh__HuntRecord *record = rig_record(hunt, &arena);
    endings[record->hunt->ending]++;
    assert_int_equal(record->hunt->processes_to_put_back, 0);
    FOR_TARGETS (target, record) {
        states[target->shown->state]++;
        children += target->shown->role == TARGET_ROLE(CHILD);
    }
}

static void catch_up(struct rig *rig, struct rig_hunt *hunt, bool with_faults)
{
    for (int turns = 0; hunt->number; turns++) {
        assert_in_range(turns, 0, 300);
        rig->fault = with_faults && !below(5) ? (enum rig_fault)below(RIG_FAULTS) : RIG_NO_FAULT;
        struct hunt_action action = rig_turn(rig, hunt);
        if (action.deed == HUNT_REST) {
            count_outcomes(hunt);
            rig_flush(rig);
            rig_check_all_is_back(rig);
        }
        if (action.deed == HUNT_WAIT)
            return;
    }
}

static void live_for_weeks(void)
{
    struct rig *rig = rig_create(NODES);
    for (size_t i = 0; i < NODES; i++) {
        rig->nodes[i].refuses = below(8) == 0;
        rig->nodes[i].skew_ms = (below(41) - 20) * LH_SECOND_MS;
        for (int64_t j = 2 + below(3); j > 0; j--)
            start_process(rig, &rig->nodes[i], ANY(services));
    }
    for (int64_t end_ms = rig->now_unix_ms + WEEKS * 7 * LH_DAY_MS; rig->now_unix_ms < end_ms;) {
        for (size_t i = 0; i < RIG_MOST_HUNTS; i++)
            catch_up(rig, &rig->hunts[i], true);
        rig_flush(rig);
        // Now and then the server is down for hours.
        rig->now_unix_ms +=
            10 * LH_SECOND_MS + below(below(200) ? 10 * LH_MINUTE_MS : LH_DAY_MS / 2);
        disturb(rig);
    }
    for (size_t i = 0; i < NODES; i++)
        rig->nodes[i].is_away = false;
    for (int hour = 0; hour < 10; hour++, rig->now_unix_ms += LH_HOUR_MS)
        for (size_t i = 0; i < RIG_MOST_HUNTS; i++)
            catch_up(rig, &rig->hunts[i], false);
    for (size_t i = 0; i < RIG_MOST_HUNTS; i++)
        assert_int_equal(rig->hunts[i].number, 0);
    rig_check_all_is_back(rig);
    rig_destroy(rig);
}

TEST(whatever_goes_wrong_every_hunt_ends_and_leaves_no_trace)
{
    for (int round = 1; round <= test_rounds(2, 100); round++) {
        seed = (unsigned)round;
        live_for_weeks();
    }
    int hunts = 0;
    for (size_t i = 0; i < LH_COUNT(endings); i++)
        hunts += endings[i];
    print_message("%d hunts, %d halted; %d processes put back, %d taken over, %d children\n", hunts,
                  endings[HUNT_ENDING(HALTED)], states[TARGET_STATE(PUT_BACK)],
                  states[TARGET_STATE(TAKEN_OVER)], children);
    for (int ending = HUNT_ENDING(FIRM); ending <= HUNT_ENDING(HALTED); ending++)
        assert_true(endings[ending] > 0);
    assert_true(states[TARGET_STATE(PUT_BACK)] && states[TARGET_STATE(TAKEN_OVER)] &&
                states[TARGET_STATE(REFUSED)] && children);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_goes_wrong_every_hunt_ends_and_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
