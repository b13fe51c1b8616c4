// What the user is told of the files that a command has read.
#pragma once

#include "cli/command.h"
#include "cli/files/file_list.h"
#include "server/formats/timeline.h"

/// Zeroed, it is empty. It lives in the invocation's arena.
struct file_notes {
    LH_VECTOR(struct file_warning) warnings; // each text once
    lh_texts passed_over;                    // paths
};

/// Copies the warnings of one file.
LH_MUST_USE struct lh_error *file_notes_add(struct invocation *call, struct file_notes *notes,
                                            const char *name, lh_texts warnings);

LH_MUST_USE struct lh_error *file_notes_say(struct invocation *call,
                                            const struct file_notes *notes);

/// Says what matters for this use, and refuses one that needs rates if the times give none.
LH_MUST_USE struct lh_error *file_notes_say_times(struct invocation *call, enum file_use use,
                                                  const file_list *files,
                                                  struct time_verdict times);
