/* An EVAL or an FCALL, once its script or function has been found: what it needs, whether it may
 * run, its arguments and its reply. */
#pragma once

#include "dataplane/script/run.h"

/* For a row's `more_flags`. */
unsigned job_flags(struct worker *worker, struct traits traits, bool read_only);

enum { JOB_FIRST_KEY = 3 };

/* Reads how many of the arguments from there on are keys. False, having replied. */
bool job_count_keys(struct call *call, const char *complaint, size_t *key_count);

struct job {
    enum run_kind kind;
    const char *name;
    struct traits traits;
    bool read_only;
    size_t key_count;
};

/* Runs the Lua function on top of the engine's stack, and replies. */
void job_run(struct call *call, const struct job *job);
