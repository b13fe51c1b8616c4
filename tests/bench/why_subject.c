// Fills its heap with blocks of one size, in the shapes that the benchmark of scans measures.
#include "tests/bench/why_subject.h"

#include <sys/prctl.h>

#include "base/macros.h"
#include "tests/agent/probe/subject.h"

struct node {
    struct node *left, *right;
    char payload[BLOCK_BYTES - 2 * sizeof(struct node *)];
};

struct node *root;

SITE static struct node *new_node(struct node *left, struct node *right)
{
    struct node *node = used(malloc(sizeof *node));
    *node = (struct node){.left = left, .right = right};
    return node;
}

SITE static void make_list(size_t count, LH_UNUSED size_t unused)
{
    for (size_t i = 0; i < count; i++)
        root = new_node(root, NULL);
}

SITE static void lose_cycle(void)
{
    struct node *first = new_node(NULL, NULL);
    first->left = new_node(first, NULL);
}

/// Each node lies at its place in a heap's numbering, so parents and children are far apart.
SITE static void make_tree(size_t count, LH_UNUSED size_t unused)
{
    size_t cycles = count / LOST_DIVISOR / 2, held = count - 2 * cycles;
    struct node **nodes = used(malloc(held * sizeof(struct node *)));
    for (size_t i = held; i--;) {
        nodes[i] = new_node(2 * i + 1 < held ? nodes[2 * i + 1] : NULL,
                            2 * i + 2 < held ? nodes[2 * i + 2] : NULL);
        if (i < cycles)
            lose_cycle();
    }
    root = nodes[0];
    free(nodes);
}

int main(void)
{
    static const struct step steps[] = {{"list", make_list}, {"tree", make_tree}, {0}};
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // for Yama
    return run_steps(steps);
}
