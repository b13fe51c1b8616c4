#include "agent/spool/record.h"

#include <endian.h>

#include "base/hash.h"

static const uint8_t mark[4] = {0x89, 'L', 'H', 'S'};

struct header {
    uint8_t mark[sizeof mark];
    uint32_t version, body_bytes, snapshot_count;
    uint64_t sequence, body_checksum, checksum;
};

_Static_assert(sizeof(struct header) == SPOOL_HEADER_BYTES, "the header has no padding");

static uint64_t checksum_of(const struct header *header)
{
    return lh_hash_bytes(
        0, (struct lh_bytes){(const uint8_t *)header, offsetof(struct header, checksum)});
}

void spool_record_header(const struct spool_record *record, uint32_t version,
                         uint8_t header[SPOOL_HEADER_BYTES])
{
    struct header made = {.version = htole32(version),
                          .body_bytes = htole32((uint32_t)record->body.len),
                          .snapshot_count = htole32(record->snapshot_count),
                          .sequence = htole64(record->sequence),
                          .body_checksum = htole64(lh_hash_bytes(0, record->body))};
    memcpy(made.mark, mark, sizeof mark);
    made.checksum = htole64(checksum_of(&made));
    memcpy(header, &made, sizeof made);
}

static bool read_record(struct spool_scan *scan, struct lh_reader *in, struct spool_record *record)
{
    struct header header;
    lh_read_into(in, &header, sizeof header);
    if (in->failed || le64toh(header.checksum) != checksum_of(&header))
        return false;
    if (le32toh(header.version) > SPOOL_VERSION)
        scan->later_version = le32toh(header.version);
    if (le32toh(header.version) != SPOOL_VERSION)
        return false;
    *record = (struct spool_record){le64toh(header.sequence), le32toh(header.snapshot_count),
                                    lh_read_bytes(in, le32toh(header.body_bytes))};
    return !in->failed && le64toh(header.body_checksum) == lh_hash_bytes(0, record->body);
}

bool spool_scan_next(struct spool_scan *scan, struct spool_record *record)
{
    struct lh_bytes bytes = scan->bytes;
    for (size_t at = scan->offset; at < bytes.len; at++) {
        const uint8_t *found = memmem(bytes.data + at, bytes.len - at, mark, sizeof mark);
        if (!found)
            break;
        at = (size_t)(found - bytes.data);
        struct lh_reader in = {.bytes = bytes, .offset = at};
        if (read_record(scan, &in, record)) {
            scan->damaged_bytes += at - scan->offset;
            scan->offset = in.offset;
            return true;
        }
    }
    scan->damaged_bytes += bytes.len - scan->offset;
    scan->offset = bytes.len;
    return false;
}
