// Unpacking, decoding and recognition, with whichever reader they lead to.
#include "tests/fuzz/format_fuzz.h"

FUZZ_FORMAT(NULL)
