// The time and memory that holdings_compute takes for one shape of heap, in exact mode.
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "agent/graph/holdings.h"
#include "base/hash.h"

enum shape { LIST, DOUBLY_LINKED, LOST_DOUBLY_LINKED, TREE, TABLE, RANDOM, SHAPE_COUNT };
static const char *const shape_names[] = {"list", "doubly", "lost", "tree", "table", "random"};

enum { MOST_EDGES = 3, LABELS = 100, REPORTED_GROUPS = 50 };

/// Writes where a block points, as numbers of blocks. Those from `count` on stand for NULL.
static void point(enum shape shape, uint64_t block, uint64_t count, uint64_t targets[MOST_EDGES])
{
    targets[0] = targets[1] = targets[2] = count;
    if (shape == TREE) {
        targets[0] = 2 * block + 1;
        targets[1] = 2 * block + 2;
    } else if (shape == RANDOM) {
        for (int i = 0; i < MOST_EDGES; i++)
            targets[i] = lh_hash_add(block, i) % count;
    } else if (shape == TABLE) {
        targets[0] = block + count / 4;
    } else {
        targets[0] = block + 1;
        targets[1] = shape == LIST ? count : block - 1;
    }
}

static struct lh_error *build(struct lh_arena *arena, enum shape shape, uint32_t count,
                              struct heap_graph *heap)
{
    uint32_t root_count = shape == TABLE ? count / 4 : shape != LOST_DOUBLY_LINKED;
    uint32_t node_count = root_count + count, edge_count = 0;
    uint32_t *firsts = LH_NEW(arena, uint32_t, node_count + 1);
    uint32_t *targets = LH_NEW_UNSET(arena, uint32_t, (size_t)MOST_EDGES * node_count);
    uint32_t *labels = LH_NEW(arena, uint32_t, node_count);
    uint64_t *bytes = LH_NEW(arena, uint64_t, node_count);
    struct graph_member *members = LH_NEW(arena, struct graph_member, count);
    struct graph_root *roots = LH_NEW(arena, struct graph_root, root_count);
    LH_TRY_ALLOC(firsts && targets && labels && bytes && members && roots);
    for (uint32_t root = 0; root < root_count; root++) {
        targets[edge_count++] = root_count + root;
        firsts[root + 1] = edge_count;
    }
    for (uint32_t block = 0, node = root_count; block < count; block++, node++) {
        uint64_t pointers[MOST_EDGES];
        point(shape, block, count, pointers);
        for (int i = 0; i < MOST_EDGES; i++)
            if (pointers[i] < count)
                targets[edge_count++] = root_count + (uint32_t)pointers[i];
        firsts[node + 1] = edge_count;
        labels[node] = shape == RANDOM ? lh_hash_mix(block) % LABELS : 0;
        bytes[node] = 32;
        members[block] = (struct graph_member){node, labels[node], bytes[node], 1};
    }
    *heap = (struct heap_graph){.graph = {node_count, root_count, firsts, targets},
                                .roots = roots,
                                .bytes = bytes,
                                .labels = labels,
                                .label_count = LABELS,
                                .group_count = LABELS,
                                .members = members,
                                .member_count = count};
    return NULL;
}

static long peak_mib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static struct lh_error *measure(enum shape shape, uint32_t count)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    struct heap_graph heap;
    LH_TRY(build(&arena, shape, count, &heap));
    long input_mib = peak_mib();
    double began = cpu_seconds();
    Lh__Holdings *holdings;
    LH_TRY(holdings_compute(&arena, &heap, REPORTED_GROUPS, &holdings));
    printf("%s, %u blocks: %.2f s of CPU, %ld MiB beyond the graph's %ld\n", shape_names[shape],
           count, cpu_seconds() - began, peak_mib() - input_mib, input_mib);
    return NULL;
}

int main(int argc, char **argv)
{
    enum shape shape = argc == 1 ? RANDOM : LIST;
    while (argc == 3 && shape < SHAPE_COUNT && strcmp(argv[1], shape_names[shape]) != 0)
        shape++;
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 1000000;
    if (argc == 2 || argc > 3 || shape == SHAPE_COUNT || count < 1 || count > 1000000000) {
        fprintf(stderr, "usage: graph_bench [list|doubly|lost|tree|table|random BLOCKS]\n");
        return 2;
    }
    struct lh_error *error = measure(shape, (uint32_t)count);
    if (!error)
        return 0;
    fprintf(stderr, "graph_bench: %s\n", error->message);
    lh_error_free(error);
    return 1;
}
