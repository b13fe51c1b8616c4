#include "agent/core/core_ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "base/text.h"

struct search {
    const struct core_region *latest; // whose header is whole
    bool lists_files, maps_ledger, is_cut, is_left_out;
};

static void consider(const struct core *core, const struct core_region *region,
                     struct search *search, struct core_ledger *ledger)
{
    struct ledger_header header;
    search->maps_ledger = true;
    search->is_cut |= region->is_cut;
    search->is_left_out |= !core_copy(core, region->start, &header, sizeof header);
    if (!header.magic || (search->latest && header.generation <= ledger->header.generation))
        return;
    search->latest = region;
    ledger->header = header;
}

static struct search search_regions(const struct core *core, struct core_ledger *ledger)
{
    struct search search = {0};
    for (size_t i = 0; i < core->region_count; i++) {
        const struct core_region *region = &core->regions[i];
        if (!region->path)
            continue;
        search.lists_files = true;
        ledger->has_probe |= lh_text_ends_with(region->path, RENDEZVOUS_PROBE_NAME);
        // The probe also has a view of the header alone.
        if (strcmp(region->path, RENDEZVOUS_LEDGER_PATH) == 0 && !region->file_offset &&
            region->end - region->start >= LEDGER_RECORDS_OFFSET)
            consider(core, region, &search, ledger);
    }
    ledger->has_probe |= search.maps_ledger;
    return search;
}

static const char *explain_absence(const struct search *search, bool has_probe)
{
    if (!search->lists_files)
        return "the core does not list the process's mapped files";
    if (!has_probe)
        return "the process did not have the probe";
    if (!search->maps_ledger)
        return "the probe was loaded, but had made no ledger";
    if (search->is_cut)
        return "the core is cut short before the end of the probe's ledger";
    if (search->latest)
        return NULL;
    return search->is_left_out ? "the core leaves out shared memory, where the probe's ledger is"
                               : "the probe had not finished making its ledger";
}

/// Pids cannot always tell: the probe knows the one in its own namespace.
static bool is_of_parent(const struct core *core, const struct ledger_header *header)
{
    uint8_t is_claimed = 0;
    bool is_known = core_copy(core, header->claimed_address, &is_claimed, 1) ||
                    (!core->missing_bytes && core_region_at(core, header->claimed_address));
    return is_known ? !is_claimed : header->pid != core->pid;
}

static struct lh_error *write_at(int fd, const uint8_t *data, size_t len, uint64_t offset)
{
    int errnum = lh_write_at(fd, offset, (struct lh_bytes){data, len});
    return errnum ? lh_error_errno(errnum, "cannot copy the ledger") : NULL;
}

/// Pages that the core lacks were never written, and stay holes.
static struct lh_error *copy_region(const struct core *core, const struct core_region *region,
                                    int fd)
{
    LH_TRY(write_at(fd, &(uint8_t){0}, 1, region->end - region->start - 1));
    for (const struct core_piece *piece = core_piece_from(core, region->start);
         piece < core->pieces + core->piece_count && piece->start < region->end; piece++) {
        uint64_t from = LH_MAX(piece->start, region->start), to = LH_MIN(piece->end, region->end);
        LH_TRY(write_at(fd, piece->data + (from - piece->start), to - from, from - region->start));
    }
    return NULL;
}

static struct lh_error *map_copy(int fd, size_t len, struct lh_bytes *bytes)
{
    const uint8_t *data = mmap(NULL, len, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return lh_error_errno(errno, "cannot map the ledger");
    *bytes = (struct lh_bytes){data, len};
    return NULL;
}

static struct lh_error *open_region(const struct core *core, const struct core_region *region,
                                    ledger_identify_fn *identify, void *context,
                                    struct core_ledger *ledger)
{
    size_t len = region->end - region->start;
    if (len > LEDGER_MAX_BYTES)
        return lh_error_new(LH_MALFORMED, "the ledger is larger than any probe's");
    // Under its own name, an agent on this machine would take it for this process's ledger.
    int fd = memfd_create("leakhound-copy", MFD_CLOEXEC);
    if (fd < 0)
        return lh_error_errno(errno, "cannot copy the ledger");
    struct lh_error *err = copy_region(core, region, fd);
    if (err || (err = map_copy(fd, len, &ledger->bytes))) {
        close(fd);
        return err;
    }
    return ledger_reader_create(fd, identify, context, &ledger->reader);
}

struct lh_error *core_ledger_open(struct lh_arena *arena, const struct core *core,
                                  ledger_identify_fn *identify, void *context,
                                  struct core_ledger *ledger)
{
    *ledger = (struct core_ledger){0};
    struct search search = search_regions(core, ledger);
    ledger->absence = explain_absence(&search, ledger->has_probe);
    ledger->is_left_out = search.is_left_out && !search.is_cut;
    if (ledger->absence)
        return NULL;
    struct lh_error *err = open_region(core, search.latest, identify, context, ledger);
    if (!err && !is_of_parent(core, &ledger->header))
        return NULL;
    core_ledger_close(ledger);
    if (err)
        return err;
    LH_TRY_ALLOC(ledger->absence = lh_arena_printf(
                     arena,
                     "the process had taken no sample since it was forked, so the ledger that it "
                     "maps is still that of process %" PRId64,
                     ledger->header.pid));
    return NULL;
}

void core_ledger_close(struct core_ledger *ledger)
{
    ledger_reader_destroy(ledger->reader);
    if (ledger->bytes.data)
        munmap((void *)ledger->bytes.data, ledger->bytes.len);
    ledger->reader = NULL;
    ledger->bytes = (struct lh_bytes){0};
}
