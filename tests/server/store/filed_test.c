// Strips of filed samples, held against a plain table under random merges and thinning.
#include <sqlite3.h>

#include "base/hash.h"
#include "server/store/counters/filed.h"
#include "server/store/database/driver.h"
#include "tests/base/capture.h"
#include "tests/server/site.h"

enum { PLACES = 240, PLACES_A_DAY = 60, STEPS = 150 };

#define EVER ((struct time_range){0, INT64_MAX})

static struct store *store;
static struct transaction tx;
static uint64_t dice;
static struct stored_sample table[PLACES]; // with no body where there is none

static int set_up(LH_UNUSED void **state)
{
    memset(table, 0, sizeof table);
    assert_ok(store_open(test_store_location(), &store));
    assert_ok(store_begin_write(store, &tx));
    return 0;
}

static int tear_down(LH_UNUSED void **state)
{
    transaction_end(&tx);
    store_close(store);
    return 0;
}

static int64_t roll(int64_t sides)
{
    return (int64_t)(lh_hash_mix(++dice) % (uint64_t)sides);
}

static int64_t time_of(int64_t place)
{
    return place * (STRIP_SPAN_MS / PLACES_A_DAY);
}

/// Its ends fall on samples, and just beside them.
static struct time_range some_range(void)
{
    int64_t first = 1 + roll(PLACES - 1), last = first + roll(roll(2) ? 4 : PLACES / 2);
    return (struct time_range){time_of(first) - 1 + roll(3), time_of(last) - 1 + roll(3)};
}

static struct stored_sample sample_at(int64_t place, size_t len)
{
    const char *body = test_text("%0*d", (int)len, (int)roll(1000));
    return (struct stored_sample){
        .time_unix_ms = time_of(place), .is_in_depth = !roll(8), .body = lh_bytes_of_text(body)};
}

static void merge_some(struct sample_owner owner)
{
    struct stored_sample given[PLACES];
    struct samples_to_file samples = {owner, test_text("shop%d", (int)roll(3)), given, 0};
    enum filed_twins twins = roll(2) ? KEEP_FILED_TWINS : REPLACE_FILED_TWINS;
    bool should_change = false, has_changed;
    for (int64_t place = roll(PLACES); place < PLACES && roll(12); place += 1 + roll(3)) {
        given[samples.count] = sample_at(place, roll(30) ? 90 : 2 * STRIP_MOST_BYTES);
        if (!table[place].body.len || twins == REPLACE_FILED_TWINS) {
            table[place] = given[samples.count];
            should_change = true;
        }
        samples.count++;
    }
    assert_ok(store_merge_filed(&tx, &samples, twins, &has_changed));
    assert_int_equal(has_changed, should_change);
}

static void thin_some(struct sample_owner owner)
{
    struct time_range range = some_range();
    int64_t kept[PLACES];
    size_t kept_count = 0;
    for (int64_t place = 0; place < PLACES; place++) {
        if (roll(2))
            kept[kept_count++] = time_of(place);
        else if (time_range_has(range, time_of(place)))
            table[place].body.len = 0;
    }
    assert_ok(store_thin_filed(&tx, owner, range, kept, kept_count));
}

static void assert_same(const struct stored_sample *found, const struct stored_sample *expected)
{
    assert_int_equal(found->time_unix_ms, expected->time_unix_ms);
    assert_int_equal(found->is_in_depth, expected->is_in_depth);
    assert_int_equal(found->body.len, expected->body.len);
    assert_memory_equal(found->body.data, expected->body.data, expected->body.len);
}

static void check(struct sample_owner owner, struct time_range range, int64_t most)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    bool only_in_depth = !owner.node && roll(2);
    stored_samples list = {0};
    struct stored_sample last, expected_last = {.time_unix_ms = -1};
    assert_ok(store_list_filed(&tx, &arena, owner, range, most, &list));
    assert_ok(store_find_last_filed(&tx, &arena, owner, range, only_in_depth, &last));
    int64_t count = 0;
    for (const struct stored_sample *sample = table; sample < table + PLACES; sample++) {
        if (!sample->body.len || !time_range_has(range, sample->time_unix_ms))
            continue;
        if (count < (int64_t)list.count)
            assert_same(&list.items[count], sample);
        if (sample->is_in_depth || !only_in_depth)
            expected_last = *sample;
        count++;
    }
    assert_int_equal(list.count, LH_MIN(count, most));
    assert_same(&last, &expected_last);
}

static void shuffle(struct sample_owner owner)
{
    for (int step = 0; step < STEPS * test_rounds(1, 20); step++) {
        (roll(4) ? merge_some : thin_some)(owner);
        check(owner, some_range(), 1 + roll(20));
        check(owner, EVER, INT64_MAX);
    }
    assert_ok(store_drop_filed(&tx, owner));
    memset(table, 0, sizeof table);
    check(owner, EVER, 1);
}

TEST(strips_of_a_process_hold_what_a_plain_table_would)
{
    shuffle((struct sample_owner){7, NULL});
}

TEST(strips_of_a_node_hold_what_a_plain_table_would)
{
    shuffle((struct sample_owner){0, "node"});
}

static void append_places(int64_t first, int64_t end, size_t len)
{
    for (int64_t place = first; place < end; place++)
        table[place] = sample_at(place, len);
    assert_ok(store_append_filed(
        &tx, &(struct samples_to_file){{7, NULL}, "shop", table + first, (size_t)(end - first)}));
}

static int64_t number_of(const char *sql)
{
    int64_t number = 0;
    assert_ok(database_number(tx.database, sql, NULL, &number));
    return number;
}

TEST(strip_ends_where_it_is_full_and_at_midnight)
{
    append_places(PLACES_A_DAY - 2, PLACES_A_DAY + 2, 3);
    assert_int_equal(number_of("SELECT count(*) FROM sample"), 2);
    append_places(PLACES_A_DAY + 2, PLACES_A_DAY + 12, STRIP_MOST_BYTES / 6);
    assert_int_equal(number_of("SELECT count(*) FROM sample WHERE samples = 5"), 2);
    check((struct sample_owner){7, NULL}, EVER, INT64_MAX);
}

TEST(damaged_strip_costs_only_its_later_samples)
{
    append_places(0, 3, 10);
    assert_ok(database_run(tx.database, "UPDATE sample SET body = substr(body, 1, 20)", NULL));
    table[1].body.len = table[2].body.len = 0;
    append_places(3, 5, 10);
    capture_begin();
    check((struct sample_owner){7, NULL}, EVER, INT64_MAX);
    assert_contains(capture_end(), "a damaged strip");
}

static int count_step(void *steps)
{
    ++*(int64_t *)steps;
    return 0;
}

/// The instructions that SQLite runs.
static int64_t steps_to_replace(int64_t time_unix_ms)
{
    struct stored_sample sample = {.time_unix_ms = time_unix_ms, .body = lh_bytes_of_text("new")};
    int64_t steps = 0;
    sqlite3_progress_handler(sqlite_handle(tx.database), 1, count_step, &steps);
    assert_ok(store_merge_filed(&tx, &(struct samples_to_file){{7, NULL}, "shop", &sample, 1},
                                REPLACE_FILED_TWINS, NULL));
    sqlite3_progress_handler(sqlite_handle(tx.database), 0, NULL, NULL);
    return steps;
}

TEST(late_sample_costs_no_more_at_the_end_of_a_day_than_at_its_start)
{
    enum { STRIPS = 500 };
    if (store_is_shared(store))
        skip();
    for (int64_t i = 1; i <= STRIPS; i++)
        assert_ok(store_append_filed(
            &tx, &(struct samples_to_file){
                     {7, NULL}, "shop", &(struct stored_sample){.time_unix_ms = i}, 1}));
    int64_t early_steps = steps_to_replace(2);
    assert_in_range(steps_to_replace(STRIPS - 1), 1, 2 * early_steps);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STORE(strips_of_a_process_hold_what_a_plain_table_would),
        WITH_STORE(strips_of_a_node_hold_what_a_plain_table_would),
        WITH_STORE(strip_ends_where_it_is_full_and_at_midnight),
        WITH_STORE(damaged_strip_costs_only_its_later_samples),
        WITH_STORE(late_sample_costs_no_more_at_the_end_of_a_day_than_at_its_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
