// Queries and their answers, whatever carries them. Handlers block, so they run off the loop.
#pragma once

#include <stdatomic.h>

#include "proto/certificate.h"
#include "server/api/turns.h"
#include "server/hub/meters.h"
#include "server/hub/revocations.h"
#include "server/hub/setback.h"
#include "server/jobs/naming.h"
#include "server/jobs/runner.h"

/// Fixed once the server has started.
struct api {
    struct store *store;
    struct roster *roster;
    struct runner *runner;
    struct turns *turns;
    struct setback *setback;
    struct meters *meters;
    struct backup *backup;
    const char *scratch_folder;
    int64_t server_id; // among those of a shared store
    struct lh_authority authority;
    struct revocations *revocations;
    const char *advertised; // the HOST:PORT that others should dial
    const char *web_url;    // https://HOST:PORT; NULL if it serves no HTTPS
    bool has_own_web_certificate;
    int64_t started_unix_ms;
};

/// One query in progress.
struct asking {
    const struct api *api;
    const struct lh_identity *caller;
    struct lh_arena *arena; // for the answer
    const atomic_bool *is_cancelled;
    const char *address;    // the caller's; NULL for a job
    int64_t joined_unix_ms; // as the caller's certificate has it
};

/// Checks the caller's role and the query, and answers it. Each query needs a line in rules.c.
LH_MUST_USE struct lh_error *api_answer(const struct asking *asking, const Lh__Query *query,
                                        Lh__Answer *answer);
