// The routes of the API. There is one for each rule of server/api/rules.c, under the rule's words:
// "hunt start" is /api/v1/hunt/start. What is audited or sends bytes is POST, and the rest is GET.
#pragma once

#include "server/api/rules.h"
#include "server/web/exchange.h"

#define REST_ROOT "/api/v1/"
#define REST_DOCUMENT_PATH REST_ROOT "openapi.json"
#define REST_PPROF_PREFIX REST_ROOT "pprof/"

struct route;

/// `form` is of the route's type, and may be changed.
typedef struct lh_error *route_fn(const struct asking *asking, const struct route *route,
                                  ProtobufCMessage *form, ProtobufCMessage **reply);

/// How a route differs from its bare query, so that it does what the CLI's command does.
struct custom {
    const char *words;
    const char *defaults[3]; // KEY=VALUE
    const char *hidden[10];  // keys that cannot be given, though they may have a default
    const ProtobufCMessageDescriptor *form; // NULL for the query's own type
    route_fn *perform;                      // NULL to ask the query as it is
    bool is_post;                           // though it is not audited
};

struct route {
    char path[64];
    enum web_method method;
    const struct rule *rule;
    Lh__Query__BodyCase member;
    const ProtobufCMessageDescriptor *form, *reply;
    const struct custom *custom; // never NULL
};

typedef LH_VECTOR(struct route) route_list;

LH_MUST_USE struct lh_error *routes_list(struct lh_arena *arena, route_list *routes);

/// False if there is none.
bool route_find(const char *path, struct route *route);

/// The field of this type that has bytes, which travel as the body and not in JSON; or NULL.
const ProtobufCFieldDescriptor *bytes_field_of(const ProtobufCMessageDescriptor *type);

/// Asks one query through api_answer. `reply` points to the pointer to set.
LH_MUST_USE struct lh_error *ask_member(const struct asking *asking, Lh__Query__BodyCase member,
                                        void *query, void *reply);
