#include "server/formats/fleet_builder.h"

#include "base/calendar.h"
#include "base/hash.h"
#include "base/text.h"

enum { MOST_STACKS = 1 << 22 };

/// False if there is no memory. NULL stays NULL.
static bool own_text(struct lh_arena *arena, const char **text)
{
    if (!*text)
        return true;
    *text = lh_arena_strdup(arena, *text);
    return *text != NULL;
}

uint64_t hash_stack(const struct lh_stack *stack)
{
    uint64_t hash = stack->truncated;
    for (size_t i = 0; i < stack->depth; i++) {
        const struct lh_frame *frame = &stack->frames[i];
        hash = lh_hash_text(lh_hash_text(hash, frame->function), frame->file);
        hash = lh_hash_text(lh_hash_text(hash, frame->module), frame->module_id);
        hash = lh_hash_add(lh_hash_add(hash, frame->offset), frame->function_start);
        hash =
            lh_hash_add(hash, (uint64_t)frame->line << 2 | frame->has_offset << 1 | frame->inlined);
    }
    return hash;
}

static bool frames_are_equal(const struct lh_frame *a, const struct lh_frame *b)
{
    return lh_text_equal(a->function, b->function) && lh_text_equal(a->file, b->file) &&
           lh_text_equal(a->module, b->module) && lh_text_equal(a->module_id, b->module_id) &&
           a->offset == b->offset && a->function_start == b->function_start && a->line == b->line &&
           a->has_offset == b->has_offset && a->inlined == b->inlined;
}

static bool stacks_are_equal(const struct lh_stack *a, const struct lh_stack *b)
{
    bool are_equal = a->depth == b->depth && a->truncated == b->truncated;
    for (size_t i = 0; are_equal && i < a->depth; i++)
        are_equal = frames_are_equal(&a->frames[i], &b->frames[i]);
    return are_equal;
}

struct lh_error *fleet_builder_add_stack(struct fleet_builder *builder,
                                         const struct lh_stack *stack, uint64_t *id)
{
    struct lh_fleet *fleet = builder->fleet;
    const struct lh_stack *known;
    for (*id = hash_stack(stack); (known = lh_map_get(&fleet->stacks, *id)); ++*id)
        if (stacks_are_equal(known, stack))
            return NULL;
    if (fleet->stacks.count >= MOST_STACKS)
        return lh_error_new(LH_LIMIT, "the files have more distinct stacks than the limit of %s",
                            lh_format_count(MOST_STACKS).text);
    struct lh_arena *arena = &fleet->arena;
    struct lh_stack *copy = LH_NEW(arena, struct lh_stack, 1);
    struct lh_frame *frames = LH_NEW(arena, struct lh_frame, stack->depth);
    LH_TRY_ALLOC(copy && frames);
    for (size_t i = 0; i < stack->depth; i++) {
        frames[i] = stack->frames[i];
        LH_TRY_ALLOC(own_text(arena, &frames[i].function) && own_text(arena, &frames[i].file) &&
                     own_text(arena, &frames[i].module) && own_text(arena, &frames[i].module_id));
    }
    *copy = (struct lh_stack){frames, stack->depth, stack->truncated};
    return lh_map_put(&fleet->stacks, *id, copy) ? NULL : lh_error_no_memory();
}

/// Without a pid, the service and the version are all that can tell a node's processes apart.
static uint64_t hash_identity(const struct lh_history *process)
{
    uint64_t hash = lh_hash_text(lh_hash_text(0, process->node), process->boot);
    hash = lh_hash_add(lh_hash_add(hash, process->pid), process->started_unix_ms);
    hash = lh_hash_add(hash, process->observed_since_unix_ms);
    hash = lh_hash_text(hash, process->first_instance);
    return process->pid ? hash
                        : lh_hash_text(lh_hash_text(hash, process->service), process->version);
}

struct lh_error *fleet_builder_init(struct fleet_builder *builder, struct lh_fleet *fleet)
{
    *builder = (struct fleet_builder){.fleet = fleet};
    for (size_t i = 0; i < fleet->processes.count; i++) {
        struct lh_map_entry *entry =
            lh_map_insert(&builder->process_numbers, hash_identity(&fleet->processes.items[i]));
        LH_TRY_ALLOC(entry);
        entry->number = i;
    }
    for (size_t i = 0; i < fleet->nodes.count; i++) {
        struct lh_map_entry *entry =
            lh_map_insert(&builder->node_numbers, lh_hash_text(0, fleet->nodes.items[i].name));
        LH_TRY_ALLOC(entry);
        entry->number = i + 1;
    }
    return NULL;
}

void fleet_builder_deinit(struct fleet_builder *builder)
{
    lh_map_deinit(&builder->process_numbers);
    lh_map_deinit(&builder->node_numbers);
    lh_map_deinit(&builder->latest_times);
    lh_map_deinit(&builder->snapshot_numbers);
}

size_t fleet_builder_process_number(const struct fleet_builder *builder,
                                    const struct lh_history *process)
{
    const struct lh_map_entry *entry =
        lh_map_find(&builder->process_numbers, hash_identity(process));
    return entry ? entry->number : builder->fleet->processes.count;
}

static struct lh_error *find_or_add_process(struct fleet_builder *builder,
                                            const struct lh_history *given, size_t *number)
{
    struct lh_fleet *fleet = builder->fleet;
    uint64_t identity = hash_identity(given);
    struct lh_map_entry *entry = lh_map_find(&builder->process_numbers, identity);
    if (!entry) {
        struct lh_history process = {
            .node = given->node,
            .boot = given->boot,
            .pid = given->pid,
            .started_unix_ms = given->started_unix_ms,
            .observed_since_unix_ms = given->observed_since_unix_ms,
            .first_instance = given->first_instance,
        };
        LH_TRY_ALLOC(own_text(&fleet->arena, &process.node) &&
                     own_text(&fleet->arena, &process.boot) &&
                     own_text(&fleet->arena, &process.first_instance));
        LH_TRY_ALLOC(entry = lh_map_insert(&builder->process_numbers, identity));
        entry->number = fleet->processes.count;
        LH_TRY_ALLOC(LH_PUSH(&fleet->arena, &fleet->processes, process));
    }
    *number = entry->number;
    return NULL;
}

/// Ages that count from the first snapshot are left out, as another file may bring an earlier one.
static uint64_t hash_moment(const struct fleet_builder *builder, size_t process_number,
                            const struct lh_snapshot *snapshot)
{
    uint64_t hash = lh_hash_add(lh_hash_add(process_number, 0), snapshot->time_unix_ms);
    if (builder->fleet->processes.items[process_number].observed_since_unix_ms)
        hash = lh_hash_add(hash, snapshot->age_ms);
    return lh_hash_add(hash, snapshot->final);
}

static struct lh_error *index_snapshot(struct fleet_builder *builder, size_t process_number,
                                       size_t snapshot_number)
{
    const struct lh_snapshot *snapshot =
        &builder->fleet->processes.items[process_number].snapshots.items[snapshot_number];
    struct lh_map_entry *moment =
        lh_map_insert(&builder->snapshot_numbers, hash_moment(builder, process_number, snapshot));
    struct lh_map_entry *latest = lh_map_insert(&builder->latest_times, process_number);
    LH_TRY_ALLOC(moment && latest);
    moment->number = snapshot_number;
    latest->number = LH_MAX(latest->number, (uint64_t)snapshot->time_unix_ms);
    return NULL;
}

static bool cohorts_are_equal(struct lh_cohort a, struct lh_cohort b)
{
    return a.bytes == b.bytes && a.samples == b.samples;
}

static bool rows_are_equal(const struct lh_row *a, const struct lh_row *b)
{
    bool are_equal = lh_row_compare(a, b) == 0 && a->live_bytes == b->live_bytes &&
                     a->live_count == b->live_count && a->samples == b->samples &&
                     cohorts_are_equal(a->inherited, b->inherited) &&
                     a->cohort_count == b->cohort_count;
    for (size_t i = 0; are_equal && i < a->cohort_count; i++)
        are_equal = cohorts_are_equal(a->cohorts[i], b->cohorts[i]);
    return are_equal;
}

static struct lh_error *check_repeat(const struct lh_snapshot *known,
                                     const struct lh_snapshot *given)
{
    bool are_equal = known->row_count == given->row_count;
    for (size_t i = 0; are_equal && i < known->row_count; i++)
        are_equal = rows_are_equal(&known->rows[i], &given->rows[i]);
    if (are_equal)
        return NULL;
    return lh_error_new(LH_MALFORMED,
                        "this process already has a different snapshot at the time %s; "
                        "if they are two processes, give each its own node or pid",
                        lh_format_rfc3339(given->time_unix_ms).text);
}

static bool update_text(struct lh_arena *arena, const char **text, const char *given,
                        bool is_latest)
{
    if (!given || (*text && !is_latest) || lh_text_equal(*text, given))
        return true;
    *text = given;
    return own_text(arena, text);
}

static struct lh_error *add_counters(struct lh_arena *arena, const struct lh_counters *given,
                                     struct lh_counters *counters)
{
    for (size_t i = 0; i < given->series.count; i++)
        LH_TRY(lh_counters_merge(arena, counters, &given->series.items[i]));
    return NULL;
}

struct lh_error *fleet_builder_add_node(struct fleet_builder *builder,
                                        const struct lh_node_history *given)
{
    struct lh_fleet *fleet = builder->fleet;
    struct lh_map_entry *entry =
        lh_map_insert(&builder->node_numbers, lh_hash_text(0, given->name));
    LH_TRY_ALLOC(entry);
    if (!entry->number) {
        struct lh_node_history node = {.name = given->name};
        LH_TRY_ALLOC(own_text(&fleet->arena, &node.name) &&
                     LH_PUSH(&fleet->arena, &fleet->nodes, node));
        entry->number = fleet->nodes.count;
    }
    return add_counters(&fleet->arena, &given->counters,
                        &fleet->nodes.items[entry->number - 1].counters);
}

/// Where snapshots disagree about their process the latest is right, whatever their order.
static struct lh_error *update_process(struct lh_arena *arena, struct lh_history *process,
                                       const struct lh_history *given, bool is_latest)
{
    LH_TRY_ALLOC(update_text(arena, &process->service, given->service, is_latest) &&
                 update_text(arena, &process->version, given->version, is_latest));
    if (given->label_count && (is_latest || !process->label_count)) {
        LH_TRY_ALLOC(process->labels = LH_NEW(arena, char *, given->label_count));
        process->label_count = given->label_count;
        for (size_t i = 0; i < given->label_count; i++)
            LH_TRY_ALLOC(process->labels[i] = lh_arena_strdup(arena, given->labels[i]));
    }
    process->counts_frees |= given->counts_frees;
    process->ended |= given->ended;
    process->end_is_reported |= given->end_is_reported;
    return add_counters(arena, &given->counters, &process->counters);
}

struct lh_error *fleet_builder_add_counters(struct fleet_builder *builder,
                                            const struct lh_history *process)
{
    size_t number = 0;
    LH_TRY(find_or_add_process(builder, process, &number));
    struct lh_history *history = &builder->fleet->processes.items[number];
    LH_TRY(update_process(&builder->fleet->arena, history, process, true));
    lh_counters_order(&history->counters);
    return NULL;
}

struct lh_error *fleet_builder_add_snapshot(struct fleet_builder *builder,
                                            const struct lh_history *process,
                                            const struct lh_snapshot *snapshot)
{
    struct lh_arena *arena = &builder->fleet->arena;
    size_t number = 0;
    LH_TRY(find_or_add_process(builder, process, &number));
    struct lh_history *history = &builder->fleet->processes.items[number];
    if (!lh_map_find(&builder->latest_times, number))
        for (size_t i = 0; i < history->snapshots.count; i++)
            LH_TRY(index_snapshot(builder, number, i));

    const struct lh_map_entry *latest = lh_map_find(&builder->latest_times, number);
    LH_TRY(update_process(arena, history, process,
                          !latest || (uint64_t)snapshot->time_unix_ms >= latest->number));
    const struct lh_map_entry *repeat =
        lh_map_find(&builder->snapshot_numbers, hash_moment(builder, number, snapshot));
    // The bound matters only if two hashes collide.
    if (repeat && repeat->number < history->snapshots.count)
        return check_repeat(&history->snapshots.items[repeat->number], snapshot);
    struct lh_snapshot copy;
    LH_TRY(lh_snapshot_copy(arena, snapshot, &copy));
    LH_TRY_ALLOC(LH_PUSH(arena, &history->snapshots, copy));
    return index_snapshot(builder, number, history->snapshots.count - 1);
}

static int oldest_snapshot_first(const void *left, const void *right)
{
    const struct lh_snapshot *a = left, *b = right;
    if (a->age_ms != b->age_ms)
        return LH_COMPARE(a->age_ms, b->age_ms);
    return a->final != b->final ? LH_COMPARE(a->final, b->final)
                                : LH_COMPARE(a->time_unix_ms, b->time_unix_ms);
}

static void order_snapshots(struct lh_snapshot *snapshots, size_t count)
{
    int64_t first_unix_ms = INT64_MAX;
    bool lacks_ages = false;
    for (size_t i = 0; i < count; i++) {
        first_unix_ms = LH_MIN(first_unix_ms, snapshots[i].time_unix_ms);
        lacks_ages |= snapshots[i].age_ms == AGE_UNKNOWN;
    }
    for (size_t i = 0; lacks_ages && i < count; i++)
        snapshots[i].age_ms = snapshots[i].time_unix_ms - first_unix_ms;
    lh_sort(snapshots, count, sizeof *snapshots, oldest_snapshot_first);
    // Ages must rise strictly, but a final snapshot may share its time with the one before.
    for (size_t i = 1; i < count; i++)
        snapshots[i].age_ms = LH_MAX(snapshots[i].age_ms, snapshots[i - 1].age_ms + 1);
}

void fleet_builder_finish(struct fleet_builder *builder)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&builder->latest_times, &cursor));) {
        struct lh_history *process = &builder->fleet->processes.items[entry->key];
        order_snapshots(process->snapshots.items, process->snapshots.count);
        lh_counters_order(&process->counters);
    }
    for (size_t i = 0; i < builder->fleet->nodes.count; i++)
        lh_counters_order(&builder->fleet->nodes.items[i].counters);
}
