#include "server/store/labels.h"

void labels_join(char *const *labels, size_t count, struct lh_buffer *joined)
{
    for (size_t i = 0; i < count; i++)
        lh_buffer_printf(joined, "%s\n", labels[i]);
}

static bool take_label(struct lh_bytes *joined, struct lh_bytes *label)
{
    const uint8_t *end = joined->len ? memchr(joined->data, '\n', joined->len) : NULL;
    if (!end)
        return false;
    *label = (struct lh_bytes){joined->data, (size_t)(end - joined->data)};
    *joined = (struct lh_bytes){end + 1, joined->len - label->len - 1};
    return true;
}

static bool has_label(struct lh_bytes joined, const char *wanted)
{
    for (struct lh_bytes label; take_label(&joined, &label);)
        if (label.len == strlen(wanted) && memcmp(label.data, wanted, label.len) == 0)
            return true;
    return false;
}

bool labels_match(struct lh_bytes joined, const Lh__Selection *select)
{
    for (size_t i = 0; i < select->n_labels; i++)
        if (!has_label(joined, select->labels[i]))
            return false;
    return true;
}

struct lh_error *labels_split(struct lh_arena *arena, struct lh_bytes joined, char ***labels,
                              size_t *count)
{
    LH_VECTOR(char *) list = {0};
    for (struct lh_bytes label; take_label(&joined, &label);) {
        char *copy = lh_arena_copy(arena, label.data, label.len);
        LH_TRY_ALLOC(copy && LH_PUSH(arena, &list, copy));
    }
    *labels = list.items;
    *count = list.count;
    return NULL;
}
