#include "agent/collect/maps.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

bool maps_parse_line(char *line, struct mapping *mapping)
{
    static const char deleted[] = " (deleted)";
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
                                .is_deleted = lh_text_ends_with(path, deleted),
                                .path = path};
    if (mapping->is_deleted)
        path[strlen(path) - strlen(deleted)] = '\0';
    return true;
}

bool maps_search(pid_t pid, maps_visit_fn *visit, void *context)
{
    FILE *maps = fopen(proc_path(pid, "maps").text, "re");
    if (!maps)
        return false;
    char line[PATH_MAX + 128];
    bool found = false;
    // The rest of a line that is too long must not pass for one of its own.
    for (bool begins = true; !found && fgets(line, sizeof line, maps);) {
        bool ends = strchr(line, '\n') != NULL;
        struct mapping mapping;
        found = begins && ends && maps_parse_line(line, &mapping) && visit(context, &mapping);
        begins = ends;
    }
    fclose(maps);
    return found;
}
