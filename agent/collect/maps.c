#include "agent/collect/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/collect/proc/procfs.h"
#include "base/file.h"
#include "base/text.h"

bool maps_parse_line(char *line, struct mapping *mapping)
{
    enum { RANGE, RIGHTS, OFFSET, DEVICE, INODE, FIELD_COUNT };
    char *fields[FIELD_COUNT], *path = line;
    line[strcspn(line, "\n")] = '\0';
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!(fields[i] = strtok_r(path, " ", &path)))
            return false;
    path += strspn(path, " ");
    const char *dash = strchr(fields[RANGE], '-');
    if (*path != '/' || !dash)
        return false;
    *mapping = (struct mapping){.start = strtoull(fields[RANGE], NULL, 16),
                                .end = strtoull(dash + 1, NULL, 16),
                                .offset = strtoull(fields[OFFSET], NULL, 16),
                                .inode = strtoull(fields[INODE], NULL, 10),
                                .is_code = strchr(fields[RIGHTS], 'x') != NULL,
                                .is_deleted = lh_text_ends_with(path, PROC_DELETED),
                                .path = path};
    if (mapping->is_deleted)
        path[strlen(path) - strlen(PROC_DELETED)] = '\0';
    return true;
}

int maps_read_lines(pid_t pid, const char *name, maps_line_fn *take, void *context)
{
    LH_AUTO(lh_close) int fd = open(proc_path(pid, name).text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    char text[2 * PATH_MAX + 1];
    bool begins_line = true;
    for (size_t held = 0;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, text + held, sizeof text - 1 - held));
        if (got <= 0)
            return got ? errno : 0;
        char *line = text, *end = text + held + got;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));) {
            *newline = '\0';
            if (begins_line && take(context, line, true))
                return 0;
            begins_line = true;
            line = newline + 1;
        }
        held = (size_t)(end - line);
        memmove(text, line, held);
        if (held < sizeof text - 1)
            continue;
        text[held] = '\0';
        if (begins_line && take(context, text, false))
            return 0;
        begins_line = false;
        held = 0;
    }
}

struct search {
    maps_visit_fn *visit;
    void *context;
    bool is_over;
};

static bool visit_line(void *context, char *line, bool is_whole)
{
    struct search *search = context;
    struct mapping mapping;
    search->is_over =
        is_whole && maps_parse_line(line, &mapping) && search->visit(search->context, &mapping);
    return search->is_over;
}

bool maps_search(pid_t pid, maps_visit_fn *visit, void *context)
{
    struct search search = {visit, context, false};
    maps_read_lines(pid, "maps", visit_line, &search);
    return search.is_over;
}
