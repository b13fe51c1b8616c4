// Call stacks as a node sees them: offsets into modules, innermost first. Only generated
// code has names, as no file could give them later.
#pragma once

#include "base/map.h"
#include "proto/pb.h"

enum { LH_MAX_DEPTH = 128, LH_MAX_PATH_BYTES = 4096, LH_MAX_GENERATED_BYTES = 255 };
enum { LH_MAX_TYPE_BYTES = 400 };

struct lh_module {
    const char *id; // see module_id.h
    const char *path;
};

/// What is shown as the module of generated code that has a name.
#define LH_GENERATED_MODULE "[jit]"

/// A function that a JIT compiler made. Its texts have at most LH_MAX_GENERATED_BYTES.
struct lh_generated {
    const char *name;
    const char *file; // NULL where unknown
    uint32_t line;    // where it begins; 0 where unknown
};

/// Of its texts; 0 for NULL.
size_t lh_generated_bytes(const struct lh_generated *function);

struct lh_address {
    const struct lh_module *module; // NULL for code outside any file
    /// The ELF virtual address of a byte of the calling instruction: the return address minus one.
    /// With no module it is 0, as such addresses differ from run to run.
    uint64_t offset;
    const struct lh_generated *generated; // with no module, if its name is known
};

struct lh_raw_stack {
    const struct lh_address *addresses;
    uint32_t depth;
    bool truncated;
    bool is_type; // a managed one: its one frame is generated, with up to LH_MAX_TYPE_BYTES
};

/// The stack's id on every node: the start of a SHA-256, so that no node can choose another's.
uint64_t lh_raw_stack_id(const struct lh_raw_stack *stack);

/// Builds a StackTable that names each module once. Zeroed but for `arena`, it is empty.
struct lh_stack_table_writer {
    struct lh_arena *arena;
    Lh__StackTable *table; // NULL until a stack is added
    struct lh_map module_numbers;
};

void lh_stack_table_writer_deinit(struct lh_stack_table_writer *writer);

/// Copies what it needs of `stack`.
LH_MUST_USE struct lh_error *lh_stack_table_add(struct lh_stack_table_writer *writer,
                                                const struct lh_raw_stack *stack);

/// Adds only its modules to the table, and appends the stack to `packed`, as a table of its own.
LH_MUST_USE struct lh_error *lh_stack_table_add_packed(struct lh_stack_table_writer *writer,
                                                       const struct lh_raw_stack *stack,
                                                       struct lh_buffer *packed);

/// Checks a table from outside, and gives its `n_stacks` stacks. They borrow from the table.
LH_MUST_USE struct lh_error *lh_stack_table_read(struct lh_arena *arena,
                                                 const Lh__StackTable *table,
                                                 struct lh_raw_stack **stacks);
