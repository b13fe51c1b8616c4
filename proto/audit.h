// The audit log's actions that are not queries. People filter by them, so they never change.
#pragma once

#define AUDIT_CONNECT "connect"
#define AUDIT_DUPLICATE "duplicate"
#define AUDIT_JOIN "join"
#define AUDIT_LOGIN "login"
#define AUDIT_QUERY "query"
#define AUDIT_RENEW "renew"
#define AUDIT_REPORT "report"
#define AUDIT_WEB_REQUEST "web request"

/// In place of a role, for what the server orders by itself.
#define AUDIT_JOB_ROLE "job"
