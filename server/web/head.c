#include "server/web/head.h"

#include <openssl/evp.h>
#include <strings.h>

#include "base/text.h"

enum { MOST_PARAMETERS = 256 };

static struct lh_error *decode(struct lh_arena *arena, const char *text, size_t len, char plus,
                               const char **decoded)
{
    char *out = LH_NEW(arena, char, len + 1);
    LH_TRY_ALLOC(*decoded = out);
    for (size_t i = 0; i < len; i++) {
        uint8_t byte = (uint8_t)(text[i] == '+' ? plus : text[i]);
        if (text[i] == '%') {
            if (len - i < 3 || !lh_hex_decode(text + i + 1, 1, &byte))
                return lh_error_new(LH_MALFORMED, "the URL has a %% without two hex digits after "
                                                  "it; write a percent sign as %%25");
            i += 2;
        }
        if (!byte)
            return lh_error_new(LH_MALFORMED, "the URL has a NUL (%%00)");
        *out++ = (char)byte;
    }
    return NULL;
}

static struct lh_error *parse_parameter(struct lh_arena *arena, const char *text, size_t len,
                                        struct web_parameter *parameter)
{
    size_t name_len = strcspn(text, "=&"), value_at = LH_MIN(name_len + 1, len);
    LH_TRY(decode(arena, text, name_len, ' ', &parameter->name));
    return decode(arena, text + value_at, len - value_at, ' ', &parameter->value);
}

struct lh_error *head_parse_target(struct lh_arena *arena, const char *target,
                                   struct web_request *request)
{
    if (*target != '/')
        return lh_error_new(LH_MALFORMED, "the request's path must begin with a slash");
    size_t len = strcspn(target, "?");
    LH_TRY(decode(arena, target, len, '+', &request->path));
    LH_VECTOR(struct web_parameter) parameters = {0};
    for (target += len; *target; target += len) {
        len = strcspn(++target, "&");
        if (!len)
            continue;
        if (parameters.count == MOST_PARAMETERS)
            return lh_error_new(LH_MALFORMED, "the URL has over %d parameters", MOST_PARAMETERS);
        struct web_parameter parameter;
        LH_TRY(parse_parameter(arena, target, len, &parameter));
        LH_TRY_ALLOC(LH_PUSH(arena, &parameters, parameter));
    }
    request->parameters = parameters.items;
    request->parameter_count = parameters.count;
    return NULL;
}

const char *head_parameter(const struct web_request *request, const char *name)
{
    for (size_t i = 0; i < request->parameter_count; i++)
        if (strcmp(request->parameters[i].name, name) == 0)
            return request->parameters[i].value;
    return NULL;
}

/// What follows `word` and any spaces; NULL unless the text begins with it, in either case.
static const char *after_word(const char *text, const char *word)
{
    if (strncasecmp(text, word, strlen(word)) != 0)
        return NULL;
    text += strlen(word);
    return text + strspn(text, " ");
}

const char *head_token(struct lh_arena *arena, const char *authorization)
{
    const char *bearer = after_word(authorization, "Bearer ");
    const char *basic = after_word(authorization, "Basic ");
    if (!basic)
        return bearer ? bearer : "";
    uint8_t *pair = LH_NEW(arena, uint8_t, strlen(basic) + 1);
    if (!pair)
        return NULL;
    // Padding comes out as NULs, which end the text.
    bool is_decoded = EVP_DecodeBlock(pair, (const uint8_t *)basic, (int)strlen(basic)) > 0;
    const char *colon = is_decoded ? strchr((const char *)pair, ':') : NULL;
    return colon ? colon + 1 : "";
}

const char *head_cookie(struct lh_arena *arena, const char *cookies, const char *name)
{
    for (const char *at = cookies; at && *(at += strspn(at, "; ")); at += strcspn(at, ";")) {
        if (!lh_text_starts_with(at, name) || at[strlen(name)] != '=')
            continue;
        at += strlen(name) + 1;
        return lh_arena_copy(arena, at, strcspn(at, "; "));
    }
    return "";
}

bool head_is_foreign(const struct head *head, const char *own_origin)
{
    // "none" is what a person typed, or opened from another program.
    if (head->fetch_site && strcmp(head->fetch_site, "same-origin") != 0 &&
        strcmp(head->fetch_site, "none") != 0)
        return true;
    if (!head->origin || strcasecmp(head->origin, own_origin) == 0)
        return false;
    const char *host = after_word(head->origin, "https://");
    return !host || !head->host || strcasecmp(host, head->host) != 0;
}

bool head_is_navigation(const struct head *head)
{
    return lh_text_equal(head->fetch_dest, "document");
}

bool head_has_known_body(const struct head *head)
{
    static const char *const types[] = {WEB_JSON, "application/octet-stream"};
    for (size_t i = 0; head->content_type && i < LH_COUNT(types); i++) {
        const char *rest = after_word(head->content_type, types[i]);
        if (rest && (!*rest || *rest == ';'))
            return true;
    }
    return false;
}
