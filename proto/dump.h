// The names and ids of dumps, and their limits.
#pragma once

#include "proto/control.h"
#include "proto/identity.h"
#include "proto/pb.h"

enum {
    LH_DUMP_NAME_BYTES = 8,
    LH_DUMP_MOST_READ_BYTES = 8 << 20,
    LH_DUMP_USUAL_PAUSE_MS = 30 * LH_SECOND_MS,
    LH_MAX_DUMPS = 64, // that a node keeps of people's, and of triggers'
};

#define LH_DUMP_STOPPED "its agent stopped while it was being taken"

/// It is safe as a file's name.
struct lh_dump_name {
    char text[LH_DUMP_NAME_BYTES + 1];
};

/// NODE:NAME, so that it leads to its node.
struct lh_dump_id {
    char node[LH_MAX_NAME_BYTES + 1];
    struct lh_dump_name name;
};

struct lh_dump_name lh_dump_name_new(void);

/// Errors are LH_USAGE.
LH_MUST_USE struct lh_error *lh_dump_name_parse(const char *text, struct lh_dump_name *name);
LH_MUST_USE struct lh_error *lh_dump_id_parse(const char *text, struct lh_dump_id *id);

/// NULL if there is no memory.
char *lh_dump_id_format(struct lh_arena *arena, const char *node, const char *name);
