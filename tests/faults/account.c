#include "tests/faults/account.h"

#include "base/hash.h"
#include "base/text.h"
#include "tests/support/check.h"

static uint64_t name_of(uint64_t process, int64_t at_ms, uint64_t digest)
{
    return lh_hash_add(lh_hash_add(lh_hash_mix(process), (uint64_t)at_ms), digest);
}

static struct item *find(const struct items *items, uint64_t name)
{
    const struct lh_map_entry *entry = lh_map_find(&items->places, name);
    return entry ? &items->list.items[entry->number] : NULL;
}

static struct item *add(struct items *items, uint64_t name, struct item item)
{
    struct lh_map_entry *entry = lh_map_insert(&items->places, name);
    assert_non_null(entry);
    entry->number = items->list.count;
    assert_true(LH_PUSH(test_arena(), &items->list, item));
    return &items->list.items[entry->number];
}

struct item *account_snapshot(const struct account *account, uint64_t process, int64_t age_ms)
{
    return find(&account->snapshots, name_of(process, age_ms, 0));
}

struct item *account_sample(const struct account *account, uint64_t process, int64_t time_unix_ms,
                            uint64_t digest)
{
    return find(&account->samples, name_of(process, time_unix_ms, digest));
}

static uint64_t number_after(const char *line, const char *word, int base)
{
    const char *found = strstr(line, word);
    if (!found)
        fail_msg("no '%s' in: %s", word, line);
    return found ? strtoull(found + strlen(word), NULL, base) : 0;
}

static void note_event(struct item *item, const char *line)
{
    item->is_produced |= strstr(line, " produced: ") || strstr(line, " recovered: ");
    item->is_acknowledged |= strstr(line, " acknowledged: ") != NULL;
    item->is_rejected |= strstr(line, " rejected: ") != NULL;
}

static void read_snapshot(struct account *account, const char *line)
{
    struct item said = {.process = number_after(line, " process ", 16),
                        .at_ms = (int64_t)number_after(line, " age ", 10)};
    struct item *item = account_snapshot(account, said.process, said.at_ms);
    if ((item == NULL) != (strstr(line, " taken: ") != NULL))
        fail_msg("a snapshot is taken once, before all else: %s", line);
    if (!item) {
        said.digest = number_after(line, " digest ", 16);
        item = add(&account->snapshots, name_of(said.process, said.at_ms, 0), said);
        assert_non_null(lh_map_insert(&account->probed, said.process));
    }
    note_event(item, line);
    size_t position = (size_t)(item - account->snapshots.list.items) + 1;
    if (item->is_acknowledged)
        account->acknowledged = LH_MAX(account->acknowledged, position);
}

static void read_sample(struct account *account, const char *line)
{
    struct item said = {.process = number_after(line, " process ", 16),
                        .at_ms = (int64_t)number_after(line, " time ", 10),
                        .digest = number_after(line, " digest ", 16)};
    uint64_t name = name_of(said.process, said.at_ms, said.digest);
    struct item *item = find(&account->samples, name);
    note_event(item ? item : add(&account->samples, name, said), line);
}

struct account *account_update(struct account *account)
{
    char line[4096];
    for (clearerr(account->log); fgets(line, sizeof line, account->log);) {
        if (!lh_text_ends_with(line, "\n")) { // it is still being written
            assert_int_equal(fseek(account->log, -(long)strlen(line), SEEK_CUR), 0);
            break;
        }
        if (lh_text_starts_with(line, "leakhound-agent: debug: snapshot "))
            read_snapshot(account, line);
        else if (lh_text_starts_with(line, "leakhound-agent: debug: sample "))
            read_sample(account, line);
        else if (!lh_text_starts_with(line, "leakhound-agent: debug: "))
            lh_buffer_append_text(&account->news, line);
    }
    return account;
}

void account_follow(struct account *account, const char *log)
{
    if (account->log)
        fclose(account_update(account)->log);
    lh_buffer_deinit(&account->news);
    assert_non_null(account->log = fopen(log, "re"));
}
