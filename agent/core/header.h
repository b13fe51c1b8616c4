// Tells a core that can be read from all that people mistake for one.
#pragma once

#include <elf.h>

#include "base/bytes.h"
#include "base/error.h"

/// The error says what the file is instead.
LH_MUST_USE struct lh_error *core_header_read(struct lh_bytes file, Elf64_Ehdr *header);
