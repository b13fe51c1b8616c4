#include "tests/agent/probe/watched.h"

#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/probe/ledger.h"
#include "agent/probe/rendezvous.h"
#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"
#include "proto/module_id.h"
#include "tests/agent/plain_snapshot.h"

struct function {
    const char *name;
    uint64_t start, bytes;
};

struct known_module {
    struct lh_module module;
    LH_VECTOR(struct function) functions;
};

static void read_functions(struct known_module *known)
{
    LH_AUTO(lh_close) int fd = open(known->module.path, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        assert_non_null(gelf_getshdr(section, &header));
        if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)
            continue;
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
                continue;
            struct function function = {
                test_text("%s", elf_strptr(elf, header.sh_link, symbol.st_name)), symbol.st_value,
                symbol.st_size};
            assert_true(LH_PUSH(test_arena(), &known->functions, function));
        }
    }
    elf_end(elf);
}

static const struct lh_module *identify(LH_UNUSED void *context, const char *path,
                                        struct lh_bytes build_id)
{
    struct known_module *known = LH_NEW(test_arena(), struct known_module, 1);
    assert_non_null(known);
    struct lh_module_id id =
        build_id.len ? lh_module_id_of_build_id(build_id) : lh_module_id_of_path(path);
    known->module = (struct lh_module){test_text("%s", id.text), test_text("%s", path)};
    read_functions(known);
    return &known->module;
}

const char *function_at(struct lh_address address)
{
    const struct known_module *known = (const struct known_module *)address.module;
    for (size_t i = 0; known && i < known->functions.count; i++)
        if (address.offset - known->functions.items[i].start < known->functions.items[i].bytes)
            return known->functions.items[i].name;
    return "";
}

static int listen_as(uint64_t addressee)
{
    struct sockaddr_un address;
    socklen_t len = rendezvous_socket(addressee, geteuid(), &address);
    int listener = socket(AF_UNIX, RENDEZVOUS_SOCKET_TYPE | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, len), 0);
    assert_int_equal(listen(listener, 16), 0);
    return listener;
}

/// A copy that any user can load, wherever the build tree is.
static const char *probe_path(void)
{
    static char *path;
    if (!path) {
        const char *folder = test_folder();
        path = test_text("%s/libleakhound.so", folder);
        struct lh_bytes bytes;
        assert_ok(lh_file_read(test_arena(), test_built("lib/libleakhound.so"), LH_GIB, &bytes));
        assert_ok(lh_file_replace(path, bytes, 0755));
        assert_int_equal(chmod(folder, 0755), 0);
    }
    return path;
}

struct watched watch_start(const char *const *argv, struct child_options options)
{
    if (!emulator_is_for(argv[0]))
        emulator_cannot("load its probe into this machine's programs");
    const char *address = test_folder(), *preloaded = "";
    LH_VECTOR(const char *) environment = {0};
    assert_true(LH_PUSH(test_arena(), &environment, test_text("LEAKHOUND_AGENT=%s", address)));
    for (const char *const *entry = options.environment; entry && *entry; entry++) {
        if (lh_text_starts_with(*entry, "LD_PRELOAD="))
            preloaded = strchr(*entry, '=') + 1;
        else
            assert_true(LH_PUSH(test_arena(), &environment, *entry));
    }
    const char *preload = test_text("LD_PRELOAD=%s %s", probe_path(), preloaded);
    assert_true(LH_PUSH(test_arena(), &environment, preload));
    assert_true(LH_PUSH(test_arena(), &environment, NULL));
    options.environment = environment.items;

    struct watched watched = {.addressee = rendezvous_addressee(0, address)};
    watched.listener = listen_as(watched.addressee);
    watched.child = child_start(argv, options);
    return watched;
}

struct watched watch_unprobed(const char *const *argv, struct child_options options)
{
    uint64_t addressee = rendezvous_addressee(0, test_folder());
    int listener = listen_as(addressee);
    return (struct watched){
        .child = child_start(argv, options), .listener = listener, .addressee = addressee};
}

struct watched watch_command(const char *const *argv, struct child_options options)
{
    struct watched watched = watch_start(argv, options);
    take_ledger(&watched);
    return watched;
}

struct watched watch(const char *subject, const char *const *environment)
{
    return watch_command(WORDS(test_built(test_text("tests/%s", subject))),
                         (struct child_options){.environment = environment});
}

bool has_offer(const struct watched *watched)
{
    return poll(&(struct pollfd){.fd = watched->listener, .events = POLLIN}, 1, 0) == 1;
}

struct ledger_reader *take_ledger(struct watched *watched)
{
    wait_until(has_offer(watched));
    LH_AUTO(lh_close) int link = accept4(watched->listener, NULL, NULL, SOCK_CLOEXEC);
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){.iov_base = &(char){0}, .iov_len = 1},
                             .msg_iovlen = 1,
                             .msg_control = rights,
                             .msg_controllen = sizeof rights};
    assert_int_equal(recvmsg(link, &message, MSG_CMSG_CLOEXEC), 1);
    int fd;
    memcpy(&fd, rights + CMSG_LEN(0), sizeof fd);
    assert_ok(ledger_reader_create(fd, identify, NULL, &watched->ledger));
    watched->ledger_fd = fd;
    return watched->ledger;
}

bool has_recorded(const struct watched *watched)
{
    struct ledger_header header;
    assert_ok(lh_read_at(watched->ledger_fd, 0, &header, sizeof header));
    return header.rows.count > 0;
}

static bool has_answered(struct watched *watched)
{
    if (strlen(child_output(&watched->child)) == watched->step_count)
        return true;
    if (child_has_ended(&watched->child))
        fail_msg("the subject ended with %d: %s", watched->child.status,
                 child_errors(&watched->child));
    return false;
}

void step(struct watched *watched, const char *line)
{
    child_write(&watched->child, test_text("%s\n", line));
    watched->step_count++;
    wait_until(has_answered(watched));
}

void finish(struct watched *watched)
{
    int status = child_wait(&watched->child);
    assert_string_equal(child_errors(&watched->child), "");
    assert_int_equal(status, 0);
    lh_close(&watched->listener);
}

struct lh_snapshot snapshot_of(struct ledger_reader *ledger)
{
    struct lh_snapshot snapshot;
    assert_ok(plain_snapshot_read(ledger, test_arena(), lh_now_boot_ms(), 0, &snapshot));
    return snapshot;
}

struct ledger_status status_of(struct ledger_reader *ledger)
{
    struct ledger_status status;
    assert_ok(ledger_read_status(ledger, &status));
    return status;
}

struct lh_raw_stack stack_of(struct ledger_reader *ledger, const struct lh_row *row)
{
    struct lh_raw_stack stack;
    assert_ok(ledger_read_stack(ledger, test_arena(), row->stack, &stack));
    return stack;
}

static struct totals totals_within(struct ledger_reader *ledger, const char *function, size_t depth)
{
    struct lh_snapshot snapshot = snapshot_of(ledger);
    struct totals totals = {0};
    for (const struct lh_row *row = snapshot.rows; row < snapshot.rows + snapshot.row_count;
         row++) {
        struct lh_raw_stack stack = stack_of(ledger, row);
        bool matches = false;
        for (size_t i = 0; i < LH_MIN(depth, stack.depth) && !matches; i++)
            matches = lh_text_equal(function_at(stack.addresses[i]), function);
        if (!matches)
            continue;
        totals.bytes += row->live_bytes;
        totals.count += row->live_count;
        totals.samples += row->samples;
        totals.freed_samples += row->freed_samples;
        totals.inherited_bytes += row->inherited.bytes;
        totals.row_count++;
        totals.row = row;
    }
    return totals;
}

struct totals allocated_in(struct ledger_reader *ledger, const char *function)
{
    return totals_within(ledger, function, 1);
}

struct totals allocated_under(struct ledger_reader *ledger, const char *function)
{
    return totals_within(ledger, function, LH_MAX_DEPTH);
}

void assert_estimates(int64_t estimate, int64_t true_bytes, int64_t sample_bytes)
{
    if ((double)llabs(estimate - true_bytes) > 5 * sqrt((double)true_bytes * (double)sample_bytes))
        fail_msg("%" PRId64 " bytes were estimated as %" PRId64, true_bytes, estimate);
}
