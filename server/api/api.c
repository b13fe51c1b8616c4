#include "server/api/api.h"

#include "server/api/access.h"
#include "server/api/audited.h"
#include "server/api/backup.h"
#include "server/api/choice.h"
#include "server/api/control.h"
#include "server/api/counters.h"
#include "server/api/dumps.h"
#include "server/api/export.h"
#include "server/api/finding_changes.h"
#include "server/api/findings.h"
#include "server/api/heap.h"
#include "server/api/hunt_start.h"
#include "server/api/hunts.h"
#include "server/api/import.h"
#include "server/api/inventory.h"
#include "server/api/members.h"
#include "server/api/notify.h"
#include "server/api/schedules.h"
#include "server/api/services.h"
#include "server/api/show.h"
#include "server/api/snapshot.h"
#include "server/api/status.h"
#include "server/api/symbol_gaps.h"
#include "server/api/symbol_list.h"
#include "server/api/symbol_uploads.h"
#include "server/api/triage.h"
#include "server/api/triggers.h"
#include "server/api/web_access.h"
#include "server/api/why.h"

static struct lh_error *dispatch_symbols(const struct asking *asking, const Lh__Query *query,
                                         Lh__Answer *answer)
{
    switch (query->body_case) {
    case LH__QUERY__BODY_SYMBOLS_OFFER:
        return answer_symbols_offer(asking, query->symbols_offer, &answer->symbols_offer);
    case LH__QUERY__BODY_SYMBOLS_PIECE:
        return answer_symbols_piece(asking, query->symbols_piece, &answer->symbols_piece);
    case LH__QUERY__BODY_SYMBOLS_ADD:
        return answer_symbols_add(asking, query->symbols_add, &answer->symbols_add);
    case LH__QUERY__BODY_SYMBOLS_WAIT:
        return answer_symbols_wait(asking, &answer->symbols_wait);
    case LH__QUERY__BODY_SYMBOLS_LIST:
        return answer_symbols_list(asking, query->symbols_list, &answer->symbols_list);
    case LH__QUERY__BODY_SYMBOLS_MISSING:
        return answer_symbols_missing(asking, query->symbols_missing, &answer->symbols_missing);
    default:
        return lh_error_new(LH_UNSUPPORTED,
                            "the server (" LH_VERSION ") does not know this query; upgrade it");
    }
}

/// The queries that copy a process, files or the store.
static struct lh_error *dispatch_copying(const struct asking *asking, const Lh__Query *query,
                                         Lh__Answer *answer)
{
    switch (query->body_case) {
    case LH__QUERY__BODY_WHY:
        return answer_why(asking, query->why, &answer->why);
    case LH__QUERY__BODY_WHY_LAST:
        return answer_why_last(asking, query->why_last, &answer->why_last);
    case LH__QUERY__BODY_BACKUP:
        return answer_backup(asking, query->backup, &answer->backup);
    case LH__QUERY__BODY_BACKUP_PIECE:
        return answer_backup_piece(asking, query->backup_piece, &answer->backup_piece);
    case LH__QUERY__BODY_IMPORT_PIECE:
        return answer_import_piece(asking, query->import_piece, &answer->import_piece);
    case LH__QUERY__BODY_IMPORT_FILES:
        return answer_import(asking, query->import_files, &answer->import_files);
    case LH__QUERY__BODY_DUMP_PLAN:
        return answer_dump_plan(asking, query->dump_plan, &answer->dump_plan);
    case LH__QUERY__BODY_DUMP_TAKE:
        return answer_dump_take(asking, query->dump_take, &answer->dump_take);
    case LH__QUERY__BODY_DUMP_LIST:
        return answer_dump_list(asking, query->dump_list, &answer->dump_list);
    case LH__QUERY__BODY_DUMP_OPEN:
        return answer_dump_open(asking, query->dump_open, &answer->dump_open);
    case LH__QUERY__BODY_DUMP_READ:
        return answer_dump_read(asking, query->dump_read, &answer->dump_read);
    case LH__QUERY__BODY_DUMP_REMOVE:
        return answer_dump_remove(asking, query->dump_remove, &answer->dump_remove);
    default:
        return dispatch_symbols(asking, query, answer);
    }
}

static struct lh_error *dispatch_alerts(const struct asking *asking, const Lh__Query *query,
                                        Lh__Answer *answer)
{
    switch (query->body_case) {
    case LH__QUERY__BODY_NOTIFY_ADD:
        return answer_notify_add(asking, query->notify_add, &answer->notify_add);
    case LH__QUERY__BODY_NOTIFY_LIST:
        return answer_notify_list(asking, &answer->notify_list);
    case LH__QUERY__BODY_NOTIFY_TEST:
        return answer_notify_test(asking, query->notify_test, &answer->notify_test);
    case LH__QUERY__BODY_NOTIFY_REMOVE:
        return answer_notify_remove(asking, query->notify_remove, &answer->notify_remove);
    case LH__QUERY__BODY_TRIGGER_ADD:
        return answer_trigger_add(asking, query->trigger_add, &answer->trigger_add);
    case LH__QUERY__BODY_TRIGGER_LIST:
        return answer_trigger_list(asking, query->trigger_list, &answer->trigger_list);
    case LH__QUERY__BODY_TRIGGER_REMOVE:
        return answer_trigger_remove(asking, query->trigger_remove, &answer->trigger_remove);
    default:
        return dispatch_copying(asking, query, answer);
    }
}

static struct lh_error *dispatch(const struct asking *asking, const Lh__Query *query,
                                 Lh__Answer *answer)
{
    LH_TRY(check_selection_of(query));
    lh__answer__init(answer);
    answer->body_case = (Lh__Answer__BodyCase)query->body_case;
    switch (query->body_case) {
    case LH__QUERY__BODY_STATUS:
        return answer_status(asking, &answer->status);
    case LH__QUERY__BODY_NODES:
        return answer_nodes(asking, query->nodes, &answer->nodes);
    case LH__QUERY__BODY_SERVICES:
        return answer_services(asking, query->services, &answer->services);
    case LH__QUERY__BODY_PS:
        return answer_ps(asking, query->ps, &answer->ps);
    case LH__QUERY__BODY_SNAPSHOT:
        return answer_snapshot(asking, query->snapshot, &answer->snapshot);
    case LH__QUERY__BODY_TOP:
        return answer_top(asking, query->top, &answer->top);
    case LH__QUERY__BODY_DIFF:
        return answer_diff(asking, query->diff, &answer->diff);
    case LH__QUERY__BODY_LEAKS:
        return answer_leaks(asking, query->leaks, &answer->leaks);
    case LH__QUERY__BODY_SHOW:
        return answer_show(asking, query->show, &answer->show);
    case LH__QUERY__BODY_WHY_PLAN:
        return answer_why_plan(asking, query->why_plan, &answer->why_plan);
    case LH__QUERY__BODY_FINDINGS_LIST:
        return answer_findings_list(asking, query->findings_list, &answer->findings_list);
    case LH__QUERY__BODY_FINDINGS_HISTORY:
        return answer_findings_history(asking, query->findings_history, &answer->findings_history);
    case LH__QUERY__BODY_FINDINGS_ACK:
        return answer_findings_ack(asking, query->findings_ack, &answer->findings_ack);
    case LH__QUERY__BODY_FINDINGS_REOPEN:
        return answer_findings_reopen(asking, query->findings_reopen, &answer->findings_reopen);
    case LH__QUERY__BODY_FINDINGS_MUTE:
        return answer_findings_mute(asking, query->findings_mute, &answer->findings_mute);
    case LH__QUERY__BODY_FINDINGS_UNMUTE:
        return answer_findings_unmute(asking, query->findings_unmute, &answer->findings_unmute);
    case LH__QUERY__BODY_FINDINGS_MUTES:
        return answer_findings_mutes(asking, &answer->findings_mutes);
    case LH__QUERY__BODY_COUNTERS:
        return answer_counters(asking, query->counters, &answer->counters);
    case LH__QUERY__BODY_EXPORT_FILE:
        return answer_export(asking, query->export_file, &answer->export_file);
    case LH__QUERY__BODY_FLAME:
        return answer_flame(asking, query->flame, &answer->flame);
    case LH__QUERY__BODY_TOKEN:
        return answer_token(asking, query->token, &answer->token);
    case LH__QUERY__BODY_TOKEN_LIST:
        return answer_token_list(asking, &answer->token_list);
    case LH__QUERY__BODY_TOKEN_REVOKE:
        return answer_token_revoke(asking, query->token_revoke, &answer->token_revoke);
    case LH__QUERY__BODY_ACCESS_LIST:
        return answer_access_list(asking, query->access_list, &answer->access_list);
    case LH__QUERY__BODY_ACCESS_REVOKE:
        return answer_access_revoke(asking, query->access_revoke, &answer->access_revoke);
    case LH__QUERY__BODY_WEB_LINK:
        return answer_web_link(asking, query->web_link, &answer->web_link);
    case LH__QUERY__BODY_WEB_CA:
        return answer_web_ca(asking, &answer->web_ca);
    case LH__QUERY__BODY_AUDIT:
        return answer_audit(asking, query->audit, &answer->audit);
    case LH__QUERY__BODY_CONTROL:
        return answer_control(asking, query->control, &answer->control);
    case LH__QUERY__BODY_HUNT_START:
        return answer_hunt_start(asking, query->hunt_start, &answer->hunt_start);
    case LH__QUERY__BODY_HUNT_LIST:
        return answer_hunt_list(asking, query->hunt_list, &answer->hunt_list);
    case LH__QUERY__BODY_HUNT_WATCH:
        return answer_hunt_watch(asking, query->hunt_watch, &answer->hunt_watch);
    case LH__QUERY__BODY_HUNT_REPORT:
        return answer_hunt_report(asking, query->hunt_report, &answer->hunt_report);
    case LH__QUERY__BODY_HUNT_STOP:
        return answer_hunt_stop(asking, query->hunt_stop, &answer->hunt_stop);
    case LH__QUERY__BODY_SCHEDULE_ADD:
        return answer_schedule_add(asking, query->schedule_add, &answer->schedule_add);
    case LH__QUERY__BODY_SCHEDULE_LIST:
        return answer_schedule_list(asking, &answer->schedule_list);
    case LH__QUERY__BODY_SCHEDULE_RUN:
        return answer_schedule_run(asking, query->schedule_run, &answer->schedule_run);
    case LH__QUERY__BODY_SCHEDULE_REMOVE:
        return answer_schedule_remove(asking, query->schedule_remove, &answer->schedule_remove);
    case LH__QUERY__BODY_SCHEDULE_REPORTS:
        return answer_schedule_reports(asking, query->schedule_reports, &answer->schedule_reports);
    case LH__QUERY__BODY_SCHEDULE_REPORT:
        return answer_schedule_report(asking, query->schedule_report, &answer->schedule_report);
    case LH__QUERY__BODY_TRIAGE:
        return answer_triage(asking, query->triage, &answer->triage);
    default:
        return dispatch_alerts(asking, query, answer);
    }
}

struct lh_error *api_answer(const struct asking *asking, const Lh__Query *query, Lh__Answer *answer)
{
    int64_t began_us = meters_now_us();
    struct lh_error *err = answer_audited(asking, query, dispatch, answer);
    meters_count_query(asking->api->meters, began_us, query->body_case, err != NULL);
    return err;
}
