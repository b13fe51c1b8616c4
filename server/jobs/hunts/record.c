#include "server/jobs/hunts/record.h"

#include "base/text.h"

enum { MOST_DOUBLINGS = 6 };

static LH_PRINTF(2, 0) char *format_text(struct hunt *hunt, const char *format, va_list arguments)
{
    char *text = lh_arena_vprintf(hunt->arena, format, arguments);
    hunt->lacks_memory |= !text;
    return text ? text : "";
}

char *hunt_text(struct hunt *hunt, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(hunt, format, arguments);
    va_end(arguments);
    return text;
}

void *hunt_new(struct hunt *hunt, const ProtobufCMessageDescriptor *type)
{
    void *message = lh_pb_new(hunt->arena, type);
    hunt->lacks_memory |= !message;
    return message;
}

void *hunt_append(struct hunt *hunt, void *items, size_t *count, void *item)
{
    void **longer = LH_NEW(hunt->arena, void *, *count + 1);
    if (!longer || !item) {
        hunt->lacks_memory = true;
        return items;
    }
    if (*count)
        memcpy((void *)longer, items, *count * sizeof item);
    longer[(*count)++] = item;
    return (void *)longer;
}

void hunt_remove(void *items, size_t *count, size_t index)
{
    char *gap = (char *)items + index * sizeof(void *);
    memmove(gap, gap + sizeof(void *), (--*count - index) * sizeof(void *));
}

static void add_line(struct hunt *hunt, const char *node, char *text, bool is_problem)
{
    Lh__HuntRecord *record = hunt->record;
    Lh__HuntProgress *line = hunt_new(hunt, &lh__hunt_progress__descriptor);
    if (!line)
        return;
    line->number = record->n_progress ? record->progress[record->n_progress - 1]->number + 1 : 1;
    line->time_unix_ms = hunt->now_unix_ms;
    line->node = node ? hunt_text(hunt, "%s", node) : NULL;
    line->text = text;
    line->is_problem = is_problem;
    if (record->n_progress < HUNT_MOST_PROGRESS) {
        HUNT_ADD(hunt, record, progress, line);
        return;
    }
    hunt_remove((void *)record->progress, &record->n_progress, 0);
    record->progress[record->n_progress++] = line;
}

void hunt_log(struct hunt *hunt, const char *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(hunt, node, format_text(hunt, format, arguments), false);
    va_end(arguments);
}

void hunt_warn(struct hunt *hunt, const char *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(hunt, node, format_text(hunt, format, arguments), true);
    va_end(arguments);
}

static size_t find_missing(const Lh__HuntRecord *record, const char *node)
{
    size_t index = 0;
    while (index < record->n_missing && !lh_text_equal(record->missing[index]->node, node))
        index++;
    return index;
}

bool hunt_is_missing(const struct hunt *hunt, const char *node)
{
    return find_missing(hunt->record, node) < hunt->record->n_missing;
}

void hunt_note_missing(struct hunt *hunt, const char *node, const char *reason)
{
    Lh__HuntRecord *record = hunt->record;
    size_t index = find_missing(record, node);
    if (index < record->n_missing && !reason) {
        hunt_remove((void *)record->missing, &record->n_missing, index);
        hunt_log(hunt, node, "Is back.");
    }
    if (index < record->n_missing || !reason || record->n_missing == HUNT_MOST_MISSING)
        return;
    Lh__NodeFailure *failure = hunt_new(hunt, &lh__node_failure__descriptor);
    if (!failure)
        return;
    failure->node = hunt_text(hunt, "%s", node);
    failure->reason = hunt_text(hunt, "%s", reason);
    HUNT_ADD(hunt, record, missing, failure);
    hunt_warn(hunt, node, "Missing: %s.", reason);
}

void hunt_begin_ending(struct hunt *hunt, Lh__Hunt__Ending ending, char *why)
{
    Lh__HuntRecord *record = hunt->record;
    if (record->hunt->has_ending)
        return;
    record->hunt->state = HUNT_STATE(ENDING);
    LH_PB_SET(record->hunt, ending, ending);
    LH_PB_SET(record, ending_since_unix_ms, hunt->now_unix_ms);
    record->why_ended = why;
    add_line(hunt, NULL, why, ending == HUNT_ENDING(HALTED) || ending == HUNT_ENDING(NO_PROCESS));
    hunt_release_targets(hunt);
}

void hunt_release_targets(struct hunt *hunt)
{
    FOR_TARGETS (target, hunt->record) {
        Lh__HuntProcess *shown = target->shown;
        target->looked_unix_ms = target->due_unix_ms = target->failures = 0;
        if (shown->state == TARGET_STATE(CHOSEN))
            shown->state = TARGET_STATE(SKIPPED);
        else if (shown->state == TARGET_STATE(CHANGING) || shown->state == TARGET_STATE(SAMPLING))
            shown->state = TARGET_STATE(PUTTING_BACK);
    }
}

Lh__HuntTarget *hunt_add_target(struct hunt *hunt, const char *node, int64_t pid)
{
    if (hunt->record->n_targets >= HUNT_MOST_TARGETS)
        return NULL;
    Lh__HuntTarget *target = hunt_new(hunt, &lh__hunt_target__descriptor);
    if (!target || !(target->shown = hunt_new(hunt, &lh__hunt_process__descriptor)))
        return NULL;
    target->shown->node = hunt_text(hunt, "%s", node);
    target->shown->pid = pid;
    HUNT_ADD(hunt, hunt->record, targets, target);
    return target;
}

void hunt_give_up(struct hunt *hunt, Lh__HuntTarget *target, Lh__HuntProcess__State state,
                  const char *reason)
{
    target->shown->state = state;
    target->shown->reason = hunt_text(hunt, "%s", reason);
    target->due_unix_ms = 0;
    hunt->record->wants_survey = true;
    if (state != TARGET_STATE(MISSING))
        hunt->record->next_survey_unix_ms = 0;
}

void hunt_retry_later(const struct hunt *hunt, Lh__HuntTarget *target)
{
    int64_t wait_ms = LH_SECOND_MS << LH_MIN(target->failures, MOST_DOUBLINGS);
    target->failures++;
    target->looked_unix_ms = 0;
    target->due_unix_ms = hunt->now_unix_ms + LH_MIN(wait_ms, LH_MINUTE_MS);
}

bool target_is_on(const Lh__HuntTarget *target, const char *node)
{
    return strcmp(target->shown->node, node) == 0;
}

bool target_is_watched(const Lh__HuntTarget *target)
{
    return target->shown->state == TARGET_STATE(SAMPLING) ||
           target->shown->state == TARGET_STATE(UNCHANGED) ||
           target->shown->state == TARGET_STATE(WATCHED);
}

bool target_is_live(const Lh__HuntTarget *target)
{
    return target_is_watched(target) || target->shown->state == TARGET_STATE(CHOSEN) ||
           target->shown->state == TARGET_STATE(CHANGING);
}

bool hunt_holds(const Lh__HuntRecord *record, const char *node, const char *service)
{
    if (!lh_text_equal(record->hunt->service, service))
        return false;
    FOR_TARGETS (target, record)
        if (target_is_on(target, node) &&
            (target->needs_sweep || (target_is_live(target) && !record->hunt->has_ending)))
            return true;
    return false;
}

int64_t hunt_count_nodes(const Lh__HuntRecord *record, bool (*test)(const Lh__HuntTarget *))
{
    int64_t count = 0;
    for (size_t i = 0; i < record->n_targets; i++) {
        bool is_first = test(record->targets[i]);
        for (size_t j = i; is_first && j-- > 0;)
            is_first = !test(record->targets[j]) ||
                       !target_is_on(record->targets[j], record->targets[i]->shown->node);
        count += is_first;
    }
    return count;
}
