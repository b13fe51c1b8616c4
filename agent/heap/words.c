#include "agent/heap/words.h"

enum { WORD_BYTES = 8 };

struct word_walk word_walk_of(const struct core *core, struct span area)
{
    struct word_walk walk = {
        core_piece_from(core, area.start), core->pieces + core->piece_count, {0}};
    word_walk_move(&walk, area);
    return walk;
}

void word_walk_move(struct word_walk *walk, struct span area)
{
    area.end -= area.end % WORD_BYTES;
    area.start = area.start < area.end ? area.start + -area.start % WORD_BYTES : area.end;
    walk->rest = area;
}

bool word_walk_next(struct word_walk *walk, struct words *words)
{
    if (walk->rest.start == walk->rest.end)
        return false;
    while (walk->piece < walk->end && walk->piece->end <= walk->rest.start)
        walk->piece++;
    const struct core_piece *piece = walk->piece;
    if (piece == walk->end || piece->start >= walk->rest.end)
        return false;
    uint64_t start = LH_MAX(piece->start, walk->rest.start);
    walk->rest.start = LH_MIN(piece->end, walk->rest.end);
    *words = (struct words){start, piece->data + (start - piece->start),
                            (walk->rest.start - start) / WORD_BYTES};
    return true;
}
