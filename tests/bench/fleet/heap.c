#include "tests/bench/fleet/heap.h"

#include <math.h>
#include <stdlib.h>

#include "agent/probe/ledger.h"
#include "agent/segment.h"
#include "base/clock.h"
#include "proto/size_class.h"
#include "tests/bench/fleet/dice.h"

enum { SAMPLE_BYTES = 512 * LH_KIB, MOST_USUAL_SAMPLES = 400, CHANGING_ONE_IN = 20 };

#define PLACEHOLDER_UNIX_MS INT64_C(1700000000000)

enum habit { LEAKS, STAYS, CHURNS, VISITS };

struct block {
    int64_t born_ms, bytes;
};

struct site {
    enum habit habit;
    bool has_mixed_sizes;
    int64_t block_bytes;
    size_t usual_samples;
    int64_t changed_at_ms;
    LH_VECTOR(struct block) blocks; // those that were sampled
    struct lh_row row;
    struct lh_cohort cohorts[LH_MAX_COHORTS];
};

struct heap {
    struct heap_plan plan;
    uint64_t dice;
    int64_t age_ms;
    struct lh_arena arena, snapshot_arena;
    struct lh_snapshot snapshot; // it has no rows before the first take
    struct site *sites;          // in the order of rows
    size_t site_count, row_count;
};

static struct lh_error *add_block(struct heap *heap, struct site *site, int64_t born_ms)
{
    int64_t bytes = site->block_bytes;
    if (site->has_mixed_sizes)
        bytes += (int64_t)dice_roll(&heap->dice, (uint64_t)bytes);
    LH_TRY_ALLOC(LH_PUSH(&heap->arena, &site->blocks, (struct block){LH_MAX(born_ms, 0), bytes}));
    return NULL;
}

static void free_block(struct heap *heap, struct site *site)
{
    size_t victim = dice_roll(&heap->dice, site->blocks.count);
    site->blocks.items[victim] = site->blocks.items[--site->blocks.count];
    site->row.freed_samples++;
}

static void add_up(struct site *site, int64_t cohort_seconds)
{
    struct lh_row *row = &site->row;
    memset(site->cohorts, 0, sizeof site->cohorts);
    row->cohorts = site->cohorts;
    row->cohort_count = LH_MAX_COHORTS;
    row->samples = (int64_t)site->blocks.count;
    row->live_bytes = 0;
    double count = 0;
    for (size_t i = 0; i < site->blocks.count; i++) {
        const struct block *block = &site->blocks.items[i];
        double stands_for = -1 / expm1(-(double)block->bytes / SAMPLE_BYTES);
        int64_t bytes = llround(stands_for * (double)block->bytes);
        struct lh_cohort *cohort = &site->cohorts[block->born_ms / LH_SECOND_MS / cohort_seconds];
        cohort->bytes += bytes;
        cohort->samples++;
        row->live_bytes += bytes;
        count += stands_for;
    }
    row->live_count = llround(count);
    lh_row_trim_cohorts(row);
}

/// What a stack allocates is the program's doing, so it is the same in every process.
static struct site plan_site(const struct program *program, size_t index)
{
    uint64_t dice = program->ids[index];
    size_t visitors = 2 * (program->stack_count / (CHANGING_ONE_IN + 1));
    struct site site = {.habit = !index              ? LEAKS
                                 : index <= visitors ? VISITS
                                 : index % 2         ? STAYS
                                                     : CHURNS,
                        .has_mixed_sizes = dice_roll(&dice, 10) < 3,
                        .block_bytes = (int64_t)exp2(4 + 12 * dice_fraction(&dice)),
                        .usual_samples = (size_t)fmin(1 / dice_fraction(&dice), MOST_USUAL_SAMPLES),
                        .changed_at_ms = -1,
                        .row.stack = program->ids[index]};
    site.row.size_class = lh_size_class_of((uint64_t)site.block_bytes);
    if (site.habit == VISITS)
        site.usual_samples = index % 2;
    return site;
}

static int64_t leak_gap_ms(struct heap *heap)
{
    double mean_ms = (double)LH_HOUR_MS * SAMPLE_BYTES / (double)heap->plan.leak_bytes_per_hour;
    return 1 + (int64_t)(-log(dice_fraction(&heap->dice)) * mean_ms);
}

static struct lh_error *leak_since(struct heap *heap, struct site *site, int64_t since_ms)
{
    if (heap->plan.leak_bytes_per_hour)
        for (int64_t at = since_ms; (at += leak_gap_ms(heap)) <= heap->age_ms;)
            LH_TRY(add_block(heap, site, at));
    return NULL;
}

/// Gives the site the past that it would have had by the heap's first age.
static struct lh_error *populate(struct heap *heap, struct site *site)
{
    enum { INTERVALS_A_REPLACEMENT = 15 };
    if (site->habit == LEAKS) {
        LH_TRY(add_block(heap, site, 0));
        return leak_since(heap, site, 0);
    }
    int64_t replacement_ms = INTERVALS_A_REPLACEMENT * heap->plan.interval_ms;
    double life_ms = (double)site->usual_samples * (double)replacement_ms;
    for (size_t i = 0; i < site->usual_samples; i++) {
        int64_t lived_ms = (int64_t)(-log(dice_fraction(&heap->dice)) * life_ms);
        LH_TRY(add_block(heap, site, site->habit == STAYS ? 0 : heap->age_ms - lived_ms));
    }
    if (site->habit != STAYS)
        site->row.freed_samples = heap->age_ms / replacement_ms;
    return NULL;
}

static int compare_sites(const void *left, const void *right)
{
    return lh_row_compare(&((const struct site *)left)->row, &((const struct site *)right)->row);
}

static struct lh_error *start(struct heap *heap)
{
    LH_TRY_ALLOC(heap->sites = LH_NEW(&heap->arena, struct site, heap->site_count));
    for (size_t i = 0; i < heap->site_count; i++) {
        heap->sites[i] = plan_site(heap->plan.program, i);
        LH_TRY(populate(heap, &heap->sites[i]));
        heap->row_count += heap->sites[i].blocks.count > 0;
    }
    lh_sort(heap->sites, heap->site_count, sizeof *heap->sites, compare_sites);
    return NULL;
}

struct lh_error *heap_create(const struct heap_plan *plan, struct heap **created)
{
    struct heap *heap = malloc(sizeof *heap);
    LH_TRY_ALLOC(heap);
    *heap = (struct heap){.plan = *plan,
                          .dice = lh_hash_add(plan->program->seed, plan->seed),
                          .age_ms = plan->first_age_ms,
                          .site_count = plan->program->stack_count};
    struct lh_error *err = start(heap);
    if (err)
        heap_destroy(heap);
    else
        *created = heap;
    return err;
}

void heap_destroy(struct heap *heap)
{
    if (!heap)
        return;
    lh_arena_deinit(&heap->arena);
    lh_arena_deinit(&heap->snapshot_arena);
    free(heap);
}

/// One that has not changed in this interval yet.
static struct site *pick(struct heap *heap, enum habit habit, bool is_empty)
{
    for (;;) {
        struct site *site = &heap->sites[dice_roll(&heap->dice, heap->site_count)];
        if (site->habit == habit && !site->blocks.count == is_empty &&
            site->changed_at_ms != heap->age_ms) {
            site->changed_at_ms = heap->age_ms;
            return site;
        }
    }
}

static int64_t moment_in_interval(struct heap *heap)
{
    return heap->age_ms - (int64_t)dice_roll(&heap->dice, (uint64_t)heap->plan.interval_ms);
}

/// It gains a sample, loses one or does both, and stays near its usual size.
static struct lh_error *churn(struct heap *heap, struct site *site)
{
    size_t count = site->blocks.count, least = LH_MAX(site->usual_samples - 1, 1);
    uint64_t roll = dice_roll(&heap->dice, 4);
    bool only_gains = roll == 0 && count <= site->usual_samples;
    bool only_loses = roll == 1 && count > least;
    if (!only_gains)
        free_block(heap, site);
    return only_loses ? NULL : add_block(heap, site, moment_in_interval(heap));
}

static struct lh_error *pass_interval(struct heap *heap)
{
    heap->age_ms += heap->plan.interval_ms;
    size_t changes = heap->row_count / CHANGING_ONE_IN, visits = changes / 20;
    for (size_t i = 0; i < heap->site_count; i++) {
        struct site *site = &heap->sites[i];
        size_t before = site->blocks.count;
        if (site->habit == LEAKS)
            LH_TRY(leak_since(heap, site, heap->age_ms - heap->plan.interval_ms));
        if (site->blocks.count != before) {
            site->changed_at_ms = heap->age_ms;
            changes -= changes > 0;
        }
    }
    for (size_t i = 0; i < visits; i++) {
        free_block(heap, pick(heap, VISITS, false));
        LH_TRY(add_block(heap, pick(heap, VISITS, true), moment_in_interval(heap)));
    }
    for (size_t i = 2 * visits; i < changes; i++)
        LH_TRY(churn(heap, pick(heap, CHURNS, false)));
    return NULL;
}

static struct lh_error *look(struct heap *heap, struct lh_arena *arena,
                             struct lh_snapshot *snapshot)
{
    struct lh_row *rows = LH_NEW(arena, struct lh_row, heap->row_count);
    LH_TRY_ALLOC(rows);
    *snapshot = (struct lh_snapshot){.time_unix_ms = PLACEHOLDER_UNIX_MS,
                                     .age_ms = heap->age_ms,
                                     .sample_bytes = SAMPLE_BYTES,
                                     .cohort_seconds = ledger_cohort_seconds(heap->age_ms),
                                     .rows = rows};
    bool has_widened = snapshot->cohort_seconds != heap->snapshot.cohort_seconds;
    for (size_t i = 0; i < heap->site_count; i++) {
        struct site *site = &heap->sites[i];
        if (has_widened || site->changed_at_ms == heap->age_ms)
            add_up(site, snapshot->cohort_seconds);
        if (site->blocks.count)
            rows[snapshot->row_count++] = site->row;
    }
    return lh_rows_copy_cohorts(arena, rows, snapshot->row_count);
}

struct lh_error *heap_take(struct heap *heap, struct lh_arena *arena, struct heap_take *take)
{
    if (heap->snapshot.rows)
        LH_TRY(pass_interval(heap));
    LH_AUTO(lh_arena_deinit) struct lh_arena base_arena = heap->snapshot_arena;
    heap->snapshot_arena = (struct lh_arena){0};
    struct lh_snapshot base = heap->snapshot, next;
    LH_TRY(look(heap, &heap->snapshot_arena, &next));
    heap->snapshot = next;
    *take = (struct heap_take){.age_ms = heap->age_ms,
                               .live_bytes = lh_snapshot_live_bytes(&next, LH__KIND__HEAP)};
    if (base.rows)
        LH_TRY(lh_delta_encode(arena, &base, &next, &take->delta));
    return lh_delta_encode(arena, NULL, &next, &take->keyframe);
}

const struct lh_snapshot *heap_snapshot(const struct heap *heap)
{
    return &heap->snapshot;
}

struct lh_error *heap_body_at(struct lh_arena *arena, struct lh_bytes body, int64_t time_unix_ms,
                              struct lh_bytes *copy)
{
    // The time is a body's first field: a tag, and a varint that has six bytes in these years.
    enum { TIME_BYTES = 6, MORE = 0x80 };
    uint8_t *bytes = lh_arena_copy(arena, body.data, body.len);
    LH_TRY_ALLOC(bytes);
    for (int i = 0; i < TIME_BYTES; i++)
        bytes[1 + i] = (uint8_t)((time_unix_ms >> 7 * i) % MORE | (i + 1 < TIME_BYTES ? MORE : 0));
    *copy = (struct lh_bytes){bytes, body.len};
    return NULL;
}

bool heap_segment_wants_keyframe(struct heap_segment *segment, const struct heap_take *take)
{
    if (!take->delta.len)
        return true;
    segment->delta_count++;
    segment->delta_bytes += take->delta.len;
    if (segment->delta_count <= SEGMENT_MOST_DELTAS &&
        segment->delta_bytes <= SEGMENT_MOST_WEIGHT * take->keyframe.len)
        return false;
    *segment = (struct heap_segment){0};
    return true;
}
