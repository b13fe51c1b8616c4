#include "agent/probe/rules.h"

#include "base/hash.h"

PROBE_TABLE struct cached_rule rules_cache[1 << RULES_CACHE_BITS];

// Besides rules by return address, the cache has these two kinds of entry.
#define SEALED_RULE (UINT64_C(1) << 63)
#define ID_BY_START (UINT64_C(1) << 62)

static uint64_t sealed_key(const struct image_seal *seal, uintptr_t pc)
{
    return ((pc - seal->id) ^ seal->mark) | SEALED_RULE;
}

/// `place` is any one address that moves with the library.
static void note_seal(struct libraries_met *met, const struct image_seal *seal, uintptr_t place)
{
    for (size_t i = 0; i < met->seal_count; i++)
        if (met->seals[i].id == seal->id && met->seals[i].mark == seal->mark)
            return;
    met->marks += lh_hash_add(seal->mark, place);
    met->lacks_seals |= !seal->id || met->seal_count == RULES_MOST_SEALS;
    if (met->seal_count < RULES_MOST_SEALS)
        met->seals[met->seal_count++] = *seal;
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

/// Spares reading a library's headers, by looking for its build-id where it was last time. If
/// another library is there now, the mark is of other bytes, and no rule is kept under it.
static bool recall_at_a_glance(struct libraries_met *met, uintptr_t pc, union cfi_rule *rule)
{
    if (!address_range_holds(met->mapping, pc - 1)) {
        met->mapping = image_mapping_at(pc - 1);
        union cfi_rule id;
        met->glimpse = rules_recall(met->mapping.start | ID_BY_START, &id)
                           ? (struct image_seal){pc - 1, id.bits, image_mark_at(id.bits)}
                           : (struct image_seal){0};
    }
    if (!met->glimpse.id || !rules_recall(sealed_key(&met->glimpse, pc), rule))
        return false;
    note_seal(met, &met->glimpse, met->glimpse.id);
    return true;
}

static void remember_id(uintptr_t id)
{
    uint64_t key = (id & -(uintptr_t)ARCH_SMALLEST_PAGE_BYTES) | ID_BY_START;
    union cfi_rule known;
    if (!rules_recall(key, &known) || known.bits != id)
        remember(key, (union cfi_rule){.bits = id});
}

static PROBE_OUT_OF_LINE union cfi_rule find_in_image(struct libraries_met *met, uintptr_t pc)
{
    if (!rules_locate(met, pc - 1))
        return (union cfi_rule){.base = CFI_NO_ROW}; // a library may yet be loaded there
    uint64_t key = pc;
    union cfi_rule rule;
    if (met->seal.mark) {
        note_seal(met, &met->seal, met->seal.id ? met->seal.id : met->image.bias);
        if (!met->seal.id) // its next build may have the same mark
            return cfi_rule_at(&met->image, pc - 1);
        remember_id(met->seal.id);
        key = sealed_key(&met->seal, pc);
        if (rules_recall(key, &rule))
            return rule;
    }
    rule = cfi_rule_at(&met->image, pc - 1);
    remember(key, rule);
    return rule;
}

PROBE_OUT_OF_LINE union cfi_rule rules_learn(struct libraries_met *met, uintptr_t pc)
{
    union cfi_rule rule;
    return recall_at_a_glance(met, pc, &rule) ? rule : find_in_image(met, pc);
}
