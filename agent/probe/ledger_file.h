// The memfd behind the ledger: making it, growing it, and handing it to the agent.
// Needs the lock. The host may close or reuse the descriptor at any time, so each use checks it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ledger_file {
    int fd;
    uint64_t device, inode; // the inode is 0 once the descriptor is given up
    uint8_t *bytes;         // its mapping, which moves as it grows; NULL for no file
    size_t size;
};

bool ledger_file_create(struct ledger_file *file, size_t size);

/// Whether the descriptor is still this file.
bool ledger_file_is_open(const struct ledger_file *file);

/// Every byte is backed by memory, so no store can raise SIGBUS. Failure changes nothing.
bool ledger_file_grow(struct ledger_file *file, size_t size);

/// Never blocks. False if no agent is there.
bool ledger_file_offer(const struct ledger_file *file, uint64_t addressee);

/// Closes the descriptor and keeps the mapping.
void ledger_file_close(struct ledger_file *file);
void ledger_file_destroy(struct ledger_file *file);
