#include "server/web/rest/routes.h"

#include <stdio.h>

#include "base/text.h"
#include "server/web/rest/customs.h"

const ProtobufCFieldDescriptor *bytes_field_of(const ProtobufCMessageDescriptor *type)
{
    for (unsigned i = 0; i < type->n_fields; i++)
        if (type->fields[i].type == PROTOBUF_C_TYPE_BYTES)
            return &type->fields[i];
    return NULL;
}

static struct route route_of(const ProtobufCFieldDescriptor *member, const struct rule *rule)
{
    struct route route = {
        .rule = rule,
        .member = (Lh__Query__BodyCase)member->id,
        .reply = protobuf_c_message_descriptor_get_field(&lh__answer__descriptor, member->id)
                     ->descriptor,
        .custom = custom_of(rule->action)};
    route.form = route.custom->form ? route.custom->form : member->descriptor;
    bool acts = rule->is_audited || route.custom->is_post || bytes_field_of(route.form);
    route.method = acts ? WEB_POST : WEB_GET;
    snprintf(route.path, sizeof route.path, REST_ROOT "%s", rule->action);
    for (char *space; (space = strchr(route.path, ' '));)
        *space = '/';
    return route;
}

/// Zeroed, it is before the first route.
struct place {
    size_t member, rule;
};

static bool next_route(struct place *place, struct route *route)
{
    for (; place->member < lh__query__descriptor.n_fields; place->member++, place->rule = 0) {
        const ProtobufCFieldDescriptor *member = &lh__query__descriptor.fields[place->member];
        // A token or a session could otherwise make sessions that outlast it.
        if (member->id == LH__QUERY__BODY_WEB_LINK)
            continue;
        const struct rule *rules[MOST_RULES_OF_MEMBER];
        if (place->rule < rules_of_member((Lh__Query__BodyCase)member->id, rules)) {
            *route = route_of(member, rules[place->rule++]);
            return true;
        }
    }
    return false;
}

struct lh_error *routes_list(struct lh_arena *arena, route_list *routes)
{
    struct route route;
    for (struct place place = {0}; next_route(&place, &route);)
        LH_TRY_ALLOC(LH_PUSH(arena, routes, route));
    return NULL;
}

bool route_find(const char *path, struct route *route)
{
    for (struct place place = {0}; next_route(&place, route);)
        if (lh_text_equal(route->path, path))
            return true;
    return false;
}

struct lh_error *ask_member(const struct asking *asking, Lh__Query__BodyCase member, void *query,
                            void *reply)
{
    // All members of a oneof are one pointer.
    Lh__Query whole = LH__QUERY__INIT;
    whole.body_case = member;
    whole.status = query;
    Lh__Answer answer;
    LH_TRY(api_answer(asking, &whole, &answer));
    memcpy(reply, &answer.status, sizeof(void *));
    return NULL;
}
