// Warns of a file of settings that shows a secret to other users. It is no refusal, as containers
// mount their secrets with such modes.
#pragma once

/// `key` is the setting whose value in that file is a secret. The file's group may read it if that
/// is the service's own, or is how this process reads another user's file.
void lh_warn_if_exposed(const char *path, const char *key);
