#include "agent/probe/preload_list.h"

#include <stdbool.h>
#include <string.h>

#include "agent/probe/symbols.h"

#define SEPARATORS " :"

/// By its file name alone, as the loader searches for an entry that has no slash.
static bool is_probe(const char *entry, size_t len)
{
    const char *path = symbols_own_module()->l_name, *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    size_t name_len = strlen(name);
    if (len < name_len || strncmp(entry + len - name_len, name, name_len) != 0)
        return false;
    return len == name_len || entry[len - name_len - 1] == '/';
}

void preload_list_drop_probe(char *list)
{
    for (char *entry = list; *entry;) {
        size_t len = strcspn(entry, SEPARATORS), skipped = len + strspn(entry + len, SEPARATORS);
        if (!is_probe(entry, len)) {
            entry += skipped;
            continue;
        }
        size_t rest = strlen(entry + skipped);
        memmove(entry, entry + skipped, rest);
        memset(entry + rest, 0, skipped); // or /proc would show the old tail as a variable
    }
}
