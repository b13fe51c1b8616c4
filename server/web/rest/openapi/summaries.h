// What each route is for, in a line.
#pragma once

/// By a rule's words. NULL if there is none; the comment on the query then serves.
const char *summary_of(const char *words);
