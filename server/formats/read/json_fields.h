// Typed access to the fields of a JSON object from outside. A field that is absent, null or wrong
// yields zero, and the first wrong one is remembered, so a decoder checks once.
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

struct fields {
    const json_t *object;
    struct lh_arena *arena; // for texts
    struct lh_error *error; // the caller's to return
};

/// Notes an error unless `object` is one.
struct fields fields_of(struct lh_arena *arena, const json_t *object);

/// NULL if it is absent or null.
const json_t *field(const struct fields *in, const char *name);

void field_require(struct fields *in, const char *name);

/// Notes "`name` must be `expected`".
void field_refuse(struct fields *in, const char *name, const char *expected);

bool field_flag(struct fields *in, const char *name);

/// A number, or digits in quotes, which is how many writers keep 64 bits safe. Otherwise NaN.
double number_in(const json_t *value);

/// From 0 to `most`; a fraction is rounded.
int64_t field_number(struct fields *in, const char *name, int64_t most);
int64_t field_number_of(struct fields *in, const char *name, const json_t *value, int64_t most);

/// A hex string, or a number.
uint64_t field_address(struct fields *in, const char *name);

/// Unix seconds or RFC 3339, as Unix milliseconds.
int64_t field_time(struct fields *in, const char *name);

/// Cleaned and cut to the limit; NULL if it is empty. A whole number counts as its digits.
char *field_text(struct fields *in, const char *name);
char *field_text_of(struct fields *in, const char *name, const json_t *value);

/// jansson takes the NULL of an absent array as an empty one.
const json_t *field_array(struct fields *in, const char *name, size_t most_items);
