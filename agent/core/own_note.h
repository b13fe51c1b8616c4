// The note that leakhound adds to the cores that it writes. It is little-endian, with no padding:
//
//     struct own_note_header
//     struct own_note_thread, `thread_count` times
//     uint64_t, `kernel_word_count` times: the data of the process's epoll sets
//
// A later version may only lengthen the header, which `header_bytes` then says. Any other change
// needs a new type.
#pragma once

#include <stdint.h>

#define OWN_NOTE_NAME "LEAKHOUND"

enum {
    OWN_NOTE_TYPE = 0x4c480001, // unlike the kernel's, since some readers ignore a note's name
    OWN_NOTE_VERSION = 1,
};

struct own_note_header {
    uint32_t version;
    uint32_t header_bytes;
    int64_t time_unix_ms, time_boot_ms; // when the process was stopped
    uint64_t missing_bytes;             // in use, but withheld or unreadable
    uint32_t thread_count;
    uint32_t kernel_word_count;
};

struct own_note_thread {
    int64_t id;    // as in its NT_PRSTATUS
    char name[16]; // padded with zeros
};

_Static_assert(sizeof(struct own_note_header) == 40, "the header has no padding");
_Static_assert(sizeof(struct own_note_thread) == 24, "a thread has no padding");
