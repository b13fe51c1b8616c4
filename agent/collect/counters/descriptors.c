#include "agent/collect/counters/descriptors.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"

enum { MOST_EXAMINED = 8192, MOST_PILES = 3, SMALLEST_PILE = 8, DEEPEST_FOLDER = 4 };
enum { TYPE_COUNT = LH_COUNTER_OPEN_DEVICES - LH_COUNTER_OPEN_REGULAR + 1 };

struct pile {
    const char *name;
    int64_t count;
};

struct survey {
    pid_t pid;
    struct skips *skips;
    struct lh_arena scratch;
    struct lh_map places; // a pile's name, hashed, to 1 + its index
    LH_VECTOR(struct pile) piles;
    int64_t by_type[TYPE_COUNT], examined;
};

static void survey_deinit(struct survey *survey)
{
    lh_map_deinit(&survey->places);
    lh_arena_deinit(&survey->scratch);
}

static DIR *open_folder(pid_t pid, struct skips *skips)
{
    DIR *folder = opendir(proc_path(pid, "fd").text);
    if (!folder)
        skips_count_errno(skips, errno);
    return folder;
}

static const char *next_descriptor(DIR *folder)
{
    const struct dirent *entry;
    while ((entry = readdir(folder)) && !isdigit((unsigned char)*entry->d_name))
        continue;
    return entry ? entry->d_name : NULL;
}

int64_t descriptors_count(pid_t pid, struct skips *skips)
{
    // Since Linux 6.2 the folder's size is the count.
    struct stat facts;
    if (stat(proc_path(pid, "fd").text, &facts) == 0 && facts.st_size)
        return facts.st_size;
    DIR *folder = open_folder(pid, skips);
    if (!folder)
        return -1;
    int64_t count = 0;
    while (next_descriptor(folder))
        count++;
    closedir(folder);
    return count;
}

/// The length of a path's folder, cut before a deep or numbered part, so that the files of
/// /var/spool/job-17/ and /var/spool/job-18/ make one pile.
static int folder_length(const char *path)
{
    const char *end = path;
    for (int depth = 0; depth < DEEPEST_FOLDER; depth++) {
        const char *slash = strchr(end + 1, '/');
        if (!slash)
            break;
        size_t digits = 0;
        for (const char *at = end; at < slash; at++)
            digits += isdigit((unsigned char)*at) != 0;
        bool is_numbered = digits && isdigit((unsigned char)slash[-1]) &&
                           (end + 1 + digits == slash || strchr("-_.", slash[-1 - (long)digits]));
        if (depth && is_numbered)
            break;
        end = slash;
    }
    return end == path ? 1 : (int)(end - path);
}

static const char *protocol_words(const char *protocol)
{
    if (lh_text_starts_with(protocol, "TCP"))
        return "TCP";
    if (lh_text_starts_with(protocol, "UDP"))
        return "UDP";
    return lh_text_starts_with(protocol, "UNIX") ? "Unix" : protocol;
}

LH_PRINTF(2, 3)
static struct descriptor_kind kind_named(enum lh_counter type, const char *format, ...)
{
    struct descriptor_kind kind = {.type = type};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(kind.pile, sizeof kind.pile, format, arguments);
    va_end(arguments);
    lh_text_clean(kind.pile);
    return kind;
}

struct descriptor_kind descriptor_kind_of(const char *link, const char *protocol)
{
    if (lh_text_starts_with(link, "socket:"))
        return kind_named(LH_COUNTER_OPEN_SOCKETS, "%s%ssockets", protocol_words(protocol),
                          *protocol ? " " : "");
    if (lh_text_starts_with(link, "pipe:"))
        return kind_named(LH_COUNTER_OPEN_PIPES, "pipes");
    if (*link != '/') {
        const char *name = lh_text_starts_with(link, "anon_inode:") ? strchr(link, ':') + 1 : link;
        name += *name == '[';
        return kind_named(LH_COUNTER_OPEN_EVENTS, "%.*s descriptors", (int)strcspn(name, ":]"),
                          name);
    }
    if (lh_text_starts_with(link, "/memfd:"))
        return kind_named(LH_COUNTER_OPEN_REGULAR, "memfds");
    if (lh_text_starts_with(link, "/dev/") && !lh_text_starts_with(link, "/dev/shm/")) {
        int len = (int)strcspn(link, "0123456789");
        return kind_named(LH_COUNTER_OPEN_DEVICES, "descriptors of %.*s%s", len, link,
                          link[len] ? "*" : "");
    }
    return kind_named(LH_COUNTER_OPEN_REGULAR, "%sfiles in %.*s",
                      lh_text_ends_with(link, PROC_DELETED) ? "deleted " : "", folder_length(link),
                      link);
}

static void add_to_pile(struct survey *survey, const char *name)
{
    struct lh_map_entry *place = lh_map_insert(&survey->places, lh_hash_text(0, name));
    if (place && !place->number) {
        struct pile pile = {.name = lh_arena_strdup(&survey->scratch, name)};
        if (pile.name && LH_PUSH(&survey->scratch, &survey->piles, pile))
            place->number = survey->piles.count;
    }
    if (place && place->number)
        survey->piles.items[place->number - 1].count++;
}

/// It reads only the link, since a look at the file itself could hang on a dead file server.
static void examine(struct survey *survey, DIR *folder, const char *number)
{
    char link[PATH_MAX], protocol[32] = "";
    ssize_t len = readlinkat(dirfd(folder), number, link, sizeof link - 1);
    if (len < 0) {
        skips_count_errno(survey->skips, errno);
        return;
    }
    link[len] = '\0';
    if (lh_text_starts_with(link, "socket:")) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/fd/%.16s", survey->pid, number);
        if (getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) < 0)
            *protocol = '\0';
    }
    struct descriptor_kind kind = descriptor_kind_of(link, protocol);
    survey->by_type[kind.type - LH_COUNTER_OPEN_REGULAR]++;
    survey->examined++;
    add_to_pile(survey, kind.pile);
}

static int largest_first(const void *left, const void *right)
{
    const struct pile *a = left, *b = right;
    return a->count != b->count ? LH_COMPARE(b->count, a->count) : strcmp(a->name, b->name);
}

void descriptors_survey(pid_t pid, int64_t count, struct skips *skips, struct lh_arena *arena,
                        struct lh_sample *sample)
{
    DIR *folder = open_folder(pid, skips);
    if (!folder)
        return;
    LH_AUTO(survey_deinit) struct survey survey = {.pid = pid, .skips = skips};
    uint64_t one_in = (uint64_t)count / MOST_EXAMINED + 1;
    // By a hash, as a program may open its kinds of file in turn.
    for (const char *number;
         survey.examined < 2 * MOST_EXAMINED && (number = next_descriptor(folder));)
        if (lh_hash_text(0, number) % one_in == 0)
            examine(&survey, folder, number);
    closedir(folder);
    if (count && !survey.examined)
        return;
    int64_t times = one_in > 1 ? count : 1, over = one_in > 1 ? survey.examined : 1;
    for (int i = 0; i < TYPE_COUNT; i++)
        lh_sample_add(sample, (enum lh_counter)(LH_COUNTER_OPEN_REGULAR + i),
                      survey.by_type[i] * times / over);
    lh_sort(survey.piles.items, survey.piles.count, sizeof(struct pile), largest_first);
    for (size_t i = 0; i < LH_MIN(survey.piles.count, MOST_PILES); i++) {
        const struct pile *pile = &survey.piles.items[i];
        const char *name = pile->count >= SMALLEST_PILE ? lh_arena_strdup(arena, pile->name) : NULL;
        if (name)
            lh_sample_add_detail(sample, LH_COUNTER_OPEN_PILE, name, pile->count * times / over);
    }
}
