#include "server/analysis/why/suggestions.h"

#include "base/text.h"
#include "server/analysis/why/check.h"
#include "server/analysis/why/managed_types.h"

enum { MOST_TYPES_LISTED = 8 };

static bool resembles(const char *type, const char *typed)
{
    struct managed_type_name name = managed_type_short(type), wanted = managed_type_short(typed);
    name.text[strcspn(name.text, "<[")] = wanted.text[strcspn(wanted.text, "<[")] = '\0';
    return *wanted.text && (strcasestr(name.text, wanted.text) ||
                            lh_text_likeliest(wanted.text, &(const char *){name.text}, 1));
}

/// The heaviest types, or only those that resemble `typed`; "" if there are none.
static struct lh_error *list_types(struct block_names *blocks, const char *typed, const char **text)
{
    const Lh__HeapScan *scan = blocks->named->scan;
    const char *listed[MOST_TYPES_LISTED];
    size_t count = 0;
    *text = "";
    for (size_t i = 0; i < scan->holdings->n_groups && count < LH_COUNT(listed); i++) {
        const char *type = blocks->types[scan->holdings->groups[i]->label].name;
        bool is_new = type && (!typed || resembles(type, typed));
        for (size_t j = 0; j < count; j++)
            is_new &= !lh_text_equal(type, listed[j]);
        if (!is_new)
            continue;
        listed[count++] = type;
        bool is_generic = scan_is_managed(scan) && strchr(type, '`');
        LH_TRY_ALLOC(*text = lh_arena_printf(&blocks->fleet.arena, "%s%s%.60s", *text,
                                             count > 1 ? ", " : "",
                                             is_generic ? managed_type_short(type).text : type));
    }
    return NULL;
}

struct lh_error *suggest_types(struct block_names *blocks, Lh__WhyReply *reply)
{
    bool is_managed = scan_is_managed(blocks->named->scan);
    const char *types = "", *lead = " Did you mean ", *end = "?";
    if (is_managed)
        LH_TRY(list_types(blocks, reply->type, &types));
    if (!*types) {
        LH_TRY(list_types(blocks, NULL, &types));
        lead = *types ? " The heap has " : "";
        end = *types ? "." : "";
    }
    LH_TRY_ALLOC(LH_PB_SAY(blocks->arena, reply, notes, "No %s the type %s.%s%s%s%s",
                           is_managed ? "live object has" : "stack's blocks have", reply->type,
                           is_managed ? ""
                                      : " Only a C++ object with a vtable, or from "
                                        "std::make_shared, has a type.",
                           lead, types, end));
    return NULL;
}
