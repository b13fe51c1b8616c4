#include "server/hub/setback.h"

#include <stdio.h>

#include "base/text.h"

void setback_note(struct setback *setback, const char *cause)
{
    pthread_mutex_lock(&setback->lock);
    snprintf(setback->cause.text, sizeof setback->cause.text, "%s", cause);
    lh_text_clean(setback->cause.text);
    pthread_mutex_unlock(&setback->lock);
}

struct setback_cause setback_read(struct setback *setback)
{
    pthread_mutex_lock(&setback->lock);
    struct setback_cause cause = setback->cause;
    pthread_mutex_unlock(&setback->lock);
    return cause;
}
