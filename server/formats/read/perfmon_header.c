#include "server/formats/read/perfmon_header.h"

#include <strings.h>

#include "base/text.h"
#include "server/formats/decoder.h"
#include "server/formats/read/perfmon_cells.h"
#include "server/formats/read/scan.h"

enum { MOST_COLUMNS = 50000, MOST_BIAS_MINUTES = 24 * 60 };

static bool is_like_path(struct lh_bytes cell)
{
    return cell.len > 3 && *cell.data == '\\' && memchr(cell.data + 2, '\\', cell.len - 2);
}

/// People rename the first cell, so the second decides. A command line names a path before that.
char header_delimiter(struct lh_bytes line)
{
    for (const char *delimiter = ",\t;|"; *delimiter; delimiter++) {
        struct cells cells = {line, .delimiter = *delimiter};
        struct lh_bytes first, second;
        if (!cells_next(&cells, &first) || !cells_next(&cells, &second))
            continue;
        bool is_marked = lh_bytes_start_with(first, "(PDH-");
        if ((is_marked || !memchr(first.data, '\\', first.len)) && is_like_path(second))
            return *delimiter;
    }
    return 0;
}

/// Only a number in the last brackets is one: the zone's name may be cut short anywhere. A blank
/// before the digits may stand where the sign was.
static void read_bias(struct lh_bytes cell, struct header *header)
{
    const uint8_t *open = memrchr(cell.data, '(', cell.len);
    if (!open)
        return;
    scan_take(&cell, (size_t)(open - cell.data) + 1);
    if (scan_has(cell, " "))
        return;
    int32_t sign = scan_text(&cell, "-") || scan_text(&cell, "\u2212") ? -1 : 1;
    scan_text(&cell, "+");
    uint64_t minutes;
    header->has_bias = scan_number(&cell, 10, &minutes) && minutes <= MOST_BIAS_MINUTES &&
                       scan_text(&cell, ")") && !cell.len;
    header->bias_minutes = header->has_bias ? sign * (int32_t)minutes : 0;
}

struct path {
    char *host, *object, *instance, *counter;
};

/// Cuts `text` up. An instance may hold brackets and backslashes, and a counter brackets.
static bool split_path(char *text, struct path *path)
{
    *path = (struct path){.object = text + (*text == '\\')};
    if (*path->object == '\\') {
        path->host = path->object + 1;
        if (!(path->object = strchr(path->host, '\\')))
            return false;
        *path->object++ = '\0';
    }
    char *last = strrchr(path->object, '\\');
    if (!last)
        return false;
    *last = '\0';
    path->counter = last + 1;
    char *open = strchr(path->object, '(');
    if (open && last[-1] == ')') {
        *open = last[-1] = '\0';
        path->instance = open + 1;
    }
    return true;
}

static bool is_telling(const char *name)
{
    return !bytes_are_ascii(lh_bytes_of_text(name)) && perfmon_knows_name(name);
}

static struct lh_error *count_known_names(struct input *input, struct cells cells, size_t *count,
                                          bool *needs_page)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    *count = 0;
    for (struct lh_bytes cell; cells_next(&cells, &cell);) {
        if (!is_like_path(cell) || bytes_are_ascii(cell))
            continue;
        char *text = input_text(input, &scratch, cell);
        LH_TRY_ALLOC(text);
        *needs_page |= !lh_bytes_start_with(cell, text); // it would be the same in UTF-8
        struct path path;
        *count += split_path(text, &path) && (is_telling(path.object) || is_telling(path.counter));
    }
    return NULL;
}

/// Logs are in an ANSI code page, and what typeperf prints is in the console's.
static struct lh_error *infer_code_page(struct reading *reading, struct cells cells)
{
    static const char *const pages[] = {"WINDOWS-1252", "WINDOWS-1251", "WINDOWS-1250", "CP850",
                                        "CP866"};
    if (input_knows_encoding(reading->input) || bytes_are_ascii(cells.rest))
        return NULL;
    size_t best = 0, most = 0;
    bool needs_page = false;
    for (size_t i = 0, count; i < LH_COUNT(pages); i++) {
        LH_TRY(input_set_code_page(reading->input, pages[i]));
        LH_TRY(count_known_names(reading->input, cells, &count, &needs_page));
        best = count > most ? i : best;
        most = LH_MAX(most, count);
    }
    LH_TRY(input_set_code_page(reading->input, pages[best]));
    if (most || !needs_page)
        return NULL;
    return reading_warn(reading,
                        "no known name shows its code page, so it is read as %s; "
                        "--encoding settles it",
                        pages[best]);
}

/// One --counter.
struct alias {
    const struct meaning *meaning;
    const char *heading;
    bool is_used;
};

static struct lh_error *read_aliases(struct reading *reading, struct alias **aliases)
{
    const lh_texts *given = &reading->hints->counters;
    LH_TRY_ALLOC(*aliases = LH_NEW(&reading->scratch, struct alias, given->count));
    for (size_t i = 0; i < given->count; i++) {
        const char *equals = strchr(given->items[i], '=');
        const char *ours = lh_arena_copy(&reading->scratch, given->items[i],
                                         equals ? (size_t)(equals - given->items[i]) : 0);
        LH_TRY_ALLOC(ours);
        LH_TRY(perfmon_meaning_of_ours(ours, &(*aliases)[i].meaning));
        (*aliases)[i].heading = given->items[i] + strlen(ours) + 1;
    }
    return NULL;
}

/// The whole of a heading, or its end from any backslash on.
static bool alias_fits(const struct alias *alias, const struct heading *heading)
{
    size_t len = strlen(alias->heading), whole = strlen(heading->text);
    if (len > whole || (alias->meaning->object == OBJECT_MEMORY) != !heading->instance)
        return false;
    const char *end = heading->text + whole - len;
    return strcasecmp(end, alias->heading) == 0 && (*end == '\\' || end[-1] == '\\');
}

/// They stand for the whole machine.
static bool is_no_program(const char *instance)
{
    static const char *const names[] = {"_Total", "_Global_", "Idle", "Idle:0"};
    for (size_t i = 0; i < LH_COUNT(names); i++)
        if (strcasecmp(instance, names[i]) == 0)
            return true;
    return !*instance;
}

static struct lh_error *read_heading(struct reading *reading, struct lh_bytes cell,
                                     struct alias *aliases, struct heading *heading)
{
    *heading = (struct heading){0};
    if (!is_like_path(cell))
        return NULL;
    char *text = input_text(reading->input, &reading->scratch, cell), *parts;
    LH_TRY_ALLOC(text && (parts = lh_arena_strdup(&reading->scratch, text)));
    struct path path;
    if (*text != '\\' || !split_path(parts, &path))
        return NULL;
    *heading = (struct heading){text, path.host && *path.host ? path.host : reading->hints->node,
                                path.instance, perfmon_object_named(path.object), NULL};
    heading->meaning = perfmon_meaning(heading->object, path.counter);
    for (size_t i = 0; i < reading->hints->counters.count; i++) {
        if (!alias_fits(&aliases[i], heading))
            continue;
        aliases[i].is_used = true;
        heading->meaning = aliases[i].meaning;
        heading->object = aliases[i].meaning->object;
    }
    bool is_of_program = heading->instance && !is_no_program(heading->instance);
    if (heading->object == OBJECT_MEMORY ? heading->instance != NULL : !is_of_program) {
        heading->object = OBJECT_OTHER;
        heading->meaning = NULL;
    }
    return NULL;
}

struct lh_error *header_read(struct reading *reading, struct lh_bytes line, struct header *header)
{
    *header = (struct header){.delimiter = header_delimiter(line)};
    struct cells cells = {line, .delimiter = header->delimiter};
    struct lh_bytes cell;
    cells_next(&cells, &cell);
    read_bias(cell, header);
    struct alias *aliases;
    LH_TRY(read_aliases(reading, &aliases));
    LH_TRY(infer_code_page(reading, cells));
    while (cells_next(&cells, &cell)) {
        if (++header->cell_count > MOST_COLUMNS)
            return lh_error_new(LH_LIMIT, "a log may have %d columns; 'relog -c' picks some",
                                MOST_COLUMNS);
        struct heading heading;
        LH_TRY(read_heading(reading, cell, aliases, &heading));
        LH_TRY_ALLOC(LH_PUSH(&reading->scratch, &header->headings, heading));
    }
    if (cells.is_cut && is_like_path(cell))
        return lh_error_new(LH_MALFORMED, "the header is cut short");
    header->is_cut = cells.is_cut;
    while (header->headings.count && !header->headings.items[header->headings.count - 1].text)
        header->headings.count--;
    for (size_t i = 0; i < reading->hints->counters.count; i++)
        if (!aliases[i].is_used)
            LH_TRY(reading_warn(reading, "no column suits --counter %s",
                                reading->hints->counters.items[i]));
    return NULL;
}
