// The program that `leakhound demo` watches: a shop that serves made-up customers until it is
// stopped. It uses memory in three ways, and only one of them is a bug:
//
//   the price cache   is large, fills in the first seconds and then only replaces its entries;
//   pages             come and go in bursts, in all sizes;
//   sessions          are freed at logout, but their baskets are not.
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
    PRICE_LIST_BYTES = 16 << 10,
    CONNECTIONS = 256,
    LARGEST_PAGE_BYTES = 24 << 10,
    BASKET_ITEMS = 1500,
    SHOPPERS = 16,
    TICK_MICROSECONDS = 20000,
};

struct price_list {
    int product;
    char prices[PRICE_LIST_BYTES];
};

struct session {
    int item_count;
    int *basket;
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
    size_t size = 1 + (size_t)pick(LARGEST_PAGE_BYTES);
    char *page = or_die(malloc(size));
    memset(page, list->prices[0], size);
    return page;
}

static STEP void handle_browse(struct shop *shop)
{
    const struct price_list *list = cache_prices(shop, pick(PRODUCTS));
    char **page = &shop->pages[pick(CONNECTIONS)];
    free(*page);
    *page = pick(2) ? render_page(list) : NULL;
}

static STEP void start_basket(struct session *session)
{
    session->basket = or_die(calloc(BASKET_ITEMS, sizeof *session->basket));
    session->basket[session->item_count++] = pick(PRODUCTS);
}

static STEP struct session *open_session(void)
{
    struct session *session = or_die(calloc(1, sizeof *session));
    start_basket(session);
    return session;
}

static STEP void handle_login(struct shop *shop, int shopper)
{
    shop->sessions[shopper] = open_session();
}

static STEP void handle_logout(struct shop *shop, int shopper)
{
    free(shop->sessions[shopper]); // The bug: its basket is not freed with it.
    shop->sessions[shopper] = NULL;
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
            handle_logout(&shop, shopper);
        else
            handle_login(&shop, shopper);
        usleep(TICK_MICROSECONDS);
    }
}
