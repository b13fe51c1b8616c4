#include "server/formats/input.h"
#include "tests/support/check.h"
#include "tests/support/format_text.h"
#include "tests/support/packing.h"

#define BYTES(literal) ((struct lh_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define NO_OPTIONS ((struct input_options){0})

static FILE *file;
static struct input *input;

static int close_input(LH_UNUSED void **state)
{
    input_destroy(input);
    input = NULL;
    if (file)
        fclose(file);
    file = NULL;
    return 0;
}

static struct lh_error *open_input(struct lh_bytes bytes, struct input_options options)
{
    close_input(NULL);
    file = fmemopen((void *)bytes.data, bytes.len, "r");
    return input_create(file, options, &input);
}

/// Gives the lines as "NUMBER:TEXT|".
static struct lh_error *read_lines(struct lh_bytes bytes, struct input_options options,
                                   const char **lines)
{
    LH_TRY(open_input(bytes, options));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer all = {0};
    struct lh_error *err;
    for (struct lh_bytes line; !(err = input_next_line(input, &line)) && line.len;) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        lh_buffer_printf(&all, "%zu:%s|", input_line_number(input),
                         input_text(input, &arena, line));
    }
    *lines = test_text("%s", lh_buffer_text(&all));
    return lh_error_wrap(err, "line %zu", input_line_number(input));
}

static const char *lines_of(struct lh_bytes bytes, struct input_options options)
{
    const char *lines = NULL;
    assert_ok(read_lines(bytes, options, &lines));
    return lines;
}

static struct lh_error *failure_of(struct lh_bytes bytes, struct input_options options)
{
    const char *lines;
    return read_lines(bytes, options, &lines);
}

static char *repeated(const char *text, size_t times)
{
    size_t len = strlen(text);
    char *all = LH_NEW(test_arena(), char, len *times + 1);
    for (size_t i = 0; i < times; i++)
        memcpy(all + i * len, text, len + 1);
    return all;
}

TEST(every_line_end_counts_once_and_blank_lines_are_skipped)
{
    const char *ends[] = {"\n", "\r\n", "\r", "\r\r\n"};
    for (size_t i = 0; i < LH_COUNT(ends); i++) {
        const char *end = ends[i];
        struct lh_bytes text = lh_bytes_of_text(
            test_text("\xef\xbb\xbfone%s%s \t%s two %s\xef\xbb\xbfthree\x1a", end, end, end, end));
        assert_string_equal(lines_of(text, NO_OPTIONS), "1:one|4: two|5:three|");
        const char *of_head = "";
        assert_ok(open_input(text, NO_OPTIONS));
        for (struct lh_bytes head = input_head(input), line; head_next_line(&head, &line);)
            of_head = test_text("%s%.*s|", of_head, (int)line.len, line.data);
        assert_string_equal(of_head, "one| two|three|");
    }
}

TEST(every_way_of_saving_gives_the_same_lines)
{
    const char *encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    for (size_t i = 0; i < 2 * LH_COUNT(encodings); i++) {
        const char *text = test_text("%sЗаголовок\r\nmain;größe;𝄞 12\r\n", i % 2 ? "\ufeff" : "");
        struct lh_bytes plain = text_encoded(text, encodings[i / 2]);
        struct lh_bytes forms[] = {plain, pack_gzip(plain), pack_zstd(plain),
                                   pack_zstd(pack_gzip(plain))};
        for (size_t j = 0; j < LH_COUNT(forms); j++) {
            assert_string_equal(lines_of(forms[j], NO_OPTIONS), "1:Заголовок|2:main;größe;𝄞 12|");
            assert_true(input_knows_encoding(input));
        }
    }
}

/// A line's odd length puts each of its bytes at the edge of some chunk.
TEST(nothing_changes_at_the_edges_of_chunks)
{
    const char *line = "𝄞abcdef\r\n", *encodings[] = {"UTF-8", "UTF-16LE"};
    const size_t count = 200000;
    for (size_t i = 0; i < 2 * LH_COUNT(encodings); i++) {
        const char *text = test_text("%*s%s", (int)i, "", repeated(line, count));
        struct lh_bytes plain = text_encoded(text, encodings[i / 2]), got;
        assert_ok(open_input(i % 2 ? pack_zstd(plain) : pack_gzip(plain), NO_OPTIONS));
        for (size_t number = 1; number <= count; number++) {
            assert_ok(input_next_line(input, &got));
            assert_int_equal(input_line_number(input), number);
            assert_true(number == 1 || got.len == strlen(line) - 2);
            assert_true(number == 1 || memcmp(got.data, line, got.len) == 0);
        }
        assert_ok(input_next_line(input, &got));
        assert_int_equal(got.len, 0);
    }
}

TEST(joined_members_and_frames_are_one_file)
{
    struct lh_bytes one = BYTES("one\nt"), two = BYTES("wo\n");
    struct lh_bytes forms[] = {
        bytes_joined(bytes_joined(pack_gzip(one), pack_gzip(two)), BYTES("\0\0\0")),
        bytes_joined(BYTES("\x50\x2a\x4d\x18\1\0\0\0x"),
                     bytes_joined(pack_zstd(one), pack_zstd(two)))};
    for (size_t i = 0; i < LH_COUNT(forms); i++)
        assert_string_equal(lines_of(forms[i], NO_OPTIONS), "1:one|2:two|");
}

TEST(packed_file_that_is_cut_anywhere_or_damaged_is_refused)
{
    struct lh_bytes plain = BYTES("one 1\ntwo 2\nthree 3\n");
    struct lh_bytes forms[] = {pack_gzip(plain), pack_zstd(plain)};
    for (size_t i = 0; i < LH_COUNT(forms); i++) {
        for (size_t len = 4; len < forms[i].len; len++)
            assert_fails(failure_of((struct lh_bytes){forms[i].data, len}, NO_OPTIONS),
                         LH_MALFORMED, "cut short");
        assert_fails(failure_of(bytes_joined(forms[i], plain), NO_OPTIONS), LH_MALFORMED,
                     "damaged");
        ((uint8_t *)forms[i].data)[forms[i].len - 1] ^= 1;
        assert_fails(failure_of(forms[i], NO_OPTIONS), LH_MALFORMED, "damaged");
    }
}

TEST(unpacking_is_limited_by_size_and_ratio_together)
{
    struct input_options small = {.allowance_bytes = 1000};
    struct lh_bytes bomb = lh_bytes_of_text(repeated("\n", 2 * LH_MIB));
    assert_fails(failure_of(pack_gzip(bomb), small), LH_LIMIT, "200 times");
    assert_fails(failure_of(pack_zstd(bomb), small), LH_LIMIT, "200 times");
    assert_ok(failure_of(pack_zstd(bomb), NO_OPTIONS));
    assert_ok(failure_of(bomb, small));
    assert_ok(failure_of(pack_gzip(lh_bytes_of_text(repeated("main;f 1\n", 200))), small));
    assert_fails(failure_of(pack_gzip(pack_gzip(pack_gzip(BYTES("a")))), NO_OPTIONS), LH_LIMIT,
                 "more than twice");
    // A frame's header, which asks for a window of 1 GiB.
    assert_fails(failure_of(BYTES("\x28\xb5\x2f\xfd\0\xa0\0\0\0"), NO_OPTIONS), LH_LIMIT, "window");
}

TEST(line_may_be_as_long_as_the_limit_and_no_longer)
{
    const int limit = 2 * LH_MIB;
    struct input_options options = {.most_line_bytes = limit};
    assert_contains(lines_of(lh_bytes_of_text(test_text("a\n%*s\nb", limit, "x")), options), "3:b");
    assert_fails(failure_of(lh_bytes_of_text(test_text("a\n\n%*s\n", limit + 1, "x")), options),
                 LH_LIMIT, "line 3: longer");
}

TEST(code_page_is_1252_until_a_reader_or_the_user_knows_better)
{
    struct lh_bytes russian = text_encoded("Память", "CP1251");
    assert_string_equal(lines_of(BYTES("priv\xe9s \x80\x81"), NO_OPTIONS), "1:privés €?|");
    assert_false(input_knows_encoding(input));
    assert_ok(input_set_code_page(input, "CP1251"));
    assert_string_equal(input_text(input, test_arena(), russian), "Память");

    // The second byte of this character is a backslash.
    struct input_options japanese = {.encoding = "CP932"};
    assert_string_equal(lines_of(text_encoded("表\n", "CP932"), japanese), "1:表|");
    assert_true(input_knows_encoding(input));
    assert_string_equal(lines_of(text_encoded("\ufeff表", "UTF-16LE"), japanese), "1:表|");
    assert_fails(failure_of(russian, (struct input_options){.encoding = "Klingon"}), LH_USAGE,
                 "iconv -l");
}

TEST(text_that_breaks_its_encoding_is_refused_by_line)
{
    assert_fails(failure_of(BYTES("a\nb\n\nc\xff\nd"), (struct input_options){.encoding = "UTF-8"}),
                 LH_MALFORMED, "line 4: the text is not valid UTF-8; check --encoding");
    assert_fails(failure_of(BYTES("\xff\xfe"
                                  "a\0\n\0b"),
                            NO_OPTIONS),
                 LH_MALFORMED, "line 2: its UTF-16LE ends in the middle");
}

TEST(names_are_cleaned_and_cut_between_characters)
{
    assert_string_equal(lines_of(BYTES("a\0b\33[2Jc"), NO_OPTIONS), "1:a?b?[2Jc|");
    assert_string_equal(input_text(input, test_arena(), lh_bytes_of_text(repeated("€", 2000))),
                        repeated("€", 4096 / 3));
}

TEST(bytes_that_are_no_text_come_through_unchanged)
{
    struct lh_bytes binary = BYTES("\n\4\b\1\x10\2\x32\0\r\xe9\xff\r\n");
    LH_AUTO(lh_buffer_deinit) struct lh_buffer all = {0};
    assert_ok(open_input(pack_gzip(binary), (struct input_options){.encoding = "CP1251"}));
    assert_ok(input_read_all(input, binary.len, &all));
    assert_int_equal(all.len, binary.len);
    assert_memory_equal(all.data, binary.data, binary.len);
    assert_ok(open_input(binary, NO_OPTIONS));
    assert_fails(input_read_all(input, binary.len - 1, &all), LH_LIMIT, "larger");
}

static void keep_progress(void *context, int64_t bytes)
{
    assert_true(bytes >= *(int64_t *)context);
    *(int64_t *)context = bytes;
}

TEST(progress_counts_the_bytes_of_the_file_itself)
{
    int64_t bytes = 0;
    struct lh_bytes packed = pack_gzip(lh_bytes_of_text(repeated("\n", LH_MIB)));
    lines_of(packed, (struct input_options){.on_progress = keep_progress, .context = &bytes});
    assert_int_equal(bytes, packed.len);
}

static void cancel(void *is_cancelled, LH_UNUSED int64_t bytes)
{
    *(atomic_bool *)is_cancelled = true;
}

TEST(cancelled_input_fails_instead_of_reading_on)
{
    atomic_bool is_cancelled = false;
    struct input_options options = {
        .on_progress = cancel, .context = &is_cancelled, .is_cancelled = &is_cancelled};
    const char *lines;
    assert_fails(read_lines(lh_bytes_of_text(repeated("\n", LH_MIB)), options, &lines),
                 LH_UNAVAILABLE, "cancelled");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_line_end_counts_once_and_blank_lines_are_skipped,
                                  close_input),
        cmocka_unit_test_teardown(every_way_of_saving_gives_the_same_lines, close_input),
        cmocka_unit_test_teardown(nothing_changes_at_the_edges_of_chunks, close_input),
        cmocka_unit_test_teardown(joined_members_and_frames_are_one_file, close_input),
        cmocka_unit_test_teardown(packed_file_that_is_cut_anywhere_or_damaged_is_refused,
                                  close_input),
        cmocka_unit_test_teardown(unpacking_is_limited_by_size_and_ratio_together, close_input),
        cmocka_unit_test_teardown(line_may_be_as_long_as_the_limit_and_no_longer, close_input),
        cmocka_unit_test_teardown(code_page_is_1252_until_a_reader_or_the_user_knows_better,
                                  close_input),
        cmocka_unit_test_teardown(text_that_breaks_its_encoding_is_refused_by_line, close_input),
        cmocka_unit_test_teardown(names_are_cleaned_and_cut_between_characters, close_input),
        cmocka_unit_test_teardown(bytes_that_are_no_text_come_through_unchanged, close_input),
        cmocka_unit_test_teardown(progress_counts_the_bytes_of_the_file_itself, close_input),
        cmocka_unit_test_teardown(cancelled_input_fails_instead_of_reading_on, close_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
