#include "cli/remote/waiting.h"

#include "base/clock.h"

static void show_time(void *meter)
{
    meter_show(meter, 0, lh_now_boot_ms());
}

void waiting_begin(struct waiting *waiting, struct lh_client *client, struct screen *screen,
                   const char *doing)
{
    *waiting = (struct waiting){meter_on(screen), client};
    meter_begin(&waiting->meter, doing, 0, 0, lh_now_boot_ms());
    lh_client_watch(client, show_time, &waiting->meter);
}

void waiting_end(struct waiting *waiting)
{
    lh_client_watch(waiting->client, NULL, NULL);
    meter_clear(&waiting->meter);
}
