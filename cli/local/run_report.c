#include "cli/local/run_report.h"

#include "cli/text/findings.h"
#include "cli/text/stack_lists.h"
#include "proto/question.h"

// A longer list of what was live would push the verdict off the screen.
enum { FEW_STACKS = 3 };

static struct lh_error *was_probed(struct lh_arena *arena, struct lh_client *client, int64_t pid,
                                   bool *is_probed)
{
    Lh__Selection select = LH__SELECTION__INIT;
    LH_PB_SET(&select, pid, pid);
    Lh__PsQuery query = LH__PS_QUERY__INIT;
    query.select = &select;
    query.all = true;
    Lh__Answer *answer;
    LH_TRY(lh_client_ask(client, arena, LH_QUERY(PS, ps, &query), &answer));
    *is_probed = false;
    for (size_t i = 0; i < answer->ps->n_processes; i++)
        *is_probed |= answer->ps->processes[i]->mode != LH__MODE__OFF;
    return NULL;
}

static struct lh_error *note_unseen(struct lh_arena *arena, char *why, struct run_report *report)
{
    Lh__LeaksReply *leaks = report->leaks;
    // With no process at all, the server's advice is for a fleet and would mislead.
    size_t kept = leaks->processes ? leaks->n_notes : 0;
    char **notes = LH_NEW(arena, char *, kept + 1);
    LH_TRY_ALLOC(why && notes);
    notes[0] = report->unseen = why;
    for (size_t i = 0; i < kept; i++)
        notes[i + 1] = leaks->notes[i];
    leaks->notes = notes;
    leaks->n_notes = kept + 1;
    return NULL;
}

static bool has_note(const Lh__LeaksReply *leaks, const char *words)
{
    for (size_t i = 0; i < leaks->n_notes; i++)
        if (strstr(leaks->notes[i], words))
            return true;
    return false;
}

/// The findings' notes are printed just above, and a warning is the whole reason for an empty heap.
static void drop_repeated_notes(struct run_report *report)
{
    Lh__TopReply *live = report->live_at_exit;
    size_t kept = 0;
    for (size_t i = 0; i < live->n_notes; i++)
        if (!has_note(report->leaks, live->notes[i]) && (live->n_stacks || !report->warning))
            live->notes[kept++] = live->notes[i];
    live->n_notes = kept;
}

struct lh_error *run_report_gather(struct lh_arena *arena, struct lh_client *client,
                                   const char *name, int64_t pid,
                                   const struct shared_options *options, struct run_report *report)
{
    Lh__Selection everything = LH__SELECTION__INIT;
    Lh__Answer *answer;
    Lh__SnapshotQuery barrier = LH__SNAPSHOT_QUERY__INIT;
    barrier.select = &everything;
    LH_TRY(lh_client_ask(client, arena, LH_QUERY(SNAPSHOT, snapshot, &barrier), &answer));

    Lh__LeaksQuery leaks = LH__LEAKS_QUERY__INIT;
    leaks.select = &everything;
    leaks.limit = options->limit;
    LH_TRY(lh_client_ask(client, arena, LH_QUERY(LEAKS, leaks, &leaks), &answer));
    report->leaks = answer->leaks;

    Lh__TopQuery top = LH__TOP_QUERY__INIT;
    top.select = &everything;
    top.limit = options->json || options->is_limit_given ? options->limit : FEW_STACKS;
    LH_PB_SET(&top, all, true);
    LH_TRY(lh_client_ask(client, arena, LH_QUERY(TOP, top, &top), &answer));
    report->live_at_exit = answer->top;

    bool is_probed;
    LH_TRY(was_probed(arena, client, pid, &is_probed));
    drop_repeated_notes(report);
    // The agent has said the same, if the program lived long enough to be looked into.
    const char *reason = report->warning ? strstr(report->warning, ": ") : NULL;
    if (reason && !(report->leaks->processes && has_note(report->leaks, reason)))
        return note_unseen(arena, report->warning, report);
    if (is_probed || reason)
        return NULL;
    return note_unseen(
        arena,
        lh_arena_printf(arena, "The probe never loaded into %s, so its memory was not seen.", name),
        report);
}

static struct lh_error *print_json(const struct run_report *report, struct screen *screen)
{
    Lh__RunReport json = LH__RUN_REPORT__INIT;
    json.exit_status = report->exit_status;
    json.findings = report->leaks->findings;
    json.n_findings = report->leaks->n_findings;
    json.truncated = report->leaks->truncated;
    json.notes = report->leaks->notes;
    json.n_notes = report->leaks->n_notes;
    json.live_at_exit = report->live_at_exit;
    return screen_json(screen, &json.base);
}

struct lh_error *run_report_print(const struct run_report *report,
                                  const struct shared_options *options, struct screen *screen)
{
    if (options->json)
        return print_json(report, screen);
    struct next_step next = {.files = &report->snapshots_path, .file_count = 1};
    findings_print(report->leaks, report->snapshots_path ? &next : NULL, screen);
    const Lh__TopReply *live = report->live_at_exit;
    if (!live->processes)
        return NULL;
    screen_end_line(screen);
    screen_add(screen, STYLE_STRONG, "Live at exit");
    screen_say(screen, " (never freed, which alone does not make a leak):");
    stack_list_print_top(live, options->frames, screen);
    screen_notes(screen, live->notes, live->n_notes);
    return NULL;
}
