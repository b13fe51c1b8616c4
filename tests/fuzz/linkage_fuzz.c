// The loader's tables in a process that is to be attached to. A sparse file stands for its memory.
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/control/inject/linkage.h"
#include "base/file.h"
#include "base/reader.h"
#include "tests/fuzz/fuzz.h"

/// Short addresses, which are likely to fall within the input.
static struct linkage made_up_linkage(struct lh_reader *in)
{
    struct linkage linkage = {0};
    struct library *library = &linkage.loader;
    uint64_t *fields[] = {&library->symbols,
                          &library->names,
                          &library->gnu_hash,
                          &library->old_hash,
                          &library->unwind_index,
                          &library->call_relocations,
                          &library->call_relocation_bytes,
                          &linkage.loader_state,
                          &linkage.loader_data.start,
                          &linkage.loader_data.end};
    for (size_t i = 0; i < LH_COUNT(fields); i++)
        *fields[i] = lh_read_u8(in);
    return linkage;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct lh_bytes bytes = {data, size};
    LH_AUTO(memory_close) struct memory memory = {getpid(), memfd_create("memory", MFD_CLOEXEC)};
    // The search for the loader begins where this process has its own.
    if (lh_write_at(memory.fd, 0, bytes) || lh_write_at(memory.fd, getauxval(AT_BASE), bytes))
        abort();
    struct lh_reader in = lh_reader_of(bytes);
    struct linkage linkage = made_up_linkage(&in);
    library_symbol(&memory, &linkage.loader, "malloc");
    library_has_chosen_code_at(&memory, &linkage.loader, lh_read_u8(&in));
    linkage_loader_is_busy(&memory, &linkage);
    LH_AUTO(lh_arena_deinit) struct lh_arena arena = {0};
    if (lh_succeeded(linkage_read(&arena, &memory, &linkage)) && !linkage.libc)
        abort();
    return 0;
}
