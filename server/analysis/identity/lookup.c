#include "server/analysis/identity/lookup.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/calendar.h"
#include "base/text.h"

enum { MOST_LISTED = 8, MOST_NAME_BYTES = 40 };

struct lh_error *lookup_parse(const char *typed, struct lh_label *prefix)
{
    size_t len = strlen(typed);
    if (!len || len > LH_FINDING_ID_DIGITS || strspn(typed, "0123456789abcdefABCDEF") != len)
        return lh_error_new(LH_USAGE,
                            "'%.*s' is not a finding's id, which has up to %d hex digits; "
                            "'leakhound leaks' prints them",
                            MOST_NAME_BYTES, typed, LH_FINDING_ID_DIGITS);
    for (size_t i = 0; i <= len; i++)
        prefix->text[i] = (char)tolower((unsigned char)typed[i]);
    return NULL;
}

/// Counts all that it is given, and words the first few.
struct listing {
    struct lh_buffer text;
    size_t count;
};

static void listing_deinit(struct listing *listing)
{
    lh_buffer_deinit(&listing->text);
}

static void listing_add(struct listing *listing, const char *id, const char *what, const char *name,
                        const char *service)
{
    if (listing->count++ < MOST_LISTED)
        lh_buffer_printf(&listing->text, "%s%s (%s%s%.*s%s%s)", listing->count > 1 ? ", " : "", id,
                         what, *what ? " in " : "", MOST_NAME_BYTES, name, service ? " of " : "",
                         service ? service : "");
}

static const char *listing_finish(struct listing *listing)
{
    if (listing->count > MOST_LISTED)
        lh_buffer_printf(&listing->text, " and %zu more", listing->count - MOST_LISTED);
    return lh_buffer_text(&listing->text);
}

/// Leaks first.
static void list_sightings(struct listing *listing, const sighting_list *sightings,
                           const char *prefix)
{
    for (int verdict = LH__VERDICT__LEAK; verdict <= LH__VERDICT__LEVEL; verdict++)
        for (size_t i = 0; i < sightings->count; i++) {
            const Lh__Finding *finding = sightings->items[i].finding;
            if ((int)finding->verdict == verdict && lh_text_starts_with(finding->id, prefix))
                listing_add(listing, finding->id,
                            lh_pb_enum_name(&lh__verdict__descriptor, verdict).text,
                            sightings->items[i].name, finding->service);
        }
}

static struct lh_error *ambiguous(const char *prefix, struct listing *listing)
{
    return lh_error_new(LH_USAGE, "the ids of %zu findings begin with %s: %s", listing->count,
                        prefix, listing_finish(listing));
}

static struct lh_error *unknown(const char *prefix, const sighting_list *sightings)
{
    LH_AUTO(listing_deinit) struct listing all = {0};
    list_sightings(&all, sightings, "");
    if (!all.count)
        return lh_error_new(LH_NOT_FOUND,
                            "there is no finding %s, nor any other; 'leakhound leaks' says why",
                            prefix);
    return lh_error_new(LH_NOT_FOUND, "there is no finding %s; there %s %s", prefix,
                        all.count == 1 ? "is only" : "are", listing_finish(&all));
}

static struct lh_error *find_successor(const struct lh_known_finding *known,
                                       const sighting_list *sightings, size_t *index)
{
    for (*index = 0; *index < sightings->count; ++*index)
        if (sighting_includes(&sightings->items[*index], known))
            return NULL;
    LH_AUTO(listing_deinit) struct listing gone = {0};
    listing_add(&gone, finding_id_text(known->id).text, "", known->name, known->service);
    // Up to the next second, as the time that is printed must not cut off the last snapshot.
    int64_t until_unix_ms = (known->judged_until_unix_ms + 999) / 1000 * 1000;
    return lh_error_new(LH_NOT_FOUND,
                        "finding %s does not show in this selection and time range; select as for "
                        "the 'leakhound leaks' that gave it, or look back with --until %s",
                        listing_finish(&gone), lh_format_rfc3339(until_unix_ms).text);
}

struct lh_error *lookup_find(const char *prefix, const sighting_list *sightings,
                             const lh_known_findings *remembered, size_t *index)
{
    LH_AUTO(listing_deinit) struct listing matches = {0};
    list_sightings(&matches, sightings, prefix);
    if (matches.count > 1)
        return ambiguous(prefix, &matches);
    for (*index = 0; *index < sightings->count; ++*index)
        if (lh_text_starts_with(sightings->items[*index].finding->id, prefix))
            return NULL;
    if (remembered->count == 1)
        return find_successor(remembered->items, sightings, index);
    for (size_t i = 0; i < remembered->count; i++) {
        const struct lh_known_finding *known = &remembered->items[i];
        listing_add(&matches, finding_id_text(known->id).text, "", known->name, known->service);
    }
    return matches.count ? ambiguous(prefix, &matches) : unknown(prefix, sightings);
}
