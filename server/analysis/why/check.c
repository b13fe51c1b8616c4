#include "server/analysis/why/check.h"

#include <inttypes.h>

static struct lh_error *check_index(const char *what, bool is_given, uint32_t index, size_t count)
{
    if (is_given && index >= count)
        return lh_error_new(LH_MALFORMED, "it refers to %s %" PRIu32 " of %zu", what, index, count);
    return NULL;
}

static struct lh_error *check_stack(const Lh__HeapScan *scan, bool is_given, uint32_t index)
{
    return check_index("stack", is_given, index, scan_stack_count(scan));
}

static struct lh_error *check_figures(const uint64_t *figures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (figures[i] > LH_MAX_QUANTITY)
            return lh_error_new(LH_MALFORMED, "it has a figure of %" PRIu64, figures[i]);
    return NULL;
}

#define CHECK_FIGURES(...)                                                                         \
    check_figures((const uint64_t[]){__VA_ARGS__}, LH_COUNT(((const uint64_t[]){__VA_ARGS__})))

static struct lh_error *check_lost(uint64_t lost_bytes, uint64_t live_bytes)
{
    if (lost_bytes > live_bytes)
        return lh_error_new(LH_MALFORMED, "it has %" PRIu64 " bytes lost of %" PRIu64, lost_bytes,
                            live_bytes);
    return NULL;
}

static struct lh_error *check_steps(const Lh__HeapScan *scan, Lh__Holdings__Step *const *steps,
                                    size_t count)
{
    for (size_t i = 0; i < count; i++) {
        LH_TRY(check_index("label", true, steps[i]->label, scan->n_labels));
        LH_TRY(check_stack(scan, steps[i]->has_group, steps[i]->group));
        LH_TRY(CHECK_FIGURES(steps[i]->count, steps[i]->skipped_before));
    }
    return NULL;
}

static struct lh_error *check_spans(const Lh__HeapScan *scan, Lh__Holdings__Span *const *spans,
                                    size_t count)
{
    for (size_t i = 0; i < count; i++) {
        LH_TRY(check_index("root", true, spans[i]->first_root, scan->n_roots));
        LH_TRY(check_index("root", true, spans[i]->last_root, scan->n_roots));
        LH_TRY(CHECK_FIGURES(spans[i]->bytes));
        LH_TRY(check_steps(scan, spans[i]->path, spans[i]->n_path));
    }
    return NULL;
}

static struct lh_error *check_group(const Lh__HeapScan *scan, const Lh__Holdings__Group *group)
{
    LH_TRY(check_stack(scan, true, group->group));
    LH_TRY(check_index("label", true, group->label, scan->n_labels));
    LH_TRY(check_index("cycle", group->has_cycle, group->cycle, scan->holdings->n_cycles));
    LH_TRY(CHECK_FIGURES(group->live_bytes, group->live_count, group->lost_count,
                         group->direct_bytes, group->cycle_bytes, group->retained_bytes));
    LH_TRY(check_lost(group->lost_bytes, group->live_bytes));
    LH_TRY(check_steps(scan, &group->owner, group->owner ? 1 : 0));
    return check_spans(scan, group->held_by, group->n_held_by);
}

static struct lh_error *check_holdings(const Lh__HeapScan *scan)
{
    const Lh__Holdings *holdings = scan->holdings;
    LH_TRY(CHECK_FIGURES(holdings->live_bytes, holdings->live_count, holdings->lost_count,
                         holdings->groups_total));
    LH_TRY(check_lost(holdings->lost_bytes, holdings->live_bytes));
    for (size_t i = 0; i < holdings->n_groups; i++)
        LH_TRY(check_group(scan, holdings->groups[i]));
    for (size_t i = 0; i < holdings->n_cycles; i++) {
        const Lh__Holdings__Cycle *cycle = holdings->cycles[i];
        LH_TRY(CHECK_FIGURES(cycle->count, cycle->bytes, cycle->kept_bytes));
        LH_TRY(check_steps(scan, cycle->members, cycle->n_members));
    }
    for (size_t i = 0; i < holdings->n_retainers; i++) {
        LH_TRY(CHECK_FIGURES(holdings->retainers[i]->retained_count));
        LH_TRY(check_spans(scan, &holdings->retainers[i]->span, 1));
    }
    LH_TRY(check_spans(scan, holdings->held, holdings->n_held));
    return check_spans(scan, holdings->retained, holdings->n_retained);
}

struct lh_error *scan_check(const Lh__HeapScan *scan)
{
    LH_TRY(check_index("mode", true, scan->mode, lh__mode__descriptor.n_values));
    for (size_t i = 0; i < scan->n_labels; i++) {
        const Lh__BlockLabel *label = scan->labels[i];
        if (scan_is_managed(scan) != (label->type != NULL))
            return lh_error_new(LH_MALFORMED, "its labels are not of its kind");
        LH_TRY(check_stack(scan, label->has_stack, label->stack));
        LH_TRY(check_stack(scan, label->has_vtable, label->vtable));
        LH_TRY(CHECK_FIGURES(label->block_bytes));
    }
    for (size_t i = 0; i < scan->n_roots; i++) {
        const Lh__HeapRoot *root = scan->roots[i];
        LH_TRY(check_index("kind of root", true, root->kind,
                           scan_is_managed(scan) ? lh__heap_root__kind__descriptor.n_values
                                                 : LH__HEAP_ROOT__KIND__STATIC));
        LH_TRY(check_stack(scan, root->has_address, root->address));
        LH_TRY(check_stack(scan, root->has_stack, root->stack));
    }
    return check_holdings(scan);
}
