#include "tests/bench/fleet/program.h"

#include <inttypes.h>

#include "tests/bench/fleet/dice.h"

// Functions are numbered, and lie in that order in the address space.
enum {
    OPERATOR_NEW,
    FIRST_WRAPPER,
    START = FIRST_WRAPPER + 4,
    LEAKING,
    FIRST_FRAMEWORK,
    FIRST_OWN = FIRST_FRAMEWORK + 300,
    FUNCTION_COUNT = FIRST_OWN + 1200,
};

enum { CODE_START = 0x20000, FUNCTION_BYTES = 640, CALL_SITES = 4, SITE_BYTES = 150 };
enum { LEAST_SHARED = 5, MOST_SHARED = 38, MOST_BRANCH = 7, MOST_DEPTH = 48 };

static uint64_t function_at(uint64_t offset)
{
    return (offset - CODE_START) / FUNCTION_BYTES;
}

static struct lh_address call_site(const struct program *program, uint64_t function, uint64_t site)
{
    size_t module = function <= OPERATOR_NEW                              ? 2
                    : function >= FIRST_FRAMEWORK && function < FIRST_OWN ? 1
                                                                          : 0;
    uint64_t within = site * SITE_BYTES + lh_hash_add(function, site) % SITE_BYTES;
    return (struct lh_address){.module = &program->modules[module],
                               .offset = CODE_START + function * FUNCTION_BYTES + within};
}

/// A call site always leads to the same function.
static uint64_t callee_of(const struct program *program, struct lh_address site)
{
    return FIRST_FRAMEWORK +
           lh_hash_add(program->seed, site.offset) % (FUNCTION_COUNT - FIRST_FRAMEWORK);
}

/// Shares the outer frames of an earlier stack, if there is one.
static struct lh_error *grow_stack(struct program *program, struct lh_arena *arena, uint64_t *dice,
                                   struct lh_raw_stack *stack)
{
    enum { TAIL_FRAMES = 3 };
    struct lh_address frames[MOST_DEPTH], *end = frames + MOST_DEPTH, *top = end;
    size_t branch = 2 + dice_roll(dice, MOST_BRANCH - 1);
    if (program->stack_count) {
        const struct lh_raw_stack *elder = &program->stacks[dice_roll(dice, program->stack_count)];
        size_t shared = elder->depth - TAIL_FRAMES - dice_roll(dice, 5);
        shared = LH_MIN(LH_MAX(shared, LEAST_SHARED), MOST_SHARED);
        top -= shared;
        memcpy(top, elder->addresses + elder->depth - shared, shared * sizeof *top);
    } else {
        *--top = call_site(program, START, 0);
        branch = MOST_BRANCH;
    }
    for (size_t i = 0; i < branch; i++, top--)
        top[-1] = call_site(program, callee_of(program, *top), dice_roll(dice, CALL_SITES));
    if (!program->stack_count)
        *--top = call_site(program, LEAKING, 0);
    else
        *--top = call_site(program, FIRST_WRAPPER + dice_roll(dice, START - FIRST_WRAPPER), 0);
    *--top = call_site(program, OPERATOR_NEW, 0);
    *stack = (struct lh_raw_stack){lh_arena_copy(arena, top, (size_t)(end - top) * sizeof *top),
                                   .depth = (uint32_t)(end - top)};
    return stack->addresses ? NULL : lh_error_no_memory();
}

static struct lh_error *name_modules(struct program *program, struct lh_arena *arena)
{
    const char *names[PROGRAM_MODULES] = {program->service, "libframework.so.3", "libstdc++.so.6"};
    for (size_t i = 0; i < PROGRAM_MODULES; i++) {
        uint64_t id = lh_hash_add(program->seed, i);
        struct lh_module *module = &program->modules[i];
        module->id = lh_arena_printf(arena, "%016" PRIx64 "%016" PRIx64 "%08" PRIx32, id,
                                     lh_hash_mix(id), (uint32_t)lh_hash_mix(id + 1));
        module->path = lh_arena_printf(arena, "/opt/%s/%s", program->service, names[i]);
        LH_TRY_ALLOC(module->id && module->path);
    }
    return NULL;
}

struct lh_error *program_create(struct lh_arena *arena, const char *service, size_t stack_count,
                                struct program **created)
{
    struct program *program = *created = LH_NEW(arena, struct program, 1);
    LH_TRY_ALLOC(program);
    *program = (struct program){.service = lh_arena_strdup(arena, service),
                                .leaking_function = PROGRAM_LEAKING_FUNCTION,
                                .seed = lh_hash_text(0, service),
                                .stacks = LH_NEW(arena, struct lh_raw_stack, stack_count),
                                .ids = LH_NEW(arena, uint64_t, stack_count)};
    LH_TRY_ALLOC(program->service && program->stacks && program->ids);
    LH_TRY(name_modules(program, arena));
    LH_AUTO(lh_map_deinit) struct lh_map seen = {0};
    for (uint64_t dice = program->seed; program->stack_count < stack_count;) {
        struct lh_raw_stack *stack = &program->stacks[program->stack_count];
        LH_TRY(grow_stack(program, arena, &dice, stack));
        uint64_t id = program->ids[program->stack_count] = lh_raw_stack_id(stack);
        LH_TRY_ALLOC(lh_map_insert(&seen, id));
        program->stack_count = seen.count;
    }
    return NULL;
}

struct lh_error *program_stack_table(const struct program *program, struct lh_arena *arena,
                                     size_t first, size_t most, Lh__StackTable **table)
{
    LH_AUTO(lh_stack_table_writer_deinit) struct lh_stack_table_writer writer = {.arena = arena};
    for (size_t i = first; i < program->stack_count && i - first < most; i++)
        LH_TRY(lh_stack_table_add(&writer, &program->stacks[i]));
    *table = writer.table;
    return NULL;
}

struct lh_error *program_name(const struct program *program, struct lh_arena *arena,
                              uint64_t offset, Lh__Location **named)
{
    static const char *const fixed[LEAKING] = {"operator new",
                                               "std::vector<char>::_M_realloc_insert",
                                               "std::string::_M_create",
                                               "std::_Hashtable<long>::_M_rehash",
                                               "xmalloc",
                                               "main"};
    static const char *const nouns[] = {"Cart",  "Order",  "Price", "Query", "Route", "Shard",
                                        "Token", "Index",  "Frame", "Batch", "Lease", "Stream",
                                        "Table", "Ledger", "Quota", "Schema"};
    static const char *const roles[] = {"Cache",  "Reader", "Writer", "Pool",
                                        "Parser", "Router", "Loader", "Planner"};
    static const char *const verbs[] = {"load",   "find",  "merge", "build", "parse", "apply",
                                        "insert", "visit", "fetch", "open",  "flush", "resolve"};
    uint64_t number = function_at(offset), dice = lh_hash_add(program->seed, number);
    const char *noun = nouns[dice_roll(&dice, LH_COUNT(nouns))];
    const char *role = roles[dice_roll(&dice, LH_COUNT(roles))];
    const char *verb = verbs[dice_roll(&dice, LH_COUNT(verbs))];
    const char *object = nouns[dice_roll(&dice, LH_COUNT(nouns))];
    Lh__Location *location = *named = lh_pb_new(arena, &lh__location__descriptor);
    Lh__Function *function = lh_pb_new(arena, &lh__function__descriptor);
    LH_TRY_ALLOC(location && function && LH_PB_ADD(arena, location, functions, function));
    location->offset = offset;
    LH_PB_SET(location, function_start, CODE_START + number * FUNCTION_BYTES);
    function->name =
        number < FIRST_FRAMEWORK
            ? lh_arena_strdup(arena, number == LEAKING ? program->leaking_function : fixed[number])
            : lh_arena_printf(arena, "%s::%s%s::%s%s", number < FIRST_OWN ? "framework" : "app",
                              noun, role, verb, object);
    function->file = lh_arena_printf(arena, "src/%s%s.cpp", noun, role);
    LH_PB_SET(function, line,
              (uint32_t)(20 + dice_roll(&dice, 900) + (offset - location->function_start) / 16));
    return function->name && function->file ? NULL : lh_error_no_memory();
}
