// What this program writes to stderr between two calls.
#pragma once

void capture_begin(void);
char *capture_end(void);
