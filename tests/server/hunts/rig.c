#include "tests/server/hunts/rig.h"

#include "base/text.h"

static void *new_message(struct lh_arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = lh_pb_new(arena, type);
    assert_non_null(message);
    return message;
}

struct rig *rig_create(size_t node_count)
{
    struct rig *rig = calloc(1, sizeof *rig);
    assert_non_null(rig);
    rig->now_unix_ms = 20000 * LH_DAY_MS;
    rig->node_count = node_count;
    rig->counters_span_ms = LH_DAY_MS;
    rig->findings = "";
    for (size_t i = 0; i < node_count; i++)
        rig->nodes[i].name = test_text("n%02zu", i);
    return rig;
}

void rig_destroy(struct rig *rig)
{
    for (size_t i = 0; i < RIG_MOST_HUNTS; i++)
        lh_arena_deinit(&rig->hunts[i].arena);
    free(rig);
}

Lh__HuntStartQuery *rig_query(const char *service)
{
    Lh__HuntStartQuery *query = new_message(test_arena(), &lh__hunt_start_query__descriptor);
    query->select = new_message(test_arena(), &lh__selection__descriptor);
    query->select->service = (char *)service;
    return query;
}

static void save(struct rig_hunt *stored, const struct hunt *hunt)
{
    assert_false(hunt->lacks_memory);
    lh_arena_deinit(&stored->arena);
    assert_ok(lh_pb_pack(&stored->arena, &hunt->record->base, &stored->body));
}

Lh__HuntRecord *rig_record(const struct rig_hunt *hunt, struct lh_arena *arena)
{
    Lh__HuntRecord *record = NULL;
    assert_ok(lh_pb_unpack(arena, &lh__hunt_record__descriptor, hunt->body, (void *)&record));
    assert_non_null(record);
    return record;
}

struct rig_hunt *rig_start(struct rig *rig, const Lh__HuntStartQuery *query)
{
    for (struct rig_hunt *stored = rig->hunts; stored < rig->hunts + RIG_MOST_HUNTS; stored++) {
        if (stored->number)
            continue;
        stored->number = ++rig->hunts_started;
        stored->stopped_by = NULL;
        struct hunt hunt = {.arena = test_arena(), .now_unix_ms = rig->now_unix_ms};
        assert_ok(hunt_check_query(query));
        assert_ok(hunt_create(&hunt, query, test_text("%d", stored->number), "ann"));
        save(stored, &hunt);
        return stored;
    }
    return NULL;
}

static Lh__Process *show(struct lh_arena *arena, const struct model_node *node,
                         const struct model_process *process)
{
    Lh__Process *shown = new_message(arena, &lh__process__descriptor);
    shown->node = (char *)node->name;
    shown->pid = process->pid;
    shown->service = (char *)process->service;
    shown->started_unix_ms = process->started_unix_ms + node->skew_ms;
    shown->gap = process->has_probe ? LH__GAP__NO_GAP : LH__GAP__NO_PROBE;
    // The store hears of an end only from a node that is connected.
    if (process->ended_unix_ms && !node->is_away) {
        LH_PB_SET(shown, ended_unix_ms, process->ended_unix_ms + node->skew_ms);
        shown->exit_reason = (char *)process->exit_reason;
    }
    return shown;
}

static hunt_lives list_lives(const struct rig *rig, const struct hunt *hunt)
{
    hunt_lives lives = {0};
    const Lh__Hunt *shown = hunt->record->hunt;
    for (const struct model_node *node = rig->nodes; node < rig->nodes + rig->node_count; node++) {
        for (size_t i = 0; i < node->count; i++) {
            const struct model_process *process = &node->processes[i];
            if (!shown->service || lh_text_equal(process->service, shown->service))
                assert_true(
                    LH_PUSH(hunt->arena, &lives,
                            (struct hunt_life){process->id, show(hunt->arena, node, process)}));
        }
    }
    return lives;
}

static void add_to_triage(struct lh_arena *arena, const struct model_node *node,
                          const struct model_process *process, Lh__TriageReply *triage)
{
    Lh__ProcessTriage *told = new_message(arena, &lh__process_triage__descriptor);
    told->node = (char *)node->name;
    told->service = (char *)process->service;
    LH_PB_SET(told, pid, process->pid);
    told->bytes_per_hour = LH_MAX(process->bytes_per_hour, 0);
    if (process->bytes_per_hour)
        told->cause = process->bytes_per_hour > 0 ? LH__BYTES_BY_CAUSE__CAUSE__HEAP
                                                  : LH__BYTES_BY_CAUSE__CAUSE__UNKNOWN;
    triage->process_totals->growing += process->bytes_per_hour > 0;
    triage->process_totals->level += process->bytes_per_hour == 0;
    triage->process_totals->unknown += process->bytes_per_hour < 0;
    assert_true(LH_PB_ADD(arena, triage, processes, told));
}

static void answer_survey(const struct rig *rig, struct hunt *hunt)
{
    struct lh_arena *arena = hunt->arena;
    Lh__Selection select = hunt_selection(hunt->record->hunt);
    hunt_records hunts = {0};
    for (size_t i = 0; i < RIG_MOST_HUNTS; i++)
        if (rig->hunts[i].number)
            assert_true(LH_PUSH(arena, &hunts, rig_record(&rig->hunts[i], arena)));
    Lh__TriageReply *triage = new_message(arena, &lh__triage_reply__descriptor);
    triage->process_totals = new_message(arena, &lh__triage_totals__descriptor);
    triage->until_unix_ms = rig->counters_span_ms;
    struct hunt_survey survey = {.triage = triage, .hunts = &hunts};
    for (const struct model_node *node = rig->nodes; node < rig->nodes + rig->node_count; node++) {
        for (size_t i = 0; i < node->count; i++) {
            const struct model_process *process = &node->processes[i];
            if (process->ended_unix_ms || (select.has_pid && select.pid != process->pid) ||
                (select.service && !lh_text_equal(select.service, process->service)))
                continue;
            add_to_triage(arena, node, process, triage);
            struct hunt_candidate candidate = {process->id, show(arena, node, process),
                                               !node->is_away};
            if (select.service || select.has_pid)
                assert_true(LH_PUSH(arena, &survey.candidates, candidate));
        }
    }
    hunt_take_survey(hunt, &survey);
}

static Lh__Frame *new_frame(struct lh_arena *arena, const char *function)
{
    Lh__Frame *frame = new_message(arena, &lh__frame__descriptor);
    frame->function = (char *)function;
    return frame;
}

static void answer_judge(const struct rig *rig, struct hunt *hunt)
{
    Lh__LeaksReply *leaks = new_message(hunt->arena, &lh__leaks_reply__descriptor);
    for (const char *letter = rig->findings; *letter; letter++) {
        Lh__Finding *finding = new_message(hunt->arena, &lh__finding__descriptor);
        finding->id = hunt_text(hunt, "%c%d", *letter, (int)leaks->findings_total++);
        finding->verdict = *letter == 'L' ? LH__VERDICT__LEAK : LH__VERDICT__SUSPECT;
        finding->fleet_bytes_per_hour = *letter == 'L' ? 2000 : *letter == 'S' ? 3000 : 1000;
        if (*letter == 'M') {
            finding->verdict = LH__VERDICT__LEAK;
            finding->kind = LH__KIND__MANAGED;
            assert_true(LH_PB_ADD(hunt->arena, finding, frames, new_frame(hunt->arena, RIG_TYPE)));
        }
        LH_PB_SET(finding, share_of_growth, 0.5);
        assert_true(LH_PB_ADD(hunt->arena, leaks, findings, finding));
    }
    hunt_take_verdict(hunt, leaks);
}

static void flush_node(struct rig *rig, size_t index)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    if (rig->late[index].command)
        model_obey(&rig->nodes[index], rig->late[index].command, rig->late[index].hunt,
                   rig->now_unix_ms, &scratch);
    rig->late[index].command = NULL;
}

void rig_flush(struct rig *rig)
{
    for (size_t i = 0; i < rig->node_count; i++)
        flush_node(rig, i);
}

/// A hunt's order ends with the hunt, and never thins a rate that is in force or would return.
static void check_raise(const struct rig *rig, const struct hunt *hunt,
                        const struct model_node *node, const Lh__AttachCommand *attach)
{
    assert_true(attach->sampling->has_for_ms && attach->match->has_pid);
    assert_in_range(rig->now_unix_ms + attach->sampling->for_ms - hunt->record->hunt->until_unix_ms,
                    0, LH_MINUTE_MS);
    for (size_t i = 0; i < node->count; i++) {
        struct model_order own = model_in_force(node->processes[i].unhunted, rig->now_unix_ms);
        if (node->processes[i].pid != attach->match->pid)
            continue;
        assert_true(!own.sample_bytes || own.sample_bytes > attach->sampling->sample_bytes);
        assert_true(!own.then_sample_bytes ||
                    own.then_sample_bytes > attach->sampling->sample_bytes);
    }
}

static Lh__CommandResult *inspect(const struct rig *rig, struct lh_arena *arena,
                                  const Lh__Command *command)
{
    Lh__CommandResult *result = new_message(arena, &lh__command_result__descriptor);
    if (command->body_case == LH__COMMAND__BODY_TYPES) {
        Lh__SnapshotTaken *taken = new_message(arena, &lh__snapshot_taken__descriptor);
        taken->pause_us = rig->pause_us;
        assert_true(LH_PB_ADD(arena, result, taken, taken));
        return result;
    }
    result->allocations = new_message(arena, &lh__allocations__descriptor);
    Lh__TypeAllocations *type = new_message(arena, &lh__type_allocations__descriptor);
    Lh__Allocator *allocator = new_message(arena, &lh__allocator__descriptor);
    type->type = RIG_TYPE;
    type->allocated_bytes = allocator->allocated_bytes = LH_MIB;
    if (rig->allocator)
        assert_true(LH_PB_ADD(arena, allocator, frames, new_frame(arena, rig->allocator)) &&
                    LH_PB_ADD(arena, type, allocators, allocator) &&
                    LH_PB_ADD(arena, result->allocations, types, type));
    return result;
}

static void send_errand(struct rig *rig, struct hunt *hunt, int number, enum rig_fault fault,
                        struct errand *errand)
{
    size_t index = strtoul(errand->node + 1, NULL, 10);
    struct model_node *node = &rig->nodes[index];
    bool changes = errand->command->body_case == LH__COMMAND__BODY_ATTACH ||
                   errand->command->body_case == LH__COMMAND__BODY_DETACH;
    errand->failure = "its agent is not connected";
    if (node->is_away || fault == RIG_COMMAND_LOST)
        return;
    if (hunt_is_managed(hunt->record->hunt) && fault != RIG_ANSWER_LOST) {
        errand->failure = NULL;
        errand->refusal = node->refuses ? "set 'allow-heap-graph = yes'" : NULL;
        errand->result = inspect(rig, hunt->arena, errand->command);
    }
    if (hunt_is_managed(hunt->record->hunt))
        return;
    if (changes)
        flush_node(rig, index);
    if (number)
        check_raise(rig, hunt, node, errand->command->attach);
    if (changes && fault == RIG_COMMAND_LATE) {
        struct lh_bytes packed;
        assert_ok(lh_pb_pack(hunt->arena, &errand->command->base, &packed));
        assert_ok(lh_pb_unpack(test_arena(), &lh__command__descriptor, packed,
                               (void *)&rig->late[index].command));
        rig->late[index].hunt = number;
        return;
    }
    Lh__CommandResult *result =
        model_obey(node, errand->command, number, rig->now_unix_ms, hunt->arena);
    if (fault == RIG_ANSWER_LOST)
        return;
    errand->failure = NULL;
    errand->processes = result->processes;
    errand->process_count = result->n_processes;
}

static bool is_changing(const Lh__HuntTarget *target)
{
    return target->shown->state == TARGET_STATE(CHANGING);
}

static void check_plan(const struct hunt *hunt, const struct hunt_action *action)
{
    const Lh__HuntRecord *record = hunt->record;
    assert_in_range(hunt_count_nodes(record, is_changing), 0, HUNT_NODES_AT_ONCE);
    assert_in_range(hunt_count_nodes(record, target_is_live), 0, record->hunt->nodes_wanted);
    assert_in_range(record->n_progress, 0, HUNT_MOST_PROGRESS);
    if (action->deed == HUNT_RAISE) {
        assert_false(record->hunt->has_ending);
        assert_in_range(action->errands.count, 1, HUNT_NODES_AT_ONCE);
    }
    if (action->deed == HUNT_GRAPH)
        assert_in_range(action->errands.count, 1, LH_MAX(record->hunt->nodes_total / 3, 1));
    if (action->deed == HUNT_WAIT)
        assert_in_range(action->due_unix_ms - hunt->now_unix_ms, 1, LH_MINUTE_MS);
    if (action->deed == HUNT_REST)
        assert_int_equal(record->hunt->state, HUNT_STATE(ENDED));
}

struct hunt_action rig_turn(struct rig *rig, struct rig_hunt *stored)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct hunt hunt = {&arena, rig_record(stored, &arena), rig->now_unix_ms, false};
    struct hunt_news news = {stored->stopped_by, list_lives(rig, &hunt)};
    struct hunt_action action = hunt_plan(&hunt, &news);
    struct hunt_action told = {.deed = action.deed, .due_unix_ms = action.due_unix_ms};
    check_plan(&hunt, &action);
    save(stored, &hunt);
    if (action.deed == HUNT_REST)
        stored->number = 0;
    if (action.deed == HUNT_REST || action.deed == HUNT_WAIT)
        return told;
    enum rig_fault fault = rig->fault;
    rig->fault = RIG_NO_FAULT;
    if (fault == RIG_KILLED_BEFORE_ACTING)
        return told;
    for (size_t i = 0; i < action.errands.count; i++)
        send_errand(rig, &hunt, action.deed == HUNT_RAISE ? stored->number : 0, fault,
                    &action.errands.items[i]);
    if (fault == RIG_KILLED_AFTER_ACTING)
        return told;
    if (action.errands.count)
        hunt_take_answers(&hunt, &action);
    else if (fault == RIG_COMMAND_LOST)
        hunt_take_failure(&hunt, &action, "the disk is full");
    else
        (action.deed == HUNT_SURVEY ? answer_survey : answer_judge)(rig, &hunt);
    save(stored, &hunt);
    return told;
}

void rig_run(struct rig *rig, struct rig_hunt *hunt, int64_t duration_ms)
{
    int64_t end_unix_ms = rig->now_unix_ms + duration_ms;
    for (int in_a_row = 0; hunt->number;) {
        struct hunt_action action = rig_turn(rig, hunt);
        assert_in_range(in_a_row++, 0, 1000);
        if (action.deed != HUNT_WAIT)
            continue;
        if (rig->now_unix_ms == end_unix_ms)
            return;
        rig->now_unix_ms = LH_MIN(action.due_unix_ms, end_unix_ms);
        in_a_row = 0;
    }
}

static void check_is_back(const struct rig *rig, const struct model_process *process)
{
    struct model_order has = model_in_force(process->order, rig->now_unix_ms + LH_SECOND_MS);
    struct model_order due = model_in_force(process->unhunted, rig->now_unix_ms + LH_SECOND_MS);
    // Once a child's inherited order has run out, nothing shows whose it was.
    if (process->is_child && process->order.hunt && !has.hunt && due.deadline_unix_ms)
        due = (struct model_order){.sample_bytes = due.then_sample_bytes};
    if (has.hunt || has.sample_bytes != due.sample_bytes ||
        has.then_sample_bytes != due.then_sample_bytes ||
        llabs(has.deadline_unix_ms - due.deadline_unix_ms) > LH_MINUTE_MS)
        fail_msg("pid %d has %d until %+d s from hunt %d, and not %d until %+d s",
                 (int)process->pid, (int)has.sample_bytes,
                 (int)((has.deadline_unix_ms - rig->now_unix_ms) / 1000), process->order.hunt,
                 (int)due.sample_bytes, (int)((due.deadline_unix_ms - rig->now_unix_ms) / 1000));
}

void rig_check_all_is_back(const struct rig *rig)
{
    for (const struct model_node *node = rig->nodes; node < rig->nodes + rig->node_count; node++) {
        for (size_t i = 0; i < node->count; i++) {
            const struct model_process *process = &node->processes[i];
            bool is_hunted = false;
            for (size_t j = 0; j < RIG_MOST_HUNTS; j++)
                is_hunted |= process->order.hunt && process->order.hunt == rig->hunts[j].number;
            if (!is_hunted && !process->ended_unix_ms)
                check_is_back(rig, process);
        }
    }
}
