#include "proto/stack.h"

#include <endian.h>
#include <openssl/sha.h>

#include "base/hash.h"
#include "base/text.h"
#include "proto/module_id.h"

static uint64_t offset_of(const struct lh_address *address)
{
    return address->module ? address->offset : 0;
}

static const struct lh_generated *generated_at(const struct lh_address *address)
{
    return address->module ? NULL : address->generated;
}

size_t lh_generated_bytes(const struct lh_generated *function)
{
    return function ? strlen(function->name) + (function->file ? strlen(function->file) : 0) : 0;
}

static void hash_text(SHA256_CTX *hash, const char *text)
{
    SHA256_Update(hash, text ? text : "", text ? strlen(text) + 1 : 1);
}

// Ids are stored, so what is hashed can never change: a byte of two flags, then for each frame
// its module's id, a NUL, and its offset as 8 little-endian bytes. A generated function has
// LH_GENERATED_MODULE, its name and its file, each with a NUL, and its line in place of an offset.
uint64_t lh_raw_stack_id(const struct lh_raw_stack *stack)
{
    SHA256_CTX hash;
    SHA256_Init(&hash);
    SHA256_Update(&hash, &(uint8_t){(uint8_t)(stack->truncated | stack->is_type << 1)}, 1);
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct lh_address *address = &stack->addresses[i];
        const struct lh_generated *generated = generated_at(address);
        if (generated) {
            hash_text(&hash, LH_GENERATED_MODULE);
            hash_text(&hash, generated->name);
            hash_text(&hash, generated->file);
        } else {
            hash_text(&hash, address->module ? address->module->id : NULL);
        }
        uint64_t offset = htole64(generated ? generated->line : offset_of(address));
        SHA256_Update(&hash, &offset, sizeof offset);
    }
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256_Final(digest, &hash);
    uint64_t id;
    memcpy(&id, digest, sizeof id);
    return be64toh(id);
}

void lh_stack_table_writer_deinit(struct lh_stack_table_writer *writer)
{
    lh_map_deinit(&writer->module_numbers);
}

static struct lh_error *append_module(struct lh_stack_table_writer *writer,
                                      const struct lh_module *module)
{
    Lh__Module *copy = lh_pb_new(writer->arena, &lh__module__descriptor);
    LH_TRY_ALLOC(copy);
    copy->id = lh_arena_strdup(writer->arena, module->id);
    copy->path =
        lh_arena_copy(writer->arena, module->path, strnlen(module->path, LH_MAX_PATH_BYTES));
    LH_TRY_ALLOC(copy->id && copy->path && LH_PB_ADD(writer->arena, writer->table, modules, copy));
    return NULL;
}

static struct lh_error *number_module(struct lh_stack_table_writer *writer,
                                      const struct lh_module *module, uint32_t *number)
{
    // Two ids with one hash take neighbouring keys.
    for (uint64_t key = lh_hash_text(0, module->id);; key++) {
        struct lh_map_entry *entry = lh_map_insert(&writer->module_numbers, key);
        LH_TRY_ALLOC(entry);
        if (!entry->number) {
            LH_TRY(append_module(writer, module));
            entry->number = writer->table->n_modules;
        }
        *number = (uint32_t)entry->number;
        if (strcmp(writer->table->modules[*number - 1]->id, module->id) == 0)
            return NULL;
    }
}

static struct lh_error *check_depth(size_t depth)
{
    if (depth > LH_MAX_DEPTH)
        return lh_error_new(LH_LIMIT, "a stack has %zu frames; the limit is %d", depth,
                            LH_MAX_DEPTH);
    return NULL;
}

static struct lh_error *append_generated(struct lh_arena *arena,
                                         const struct lh_generated *function, Lh__Stack *stack)
{
    Lh__Function *copy = lh_pb_new(arena, &lh__function__descriptor);
    LH_TRY_ALLOC(copy && (copy->name = lh_arena_strdup(arena, function->name)));
    if (function->file)
        LH_TRY_ALLOC(copy->file = lh_arena_strdup(arena, function->file));
    if (function->line)
        LH_PB_SET(copy, line, function->line);
    LH_TRY_ALLOC(LH_PB_ADD(arena, stack, generated, copy));
    return NULL;
}

/// Its modules go in the table, and the rest of the copy in `arena`.
static struct lh_error *copy_stack(struct lh_stack_table_writer *writer,
                                   const struct lh_raw_stack *stack, struct lh_arena *arena,
                                   Lh__Stack *copy)
{
    LH_TRY(check_depth(stack->depth));
    if (!writer->table)
        LH_TRY_ALLOC(writer->table = lh_pb_new(writer->arena, &lh__stack_table__descriptor));
    copy->truncated = stack->truncated;
    copy->has_is_type = copy->is_type = stack->is_type;
    copy->n_modules = copy->n_offsets = stack->depth;
    copy->modules = LH_NEW(arena, uint32_t, stack->depth);
    copy->offsets = LH_NEW(arena, uint64_t, stack->depth);
    LH_TRY_ALLOC(copy->modules && copy->offsets);
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (stack->addresses[i].module)
            LH_TRY(number_module(writer, stack->addresses[i].module, &copy->modules[i]));
        copy->offsets[i] = offset_of(&stack->addresses[i]);
        if (generated_at(&stack->addresses[i])) {
            LH_TRY(append_generated(arena, stack->addresses[i].generated, copy));
            copy->offsets[i] = copy->n_generated;
        }
    }
    return NULL;
}

struct lh_error *lh_stack_table_add(struct lh_stack_table_writer *writer,
                                    const struct lh_raw_stack *stack)
{
    Lh__Stack *copy = lh_pb_new(writer->arena, &lh__stack__descriptor);
    LH_TRY_ALLOC(copy);
    LH_TRY(copy_stack(writer, stack, writer->arena, copy));
    LH_TRY_ALLOC(LH_PB_ADD(writer->arena, writer->table, stacks, copy));
    return NULL;
}

struct lh_error *lh_stack_table_add_packed(struct lh_stack_table_writer *writer,
                                           const struct lh_raw_stack *stack,
                                           struct lh_buffer *packed)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Stack copy = LH__STACK__INIT, *copies[] = {&copy};
    LH_TRY(copy_stack(writer, stack, &arena, &copy));
    Lh__StackTable table = LH__STACK_TABLE__INIT;
    table.stacks = copies;
    table.n_stacks = LH_COUNT(copies);
    lh_pb_append(packed, &table.base);
    return lh_buffer_error(packed);
}

static struct lh_error *read_module(const Lh__Module *sent, struct lh_module *module)
{
    if (!lh_module_id_is_valid(sent->id))
        return lh_error_new(LH_MALFORMED, "'%.80s' is not a module's id", sent->id);
    if (strlen(sent->path) > LH_MAX_PATH_BYTES)
        return lh_error_new(LH_LIMIT, "the path of module %s is longer than %d bytes", sent->id,
                            LH_MAX_PATH_BYTES);
    *module = (struct lh_module){.id = sent->id, .path = sent->path};
    return NULL;
}

static bool is_fit_to_show(const char *text, size_t most_bytes)
{
    return *text && lh_text_is_clean(text, most_bytes);
}

static struct lh_error *read_generated(struct lh_arena *arena, const Lh__Stack *sent,
                                       struct lh_generated **functions)
{
    LH_TRY(check_depth(sent->n_generated));
    size_t most_bytes = sent->is_type ? LH_MAX_TYPE_BYTES : LH_MAX_GENERATED_BYTES;
    if (sent->n_generated)
        LH_TRY_ALLOC(*functions = LH_NEW(arena, struct lh_generated, sent->n_generated));
    for (size_t i = 0; i < sent->n_generated; i++) {
        const Lh__Function *function = sent->generated[i];
        if (!function->name || !is_fit_to_show(function->name, most_bytes) ||
            (function->file && !is_fit_to_show(function->file, most_bytes)))
            return lh_error_new(
                LH_MALFORMED,
                "a generated function's name or file is not clean text of 1 to %zu bytes",
                most_bytes);
        (*functions)[i] = (struct lh_generated){function->name, function->file, function->line};
    }
    return NULL;
}

static struct lh_error *read_stack(struct lh_arena *arena, const Lh__Stack *sent,
                                   const struct lh_module *modules, size_t module_count,
                                   struct lh_raw_stack *stack)
{
    if (sent->n_modules != sent->n_offsets)
        return lh_error_new(LH_MALFORMED, "a stack has %zu modules for %zu offsets",
                            sent->n_modules, sent->n_offsets);
    LH_TRY(check_depth(sent->n_offsets));
    struct lh_address *addresses = LH_NEW(arena, struct lh_address, sent->n_offsets);
    LH_TRY_ALLOC(addresses);
    struct lh_generated *generated = NULL;
    LH_TRY(read_generated(arena, sent, &generated));
    for (size_t i = 0; i < sent->n_offsets; i++) {
        uint32_t number = sent->modules[i];
        if (number > module_count)
            return lh_error_new(LH_MALFORMED, "a stack names module %u of %zu", number,
                                module_count);
        if (number)
            addresses[i] =
                (struct lh_address){.module = &modules[number - 1], .offset = sent->offsets[i]};
        else if (sent->offsets[i] - 1 < sent->n_generated)
            addresses[i].generated = &generated[sent->offsets[i] - 1];
    }
    *stack =
        (struct lh_raw_stack){addresses, (uint32_t)sent->n_offsets, sent->truncated, sent->is_type};
    return NULL;
}

struct lh_error *lh_stack_table_read(struct lh_arena *arena, const Lh__StackTable *table,
                                     struct lh_raw_stack **stacks)
{
    struct lh_module *modules = LH_NEW(arena, struct lh_module, table->n_modules);
    *stacks = LH_NEW(arena, struct lh_raw_stack, table->n_stacks);
    LH_TRY_ALLOC(modules && *stacks);
    for (size_t i = 0; i < table->n_modules; i++)
        LH_TRY(read_module(table->modules[i], &modules[i]));
    for (size_t i = 0; i < table->n_stacks; i++)
        LH_TRY(read_stack(arena, table->stacks[i], modules, table->n_modules, &(*stacks)[i]));
    return NULL;
}
