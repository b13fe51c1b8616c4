// It reads the one layout that our files have: a declaration a line, with its comment above it,
// after it or both.
#include "server/web/rest/openapi/comments.h"

#include <glob.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"

struct parser {
    json_t *comments;
    struct lh_buffer scope;   // "lh.Finding"
    struct lh_buffer pending; // the comment so far
    bool is_in_oneof;
};

static void parser_deinit(struct parser *parser)
{
    lh_buffer_deinit(&parser->scope);
    lh_buffer_deinit(&parser->pending);
}

/// Of the scope itself if `member` is NULL.
static void keep(struct parser *parser, const char *member)
{
    char name[256];
    snprintf(name, sizeof name, "%s%s%s", lh_buffer_text(&parser->scope), member ? "." : "",
             member ? member : "");
    if (parser->pending.len)
        json_object_set_new(parser->comments, name, json_string(lh_buffer_text(&parser->pending)));
}

static void leave(struct parser *parser)
{
    const char *scope = lh_buffer_text(&parser->scope), *dot = strrchr(scope, '.');
    if (dot && !parser->is_in_oneof)
        lh_buffer_truncate(&parser->scope, (size_t)(dot - scope));
    parser->is_in_oneof = false;
}

static void take_line(struct parser *parser, char *line)
{
    line += strspn(line, " ");
    char *comment = strstr(line, "// ");
    if (comment) {
        lh_buffer_printf(&parser->pending, "%s%s", parser->pending.len ? " " : "", comment + 3);
        if (comment == line)
            return;
        *comment = '\0';
    }
    char name[64], *equals = strstr(line, " = ");
    if (sscanf(line, "message %63s", name) == 1 || sscanf(line, "enum %63s", name) == 1) {
        lh_buffer_printf(&parser->scope, ".%s", name);
        keep(parser, NULL);
    } else if (equals) {
        *equals = '\0';
        const char *space = strrchr(line, ' ');
        keep(parser, space ? space + 1 : line);
    }
    parser->is_in_oneof |= lh_text_starts_with(line, "oneof ");
    if (strchr(line, '}'))
        leave(parser);
    lh_buffer_truncate(&parser->pending, 0);
}

static struct lh_error *read_file(const char *path, json_t *comments)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct lh_bytes bytes;
    LH_TRY(lh_file_read(&arena, path, LH_MIB, &bytes));
    LH_AUTO(parser_deinit) struct parser parser = {.comments = comments};
    lh_buffer_append_text(&parser.scope, "lh");
    for (char *rest = (char *)bytes.data; rest;)
        take_line(&parser, strsep(&rest, "\n"));
    return NULL;
}

struct lh_error *comments_read(const char *pattern, json_t *comments)
{
    LH_AUTO(globfree) glob_t found = {0};
    if (glob(pattern, 0, NULL, &found))
        return lh_error_new(LH_NOT_FOUND, "no file matches %s", pattern);
    for (size_t i = 0; i < found.gl_pathc; i++)
        LH_TRY(read_file(found.gl_pathv[i], comments));
    return NULL;
}

const char *comment_of(const json_t *comments, const char *type, const char *member)
{
    char name[256];
    snprintf(name, sizeof name, "%s.%s", type, member ? member : "");
    return json_string_value(json_object_get(comments, member ? name : type));
}
