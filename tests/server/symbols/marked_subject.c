#include "tests/server/symbols/marked_subject.h"

void __private_alias(void), public_name(void), discarded(void);

INLINED void innermost(void)
{
    MARK("inlined");
}

// Each call shares a line with a mark, which so gives the line of the call.
// clang-format off
INLINED void middle(void) { MARK("middle"); innermost(); }
static APART void outer(void) { MARK("outer"); middle(); }
// clang-format on

APART void __private_alias(void)
{
    MARK("alias");
}

void public_name(void) __attribute__((alias("__private_alias")));

/// gcc clones it for its constant argument.
static APART void cloned(const char *label)
{
    MARK(label);
}

/// The linker drops it and leaves its DWARF at address 0, where it spans all the real code.
void discarded(void)
{
    __asm__ volatile(".fill 65536");
}

// A variable with room after it that no symbol covers, and an object that lies among code.
__asm__(".pushsection .data; .type stock, @object; stock: .fill 16; .size stock, 16; .fill 16\n"
        ".text; .type table, @object; table: .fill 16; .size table, 16; .popsection");
extern const char stock[] __attribute__((visibility("hidden"))),
    table[] __attribute__((visibility("hidden")));

static void mark_variables(void)
{
    static void *cache[4];
    mark_data("local", &cache[3]);
    mark_data("stock", stock);
    mark_data("table", table);
}

int main(void)
{
    mark_variables();
    outer();
    public_name();
    cloned("clone");
    return 0;
}
