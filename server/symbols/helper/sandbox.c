#include "server/symbols/helper/sandbox.h"

#include <sys/syscall.h>

#include "base/confine/confine.h"

enum { CPU_SECONDS = 60, MEMORY_GIB = 4 };

static struct lh_error *confine(uint64_t mapped_bytes)
{
    static const int calls[] = {SYS_fcntl, SYS_fstat, SYS_newfstatat, SYS_pread64};
    LH_TRY(lh_lower_limit(RLIMIT_FSIZE, 0));
    LH_TRY(lh_lower_limit(RLIMIT_NOFILE, 0));
    return lh_confine(CPU_SECONDS, MEMORY_GIB * LH_GIB + mapped_bytes, calls, LH_COUNT(calls));
}

struct lh_error *sandbox_enter(uint64_t mapped_bytes)
{
    return lh_error_wrap(confine(mapped_bytes), "the symbolizer");
}
