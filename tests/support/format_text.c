#include "tests/support/format_text.h"

#include <iconv.h>

#include "tests/support/check.h"

struct lh_error *read_bytes(struct lh_bytes bytes, struct hints hints, struct lh_fleet *fleet,
                            const char **warnings)
{
    FILE *file = fmemopen((void *)bytes.data, bytes.len, "r");
    assert_non_null(file);
    struct input *input = NULL;
    lh_texts said = {0};
    struct lh_error *err = input_create(file, (struct input_options){0}, &input);
    if (!err)
        err = format_read(input, &hints, fleet, &said);
    input_destroy(input);
    fclose(file);
    const char *lines = "";
    for (size_t i = 0; i < said.count; i++)
        lines = test_text("%s%s\n", lines, said.items[i]);
    if (warnings)
        *warnings = lines;
    return err;
}

struct lh_error *read_text(const char *text, struct hints hints, struct lh_fleet *fleet,
                           const char **warnings)
{
    return read_bytes(lh_bytes_of_text(text), hints, fleet, warnings);
}

struct lh_bytes text_encoded(const char *text, const char *encoding)
{
    size_t unread = strlen(text), room = 4 * (unread + 1);
    char *from = (char *)text, *bytes = LH_NEW(test_arena(), char, room), *to = bytes;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    assert_true(bytes && (intptr_t)converter != -1);
    assert_int_equal(iconv(converter, &from, &unread, &to, &room), 0);
    iconv_close(converter);
    return (struct lh_bytes){(uint8_t *)bytes, (size_t)(to - bytes)};
}
