#include <stdio.h>

#include "server/web/metrics/parts.h"

#define US_PER_SECOND 1e6

static void put_commits(const struct meters *meters, struct exposition *out)
{
    exposition_family(out, "ingest_commit_duration_seconds", "histogram",
                      "Time to check and commit one batch of reports.");
    int64_t count = 0;
    for (size_t i = 0; i <= METERS_COMMIT_BUCKETS; i++) {
        char bound[32] = "+Inf";
        if (i < METERS_COMMIT_BUCKETS)
            snprintf(bound, sizeof bound, "%g", (double)meters_commit_bounds_us[i] / US_PER_SECOND);
        count += meters->commits[i];
        exposition_part(out, "_bucket", LABELS({"le", bound}), (double)count);
    }
    exposition_part(out, "_sum", NULL, (double)meters->commits_us / US_PER_SECOND);
    exposition_part(out, "_count", NULL, (double)count);
}

static void put_ingest(const struct api *api, struct exposition *out)
{
    const struct meters *meters = api->meters;
    exposition_counter(out, "reports_stored_total", "Agents' reports that were committed.",
                       (double)meters->reports_stored);
    exposition_counter(out, "reports_refused_total", "Agents' reports that failed their checks.",
                       (double)meters->reports_refused);
    put_commits(meters, out);
    exposition_counter(out, "ingest_commit_failures_total",
                       "Batches that could not be stored. Agents send them again.",
                       (double)meters->commits_failed);
    exposition_gauge(out, "ingest_failing", "1 while agents are turned away by a failing store.",
                     *setback_read(api->setback, lh_now_boot_ms()).text != '\0');
    const struct work_queue *queue = meters->ingest;
    exposition_gauge(out, "ingest_backlog_bytes", "Memory of the reports that wait for a commit.",
                     queue ? (double)work_queue_bytes(queue) : 0);
}

/// Prometheus has a label `job` of its own.
static void put_jobs(struct runner *runner, struct exposition *out)
{
    size_t count = runner ? runner_job_count(runner) : 0;
    exposition_family(out, "job_failures_total", "counter", "Failed steps of a background job.");
    for (size_t i = 0; i < count; i++) {
        struct job_standing job = runner_standing(runner, i);
        exposition_sample(out, LABELS({"name", job.name}), (double)job.failures);
    }
    exposition_family(out, "job_last_success_timestamp_seconds", "gauge",
                      "When a background job last finished a step on this server.");
    for (size_t i = 0; i < count; i++) {
        struct job_standing job = runner_standing(runner, i);
        if (job.succeeded_unix_ms)
            exposition_sample(out, LABELS({"name", job.name}),
                              (double)job.succeeded_unix_ms / LH_SECOND_MS);
    }
}

/// NULL until that query has been asked.
static const struct query_meter *meter_of(const struct meters *meters,
                                          const ProtobufCFieldDescriptor *member)
{
    const struct query_meter *meter =
        member->id < METERS_QUERY_MEMBERS ? &meters->queries[member->id] : NULL;
    return meter && (meter->answered || meter->failed) ? meter : NULL;
}

static void put_queries(const struct meters *meters, struct exposition *out)
{
    const ProtobufCFieldDescriptor *members = lh__query__descriptor.fields;
    exposition_family(out, "queries_total", "counter", "Queries of the CLI, the API and jobs.");
    for (size_t i = 0; i < lh__query__descriptor.n_fields; i++) {
        const struct query_meter *meter = meter_of(meters, &members[i]);
        if (!meter)
            continue;
        exposition_sample(out, LABELS({"query", members[i].name}, {"outcome", "answered"}),
                          (double)meter->answered);
        exposition_sample(out, LABELS({"query", members[i].name}, {"outcome", "failed"}),
                          (double)meter->failed);
    }
    exposition_family(out, "query_seconds_total", "counter",
                      "Time that queries took, with their waits for agents and for a turn.");
    for (size_t i = 0; i < lh__query__descriptor.n_fields; i++) {
        const struct query_meter *meter = meter_of(meters, &members[i]);
        if (meter)
            exposition_sample(out, LABELS({"query", members[i].name}),
                              (double)meter->spent_us / US_PER_SECOND);
    }
}

void metrics_of_server(const struct api *api, struct exposition *out)
{
    exposition_family(out, "build_info", "gauge", "The server's version.");
    exposition_sample(out, LABELS({"version", LH_VERSION}), 1);
    exposition_gauge(out, "start_time_seconds", "When this server started.",
                     (double)api->started_unix_ms / LH_SECOND_MS);
    exposition_gauge(out, "web_certificate_expiry_timestamp_seconds",
                     "When this server's certificate for HTTPS expires.",
                     (double)api->meters->web_certificate_expires_unix_ms / LH_SECOND_MS);
    put_ingest(api, out);
    put_jobs(api->runner, out);
    put_queries(api->meters, out);
}
