#include "tests/docs/excuses.h"

#include "base/text.h"

static const struct excuse {
    const char *page;  // NULL for any
    const char *words; // that the block has; "" for any
    const char *reason;
} excuses[] = {
    {NULL, "./dev ", "it builds the tree or runs its tests, and this test is one of them"},
    {"docs/kubernetes.md", "kubectl ", "it needs a cluster; tests/deploy/ checks the chart"},
    {"docs/api.md", "", "tests/e2e/api_test.c runs them as one script, and checks what they did"},
    {"docs/dotnet.md", "", "it needs .NET, on which tests/e2e/dotnet_*_test.c run these commands"},
    {"docs/formats.md", "MALLOC_CONF=", "it needs three other profilers; see profiles_test.c"},
    {"docs/performance.md", "fill_showcase", "it fills a store of a benchmark's size"},
    {"docs/postgresql.md", "createdb", "it administers PostgreSQL with that system's own tools"},
    {"docs/rollout.md", "sudo ", "it changes the machine; ./dev prove runs it in fresh roots"},
};

static bool is_used[LH_COUNT(excuses)];

const char *excuse_for(const struct passage *script)
{
    for (const struct excuse *each = excuses; each < excuses + LH_COUNT(excuses); each++) {
        if (lh_text_equal(each->page ?: script->page, script->page) &&
            strstr(script->text, each->words)) {
            is_used[each - excuses] = true;
            return each->reason;
        }
    }
    return NULL;
}

void excuses_report_unused(void)
{
    for (const struct excuse *each = excuses; each < excuses + LH_COUNT(excuses); each++)
        if (!is_used[each - excuses])
            passage_fault(&(struct passage){"tests/docs/excuses.c", 1, ""},
                          "no block of %s has '%s'", each->page ?: "any page", each->words);
}
