#include "agent/control/inspect/epoll_words.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/collect/maps.h"
#include "agent/control/inject/threads.h"
#include "base/text.h"

struct reading {
    struct lh_arena *arena;
    word_list *words;
    bool lacks_memory;
};

/// "tfd: 5 events: 19 data: 55d0c0de12a0 ...".
static bool take_line(void *context, char *line, LH_UNUSED bool is_whole)
{
    struct reading *reading = context;
    const char *data = lh_text_starts_with(line, "tfd:") ? strstr(line, " data:") : NULL;
    if (data)
        reading->lacks_memory =
            !LH_PUSH(reading->arena, reading->words, strtoull(data + strlen(" data:"), NULL, 16));
    return reading->lacks_memory;
}

static bool is_epoll_set(DIR *folder, const char *name)
{
    char target[32] = "";
    return readlinkat(dirfd(folder), name, target, sizeof target - 1) > 0 &&
           lh_text_equal(target, "anon_inode:[eventpoll]");
}

struct lh_error *epoll_words_read(struct lh_arena *arena, pid_t tid, word_list *words)
{
    *words = (word_list){0};
    DIR *folder = opendir(proc_path(tid, "fd").text);
    if (!folder)
        return errno == ENOENT ? threads_ended()
                               : lh_error_errno(errno, "cannot list its descriptors");
    struct reading reading = {arena, words, false};
    for (struct dirent *entry; !reading.lacks_memory && (entry = readdir(folder));) {
        if (!is_epoll_set(folder, entry->d_name))
            continue;
        char name[32];
        snprintf(name, sizeof name, "fdinfo/%.16s", entry->d_name);
        maps_read_lines(tid, name, take_line, &reading);
    }
    closedir(folder);
    LH_TRY_ALLOC(!reading.lacks_memory);
    return NULL;
}
