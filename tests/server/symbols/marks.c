#include "tests/server/symbols/marks.h"

#include <fcntl.h>

#include "base/file.h"

struct mark mark_of(const char *program, const char *label)
{
    struct child child = child_run(WORDS(program), (struct child_options){0});
    assert_int_equal(child.status, 0);
    char *rest = strstr(test_text("\n%s", child_output(&child)), test_text("\n%s ", label));
    assert_non_null(rest);
    struct mark mark = {.offset = strtoull(rest + 1 + strlen(label), &rest, 16)};
    mark.line = (uint32_t)strtoul(rest, NULL, 10);
    return mark;
}

static int open_if_named(const char *path)
{
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    assert_true(!path || fd >= 0);
    return fd;
}

struct lh_error *symbolize_paths(struct symbol_paths paths, const uint64_t *offsets, size_t count,
                                 struct symbol_result *result)
{
    LH_AUTO(lh_close) int binary = open_if_named(paths.binary);
    LH_AUTO(lh_close) int debug = open_if_named(paths.debug);
    LH_AUTO(lh_close) int shared_debug = open_if_named(paths.shared_debug);
    return symbolize(test_arena(), (struct symbol_files){binary, debug, shared_debug}, offsets,
                     count, result);
}

const Lh__Location *locate(struct symbol_paths paths, uint64_t offset, const char *warning)
{
    struct symbol_result result;
    assert_ok(symbolize_paths(paths, &offset, 1, &result));
    if (warning)
        assert_contains(result.warning ? result.warning : "", warning);
    else if (result.warning)
        fail_msg("warned: %s", result.warning);
    assert_int_equal(result.locations[0]->offset, offset);
    return result.locations[0];
}

const char *names_of(const Lh__Location *location)
{
    const char *names = "";
    for (size_t i = 0; i < location->n_functions; i++) {
        const char *name = location->functions[i]->name;
        names = test_text("%s%s%s", names, i ? " < " : "", name ? name : "?");
    }
    return names;
}

void run_tool(const char *const *argv)
{
    enum { NOT_INSTALLED = 127 };
    struct child child = child_run(argv, (struct child_options){0});
    if (child.status == NOT_INSTALLED)
        skip();
    if (child.status)
        fail_msg("%s: %s", argv[0], child_errors(&child));
}

char *objcopy(const char *path, const char *option)
{
    char *copy = test_text("%s/copy", test_folder());
    run_tool(WORDS("objcopy", option, path, copy));
    return copy;
}

char *file_of(struct lh_bytes contents)
{
    char *path = test_text("%s/file", test_folder());
    LH_AUTO(lh_close) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_ok(lh_write_all(fd, contents));
    return path;
}

struct lh_bytes contents_of(const char *path)
{
    struct lh_bytes contents;
    assert_ok(lh_file_read(test_arena(), path, 64 * LH_MIB, &contents));
    return contents;
}
