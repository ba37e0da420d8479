/* Calls that no client has made, in which a core deletes keys by itself. */
#pragma once

#include "dataplane/command/call.h"

/* Expiry and eviction are writes like any other, and wait as one would. */
bool upkeep_may_delete(struct worker *worker);

/* Begins a call in which upkeep deletes keys. */
void upkeep_begin_call(struct call *call);
