// churn_subject STACKS MORE_STACKS CHANGES SEED: a heap that never stops changing, and gains stacks
// as it goes. At a character on stdin it comes to rest, and prints how many bytes hold_block has
// live.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/bench/fleet/dice.h"

enum { MOST_STACKS = 4096, TURNS = 16, TICK_MS = 20, TICKS_FOR_A_STACK = 5 };

static struct block {
    void *volatile data;
    size_t bytes;
} blocks[MOST_STACKS];

static volatile int lefts, rights; // work after a call keeps its frame on the stack

__attribute__((noinline)) static void hold_block(struct block *block)
{
    free(block->data);
    block->data = malloc(block->bytes);
}

static void turn_right(struct block *block, uint64_t route, int turns);

// NOLINTBEGIN(misc-no-recursion): each route is a stack of its own.
__attribute__((noinline)) static void turn_left(struct block *block, uint64_t route, int turns)
{
    if (turns)
        (route & 1 ? turn_right : turn_left)(block, route >> 1, turns - 1);
    else
        hold_block(block);
    lefts++;
}

__attribute__((noinline)) static void turn_right(struct block *block, uint64_t route, int turns)
{
    if (turns)
        (route & 1 ? turn_right : turn_left)(block, route >> 1, turns - 1);
    else
        hold_block(block);
    rights++;
}
// NOLINTEND(misc-no-recursion)

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    uint64_t stacks = strtoull(argv[1], NULL, 10), changes = strtoull(argv[3], NULL, 10);
    uint64_t most_stacks = stacks + strtoull(argv[2], NULL, 10);
    if (!stacks || most_stacks > MOST_STACKS)
        return 2;
    uint64_t dice = strtoull(argv[4], NULL, 10), first_route = dice_roll(&dice, 1 << TURNS);
    uint64_t filled = 0, ticks = 0;
    do {
        stacks += ++ticks % TICKS_FOR_A_STACK == 0 && stacks < most_stacks;
        for (uint64_t left = changes + stacks - filled; left; left--) {
            uint64_t slot = filled < stacks ? filled++ : dice_roll(&dice, stacks);
            blocks[slot].bytes = 300 + dice_roll(&dice, 200);
            turn_left(&blocks[slot], first_route + slot, TURNS);
        }
    } while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, TICK_MS) == 0);
    size_t live_bytes = 0;
    for (uint64_t slot = 0; slot < stacks; slot++)
        live_bytes += blocks[slot].bytes;
    dprintf(STDOUT_FILENO, "%zu\n", live_bytes);
    for (char order; read(STDIN_FILENO, &order, 1) == 1;)
        ;
    return 0;
}
