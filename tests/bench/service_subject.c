// A service with the heap of the fleet simulator's (fleet/heap.h), in real blocks. Under the probe
// in exact mode each block is a sample. Its argument picks its stacks.
#include <stdbool.h>
#include <stdint.h>

#include "tests/agent/probe/subject.h"
#include "tests/bench/fleet/dice.h"

enum { STACKS = 2000, CHANGES = STACKS / 20, VISITS = CHANGES / 20, VISITORS = 2 * CHANGES };
enum { SITES = STACKS + VISITORS / 2, MOST_BLOCKS = 400, LEAKED_BYTES = 256 << 10 };
enum { LEAST_CALLS = 14, CALLS_SPREAD = 27 };

/// The first leaks. Then come the visitors, of which half hold a block. Of the rest, every other
/// holds what start-up left, and the others replace their blocks.
static struct site {
    uint64_t path;
    size_t block_bytes, usual_count, count, changed_in;
    bool has_mixed_sizes;
    void **blocks;
} sites[SITES];

static void *all_blocks[SITES * MOST_BLOCKS];
static uint64_t dice;

static void *turn_right(uint64_t path, size_t calls, size_t bytes);

static SITE void *turn_left(uint64_t path, size_t calls, size_t bytes)
{
    return used(calls ? (path & 1 ? turn_left : turn_right)(path / 2, calls - 1, bytes)
                      : malloc(bytes));
}

static SITE void *turn_right(uint64_t path, size_t calls, size_t bytes)
{
    return used(calls ? (path & 1 ? turn_left : turn_right)(path / 2, calls - 1, bytes)
                      : malloc(bytes));
}

static size_t wanted[SITES]; // blocks that each site is yet to allocate

/// The only caller of the paths, and itself called from one place, so that a site has one stack.
static SITE void allocate_wanted(void)
{
    for (struct site *site = sites; site < sites + SITES; site++) {
        for (size_t *left = &wanted[site - sites]; *left && site->count < MOST_BLOCKS; --*left) {
            size_t bytes = site->block_bytes;
            bytes += site->has_mixed_sizes ? dice_roll(&dice, bytes / 2) : 0;
            void *block = turn_left(site->path, LEAST_CALLS + site->path % CALLS_SPREAD, bytes);
            site->blocks[site->count++] = memset(block, 1, site == sites ? bytes : 0);
        }
    }
}

static void free_block(struct site *site)
{
    size_t victim = dice_roll(&dice, site->count);
    free(site->blocks[victim]);
    site->blocks[victim] = site->blocks[--site->count];
}

static bool churns(size_t index)
{
    return index > VISITORS && index % 2 == 0;
}

static void plan(void)
{
    void **blocks = all_blocks;
    for (size_t i = 0; i < SITES; i++) {
        struct site *site = &sites[i];
        double count = 1 / dice_fraction(&dice);
        // The low bits, which are the first turns, keep the paths apart.
        site->path = dice_roll(&dice, UINT32_MAX) << 12 | i;
        site->block_bytes = i ? (size_t)16 << dice_roll(&dice, 8) : LEAKED_BYTES;
        site->has_mixed_sizes = dice_roll(&dice, 10) < 3;
        site->usual_count = !i              ? 1
                            : i <= VISITORS ? i % 2
                                            : (size_t)(count < MOST_BLOCKS ? count : MOST_BLOCKS);
        site->blocks = blocks;
        blocks += i ? site->usual_count + 1 : MOST_BLOCKS;
        wanted[i] = churns(i) ? 0 : site->usual_count;
    }
}

/// The blocks of the sites that churn are born at random over the steps that are left.
static void warm_up(size_t steps_left)
{
    for (size_t i = 0; i < SITES; i++)
        for (size_t n = sites[i].count; churns(i) && n < sites[i].usual_count; n++)
            wanted[i] += dice_roll(&dice, steps_left) == 0;
}

static struct site *pick(size_t round, bool is_visitor, bool is_empty)
{
    for (;;) {
        size_t i = 1 + dice_roll(&dice, is_visitor ? VISITORS : SITES - 1);
        if ((is_visitor || churns(i)) && !sites[i].count == is_empty &&
            sites[i].changed_in != round) {
            sites[i].changed_in = round;
            return &sites[i];
        }
    }
}

static void change(void)
{
    static size_t round;
    round++;
    wanted[0]++;
    for (size_t i = 0; i < VISITS; i++) {
        free_block(pick(round, true, false));
        wanted[pick(round, true, true) - sites]++;
    }
    for (size_t i = 2 * VISITS + 1; i < CHANGES; i++) {
        struct site *site = pick(round, false, false);
        free_block(site);
        wanted[site - sites]++;
    }
}

/// Each byte of the input is answered by a dot. 0 changes 5% of the stacks; N is a step of the
/// warm-up, with N - 1 more to come.
int main(int argc, char **argv)
{
    CHECK(argc == 2);
    dice = strtoull(argv[1], NULL, 10);
    plan();
    for (unsigned char step; read(STDIN_FILENO, &step, 1) == 1;) {
        if (step)
            warm_up(step);
        else
            change();
        allocate_wanted();
        CHECK(write(STDOUT_FILENO, ".", 1) == 1);
    }
    return 0;
}
