#include "server/analysis/why/types.h"

#include "base/text.h"

static const char vtable_prefix[] = "vtable for ", anonymous[] = "(anonymous namespace)::";

/// Of libstdc++ and libc++. Their first argument is the object's type.
static const char *const shared_blocks[] = {"std::_Sp_counted_ptr_inplace<",
                                            "std::__1::__shared_ptr_emplace<"};

static size_t argument_length(const char *text)
{
    size_t len = 0;
    for (int depth = 0; text[len] && (depth || !strchr(",>", text[len])); len++)
        depth += (strchr("<(", text[len]) != NULL) - (strchr(">)", text[len]) != NULL);
    return len;
}

struct lh_error *block_type_of(struct lh_arena *arena, const char *symbol, struct block_type *type)
{
    *type = (struct block_type){0};
    if (!symbol || !lh_text_starts_with(symbol, vtable_prefix))
        return NULL;
    const char *name = symbol + strlen(vtable_prefix);
    for (size_t i = 0; i < LH_COUNT(shared_blocks) && !type->is_shared; i++)
        if ((type->is_shared = lh_text_starts_with(name, shared_blocks[i])))
            name += strlen(shared_blocks[i]);
    LH_TRY_ALLOC(type->name = lh_arena_copy(
                     arena, name, type->is_shared ? argument_length(name) : strlen(name)));
    for (char *at = type->name; (at = strstr(at, anonymous));)
        memmove(at, at + strlen(anonymous), strlen(at + strlen(anonymous)) + 1);
    return NULL;
}

bool block_type_matches(const char *name, const char *typed)
{
    size_t len = strlen(typed);
    for (const char *at = name; at;) {
        if (strncmp(at, typed, len) == 0 && (!at[len] || at[len] == '<'))
            return true;
        at += strcspn(at, ":<");
        at = lh_text_starts_with(at, "::") ? at + strlen("::") : NULL;
    }
    return false;
}
