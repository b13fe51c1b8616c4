#include "cli/text/receivers.h"

#include "base/calendar.h"
#include "cli/text/table.h"
#include "proto/pb.h"

enum { INDENT = 2 };

static void print_filters(const Lh__Receiver *receiver, struct screen *screen)
{
    if (!receiver->n_events && !receiver->n_services)
        return;
    screen_pad(screen, INDENT);
    screen_flow(screen, INDENT, "takes only%s", receiver->n_events ? "" : " events");
    for (size_t i = 0; i < receiver->n_events; i++)
        screen_flow(screen, INDENT, " %s%s",
                    lh_pb_enum_name(&lh__event__kind__descriptor, receiver->events[i]).text,
                    i + 1 < receiver->n_events ? "," : "");
    for (size_t i = 0; i < receiver->n_services; i++)
        screen_flow(screen, INDENT, " %s %s", i ? "or" : "of", receiver->services[i]);
    screen_end_line(screen);
}

static void print_trouble(const Lh__Receiver *receiver, int64_t now_unix_ms, struct screen *screen)
{
    if (!receiver->last_error)
        return;
    screen_pad(screen, INDENT);
    screen_flow(screen, INDENT, "last error, %s ago: %s",
                lh_format_time_between(receiver->last_error_time_unix_ms, now_unix_ms).text,
                receiver->last_error);
    if (receiver->has_next_attempt_unix_ms && receiver->pending)
        screen_flow(screen, INDENT, "; next try in %s",
                    lh_format_time_between(now_unix_ms, receiver->next_attempt_unix_ms).text);
    screen_end_line(screen);
}

struct lh_error *receivers_print(struct lh_arena *arena, const Lh__NotifyListReply *list,
                                 int64_t now_unix_ms, struct screen *screen)
{
    static const struct column columns[] = {{"NAME", COLUMN_TEXT},      {"FORMAT", COLUMN_TEXT},
                                            {"HEALTH", COLUMN_TEXT},    {"SENT", COLUMN_NUMBER},
                                            {"PENDING", COLUMN_NUMBER}, {"GIVEN UP", COLUMN_NUMBER},
                                            {"TO", COLUMN_TEXT}};
    struct table table = TABLE_OF(arena, columns);
    for (size_t i = 0; i < list->n_receivers; i++) {
        const Lh__Receiver *receiver = list->receivers[i];
        const char *host = strstr(receiver->origin, "://");
        table_add(&table, receiver->name);
        table_add(&table, lh_pb_enum_name(&lh__receiver_format__descriptor, receiver->format).text);
        table_add(&table,
                  lh_pb_enum_name(&lh__receiver__health__descriptor, receiver->health).text);
        table_add(&table, lh_format_count(receiver->delivered).text);
        table_add(&table, lh_format_count(receiver->pending).text);
        table_add(&table, receiver->given_up ? lh_format_count(receiver->given_up).text : NULL);
        table_add(&table, host ? host + strlen("://") : NULL);
    }
    LH_TRY(table_print(&table, screen));
    for (size_t i = 0; i < list->n_receivers; i++) {
        const Lh__Receiver *receiver = list->receivers[i];
        if (!receiver->n_events && !receiver->n_services && !receiver->last_error)
            continue;
        screen_end_line(screen);
        screen_add(screen, STYLE_STRONG, "%s", receiver->name);
        screen_end_line(screen);
        print_filters(receiver, screen);
        print_trouble(receiver, now_unix_ms, screen);
    }
    return NULL;
}
