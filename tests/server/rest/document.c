#include "tests/server/rest/document.h"

#include "base/file.h"
#include "base/text.h"

char *source_text(const char *relative)
{
    struct lh_bytes bytes;
    assert_ok(
        lh_file_read(test_arena(), test_text(SOURCE_FOLDER "/%s", relative), 4 * LH_MIB, &bytes));
    return (char *)bytes.data;
}

json_t *openapi_document(void)
{
    static json_t *document;
    if (!document)
        document = cli_parse(source_text("docs/openapi.json"));
    return document;
}

json_t *openapi_operation(const char *path, const char *method)
{
    return json_object_get(json_object_get(cli_at(openapi_document(), "paths"), path), method);
}

json_t *reply_schema(json_t *operation)
{
    return cli_at(operation, "responses.200.content.application/json.schema");
}

/// Whether a list has this value, or is it.
static bool offers(json_t *choices, const char *text)
{
    for (size_t i = 0; i < json_array_size(choices); i++)
        if (offers(json_array_get(choices, i), text))
            return true;
    return json_is_string(choices) && lh_text_equal(json_string_value(choices), text);
}

static bool has_type(json_t *types, json_t *value)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",   [JSON_NULL] = "null"};
    return offers(types, names[json_typeof(value)]) ||
           (json_is_integer(value) && offers(types, "number"));
}

static const char *object_misfit(json_t *schema, json_t *object)
{
    json_t *required = cli_at(schema, "required"), *value;
    for (size_t i = 0; i < json_array_size(required); i++)
        if (!json_object_get(object, json_string_value(json_array_get(required, i))))
            return test_text(" lacks %s", json_string_value(json_array_get(required, i)));
    const char *key;
    json_object_foreach(object, key, value)
    {
        json_t *property = json_object_get(cli_at(schema, "properties"), key);
        const char *misfit = property ? schema_misfit(property, value) : " is not described";
        if (misfit)
            return test_text(".%s%s", key, misfit);
    }
    return NULL;
}

const char *schema_misfit(json_t *schema, json_t *value)
{
    const char *reference = cli_text(schema, "$ref");
    if (*reference)
        return schema_misfit(json_object_get(cli_at(openapi_document(), "components.schemas"),
                                             lh_base_name(reference)),
                             value);
    if (cli_at(schema, "oneOf"))
        return schema_misfit(cli_at(schema, json_is_null(value) ? "oneOf.1" : "oneOf.0"), value);
    if (!has_type(cli_at(schema, "type"), value))
        return " has another type";
    if (cli_at(schema, "enum") && !offers(cli_at(schema, "enum"), json_string_value(value)))
        return " is none of its choices";
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *item = cli_at(schema, "items") ?: json_array_get(cli_at(schema, "prefixItems"), i);
        const char *misfit = schema_misfit(item, json_array_get(value, i));
        if (misfit)
            return test_text(".%zu%s", i, misfit);
    }
    return json_is_object(value) ? object_misfit(schema, value) : NULL;
}
