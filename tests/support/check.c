#include "tests/support/check.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/support/emulator.h"

enum { PATIENCE_MS = 90 * LH_SECOND_MS, POLL_MICROSECONDS = 20000 };

static struct lh_arena arena;
static char *scratch;
static pid_t scratch_owner;

void check_failure(struct lh_error *error, enum lh_code code, const char *words, const char *file,
                   int line)
{
    bool as_wanted = error && error->code == code && strstr(error->message, words);
    if (!as_wanted)
        print_error("wanted error %d with '%s', got %d '%s'\n", code, words,
                    error ? (int)error->code : 0, error ? error->message : "success");
    lh_error_free(error);
    if (!as_wanted)
        _fail(file, line);
}

void check_contains(const char *text, const char *words, bool wanted, const char *file, int line)
{
    if (text && (strstr(text, words) != NULL) == wanted)
        return;
    print_error("'%s' is %s:\n%s\n", words, wanted ? "not in" : "in", text ? text : "(nothing)");
    _fail(file, line);
}

void check_patience(int64_t began_boot_ms, const char *what, const char *file, int line)
{
    if (lh_now_boot_ms() - began_boot_ms > PATIENCE_MS) {
        print_error("waited in vain for %s\n", what);
        _fail(file, line);
    }
    usleep(POLL_MICROSECONDS);
}

int test_rounds(int usual, int soaking)
{
    return getenv("LEAKHOUND_SOAK") ? soaking : usual;
}

struct lh_arena *test_arena(void)
{
    return &arena;
}

char *test_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = lh_arena_vprintf(&arena, format, arguments);
    va_end(arguments);
    assert_non_null(text);
    return text;
}

static void remove_scratch(void)
{
    if (getpid() == scratch_owner)
        lh_error_free(lh_folder_remove(scratch));
}

char *test_folder(void)
{
    if (!scratch) {
        const char *parent = getenv("TMPDIR");
        scratch = mkdtemp(test_text("%s/leakhound-test-XXXXXX", parent ? parent : "/tmp"));
        assert_non_null(scratch);
        // Some tests run a program as another user, who must be able to reach its own folder.
        assert_int_equal(chmod(scratch, 0711), 0);
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    char *folder = mkdtemp(test_text("%s/XXXXXX", scratch));
    assert_non_null(folder);
    return folder;
}

char *test_built(const char *relative)
{
    char *path = emulator_find_built(relative);
    if (!path)
        assert_ok(lh_installed_path(&arena, relative, &path));
    return path;
}
