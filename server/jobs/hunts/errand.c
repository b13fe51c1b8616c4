#include "server/jobs/hunts/errand.h"

/// The service is always named, so that a pid which another program has taken is left alone.
static Lh__ProcessMatch *new_match(struct hunt *hunt, const Lh__HuntTarget *target)
{
    Lh__ProcessMatch *match = hunt_new(hunt, &lh__process_match__descriptor);
    if (match) {
        match->service = hunt->record->hunt->service;
        if (target)
            LH_PB_SET(match, pid, target->shown->pid);
    }
    return match;
}

static void push(struct hunt *hunt, struct hunt_action *action, enum hunt_deed deed,
                 struct errand errand)
{
    action->deed = deed;
    hunt->lacks_memory |= !LH_PUSH(hunt->arena, &action->errands, errand);
}

bool errand_goes_to(const struct hunt_action *action, const char *node)
{
    for (size_t i = 0; i < action->errands.count; i++)
        if (strcmp(action->errands.items[i].node, node) == 0)
            return true;
    return false;
}

void errand_add(struct hunt *hunt, struct hunt_action *action, enum hunt_deed deed,
                const char *node, Lh__HuntTarget *target)
{
    if (!target && errand_goes_to(action, node))
        return;
    Lh__Command *command = hunt_new(hunt, &lh__command__descriptor);
    if (!command)
        return;
    if (deed == HUNT_SNAPSHOT) {
        const Lh__Hunt *shown = hunt->record->hunt;
        command->body_case = LH__COMMAND__BODY_SNAPSHOT;
        if (!(command->snapshot = hunt_new(hunt, &lh__snapshot_command__descriptor)))
            return;
        command->snapshot->service = shown->service;
        command->snapshot->version = shown->select->version;
        command->snapshot->has_pid = shown->select->has_pid;
        command->snapshot->pid = shown->select->pid;
    } else {
        command->body_case = LH__COMMAND__BODY_FIND;
        command->find = new_match(hunt, target);
    }
    push(hunt, action, deed, (struct errand){.node = node, .target = target, .command = command});
}

void errand_add_order(struct hunt *hunt, struct hunt_action *action, enum hunt_deed deed,
                      Lh__HuntTarget *target, int64_t sample_bytes, int64_t for_ms)
{
    Lh__Command *command = hunt_new(hunt, &lh__command__descriptor);
    Lh__AttachCommand *attach = hunt_new(hunt, &lh__attach_command__descriptor);
    Lh__Sampling *sampling = hunt_new(hunt, &lh__sampling__descriptor);
    if (!command || !attach || !sampling)
        return;
    if (sample_bytes) {
        LH_PB_SET(sampling, sample_bytes, sample_bytes);
        sampling->has_for_ms = for_ms != 0;
        sampling->for_ms = for_ms;
        attach->match = new_match(hunt, target);
        attach->sampling = sampling;
        command->body_case = LH__COMMAND__BODY_ATTACH;
        command->attach = attach;
    } else {
        command->body_case = LH__COMMAND__BODY_DETACH;
        command->detach = new_match(hunt, target);
    }
    push(hunt, action, deed,
         (struct errand){.node = target->shown->node, .target = target, .command = command});
}

void errand_add_graph(struct hunt *hunt, struct hunt_action *action, Lh__HuntTarget *target)
{
    Lh__Command *command = hunt_new(hunt, &lh__command__descriptor);
    if (!command || !(command->types = hunt_new(hunt, &lh__types_command__descriptor)))
        return;
    command->body_case = LH__COMMAND__BODY_TYPES;
    command->types->match = new_match(hunt, target);
    command->types->max_pause_ms = hunt->record->hunt->max_pause_ms;
    push(hunt, action, HUNT_GRAPH,
         (struct errand){.node = target->shown->node, .target = target, .command = command});
}

void errand_add_recording(struct hunt *hunt, struct hunt_action *action, Lh__HuntTarget *target,
                          int64_t for_ms)
{
    Lh__Command *command = hunt_new(hunt, &lh__command__descriptor);
    if (!command || !(command->allocations = hunt_new(hunt, &lh__allocations_command__descriptor)))
        return;
    command->body_case = LH__COMMAND__BODY_ALLOCATIONS;
    command->allocations->pid = target->shown->pid;
    command->allocations->service = hunt->record->hunt->service;
    command->allocations->for_ms = for_ms;
    push(hunt, action, HUNT_RECORD,
         (struct errand){.node = target->shown->node, .target = target, .command = command});
}

Lh__ProcessOutcome *errand_outcome(const struct errand *errand, int64_t pid)
{
    for (size_t i = 0; i < errand->process_count; i++)
        if (errand->processes[i]->pid == pid)
            return errand->processes[i];
    return NULL;
}
