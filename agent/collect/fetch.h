// Serves pieces of the files of reported modules. The server names a module, never a path, and a
// file is served only if it is an ELF file with the id that it should have.
#pragma once

#include "agent/collect/modules.h"

/// `debug_folder` is where debug files are installed: /usr/lib/debug.
LH_MUST_USE struct lh_error *fetch_piece(struct modules *modules, const char *debug_folder,
                                         const Lh__FetchCommand *command, struct lh_arena *arena,
                                         Lh__FilePiece *piece);

/// A piece of any open file.
LH_MUST_USE struct lh_error *fetch_piece_of(int fd, uint64_t offset, struct lh_arena *arena,
                                            Lh__FilePiece *piece);
