// What a frame's name and module say about it.
#pragma once

#include "proto/fleet.h"
#include "proto/pb.h"

/// The part of a stack that is the program's: past the allocator, and short of the runtime's
/// start-up code. It is empty only if the stack is.
struct own_frames {
    uint32_t first, end;
    bool has_entry; // the last of them is main or a thread's function
};

struct own_frames frames_own(const struct lh_stack *stack);

/// Whether the frame is the C or C++ runtime's, or allocates for whoever calls it.
bool frame_is_plumbing(const struct lh_frame *frame);

/// Whether the frame is in a virtual machine that maps memory for its garbage collector.
bool frame_is_collector(const struct lh_frame *frame);
bool frame_is_dotnet(const struct lh_frame *frame);

/// Equal for two frames in the same function, on any node and in any release.
uint64_t frame_function_key(const struct lh_frame *frame);

/// The length of a function's name up to its C++ parameters, if it has any.
size_t function_len_without_parameters(const char *name);

/// A deep copy for a reply.
LH_MUST_USE struct lh_error *frames_export(struct lh_arena *arena, const struct lh_stack *stack,
                                           Lh__Frame ***frames, size_t *count);
