#include "cli/text/meter.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/units.h"

enum { REDRAW_MS = 200, LEAST_WAIT_MS = LH_SECOND_MS };

struct meter meter_on(struct screen *screen)
{
    return (struct meter){.screen = screen, .terminal_columns = screen_terminal_columns(screen)};
}

void meter_begin(struct meter *meter, const char *doing, int64_t done_bytes, int64_t total_bytes,
                 int64_t now_boot_ms)
{
    meter->doing = doing;
    meter->first_bytes = done_bytes;
    meter->total_bytes = total_bytes;
    meter->began_boot_ms = meter->shown_boot_ms = now_boot_ms;
}

void meter_clear(struct meter *meter)
{
    if (meter->terminal_columns)
        screen_erase_line(meter->screen);
}

static void describe(const struct meter *meter, int64_t done_bytes, int64_t elapsed_ms,
                     struct lh_buffer *line)
{
    if (!meter->total_bytes) {
        lh_buffer_printf(line, "%s: %s", meter->doing, lh_format_duration(elapsed_ms).text);
        return;
    }
    lh_buffer_printf(line, "%s: %d%% of %s", meter->doing,
                     (int)(100 * (double)done_bytes / (double)meter->total_bytes),
                     lh_format_size(meter->total_bytes).text);
    if (done_bytes <= meter->first_bytes)
        return;
    double bytes_per_ms = (double)(done_bytes - meter->first_bytes) / (double)elapsed_ms;
    double left_ms = (double)(meter->total_bytes - done_bytes) / bytes_per_ms;
    left_ms = LH_MIN(LH_MAX(left_ms, LH_SECOND_MS), 365.0 * LH_DAY_MS);
    lh_buffer_printf(line, " at %s/s, %s to go",
                     lh_format_size((int64_t)(bytes_per_ms * LH_SECOND_MS)).text,
                     lh_format_duration((int64_t)left_ms).text);
}

void meter_show(struct meter *meter, int64_t done_bytes, int64_t now_boot_ms)
{
    bool is_early = !meter->total_bytes && now_boot_ms - meter->began_boot_ms < LEAST_WAIT_MS;
    if (!meter->terminal_columns || is_early || now_boot_ms - meter->shown_boot_ms < REDRAW_MS)
        return;
    meter->shown_boot_ms = now_boot_ms;
    LH_AUTO(lh_buffer_deinit) struct lh_buffer line = {0};
    describe(meter, done_bytes, now_boot_ms - meter->began_boot_ms, &line);
    meter_clear(meter);
    // A line that wrapped could not be erased.
    screen_add(meter->screen, STYLE_PLAIN, "%.*s", meter->terminal_columns - 1,
               lh_buffer_text(&line));
    // The screen keeps a failure for the last flush.
    lh_error_free(screen_flush(meter->screen));
}
