#include "base/zone/zone_files.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum { MOST_NAME_BYTES = 64, MOST_FILE_BYTES = 256 * 1024, MOST_DEPTH = 3 };

static const char *zone_folder(void)
{
    const char *folder = getenv("TZDIR");
    return folder && *folder ? folder : "/usr/share/zoneinfo";
}

/// No zone has a dot in its name, so ".." cannot be spelled. Debian's "localtime" is a link out of
/// the folder, to whatever zone the machine has.
static bool is_zone_name(const char *name)
{
    for (const char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && !strchr("/_+-", *letter))
            return false;
    return isalpha((unsigned char)*name) && strlen(name) <= MOST_NAME_BYTES &&
           strcmp(lh_base_name(name), "localtime") != 0;
}

/// NULL unless the name leads, through any links, to a regular file within the folder.
static char *path_of(struct lh_arena *arena, const char *name)
{
    char folder[PATH_MAX], path[PATH_MAX];
    char *joined = lh_arena_printf(arena, "%s/%s", zone_folder(), name);
    struct stat status;
    if (!is_zone_name(name) || !joined || !realpath(zone_folder(), folder) ||
        !realpath(joined, path) || !lh_text_starts_with(path, folder) ||
        path[strlen(folder)] != '/' || stat(path, &status) || !S_ISREG(status.st_mode))
        return NULL;
    return lh_arena_strdup(arena, path);
}

static void close_folder(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

static struct lh_error *list_under(struct lh_arena *arena, const char *prefix, int depth,
                                   lh_texts *names)
{
    char *path = lh_arena_printf(arena, "%s/%s", zone_folder(), prefix);
    LH_TRY_ALLOC(path);
    LH_AUTO(close_folder) DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        // What starts in lower case is a table, or a second copy of the whole tree.
        struct stat status;
        if (!isupper((unsigned char)*entry->d_name) ||
            fstatat(dirfd(folder), entry->d_name, &status, 0))
            continue;
        bool is_folder = S_ISDIR(status.st_mode);
        char *name = lh_arena_printf(arena, "%s%s%s", prefix, entry->d_name, is_folder ? "/" : "");
        LH_TRY_ALLOC(name);
        if (is_folder && depth < MOST_DEPTH)
            LH_TRY(list_under(arena, name, depth + 1, names));
        else if (!is_folder && is_zone_name(name))
            LH_TRY_ALLOC(LH_PUSH(arena, names, name));
    }
    return NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

struct lh_error *lh_zone_list(struct lh_arena *arena, lh_texts *names)
{
    LH_TRY(list_under(arena, "", 1, names));
    lh_sort(names->items, names->count, sizeof *names->items, by_name);
    return NULL;
}

/// The city alone, in lower case and with '_' for a space: people often get the rest wrong.
static char *city_of(struct lh_arena *arena, const char *name)
{
    char *city = lh_text_clean_copy(arena, lh_base_name(name), MOST_NAME_BYTES);
    for (char *letter = city; letter && *letter; letter++)
        *letter = *letter == ' ' ? '_' : (char)tolower((unsigned char)*letter);
    return city;
}

static struct lh_error *refuse(const char *name)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    lh_texts names = {0};
    LH_TRY(lh_zone_list(&arena, &names));
    if (!names.count)
        return lh_error_new(LH_USAGE,
                            "'%.64s' is not a time zone here, as %s has none; install "
                            "tzdata on the server, or use UTC",
                            name, zone_folder());
    const char **cities = LH_NEW(&arena, const char *, names.count);
    const char *typed = city_of(&arena, name), *likeliest = NULL;
    LH_TRY_ALLOC(cities && typed);
    for (size_t i = 0; i < names.count; i++) {
        LH_TRY_ALLOC(cities[i] = city_of(&arena, names.items[i]));
        if (strcasecmp(names.items[i], name) == 0 || (!likeliest && !strcmp(cities[i], typed)))
            likeliest = names.items[i];
    }
    const char *city = lh_text_likeliest(typed, cities, names.count);
    for (size_t i = 0; !likeliest && i < names.count; i++)
        if (cities[i] == city)
            likeliest = names.items[i];
    if (likeliest && strcmp(likeliest, name) != 0)
        return lh_error_new(LH_USAGE, "'%.64s' is not a time zone; did you mean %s?", name,
                            likeliest);
    return lh_error_new(
        LH_USAGE, "'%.64s' is not a time zone; give a name such as Europe/Berlin or UTC", name);
}

struct lh_error *lh_zone_load(struct lh_arena *arena, const char *name, struct lh_zone *zone)
{
    *zone = (struct lh_zone){0};
    if (strcasecmp(name, "UTC") == 0 || strcmp(name, "Etc/UTC") == 0)
        return NULL;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const char *path = path_of(&scratch, name);
    if (!path)
        return refuse(name);
    struct lh_bytes tzif;
    struct lh_error *err = lh_file_read(&scratch, path, MOST_FILE_BYTES, &tzif);
    return lh_error_wrap(err ? err : lh_zone_parse(arena, tzif, zone), "the time zone %s", name);
}

/// From a name, or the path of a zone's file. NULL unless it can be loaded.
static const char *name_in(struct lh_arena *arena, const char *text)
{
    static const char *const leads[] = {"zoneinfo/", "posix/"};
    for (size_t i = 0; i < LH_COUNT(leads); i++) {
        const char *lead = strstr(text, leads[i]);
        text = lead ? lead + strlen(leads[i]) : text;
    }
    char *name = lh_arena_copy(arena, text, strcspn(text, "\n"));
    struct lh_zone zone;
    struct lh_error *err = name ? lh_zone_load(arena, name, &zone) : lh_error_no_memory();
    const char *found = err || !name ? NULL : strcmp(name, "Etc/UTC") == 0 ? "UTC" : name;
    lh_error_free(err);
    return found;
}

static const char *name_of_link(struct lh_arena *arena, const char *path)
{
    char target[PATH_MAX] = "";
    return readlink(path, target, sizeof target - 1) > 0 ? name_in(arena, target) : NULL;
}

const char *lh_zone_local_name(struct lh_arena *arena)
{
    const char *variable = getenv("TZ"), *name;
    if (variable) {
        variable += *variable == ':';
        name = name_in(arena, variable);
        name = name || *variable != '/' ? name : name_of_link(arena, variable);
        return name ? name : "UTC";
    }
    name = name_of_link(arena, "/etc/localtime");
    struct lh_bytes line = {0};
    if (!name)
        lh_error_free(lh_file_read(arena, "/etc/timezone", LH_KIB, &line));
    name = line.len ? name_in(arena, (const char *)line.data) : name;
    return name ? name : "UTC";
}
