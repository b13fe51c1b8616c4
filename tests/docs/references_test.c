// The references are complete: of commands, of the HTTP API, and of the protocol.
#include <ctype.h>

#include "base/text.h"
#include "cli/manual/gather.h"
#include "cli/manual/reference.h"
#include "proto/cluster.pb-c.h"
#include "proto/wire.pb-c.h"
#include "tests/docs/pages.h"
#include "tests/server/rest/document.h"

TEST(commands_page_is_what_the_table_gives)
{
    struct manual manual;
    assert_ok(gather_manual(test_arena(), &manual));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    assert_ok(reference_write(test_arena(), &manual.cli, &text));
    if (!lh_text_equal(source_text("docs/commands.md"), lh_buffer_text(&text)))
        fail_msg("docs/commands.md is out of date; 'cmake --build build --target reference' "
                 "writes it anew");
}

static char *section_of(const char *page, const char *heading)
{
    char *section = strstr(source_text(page), test_text("\n## %s\n", heading));
    assert_non_null(section);
    *(strstr(section + 1, "\n## ") ?: strchr(section, '\0')) = '\0';
    return section;
}

/// Which cell of its table's row has the code; 0 if none does.
static int column_of(const char *table, const char *code)
{
    int column = 0;
    for (const char *at = strstr(table, test_text("`%s`", code)); at && *at != '\n'; at--)
        column += *at == '|';
    return column;
}

TEST(api_page_has_every_route_under_its_method_and_role)
{
    const char *routes = section_of("docs/api.md", "Routes"), *path, *method;
    struct passage place = {"docs/api.md", 1, ""};
    json_t *paths = cli_at(openapi_document(), "paths"), *methods, *operation;
    json_object_foreach(paths, path, methods)
    {
        json_object_foreach(methods, method, operation)
        {
            if (!lh_text_starts_with(path, "/api/v1/"))
                continue;
            bool is_viewers = lh_text_equal(cli_text(operation, "x-role"), "viewer");
            int column = lh_text_equal(method, "post") ? 4 : is_viewers ? 2 : 3;
            if (column_of(routes, path + strlen("/api/v1/")) != column)
                passage_fault(&place, "column %d of the routes lacks %s", column, path);
        }
    }
    passages spans = page_parse(place.page, strstr(routes, "\n|")).spans;
    for (size_t i = 0; i < spans.count; i++)
        if (column_of(routes, spans.items[i].text) > 1 &&
            islower((unsigned char)*spans.items[i].text) &&
            !json_object_get(paths, test_text("/api/v1/%s", spans.items[i].text)))
            passage_fault(&place, "there is no route %s", spans.items[i].text);
    assert_no_faults();
}

static void check_fields(const char *heading, const ProtobufCMessageDescriptor *type)
{
    const char *section = section_of("docs/protocol.md", heading);
    for (size_t i = 0; i < type->n_fields; i++)
        if (!strcasestr(section, test_text("`%s`", type->fields[i].name)))
            passage_fault(&(struct passage){"docs/protocol.md", 1, ""}, "'%s' lacks %s of %s",
                          heading, type->fields[i].name, type->short_name);
}

TEST(protocol_page_has_every_message)
{
    check_fields("Conversation", &lh__envelope__descriptor);
    check_fields("Reports", &lh__report__descriptor);
    check_fields("Reports", &lh__ack__descriptor);
    check_fields("Commands", &lh__command__descriptor);
    check_fields("Queries", &lh__query__descriptor);
    check_fields("Between servers", &lh__parcel__descriptor);
    assert_no_faults();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commands_page_is_what_the_table_gives),
        cmocka_unit_test(api_page_has_every_route_under_its_method_and_role),
        cmocka_unit_test(protocol_page_has_every_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
