#include "tests/fuzz/format_fuzz.h"

FUZZ_FORMAT("jemalloc")
