#include "agent/probe/settings.h"

#include <limits.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "agent/probe/preload_list.h"
#include "agent/probe/rendezvous.h"
#include "agent/probe/system.h"

enum { DEFAULT_SAMPLE_BYTES = 512 << 10 };

struct settings settings;

/// "" if it is unset. Not getenv, which shells replace with one that needs their own set-up.
static const char *variable(const char *name)
{
    if (!environ || system_auxiliary(AT_SECURE))
        return "";
    size_t len = strlen(name);
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, name, len) == 0 && (*entry)[len] == '=')
            return *entry + len + 1;
    return "";
}

/// A whole number with an optional K, M or G, and then "iB" or "B". Anything else is the default.
static uint32_t parse_sample_bytes(const char *text)
{
    static const char units[] = "KkMmGg";
    if (*text < '0' || *text > '9')
        return DEFAULT_SAMPLE_BYTES;
    uint64_t bytes = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        bytes = LH_MIN(bytes * 10 + (uint64_t)(*text - '0'), LEDGER_MAX_SAMPLE_BYTES);
    const char *unit = *text ? strchr(units, *text) : NULL;
    if (unit) {
        bytes <<= 10 * (1 + (unit - units) / 2);
        text += 1 + (text[1] == 'i');
    }
    if (text[*text == 'B'])
        return DEFAULT_SAMPLE_BYTES;
    return (uint32_t)LH_MIN(bytes, LEDGER_MAX_SAMPLE_BYTES);
}

/// Unix seconds, since the end must hold across reboots. Anything else is no end.
static void read_until(const char *text)
{
    enum { MOST_DIGITS = 12 };
    int64_t until_s = 0;
    size_t len = 0;
    for (; len < MOST_DIGITS && text[len] >= '0' && text[len] <= '9'; len++)
        until_s = until_s * 10 + (text[len] - '0');
    if (!len || text[len])
        return;
    int64_t left_ms = until_s * 1000 - system_now_ms(CLOCK_REALTIME);
    if (left_ms > 0)
        settings.deadline_boot_ms = system_now_ms(CLOCK_BOOTTIME) + left_ms;
    else
        settings.sample_bytes = 0;
}

static uint64_t read_addressee(void)
{
    const char *agent = variable("LEAKHOUND_AGENT"), *home = variable("LEAKHOUND_HOME");
    if (*agent)
        return rendezvous_addressee(0, agent);
    settings.addressed_by_home = *home;
    uint64_t hash = 0;
    if (*home && *home != '/') {
        char folder[PATH_MAX] = "";
        SYSTEM_CALL(getcwd, folder, sizeof folder);
        hash = rendezvous_addressee(hash, folder);
    }
    return rendezvous_addressee(hash, home);
}

static const char *command_name(void)
{
    const char *path = (const char *)system_auxiliary(AT_EXECFN);
    if (!path)
        return "";
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void copy_name(char *name, size_t size, const char *text)
{
    memcpy(name, text, strnlen(text, size - 1));
}

void settings_take(const struct late_request *request)
{
    settings = (struct settings){
        .addressee = request->addressee,
        .sample_bytes = LH_MIN(request->sample_bytes, (uint32_t)LEDGER_MAX_SAMPLE_BYTES),
        .deadline_boot_ms = request->deadline_boot_ms,
        .attached = true};
    copy_name(settings.names.service, sizeof settings.names.service, request->names.service);
    copy_name(settings.names.version, sizeof settings.names.version, request->names.version);
}

void settings_read(void)
{
    struct ledger_names *names = &settings.names;
    copy_name(names->command, sizeof names->command, command_name());
    if (settings.attached)
        return;
    copy_name(names->service, sizeof names->service, variable("LEAKHOUND_SERVICE"));
    copy_name(names->version, sizeof names->version, variable("LEAKHOUND_VERSION"));
    settings.addressee = read_addressee();
    settings.sample_bytes = parse_sample_bytes(variable("LEAKHOUND_SAMPLE_BYTES"));
    if (strcmp(variable("LEAKHOUND_FOLLOW_EXEC"), "0") == 0)
        preload_list_drop_probe((char *)variable("LD_PRELOAD"));
    read_until(variable("LEAKHOUND_UNTIL"));
}
