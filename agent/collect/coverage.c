#include "agent/collect/coverage.h"

#include "agent/collect/reach.h"
#include "base/file.h"
#include "proto/executable.h"

static struct lh_executable examine(pid_t pid, const char *path)
{
    LH_AUTO(lh_close) int pin = reach_pin(pid, path);
    LH_AUTO(lh_close) int fd = reach_open(pin);
    return lh_executable_examine(fd);
}

static struct lh_executable examine_program(pid_t pid)
{
    return examine(0, proc_path(pid, "exe").text);
}

const char *coverage_obstacle(pid_t pid)
{
    struct lh_executable program = examine_program(pid);
    return lh_executable_obstacle(&program);
}

const char *coverage_why_no_ledger(const struct proc_stat *stat)
{
    if (stat->is_fork)
        return "it has taken no sample since it was forked, and is seen from its first";
    return "its probe has no ledger: the process closed it, or a limit on files or a seccomp "
           "filter prevents one";
}
