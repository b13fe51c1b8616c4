// Keeps, loses and ties up known amounts of memory, says so, and waits for its input to end. With
// the argument "drip" it also adds to a list every 10 ms.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

enum { BOX_BYTES = 4096, BOXES = 1024, MOST_DRIPS = 12000 };

struct box {
    struct box *volatile next;
};

static struct box *volatile shelves[BOXES], *volatile last_seen;

static APART void fill_shelves(void)
{
    for (int i = 0; i < BOXES; i++)
        shelves[i] = calloc(1, BOX_BYTES);
}

static APART void drop_boxes(void)
{
    for (int i = 0; i < BOXES; i++)
        last_seen = calloc(1, BOX_BYTES);
    last_seen = NULL;
}

static APART void tie_boxes(void)
{
    for (int i = 0; i < BOXES / 2; i++) {
        last_seen = calloc(1, BOX_BYTES);
        last_seen->next = calloc(1, BOX_BYTES);
        last_seen->next->next = last_seen;
    }
    last_seen = NULL;
}

static APART void stack_box(void)
{
    static struct box *volatile pile;
    struct box *box = calloc(1, 2 * BOX_BYTES);
    box->next = pile;
    pile = box;
}

int main(int argc, char **argv)
{
    int drips = argc > 1 && strcmp(argv[1], "drip") == 0 ? MOST_DRIPS : 0;
    fill_shelves();
    drop_boxes();
    tie_boxes();
    puts("ready");
    fflush(stdout);
    for (; !poll(&(struct pollfd){.events = POLLIN}, 1, drips ? 10 : -1); drips--)
        stack_box();
    return 0;
}
