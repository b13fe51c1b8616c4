// The built `leakhound`, driven as a user drives it.
#pragma once

#include <jansson.h>

#include "tests/support/child.h"

/// Starts `leakhound WORDS` with LEAKHOUND_HOME set to `home`.
struct child cli_start(const char *home, const char *const *words);

/// As cli_start, and waits for its end.
struct child cli_run(const char *home, const char *const *words);

/// The reply of `leakhound WORDS --json`, which must succeed.
json_t *cli_ask(const char *home, const char *const *words);

/// Starts `leakhound up`, taking a snapshot every second, and waits until it is ready.
struct child cli_up(const char *home);

/// Waits until `ps` lists the process with this value in `field`, and gives its entry.
json_t *cli_await_process(const char *home, pid_t pid, const char *field, const char *value);

/// The text at a path; "" if there is none.
const char *cli_text(json_t *value, const char *path);

/// Sends a subject one byte, and waits for its answer.
void cli_prompt(struct child *subject);

/// The value lasts until the test program ends.
json_t *cli_parse(const char *text);

/// The value at a path such as "findings.0.frames", or NULL.
json_t *cli_at(json_t *value, const char *path);

/// The sum of `field` over those of `stacks` that have a frame in `function`.
int64_t cli_total(json_t *stacks, const char *function, const char *field);

/// A copy of the programs, laid out as installed, that any user may run. Gives its prefix.
char *cli_install(const char *folder_name);

/// A child of `parent` that runs the program `name`; 0 if there is none.
pid_t cli_child_named(pid_t parent, const char *name);

/// False once it has ended, even if nobody has reaped it.
bool cli_is_running(pid_t pid);

bool cli_folder_is_empty(const char *folder);
