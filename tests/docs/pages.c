#include "tests/docs/pages.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>

#include "base/text.h"
#include "tests/server/rest/document.h"

static int fault_count;

void passage_fault(const struct passage *passage, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", passage->page, passage->line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    fault_count++;
}

void assert_no_faults(void)
{
    int count = fault_count;
    fault_count = 0;
    assert_int_equal(count, 0);
}

static void add(passages *list, const struct page *page, int line, const char *text, size_t len)
{
    struct passage passage = {page->path, line, test_text("%.*s", (int)len, text)};
    assert_true(LH_PUSH(test_arena(), list, passage));
}

static void add_anchor(struct page *page, const char *heading)
{
    char *anchor = test_text("%s", heading), *end = anchor;
    for (; *heading; heading++)
        if (isalnum((unsigned char)*heading) || strchr(" -_", *heading))
            *end++ = (char)(*heading == ' ' ? '-' : tolower((unsigned char)*heading));
    *end = '\0';
    const char *numbered = anchor;
    for (size_t i = 0, repeats = 0; i < page->anchors.count; i++)
        if (lh_text_equal(page->anchors.items[i], numbered))
            numbered = test_text("%s-%zu", anchor, ++repeats);
    assert_true(LH_PUSH(test_arena(), &page->anchors, numbered));
}

/// A span of code may go over the end of a line, but not of a paragraph.
static void read_paragraph(struct page *page, int line, const char *text)
{
    for (const char *at = text, *end; *at; at++) {
        if (*at == '\\' && at[1]) {
            at++;
        } else if (*at == '`' && (end = strchr(at + 1, '`'))) {
            add(&page->spans, page, line, at + 1, (size_t)(end - at) - 1);
            for (char *breaks = (char *)page->spans.items[page->spans.count - 1].text;
                 (breaks = strchr(breaks, '\n')); line++)
                *breaks = ' ';
            at = end;
        } else if (*at == ']' && at[1] == '(') {
            add(&page->links, page, line, at + 2, strcspn(at + 2, ")"));
        }
        line += *at == '\n';
    }
}

/// Reads up to the closing fence, and gives how many lines that took.
static int read_block(struct page *page, int first_line, const char *language, char **rest)
{
    bool is_shell = lh_text_equal(language, "sh") || lh_text_equal(language, "bash");
    const char *script = "";
    int count = 1;
    for (const char *line;
         (line = strsep(rest, "\n")) && !lh_text_starts_with(line + strspn(line, " "), "```");
         count++) {
        if (is_shell || lh_text_ends_with(script, "\\\n"))
            script = test_text("%s%s\n", script, line);
        else if (lh_text_starts_with(line + strspn(line, " "), "$ "))
            script = test_text("%s%s\n", script, strchr(line, '$') + 2);
    }
    if (*script)
        add(&page->scripts, page, first_line, script, strlen(script));
    return count;
}

struct page page_parse(const char *path, const char *markdown)
{
    struct page page = {.path = path};
    char *rest = test_text("%s\n", markdown);
    const char *paragraph = NULL;
    for (int number = 1, began = 1; rest; number++) {
        const char *line = strsep(&rest, "\n");
        const char *text = line + strspn(line, " ");
        bool is_fence = lh_text_starts_with(text, "```");
        if (*line == '#')
            add_anchor(&page, line + strspn(line, "# "));
        if (*text && !is_fence) {
            paragraph = test_text("%s%s\n", paragraph ?: "", line);
            continue;
        }
        if (paragraph)
            read_paragraph(&page, began, paragraph);
        if (is_fence)
            number += read_block(&page, number, text + strlen("```"), &rest);
        paragraph = NULL;
        began = number + 1;
    }
    return page;
}

page_list pages_read(void)
{
    glob_t found;
    assert_int_equal(glob(SOURCE_FOLDER "/{.,docs}/*.md", GLOB_BRACE, NULL, &found), 0);
    page_list pages = {0};
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i] + strlen(SOURCE_FOLDER "/");
        path = test_text("%s", path + (lh_text_starts_with(path, "./") ? 2 : 0));
        assert_true(LH_PUSH(test_arena(), &pages, page_parse(path, source_text(path))));
    }
    globfree(&found);
    return pages;
}
