#include "server/symbols/reply.h"

#include "base/text.h"
#include "server/symbols/protocol.h"

/// False if there is no memory. An empty text is an absent one.
static bool copy_text(struct lh_arena *arena, const char *text, char **copy)
{
    if (!text || !*text)
        return true;
    *copy = lh_text_clean_copy(arena, text, SYMBOLS_MAX_TEXT_BYTES);
    return *copy != NULL;
}

static struct lh_error *copy_location(struct lh_arena *arena, const Lh__Location *told,
                                      uint64_t offset, Lh__Location **copy)
{
    if (told->offset != offset || told->function_start > offset ||
        told->n_functions > SYMBOLS_MAX_FUNCTIONS)
        return lh_error_new(LH_MALFORMED, "the symbolizer's reply does not fit an address");
    Lh__Location *location = *copy = lh_pb_new(arena, &lh__location__descriptor);
    LH_TRY_ALLOC(location);
    location->offset = offset;
    if (told->has_function_start)
        LH_PB_SET(location, function_start, told->function_start);
    for (size_t i = 0; i < told->n_functions; i++) {
        Lh__Function *function = lh_pb_new(arena, &lh__function__descriptor);
        LH_TRY_ALLOC(function && LH_PB_ADD(arena, location, functions, function));
        LH_TRY_ALLOC(copy_text(arena, told->functions[i]->name, &function->name));
        LH_TRY_ALLOC(copy_text(arena, told->functions[i]->file, &function->file));
        if (told->functions[i]->line)
            LH_PB_SET(function, line, told->functions[i]->line);
    }
    return NULL;
}

struct lh_error *symbol_reply_read(struct lh_arena *arena, struct lh_bytes bytes,
                                   const uint64_t *offsets, size_t count,
                                   struct symbol_result *result)
{
    // Room for the texts, and for more messages than honest answers to these offsets hold.
    LH_AUTO(lh_arena_deinit)
    struct lh_arena scratch = lh_arena_with_limit(16 * LH_MIB + 4 * bytes.len + count * LH_KIB);
    Lh__SymbolizeReply *reply;
    LH_TRY(lh_pb_unpack(&scratch, &lh__symbolize_reply__descriptor, bytes, &reply));
    if (reply->failure) {
        lh_text_clean(reply->failure->message);
        return lh_error_of_failure(reply->failure);
    }
    if (reply->n_locations != count)
        return lh_error_new(LH_MALFORMED, "the symbolizer answered for %zu of %zu addresses",
                            reply->n_locations, count);
    if ((unsigned)reply->quality > LH__NAME_QUALITY__INLINES)
        return lh_error_new(LH_MALFORMED, "the symbolizer's reply has an unknown quality");
    char *warning = NULL;
    Lh__Location **locations = LH_NEW(arena, Lh__Location *, count);
    LH_TRY_ALLOC(locations && copy_text(arena, reply->warning, &warning));
    for (size_t i = 0; i < count; i++)
        LH_TRY(copy_location(arena, reply->locations[i], offsets[i], &locations[i]));
    *result = (struct symbol_result){locations, warning, reply->quality};
    return NULL;
}
