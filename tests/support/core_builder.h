// Makes up ELF cores. It needs no cmocka, so fuzzers can use it, and aborts if it is misused.
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

enum { BUILT_PAGE_BYTES = 4096 };

/// Of a module: its headers take its first page, its code the second, and its data the rest.
enum { BUILT_CODE_AT = BUILT_PAGE_BYTES, BUILT_DATA_AT = 2 * BUILT_PAGE_BYTES };

struct built_mapping {
    uint64_t start, bytes;
    const char *rights; // any of "rwx"; NULL for a file that is listed but has no segment
    const char *path;   // NULL for anonymous memory
    uint64_t file_offset;
    uint64_t absent_bytes; // at its end, whose contents are not in the core
    uint8_t *contents;     // set by the builder
};

struct built_module {
    const char *path, *build_id; // the id is the bytes of the text, and may be NULL
    uint64_t start, data_bytes, tls_bytes;
    bool is_program;
    bool omits_code; // as gdb does
};

/// Zeroed, it is empty. Segments and notes are written in the order in which they are added.
struct core_builder {
    int32_t pid;         // 0 leaves out the note on the process
    const char *command; // with `pid`
    bool has_notes_last; // as gdb writes them
    bool has_long_count; // of segments: PN_XNUM

    struct lh_arena arena;
    LH_VECTOR(struct built_mapping) mappings;
    struct lh_buffer notes;
};

void core_builder_deinit(struct core_builder *builder);

/// Gives its zeroed contents, to fill until the core is finished.
uint8_t *core_builder_map(struct core_builder *builder, struct built_mapping mapping);

/// Gives the contents of its data, which is a page unless `data_bytes` says otherwise.
uint8_t *core_builder_load(struct core_builder *builder, struct built_module module);

/// Writes to the contents of whichever mapping has the address.
void core_builder_put(struct core_builder *builder, uint64_t address, uint64_t word);

struct built_thread {
    int32_t id;
    int16_t signal;
    uint64_t stack_pointer, thread_pointer;
    uint64_t rax;
};

void core_builder_thread(struct core_builder *builder, struct built_thread thread);
void core_builder_note(struct core_builder *builder, const char *owner, uint32_t type,
                       const void *contents, size_t len);

/// Call it once. The bytes may be changed, and last as long as the builder.
struct lh_bytes core_builder_finish(struct core_builder *builder);
