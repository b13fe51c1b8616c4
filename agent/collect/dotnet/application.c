#include "agent/collect/dotnet/application.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/collect/procfs.h"
#include "base/file.h"
#include "base/text.h"

#define HOST "dotnet"
#define SUFFIX ".dll"

enum { LONGEST_NAME_BYTES = 127, MOST_WORDS = 16, MOST_LINE_BYTES = 4096 };

char *application_of_words(struct lh_arena *arena, const char *const *words, size_t count)
{
    if (count < 2 || !lh_text_equal(lh_base_name(*words), HOST))
        return NULL;
    size_t at = lh_text_equal(words[1], "exec") ? 2 : 1;
    while (at < count && lh_text_starts_with(words[at], "--")) // each option has a value
        at += 2;
    const char *file = at < count ? lh_base_name(words[at]) : "";
    if (strlen(file) <= strlen(SUFFIX) || !lh_text_ends_with(file, SUFFIX))
        return NULL;
    return lh_text_clean_copy(arena, file,
                              LH_MIN(strlen(file) - strlen(SUFFIX), LONGEST_NAME_BYTES));
}

char *application_of_process(struct lh_arena *arena, pid_t pid, const char *command)
{
    if (!lh_text_equal(command, HOST))
        return NULL;
    char line[MOST_LINE_BYTES + 1];
    LH_AUTO(lh_close) int fd = open(proc_path(pid, "cmdline").text, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? 0 : read(fd, line, MOST_LINE_BYTES);
    line[LH_MAX(len, 0)] = '\0';
    const char *words[MOST_WORDS];
    size_t count = 0;
    for (ssize_t at = 0; at < len && count < MOST_WORDS; at += (ssize_t)strlen(line + at) + 1)
        words[count++] = line + at;
    return application_of_words(arena, words, count);
}
