// Writes Prometheus's text format. A failure to write is the buffer's, to be checked once.
#pragma once

#include "base/buffer.h"

enum { EXPOSITION_MOST_LABEL_BYTES = 200 };

struct exposition {
    struct lh_buffer text;
    const char *family; // that samples are being added to
};

void exposition_deinit(struct exposition *out);

struct metric_label {
    const char *name;
    const char *value; // any bytes, which are cleaned and cut; NULL is ""
};

#define LABELS(...) ((const struct metric_label[]){__VA_ARGS__, {NULL, NULL}})

/// Begins a family. Its name gets the prefix "leakhound_".
void exposition_family(struct exposition *out, const char *name, const char *type,
                       const char *help);

/// `labels` may be NULL. `suffix` follows the family's name, as a histogram's "_sum" does.
void exposition_part(struct exposition *out, const char *suffix, const struct metric_label *labels,
                     double value);
void exposition_sample(struct exposition *out, const struct metric_label *labels, double value);

// A family of one sample.
void exposition_gauge(struct exposition *out, const char *name, const char *help, double value);
void exposition_counter(struct exposition *out, const char *name, const char *help, double value);
