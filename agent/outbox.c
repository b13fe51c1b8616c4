#include "agent/outbox.h"

#include <stdlib.h>

struct node {
    struct node *next;
    struct outbox_entry entry;
    uint8_t bytes[];
};

struct outbox {
    struct node *oldest, *newest;
    size_t bytes, limit_bytes;
    struct outbox_losses losses;
};

struct outbox *outbox_create(size_t limit_bytes)
{
    struct outbox *outbox = malloc(sizeof *outbox);
    if (outbox)
        *outbox = (struct outbox){.limit_bytes = limit_bytes};
    return outbox;
}

static size_t cost_of(const struct outbox_entry *entry)
{
    return sizeof(struct node) + entry->envelope.len;
}

void outbox_count_loss(struct outbox *outbox, const struct outbox_entry *entry)
{
    outbox->losses.reports++;
    outbox->losses.snapshots += (int64_t)entry->snapshot_count;
}

static void remove_oldest(struct outbox *outbox, bool is_loss)
{
    struct node *node = outbox->oldest;
    if (is_loss)
        outbox_count_loss(outbox, &node->entry);
    outbox->oldest = node->next;
    outbox->bytes -= cost_of(&node->entry);
    free(node);
}

void outbox_destroy(struct outbox *outbox)
{
    while (outbox && outbox->oldest)
        remove_oldest(outbox, false);
    free(outbox);
}

void outbox_append(struct outbox *outbox, const struct outbox_entry *entry)
{
    size_t cost = cost_of(entry);
    struct node *node = cost <= outbox->limit_bytes ? malloc(cost) : NULL;
    if (!node) {
        outbox_count_loss(outbox, entry);
        return;
    }
    while (outbox->oldest && outbox->bytes + cost > outbox->limit_bytes)
        remove_oldest(outbox, true);
    *node = (struct node){.entry = *entry};
    node->entry.envelope.data = memcpy(node->bytes, entry->envelope.data, entry->envelope.len);
    *(outbox->oldest ? &outbox->newest->next : &outbox->oldest) = node;
    outbox->newest = node;
    outbox->bytes += cost;
}

bool outbox_next(struct outbox *outbox, uint64_t sequence, struct outbox_entry *entry)
{
    const struct node *node = outbox->oldest;
    while (node && node->entry.sequence <= sequence)
        node = node->next;
    if (node)
        *entry = node->entry;
    return node != NULL;
}

void outbox_release(struct outbox *outbox, uint64_t sequence, bool refused)
{
    while (outbox->oldest && outbox->oldest->entry.sequence <= sequence)
        remove_oldest(outbox, refused && outbox->oldest->entry.sequence == sequence);
}

bool outbox_is_empty(const struct outbox *outbox)
{
    return !outbox->oldest;
}

struct outbox_losses outbox_losses(const struct outbox *outbox)
{
    return outbox->losses;
}
