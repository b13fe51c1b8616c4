// A function's name as people say it.
#pragma once

enum { LH_PLAIN_NAME_BYTES = 2048 };

struct lh_plain_name {
    char text[LH_PLAIN_NAME_BYTES];
};

/// Without parameters, template arguments and return type. It is not cleaned.
struct lh_plain_name lh_plain_name_of(const char *function);
