#include "agent/control/inject/threads.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/collect/proc/procfs.h"
#include "base/file.h"

/// "" if it is absent. The kernel escapes newlines in the name, which is the first line.
static const char *field(const char *status, const char *label)
{
    const char *at = strstr(status, label);
    return at ? at + strlen(label) : "";
}

static bool read_text(struct lh_arena *arena, pid_t tid, const char *name, const char **text)
{
    struct lh_bytes bytes = {0};
    bool is_read = lh_succeeded(lh_file_read(arena, proc_path(tid, name).text, LH_MIB, &bytes));
    *text = (const char *)bytes.data;
    return is_read;
}

static pid_t read_inner_tid(const char *status, pid_t tid)
{
    char *rest = (char *)field(status, "\nNSpid:");
    while (*rest == '\t')
        tid = (pid_t)strtol(rest + 1, &rest, 10);
    return tid;
}

bool thread_read(pid_t tid, struct thread *thread)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const char *status;
    if (!read_text(&scratch, tid, "status", &status))
        return false;
    const char *features = field(status, "\nx86_Thread_features:\t");
    *thread = (struct thread){.tid = tid,
                              .process = (pid_t)strtol(field(status, "\nTgid:\t"), NULL, 10),
                              .tracer = (pid_t)strtol(field(status, "\nTracerPid:\t"), NULL, 10),
                              .inner_tid = read_inner_tid(status, tid),
                              .state = *field(status, "\nState:\t"),
                              .seccomp_mode = (int)strtol(field(status, "\nSeccomp:\t"), NULL, 10),
                              .uid = (uid_t)strtoul(field(status, "\nUid:\t"), NULL, 10),
                              .is_of_kernel = *field(status, "\nKthread:\t") == '1',
                              .has_shadow_stack = strncmp(features, "shstk", strlen("shstk")) == 0};
    const char *name = field(status, "Name:\t");
    snprintf(thread->name, sizeof thread->name, "%.*s", (int)strcspn(name, "\n"), name);
    return thread->state && !strchr("ZX", thread->state);
}

struct lh_error *threads_ended(void)
{
    return lh_error_new(LH_NOT_FOUND, "it has ended, or started another program");
}

struct lh_error *threads_list(struct lh_arena *arena, pid_t pid, thread_list *threads)
{
    *threads = (thread_list){0};
    DIR *folder = opendir(proc_path(pid, "task").text);
    if (!folder)
        return lh_error_new(LH_NOT_FOUND, "there is no such process");
    bool has_memory = true;
    for (struct dirent *entry; has_memory && (entry = readdir(folder));) {
        struct thread thread;
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && thread_read(tid, &thread))
            has_memory = LH_PUSH(arena, threads, thread);
    }
    closedir(folder);
    LH_TRY_ALLOC(has_memory);
    return threads->count ? NULL : threads_ended();
}

struct system_call thread_sleeping_call(pid_t tid)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const char *text;
    if (!read_text(&scratch, tid, "syscall", &text) || *text < '0' || *text > '9')
        return (struct system_call){.number = -1};
    char *rest;
    struct system_call call = {.number = strtol(text, &rest, 10)};
    for (size_t i = 0; i < LH_COUNT(call.arguments); i++)
        call.arguments[i] = strtoull(rest, &rest, 16);
    return call;
}
