#include "server/hub/setback.h"

#include <stdio.h>

#include "base/text.h"

void setback_note(struct setback *setback, const char *cause, int64_t now_boot_ms)
{
    pthread_mutex_lock(&setback->lock);
    snprintf(setback->cause.text, sizeof setback->cause.text, "%s", cause);
    lh_text_clean(setback->cause.text);
    setback->noted_boot_ms = now_boot_ms;
    pthread_mutex_unlock(&setback->lock);
}

struct setback_cause setback_read(struct setback *setback, int64_t now_boot_ms)
{
    pthread_mutex_lock(&setback->lock);
    struct setback_cause cause = setback->cause;
    if (now_boot_ms - setback->noted_boot_ms > SETBACK_KEPT_MS)
        *cause.text = 0;
    pthread_mutex_unlock(&setback->lock);
    return cause;
}
