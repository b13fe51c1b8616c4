#include <math.h>

#include "proto/json.h"
#include "proto/pb.h"
#include "tests/support/check.h"

static char *json_of(const ProtobufCMessage *message)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer out = {0};
    assert_ok(lh_json_append(&out, message));
    return test_text("%s", lh_buffer_text(&out));
}

TEST(absent_is_null_and_a_time_loses_its_suffix)
{
    Lh__Selection selection = LH__SELECTION__INIT;
    selection.service = "shop";
    LH_PB_SET(&selection, pid, 0);
    LH_PB_SET(&selection, since_unix_ms, 1500);
    assert_string_equal(json_of(&selection.base), "{\n"
                                                  "  \"service\": \"shop\",\n"
                                                  "  \"node\": null,\n"
                                                  "  \"pid\": 0,\n"
                                                  "  \"version\": null,\n"
                                                  "  \"labels\": [],\n"
                                                  "  \"since\": \"1970-01-01T00:00:01.500Z\",\n"
                                                  "  \"until\": null\n"
                                                  "}\n");
}

TEST(nested_messages_enums_and_outside_text_make_valid_json)
{
    Lh__Frame frame = LH__FRAME__INIT;
    frame.function = "f<\"é\">\xff\n";
    frame.inlined = true;
    Lh__Finding finding = LH__FINDING__INIT;
    finding.verdict = LH__VERDICT__SUSPECT;
    finding.kind = (Lh__Kind)99;
    finding.live_bytes = INT64_MAX;
    LH_PB_SET(&finding, share_of_growth, 0.1);
    LH_PB_SET(&finding, share_freed, NAN);
    assert_true(LH_PB_ADD(test_arena(), &finding, frames, &frame));
    assert_true(LH_PB_SAY(test_arena(), &finding, evidence, "first"));
    assert_true(LH_PB_SAY(test_arena(), &finding, evidence, "second"));
    char *json = json_of(&finding.base);
    assert_contains(json, "\"function\": \"f<\\\"é\\\">??\"");
    assert_contains(json, "\"inlined\": true");
    assert_contains(json, "\"verdict\": \"suspect\"");
    assert_contains(json, "\"kind\": \"unknown\"");
    assert_contains(json, "\"live_bytes\": 9223372036854775807,");
    assert_contains(json, "\"share_of_growth\": 0.1,");
    assert_contains(json, "\"share_freed\": null");
    assert_contains(json, "\"first\",\n    \"second\"");
}

TEST(only_the_chosen_member_of_a_oneof_shows_and_ids_are_strings)
{
    Lh__Reply reply = LH__REPLY__INIT;
    reply.id = UINT64_MAX;
    LH_PB_SET(&reply, piece, lh_pb_of_bytes(lh_bytes_of_text("\x01\xfe")));
    Lh__Envelope envelope = LH__ENVELOPE__INIT;
    envelope.body_case = LH__ENVELOPE__BODY_REPLY;
    envelope.reply = &reply;
    char *json = json_of(&envelope.base);
    assert_contains(json, "\"goodbye\": null");
    assert_contains(json, "\"id\": \"18446744073709551615\"");
    assert_contains(json, "\"piece\": \"01fe\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absent_is_null_and_a_time_loses_its_suffix),
        cmocka_unit_test(nested_messages_enums_and_outside_text_make_valid_json),
        cmocka_unit_test(only_the_chosen_member_of_a_oneof_shows_and_ids_are_strings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
