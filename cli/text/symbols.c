#include "cli/text/symbols.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/text/next_step.h"
#include "cli/text/table.h"

enum { ID_DIGITS = 12, MOST_PATHS_A_REASON = 5, INDENT = 2 };

static const char *quality_words(Lh__NameQuality quality)
{
    static const char *const words[] = {"none", "exported", "functions", "lines", "lines+inlined"};
    return (size_t)quality < LH_COUNT(words) ? words[quality] : "unknown";
}

static struct lh_enum_name form_of(const Lh__SymbolFile *file)
{
    return lh_pb_enum_name(&lh__symbol_file__form__descriptor, file->form);
}

size_t symbols_count_outcome(const Lh__SymbolsAddReport *report, Lh__AddedFile__Outcome outcome)
{
    size_t count = 0;
    for (size_t i = 0; i < report->n_files; i++)
        count += report->files[i]->outcome == outcome;
    return count;
}

static const char *remark_on(const Lh__AddedFile *added)
{
    return added->outcome == LH__ADDED_FILE__OUTCOME__ADDED ? added->file->limitation
                                                            : added->reason;
}

/// A build tree may have thousands of files with one remark.
static void print_remark(const Lh__SymbolsAddReport *report, size_t first, bool *is_said,
                         struct screen *screen)
{
    static const char *const headings[] = {"Added, but", "", "Skipped, as", "Failed, as"};
    const Lh__AddedFile *model = report->files[first];
    screen_say(screen, "%s %s:", headings[(size_t)model->outcome % LH_COUNT(headings)],
               remark_on(model));
    size_t count = 0;
    for (size_t i = first; i < report->n_files; i++) {
        const Lh__AddedFile *added = report->files[i];
        if (added->outcome != model->outcome || !lh_text_equal(remark_on(added), remark_on(model)))
            continue;
        is_said[i] = true;
        if (++count <= MOST_PATHS_A_REASON) {
            screen_add(screen, STYLE_PLAIN, "  %s", added->path);
            screen_end_line(screen);
        }
    }
    if (count > MOST_PATHS_A_REASON)
        screen_say(screen, "  and %zu more, which --json lists", count - MOST_PATHS_A_REASON);
}

static void print_totals(const Lh__SymbolsAddReport *report, int64_t bytes, struct screen *screen)
{
    size_t added = symbols_count_outcome(report, LH__ADDED_FILE__OUTCOME__ADDED);
    size_t present = symbols_count_outcome(report, LH__ADDED_FILE__OUTCOME__PRESENT);
    screen_flow(screen, 0, "Added %zu file%s", added, lh_plural(added));
    if (added)
        screen_flow(screen, 0, " (%s)", lh_format_size(bytes).text);
    if (present)
        screen_flow(screen, 0, "; the server already had %zu, or better", present);
    if (report->passed_over)
        screen_flow(screen, 0, "; passed over %s other%s",
                    lh_format_count(report->passed_over).text,
                    lh_plural((uint64_t)report->passed_over));
    screen_say(screen, ".");
}

struct lh_error *symbols_print_added(struct lh_arena *arena, const Lh__SymbolsAddReport *report,
                                     struct screen *screen)
{
    static const struct column columns[] = {{"BUILD-ID", COLUMN_TEXT},
                                            {"FORM", COLUMN_TEXT},
                                            {"NAMES", COLUMN_TEXT},
                                            {"SIZE", COLUMN_NUMBER},
                                            {"FILE", COLUMN_TEXT}};
    struct table table = TABLE_OF(arena, columns);
    int64_t bytes = 0;
    for (size_t i = 0; i < report->n_files; i++) {
        const Lh__SymbolFile *file = report->files[i]->file;
        if (report->files[i]->outcome != LH__ADDED_FILE__OUTCOME__ADDED)
            continue;
        table_printf(&table, "%.*s", ID_DIGITS, file->id);
        table_add(&table, form_of(file).text);
        table_add(&table,
                  file->form == LH__SYMBOL_FILE__FORM__DWZ ? NULL : quality_words(file->quality));
        table_add(&table, lh_format_size(file->bytes).text);
        table_add(&table, report->files[i]->path);
        bytes += file->bytes;
    }
    LH_TRY(table_print(&table, screen));
    bool *is_said = LH_NEW(arena, bool, report->n_files);
    LH_TRY_ALLOC(is_said);
    for (size_t i = 0; i < report->n_files; i++)
        if (!is_said[i] && remark_on(report->files[i]))
            print_remark(report, i, is_said, screen);
    print_totals(report, bytes, screen);
    return NULL;
}

static void add_file_row(struct table *table, const Lh__SymbolBuild *build,
                         const Lh__SymbolFile *file)
{
    bool is_first = file == build->files[0];
    table_add(table, is_first ? build->name : NULL);
    table_printf(table, "%.*s", is_first ? ID_DIGITS : 0, build->id);
    table_add(table, is_first ? quality_words(build->quality) : NULL);
    table_add(table, form_of(file).text);
    table_add(table, lh_format_size(file->bytes).text);
    table_printf(table, "%s %s",
                 file->origin == LH__SYMBOL_FILE__ORIGIN__UPLOAD
                     ? "upload by"
                     : lh_pb_enum_name(&lh__symbol_file__origin__descriptor, file->origin).text,
                 file->source ? file->source : "");
}

struct lh_error *symbols_print_list(struct lh_arena *arena, const Lh__SymbolsListReply *list,
                                    struct screen *screen)
{
    static const struct column columns[] = {{"MODULE", COLUMN_TEXT}, {"BUILD-ID", COLUMN_TEXT},
                                            {"NAMES", COLUMN_TEXT},  {"FILE", COLUMN_TEXT},
                                            {"SIZE", COLUMN_NUMBER}, {"FROM", COLUMN_TEXT}};
    struct table table = TABLE_OF(arena, columns);
    for (size_t i = 0; i < list->n_builds; i++)
        for (size_t j = 0; j < list->builds[i]->n_files; j++)
            add_file_row(&table, list->builds[i], list->builds[i]->files[j]);
    LH_TRY(table_print(&table, screen));
    for (size_t i = 0; i < list->n_builds; i++)
        if (list->builds[i]->problem)
            screen_say(screen, "%s (%.*s): %s.", list->builds[i]->name, ID_DIGITS,
                       list->builds[i]->id, list->builds[i]->problem);
    if (list->truncated)
        screen_truncated(screen, list->n_builds, list->builds_total, "builds");
    return NULL;
}

static void print_detail(const char *label, const char *text, struct screen *screen)
{
    if (!text)
        return;
    screen_add(screen, STYLE_FAINT, "  %s: ", label);
    screen_flow(screen, 2 * INDENT, "%s", text);
    screen_end_line(screen);
}

void symbols_print_missing(const Lh__SymbolsMissingReply *reply, struct screen *screen)
{
    for (size_t i = 0; i < reply->n_modules; i++) {
        const Lh__MissingModule *module = reply->modules[i];
        if (i)
            screen_end_line(screen);
        screen_add(screen, STYLE_STRONG, "%s", module->module);
        screen_flow(screen, INDENT, "  %s in %s stack%s lacks %s",
                    lh_format_size(module->live_bytes).text, lh_format_count(module->stacks).text,
                    lh_plural((uint64_t)module->stacks),
                    module->frames_without_name                  ? "names"
                    : module->quality == LH__NAME_QUALITY__LINES ? "inlined functions"
                                                                 : "lines");
        screen_end_line(screen);
        print_detail("build-id", module->id, screen);
        print_detail("reason", module->reason, screen);
        print_detail("debuginfod", module->debuginfod, screen);
        print_detail("to do", module->advice, screen);
    }
    if (reply->truncated)
        screen_truncated(screen, reply->n_modules, reply->modules_total, "modules");
    if (reply->n_modules) {
        screen_end_line(screen);
        next_step_say(screen, 0, "leakhound symbols add PATH");
    }
}
