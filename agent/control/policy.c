#include "agent/control/policy.h"

#include "base/units.h"

static const struct {
    const char *key, *deed;
} permissions[POLICY_PERMISSIONS] = {
    [POLICY_ATTACH] = {POLICY_ATTACH_KEY, "attaching or changing a rate"},
    [POLICY_ENABLE] = {POLICY_ENABLE_KEY, "enabling units"},
    [POLICY_DUMP] = {POLICY_DUMP_KEY, "dumps"},
    [POLICY_WHY] = {POLICY_WHY_KEY, "pausing a process to scan its heap"},
    [POLICY_HEAP_GRAPH] = {POLICY_HEAP_GRAPH_KEY, "pausing a .NET process for its heap graph"},
    [POLICY_SECCOMP_FILTER] = {POLICY_SECCOMP_FILTER_KEY,
                               "attaching under a seccomp filter, which may kill the process"},
};

static const char *config_name(const struct policy *policy)
{
    return policy->config_path ? policy->config_path : "its agent's --config file";
}

struct lh_error *policy_permit(const struct policy *policy, enum permission permission)
{
    if (policy->allows[permission])
        return NULL;
    return lh_error_new(
        LH_DENIED, "the node does not allow %s; set '%s = yes' in %s and reload the agent",
        permissions[permission].deed, permissions[permission].key, config_name(policy));
}

struct lh_error *policy_permit_sampling(const struct policy *policy, const Lh__Sampling *sampling)
{
    if (!sampling->has_sample_bytes || sampling->sample_bytes >= policy->min_sample_bytes)
        return NULL;
    return lh_error_new(LH_DENIED,
                        "the node allows no denser sampling than every %s; raise --sample-bytes, "
                        "or lower '" POLICY_MIN_SAMPLE_BYTES_KEY "' in %s and reload the agent",
                        lh_format_size(policy->min_sample_bytes).text, config_name(policy));
}

int64_t policy_sample_bytes(const struct policy *policy, const Lh__Sampling *sampling,
                            int64_t usual)
{
    return sampling->has_sample_bytes ? sampling->sample_bytes
                                      : LH_MAX(usual, policy->min_sample_bytes);
}

bool policy_withdraws(const struct policy *before, const struct policy *after)
{
    for (size_t i = 0; i < POLICY_PERMISSIONS; i++)
        if (before->allows[i] && !after->allows[i])
            return true;
    return false;
}
