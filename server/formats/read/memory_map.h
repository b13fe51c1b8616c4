// Where the process of a profile had its code, so that an address can be told as module and offset.
#pragma once

#include "server/formats/binaries.h"
#include "server/formats/format.h"

/// Set `reading` and zero the rest.
struct memory_map {
    struct reading *reading;
    struct lh_map files_by_path;
    LH_VECTOR(struct mapped_file *) files;
    LH_VECTOR(struct mapped_code *) code;
    bool is_sorted;
};

void memory_map_deinit(struct memory_map *map);

struct map_entry {
    uint64_t start, end, file_offset, inode;
    struct lh_bytes path, build_id; // either may be empty
    bool is_code;
};

/// A file's entries come in order of address. `code` is left NULL unless the entry is code.
LH_MUST_USE struct lh_error *memory_map_add(struct memory_map *map, struct map_entry entry,
                                            const struct mapped_code **code);

/// Reads the rest of the input, in the layout of /proc/PID/maps or in gperftools' brief one.
LH_MUST_USE struct lh_error *memory_map_read(struct memory_map *map);

/// NULL if no code is there.
const struct mapped_code *memory_map_find(struct memory_map *map, uint64_t address);

/// The base name of the first file with code that is no library, or NULL.
const char *memory_map_program(const struct memory_map *map);

/// An address with no name. It has a module's id only if its offset is sure to be the ELF address,
/// by which a server would name it.
struct lh_frame mapped_code_frame(const struct mapped_code *code, uint64_t address);
