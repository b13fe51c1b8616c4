#include "server/analysis/why/roots.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "server/analysis/why/check.h"

#define KIND(name) LH__WHY_HOLDER__KIND__##name

enum { NEAR_BYTES = 64, MOST_THREAD_NAME_BYTES = 64, MOST_FIELD_BYTES = 200 };

/// Where a root is, as far as names tell: roots with the same key are one holder.
struct root_place {
    uint64_t key;
    Lh__WhyHolder__Kind kind;
    const char *text;
    const struct lh_frame *word; // of a global
    const char *pool;            // of a thread: its name with no number, which its like have too
};

static struct lh_arena *scratch_of(const struct root_names *names)
{
    return &names->blocks->fleet.arena;
}

static const char *part_of_thread(Lh__WhyHolder__Kind kind, bool is_plural)
{
    return kind == KIND(THREAD_LOCAL) ? "thread-locals" : is_plural ? "stacks" : "stack";
}

static const char *describe_thread(struct lh_arena *arena, const char *part,
                                   const Lh__HeapRoot *root)
{
    if (!root->has_thread)
        return lh_arena_printf(arena, "%s of a thread", part);
    if (!root->thread_name || !*root->thread_name)
        return lh_arena_printf(arena, "%s of thread %" PRId64, part, root->thread);
    return lh_arena_printf(arena, "%s of thread %" PRId64 " (%.*s)", part, root->thread,
                           MOST_THREAD_NAME_BYTES, root->thread_name);
}

static struct root_place place_of_thread(struct lh_arena *arena, Lh__WhyHolder__Kind kind,
                                         const Lh__HeapRoot *root)
{
    const char *name = root->thread_name ? root->thread_name : "";
    size_t len = strnlen(name, MOST_THREAD_NAME_BYTES);
    while (len && strchr("0123456789 -_#:./", name[len - 1]))
        len--;
    const char *pool = lh_arena_copy(arena, name, len);
    const char *text = pool ? describe_thread(arena, part_of_thread(kind, false), root) : NULL;
    return (struct root_place){.kind = kind, .text = text, .pool = pool};
}

static const char *describe_mapping(struct lh_arena *arena, const struct lh_stack *stack)
{
    if (!stack || !stack->depth)
        return "a mapping that could not be interpreted";
    const struct lh_frame *frame = &stack->frames[frames_own(stack).first];
    const char *name = frame->function ? frame->function : frame->module ? frame->module : "?";
    return lh_arena_printf(arena, "a mapping from %.*s that could not be interpreted",
                           (int)function_len_without_parameters(name), name);
}

/// The field behind a property is called "<Name>k__BackingField".
static const char *describe_static(struct lh_arena *arena, const char *field)
{
    if (!field || !*field)
        return "a static field";
    bool is_property = *field == '<' && lh_text_ends_with(field, ">k__BackingField");
    size_t len = is_property ? strcspn(++field, ">") : strlen(field);
    return lh_arena_printf(arena, "static %.*s", (int)LH_MIN(len, (size_t)MOST_FIELD_BYTES), field);
}

static struct root_place place_of(const struct root_names *names, const Lh__HeapRoot *root)
{
    struct lh_arena *arena = scratch_of(names);
    const struct lh_stack *stacks = names->blocks->named->stacks;
    const struct lh_stack *address = root->has_address ? &stacks[root->address] : NULL;
    switch (root->kind) {
    case LH__HEAP_ROOT__KIND__GLOBAL:
        if (!address || !address->depth || !address->frames->module)
            return (struct root_place){.kind = KIND(DATA), .text = "a module's data"};
        return (struct root_place){.kind = address->frames->function ? KIND(VARIABLE) : KIND(DATA),
                                   .text = address->frames->function,
                                   .word = address->frames};
    case LH__HEAP_ROOT__KIND__THREAD_LOCAL:
        return place_of_thread(arena, KIND(THREAD_LOCAL), root);
    case LH__HEAP_ROOT__KIND__STATIC:
        return (struct root_place){.kind = KIND(STATIC),
                                   .text = describe_static(arena, root->field)};
    case LH__HEAP_ROOT__KIND__HANDLE:
        return (struct root_place){.kind = KIND(HANDLE), .text = "strong handles"};
    case LH__HEAP_ROOT__KIND__PINNED_HANDLE:
        return (struct root_place){.kind = KIND(HANDLE), .text = "pinned handles"};
    case LH__HEAP_ROOT__KIND__FINALIZER_QUEUE:
        return (struct root_place){.kind = KIND(FINALIZER_QUEUE), .text = "the finalizer queue"};
    case LH__HEAP_ROOT__KIND__STACK:
        if (scan_is_managed(names->blocks->named->scan))
            return (struct root_place){.kind = KIND(STACK), .text = "threads' stacks"};
        return place_of_thread(arena, KIND(STACK), root);
    case LH__HEAP_ROOT__KIND__FINISHED_THREAD:
        return (struct root_place){.kind = KIND(FINISHED_THREAD), .text = "finished threads"};
    case LH__HEAP_ROOT__KIND__KERNEL:
        return (struct root_place){.kind = KIND(KERNEL), .text = "the kernel's epoll sets"};
    case LH__HEAP_ROOT__KIND__MAPPING:
        return (struct root_place){
            .kind = KIND(UNINTERPRETED),
            .text = describe_mapping(arena, root->has_stack ? &stacks[root->stack] : NULL)};
    default:
        return (struct root_place){.kind = KIND(UNINTERPRETED),
                                   .text = "memory that could not be interpreted"};
    }
}

static bool is_same_module(const struct lh_frame *a, const struct lh_frame *b)
{
    return a && b && lh_text_equal(a->module_id, b->module_id) &&
           lh_text_equal(a->module, b->module);
}

/// With no symbol, words that are close together are likely to be one array or struct.
static bool continues(const struct root_place *place, const struct root_place *before)
{
    return before->kind == KIND(DATA) && is_same_module(place->word, before->word) &&
           place->word->offset - before->word->offset <= NEAR_BYTES;
}

struct lh_error *root_names_init(struct root_names *names)
{
    const Lh__HeapScan *scan = names->blocks->named->scan;
    LH_TRY_ALLOC(names->places = LH_NEW(scratch_of(names), struct root_place, scan->n_roots));
    for (size_t i = 0; i < scan->n_roots; i++) {
        struct root_place *place = &names->places[i];
        *place = place_of(names, scan->roots[i]);
        const struct lh_frame *word = place->word;
        if (word && !word->function)
            place->text = i && continues(place, place - 1)
                              ? place[-1].text
                              : lh_arena_printf(scratch_of(names), "%s+0x%" PRIx64, word->module,
                                                word->offset);
        LH_TRY_ALLOC(place->text);
        place->key = lh_hash_text(place->kind, place->text);
        // Two files may each have a static variable of one name.
        if (word && word->function)
            place->key =
                lh_hash_add(lh_hash_text(place->key, word->module_id), word->function_start);
        // So may two classes, and the runtime does not say whose a field is.
        if (place->kind == KIND(STATIC))
            place->key = lh_hash_add(place->key, i);
    }
    return NULL;
}

struct ends {
    const struct root_place *first, *last;
};

static struct ends ends_of(const struct root_names *names, const Lh__Holdings__Span *span)
{
    return (struct ends){&names->places[span->first_root], &names->places[span->last_root]};
}

/// Their order means nothing, so all such spans are one holder.
static bool are_several_statics(struct ends ends)
{
    return ends.first->kind == KIND(STATIC) && ends.first != ends.last;
}

static uint64_t key_of(struct ends ends)
{
    if (are_several_statics(ends))
        return 0;
    return lh_hash_add(ends.first->key, ends.last->key);
}

static Lh__WhyHolder__Kind kind_of(struct ends ends)
{
    bool has_name = ends.first->kind == KIND(VARIABLE) || ends.last->kind == KIND(VARIABLE);
    return has_name && ends.first->key != ends.last->key ? KIND(VARIABLES) : ends.first->kind;
}

struct lh_error *root_names_text(const struct root_names *names, const Lh__Holdings__Span *span,
                                 char **text)
{
    struct lh_arena *arena = names->blocks->arena;
    struct ends ends = ends_of(names, span);
    if (ends.first->key == ends.last->key)
        *text = lh_arena_strdup(arena, ends.first->text);
    else if (are_several_statics(ends))
        *text = lh_arena_strdup(arena, "other static fields");
    else if (kind_of(ends) == KIND(DATA) && is_same_module(ends.first->word, ends.last->word))
        *text =
            lh_arena_printf(arena, "%s to +0x%" PRIx64, ends.first->text, ends.last->word->offset);
    else
        *text = lh_arena_printf(arena, "%s%s to %s",
                                kind_of(ends) == KIND(VARIABLES) ? "variables from " : "",
                                ends.first->text, ends.last->text);
    LH_TRY_ALLOC(*text);
    lh_text_clean(*text);
    return NULL;
}

/// The spans of one name.
struct holding {
    const Lh__Holdings__Span *heaviest;
    int64_t bytes;
    size_t number;          // settles ties
    size_t threads;         // that are pooled with its own
    int64_t retained_bytes; // by each of those threads alone
};

struct holdings {
    struct holding *items;
    size_t count;
};

/// A family's roots are in the order of their addresses, so an index tells what lies between two.
static bool is_within(const struct root_names *names, uint32_t root, const Lh__Holdings__Span *span)
{
    struct ends ends = ends_of(names, span);
    uint64_t key = names->places[root].key;
    return key == ends.first->key || key == ends.last->key ||
           (span->first_root <= root && root <= span->last_root);
}

static int64_t retained_within(const struct root_names *names, const Lh__Holdings__Span *whole)
{
    const Lh__Holdings *holdings = names->blocks->named->scan->holdings;
    int64_t bytes = 0;
    for (size_t i = 0; i < holdings->n_retained; i++) {
        const Lh__Holdings__Span *span = holdings->retained[i];
        if (is_within(names, span->first_root, whole) && is_within(names, span->last_root, whole))
            figure_add(&bytes, span->bytes);
    }
    return bytes;
}

static struct lh_error *describe_holder(const struct root_names *names, struct holding holding,
                                        Lh__WhyHolder **described)
{
    struct lh_arena *arena = names->blocks->arena;
    struct ends ends = ends_of(names, holding.heaviest);
    Lh__WhyHolder *holder = *described = lh_pb_new(arena, &lh__why_holder__descriptor);
    LH_TRY_ALLOC(holder);
    holder->kind = kind_of(ends);
    holder->bytes = holding.bytes;
    if (ends.first->word)
        LH_TRY_ALLOC(holder->module = lh_arena_strdup(arena, ends.first->word->module));
    if (holding.threads) {
        const char *pool = ends.first->pool;
        LH_TRY_ALLOC(holder->root = lh_arena_printf(
                         arena, "%s of %s threads%s%s%s", part_of_thread(ends.first->kind, true),
                         lh_format_count((int64_t)holding.threads + 1).text, *pool ? " (" : "",
                         pool, *pool ? ")" : ""));
        lh_text_clean(holder->root);
    } else {
        LH_TRY(root_names_text(names, holding.heaviest, &holder->root));
    }
    return block_names_path(names->blocks, holding.heaviest, &holder->path, &holder->n_path);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct holding *a = left, *b = right;
    return a->bytes != b->bytes ? LH_COMPARE(b->bytes, a->bytes) : LH_COMPARE(a->number, b->number);
}

static struct lh_error *merge_spans(const struct root_names *names, const span_list *spans,
                                    struct holdings *merged)
{
    LH_AUTO(lh_map_deinit) struct lh_map by_key = {0};
    LH_TRY_ALLOC(merged->items = LH_NEW(scratch_of(names), struct holding, spans->count));
    for (size_t i = 0; i < spans->count; i++) {
        const Lh__Holdings__Span *span = spans->items[i];
        struct lh_map_entry *entry = lh_map_insert(&by_key, key_of(ends_of(names, span)));
        LH_TRY_ALLOC(entry);
        if (!entry->number) {
            merged->items[merged->count++] = (struct holding){.heaviest = span, .number = i};
            entry->number = merged->count;
        }
        struct holding *holding = &merged->items[entry->number - 1];
        figure_add(&holding->bytes, span->bytes);
        if (span->bytes > holding->heaviest->bytes)
            holding->heaviest = span;
    }
    lh_sort(merged->items, merged->count, sizeof *merged->items, heaviest_first);
    return NULL;
}

/// 0 unless it is a thread's.
static uint64_t pool_key(const struct root_names *names, const struct holding *holding)
{
    const struct root_place *place = ends_of(names, holding->heaviest).first;
    return place->pool ? lh_hash_text(place->kind, place->pool) : 0;
}

/// A pool of threads may hold the most while none of them holds much. So like threads are one
/// holder, but for any that holds as much as the lighter ones together. `holdings` stays sorted.
static struct lh_error *pool_threads(const struct root_names *names, struct holdings *holdings)
{
    struct pool {
        int64_t bytes; // of its threads that are yet to come
        struct holding *leader;
    } *pools = LH_NEW(scratch_of(names), struct pool, holdings->count);
    LH_TRY_ALLOC(pools);
    LH_AUTO(lh_map_deinit) struct lh_map by_key = {0};
    for (size_t i = 0; i < holdings->count; i++) {
        struct lh_map_entry *entry = lh_map_insert(&by_key, pool_key(names, &holdings->items[i]));
        LH_TRY_ALLOC(entry);
        struct pool *pool = entry->pointer = entry->pointer ? entry->pointer : &pools[i];
        figure_add(&pool->bytes, (uint64_t)holdings->items[i].bytes);
    }
    size_t kept = 0;
    for (size_t i = 0; i < holdings->count; i++) {
        struct holding holding = holdings->items[i];
        uint64_t key = pool_key(names, &holding);
        struct pool *pool = lh_map_get(&by_key, key);
        if (pool->leader) {
            figure_add(&pool->leader->bytes, (uint64_t)holding.bytes);
            figure_add(&pool->leader->retained_bytes, (uint64_t)holding.retained_bytes);
            pool->leader->threads++;
            continue;
        }
        pool->bytes = LH_MAX(pool->bytes - holding.bytes, 0);
        if (key && holding.bytes < pool->bytes)
            pool->leader = &holdings->items[kept];
        holdings->items[kept++] = holding;
    }
    holdings->count = kept;
    lh_sort(holdings->items, kept, sizeof *holdings->items, heaviest_first);
    return NULL;
}

/// Of every thread at once, as there may be very many.
static struct lh_error *weigh_threads(const struct root_names *names, struct holdings *holdings)
{
    LH_AUTO(lh_map_deinit) struct lh_map by_key = {0};
    for (size_t i = 0; i < holdings->count; i++)
        LH_TRY_ALLOC(lh_map_put(&by_key, key_of(ends_of(names, holdings->items[i].heaviest)),
                                &holdings->items[i]));
    const Lh__Holdings *all = names->blocks->named->scan->holdings;
    for (size_t i = 0; i < all->n_retained; i++) {
        struct holding *holding = lh_map_get(&by_key, key_of(ends_of(names, all->retained[i])));
        if (holding)
            figure_add(&holding->retained_bytes, all->retained[i]->bytes);
    }
    return NULL;
}

struct lh_error *root_names_holders(const struct root_names *names, const span_list *spans,
                                    struct holder_wish wish, Lh__WhyHolder ***holders,
                                    size_t *count)
{
    struct holdings merged = {0};
    LH_TRY(merge_spans(names, spans, &merged));
    if (wish.wants_retained)
        LH_TRY(weigh_threads(names, &merged));
    LH_TRY(pool_threads(names, &merged));
    *count = LH_MIN(merged.count, wish.most);
    LH_TRY_ALLOC(*holders = LH_NEW(names->blocks->arena, Lh__WhyHolder *, *count));
    for (size_t i = 0; i < *count; i++) {
        struct holding holding = merged.items[i];
        LH_TRY(describe_holder(names, holding, &(*holders)[i]));
        if (wish.wants_retained)
            LH_PB_SET((*holders)[i], retained_bytes,
                      holding.threads ? holding.retained_bytes
                                      : retained_within(names, holding.heaviest));
    }
    return NULL;
}
