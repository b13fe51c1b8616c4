// The chart, rendered offline as the release "hound" in the namespace "tools". Values are given as
// for --set. With no helm the test is skipped, but in CI it fails.
#pragma once

#include "tests/support/cli.h"

#define CHART (SOURCE "/deploy/helm/leakhound")

/// Runs `helm WORDS`, with a registry set and then `values`.
struct child helm_run(const char *const *words, const char *values);

/// An array of the documents in a text.
json_t *helm_parse(const char *yaml);

/// An array of the objects that the chart makes.
json_t *helm_render(const char *values);

/// What `helm install` prints for the operator.
const char *helm_notes(const char *values);

/// The object of this kind that is named "hound-leakhound-PART", or NULL.
json_t *helm_find(json_t *objects, const char *kind, const char *part);

/// The spec of the pods of "agent" or "server".
json_t *helm_pod(json_t *objects, const char *part);

/// The member of an array that has this "name", or NULL.
json_t *helm_named(json_t *array, const char *name);
