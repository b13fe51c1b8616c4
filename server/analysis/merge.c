// Every function that several paths pass through is a site. Sites are visited from the narrowest
// to the widest, and each may join the clusters of paths under it. One that also serves paths
// that do not grow is a wrapper or a dispatcher: it joins no bugs, and only pools thin paths.
#include "server/analysis/merge.h"

#include <math.h>

#include "base/text.h"

#define MOST_BYSTANDERS 0.25 // the samples that do not grow under a site, to those that it joins
#define MOST_OF_A_CLUSTER 0.8
#define BEYOND_DOUBT_P_VALUE 1e-4

struct site {
    LH_VECTOR(size_t) paths;
    size_t number;
    double bystanders; // the samples that its paths hold without growing
};

struct cluster {
    struct trend trend;
    double gain;
    const struct site *visitor;
    double gain_under_visitor;
    struct cluster *joined_into;
    size_t bug_number; // from 1, once it is reported
};

struct merger {
    struct lh_arena arena;
    const struct catalog *catalog;
    const struct profiles *profiles;
    const enum course *courses;
    struct lh_map sites_by_key;
    struct lh_map plumbing; // by the addresses of a frame's texts: 1 if it is not, 2 if it is
    LH_VECTOR(struct site *) sites;
    struct cluster *alone;    // each path's own
    struct cluster **cluster; // each path's present one; NULL if it is bounded or gained nothing
    size_t test_count;
};

static void merger_deinit(struct merger *merger)
{
    lh_map_deinit(&merger->sites_by_key);
    lh_map_deinit(&merger->plumbing);
    lh_arena_deinit(&merger->arena);
}

static bool grows(const struct trend *trend)
{
    return trend->course == COURSE_GROWING;
}

static bool is_proven(const struct trend *trend)
{
    return grows(trend) && trend->doubt == DOUBT_NONE;
}

static struct trend test(struct merger *merger, const struct profile *profile)
{
    merger->test_count += trend_gain(profile, merger->profiles->peers) >= SHAPE_EVENTS_TO_PROVE;
    return trend_of(profile, merger->profiles);
}

/// Everything passes through main, so it is a site only for what it allocates itself.
static uint32_t end_of_sites(const struct call_path *path)
{
    return path->own.end - (path->own.has_entry && path->own.end - path->own.first > 1);
}

/// Stacks share most of their frames, and with them the very texts, which are slow to judge.
static struct lh_error *recall_plumbing(struct merger *merger, const struct lh_frame *frame,
                                        bool *is_plumbing)
{
    uint64_t texts =
        lh_hash_add(lh_hash_add(lh_hash_mix((uintptr_t)frame->function), (uintptr_t)frame->module),
                    (uintptr_t)frame->file);
    struct lh_map_entry *entry = lh_map_insert(&merger->plumbing, texts);
    LH_TRY_ALLOC(entry);
    if (!entry->number)
        entry->number = 1U + frame_is_plumbing(frame);
    *is_plumbing = entry->number > 1;
    return NULL;
}

static struct lh_error *add_to_sites(struct merger *merger, size_t index)
{
    const struct call_path *path = &merger->catalog->paths.items[index];
    for (uint32_t i = path->own.first; i < end_of_sites(path); i++) {
        bool is_plumbing = false;
        if (i > path->own.first)
            LH_TRY(recall_plumbing(merger, &path->stack->frames[i], &is_plumbing));
        if (is_plumbing)
            continue;
        struct site *site = lh_map_get(&merger->sites_by_key, path->functions[i]);
        if (!site) {
            site = LH_NEW(&merger->arena, struct site, 1);
            LH_TRY_ALLOC(site && lh_map_put(&merger->sites_by_key, path->functions[i], site) &&
                         LH_PUSH(&merger->arena, &merger->sites, site));
            site->number = merger->sites.count;
        } else if (site->paths.items[site->paths.count - 1] == index) {
            continue; // recursion
        }
        LH_TRY_ALLOC(LH_PUSH(&merger->arena, &site->paths, index));
        if (!merger->cluster[index])
            site->bystanders += merger->profiles->of_path[index]->mean_held;
    }
    return NULL;
}

static struct lh_error *judge_paths(struct merger *merger, enum course *courses)
{
    for (size_t i = 0; i < merger->catalog->paths.count; i++) {
        const struct profile *profile = merger->profiles->of_path[i];
        if (!profile)
            continue;
        if (courses[i] != COURSE_BOUNDED) {
            struct cluster *alone = &merger->alone[i];
            alone->trend = test(merger, profile);
            alone->gain = trend_gain(profile, merger->profiles->peers);
            courses[i] = alone->trend.course;
            if (courses[i] != COURSE_BOUNDED && alone->gain > 0)
                merger->cluster[i] = alone;
        }
        LH_TRY(add_to_sites(merger, i));
    }
    return NULL;
}

/// Follows a path's cluster through the joins that it has been part of.
static struct cluster *cluster_of(struct merger *merger, size_t path)
{
    while (merger->cluster[path] && merger->cluster[path]->joined_into)
        merger->cluster[path] = merger->cluster[path]->joined_into;
    return merger->cluster[path];
}

static bool lies_under(const struct cluster *cluster, const struct site *site)
{
    return cluster && cluster->visitor == site &&
           cluster->gain_under_visitor >= MOST_OF_A_CLUSTER * cluster->gain;
}

/// The clusters that lie under a site.
struct survey {
    const struct cluster *largest;
    double others_gain;
    bool another_grows, another_is_proven;
};

static struct survey survey_site(struct merger *merger, const struct site *site)
{
    for (size_t i = 0; i < site->paths.count; i++) {
        struct cluster *cluster = cluster_of(merger, site->paths.items[i]);
        if (!cluster)
            continue;
        if (cluster->visitor != site)
            cluster->gain_under_visitor = 0;
        cluster->visitor = site;
        cluster->gain_under_visitor += merger->alone[site->paths.items[i]].gain;
    }
    struct survey survey = {0};
    for (size_t i = 0; i < site->paths.count; i++) {
        const struct cluster *cluster = merger->cluster[site->paths.items[i]];
        if (lies_under(cluster, site) && (!survey.largest || cluster->gain > survey.largest->gain))
            survey.largest = cluster;
    }
    for (size_t i = 0; i < site->paths.count; i++) {
        const struct cluster *cluster = merger->cluster[site->paths.items[i]];
        if (lies_under(cluster, site) && cluster != survey.largest) {
            survey.others_gain += merger->alone[site->paths.items[i]].gain;
            survey.another_grows |= grows(&cluster->trend);
            survey.another_is_proven |= is_proven(&cluster->trend);
        }
    }
    return survey;
}

/// Which of a site's clusters to pool.
struct choice {
    const struct site *site;
    const struct cluster *except;
    bool only_thin;
};

static bool is_chosen(const struct cluster *cluster, struct choice choice)
{
    return lies_under(cluster, choice.site) && cluster != choice.except &&
           !(choice.only_thin && grows(&cluster->trend));
}

/// Pearson's table of paths by quarters of birth.
struct clumping {
    double squares[4]; // of each path's samples in the quarter, over its samples in all
    double paths;
};

static double born_in_quarter(const struct profile *profile, size_t quarter)
{
    const float *at = profile->born.by_age.at + quarter * CURVE_SLICES / 4;
    return at[CURVE_SLICES / 4] - at[0];
}

static void clumping_add(struct clumping *clumping, const struct profile *profile)
{
    double samples = profile->born.by_age.at[CURVE_SLICES];
    clumping->paths += samples > 0;
    for (size_t i = 0; samples > 0 && i < LH_COUNT(clumping->squares); i++)
        clumping->squares[i] += pow(born_in_quarter(profile, i), 2) / samples;
}

/// A warm-up, a step and a cache can add up to even growth. But then each path's samples lie
/// together in time, and count as one event. For the paths of one leak this gives about 1.
static double clump_samples(const struct clumping *clumping, const struct profile *pooled)
{
    double samples = pooled->born.by_age.at[CURVE_SLICES], chi_squared = -samples;
    for (size_t i = 0; i < LH_COUNT(clumping->squares); i++)
        if (born_in_quarter(pooled, i) > 0)
            chi_squared += clumping->squares[i] * samples / born_in_quarter(pooled, i);
    return clumping->paths > 1 ? chi_squared / (3 * (clumping->paths - 1)) : 0;
}

static struct trend test_pooled(struct merger *merger, struct choice choice)
{
    struct profile pooled = {0};
    struct clumping clumping = {0};
    bool has_proof = false;
    for (size_t i = 0; i < choice.site->paths.count; i++) {
        size_t path = choice.site->paths.items[i];
        const struct cluster *cluster = merger->cluster[path];
        // Thin paths that gained nothing count too: leaving them out would hide a cache's deaths.
        if (cluster ? !is_chosen(cluster, choice) : merger->courses[path] != COURSE_UNKNOWN)
            continue;
        profile_add(&pooled, merger->profiles->of_path[path]);
        clumping_add(&clumping, merger->profiles->of_path[path]);
        has_proof |= cluster && is_proven(&cluster->trend);
    }
    if (!has_proof)
        pooled.clump_samples = clump_samples(&clumping, &pooled);
    return test(merger, &pooled);
}

static struct lh_error *join(struct merger *merger, struct choice choice, struct trend trend)
{
    struct cluster *joined = LH_NEW(&merger->arena, struct cluster, 1);
    LH_TRY_ALLOC(joined);
    joined->trend = trend;
    for (size_t i = 0; i < choice.site->paths.count; i++) {
        struct cluster *cluster = merger->cluster[choice.site->paths.items[i]];
        if (is_chosen(cluster, choice) && !cluster->joined_into) {
            cluster->joined_into = joined;
            joined->gain += cluster->gain;
        }
    }
    return NULL;
}

/// A proven bug takes in only what grows too, and is never the weaker for it.
static bool may_join(struct merger *merger, const struct site *site, const struct survey *survey,
                     const struct trend *pooled)
{
    const struct trend *largest = &survey->largest->trend;
    if (!grows(pooled) || (grows(largest) && pooled->doubt > largest->doubt))
        return false;
    // What may be a cache is a bystander too, and must not lend its name to proven bugs.
    if (survey->another_is_proven && (!grows(largest) || largest->doubt >= DOUBT_UNEVEN) &&
        survey->largest->gain > MOST_BYSTANDERS * survey->others_gain)
        return false;
    if (!grows(largest) || largest->shape.p_value > BEYOND_DOUBT_P_VALUE || survey->another_grows)
        return true;
    struct trend others =
        test_pooled(merger, (struct choice){.site = site, .except = survey->largest});
    return grows(&others);
}

static struct lh_error *visit(struct merger *merger, const struct site *site)
{
    struct survey survey = survey_site(merger, site);
    if (!survey.largest || survey.others_gain == 0 ||
        survey.others_gain + survey.largest->gain < SHAPE_EVENTS_TO_HINT)
        return NULL;
    struct choice choice = {.site = site,
                            .only_thin = site->bystanders > MOST_BYSTANDERS * survey.others_gain};
    struct trend pooled = test_pooled(merger, choice);
    if (choice.only_thin ? grows(&pooled) : may_join(merger, site, &survey, &pooled))
        return join(merger, choice, pooled);
    return NULL;
}

static int by_breadth(const void *left, const void *right)
{
    const struct site *a = *(struct site *const *)left, *b = *(struct site *const *)right;
    return a->paths.count != b->paths.count ? LH_COMPARE(a->paths.count, b->paths.count)
                                            : LH_COMPARE(a->number, b->number);
}

struct lh_error *bug_add_path(struct lh_arena *arena, struct bug *bug, size_t path, double bytes,
                              bool is_chief)
{
    LH_TRY_ALLOC(LH_PUSH(arena, &bug->paths, path));
    bug->bytes += bytes;
    if (is_chief) {
        bug->paths.items[bug->paths.count - 1] = bug->paths.items[0];
        bug->paths.items[0] = path;
    }
    return NULL;
}

static struct lh_error *collect(struct lh_arena *arena, struct merger *merger,
                                struct bug_list *found)
{
    for (size_t path = 0; path < merger->catalog->paths.count; path++) {
        struct cluster *cluster = cluster_of(merger, path);
        if (!cluster || !grows(&cluster->trend))
            continue;
        if (!cluster->bug_number) {
            struct bug bug = {.trend = cluster->trend, .peers = merger->profiles->peers};
            LH_TRY_ALLOC(LH_PUSH(arena, &found->bugs, bug));
            cluster->bug_number = found->bugs.count;
        }
        struct bug *bug = &found->bugs.items[cluster->bug_number - 1];
        struct profile **of_path = merger->profiles->of_path;
        double bytes = of_path[path]->gained_bytes;
        bool is_chief = !bug->paths.count || bytes > of_path[bug->paths.items[0]]->gained_bytes;
        LH_TRY(bug_add_path(arena, bug, path, bytes, is_chief));
    }
    return NULL;
}

static struct lh_error *control_false_discoveries(struct merger *merger, struct bug_list *found)
{
    double *p_values = LH_NEW(&merger->arena, double, found->bugs.count);
    LH_TRY_ALLOC(p_values);
    for (size_t i = 0; i < found->bugs.count; i++)
        p_values[i] = found->bugs.items[i].trend.shape.p_value;
    double cutoff = shape_discovery_cutoff(p_values, found->bugs.count,
                                           LH_MAX(merger->test_count, found->bugs.count));
    for (size_t i = 0; i < found->bugs.count; i++) {
        struct trend *trend = &found->bugs.items[i].trend;
        if (trend->doubt == DOUBT_NONE && trend->shape.p_value > cutoff)
            trend->doubt = DOUBT_THIN;
    }
    return NULL;
}

static bool passes_through(const struct call_path *path, uint64_t function)
{
    for (uint32_t i = path->own.first; i < path->own.end; i++)
        if (path->functions[i] == function)
            return true;
    return false;
}

static bool is_shared_by_bug(const struct merger *merger, const struct bug *bug, uint64_t function)
{
    double gain = 0, through = 0;
    for (size_t i = 0; i < bug->paths.count; i++) {
        size_t path = bug->paths.items[i];
        gain += merger->alone[path].gain;
        if (passes_through(&merger->catalog->paths.items[path], function))
            through += merger->alone[path].gain;
    }
    return through >= MOST_OF_A_CLUSTER * gain;
}

/// Whether the frame has a name, and calls little but this bug, unlike an interpreter's loop.
static bool can_take_blame(struct merger *merger, const struct bug *bug, uint32_t frame)
{
    const struct call_path *path = &merger->catalog->paths.items[bug->paths.items[0]];
    if (frame >= end_of_sites(path) || !path->stack->frames[frame].function ||
        frame_is_plumbing(&path->stack->frames[frame]))
        return false;
    const struct site *site = lh_map_get(&merger->sites_by_key, path->functions[frame]);
    return site->bystanders <= MOST_BYSTANDERS * cluster_of(merger, bug->paths.items[0])->gain &&
           is_shared_by_bug(merger, bug, path->functions[frame]);
}

/// The program's own function is more use to a reader than the library's that it called, and a
/// name is more use than an offset.
static uint32_t prefer_caller(struct merger *merger, const struct bug *bug, uint32_t blame)
{
    const struct call_path *path = &merger->catalog->paths.items[bug->paths.items[0]];
    const struct lh_frame *frames = path->stack->frames;
    uint32_t last = path->own.end - 1, program = blame, named = blame;
    while (!lh_text_equal(frames[program].module, frames[last].module))
        program++;
    while (named < last && !frames[named].function)
        named++;
    if (path->own.has_entry && can_take_blame(merger, bug, program))
        return program;
    return can_take_blame(merger, bug, named) ? named : blame;
}

/// The innermost frame that is no wrapper and that nearly all of the bug passes through.
static struct lh_error *place_blame(struct merger *merger, const struct callers *all,
                                    struct bug *bug)
{
    const struct call_path *paths = merger->catalog->paths.items;
    LH_AUTO(callers_deinit) struct callers related = {0};
    for (size_t i = 0; i < bug->paths.count; i++)
        LH_TRY(callers_add(&related, &paths[bug->paths.items[i]]));
    const struct call_path *path = &paths[bug->paths.items[0]];
    bug->blame = blame_frame(path, all, &related);
    for (uint32_t i = bug->blame; i < end_of_sites(path); i++)
        if (!frame_is_plumbing(&path->stack->frames[i]) &&
            is_shared_by_bug(merger, bug, path->functions[i])) {
            bug->blame = prefer_caller(merger, bug, i);
            break;
        }
    return NULL;
}

struct lh_error *merge_bugs(struct lh_arena *arena, const struct catalog *catalog,
                            const struct callers *callers, const struct profiles *profiles,
                            enum course *courses, struct bug_list *found)
{
    LH_AUTO(merger_deinit)
    struct merger merger = {.catalog = catalog, .profiles = profiles, .courses = courses};
    merger.alone = LH_NEW(&merger.arena, struct cluster, catalog->paths.count);
    merger.cluster = LH_NEW(&merger.arena, struct cluster *, catalog->paths.count);
    LH_TRY_ALLOC(merger.alone && merger.cluster);
    LH_TRY(judge_paths(&merger, courses));
    lh_sort(merger.sites.items, merger.sites.count, sizeof *merger.sites.items, by_breadth);
    for (size_t i = 0; i < merger.sites.count; i++)
        LH_TRY(visit(&merger, merger.sites.items[i]));
    *found = (struct bug_list){0};
    LH_TRY(collect(arena, &merger, found));
    for (size_t i = 0; i < found->bugs.count; i++)
        LH_TRY(place_blame(&merger, callers, &found->bugs.items[i]));
    return control_false_discoveries(&merger, found);
}
