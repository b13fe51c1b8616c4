// What is written to a stream, as text.
#pragma once

#include <stdio.h>

#include "cli/text/screen.h"
#include "tests/support/check.h"

struct capture {
    struct screen screen;
    char *text;
    size_t len;
};

/// It is as wide as a terminal, and has no colour.
static inline struct screen *capture_begin(struct capture *capture)
{
    FILE *file = open_memstream(&capture->text, &capture->len);
    assert_non_null(file);
    capture->screen = screen_of(file);
    capture->screen.width = SCREEN_COLUMNS;
    return &capture->screen;
}

/// The text lasts until the test program ends.
static inline char *capture_end(struct capture *capture)
{
    assert_ok(screen_flush(&capture->screen));
    fclose(capture->screen.file);
    char *text = test_text("%s", capture->text);
    free(capture->text);
    return text;
}

static inline void assert_fits_the_screen(const char *text)
{
    for (size_t len; *text; text += len + (text[len] != '\0')) {
        len = strcspn(text, "\n");
        if (screen_width(text, len) > SCREEN_COLUMNS)
            fail_msg("too wide: %.*s", (int)len, text);
    }
}
