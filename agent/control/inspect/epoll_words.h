// The words that a process has left with its epoll sets, which may be all that points to a block.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

typedef LH_VECTOR(uint64_t) word_list;

LH_MUST_USE struct lh_error *epoll_words_read(struct lh_arena *arena, pid_t tid, word_list *words);
