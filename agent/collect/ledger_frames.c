#include "agent/collect/ledger_frames.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/collect/ledger_copy.h"
#include "agent/collect/ledger_list.h"

_Static_assert((int)LEDGER_MAX_DEPTH <= LH_MAX_DEPTH, "the probe's stacks must fit the model");

struct list_kind {
    const char *name;
    size_t offset;
    uint32_t limit;
};

static const struct list_kind module_list = {"module", offsetof(struct ledger_header, modules),
                                             LEDGER_MAX_MODULES};
static const struct list_kind site_list = {"site", offsetof(struct ledger_header, sites),
                                           LEDGER_MAX_SITES};

struct copying {
    int fd;
    uint64_t *next;
};

static void drop(struct ledger_numbers *numbers)
{
    free(numbers->items);
    *numbers = (struct ledger_numbers){0};
}

void ledger_frames_drop_lists(struct ledger_frames *frames)
{
    drop(&frames->module_entries);
    drop(&frames->sites);
}

void ledger_frames_deinit(struct ledger_frames *frames)
{
    ledger_frames_drop_lists(frames);
    lh_map_deinit(&frames->modules);
}

static struct lh_error *copy_extent(void *context, uint64_t offset, size_t count)
{
    struct copying *copying = context;
    copying->next += count;
    return ledger_copy(copying->fd, offset, copying->next - count, count * sizeof *copying->next);
}

/// Reads the list anew, which must by now have an entry with this number.
static struct lh_error *copy_list(int fd, const struct list_kind *kind, uint32_t number,
                                  struct ledger_numbers *copy)
{
    uint32_t count = 0;
    LH_TRY(
        ledger_copy(fd, kind->offset + offsetof(struct ledger_list, count), &count, sizeof count));
    if (count > kind->limit)
        return lh_error_new(LH_MALFORMED, "it claims %" PRIu32 " %ss; the limit is %" PRIu32, count,
                            kind->name, kind->limit);
    if (!number || number > count)
        return lh_error_new(LH_MALFORMED, "it has no %s %" PRIu32, kind->name, number);
    drop(copy);
    LH_TRY_ALLOC(copy->items = malloc(count * sizeof *copy->items));
    LH_TRY(ledger_list_visit(fd, kind->offset, count, copy_extent,
                             &(struct copying){fd, copy->items}));
    copy->count = count;
    return NULL;
}

static inline struct lh_error *look_up(int fd, const struct list_kind *kind,
                                       struct ledger_numbers *copy, uint32_t number,
                                       uint64_t *entry)
{
    if (!number || number > copy->count)
        LH_TRY(copy_list(fd, kind, number, copy));
    *entry = copy->items[number - 1];
    return NULL;
}

static struct lh_error *read_record(int fd, uint64_t offset, void *record, size_t len)
{
    if (offset < LEDGER_RECORDS_OFFSET)
        return lh_error_new(LH_MALFORMED, "a record lies inside the header");
    return ledger_copy(fd, offset, record, len);
}

static struct lh_error *find_module(struct ledger_frames *frames, uint32_t number,
                                    const struct lh_module **module, uint64_t *base)
{
    uint64_t entry = 0;
    LH_TRY(look_up(frames->fd, &module_list, &frames->module_entries, number, &entry));
    *base = ledger_base(entry);
    *module = lh_map_get(&frames->modules, number);
    if (*module)
        return NULL;
    uint64_t offset = entry - *base;
    struct ledger_module record = {0};
    LH_TRY(read_record(frames->fd, offset, &record, sizeof record));
    if (record.path_bytes > LEDGER_MAX_PATH_BYTES || record.build_id_bytes > sizeof record.build_id)
        return lh_error_new(LH_MALFORMED, "a module's path or build-id is too long");
    char path[LEDGER_MAX_PATH_BYTES + 1] = "";
    LH_TRY(ledger_copy(frames->fd, offset + sizeof record, path, record.path_bytes));
    *module = frames->identify(frames->context, path,
                               (struct lh_bytes){record.build_id, record.build_id_bytes});
    LH_TRY_ALLOC(*module && lh_map_put(&frames->modules, number, (void *)*module));
    return NULL;
}

struct lh_error *ledger_frames_read_record(const struct ledger_frames *frames, uint64_t offset,
                                           struct ledger_stack *record)
{
    LH_TRY(read_record(frames->fd, offset, record, ledger_stack_bytes(0)));
    if (record->word_count > LEDGER_MAX_STACK_WORDS)
        return lh_error_new(LH_MALFORMED, "a stack has %d words; the limit is %d",
                            record->word_count, LEDGER_MAX_STACK_WORDS);
    return ledger_copy(frames->fd, offset + ledger_stack_bytes(0), record->words,
                       record->word_count * sizeof *record->words);
}

static struct lh_error *follow_callers(struct ledger_frames *frames, uint32_t number, size_t count,
                                       uint64_t *run)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t site = 0;
        LH_TRY(look_up(frames->fd, &site_list, &frames->sites, number, &site));
        run[i] = ledger_site_frame(site);
        number = ledger_site_caller(site);
    }
    return NULL;
}

static struct lh_error *expand(struct ledger_frames *frames, const struct ledger_stack *record,
                               uint64_t expanded[LEDGER_MAX_DEPTH], size_t *depth)
{
    const uint16_t *word = record->words, *end = word + record->word_count;
    for (*depth = 0; word < end;) {
        size_t count = ledger_run_frame_count(*word);
        uint32_t site = ledger_run_site(*word++);
        if (*depth + count > LEDGER_MAX_DEPTH)
            return lh_error_new(LH_MALFORMED, "a stack has more than %d frames", LEDGER_MAX_DEPTH);
        if (site)
            LH_TRY(follow_callers(frames, site, count, expanded + *depth));
        else if (count * LEDGER_FRAME_WORDS > (size_t)(end - word))
            return lh_error_new(LH_MALFORMED, "a stack ends inside a frame");
        for (size_t i = 0; !site && i < count; i++, word += LEDGER_FRAME_WORDS)
            expanded[*depth + i] = word[0] | (uint64_t)word[1] << 16 | (uint64_t)word[2] << 32;
        *depth += count;
    }
    return NULL;
}

struct lh_error *ledger_frames_decode(struct ledger_frames *frames,
                                      const struct ledger_stack *record,
                                      struct lh_address addresses[LEDGER_MAX_DEPTH],
                                      struct lh_raw_stack *stack)
{
    uint64_t expanded[LEDGER_MAX_DEPTH];
    size_t depth = 0;
    LH_TRY(expand(frames, record, expanded, &depth));
    const struct lh_module *module = NULL;
    uint64_t base = 0;
    for (size_t i = 0, last_number = 0; i < depth; i++) {
        addresses[i] = (struct lh_address){.offset = expanded[i] << frames->generated_shift};
        if (ledger_frame_is_generated(expanded[i]))
            continue;
        uint32_t number = ledger_frame_module(expanded[i]);
        if (!module || number != last_number)
            LH_TRY(find_module(frames, number, &module, &base));
        last_number = number;
        addresses[i].module = module;
        addresses[i].offset = base + ledger_frame_offset(expanded[i]);
    }
    *stack = (struct lh_raw_stack){addresses, depth, .truncated = record->truncated};
    return NULL;
}
