// Writes the OpenAPI document: frame.json, filled in from the routes and the .proto files.
#include <stdio.h>

#include "base/file.h"
#include "server/web/rest/openapi/comments.h"
#include "server/web/rest/openapi/paths.h"

/// What is no longer stays on one line, so that a change to a field is a change to a line.
enum { MOST_FLAT_BYTES = 180 };

static void print(struct lh_buffer *out, json_t *value, int indent)
{
    char *flat = json_dumps(value, JSON_ENCODE_ANY);
    bool is_object = json_is_object(value);
    bool is_nested = is_object || json_is_object(json_array_get(value, 0));
    out->failed |= !flat;
    bool stays_flat = !flat || !is_nested || strlen(flat) <= MOST_FLAT_BYTES;
    if (flat && stays_flat)
        lh_buffer_append_text(out, flat);
    free(flat);
    if (stays_flat)
        return;
    const char *before = is_object ? "{" : "[";
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        lh_buffer_printf(out, "%s\n%*s\"%s\": ", before, indent + 2, "", json_object_iter_key(at));
        print(out, json_object_iter_value(at), indent + 2);
        before = ",";
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        lh_buffer_printf(out, "%s\n%*s", i ? "," : before, indent + 2, "");
        print(out, json_array_get(value, i), indent + 2);
    }
    lh_buffer_printf(out, "\n%*s%s", indent, "", is_object ? "}" : "]");
}

static void document_deinit(struct document *document)
{
    json_decref(document->comments);
    lh_arena_deinit(&document->arena);
}

static struct lh_error *write_document(const char *sources, const char *path)
{
    LH_AUTO(document_deinit) struct document document = {.comments = json_object()};
    struct lh_arena *arena = &document.arena;
    const char *shared = lh_arena_printf(arena, "%s/proto/*.proto", sources);
    const char *own = lh_arena_printf(arena, "%s/server/web/rest/*.proto", sources);
    const char *frame = lh_arena_printf(arena, "%s/server/web/rest/openapi/frame.json", sources);
    LH_TRY_ALLOC(document.comments && shared && own && frame);
    LH_TRY(comments_read(shared, document.comments));
    LH_TRY(comments_read(own, document.comments));
    json_error_t fault;
    json_auto_t *root = json_load_file(frame, 0, &fault);
    if (!root)
        return lh_error_new(LH_MALFORMED, "%s: %s", frame, fault.text);
    document.schemas = json_object_get(json_object_get(root, "components"), "schemas");
    LH_TRY(paths_describe(&document, json_object_get(root, "paths")));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer text = {0};
    print(&text, root, 0);
    lh_buffer_append_text(&text, "\n");
    LH_TRY(lh_buffer_error(&text));
    return lh_file_replace(path, lh_buffer_bytes(&text), 0644);
}

int main(int argc, char **argv)
{
    struct lh_error *err =
        argc == 3 ? write_document(argv[1], argv[2])
                  : lh_error_new(LH_USAGE, "give the source tree and the file to write");
    if (!err)
        return EXIT_SUCCESS;
    fprintf(stderr, "write_openapi: %s\n", err->message);
    lh_error_free(err);
    return EXIT_FAILURE;
}
