// leakhound-symbolize: reads ELF files on behalf of the server, which does not dare to.
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "server/symbols/helper/resolve.h"
#include "server/symbols/helper/sandbox.h"

static uint64_t size_of_file(int fd)
{
    struct stat status;
    return fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
}

static struct lh_error *answer(struct lh_arena *arena, Lh__SymbolizeReply *reply)
{
    size_t len = size_of_file(HELPER_REQUEST_FD);
    uint8_t *bytes = LH_NEW(arena, uint8_t, len);
    LH_TRY_ALLOC(bytes);
    LH_TRY(lh_read_at(HELPER_REQUEST_FD, 0, bytes, len));
    Lh__SymbolizeRequest *request;
    LH_TRY(lh_pb_unpack(arena, &lh__symbolize_request__descriptor, (struct lh_bytes){bytes, len},
                        &request));
    struct symbol_files files = {
        .binary = request->has_binary ? HELPER_BINARY_FD : -1,
        .debug = request->has_debug ? HELPER_DEBUG_FD : -1,
        .shared_debug = request->has_shared_debug ? HELPER_SHARED_DEBUG_FD : -1,
    };
    LH_TRY(sandbox_enter(size_of_file(files.binary) + size_of_file(files.debug) +
                         size_of_file(files.shared_debug)));
    return resolve(arena, files, request, reply);
}

int main(int argc, LH_UNUSED char **argv)
{
    if (argc > 1 || !size_of_file(HELPER_REQUEST_FD)) {
        fputs("leakhound-symbolize is started by leakhound, and has no use of its own\n", stderr);
        return 2;
    }
    struct lh_arena arena = {0};
    Lh__SymbolizeReply reply = LH__SYMBOLIZE_REPLY__INIT;
    Lh__Failure failure;
    struct lh_error *err = answer(&arena, &reply);
    // Like a crash, running out of memory calls for a second try without the debug information.
    if (err && err->code == LH_NO_MEMORY)
        _exit(1);
    if (err) {
        failure = lh_failure_of_error(err);
        reply = (Lh__SymbolizeReply)LH__SYMBOLIZE_REPLY__INIT;
        reply.failure = &failure;
    }
    struct lh_bytes bytes;
    // No exit handlers: they may need what the sandbox has taken away.
    _exit(lh_pb_pack(&arena, &reply.base, &bytes) || lh_write_all(HELPER_REPLY_FD, bytes));
}
