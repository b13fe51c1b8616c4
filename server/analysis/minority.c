// A minority is judged alone only on the paths where it holds clearly more than the rest, and a
// bug stands only if the rest do not share its shape. Otherwise each of a hundred nodes would get
// its own chance to pass a cache off as a leak, on a hundredth of the evidence.
#include "server/analysis/minority.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

#define CHANCE_OF_ERROR 0.05 // over all the minorities and paths compared
#define NEARLY_ALL 0.9
#define SQUEEZED_BURST_RATIO 4

struct minority {
    struct peers peers;
    LH_VECTOR(size_t) paths; // on which it stands out
};

struct census {
    const struct minority_search *search;
    struct lh_arena arena;
    LH_VECTOR(struct minority) minorities;
    double *samples;        // by path; zero between minorities
    LH_VECTOR(size_t) held; // the paths that have them
    size_t standing_out;
};

static void census_deinit(struct census *census)
{
    free(census->held.items);
    lh_arena_deinit(&census->arena);
}

static int by_version(const void *left, const void *right)
{
    const struct subject *a = left, *b = right;
    return lh_text_compare(a->process->version, b->process->version);
}

static int by_node(const void *left, const void *right)
{
    return LH_COMPARE(((const struct subject *)left)->node, ((const struct subject *)right)->node);
}

static struct lh_error *split(struct lh_arena *arena, struct census *census,
                              int (*compare)(const void *, const void *))
{
    const struct peers *whole = census->search->whole->peers;
    struct subject *subjects =
        lh_arena_copy(arena, whole->subjects, whole->count * sizeof *subjects);
    LH_TRY_ALLOC(subjects);
    lh_sort(subjects, whole->count, sizeof *subjects, compare);
    for (size_t from = 0, to = 0; from < whole->count; from = to) {
        while (to < whole->count && !compare(&subjects[from], &subjects[to]))
            to++;
        struct minority minority = {.peers = peers_of(subjects + from, to - from)};
        if (to - from < whole->count)
            LH_TRY_ALLOC(LH_PUSH(&census->arena, &census->minorities, minority));
    }
    return NULL;
}

/// The chance of so many of the events, if the minority had WARM_UP_MARGIN times its due.
static double chance_of_excess(double events, double others, double due, double others_due)
{
    if (others_due <= 0 || due <= 0)
        return 1;
    double share = WARM_UP_MARGIN * due / (WARM_UP_MARGIN * due + others_due);
    double all = events + LH_MAX(others, 0);
    // No more than the mean has a chance of about a half or more, which is never small enough.
    return events <= share * all ? 1 : shape_chance_of_at_least(events, all, share);
}

static bool is_open(const struct minority_search *search, size_t path)
{
    const struct profile *profile = search->whole->of_path[path];
    return profile && !search->is_settled[path] &&
           trend_gain(profile, search->whole->peers) >= SHAPE_EVENTS_TO_PROVE;
}

static struct lh_error *find_excess(struct census *census, struct minority *minority, double tests)
{
    const struct minority_search *search = census->search;
    census->held.count = 0;
    for (size_t i = 0; i < minority->peers.count; i++) {
        const struct lh_snapshot *last = minority->peers.subjects[i].last;
        const uint32_t *paths = catalog_paths_of(search->catalog, last);
        LH_TRY_ALLOC(LH_RESERVE(NULL, &census->held, last->row_count));
        LH_EACH_ROW (at, last) {
            const struct lh_row *row = &at.row;
            if (row->kind != search->catalog->kind)
                continue;
            size_t path = paths[at.next - 1];
            if (census->samples[path] == 0)
                census->held.items[census->held.count++] = path;
            census->samples[path] += row_own_samples(last, row);
        }
    }
    double count = (double)minority->peers.count;
    for (size_t i = 0; i < census->held.count; i++) {
        size_t path = census->held.items[i];
        double samples = census->samples[path];
        census->samples[path] = 0;
        if (samples >= SHAPE_EVENTS_TO_PROVE && is_open(search, path) &&
            tests * chance_of_excess(samples, search->whole->of_path[path]->held - samples, count,
                                     (double)search->whole->peers->count - count) <=
                CHANCE_OF_ERROR)
            LH_TRY_ALLOC(LH_PUSH(&census->arena, &minority->paths, path));
    }
    census->standing_out += minority->paths.count;
    return NULL;
}

static double gain_between(const struct profile *profile, bool from_series, int from, int to)
{
    const struct curve *curve = from_series ? &profile->net.by_age : &profile->born.by_age;
    return curve->at[to] - curve->at[from];
}

/// Where the rest hold next to nothing they add only their time, and in a week of that a new
/// release's growth is one slice, which passes for one burst.
static bool is_squeezed(const struct profile *part, const struct profile *whole,
                        const struct trend *trend)
{
    const struct growth *own = trend->from_series ? &part->net : &part->born;
    const struct growth *pooled = trend->from_series ? &whole->net : &whole->born;
    return part->held >= NEARLY_ALL * whole->held &&
           shape_burst_samples(pooled) > SQUEEZED_BURST_RATIO * fmax(shape_burst_samples(own), 1);
}

/// A busy node holds more of everything. One that leaks also gains, for its size, more than the
/// rest in the quarter in which they gain least.
static bool differs_in_shape(const struct census *census, const struct profiles *own,
                             const struct bug *bug)
{
    struct profile part = {0}, whole = {0};
    for (size_t i = 0; i < bug->paths.count; i++) {
        profile_add(&part, own->of_path[bug->paths.items[i]]);
        profile_add(&whole, census->search->whole->of_path[bug->paths.items[i]]);
    }
    const struct trend *trend = &bug->trend;
    if (is_squeezed(&part, &whole, trend))
        return true;
    int quarter = (CURVE_SLICES - trend->from) / 4;
    double gain = 0, others_gain = INFINITY;
    for (int from = trend->from; from < CURVE_SLICES; from += quarter) {
        double here = gain_between(&part, trend->from_series, from, from + quarter);
        double there = gain_between(&whole, trend->from_series, from, from + quarter) - here;
        if (there < others_gain) {
            gain = fmax(here, 0);
            others_gain = there;
        }
    }
    double burst = trend->shape.event_samples;
    return chance_of_excess(gain / burst, others_gain / burst, part.held, whole.held - part.held) *
               (double)census->standing_out <=
           CHANCE_OF_ERROR;
}

static struct lh_error *judge_alone(struct lh_arena *arena, const struct census *census,
                                    const struct minority *minority, struct bug_list *found)
{
    const struct minority_search *search = census->search;
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const struct peers *peers = lh_arena_copy(arena, &minority->peers, sizeof *peers);
    enum course *courses = LH_NEW(&scratch, enum course, search->catalog->paths.count);
    LH_TRY_ALLOC(peers && courses);
    for (size_t i = 0; i < search->catalog->paths.count; i++)
        courses[i] = COURSE_BOUNDED;
    for (size_t i = 0; i < minority->paths.count; i++)
        courses[minority->paths.items[i]] = COURSE_UNKNOWN;
    struct profiles own;
    LH_TRY(profiles_gather(&scratch, search->catalog, peers, false, &own));
    struct bug_list bugs;
    LH_TRY(merge_bugs(arena, search->catalog, search->callers, &own, courses, &bugs));
    for (size_t i = 0; i < bugs.bugs.count; i++) {
        struct bug *bug = &bugs.bugs.items[i];
        if (bug->trend.doubt > DOUBT_LOSSY || !differs_in_shape(census, &own, bug))
            continue;
        LH_TRY_ALLOC(LH_PUSH(arena, &bug->minorities, peers) && LH_PUSH(arena, &found->bugs, *bug));
    }
    return NULL;
}

struct lh_error *minority_bugs(struct lh_arena *arena, const struct minority_search *search,
                               struct bug_list *found)
{
    size_t open_paths = 0;
    for (size_t i = 0; i < search->catalog->paths.count; i++)
        open_paths += is_open(search, i);
    if (!open_paths)
        return NULL;
    LH_AUTO(census_deinit) struct census census = {.search = search};
    LH_TRY_ALLOC(census.samples = LH_NEW(&census.arena, double, search->catalog->paths.count));
    LH_TRY(split(arena, &census, by_version));
    LH_TRY(split(arena, &census, by_node));
    double tests = (double)open_paths * (double)census.minorities.count;
    for (size_t i = 0; i < census.minorities.count; i++)
        LH_TRY(find_excess(&census, &census.minorities.items[i], tests));
    for (size_t i = 0; i < census.minorities.count; i++)
        if (census.minorities.items[i].paths.count)
            LH_TRY(judge_alone(arena, &census, &census.minorities.items[i], found));
    return NULL;
}
