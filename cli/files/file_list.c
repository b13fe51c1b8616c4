#include "cli/files/file_list.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/units.h"

enum { MOST_NAMES = 100000, MOST_DEPTH = 8 };

struct walk {
    struct lh_arena *arena;
    file_list *files;
    size_t names;
};

/// strverscmp takes digits after a zero for a fraction, and so puts 010 before 09.
static int in_natural_order(const void *left, const void *right)
{
    static const char digits[] = "0123456789";
    const char *first = *(const char *const *)left, *second = *(const char *const *)right;
    const char *a = first, *b = second;
    while (*a && *b) {
        size_t len = 1;
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            len = strspn(a, digits);
            if (len != strspn(b, digits))
                return LH_COMPARE(len, strspn(b, digits));
        }
        int order = strncmp(a, b, len);
        if (order)
            return order;
        a += len;
        b += len;
    }
    return strcmp(a, b) ?: strcmp(first, second);
}

static void close_folder(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

static struct lh_error *list_paths(struct walk *walk, const char *path, lh_texts *paths)
{
    LH_AUTO(close_folder) DIR *folder = opendir(path);
    if (!folder)
        return lh_error_errno(errno, "cannot open %s", path);
    const char *slash = lh_text_ends_with(path, "/") ? "" : "/";
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (*entry->d_name == '.')
            continue;
        if (++walk->names > MOST_NAMES)
            return lh_error_new(LH_LIMIT, "%s: the folders have more names than the limit of %s",
                                path, lh_format_count(MOST_NAMES).text);
        char *inner = lh_arena_printf(walk->arena, "%s%s%s", path, slash, entry->d_name);
        LH_TRY_ALLOC(inner && LH_PUSH(walk->arena, paths, inner));
    }
    lh_sort(paths->items, paths->count, sizeof *paths->items, in_natural_order);
    return NULL;
}

static struct lh_error *add_folder(struct walk *walk, const char *folder, int depth)
{
    if (depth > MOST_DEPTH)
        return lh_error_new(LH_LIMIT, "%s is more than %d folders deep; name a nearer one", folder,
                            MOST_DEPTH);
    lh_texts paths = {0};
    LH_TRY(list_paths(walk, folder, &paths));
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        struct stat status;
        if (!lstat(path, &status) && S_ISDIR(status.st_mode))
            LH_TRY(add_folder(walk, path, depth + 1));
        else if (!stat(path, &status) && S_ISREG(status.st_mode))
            LH_TRY_ALLOC(LH_PUSH(walk->arena, walk->files,
                                 (struct listed_file){path, true, status.st_size}));
    }
    return NULL;
}

struct lh_error *files_list(struct lh_arena *arena, char *const *words, size_t count,
                            file_list *files)
{
    struct walk walk = {.arena = arena, .files = files};
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (strcmp(words[i], "-") == 0 || stat(words[i], &status))
            status = (struct stat){0};
        if (S_ISDIR(status.st_mode))
            LH_TRY(add_folder(&walk, words[i], 0));
        else
            LH_TRY_ALLOC(
                LH_PUSH(arena, files, (struct listed_file){words[i], false, status.st_size}));
    }
    return NULL;
}

const struct listed_file *files_find_shell_order(const file_list *files)
{
    for (size_t i = 1; i < files->count; i++) {
        const char *before = files->items[i - 1].path, *after = files->items[i].path;
        if (strcmp(before, after) < 0 && in_natural_order(&before, &after) > 0)
            return &files->items[i];
    }
    return NULL;
}
