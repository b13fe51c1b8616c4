// Writes the ledger. Needs the lock unless it says otherwise.
//
// Nothing but the control page is ever read back, so whatever is done to the file cannot hurt the
// host. While there is no ledger, writes succeed and do nothing: the next one starts from the rows.
#pragma once

#include "agent/probe/rows.h"

/// False if there is no memory; nothing else may then be called.
bool mirror_start(void);

/// Makes this process a new instance, observed from now on, and lets go of its parent's ledger.
void mirror_begin_process(void);

/// False in a child until mirror_begin_process, and so always in that of a vfork, which shares this
/// memory but has descriptors of its own. Needs no lock.
bool mirror_is_own_process(void);

/// For a child that may never sample: a scan of /proc must not find its parent's ledger there.
void mirror_close_descriptor(void);

/// Rises with each mirror_begin_process.
uint32_t mirror_lineage(void);
int64_t mirror_observed_since_boot_ms(void);

/// Whether there is no ledger, or only one whose descriptor the host has closed.
bool mirror_needs_ledger(void);

/// Whether it has missed a write because it could not grow without its descriptor.
bool mirror_is_behind(void);

/// Makes a ledger, has `fill` write its rows, and offers it. The earlier one stays if this fails.
/// `fill` must clear the `ledger_offset` of every row, before it writes that row.
bool mirror_publish(void (*fill)(void));

/// All of a row, or only its totals. False if the ledger has no room for it.
bool mirror_write_row(struct row *row);
bool mirror_write_totals(struct row *row);

void mirror_write_order(uint32_t sample_bytes, int64_t deadline_boot_ms,
                        uint32_t fallback_sample_bytes);

/// True once for each whole order that the agent writes. Its values are not checked.
bool mirror_read_order(struct ledger_control *order);

/// These two need no lock.
void mirror_count_lost(uint64_t samples);
void mirror_mark_exit(void);
