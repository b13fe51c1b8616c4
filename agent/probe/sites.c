#include "agent/probe/sites.h"

#include "agent/probe/modules.h"
#include "agent/probe/system.h"

enum {
    BUCKET_COUNT = 1 << 11,
    MOST_HIDDEN_RANGES = 16,
    // A JIT compiler makes addresses without end, and must leave room for those in files.
    LAST_GENERATED_SITE = LEDGER_MAX_SITES / 2,
};

static PROBE_TABLE uint64_t sites[LEDGER_MAX_SITES + 1];
static PROBE_TABLE uint16_t buckets[BUCKET_COUNT], next_in_bucket[LEDGER_MAX_SITES + 1];
static uint16_t site_count;

static struct address_range hidden[MOST_HIDDEN_RANGES];
static size_t hidden_count;

struct encoder {
    uint16_t *run, *end;
    uint32_t last_site; // of the frame before; 0 if that was spelt out
    bool is_last_site_new;
};

void sites_hide(struct address_range code)
{
    if (hidden_count < MOST_HIDDEN_RANGES)
        hidden[hidden_count++] = code;
}

static bool is_hidden(uintptr_t address)
{
    for (size_t i = 0; i < hidden_count; i++)
        if (address_range_holds(hidden[i], address))
            return true;
    return false;
}

/// 0 if there is no room.
static uint32_t find_or_add(uint64_t frame)
{
    uint16_t *bucket = &buckets[lh_hash_mix(frame) % BUCKET_COUNT];
    for (uint32_t number = *bucket; number; number = next_in_bucket[number])
        if (ledger_site_frame(sites[number]) == frame)
            return number;
    if (site_count >= (ledger_frame_is_generated(frame) ? LAST_GENERATED_SITE : LEDGER_MAX_SITES))
        return 0;
    uint16_t number = site_count + 1;
    sites[number] = ledger_site(frame, 0);
    next_in_bucket[number] = *bucket;
    PROBE_STORE(site_count, number);
    PROBE_STORE(*bucket, number);
    return number;
}

static void append_frame(struct encoder *encoder, uint64_t frame)
{
    uint32_t count_before = site_count, site = find_or_add(frame);
    uint64_t *callee = &sites[encoder->last_site];
    if (encoder->is_last_site_new) // so no stack relies on its caller yet
        *callee = ledger_site(*callee, site);
    bool goes_on = site ? ledger_site_caller(*callee) == site : !encoder->last_site;
    if (goes_on && encoder->run && ledger_run_frame_count(*encoder->run) < LEDGER_LONGEST_RUN) {
        ++*encoder->run;
    } else {
        encoder->run = encoder->end++;
        *encoder->run = ledger_run(site, 1);
    }
    for (int i = 0; !site && i < LEDGER_FRAME_WORDS; i++)
        *encoder->end++ = (uint16_t)(frame >> 16 * i);
    encoder->last_site = site;
    encoder->is_last_site_new = site > count_before;
}

static uint64_t frame_at(uintptr_t call, uint16_t module_number)
{
    const struct module *module = modules_get(module_number);
    return module ? ledger_frame(module_number, call - module->bias - module->base)
                  : ledger_generated_frame(call >> ARCH_GENERATED_SHIFT);
}

const struct ledger_stack *sites_encode(const struct walk *walk)
{
    static struct ledger_stack stack;
    struct encoder encoder = {.end = stack.words};
    struct address_range segment = {0};
    uint16_t module = 0;
    for (size_t i = 0; i < walk->depth; i++) {
        uintptr_t call = walk->pcs[i] - 1;
        if (is_hidden(call))
            continue;
        if (!address_range_holds(segment, call))
            module = modules_number_at(call, &segment);
        append_frame(&encoder, frame_at(call, module));
    }
    stack.word_count = (size_t)(encoder.end - stack.words) & INT16_MAX;
    stack.truncated = walk->truncated;
    return &stack;
}

uint32_t sites_count(void)
{
    return site_count;
}

uint64_t sites_get(uint32_t number)
{
    return sites[number];
}
