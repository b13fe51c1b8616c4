// protobuf-c is the reference.
#include "base/hash.h"
#include "proto/delta.pb-c.h"
#include "proto/pb_columns.h"
#include "tests/support/check.h"

enum { LONGEST_COLUMN = 70 };

static uint64_t roll(uint64_t *dice)
{
    return lh_hash_mix(++*dice);
}

/// Mostly of one byte, and otherwise of any length up to `most_bits`.
static uint64_t some_number(uint64_t *dice, unsigned most_bits)
{
    unsigned bits = roll(dice) % 8 ? 6 : 1 + roll(dice) % most_bits;
    return roll(dice) >> (64 - bits);
}

static struct lh_bytes some_message(struct lh_arena *arena, uint64_t seed, unsigned most_bits)
{
    uint64_t dice = lh_hash_mix(seed), stacks[LONGEST_COLUMN];
    uint32_t cells[LONGEST_COLUMN];
    int64_t totals[LONGEST_COLUMN], changes[LONGEST_COLUMN];
    for (size_t i = 0; i < LONGEST_COLUMN; i++) {
        stacks[i] = roll(&dice);
        cells[i] = (uint32_t)some_number(&dice, 32);
        totals[i] = (int64_t)some_number(&dice, most_bits);
        changes[i] = (int64_t)(some_number(&dice, most_bits) ^ -(roll(&dice) % 2));
    }
    Lh__Delta delta = LH__DELTA__INIT;
    delta.age_ms = (int64_t)some_number(&dice, most_bits);
    if (seed % 2) {
        LH_PB_SET(&delta, base_row_count, cells[0]);
        LH_PB_SET(&delta, paused, seed % 4 == 1);
    }
    delta.added_stacks = stacks;
    delta.n_added_stacks = roll(&dice) % 4;
    delta.cells = cells;
    delta.n_cells = roll(&dice) % LONGEST_COLUMN;
    delta.live_bytes = totals;
    delta.n_live_bytes = roll(&dice) % LONGEST_COLUMN;
    delta.byte_surprises = changes;
    delta.n_byte_surprises = roll(&dice) % LONGEST_COLUMN;
    struct lh_bytes bytes = {0};
    assert_ok(lh_pb_pack(arena, &delta.base, &bytes));
    return bytes;
}

/// Says whether the bytes are a message.
static bool unpack_both_ways(struct lh_bytes bytes)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Delta *ours = NULL, *theirs = NULL;
    struct lh_error *refusal = lh_pb_unpack(&arena, &lh__delta__descriptor, bytes, &theirs);
    struct lh_error *err = lh_pb_unpack_columns(&arena, &lh__delta__descriptor, bytes, &ours);
    if (refusal) {
        assert_fails(err, refusal->code, refusal->message);
        lh_error_free(refusal);
        return false;
    }
    assert_ok(err);
    struct lh_bytes again[2] = {0};
    assert_ok(lh_pb_pack(&arena, &ours->base, &again[0]));
    assert_ok(lh_pb_pack(&arena, &theirs->base, &again[1]));
    assert_int_equal(again[0].len, again[1].len);
    assert_memory_equal(again[0].data, again[1].data, again[0].len);
    return true;
}

TEST(numbers_of_every_length_are_read_wherever_they_lie)
{
    for (uint64_t seed = 0; seed < 2000; seed++)
        assert_true(unpack_both_ways(some_message(test_arena(), seed, seed % 3 ? 62 : 64)));
}

TEST(a_field_may_come_twice_or_out_of_order)
{
    struct lh_bytes first = some_message(test_arena(), 1, 40);
    struct lh_bytes second = some_message(test_arena(), 2, 40);
    uint8_t *both = LH_NEW(test_arena(), uint8_t, first.len + second.len);
    memcpy(both, first.data, first.len);
    memcpy(both + first.len, second.data, second.len);
    assert_true(unpack_both_ways((struct lh_bytes){both, first.len + second.len}));
}

TEST(damage_is_refused_or_read_as_the_library_would)
{
    size_t tried = 0, read = 0;
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct lh_bytes bytes = some_message(test_arena(), seed, 62);
        for (size_t at = 0; at < bytes.len; at++) {
            unpack_both_ways((struct lh_bytes){bytes.data, at});
            for (int bit = 0; bit < 8; bit++, tried++) {
                ((uint8_t *)bytes.data)[at] ^= 1U << bit;
                read += unpack_both_ways(bytes);
                ((uint8_t *)bytes.data)[at] ^= 1U << bit;
            }
        }
    }
    assert_in_range(read, 1, tried - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_of_every_length_are_read_wherever_they_lie),
        cmocka_unit_test(a_field_may_come_twice_or_out_of_order),
        cmocka_unit_test(damage_is_refused_or_read_as_the_library_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
