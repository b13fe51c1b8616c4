// A config file, for a program with one option of each type. Their names are one letter long, so
// that chance finds them.
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/config/config.h"
#include "base/file.h"
#include "tests/fuzz/fuzz.h"

struct settings {
    bool flag;
    char *text;
    lh_texts texts;
    int64_t number;
};

static const struct lh_option options[] = {
    {"a", NULL, LH_OPTION_FLAG, offsetof(struct settings, flag), ""},
    {"b", "B", LH_OPTION_TEXT, offsetof(struct settings, text), ""},
    {"c", "C", LH_OPTION_TEXTS, offsetof(struct settings, texts), ""},
    {"d", "D", LH_OPTION_COUNT, offsetof(struct settings, number), ""},
    {"e", "E", LH_OPTION_SIZE, offsetof(struct settings, number), ""},
    {"f", "F", LH_OPTION_DURATION, offsetof(struct settings, number), ""},
    {"g", "G", LH_OPTION_TIME, offsetof(struct settings, number), ""},
};
static const struct lh_command_line command_line = {.options = options,
                                                    .option_count = LH_COUNT(options)};
static const struct lh_config_syntax syntax = {&command_line, "s", (const char *const[]){"g", NULL},
                                               NULL};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    LH_AUTO(lh_close) int fd = memfd_create("config", MFD_CLOEXEC);
    const char *path = lh_arena_printf(&arena, "/proc/self/fd/%d", fd);
    if (!path || write(fd, data, size) != (ssize_t)size)
        abort();
    struct settings settings = {0};
    struct lh_error *err =
        lh_config_read(&arena, &syntax, path, &(struct lh_words){0}, &settings, NULL);
    if (err && err->code != LH_USAGE)
        abort();
    lh_error_free(err);
    return 0;
}
