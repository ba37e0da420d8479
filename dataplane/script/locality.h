/* What a cluster asks of a script, for a client that sees one. Each is false, having replied. */
#pragma once

#include "dataplane/script/job.h"

/* Before it runs. This may give the run its `slots`, which the caller frees. */
bool locality_admits_job(struct run *run, const struct job *job);

bool locality_admits_command(struct run *run, const struct command *command,
                             const struct request *request, struct reply *reply);
