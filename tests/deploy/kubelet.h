// Runs the pods that the chart renders, as far as that goes with no cluster: each container has its
// image's files on an overlay, and its own user, capabilities, memory limit, and mount and cgroup
// namespaces. The test program is the node. The chart's pods share its network, which has only
// loopback, and any other pod has one of its own. There is no seccomp, AppArmor or SELinux profile.
#pragma once

#include "tests/deploy/helm.h"

struct kubelet {
    json_t *objects;
    json_t *secrets;    // "NAME/KEY": value
    const char *folder; // for host paths and claims
    const char *node;
};

struct pod {
    struct child child;
    pid_t pid;                    // of its container's program, as the node sees it
    const char *user, *variables; // its image's
};

/// Starts the test program again as the first process of new namespaces, so that an agent sees only
/// what the tests start. If this user cannot, kubelet_start skips.
void kubelet_become_node(char **argv);

struct kubelet kubelet_start(const char *values);

/// Runs the init containers, and starts the first container. An image is one of the Dockerfile's,
/// or the path of a folder.
struct pod kubelet_run(const struct kubelet *kubelet, json_t *spec);

/// As `kubectl exec`. The command is a line for a shell.
struct child pod_exec(const struct pod *pod, const char *command);

/// Sends SIGTERM, and gives the exit status.
int pod_stop(struct pod *pod);

/// A teardown for cmocka.
int kubelet_clear(void **state);
