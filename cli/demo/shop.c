// The program that `leakhound demo` watches: a shop that serves made-up customers until it is
// stopped. It uses memory in three ways, and only one of them is a bug:
//
//   the price cache   is large, fills in the first seconds and then only replaces its entries;
//   pages             come and go in bursts, in all sizes;
//   sessions          are freed at checkout, but not when the payment is declined.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Keeps each step in a frame of its own, as it would be in a program of many files.
#define STEP __attribute__((noinline))

enum {
    PRODUCTS = 1 << 20,
    CACHE_SLOTS = 3000,
    PRICE_LIST_BYTES = 8 << 10,
    CONNECTIONS = 64,
    LARGEST_PAGE_BYTES = 96 << 10,
    BASKET_ITEMS = 3500,
    SHOPPERS = 16,
    TICK_MICROSECONDS = 20000,
};

struct price_list {
    int product;
    char prices[PRICE_LIST_BYTES];
};

struct session {
    int item_count;
    int basket[BASKET_ITEMS];
};

struct shop {
    struct price_list *cache[CACHE_SLOTS];
    int next_slot;
    char *pages[CONNECTIONS];
    struct session *sessions[SHOPPERS];
};

static int pick(int choices)
{
    return (int)(random() % choices);
}

static void *or_die(void *memory)
{
    if (!memory) {
        perror("shop");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static STEP const struct price_list *cache_prices(struct shop *shop, int product)
{
    struct price_list *list = or_die(malloc(sizeof *list));
    list->product = product;
    memset(list->prices, '9', sizeof list->prices);
    free(shop->cache[shop->next_slot]);
    shop->cache[shop->next_slot] = list;
    shop->next_slot = (shop->next_slot + 1) % CACHE_SLOTS;
    return list;
}

static STEP char *render_page(const struct price_list *list)
{
    size_t size = sizeof list->prices + (size_t)pick(LARGEST_PAGE_BYTES);
    char *page = or_die(malloc(size));
    memcpy(page, list->prices, sizeof list->prices);
    return page;
}

static STEP void handle_browse(struct shop *shop)
{
    const struct price_list *list = cache_prices(shop, pick(PRODUCTS));
    char **page = &shop->pages[pick(CONNECTIONS)];
    free(*page);
    *page = pick(2) ? render_page(list) : NULL;
}

static STEP struct session *open_session(void)
{
    struct session *session = or_die(calloc(1, sizeof *session));
    session->basket[session->item_count++] = pick(PRODUCTS);
    return session;
}

static STEP void handle_login(struct shop *shop, int shopper)
{
    shop->sessions[shopper] = open_session();
}

static STEP void handle_checkout(struct shop *shop, int shopper)
{
    struct session *session = shop->sessions[shopper];
    shop->sessions[shopper] = NULL;
    bool is_declined = pick(4) == 0;
    if (is_declined)
        return; // The bug: nothing points to the session any more.
    free(session);
}

int main(void)
{
    static struct shop shop;
    srandom((unsigned)getpid());
    for (;;) {
        for (int burst = pick(40); burst > 0; burst--)
            handle_browse(&shop);
        int shopper = pick(SHOPPERS);
        if (shop.sessions[shopper])
            handle_checkout(&shop, shopper);
        else
            handle_login(&shop, shopper);
        usleep(TICK_MICROSECONDS);
    }
}
