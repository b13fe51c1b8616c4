#include "cli/files/file_notes.h"

#include "base/text.h"
#include "base/units.h"

enum { MOST_WARNINGS = 20, MOST_NAMED = 5 };

#define EVERY_ADVICE "--every DURATION says how far apart they were taken, in the order given"

struct file_warning {
    const char *text; // NULL stands for all those beyond the limit
    const char *first_name, *last_name;
    size_t files;
};

struct lh_error *file_notes_add(struct invocation *call, struct file_notes *notes, const char *name,
                                lh_texts warnings)
{
    for (size_t i = 0; i < warnings.count; i++) {
        size_t at = 0;
        while (at < LH_MIN(notes->warnings.count, MOST_WARNINGS) &&
               strcmp(notes->warnings.items[at].text, warnings.items[i]) != 0)
            at++;
        if (at == notes->warnings.count) {
            struct file_warning first = {.first_name = name};
            if (at < MOST_WARNINGS)
                LH_TRY_ALLOC(first.text = lh_arena_strdup(&call->arena, warnings.items[i]));
            LH_TRY_ALLOC(LH_PUSH(&call->arena, &notes->warnings, first));
        }
        struct file_warning *warning = &notes->warnings.items[at];
        warning->files += warning->last_name != name;
        warning->last_name = name;
    }
    return NULL;
}

LH_MUST_USE LH_PRINTF(2, 3) static struct lh_error *say(struct invocation *call, const char *format,
                                                        ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *note = lh_arena_vprintf(&call->arena, format, arguments);
    va_end(arguments);
    LH_TRY_ALLOC(note);
    command_notes(call, &note, 1);
    return NULL;
}

static struct lh_error *say_warning(struct invocation *call, const struct file_warning *warning)
{
    const char *text = warning->text ?: "there are more warnings, shown when fewer files are read";
    const char *stop = lh_text_ends_with(text, ".") ? "" : ".";
    size_t more = warning->files - 1;
    if (!more)
        return say(call, "%s: %s%s", warning->first_name, text, stop);
    return say(call, "%s and %zu more file%s: %s%s", warning->first_name, more, lh_plural(more),
               text, stop);
}

struct lh_error *file_notes_say(struct invocation *call, const struct file_notes *notes)
{
    for (size_t i = 0; i < notes->warnings.count; i++)
        LH_TRY(say_warning(call, &notes->warnings.items[i]));
    size_t count = notes->passed_over.count;
    if (!count)
        return NULL;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer names = {0};
    for (size_t i = 0; i < LH_MIN(count, MOST_NAMED); i++)
        lh_buffer_printf(&names, "%s%s", i ? ", " : "", notes->passed_over.items[i]);
    if (count > MOST_NAMED)
        lh_buffer_printf(&names, " and %zu more", count - MOST_NAMED);
    LH_TRY(lh_buffer_error(&names));
    return say(call, "Passed over %zu file%s in no known format: %s.", count, lh_plural(count),
               lh_buffer_text(&names));
}

static const char *why_no_rates(enum time_doubt doubt)
{
    switch (doubt) {
    case TIMES_MOSTLY_TIE:
        return "several of them state the same time";
    case TIMES_ONE_OPTION:
        return "--time gives them all one time";
    case TIMES_COPIED:
        return "they state no time, and their files' dates are under a second apart, as after "
               "copying";
    case TIMES_ONLY_ORDERED:
        return "their file says only which came first";
    default:
        return NULL;
    }
}

static struct lh_error *doubt_order(struct invocation *call, const file_list *files)
{
    const struct listed_file *late = files_find_shell_order(files);
    return late ? say(call,
                      "The order given counts here, and has %s before %s. For the order of their "
                      "numbers, name their folder or use 'ls -v'.",
                      late[-1].path, late->path)
                : NULL;
}

struct lh_error *file_notes_say_times(struct invocation *call, enum file_use use,
                                      const file_list *files, struct time_verdict times)
{
    const char *cause = why_no_rates(times.doubt);
    if (!times.snapshots && call->shared.every_ms && !call->held_notes)
        return say(
            call,
            "--every has no effect: no process has several snapshots in another tool's format.");
    if (!times.snapshots)
        return NULL;
    if (call->shared.every_ms || times.doubt >= TIMES_SOME_TIE)
        LH_TRY(doubt_order(call, files));
    if (use == FILES_FOR_LATEST && times.doubt == TIMES_ONLY_ORDERED)
        return NULL;
    if (use == FILES_FOR_LATEST)
        return say(call,
                   "%zu snapshots are taken as those of one process, and only the last, in "
                   "%s, is used.",
                   times.snapshots, times.last_path ?: "stdin");
    if (cause && use == FILES_FOR_RATES)
        return lh_error_new(LH_MALFORMED, "the time between %zu snapshots is unknown: %s; %s",
                            times.snapshots, cause, EVERY_ADVICE);
    if (cause && times.doubt != TIMES_ONLY_ORDERED)
        return say(call,
                   "The time between %zu snapshots is unknown: %s. They keep their order; %s.",
                   times.snapshots, cause, EVERY_ADVICE);
    if (times.doubt == TIMES_SOME_TIE)
        return say(call, "Some snapshots state the same time, and keep their order; %s.",
                   EVERY_ADVICE);
    if (times.doubt == TIMES_ARE_DATES)
        return say(call,
                   "The snapshots state no time, so their files' dates are used, which span %s. "
                   "If that is wrong, %s.",
                   lh_format_duration(times.span_ms).text, EVERY_ADVICE);
    return NULL;
}
