// A subject program with the probe loaded, seen as an agent sees it: through the ledgers that it
// offers, read by the real reader.
#pragma once

#include "agent/collect/ledger_reader.h"
#include "tests/support/child.h"
#include "tests/support/emulator.h"

#define EXACT "LEAKHOUND_SAMPLE_BYTES=1"

struct watched {
    struct child child;
    int listener;
    int ledger_fd; // that of `ledger`, which owns it
    uint64_t addressee;
    size_t step_count;
    struct ledger_reader *ledger; // the latest that was taken
};

/// Starts a program, which need not be a subject, and takes its first ledger. A setting of
/// LD_PRELOAD is loaded after the probe.
struct watched watch_command(const char *const *argv, struct child_options options);

/// Likewise, but takes no ledger.
struct watched watch_start(const char *const *argv, struct child_options options);

/// Starts a program without the probe, and listens for one that is attached with `addressee`.
struct watched watch_unprobed(const char *const *argv, struct child_options options);

/// As watch_command, for a subject of this folder. `environment` may be NULL.
struct watched watch(const char *subject, const char *const *environment);

/// Waits for the next offer. Earlier readers stay valid.
struct ledger_reader *take_ledger(struct watched *watched);
bool has_offer(const struct watched *watched);

/// Whether the latest ledger has ever held a sample, even if all have been freed since.
bool has_recorded(const struct watched *watched);

/// Has the subject run a step, such as "keep 10 96", and waits until it has.
void step(struct watched *watched, const char *line);

/// Ends the subject's input, after which it must exit with 0 and no complaint.
void finish(struct watched *watched);

struct lh_snapshot snapshot_of(struct ledger_reader *ledger);
struct ledger_status status_of(struct ledger_reader *ledger);
struct lh_raw_stack stack_of(struct ledger_reader *ledger, const struct lh_row *row);

/// From the module's symbol table; "" if it names none.
const char *function_at(struct lh_address address);

struct totals {
    int64_t bytes, count, samples, freed_samples, inherited_bytes;
    size_t row_count;
    const struct lh_row *row; // one of them
};

/// Of the rows whose innermost frame is in `function`, or that have it anywhere.
struct totals allocated_in(struct ledger_reader *ledger, const char *function);
struct totals allocated_under(struct ledger_reader *ledger, const char *function);

#define assert_holds(ledger, function, block_count, block_bytes)                                   \
    do {                                                                                           \
        struct totals held_ = allocated_in(ledger, function);                                      \
        assert_int_equal(held_.count, block_count);                                                \
        assert_int_equal(held_.bytes, (int64_t)(block_count) * (block_bytes));                     \
    } while (0)

/// Within five standard deviations of sampling at this mean.
void assert_estimates(int64_t estimate, int64_t true_bytes, int64_t sample_bytes);
