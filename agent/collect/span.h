// A range of another process's addresses, without its end.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct span {
    uint64_t start, end;
};

static inline bool span_holds(struct span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}
