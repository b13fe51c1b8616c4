#include "server/web/rest/import.h"

#include <errno.h>

#include "base/clock.h"
#include "base/zone/zone_files.h"
#include "proto/import_names.h"
#include "server/api/import.h"
#include "server/formats/counter_logs.h"
#include "server/formats/format.h"
#include "server/web/rest/forms.pb-c.h"

#define MOST_FLEET_BYTES (640 * LH_MIB)

struct importing {
    const Lh__ImportForm *form;
    struct lh_arena *arena;
    const atomic_bool *is_cancelled;
    struct lh_fleet fleet;
    struct timeline timeline;
    lh_texts notes;
};

static void importing_deinit(struct importing *importing)
{
    timeline_deinit(&importing->timeline);
    lh_fleet_deinit(&importing->fleet);
}

static struct lh_error *make_hints(struct importing *importing, struct hints *hints)
{
    const Lh__ImportForm *form = importing->form;
    if (form->has_radix && form->radix != 10 && form->radix != 16)
        return lh_error_new(LH_USAGE, "radix: it is neither 10 nor 16");
    if (form->has_time_unix_ms && form->time_unix_ms <= 0)
        return lh_error_new(LH_USAGE, "time: it must be after the start of 1970");
    if (form->has_every_ms && !form->every_ms)
        return lh_error_new(LH_USAGE, "every_ms: it must be more than 0");
    for (size_t i = 0; i < form->n_label; i++)
        LH_TRY(lh_error_wrap(lh_label_check(form->label[i]), "label"));
    *hints = (struct hints){.format = form->input_format,
                            .radix = (int)form->radix,
                            .is_for_storing = true,
                            .counters = {.items = form->counter, .count = form->n_counter},
                            .service = form->service,
                            .node = form->node,
                            .time_unix_ms = form->time_unix_ms,
                            .changed_unix_ms = lh_now_unix_ms(),
                            .timeline = &importing->timeline};
    if (form->has_dates)
        hints->dates =
            form->dates == LH__IMPORT_FORM__DATES__MDY ? DATES_MONTH_FIRST : DATES_DAY_FIRST;
    if (form->has_decimal)
        hints->decimal_mark = form->decimal == LH__IMPORT_FORM__DECIMAL__POINT ? '.' : ',';
    if (!form->zone)
        return NULL;
    struct lh_zone *zone = LH_NEW(importing->arena, struct lh_zone, 1);
    LH_TRY_ALLOC(hints->zone = zone);
    return lh_error_wrap(lh_zone_load(importing->arena, form->zone, zone), "zone");
}

static struct lh_error *read_file(struct importing *importing, const struct hints *hints,
                                  struct lh_bytes file)
{
    if (!file.len)
        return lh_error_new(LH_USAGE, "send the file as the body");
    FILE *stream = fmemopen((void *)file.data, file.len, "r");
    if (!stream)
        return lh_error_errno(errno, "cannot read the file");
    struct input_options options = {.encoding = importing->form->encoding,
                                    .is_cancelled = importing->is_cancelled,
                                    .most_line_bytes = 32 * LH_MIB,
                                    .allowance_bytes = LH_IMPORT_MOST_BYTES};
    struct input *input = NULL;
    struct lh_error *err = input_create(stream, options, &input);
    err = err ? err : format_read(input, hints, &importing->fleet, &importing->notes);
    input_destroy(input);
    fclose(stream);
    LH_TRY(err);
    struct time_verdict times = timeline_finish(&importing->timeline, &importing->fleet);
    if (times.doubt >= TIMES_MOSTLY_TIE)
        return lh_error_new(LH_MALFORMED,
                            "the time between %zu snapshots is unknown; give every_ms",
                            times.snapshots);
    return counter_logs_join(&importing->fleet);
}

/// Sets `*notes` in the asking's arena.
static struct lh_error *pack_file(const struct asking *asking, const Lh__ImportForm *form,
                                  struct lh_buffer *packed, lh_texts *notes)
{
    Lh__ImportPieceQuery last = LH__IMPORT_PIECE_QUERY__INIT;
    last.upload = form->upload;
    last.offset = form->offset;
    last.data = form->data;
    LH_AUTO(importing_deinit)
    struct importing importing = {form, asking->arena, asking->is_cancelled,
                                  .timeline.every_ms = form->every_ms,
                                  .fleet.arena = lh_arena_with_limit(MOST_FLEET_BYTES)};
    // First, so that a slip in a key does not use up the pieces.
    struct hints hints;
    LH_TRY(make_hints(&importing, &hints));
    LH_AUTO(lh_buffer_deinit) struct lh_buffer file = {0};
    LH_TRY(import_join(asking->api->store, &last, &file));
    LH_TRY(import_blame_size(read_file(&importing, &hints, lh_buffer_bytes(&file))));
    for (size_t i = 0; i < importing.notes.count; i++) {
        char *note = lh_arena_strdup(asking->arena, importing.notes.items[i]);
        LH_TRY_ALLOC(note && LH_PUSH(asking->arena, notes, note));
    }
    struct lh_import_names names = {
        form->service, form->node, form->version, {.items = form->label, .count = form->n_label}};
    LH_TRY(lh_import_prepare(&importing.fleet, &names, packed, asking->arena, notes));
    return packed->len ? NULL : lh_error_new(LH_MALFORMED, "the file has nothing to store");
}

struct lh_error *import_file(const struct asking *asking, const struct route *route,
                             ProtobufCMessage *form, ProtobufCMessage **reply)
{
    LH_AUTO(lh_buffer_deinit) struct lh_buffer packed = {0};
    LH_AUTO(turn_end) struct turn turn = {0};
    lh_texts notes = {0};
    // Nothing is read for a caller whom the query is about to refuse.
    struct lh_error *refusal = rule_check(route->rule, asking->caller);
    if (!refusal) {
        LH_TRY(turn_take(asking->api->turns, asking->is_cancelled, &turn));
        LH_TRY(lh_error_wrap(pack_file(asking, (Lh__ImportForm *)form, &packed, &notes),
                             "nothing was stored"));
    }
    lh_error_free(refusal);
    Lh__ImportPieceQuery whole = LH__IMPORT_PIECE_QUERY__INIT;
    whole.data = lh_pb_of_bytes(lh_buffer_bytes(&packed));
    Lh__ImportQuery query = LH__IMPORT_QUERY__INIT;
    query.last = &whole;
    Lh__ImportReply *stored;
    LH_TRY(ask_member(asking, route->member, &query, &stored));
    for (size_t i = 0; i < stored->n_notes; i++)
        LH_TRY_ALLOC(LH_PUSH(asking->arena, &notes, stored->notes[i]));
    stored->notes = notes.items;
    stored->n_notes = notes.count;
    *reply = &stored->base;
    return NULL;
}
