#include "agent/collect/service/service.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

#include "agent/collect/proc/environment.h"
#include "agent/collect/proc/reach.h"
#include "agent/collect/service/application.h"
#include "base/file.h"
#include "base/text.h"

enum { MOST_WORDS = 256, MOST_COMMAND_LINE_BYTES = 32 * LH_KIB, MOST_LINE_BYTES = 256 };

/// These run other people's programs, or have a name that was made up.
static const char *const launchers[] = {
    // clang-format off
    "ssh", "sshd", "getty", "*-getty", "cron", "crond", "cronie", "anacron", "atd", "rc-local",
    "cloud-final", "supervisor", "supervisord", "runit", "pm2-*", "docker", "containerd", "crio",
    "kubelet", "lxc", "systemd-nspawn", "dbus", "dbus-*", "gnome-terminal-server", "tmux",
    "app-org.*", "app-gnome-*", "run-u[0-9]*", "run-p[0-9]*", "run-r????????????????*",
    // clang-format on
};

/// A template's instances are one service, as `enable` also has it.
static char *name_of_unit(struct lh_arena *arena, const char *unit)
{
    size_t len = LH_MIN(strcspn(unit, "@"), (size_t)LONGEST_SERVICE_BYTES);
    char *name = lh_text_clean_copy(arena, unit, len); // the cut may split a character
    if (!name)
        return NULL;
    if (lh_text_ends_with(name, ".service"))
        name[len - strlen(".service")] = '\0';
    for (size_t i = 0; i < LH_COUNT(launchers); i++)
        if (fnmatch(launchers[i], name, 0) == 0)
            return NULL;
    return *name ? name : NULL;
}

/// What a process shares with the agent was only the way to start them both.
const char *service_choose(struct lh_arena *arena, const struct service_clues *clues)
{
    const struct control_group *group = &clues->group, *own = &clues->agents_group;
    const char *name = NULL;
    if (group->container && !lh_text_equal(group->container, own->container))
        name = container_name(arena, group, &clues->container);
    else if (group->unit && !lh_text_equal(group->unit, own->unit))
        name = name_of_unit(arena, group->unit);
    if (!name)
        name = application_of_words(arena, clues->words, clues->word_count, clues->folder);
    return name ? name : *clues->command ? clues->command : "unnamed";
}

/// Closes `fd`. Gives the length of `*text`, which is followed by a NUL.
static size_t read_start(struct lh_arena *arena, int fd, size_t most_bytes, const char **text)
{
    char *room = fd < 0 ? NULL : LH_NEW_UNSET(arena, char, most_bytes + 1);
    ssize_t len = room ? read(fd, room, most_bytes) : 0;
    lh_close(&fd);
    *text = len > 0 ? room : "";
    if (len > 0)
        room[len] = '\0';
    return (size_t)LH_MAX(len, 0);
}

static const char *first_line(struct lh_arena *arena, pid_t pid, const char *path)
{
    LH_AUTO(lh_close) int pin = reach_pin(pid, path);
    const char *text;
    read_start(arena, pin < 0 ? -1 : reach_open(pin), MOST_LINE_BYTES, &text);
    const char *line = lh_arena_copy(arena, text, strcspn(text, "\n"));
    return line ? line : "";
}

static const char *choose_from_proc(struct lh_arena *arena, pid_t pid, const char *command)
{
    const char *words[MOST_WORDS], *line;
    char folder[PATH_MAX] = "", machine[HOST_NAME_MAX + 1] = "";
    struct service_clues clues = {.group = control_group_read(arena, pid),
                                  .words = words,
                                  .folder = folder,
                                  .command = command};
    if (clues.group.unit || clues.group.container)
        clues.agents_group = control_group_read(arena, getpid());
    if (clues.group.container) {
        gethostname(machine, sizeof machine - 1);
        clues.container = (struct container_files){
            .mounts = (const char *)environment_read_file(arena, pid, "mountinfo").data,
            .hostname = first_line(arena, pid, "/etc/hostname"),
            .hosts = first_line(arena, pid, "/etc/hosts"),
            .machine_names = {machine, first_line(arena, 1, "/etc/hostname")}};
    }
    size_t len = read_start(arena, open(proc_path(pid, "cmdline").text, O_RDONLY | O_CLOEXEC),
                            MOST_COMMAND_LINE_BYTES, &line);
    for (size_t at = 0; at < len && clues.word_count < MOST_WORDS; at += strlen(line + at) + 1)
        words[clues.word_count++] = line + at;
    if (readlink(proc_path(pid, "cwd").text, folder, sizeof folder - 1) < 0)
        *folder = '\0';
    return service_choose(arena, &clues);
}

const char *service_of_process(struct lh_arena *arena, pid_t pid, const char *command)
{
    LH_AUTO(lh_arena_deinit) struct lh_arena scratch = {0};
    const char *name = lh_arena_strdup(arena, choose_from_proc(&scratch, pid, command));
    return name ? name : "unnamed";
}
