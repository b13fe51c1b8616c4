// Every link within the manual leads somewhere, and every page can be found.
#include "base/text.h"
#include "tests/docs/pages.h"

static page_list pages;

static int read_pages(LH_UNUSED void **state)
{
    pages = pages_read();
    return 0;
}

/// The real path; NULL if there is no such file.
static char *resolve(const char *page, const char *target)
{
    int folder_length = (int)(lh_base_name(page) - page), length = (int)strcspn(target, "#");
    char *real = realpath(
        length ? test_text("%s/%.*s%.*s", SOURCE_FOLDER, folder_length, page, length, target)
               : test_text("%s/%s", SOURCE_FOLDER, page),
        NULL);
    char *copy = real ? test_text("%s", real) : NULL;
    free(real);
    return copy;
}

static bool has_anchor(const char *path, const char *anchor)
{
    for (const struct page *page = pages.items; page < pages.items + pages.count; page++)
        for (size_t i = 0; i < page->anchors.count; i++)
            if (lh_text_equal(page->anchors.items[i], anchor) &&
                lh_text_equal(resolve(page->path, ""), path))
                return true;
    return false;
}

static bool leads_somewhere(const char *page, const char *target)
{
    const char *path = resolve(page, target), *anchor = strchr(target, '#');
    return strstr(target, "://") || (path && (!anchor || has_anchor(path, anchor + 1)));
}

TEST(page_gives_its_links_anchors_and_code)
{
    struct page page = page_parse("a.md", "# `top` and .NET\n\nSee [a](b.md#c), `[x](y)` and `one\n"
                                          "two`.\n```sh\n# no heading\n```\n## `top` and .NET\n"
                                          "```\n$ leakhound ps\nNODE\n```");
    assert_int_equal(page.anchors.count, 2);
    assert_string_equal(page.anchors.items[1], "top-and-net-1");
    assert_int_equal(page.links.count, 1);
    assert_string_equal(page.links.items[0].text, "b.md#c");
    assert_string_equal(page.spans.items[2].text, "one two");
    assert_string_equal(page.scripts.items[1].text, "leakhound ps\n");
    assert_int_equal(page.scripts.items[1].line, 9);
}

TEST(missing_file_or_heading_is_noticed)
{
    assert_true(leads_somewhere("README.md", "docs/commands.md#hunt-start"));
    assert_false(leads_somewhere("README.md", "docs/commands.md#hunt-begin"));
    assert_false(leads_somewhere("README.md", "commands.md"));
    assert_false(leads_somewhere("docs/why.md", "#hunt-start"));
}

TEST(every_link_leads_to_a_file_and_its_heading)
{
    for (const struct page *page = pages.items; page < pages.items + pages.count; page++)
        for (size_t i = 0; i < page->links.count; i++)
            if (!leads_somewhere(page->path, page->links.items[i].text))
                passage_fault(&page->links.items[i], "%s leads nowhere", page->links.items[i].text);
    assert_no_faults();
}

static bool names_source(const char *span)
{
    static const char *const folders[] = {"agent/", "base/",  "cli/",    "deploy/",
                                          "docs/",  "proto/", "server/", "tests/"};
    for (size_t i = 0; i < LH_COUNT(folders); i++)
        if (lh_text_starts_with(span, folders[i]))
            return !strpbrk(span, " *<{ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return false;
}

TEST(every_source_file_that_is_named_exists)
{
    for (const struct page *page = pages.items; page < pages.items + pages.count; page++)
        for (size_t i = 0; i < page->spans.count; i++)
            if (names_source(page->spans.items[i].text) &&
                !resolve("README.md", page->spans.items[i].text))
                passage_fault(&page->spans.items[i], "there is no %s", page->spans.items[i].text);
    assert_no_faults();
}

TEST(readme_leads_to_every_page)
{
    const struct page *readme = pages.items;
    while (!lh_text_equal(readme->path, "README.md"))
        readme++;
    for (const struct page *page = pages.items; page < pages.items + pages.count; page++) {
        bool is_listed = page == readme;
        for (size_t i = 0; i < readme->links.count; i++)
            is_listed |= lh_text_equal(readme->links.items[i].text, page->path);
        if (!is_listed)
            passage_fault(&(struct passage){page->path, 1, ""}, "README.md does not link to it");
    }
    assert_no_faults();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(page_gives_its_links_anchors_and_code),
        cmocka_unit_test(missing_file_or_heading_is_noticed),
        cmocka_unit_test(every_link_leads_to_a_file_and_its_heading),
        cmocka_unit_test(every_source_file_that_is_named_exists),
        cmocka_unit_test(readme_leads_to_every_page),
    };
    return cmocka_run_group_tests(tests, read_pages, NULL);
}
