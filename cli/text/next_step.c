#include "cli/text/next_step.h"

#include <inttypes.h>

#include "base/calendar.h"
#include "base/shell.h"
#include "base/text.h"

enum { CONTINUATION_COLUMN = 4, MOST_FILES = 8 };

char *next_step_word(struct lh_arena *arena, const char *path)
{
    const char *quoted = lh_shell_word(arena, path);
    char *word = quoted ? lh_arena_printf(arena, "%s%s", *path == '-' ? "./" : "", quoted) : NULL;
    lh_text_clean(word);
    return word;
}

void next_step_say(struct screen *screen, int indent, const char *format, ...)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    const char *command = lh_arena_vprintf(&arena, format, arguments);
    va_end(arguments);
    if (!command)
        return;
    screen_pad(screen, indent);
    screen_add(screen, STYLE_FAINT, "next:");
    screen_add(screen, STYLE_PLAIN, " %s", command);
    screen_end_line(screen);
}

/// `word` is NULL for an option that was not given.
static void add_word(struct screen *screen, const char *prefix, const char *word)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    const char *quoted = word ? lh_shell_word(&arena, word) : NULL;
    if (!quoted)
        return;
    int width = screen_text_width(prefix) + screen_text_width(quoted) + (int)strlen(" \\");
    // A break does not help a word that no line can hold.
    if (screen->column + 1 + width > SCREEN_COLUMNS &&
        CONTINUATION_COLUMN + width <= SCREEN_COLUMNS + (int)strlen(" \\")) {
        screen_add(screen, STYLE_PLAIN, " \\");
        screen_end_line(screen);
        screen_pad(screen, CONTINUATION_COLUMN - 1);
    }
    screen_add(screen, STYLE_PLAIN, " %s%s", prefix, quoted);
}

/// The id says which service it is.
static void add_processes(const Lh__Selection *select, struct screen *screen)
{
    add_word(screen, "--version ", select->version);
    add_word(screen, "--node ", select->node);
    for (size_t i = 0; i < select->n_labels; i++)
        add_word(screen, "--label ", select->labels[i]);
    if (select->has_pid) {
        struct lh_label pid;
        snprintf(pid.text, sizeof pid.text, "%" PRId64, select->pid);
        add_word(screen, "--pid ", pid.text);
    }
}

static void add_times(const Lh__Selection *select, struct screen *screen)
{
    if (select->has_since_unix_ms)
        add_word(screen, "--since ", lh_format_rfc3339(select->since_unix_ms).text);
    if (select->has_until_unix_ms)
        add_word(screen, "--until ", lh_format_rfc3339(select->until_unix_ms).text);
}

/// It scans a running process, so it is no step from files or from the past.
static bool can_ask_why(const struct next_step *step, const Lh__Finding *finding)
{
    return (finding->kind == LH__KIND__HEAP || finding->kind == LH__KIND__MANAGED) &&
           !step->file_count && !(step->select && step->select->has_until_unix_ms);
}

static void add_why(const struct next_step *step, const Lh__Finding *finding, struct screen *screen)
{
    screen_add(screen, STYLE_PLAIN, " leakhound why %s", finding->id);
    if (step->select)
        add_processes(step->select, screen);
    screen_end_line(screen);
}

void next_step_print_why(const struct next_step *step, const Lh__Finding *finding,
                         struct screen *screen)
{
    if (!can_ask_why(step, finding))
        return;
    screen_end_line(screen);
    screen_add(screen, STYLE_FAINT, "next:");
    add_why(step, finding, screen);
}

void next_step_print(const struct next_step *step, const Lh__Finding *finding,
                     struct screen *screen)
{
    screen_add(screen, STYLE_FAINT, "  next:");
    screen_add(screen, STYLE_PLAIN, " leakhound show %s", finding->id);
    if (step->select) {
        add_processes(step->select, screen);
        add_times(step->select, screen);
    }
    for (size_t i = 0; i < step->symbols.count; i++)
        add_word(screen, "--symbols ", step->symbols.items[i]);
    // It may have named a service for files that have none.
    if (step->file_count && step->select)
        add_word(screen, "--service ", step->select->service);
    for (size_t i = 0; i + 1 < step->file_words.count; i += 2) {
        struct lh_label option;
        snprintf(option.text, sizeof option.text, "%s ", step->file_words.items[i]);
        add_word(screen, option.text, step->file_words.items[i + 1]);
    }
    if (step->file_count > MOST_FILES)
        add_word(screen, "", "FILE...");
    for (size_t i = 0; step->file_count <= MOST_FILES && i < step->file_count; i++) {
        const char *file = step->files[i];
        add_word(screen, file[0] == '-' && file[1] ? "./" : "", file);
    }
    screen_end_line(screen);
    if (can_ask_why(step, finding)) {
        screen_pad(screen, (int)strlen("  next:"));
        add_why(step, finding, screen);
    }
}

void next_step_print_type(const Lh__Selection *select, const char *type, struct screen *screen)
{
    if (select->has_until_unix_ms || !(select->service || select->has_pid))
        return;
    screen_end_line(screen);
    screen_add(screen, STYLE_FAINT, "next:");
    screen_add(screen, STYLE_PLAIN, " leakhound why");
    add_word(screen, "--service ", select->service);
    add_processes(select, screen);
    add_word(screen, "--type ", type);
    screen_end_line(screen);
}
