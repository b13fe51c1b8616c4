#include "agent/collect/counters/kernel_text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

int64_t kernel_number(const char *text)
{
    text = text ? text + strspn(text, " \t") : "";
    if (!isdigit((unsigned char)*text))
        return -1;
    uint64_t number = strtoull(text, NULL, 10);
    return (int64_t)LH_MIN(number, (uint64_t)LH_MOST_READING);
}

int64_t kernel_field(const char *text, const char *label)
{
    size_t len = strlen(label);
    for (const char *at = text; at && (at = strstr(at, label)); at += len)
        if ((at == text || at[-1] == '\n') && isblank((unsigned char)at[len]))
            return kernel_number(at + len);
    return -1;
}

int64_t kernel_times(int64_t number, int64_t unit)
{
    return number < 0 || unit <= 0 ? -1 : LH_MIN(number, LH_MOST_READING / unit) * unit;
}

void sample_add_known(struct lh_sample *sample, enum lh_counter counter, int64_t value)
{
    if (value >= 0)
        lh_sample_add(sample, counter, value);
}
