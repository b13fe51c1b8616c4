// How the helper is called: a SymbolizeRequest on its standard input, the files on the descriptors
// below, and a SymbolizeReply on its standard output.
#pragma once

#include "base/macros.h"
#include "proto/symbols.pb-c.h"

enum helper_fd {
    HELPER_REQUEST_FD = 0,
    HELPER_REPLY_FD = 1,
    HELPER_BINARY_FD = 3,
    HELPER_DEBUG_FD,
    HELPER_SHARED_DEBUG_FD,
    HELPER_FD_COUNT,
};

enum {
    SYMBOLS_MAX_OFFSETS = 1 << 20,
    SYMBOLS_MAX_FUNCTIONS = 256, // at one address
    SYMBOLS_MAX_TEXT_BYTES = 4096,
};
