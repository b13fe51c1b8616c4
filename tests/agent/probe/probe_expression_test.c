#include "agent/probe/expression.h"
#include "tests/support/check.h"

#define CODE(...)                                                                                  \
    ((struct lh_bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})})

static const uint64_t words[] = {0x1122334455667788, 42};

/// Register 3 points to `words`, register 7 holds 1000, and the pc is 11 bytes into a PLT entry.
static bool evaluate(struct lh_bytes code, uintptr_t *result)
{
    struct registers registers = {.values = {[3] = (uintptr_t)words, [7] = 1000, [16] = 0x40b},
                                  .known = 1 << 3 | 1 << 7 | 1 << 16};
    struct readable memory = {.checked_page = UINTPTR_MAX};
    return expression_evaluate(code, NULL, &registers, &memory, result);
}

TEST(each_operation_gives_what_the_standard_says)
{
    const struct {
        struct lh_bytes code;
        int64_t result;
    } cases[] = {
        {CODE(0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22), 1016}, // a PLT entry
        {CODE(0x73, 8, 0x06), 42},                                                // deref
        {CODE(0x92, 3, 2, 0x94, 2), 0x5566},                       // bregx, deref_size
        {CODE(0x57, 0x90, 7, 0x22, 0x96), 2000},                   // reg7, regx, nop
        {CODE(0x08, 0xff), 255},                                   // const1u
        {CODE(0x0b, 0xfe, 0xff), -2},                              // const2s
        {CODE(0x11, 0x7b, 0x19, 0x23, 2), 7},                      // consts, abs, plus_uconst
        {CODE(0x37, 0x1f, 0x32, 0x1b), -3},                        // neg, div
        {CODE(0x37, 0x34, 0x1d, 0x35, 0x1e), 15},                  // mod, mul
        {CODE(0x37, 0x20, 0x31, 0x26), -4},                        // not, shra
        {CODE(0x3c, 0x31, 0x25, 0x33, 0x27, 0x38, 0x21), 13},      // shr, xor, or
        {CODE(0x31, 0x35, 0x16, 0x1c), 4},                         // swap, minus
        {CODE(0x31, 0x32, 0x34, 0x17, 0x1c, 0x1c), 5},             // rot
        {CODE(0x31, 0x32, 0x14, 0x12, 0x13, 0x15, 1, 0x22), 3},    // over, dup, drop, pick
        {CODE(0x09, 0xff, 0x30, 0x2d), 1},                         // a signed comparison
        {CODE(0x39, 0x31, 0x28, 1, 0, 0x35), 9},                   // a branch taken
        {CODE(0x39, 0x30, 0x28, 1, 0, 0x35), 5},                   // and not taken
        {CODE(0x31, 0x08, 63, 0x24, 0x09, 0xff, 0x1b), INT64_MIN}, // would trap
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++) {
        uintptr_t result;
        assert_true(evaluate(cases[i].code, &result));
        assert_int_equal(result, cases[i].result);
    }
}

TEST(a_bad_expression_fails_without_harm)
{
    const struct lh_bytes cases[] = {
        CODE(0x96),                   // no result
        CODE(0x31, 0x22),             // too few values
        CODE(0x31, 0x16),             // likewise
        CODE(0x31, 0x2f, 0xfc, 0xff), // too many
        CODE(0x31, 0x2f, 0xfd, 0xff), // an endless loop
        CODE(0x31, 0x2f, 0x00, 0x80), // a jump out of it
        CODE(0x31, 0x30, 0x1b),       // division by zero
        CODE(0x70, 0),                // a register that is not known
        CODE(0x30, 0x06),             // memory that cannot be read
        CODE(0x73, 0, 0x94, 9),       // more than a word
        CODE(0x0c, 1),                // cut short
        CODE(0x31, 0x31, 0xe0),       // an unknown operation
    };
    for (size_t i = 0; i < LH_COUNT(cases); i++)
        assert_false(evaluate(cases[i], &(uintptr_t){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_operation_gives_what_the_standard_says),
        cmocka_unit_test(a_bad_expression_fails_without_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
