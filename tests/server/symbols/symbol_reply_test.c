#include "server/symbols/protocol.h"
#include "server/symbols/reply.h"
#include "tests/support/check.h"

static const uint64_t asked[] = {0x1234};

static Lh__SymbolizeReply *sound_reply(void)
{
    struct lh_arena *arena = test_arena();
    Lh__SymbolizeReply *reply = lh_pb_new(arena, &lh__symbolize_reply__descriptor);
    Lh__Location *location = lh_pb_new(arena, &lh__location__descriptor);
    Lh__Function *function = lh_pb_new(arena, &lh__function__descriptor);
    assert_true(reply && location && function && LH_PB_ADD(arena, reply, locations, location) &&
                LH_PB_ADD(arena, location, functions, function));
    location->offset = asked[0];
    return reply;
}

static struct lh_error *read_back(const Lh__SymbolizeReply *reply, struct symbol_result *result)
{
    struct lh_bytes bytes;
    assert_ok(lh_pb_pack(test_arena(), &reply->base, &bytes));
    return symbol_reply_read(test_arena(), bytes, asked, LH_COUNT(asked), result);
}

TEST(texts_are_cleaned_and_cut)
{
    Lh__SymbolizeReply *reply = sound_reply();
    reply->warning = "two\nlines";
    reply->locations[0]->functions[0]->name = "\x1b[2J\xff";
    reply->locations[0]->functions[0]->file = test_text("%9000s", "");
    struct symbol_result result;
    assert_ok(read_back(reply, &result));
    assert_string_equal(result.warning, "two?lines");
    assert_string_equal(result.locations[0]->functions[0]->name, "?[2J?");
    assert_int_equal(strlen(result.locations[0]->functions[0]->file), SYMBOLS_MAX_TEXT_BYTES);
}

TEST(reply_that_does_not_answer_the_request_is_refused)
{
    struct symbol_result result;
    Lh__SymbolizeReply *reply = sound_reply();
    reply->n_locations = 0;
    assert_fails(read_back(reply, &result), LH_MALFORMED, "0 of 1");
    reply = sound_reply();
    reply->locations[0]->offset++;
    assert_fails(read_back(reply, &result), LH_MALFORMED, "does not fit");
    reply = sound_reply();
    LH_PB_SET(reply->locations[0], function_start, asked[0] + 1);
    assert_fails(read_back(reply, &result), LH_MALFORMED, "does not fit");
    assert_fails(symbol_reply_read(test_arena(), lh_bytes_of_text("\xff\xff"), asked, 1, &result),
                 LH_MALFORMED, "not a valid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(texts_are_cleaned_and_cut),
        cmocka_unit_test(reply_that_does_not_answer_the_request_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
