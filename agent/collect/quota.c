#include "agent/collect/quota.h"

#include <stdlib.h>

#include "base/units.h"
#include "base/vector.h"

struct account {
    size_t process_count, bytes;
    int64_t paid_off_boot_ms; // each process puts this later; a burst is how far ahead it may be
};

void quota_deinit(struct quota *quota)
{
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&quota->accounts, &cursor));)
        free(entry->pointer);
    lh_map_deinit(&quota->accounts);
}

static struct lh_error *admit_for_user(struct quota *quota, uid_t uid, int64_t now_boot_ms)
{
    struct account *account = lh_map_get(&quota->accounts, uid);
    if (!account) {
        LH_TRY_ALLOC(account = calloc(1, sizeof *account));
        if (!lh_map_put(&quota->accounts, uid, account)) {
            free(account);
            return lh_error_no_memory();
        }
    }
    if (account->process_count >= quota->most_processes / 2)
        return lh_error_new(LH_LIMIT, "user %u has %zu watched processes, which is the limit", uid,
                            account->process_count);
    int64_t paid_off_boot_ms = LH_MAX(account->paid_off_boot_ms, now_boot_ms) + QUOTA_MS_A_PROCESS;
    if (paid_off_boot_ms - now_boot_ms > QUOTA_BURST * QUOTA_MS_A_PROCESS)
        return lh_error_new(LH_LIMIT, "user %u starts probed processes too quickly", uid);
    account->paid_off_boot_ms = paid_off_boot_ms;
    account->process_count++;
    return NULL;
}

struct lh_error *quota_admit(struct quota *quota, uid_t uid, int64_t now_boot_ms)
{
    if (quota->process_count >= quota->most_processes)
        return lh_error_new(LH_LIMIT, "%zu processes are watched, which is the limit",
                            quota->process_count);
    if (uid != 0 && uid != quota->own_uid)
        LH_TRY(admit_for_user(quota, uid, now_boot_ms));
    quota->process_count++;
    return NULL;
}

void quota_release(struct quota *quota, uid_t uid)
{
    struct account *account = lh_map_get(&quota->accounts, uid);
    if (account)
        account->process_count--;
    quota->process_count--;
}

struct lh_error *quota_charge(struct quota *quota, uid_t uid, size_t bytes, size_t *charged_bytes)
{
    struct account *account = lh_map_get(&quota->accounts, uid);
    if (!account)
        return NULL;
    size_t of_others = account->bytes - *charged_bytes;
    if (bytes > QUOTA_BYTES - of_others)
        return lh_error_new(LH_LIMIT, "the ledgers of user %u need more than the %s allowed", uid,
                            lh_format_size(QUOTA_BYTES).text);
    account->bytes = of_others + bytes;
    *charged_bytes = bytes;
    return NULL;
}

void quota_tidy(struct quota *quota, int64_t now_boot_ms)
{
    LH_VECTOR(uint64_t) idle = {0};
    size_t cursor = 0;
    for (struct lh_map_entry *entry; (entry = lh_map_next(&quota->accounts, &cursor));) {
        struct account *account = entry->pointer;
        if (!account->process_count && account->paid_off_boot_ms <= now_boot_ms &&
            LH_PUSH(NULL, &idle, entry->key))
            free(account);
    }
    for (size_t i = 0; i < idle.count; i++)
        lh_map_remove(&quota->accounts, idle.items[i]);
    free(idle.items);
}
