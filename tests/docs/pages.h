// The manual's Markdown: README.md, CONTRIBUTING.md and all of docs/.
#pragma once

#include "base/vector.h"
#include "tests/support/check.h"

/// A piece of a page.
struct passage {
    const char *page; // its path in the source tree
    int line;
    const char *text;
};

typedef LH_VECTOR(struct passage) passages;

struct page {
    const char *path;
    passages scripts; // each `sh` block; and of any other block, what follows its `$ ` prompts
    passages spans;   // inline code
    passages links;   // their targets
    LH_VECTOR(const char *) anchors; // of its headings, as GitHub makes them
};

typedef LH_VECTOR(struct page) page_list;

struct page page_parse(const char *path, const char *markdown);
page_list pages_read(void);

/// Prints a fault and counts it, so that one run shows them all.
LH_PRINTF(2, 3) void passage_fault(const struct passage *passage, const char *format, ...);

/// Fails the test if there were any since the last call.
void assert_no_faults(void);
