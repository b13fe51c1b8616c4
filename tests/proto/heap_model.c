#include "tests/proto/heap_model.h"

#include "base/hash.h"
#include "proto/size_class.h"
#include "tests/support/check.h"

uint64_t model_random(struct heap_model *heap, uint64_t limit)
{
    heap->seed = lh_hash_add(heap->seed, 0);
    return heap->seed % limit;
}

static int64_t usual_block_bytes(uint32_t site)
{
    return INT64_C(16) << lh_hash_add(1, site) % 13;
}

void model_allocate(struct heap_model *heap, uint32_t site)
{
    if (!heap->freed_by_site)
        heap->freed_by_site = LH_NEW(test_arena(), int64_t, heap->site_count);
    int64_t size = usual_block_bytes(site);
    if (site % 3 == 0)
        size += (int64_t)model_random(heap, (uint64_t)size);
    int64_t weight = LH_MAX(size, heap->sample_bytes + size / 2);
    struct model_block block = {site, heap->age_ms, weight, weight / size};
    assert_true(LH_PUSH(test_arena(), &heap->blocks, block));
}

void model_free(struct heap_model *heap, size_t block)
{
    heap->freed_by_site[heap->blocks.items[block].site]++;
    heap->blocks.items[block] = heap->blocks.items[--heap->blocks.count];
}

static struct lh_row *empty_rows(const struct heap_model *heap)
{
    struct lh_row *rows = LH_NEW(test_arena(), struct lh_row, heap->site_count);
    assert_non_null(rows);
    for (uint32_t site = 0; site < heap->site_count; site++)
        rows[site] = (struct lh_row){
            .stack = lh_hash_add(2, site / 2),
            .kind = site % 2 ? (uint8_t)(site / 2 % LH_KIND_COUNT) : LH__KIND__HEAP,
            .size_class =
                site % 2 ? LH_SIZE_HUGE : lh_size_class_of((uint64_t)usual_block_bytes(site)),
            .freed_samples = heap->freed_by_site ? heap->freed_by_site[site] : 0,
        };
    return rows;
}

struct lh_snapshot model_snapshot(const struct heap_model *heap)
{
    struct lh_snapshot snapshot = {.time_unix_ms = INT64_C(1790000000000) + heap->age_ms,
                                   .age_ms = heap->age_ms,
                                   .sample_bytes = heap->sample_bytes,
                                   .cohort_seconds = 1,
                                   .row_count = heap->site_count};
    while (heap->age_ms >= LH_MAX_COHORTS * snapshot.cohort_seconds * LH_SECOND_MS)
        snapshot.cohort_seconds *= 2;
    struct lh_row *rows = empty_rows(heap);
    struct lh_cohort *cohorts =
        LH_NEW(test_arena(), struct lh_cohort, (size_t)heap->site_count * LH_MAX_COHORTS);
    assert_non_null(cohorts);
    for (size_t i = 0; i < heap->blocks.count; i++) {
        const struct model_block *block = &heap->blocks.items[i];
        struct lh_row *row = &rows[block->site];
        struct lh_cohort *own = cohorts + (size_t)block->site * LH_MAX_COHORTS;
        struct lh_cohort *cell =
            block->born_ms < 0 ? &row->inherited
                               : &own[block->born_ms / LH_SECOND_MS / snapshot.cohort_seconds];
        cell->bytes += block->weight_bytes;
        cell->samples++;
        row->live_bytes += block->weight_bytes;
        row->live_count += block->weight_count;
        row->samples++;
        row->cohorts = own;
        row->cohort_count = LH_MAX_COHORTS;
    }
    assert_ok(lh_rows_normalize(test_arena(), rows, &snapshot.row_count));
    snapshot.rows = rows;
    return snapshot;
}

static void assert_same_row(const struct lh_row *a, const struct lh_row *b)
{
    assert_int_equal(lh_row_compare(a, b), 0);
    assert_int_equal(a->live_bytes, b->live_bytes);
    assert_int_equal(a->live_count, b->live_count);
    assert_int_equal(a->samples, b->samples);
    assert_int_equal(a->freed_samples, b->freed_samples);
    assert_memory_equal(&a->inherited, &b->inherited, sizeof a->inherited);
    assert_int_equal(a->cohort_count, b->cohort_count);
    assert_memory_equal(a->cohorts, b->cohorts, a->cohort_count * sizeof *a->cohorts);
}

void assert_same_snapshot(const struct lh_snapshot *a, const struct lh_snapshot *b)
{
    assert_int_equal(a->time_unix_ms, b->time_unix_ms);
    assert_int_equal(a->age_ms, b->age_ms);
    assert_int_equal(a->sample_bytes, b->sample_bytes);
    assert_int_equal(a->cohort_seconds, b->cohort_seconds);
    assert_int_equal(a->lost_samples, b->lost_samples);
    assert_int_equal(a->final, b->final);
    assert_int_equal(a->row_count, b->row_count);
    for (size_t i = 0; i < a->row_count; i++)
        assert_same_row(&a->rows[i], &b->rows[i]);
}
