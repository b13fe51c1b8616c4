#include "agent/probe/rules.h"

#include "base/hash.h"

struct cached_rule rules_cache[1 << RULES_CACHE_BITS];

static void note_seal(struct libraries_met *met)
{
    for (size_t i = 0; i < met->seal_count; i++)
        if (met->seals[i].id == met->seal.id && met->seals[i].mark == met->seal.mark)
            return;
    met->marks += lh_hash_add(met->seal.mark, met->image.bias);
    met->lacks_seals |= !met->seal.id || met->seal_count == RULES_MOST_SEALS;
    if (met->seal_count < RULES_MOST_SEALS)
        met->seals[met->seal_count++] = met->seal;
}

bool rules_locate(struct libraries_met *met, uintptr_t address)
{
    if (address_range_holds(met->segment, address))
        return true;
    met->segment.bytes = 0;
    if (!image_find(address, &met->image))
        return false;
    met->segment = image_segment_at(&met->image, address);
    bool is_permanent = image_is_permanent(&met->image);
    met->seal = is_permanent ? (struct image_seal){0} : image_seal(&met->image, address);
    return true;
}

static void remember(uint64_t key, union cfi_rule rule)
{
    struct cached_rule *set = rules_set_of(key);
    PROBE_STORE(set[1].bits, PROBE_LOAD(set[0].bits));
    PROBE_STORE(set[1].key_xor_bits, PROBE_LOAD(set[0].key_xor_bits));
    PROBE_STORE(set[0].bits, rule.bits);
    PROBE_STORE(set[0].key_xor_bits, key ^ rule.bits);
}

PROBE_OUT_OF_LINE union cfi_rule rules_learn(struct libraries_met *met, uintptr_t pc)
{
    if (!rules_locate(met, pc - 1))
        return (union cfi_rule){.base = CFI_NO_ROW}; // a library may yet be loaded there
    uint64_t key = pc;
    union cfi_rule rule;
    if (met->seal.mark) {
        note_seal(met);
        if (!met->seal.id) // its next build may have the same mark
            return cfi_rule_at(&met->image, pc - 1);
        key = ((pc - met->image.bias) ^ met->seal.mark) | UINT64_C(1) << 63;
        if (rules_recall(key, &rule))
            return rule;
    }
    rule = cfi_rule_at(&met->image, pc - 1);
    remember(key, rule);
    return rule;
}
