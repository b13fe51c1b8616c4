#include "agent/probe/walks.h"

#include "agent/probe/system.h"

enum { WALK_COUNT = 16 };

static PROBE_TABLE struct walk walks[WALK_COUNT];
static bool is_borrowed[WALK_COUNT];

struct walk *walks_borrow(void)
{
    for (size_t i = 0; i < WALK_COUNT; i++)
        if (!PROBE_LOAD(is_borrowed[i]) &&
            !__atomic_test_and_set(&is_borrowed[i], __ATOMIC_ACQUIRE))
            return &walks[i];
    return NULL;
}

void walks_give_back(struct walk *walk)
{
    PROBE_STORE(is_borrowed[walk - walks], false);
}
