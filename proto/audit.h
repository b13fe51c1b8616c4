// The audit log's actions that are not queries. People filter by them, so they never change.
#pragma once

#define AUDIT_CONNECT "connect"
#define AUDIT_DUPLICATE "duplicate"
#define AUDIT_JOIN "join"
#define AUDIT_QUERY "query"
#define AUDIT_RENEW "renew"
#define AUDIT_REPORT "report"

/// In place of a role, for what the server orders by itself.
#define AUDIT_JOB_ROLE "job"
