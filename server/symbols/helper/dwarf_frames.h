// The functions at an address, inlined ones included, each with its place in the source.
#pragma once

#include "proto/pb.h"
#include "server/symbols/helper/dwarf_index.h"

/// Adds to the location's functions. Where DWARF has a line but no function, as for assembly, it
/// adds one with no name. `place.unit` is not NULL.
LH_MUST_USE struct lh_error *dwarf_frames_add(struct dwarf_index *index, struct dwarf_place place,
                                              Lh__Location *location);
