#include "server/analysis/triage/windows.h"

static bool advise_umdh(struct lh_arena *arena, Lh__ProcessTriage *told)
{
    const char *program = told->service ? told->service : "PROGRAM";
    return LH_PB_SAY(arena, told, evidence,
                     "For the stacks: run 'gflags /i %.*s.exe +ust', restart it, take snapshots "
                     "with 'umdh -p:PID -f:FILE' as it grows, and give them to 'leakhound leaks'.",
                     (int)strcspn(program, "#"), program);
}

struct lh_error *windows_advise(struct lh_arena *arena, Lh__ProcessTriage *told)
{
    static const struct {
        cause_t cause;
        const char *words;
    } advice[] = {
        {CAUSE(MANAGED), "For the types: save '!dumpheap -stat' from two dumps, some time apart, "
                         "and give both to 'leakhound diff'."},
        {CAUSE(FILES), "Handles are piling up. 'handle -s -p PID' from Sysinternals counts them by "
                       "type, and WinDbg's '!htrace' shows who opens them."},
        {CAUSE(THREADS), "In a dump, WinDbg's '!uniqstack' shows what the threads wait for."},
        {CAUSE(KERNEL), "The kernel holds ever more pool memory on its behalf. 'poolmon -b' shows "
                        "the tag that grows."},
    };
    if (told->cause == CAUSE(HEAP) || told->cause == CAUSE(UNEXPLAINED))
        LH_TRY_ALLOC(advise_umdh(arena, told));
    for (size_t i = 0; i < LH_COUNT(advice); i++)
        if (advice[i].cause == told->cause)
            LH_TRY_ALLOC(LH_PB_SAY(arena, told, evidence, "%s", advice[i].words));
    return NULL;
}
