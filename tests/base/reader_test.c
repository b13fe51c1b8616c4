#include "base/reader.h"
#include "tests/support/check.h"

TEST(numbers_are_little_endian_at_any_alignment)
{
    struct lh_reader in = lh_reader_of(lh_bytes_of_text("\x01\x04\x05\x06\xf7"
                                                        "\x08\x09\x0a\x0b\x0c\x0d\x0e\xffok"));
    assert_int_equal(lh_read_u8(&in), 0x01);
    assert_int_equal(lh_read_u32le(&in), 0xf7060504);
    assert_int_equal(lh_read_u64le(&in), 0xff0e0d0c0b0a0908U);
    char word[3] = "";
    lh_read_into(&in, word, 2);
    assert_string_equal(word, "ok");
    assert_int_equal(lh_read_bytes(&in, 0).len, 0);
    assert_ok(lh_reader_error(&in));
}

TEST(after_a_short_read_everything_is_zero)
{
    struct lh_reader in = lh_reader_of(lh_bytes_of_text("abc"));
    assert_int_equal(lh_read_u8(&in), 'a');
    assert_int_equal(lh_read_bytes(&in, SIZE_MAX).len, 0);
    assert_int_equal(lh_read_u8(&in), 0);
    assert_int_equal(lh_reader_left(&in), 0);
    uint16_t record = 7;
    lh_read_into(&in, &record, sizeof record);
    assert_int_equal(record, 0);
    assert_fails(lh_reader_error(&in), LH_MALFORMED, "byte 1 of 3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_little_endian_at_any_alignment),
        cmocka_unit_test(after_a_short_read_everything_is_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
