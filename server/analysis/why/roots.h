// What a scan's roots are called. It knows a module's data only word by word, so here the words of
// one variable become one holder.
#pragma once

#include "server/analysis/why/steps.h"

/// Set `blocks` and zero the rest. It lasts as long as they do.
struct root_names {
    struct block_names *blocks;
    struct root_place *places; // of each root
};

LH_MUST_USE struct lh_error *root_names_init(struct root_names *names);

/// The text is in the reply's arena.
LH_MUST_USE struct lh_error *root_names_text(const struct root_names *names,
                                             const Lh__Holdings__Span *span, char **text);

typedef LH_VECTOR(const Lh__Holdings__Span *) span_list;

struct holder_wish {
    size_t most;
    bool wants_retained;
};

/// Merges the spans that have one name, and those of like threads, each with the path of its
/// heaviest. Heaviest first.
LH_MUST_USE struct lh_error *root_names_holders(const struct root_names *names,
                                                const span_list *spans, struct holder_wish wish,
                                                Lh__WhyHolder ***holders, size_t *count);
