// The job that judges each service in turn, and moves its findings on. See docs/findings.md.
#pragma once

#include "server/jobs/findings/pace.h"
#include "server/jobs/findings/tracking.h"
#include "server/jobs/runner.h"

/// One look at a service.
struct service_view {
    LH_VECTOR(struct observation) observations; // of each tracked finding and each other leak
    int64_t sampled_processes;
};

/// Loading lies in the API, so the daemon wires this in. The view is in `arena`.
typedef struct lh_error *observe_service_fn(const struct job_context *context,
                                            struct lh_arena *arena, const char *service,
                                            const stored_findings *tracked,
                                            struct service_view *view);

/// The job's `own`. Set `observe` and zero the rest.
struct findings_job {
    observe_service_fn *observe;
    struct pace pace;
    bool has_begun;
    int64_t last_snapshot_id, last_news_ms, leased_boot_ms;
    int64_t renamings; // as last counted
};

void findings_job_deinit(struct findings_job *job);

job_step_fn findings_job_step;
