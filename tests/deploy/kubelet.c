#include "tests/deploy/kubelet.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "base/vector.h"
#include "tests/deploy/images.h"
#include "tests/e2e/memory_cgroup.h"

#define NODE_NAMESPACES "unshare", "--pid", "--kill-child", "--mount-proc", "--net"

typedef LH_VECTOR(const char *) words;

static LH_VECTOR(pid_t) started;

void kubelet_become_node(char **argv)
{
    const char *const *trial = WORDS(NODE_NAMESPACES, "true");
    // Not child_run, whose scratch folder nothing would remove after the exec.
    pid_t pid = getpid() == 1 ? -1 : fork();
    if (pid == 0)
        _exit(execvp(trial[0], (char *const *)trial));
    int status;
    if (pid > 0 && waitpid(pid, &status, 0) == pid && status == 0)
        execvp(trial[0], (char *const *)WORDS(NODE_NAMESPACES, argv[0]));
}

struct kubelet kubelet_start(const char *values)
{
    if (getpid() != 1) {
        print_message("cannot make namespaces\n");
        skip();
    }
    shell_output("PATH=$PATH:/usr/sbin ip link set $0 up", "lo");
    struct kubelet kubelet = {helm_render(values), cli_parse("{}"), test_folder(), "node-1"};
    json_t *service = helm_find(kubelet.objects, "Service", "server");
    const char *hosts =
        test_text("127.0.0.1 localhost %s.%s.svc\n", cli_text(service, "metadata.name"),
                  cli_text(service, "metadata.namespace"));
    assert_ok(
        lh_file_replace(test_text("%s/hosts", kubelet.folder), lh_bytes_of_text(hosts), 0644));
    return kubelet;
}

static void add(words *list, const char *word)
{
    assert_true(LH_PUSH(test_arena(), list, word));
}

static const char *write_config_map(const struct kubelet *kubelet, const char *name)
{
    json_t *map = helm_find(kubelet->objects, "ConfigMap", strrchr(name, '-') + 1), *text;
    assert_string_equal(cli_text(map, "metadata.name"), name);
    const char *folder = test_folder(), *file;
    json_object_foreach(cli_at(map, "data"), file, text)
    {
        assert_ok(lh_file_replace(test_text("%s/%s", folder, file),
                                  lh_bytes_of_text(json_string_value(text)), 0644));
    }
    shell_output("chmod 755 \"$0\"", folder);
    return folder;
}

static const char *make_volume(const struct kubelet *kubelet, json_t *spec, json_t *volume)
{
    if (cli_at(volume, "configMap"))
        return write_config_map(kubelet, cli_text(volume, "configMap.name"));
    if (lh_text_equal(cli_text(volume, "hostPath.type"), "Directory"))
        return cli_text(volume, "hostPath.path");
    const char *folder =
        cli_at(volume, "emptyDir")
            ? test_folder()
            : test_text("%s/%s%s", kubelet->folder, cli_text(volume, "hostPath.path"),
                        cli_text(volume, "persistentVolumeClaim.claimName"));
    shell_output(cli_at(volume, "emptyDir") ? "chmod 777 \"$0\"" : "mkdir -p -m 755 \"$0\"",
                 folder);
    // As a storage driver may at every mount, whatever the pod's policy.
    json_t *group = cli_at(spec, "securityContext.fsGroup");
    if (group)
        shell_output(test_text("chgrp -R %lld \"$0\"; chmod -R g+rwX \"$0\"; chmod g+s \"$0\"",
                               json_integer_value(group)),
                     folder);
    return folder;
}

static const char *value_of(const struct kubelet *kubelet, json_t *variable)
{
    if (lh_text_equal(cli_text(variable, "valueFrom.fieldRef.fieldPath"), "spec.nodeName"))
        return kubelet->node;
    json_t *secret = cli_at(variable, "valueFrom.secretKeyRef");
    const char *value = json_string_value(
        secret ? json_object_get(kubelet->secrets, test_text("%s/%s", cli_text(secret, "name"),
                                                             cli_text(secret, "key")))
               : cli_at(variable, "value"));
    assert_non_null(value);
    return value;
}

/// NULL for an image that is not one of the Dockerfile's.
static const char *stage_of(json_t *container)
{
    const char *name = lh_base_name(cli_text(container, "image")), *dash = strchr(name, '-');
    return dash ? test_text("%.*s", (int)strcspn(dash + 1, ":"), dash + 1) : NULL;
}

static void add_command(const struct kubelet *kubelet, json_t *container, words *argv)
{
    const char *stage = stage_of(container);
    char *rest = stage ? image_instructions(stage, "ENV") : test_text("\n");
    for (const char *line; (line = strtok_r(rest, "\n", &rest));)
        add(argv, line);
    json_t *variables = cli_at(container, "env"), *command = cli_at(container, "command"), *item;
    size_t i;
    json_array_foreach(variables, i, item)
    {
        add(argv, test_text("%s=%s", cli_text(item, "name"), value_of(kubelet, item)));
    }
    if (!command)
        command = cli_parse(image_instructions(stage, "ENTRYPOINT"));
    json_array_foreach(command, i, item)
    {
        add(argv, json_string_value(item));
    }
    json_array_foreach(cli_at(container, "args"), i, item)
    {
        const char *word = json_string_value(item);
        if (lh_text_starts_with(word, "$("))
            word = value_of(
                kubelet, helm_named(variables, test_text("%.*s", (int)strlen(word) - 3, word + 2)));
        add(argv, word);
    }
}

/// The files by which an agent knows a pod's name and a container's.
static void add_own_files(json_t *spec, json_t *container, words *argv)
{
    const char *folder =
        test_text("%s/pods/1/containers/%s", test_folder(), cli_text(container, "name"));
    shell_output(test_text("mkdir -p \"$0\"; cd \"$0\"; touch log; echo %s >hostname",
                           cli_text(spec, "hostname")),
                 folder);
    add(argv, test_text("%s/log:/dev/termination-log:rw", folder));
    add(argv, test_text("%s/hostname:/etc/hostname:ro", folder));
}

static struct child start_container(const struct kubelet *kubelet, json_t *spec, json_t *folders,
                                    json_t *container)
{
    int64_t limit_bytes;
    assert_ok(lh_parse_size(test_text("%sB", cli_text(container, "resources.limits.memory")),
                            &limit_bytes));
    make_container_cgroup(limit_bytes);
    const char *stage = stage_of(container), *capabilities = "";
    json_t *item;
    size_t i;
    json_array_foreach(cli_at(container, "securityContext.capabilities.add"), i, item)
    {
        capabilities = test_text("%s,+%s", capabilities, json_string_value(item));
    }
    // It waits until it is in its cgroup, which becomes the root of its namespace.
    const char *const *start = WORDS(
        "sh", "-c",
        test_text(
            "read -r go; PATH=$PATH:/usr/sbin exec unshare --mount --cgroup %s %s \"$0\" \"$@\"",
            json_is_true(cli_at(spec, "hostPID")) ? "" : "--pid --fork", stage ? "" : "--net"),
        test_text("%s/tests/deploy/container", SOURCE), test_folder(),
        stage ? image_files(stage) : cli_text(container, "image"),
        test_text("%lld", json_integer_value(cli_at(container, "securityContext.runAsUser"))),
        capabilities, test_text("%s/hosts:/etc/hosts:ro", kubelet->folder));
    words argv = {0};
    while (*start)
        add(&argv, *start++);
    json_array_foreach(cli_at(container, "volumeMounts"), i, item)
    {
        add(&argv, test_text("%s:%s:%s", cli_text(folders, cli_text(item, "name")),
                             cli_text(item, "mountPath"),
                             json_is_true(cli_at(item, "readOnly")) ? "ro" : "rw"));
    }
    add_own_files(spec, container, &argv);
    add(&argv, "--");
    add_command(kubelet, container, &argv);
    add(&argv, NULL);
    struct child child = child_start(argv.items, (struct child_options){0});
    assert_true(LH_PUSH(test_arena(), &started, child.pid));
    confine(child.pid);
    child_write(&child, "\n");
    return child;
}

/// 0 while the container is being made.
static pid_t program_of(json_t *spec, struct child *child)
{
    if (child_has_ended(child))
        fail_msg("the container ended with %d: %s", child->status, child_errors(child));
    if (json_is_true(cli_at(spec, "hostPID")))
        return child->pid;
    const char *stage = stage_of(cli_at(spec, "containers.0"));
    return cli_child_named(child->pid, stage ? test_text("leakhound-%s", stage)
                                             : cli_text(spec, "containers.0.command.0"));
}

struct pod kubelet_run(const struct kubelet *kubelet, json_t *spec)
{
    json_t *folders = cli_parse("{}"), *container = cli_at(spec, "containers.0"), *item;
    size_t i;
    json_array_foreach(cli_at(spec, "volumes"), i, item)
    {
        json_object_set_new(folders, cli_text(item, "name"),
                            json_string(make_volume(kubelet, spec, item)));
    }
    json_array_foreach(cli_at(spec, "initContainers"), i, item)
    {
        struct child init = start_container(kubelet, spec, folders, item);
        if (child_wait(&init))
            fail_msg("%s: %s", cli_text(item, "name"), child_errors(&init));
    }
    struct pod pod = {.child = start_container(kubelet, spec, folders, container)};
    if (stage_of(container)) {
        pod.user = image_instructions(stage_of(container), "USER");
        pod.variables = image_instructions(stage_of(container), "ENV");
    }
    wait_until((pod.pid = program_of(spec, &pod.child)));
    return pod;
}

struct child pod_exec(const struct pod *pod, const char *command)
{
    const char *script = "exec nsenter --target $1 --mount --pid --setuid ${2%:*} --setgid ${2%:*} "
                         "env -i PATH=/usr/local/bin:/usr/bin $3 sh -c \"$0\"";
    return child_run(
        WORDS("sh", "-c", script, command, test_text("%d", pod->pid), pod->user, pod->variables),
        (struct child_options){0});
}

int pod_stop(struct pod *pod)
{
    kill(pod->pid, SIGTERM);
    return child_wait(&pod->child);
}

int kubelet_clear(void **state)
{
    while (started.count) {
        pid_t pid = started.items[--started.count];
        if (waitpid(pid, NULL, WNOHANG) != 0)
            continue;
        // The container's program falls to us, and its cgroup stays until it has ended.
        pid_t program = (pid_t)strtol(
            shell_output("cat /proc/$0/task/$0/children", test_text("%d", pid)), NULL, 10);
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        if (program > 0 && kill(program, SIGKILL) == 0)
            waitpid(program, NULL, 0);
    }
    return remove_cgroup(state);
}
