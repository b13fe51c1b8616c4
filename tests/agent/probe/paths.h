// In paths_subject each number is a stack of its own: its bits, lowest outermost, are the calls of
// turn_left (1) and turn_right (0). The size of a marked block gives the number too, so a test can
// tell whether a row is under the right stack.
#pragma once

enum {
    PATH_BITS = 20,
    PATH_BASE_BYTES = 2 << 20, // a mean of 32 KiB samples every such block, at its own weight
};
