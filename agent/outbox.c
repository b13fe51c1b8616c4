#include "agent/outbox.h"

#include <stdlib.h>

struct node {
    struct node *next;
    struct outbox_entry entry;
    uint8_t bytes[];
};

struct outbox {
    struct node *oldest, **end;
    uint64_t sent_sequence;
    size_t bytes, limit_bytes;
    struct outbox_losses losses;
};

struct outbox *outbox_create(size_t limit_bytes)
{
    struct outbox *outbox = malloc(sizeof *outbox);
    if (outbox)
        *outbox = (struct outbox){.end = &outbox->oldest, .limit_bytes = limit_bytes};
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

static void remove_at(struct outbox *outbox, struct node **place, bool is_loss)
{
    struct node *node = *place;
    if (is_loss)
        outbox_count_loss(outbox, &node->entry);
    *place = node->next;
    if (!node->next)
        outbox->end = place;
    outbox->bytes -= cost_of(&node->entry);
    free(node);
}

void outbox_destroy(struct outbox *outbox)
{
    while (outbox && outbox->oldest)
        remove_at(outbox, &outbox->oldest, false);
    free(outbox);
}

static struct node **place_after(struct outbox *outbox, uint64_t sequence)
{
    struct node **place = &outbox->oldest;
    while (*place && (*place)->entry.sequence <= sequence)
        place = &(*place)->next;
    return place;
}

void outbox_append(struct outbox *outbox, const struct outbox_entry *entry)
{
    size_t cost = cost_of(entry);
    struct node *node = cost <= outbox->limit_bytes ? malloc(cost) : NULL;
    if (!node) {
        outbox_count_loss(outbox, entry);
        return;
    }
    struct node **unsent = place_after(outbox, outbox->sent_sequence);
    while (*unsent && outbox->bytes + cost > outbox->limit_bytes)
        remove_at(outbox, unsent, true);
    *node = (struct node){.entry = *entry};
    node->entry.envelope.data = memcpy(node->bytes, entry->envelope.data, entry->envelope.len);
    *outbox->end = node;
    outbox->end = &node->next;
    outbox->bytes += cost;
}

bool outbox_next(struct outbox *outbox, uint64_t sequence, struct outbox_entry *entry)
{
    const struct node *node = *place_after(outbox, sequence);
    if (!node)
        return false;
    *entry = node->entry;
    outbox->sent_sequence = LH_MAX(outbox->sent_sequence, entry->sequence);
    return true;
}

void outbox_release(struct outbox *outbox, uint64_t sequence, bool refused)
{
    while (outbox->oldest && outbox->oldest->entry.sequence <= sequence)
        remove_at(outbox, &outbox->oldest, refused && outbox->oldest->entry.sequence == sequence);
}

bool outbox_is_empty(const struct outbox *outbox)
{
    return !outbox->oldest;
}

struct outbox_losses outbox_losses(const struct outbox *outbox)
{
    return outbox->losses;
}
