// The probe's side of an offer, for tests that offer what no probe would.
#pragma once

#include <stdint.h>

/// Connects to the socket of this user's agent.
int offering_connect(uint64_t addressee);

/// Sends a copy of `fd`.
void offering_send(int connection, int fd);

/// A memfd with a ledger's name that is full of `byte`.
int offering_junk_ledger(uint8_t byte);
