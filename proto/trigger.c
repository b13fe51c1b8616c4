#include "proto/trigger.h"

#include <stdlib.h>

#include "base/text.h"
#include "proto/control.h"
#include "proto/identity.h"
#include "proto/sample.h"

enum { SHORTEST_MS = 10 * LH_SECOND_MS, MOST_LABELS = 64 };

static struct lh_error *check_duration(const char *flag, int64_t duration_ms, int64_t longest_ms)
{
    if (duration_ms < SHORTEST_MS || duration_ms > longest_ms)
        return lh_error_new(LH_USAGE, "%s must be from %s to %s", flag,
                            lh_format_duration(SHORTEST_MS).text,
                            lh_format_duration(longest_ms).text);
    return NULL;
}

static struct lh_error *check_text(const char *flag, const char *text)
{
    if (text && (!*text || strlen(text) > LH_MAX_SERVICE_BYTES))
        return lh_error_new(LH_USAGE, "%s must have 1 to %d bytes", flag, LH_MAX_SERVICE_BYTES);
    return NULL;
}

static struct lh_error *check_selection(const Lh__Selection *select)
{
    if (select->has_since_unix_ms || select->has_until_unix_ms)
        return lh_error_new(LH_USAGE, "a trigger holds from now on; leave out --since and --until");
    if (select->has_pid && (select->pid < 1 || select->pid > INT32_MAX))
        return lh_error_new(LH_USAGE, "--pid is out of range");
    if (select->node)
        LH_TRY(lh_error_wrap(lh_name_check(select->node), "--node"));
    if (select->n_labels > MOST_LABELS)
        return lh_error_new(LH_USAGE, "--label may be given %d times at most", MOST_LABELS);
    for (size_t i = 0; i < select->n_labels; i++)
        LH_TRY(lh_error_wrap(lh_label_check(select->labels[i]), "--label"));
    LH_TRY(check_text("--service", select->service));
    return check_text("--version", select->version);
}

static struct lh_error *check_threshold(const Lh__Trigger *trigger)
{
    if (!trigger->has_bytes == !trigger->has_percent_of_limit)
        return lh_error_new(LH_USAGE, "give one size or one share of the limit");
    if (trigger->has_bytes &&
        (trigger->bytes < (int64_t)LH_MIB || trigger->bytes > LH_MOST_READING))
        return lh_error_new(LH_USAGE,
                            "the size must be from 1 MiB to %s, as in 2G; a share is 60%%",
                            lh_format_size(LH_MOST_READING).text);
    bool is_share = trigger->percent_of_limit > 0 && trigger->percent_of_limit <= 100;
    if (trigger->has_percent_of_limit && !is_share)
        return lh_error_new(LH_USAGE, "a share must be above 0%% and at most 100%%");
    return NULL;
}

struct lh_error *lh_trigger_check(const Lh__Trigger *trigger)
{
    LH_TRY(lh_error_wrap(lh_name_check(trigger->name), "the trigger's name"));
    if ((unsigned)trigger->condition > LH__TRIGGER__CONDITION__JUMP)
        return lh_error_new(LH_UNSUPPORTED, "version " LH_VERSION " does not know its condition");
    if ((unsigned)trigger->action > LH__TRIGGER__ACTION__DUMP)
        return lh_error_new(LH_UNSUPPORTED, "version " LH_VERSION " does not know its action");
    bool is_jump = trigger->condition == LH__TRIGGER__CONDITION__JUMP;
    LH_TRY(lh_error_wrap(check_threshold(trigger), is_jump ? "--jump" : "--above"));
    if (is_jump != !!trigger->has_within_ms)
        return lh_error_new(LH_USAGE,
                            "--jump and --within go together, as in --jump 500M --within 5m");
    if (is_jump)
        LH_TRY(check_duration("--within", trigger->within_ms, 7 * LH_DAY_MS));
    if (trigger->action == LH__TRIGGER__ACTION__DUMP)
        LH_TRY(lh_max_pause_check(trigger->max_pause_ms));
    else if (trigger->has_max_pause_ms)
        return lh_error_new(LH_USAGE, "--max-pause goes with --action dump");
    LH_TRY(check_duration("--cooldown", trigger->cooldown_ms, 30 * LH_DAY_MS));
    return check_selection(trigger->select);
}

struct lh_error *lh_trigger_parse_threshold(const char *text, Lh__Trigger *trigger)
{
    if (!lh_text_ends_with(text, "%")) {
        trigger->has_bytes = true;
        return lh_parse_size(text, &trigger->bytes);
    }
    char *end;
    LH_PB_SET(trigger, percent_of_limit, strtod(text, &end));
    if (end == text || end != text + strspn(text, "0123456789.") || !lh_text_equal(end, "%"))
        return lh_error_new(LH_USAGE, "'%s' is not a share, such as 60%%", text);
    return NULL;
}

int64_t lh_trigger_threshold_bytes(const Lh__Trigger *trigger, int64_t limit_bytes)
{
    if (trigger->has_bytes)
        return trigger->bytes;
    return limit_bytes > 0 ? (int64_t)((double)limit_bytes * trigger->percent_of_limit / 100) : 0;
}

char *lh_trigger_describe_condition(struct lh_arena *arena, const Lh__Trigger *trigger)
{
    const char *amount =
        trigger->has_bytes ? lh_arena_strdup(arena, lh_format_size(trigger->bytes).text)
                           : lh_arena_printf(arena, "%g%% of the limit", trigger->percent_of_limit);
    if (!amount)
        return NULL;
    if (trigger->condition != LH__TRIGGER__CONDITION__JUMP)
        return lh_arena_printf(arena, "private bytes pass %s", amount);
    return lh_arena_printf(arena, "private bytes rise by %s within %s", amount,
                           lh_format_duration(trigger->within_ms).text);
}
