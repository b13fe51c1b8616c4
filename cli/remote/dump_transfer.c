#include "cli/remote/dump_transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/remote/dump_unpack.h"
#include "cli/remote/farewell.h"
#include "cli/text/next_step.h"
#include "proto/question.h"

enum {
    PATIENCE_MS = 5 * LH_MINUTE_MS,
    RETRY_MS = 500,
    LONGEST_NAP_MS = 500,
    FIRST_READ_BYTES = LH_MIB,
    USUAL_READ_MS = LH_SECOND_MS,
};

struct transfer transfer_to(struct invocation *call, const char *path)
{
    return (struct transfer){.call = call,
                             .core = NEW_FILE(path, "a dump"),
                             .meter = meter_on(&call->err),
                             .partial = -1};
}

void transfer_deinit(struct transfer *transfer)
{
    farewell_clear();
    meter_clear(&transfer->meter);
    if (transfer->owns_partial && !transfer->have_bytes)
        unlink(transfer->partial_path);
    lh_close(&transfer->partial);
    new_file_deinit(&transfer->core);
}

struct lh_error *transfer_open(struct transfer *transfer)
{
    signal(SIGXFSZ, SIG_IGN); // a limit on the size of files is one more full disk
    LH_TRY(new_file_open(&transfer->call->arena, &transfer->core));
    return remote_connect(transfer->call, &transfer->client);
}

static struct screen *interject(struct transfer *transfer)
{
    meter_clear(&transfer->meter);
    return &transfer->call->err;
}

static void note_answer(struct transfer *transfer)
{
    transfer->heard_boot_ms = lh_now_boot_ms();
    transfer->is_lost = false;
}

/// Takes `err`, and gives it back unless the query is worth another try, which is then due.
static struct lh_error *bear(struct transfer *transfer, struct lh_error *err)
{
    if (!transfer->heard_boot_ms || lh_now_boot_ms() - transfer->heard_boot_ms > PATIENCE_MS ||
        err->code != LH_UNAVAILABLE)
        return err;
    if (!transfer->is_lost)
        screen_say(interject(transfer), "Trying again for up to %s: %s.",
                   lh_format_duration(PATIENCE_MS).text, err->message);
    transfer->is_lost = true;
    lh_error_free(err);
    poll(NULL, 0, RETRY_MS);
    return NULL;
}

struct lh_error *transfer_ask(struct transfer *transfer, struct lh_arena *arena,
                              const Lh__Query *query, Lh__Answer **answer)
{
    for (struct lh_error *err; (err = lh_client_ask(transfer->client, arena, query, answer));)
        LH_TRY(bear(transfer, err));
    note_answer(transfer);
    return NULL;
}

struct lh_error *transfer_check_room(const struct transfer *transfer, int64_t bytes)
{
    int64_t free_bytes;
    LH_TRY(lh_free_space(transfer->core.folder, &free_bytes));
    if (free_bytes >= bytes)
        return NULL;
    return lh_error_new(
        LH_LIMIT, "the disk of %s has %s free, and the core with its download needs %s",
        transfer->core.path, lh_format_size(free_bytes).text, lh_format_size(bytes).text);
}

static struct lh_error *open_partial(struct transfer *transfer)
{
    const char *path = transfer->partial_path;
    int fd = transfer->partial = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return lh_error_errno(errno, "cannot open %s", path);
    // In a shared folder, someone else may have put it there to be given the heap.
    if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink != 1)
        return lh_error_new(LH_DENIED, "%s is not a plain file of yours; remove it", path);
    if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return lh_error_new(LH_FAILED, "another command is writing %s", path);
    transfer->have_bytes = status.st_size;
    transfer->owns_partial = true;
    return NULL;
}

struct lh_error *transfer_choose(struct transfer *transfer, const char *id)
{
    struct lh_arena *arena = &transfer->call->arena;
    struct lh_dump_id parsed;
    LH_TRY(lh_dump_id_parse(id, &parsed));
    const char *path = transfer->core.path, *word = next_step_word(arena, path);
    LH_TRY_ALLOC(word && (transfer->id = lh_arena_strdup(arena, id)));
    transfer->partial_path = lh_arena_printf(arena, "%s.%s.partial", path, parsed.name.text);
    transfer->resumption = lh_arena_printf(arena, "leakhound dump fetch %s --output %s", id, word);
    LH_TRY_ALLOC(transfer->partial_path && transfer->resumption);
    LH_TRY(open_partial(transfer));
    farewell_set("\nThe dump stays on its node until it expires. To go on, or to give it up:\n"
                 "  %s\n  leakhound dump remove %s; rm %s.%s.partial\n",
                 transfer->resumption, id, word, parsed.name.text);
    return NULL;
}

static struct lh_error *await_ready(struct transfer *transfer, Lh__Dump **ready)
{
    Lh__DumpListQuery query = LH__DUMP_LIST_QUERY__INIT;
    query.id = transfer->id;
    meter_begin(&transfer->meter, "Taking the dump", 0, 0, lh_now_boot_ms());
    for (int nap_ms = 20;; nap_ms = LH_MIN(nap_ms * 3 / 2, LONGEST_NAP_MS)) {
        LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
        Lh__Answer *answer;
        LH_TRY(transfer_ask(transfer, &arena, LH_QUERY(DUMP_LIST, dump_list, &query), &answer));
        if (answer->dump_list->n_dumps != 1)
            return lh_error_new(LH_MALFORMED, "the server did not tell of the dump");
        if ((*ready = answer->dump_list->dumps[0])->state != LH__DUMP__STATE__TAKING) {
            lh_arena_absorb(&transfer->call->arena, &arena);
            return NULL;
        }
        meter_show(&transfer->meter, 0, lh_now_boot_ms());
        poll(NULL, 0, nap_ms);
    }
}

static struct lh_error *start_over(struct transfer *transfer)
{
    transfer->have_bytes = 0;
    if (ftruncate(transfer->partial, 0))
        return lh_error_errno(errno, "cannot empty %s", transfer->partial_path);
    return NULL;
}

static struct lh_error *keep_pieces(struct transfer *transfer, const Lh__DumpReadReply *reply,
                                    int64_t total_bytes)
{
    int64_t before = transfer->have_bytes;
    if (lseek(transfer->partial, before, SEEK_SET) < 0)
        return lh_error_errno(errno, "cannot write %s", transfer->partial_path);
    for (size_t i = 0; i < reply->n_pieces; i++) {
        struct lh_bytes piece = lh_bytes_of_pb(reply->pieces[i]);
        if ((int64_t)piece.len > total_bytes - transfer->have_bytes)
            break;
        LH_TRY(lh_error_wrap(lh_write_all(transfer->partial, piece), "%s", transfer->partial_path));
        transfer->have_bytes += (int64_t)piece.len;
        transfer->fetched_bytes += (int64_t)piece.len;
    }
    if (transfer->have_bytes == before)
        return lh_error_new(LH_MALFORMED, "the pieces do not add up to the dump's size");
    return NULL;
}

/// Reads for as long as one ticket holds. Each read is sized to take about a second, so that a fast
/// link needs few queries and a slow one is never timed out.
static struct lh_error *read_on(struct transfer *transfer, int64_t total_bytes)
{
    Lh__DumpOpenQuery opening = LH__DUMP_OPEN_QUERY__INIT;
    Lh__DumpReadQuery query = LH__DUMP_READ_QUERY__INIT;
    query.id = opening.id = transfer->id;
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    Lh__Answer *answer;
    LH_TRY(
        lh_client_ask(transfer->client, &arena, LH_QUERY(DUMP_OPEN, dump_open, &opening), &answer));
    query.ticket = answer->dump_open->ticket;
    for (int64_t bytes = FIRST_READ_BYTES; transfer->have_bytes < total_bytes;) {
        lh_arena_deinit(&arena);
        query.offset = transfer->have_bytes;
        query.bytes = LH_MIN(bytes, total_bytes - query.offset);
        int64_t asked_boot_ms = lh_now_boot_ms();
        struct lh_error *err = lh_client_ask(transfer->client, &arena,
                                             LH_QUERY(DUMP_READ, dump_read, &query), &answer);
        // Over the limit on queries, it only has to slow down.
        if (err && err->code == LH_LIMIT && asked_boot_ms - transfer->heard_boot_ms < PATIENCE_MS) {
            lh_error_free(err);
            poll(NULL, 0, RETRY_MS);
            continue;
        }
        LH_TRY(err);
        note_answer(transfer);
        LH_TRY(keep_pieces(transfer, answer->dump_read, total_bytes));
        meter_show(&transfer->meter, transfer->have_bytes, transfer->heard_boot_ms);
        bytes = transfer->heard_boot_ms - asked_boot_ms < USUAL_READ_MS
                    ? LH_MIN(2 * bytes, LH_DUMP_MOST_READ_BYTES)
                    : LH_MAX(bytes / 2, LH_FILE_PIECE_BYTES);
    }
    return NULL;
}

static struct lh_error *download(struct transfer *transfer, const Lh__Dump *dump)
{
    int64_t total_bytes = dump->compressed_bytes;
    for (int64_t gained_boot_ms = lh_now_boot_ms(); transfer->have_bytes < total_bytes;) {
        int64_t had_bytes = transfer->have_bytes;
        meter_begin(&transfer->meter, "Downloading", had_bytes, total_bytes, lh_now_boot_ms());
        struct lh_error *err = read_on(transfer, total_bytes);
        if (transfer->have_bytes > had_bytes)
            gained_boot_ms = lh_now_boot_ms();
        if (!err || lh_now_boot_ms() - gained_boot_ms > PATIENCE_MS)
            return err;
        LH_TRY(bear(transfer, err));
        // Each opening is audited, so the wait is spent on a query that is not.
        LH_TRY(await_ready(transfer, &(Lh__Dump *){NULL}));
    }
    return NULL;
}

static void show_unpacked(void *meter, int64_t done_bytes)
{
    meter_show(meter, done_bytes, lh_now_boot_ms());
}

static struct lh_error *unpack(struct transfer *transfer, const Lh__Dump *dump)
{
    meter_begin(&transfer->meter, "Unpacking", 0, dump->core_bytes, lh_now_boot_ms());
    struct unpacking job = {transfer->partial, transfer->core.fd, dump->compressed_bytes,
                            dump->core_bytes,  show_unpacked,     &transfer->meter};
    return dump_unpack(&job);
}

static struct lh_error *bring(struct transfer *transfer, const Lh__Dump *dump)
{
    if (transfer->have_bytes > dump->compressed_bytes)
        LH_TRY(start_over(transfer));
    LH_TRY(transfer_check_room(transfer,
                               dump->core_bytes + dump->compressed_bytes - transfer->have_bytes));
    if (transfer->have_bytes)
        screen_say(interject(transfer), "Resuming after %s of %s.",
                   lh_format_size(transfer->have_bytes).text,
                   lh_format_size(dump->compressed_bytes).text);
    for (bool is_retry = false;; is_retry = true) {
        LH_TRY(download(transfer, dump));
        struct lh_error *err = unpack(transfer, dump);
        if (!err || err->code != LH_MALFORMED)
            return err ? lh_error_wrap(err, "%s", transfer->core.path)
                       : new_file_publish(&transfer->core);
        lh_error_free(start_over(transfer));
        if (is_retry)
            return lh_error_wrap(err, "the node's copy is damaged");
        screen_say(interject(transfer), "What was downloaded is damaged (%s); fetching it again.",
                   err->message);
        lh_error_free(err);
        note_answer(transfer);
    }
}

/// The core is safe by now, so a failure only earns a note.
static struct lh_error *remove_copy(struct transfer *transfer, Lh__SavedDump *saved)
{
    struct lh_arena *arena = &transfer->call->arena;
    Lh__DumpRemoveQuery query = LH__DUMP_REMOVE_QUERY__INIT;
    query.id = transfer->id;
    Lh__Answer *answer;
    struct lh_error *err =
        lh_client_ask(transfer->client, arena, LH_QUERY(DUMP_REMOVE, dump_remove, &query), &answer);
    saved->kept = err && err->code != LH_NOT_FOUND;
    bool is_said = !saved->kept || LH_PB_SAY(arena, saved, notes,
                                             "The node's copy was not removed: %s.", err->message);
    lh_error_free(err);
    return is_said ? NULL : lh_error_no_memory();
}

/// Takes `err`.
static struct lh_error *advise(struct transfer *transfer, struct lh_error *err)
{
    if (!err || !transfer->heard_boot_ms || err->code == LH_MALFORMED || err->code == LH_DENIED)
        return err;
    if (err->code == LH_NOT_FOUND) {
        transfer->have_bytes = 0;
        return err;
    }
    struct lh_error *advised = lh_error_new(err->code, "%s; the dump waits on its node for '%s'",
                                            err->message, transfer->resumption);
    lh_error_free(err);
    return advised;
}

struct lh_error *transfer_finish(struct transfer *transfer, bool keeps, Lh__SavedDump *saved)
{
    LH_TRY(advise(transfer, await_ready(transfer, &saved->dump)));
    const Lh__Dump *dump = saved->dump;
    if (dump->state != LH__DUMP__STATE__READY)
        return lh_error_new(LH_FAILED, "%s has no dump of process %" PRId64 ": %s", dump->node,
                            dump->pid, dump->failure ? dump->failure : "it failed");
    LH_TRY(advise(transfer, bring(transfer, dump)));
    farewell_clear();
    meter_clear(&transfer->meter);
    transfer->have_bytes = 0;
    saved->file = (char *)transfer->core.path;
    saved->fetched_bytes = transfer->fetched_bytes;
    saved->kept = true;
    return keeps ? NULL : remove_copy(transfer, saved);
}
