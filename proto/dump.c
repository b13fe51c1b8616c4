#include "proto/dump.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"

struct lh_dump_name lh_dump_name_new(void)
{
    struct lh_dump_name name;
    snprintf(name.text, sizeof name.text, "%08" PRIx32, (uint32_t)lh_random());
    return name;
}

static bool is_name(const char *text)
{
    return strspn(text, "0123456789abcdef") == LH_DUMP_NAME_BYTES && !text[LH_DUMP_NAME_BYTES];
}

struct lh_error *lh_dump_name_parse(const char *text, struct lh_dump_name *name)
{
    if (!is_name(text))
        return lh_error_new(LH_USAGE, "a dump's name is %d hex digits", LH_DUMP_NAME_BYTES);
    memcpy(name->text, text, sizeof name->text);
    return NULL;
}

struct lh_error *lh_dump_id_parse(const char *text, struct lh_dump_id *id)
{
    size_t node_len = strcspn(text, ":");
    if (!text[node_len] || node_len > LH_MAX_NAME_BYTES || !is_name(text + node_len + 1))
        return lh_error_new(LH_USAGE,
                            "'%.80s' is not a dump's id, such as web-3:5f2a9c01; 'leakhound dump "
                            "list' has them",
                            text);
    snprintf(id->node, sizeof id->node, "%.*s", (int)node_len, text);
    LH_TRY(lh_error_wrap(lh_name_check(id->node), "the node of the dump's id"));
    return lh_dump_name_parse(text + node_len + 1, &id->name);
}

char *lh_dump_id_format(struct lh_arena *arena, const char *node, const char *name)
{
    return lh_arena_printf(arena, "%s:%s", node, name);
}
