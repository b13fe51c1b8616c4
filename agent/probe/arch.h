// All that the probe knows about the processor, but for stubs.h. A port adds a header here.
//
// Besides the functions below, each defines:
//
//   ARCH_DWARF_*            numbers of registers; the pc's is the last
//   ARCH_HAS_LINK_REGISTER  a call leaves its return address in a register, and the callee saves it
//                           anywhere in its frame, or not at all
//   ARCH_GENERATED_SHIFT    the ledger header's `generated_shift`
//   ARCH_CHEAPEST_LOAD      the memory order of an atomic load that needs none
//   arch_register_set       has a bit for each register
//   ARCH_CALLER()           the frame of the caller of the function that this is written in, which
//                           must not be inlined
//   ARCH_ADDRESS_BITS(address, first, count)
//                           `count` bits from bit `first` up; constants whose sum is at least 34
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "base/bytes.h"
#include "base/macros.h"

/// What unwinding needs of a frame: the registers just after the call in it returns.
struct frame {
    uintptr_t pc, sp, fp;
};

#if defined(__x86_64__)
#include "agent/probe/arch_x86_64.h"
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include "agent/probe/arch_arm64.h"
#else
#error "the probe has not been ported to this architecture"
#endif

// NOLINTBEGIN(readability-redundant-declaration): these hold every port to one contract

/// Stores, by DWARF number, the registers that calls preserve and the address of an instruction at
/// which they had those values.
static inline arch_register_set arch_read_registers(uintptr_t *values);

/// A register that tables may name, and that is the same in every frame; 0 for any other.
static inline uint64_t arch_constant_register(uint64_t number);

/// A saved return address, less any signature.
static inline uintptr_t arch_return_address(uintptr_t saved);

/// An address of data, less the bits that the kernel ignores.
static inline uintptr_t arch_untagged(uintptr_t address);

/// What the loader adds to PROT_READ for the code of a file with these GNU properties.
static inline int arch_code_protection(struct lh_bytes properties);

/// Whether the ARCH_LONGEST_CALL_BYTES before `end` could end with a call.
static inline bool arch_follows_call(const uint8_t *end);

/// Subtracts `bytes`, and tells whether that used the countdown up.
static inline bool arch_count_down(uint64_t *countdown, uint64_t bytes);

/// Gives minus the error number on failure.
static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f);

// NOLINTEND(readability-redundant-declaration)
