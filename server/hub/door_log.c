#include "server/hub/door_log.h"

static void on_period_end(uv_timer_t *period)
{
    struct door_log *log = period->data;
    if (log->unnamed_arrivals || log->unnamed_departures)
        lh_log(LH_LOG_INFO, "%zu more nodes connected and %zu disconnected; see 'leakhound nodes'",
               log->unnamed_arrivals, log->unnamed_departures);
    log->lines = log->unnamed_arrivals = log->unnamed_departures = 0;
}

void door_log_init(struct door_log *log, uv_loop_t *loop)
{
    *log = (struct door_log){.period.data = log};
    uv_timer_init(loop, &log->period);
}

void door_log_close(struct door_log *log)
{
    on_period_end(&log->period);
    uv_close((uv_handle_t *)&log->period, NULL);
}

enum lh_log_level door_log_count(struct door_log *log, bool is_arrival)
{
    if (!log->lines && !uv_is_closing((uv_handle_t *)&log->period))
        uv_timer_start(&log->period, on_period_end, DOOR_LOG_PERIOD_MS, 0);
    if (log->lines++ < DOOR_LOG_LINES)
        return LH_LOG_INFO;
    ++*(is_arrival ? &log->unnamed_arrivals : &log->unnamed_departures);
    return LH_LOG_DEBUG;
}
