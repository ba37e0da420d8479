/* Waiting for copies of a client's last write. */
#pragma once

#include "dataplane/client/quorum.h"
#include "dataplane/command/call.h"

/* Replies as WAIT or WAITAOF does, blocking first if it must and may. It sets the quorum's stamp.
 * A timeout of zero is for ever. */
void call_await_quorum(struct call *call, struct quorum quorum, int64_t timeout_ms);
