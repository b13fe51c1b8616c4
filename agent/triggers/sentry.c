#include "agent/triggers/sentry.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"

enum {
    FASTEST_BYTES_PER_CPU_NS = 32, // beyond what a core can clear, even in huge pages
    LONGEST_UNREAD_MS =
        10 * LH_MINUTE_MS, // as the kernel may gather a sleeper's pages into huge ones
};

struct subject {
    uint64_t identity, service_hash;
    pid_t pid;
    uint32_t generation, roll;
    char *service; // NULL if it is known only from a saved state
    int64_t limit_bytes, private_bytes;
    int64_t read_boot_ms, read_cpu_ns, looked_boot_ms, looked_cpu_ns, due_boot_ms;
    bool is_readable;
    struct tripwire *wires;
    size_t wire_count;
};

struct rest {
    uint64_t trigger_id, service_hash;
    int64_t until_boot_ms;
};

static void subject_destroy(struct subject *subject)
{
    free(subject->service);
    free(subject->wires);
    free(subject);
}

void sentry_deinit(struct sentry *sentry)
{
    for (size_t i = 0; i < sentry->subjects.count; i++)
        subject_destroy(sentry->subjects.items[i]);
    free(sentry->subjects.items);
    free(sentry->rests.items);
    lh_map_deinit(&sentry->by_identity);
}

void sentry_set(struct sentry *sentry, Lh__Trigger *const *triggers, size_t count)
{
    sentry->triggers = triggers;
    sentry->trigger_count = count;
    sentry->generation++;
    sentry->is_unsaved = true;
}

static const Lh__Trigger *find_trigger(const struct sentry *sentry, uint64_t id)
{
    for (size_t i = 0; i < sentry->trigger_count; i++)
        if (sentry->triggers[i]->id == id)
            return sentry->triggers[i];
    return NULL;
}

static struct tripwire *find_wire(const struct subject *subject, uint64_t trigger_id)
{
    for (size_t i = 0; i < subject->wire_count; i++)
        if (subject->wires[i].trigger_id == trigger_id)
            return &subject->wires[i];
    return NULL;
}

static struct subject *subject_for(struct sentry *sentry, uint64_t identity)
{
    struct subject *subject = lh_map_get(&sentry->by_identity, identity);
    if (subject)
        return subject;
    subject = calloc(1, sizeof *subject);
    if (!subject || !LH_RESERVE(NULL, &sentry->subjects, 1) ||
        !lh_map_put(&sentry->by_identity, identity, subject)) {
        free(subject);
        return NULL;
    }
    subject->identity = identity;
    return sentry->subjects.items[sentry->subjects.count++] = subject;
}

static bool selects(const Lh__Trigger *trigger, const struct sentry_process *process)
{
    const Lh__Selection *select = trigger->select;
    return (!select->has_pid || select->pid == process->pid) &&
           (!select->service || lh_text_equal(select->service, process->service)) &&
           (!select->version || lh_text_equal(select->version, process->version));
}

static struct lh_error *rewire(const struct sentry *sentry, struct subject *subject,
                               const struct sentry_process *process, size_t count)
{
    if (!subject->service)
        LH_TRY_ALLOC(subject->service = strdup(process->service));
    struct tripwire *wires = calloc(count, sizeof *wires), *next = wires;
    LH_TRY_ALLOC(wires);
    for (size_t i = 0; i < sentry->trigger_count; i++) {
        const Lh__Trigger *trigger = sentry->triggers[i];
        if (!selects(trigger, process))
            continue;
        const struct tripwire *known = find_wire(subject, trigger->id);
        *next = known ? *known : (struct tripwire){.trigger_id = trigger->id};
        next++->trigger = trigger;
    }
    free(subject->wires);
    subject->wires = wires;
    subject->wire_count = count;
    subject->pid = process->pid;
    subject->service_hash = lh_hash_text(0, process->service);
    subject->generation = sentry->generation;
    return NULL;
}

struct lh_error *sentry_meet(struct sentry *sentry, const struct sentry_process *process)
{
    size_t count = 0;
    for (size_t i = 0; i < sentry->trigger_count; i++)
        count += selects(sentry->triggers[i], process);
    if (!count)
        return NULL;
    struct subject *subject = subject_for(sentry, process->identity);
    LH_TRY_ALLOC(subject);
    bool is_new = subject->generation != sentry->generation;
    if (is_new)
        LH_TRY(rewire(sentry, subject, process, count));
    if (is_new || subject->limit_bytes != process->limit_bytes) {
        subject->limit_bytes = process->limit_bytes;
        subject->is_readable = false;
        subject->due_boot_ms = 0;
    }
    subject->roll = sentry->roll + 1;
    return NULL;
}

void sentry_end_roll(struct sentry *sentry)
{
    sentry->roll++;
    size_t kept = 0;
    for (size_t i = 0; i < sentry->subjects.count; i++) {
        struct subject *subject = sentry->subjects.items[i];
        if (subject->roll == sentry->roll) {
            sentry->subjects.items[kept++] = subject;
            continue;
        }
        lh_map_remove(&sentry->by_identity, subject->identity);
        subject_destroy(subject);
    }
    sentry->subjects.count = kept;
}

static bool needs_reading(const struct subject *subject, int64_t cpu_ns, int64_t now_boot_ms)
{
    if (!subject->is_readable || cpu_ns < 0 || cpu_ns < subject->read_cpu_ns ||
        now_boot_ms - subject->read_boot_ms >= LONGEST_UNREAD_MS)
        return true;
    for (size_t i = 0; i < subject->wire_count; i++)
        if (cpu_ns - subject->read_cpu_ns >
            tripwire_slack_bytes(&subject->wires[i]) / FASTEST_BYTES_PER_CPU_NS)
            return true;
    return false;
}

/// Gives its growth in a second since it was last read.
static int64_t read_size(const struct sentry *sentry, struct subject *subject, int64_t cpu_ns,
                         int64_t now_boot_ms)
{
    int64_t bytes = sentry->senses.private_bytes(sentry->senses.context, subject->pid);
    int64_t rise = subject->is_readable && bytes >= 0 ? bytes - subject->private_bytes : 0;
    int64_t passed_ms = LH_MAX(now_boot_ms - subject->read_boot_ms, 1);
    subject->is_readable = bytes >= 0;
    subject->private_bytes = bytes;
    subject->read_boot_ms = now_boot_ms;
    subject->read_cpu_ns = cpu_ns;
    return rise * LH_SECOND_MS / passed_ms;
}

static void look_at(struct sentry *sentry, struct subject *subject, int64_t now_boot_ms)
{
    int64_t cpu_ns = sentry->senses.cpu_ns(sentry->senses.context, subject->pid);
    bool is_idle = cpu_ns >= 0 && cpu_ns == subject->looked_cpu_ns;
    subject->looked_cpu_ns = cpu_ns;
    subject->looked_boot_ms = now_boot_ms;
    int64_t bytes_per_second = needs_reading(subject, cpu_ns, now_boot_ms)
                                   ? read_size(sentry, subject, cpu_ns, now_boot_ms)
                                   : 0;
    int64_t wait_ms = TRIPWIRE_LONGEST_WAIT_MS;
    for (size_t i = 0; subject->is_readable && i < subject->wire_count; i++) {
        struct tripwire *wire = &subject->wires[i];
        bool was_spent = wire->is_spent;
        tripwire_note(wire, subject->private_bytes, subject->limit_bytes, now_boot_ms);
        sentry->is_unsaved |= was_spent != wire->is_spent;
        sentry->may_fire |= tripwire_is_tripped(wire);
        int64_t wanted_ms = tripwire_wait_ms(wire, bytes_per_second, is_idle);
        wait_ms = LH_MIN(wait_ms, wanted_ms);
    }
    subject->due_boot_ms = (now_boot_ms / wait_ms + 1) * wait_ms;
    sentry->due_boot_ms = LH_MIN(sentry->due_boot_ms, subject->due_boot_ms);
}

void sentry_look(struct sentry *sentry, int64_t now_boot_ms)
{
    sentry->due_boot_ms = INT64_MAX;
    for (size_t i = 0; i < sentry->subjects.count; i++) {
        struct subject *subject = sentry->subjects.items[i];
        if (subject->due_boot_ms <= now_boot_ms)
            look_at(sentry, subject, now_boot_ms);
        sentry->due_boot_ms = LH_MIN(sentry->due_boot_ms, subject->due_boot_ms);
    }
}

static void end_rests(struct sentry *sentry, int64_t now_boot_ms)
{
    size_t kept = 0;
    for (size_t i = 0; i < sentry->rests.count; i++) {
        struct rest rest = sentry->rests.items[i];
        if (rest.until_boot_ms > now_boot_ms && find_trigger(sentry, rest.trigger_id))
            sentry->rests.items[kept++] = rest;
    }
    sentry->rests.count = kept;
}

static bool is_resting(const struct sentry *sentry, uint64_t trigger_id, uint64_t service_hash)
{
    size_t count = 0;
    for (size_t i = 0; i < sentry->rests.count; i++) {
        const struct rest *rest = &sentry->rests.items[i];
        if (rest->trigger_id == trigger_id &&
            (rest->service_hash == service_hash || ++count == SENTRY_MOST_RESTS))
            return true;
    }
    return false;
}

static void describe(const struct subject *subject, const struct tripwire *wire,
                     Lh__FiringReport *firing)
{
    firing->service = subject->service;
    firing->pid = subject->pid;
    firing->private_bytes = subject->private_bytes;
    firing->threshold_bytes = wire->threshold_bytes;
    if (wire->trigger->condition == LH__TRIGGER__CONDITION__JUMP)
        LH_PB_SET(firing, rise_bytes, wire->measure_bytes);
    if (wire->trigger->has_percent_of_limit)
        LH_PB_SET(firing, limit_bytes, subject->limit_bytes);
}

/// Looks at all of the service, so that those which cross together fire together.
static bool fire_for_service(struct sentry *sentry, struct rest rest, struct sentry_time now,
                             Lh__FiringReport *firing)
{
    lh__firing_report__init(firing);
    firing->trigger_id = rest.trigger_id;
    firing->time_unix_ms = now.unix_ms;
    int64_t furthest_bytes = -1;
    for (size_t i = 0; i < sentry->subjects.count; i++) {
        struct subject *subject = sentry->subjects.items[i];
        struct tripwire *wire =
            subject->service_hash == rest.service_hash ? find_wire(subject, rest.trigger_id) : NULL;
        if (wire && subject->looked_boot_ms != now.boot_ms)
            look_at(sentry, subject, now.boot_ms);
        if (!wire || !subject->is_readable || !tripwire_is_tripped(wire))
            continue;
        wire->is_spent = true;
        firing->processes++;
        if (wire->measure_bytes - wire->threshold_bytes > furthest_bytes) {
            furthest_bytes = wire->measure_bytes - wire->threshold_bytes;
            describe(subject, wire, firing);
        }
    }
    if (!firing->processes)
        return false;
    sentry->rests.items[sentry->rests.count++] = rest;
    sentry->is_unsaved = true;
    return true;
}

bool sentry_fire(struct sentry *sentry, struct sentry_time now, Lh__FiringReport *firing)
{
    if (!sentry->may_fire || !LH_RESERVE(NULL, &sentry->rests, 1))
        return sentry->may_fire = false;
    end_rests(sentry, now.boot_ms);
    for (size_t i = 0; i < sentry->subjects.count; i++) {
        const struct subject *subject = sentry->subjects.items[i];
        for (size_t j = 0; subject->is_readable && j < subject->wire_count; j++) {
            const struct tripwire *wire = &subject->wires[j];
            struct rest rest = {wire->trigger_id, subject->service_hash,
                                now.boot_ms + wire->trigger->cooldown_ms};
            if (tripwire_is_tripped(wire) &&
                !is_resting(sentry, rest.trigger_id, rest.service_hash) &&
                fire_for_service(sentry, rest, now, firing))
                return true;
        }
    }
    return sentry->may_fire = false;
}

struct lh_error *sentry_save(struct sentry *sentry, struct sentry_time now, struct lh_arena *arena,
                             Lh__TriggerState *state)
{
    end_rests(sentry, now.boot_ms);
    for (size_t i = 0; i < sentry->rests.count; i++) {
        const struct rest *rest = &sentry->rests.items[i];
        Lh__TriggerState__Rest *saved = lh_pb_new(arena, &lh__trigger_state__rest__descriptor);
        LH_TRY_ALLOC(saved && LH_PB_ADD(arena, state, rests, saved));
        saved->trigger_id = rest->trigger_id;
        saved->service_hash = rest->service_hash;
        saved->until_unix_ms = now.unix_ms + (rest->until_boot_ms - now.boot_ms);
    }
    for (size_t i = 0; i < sentry->subjects.count; i++) {
        const struct subject *subject = sentry->subjects.items[i];
        for (size_t j = 0; j < subject->wire_count; j++) {
            if (!subject->wires[j].is_spent)
                continue;
            Lh__TriggerState__Spent *saved =
                lh_pb_new(arena, &lh__trigger_state__spent__descriptor);
            LH_TRY_ALLOC(saved && LH_PB_ADD(arena, state, spent, saved));
            saved->trigger_id = subject->wires[j].trigger_id;
            saved->identity = subject->identity;
        }
    }
    sentry->is_unsaved = false;
    return NULL;
}

static struct lh_error *restore_spent(struct sentry *sentry, const Lh__TriggerState__Spent *saved)
{
    struct subject *subject = subject_for(sentry, saved->identity);
    LH_TRY_ALLOC(subject);
    if (find_wire(subject, saved->trigger_id))
        return NULL;
    struct tripwire *wires = reallocarray(subject->wires, subject->wire_count + 1, sizeof *wires);
    LH_TRY_ALLOC(wires);
    subject->wires = wires;
    wires[subject->wire_count++] =
        (struct tripwire){.trigger_id = saved->trigger_id, .is_spent = true};
    return NULL;
}

struct lh_error *sentry_restore(struct sentry *sentry, struct sentry_time now,
                                const Lh__TriggerState *state)
{
    for (size_t i = 0; i < state->n_rests; i++) {
        const Lh__TriggerState__Rest *saved = state->rests[i];
        const Lh__Trigger *trigger = find_trigger(sentry, saved->trigger_id);
        if (!trigger || saved->until_unix_ms <= now.unix_ms ||
            is_resting(sentry, saved->trigger_id, saved->service_hash))
            continue;
        // The wall clock may have been set back since.
        int64_t left_ms = LH_MIN(saved->until_unix_ms - now.unix_ms, trigger->cooldown_ms);
        struct rest rest = {saved->trigger_id, saved->service_hash, now.boot_ms + left_ms};
        LH_TRY_ALLOC(LH_PUSH(NULL, &sentry->rests, rest));
    }
    for (size_t i = 0; i < state->n_spent; i++)
        if (find_trigger(sentry, state->spent[i]->trigger_id))
            LH_TRY(restore_spent(sentry, state->spent[i]));
    sentry->is_unsaved = false;
    return NULL;
}
