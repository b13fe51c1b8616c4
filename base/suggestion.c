#include "base/suggestion.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/text.h"

enum { MOST_NAMES_LISTED = 12 };

struct lh_suggestion lh_suggest(const char *typed, const char *const *names, size_t count)
{
    struct lh_suggestion suggestion = {""};
    const char *likely = lh_text_likeliest(typed, names, count);
    if (likely)
        snprintf(suggestion.text, sizeof suggestion.text, "; did you mean '%.256s'?", likely);
    return suggestion;
}

static const char *join(const char *const *names, size_t count, struct lh_buffer *list)
{
    for (size_t i = 0; i < count; i++)
        lh_buffer_printf(list, "%s%s", i ? ", " : "", names[i]);
    return lh_buffer_text(list);
}

struct lh_error *lh_refuse_choice(const char *typed, const char *const *names, size_t count)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer list = {0};
    return lh_error_new(LH_USAGE, "'%.100s' is not one of %s%s", typed, join(names, count, &list),
                        lh_suggest(typed, names, count).text);
}

struct lh_error *lh_refuse_name(const char *thing, const char *command, const char *typed,
                                const char *const *names, size_t count)
{
    if (!count)
        return lh_error_new(LH_NOT_FOUND, "there is no %s '%.100s'; 'leakhound %s add' adds one",
                            thing, typed, command);
    LH_AUTO(lh_buffer_deinit) struct lh_buffer list = {0};
    return lh_error_new(LH_NOT_FOUND, "there is no %s '%.100s'; the %ss are: %s%s%s", thing, typed,
                        thing, join(names, LH_MIN(count, MOST_NAMES_LISTED), &list),
                        count > MOST_NAMES_LISTED ? " and more" : "",
                        lh_suggest(typed, names, count).text);
}
