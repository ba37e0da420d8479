/* Whether a command may run, asked before it latches and afresh each time that it has parked. */
#pragma once

#include "dataplane/command/transaction.h"

enum admission {
    ADMITTED,
    REFUSED, /* With a reply. */
    PARKED,
};

/* Applies every rule, from the password to the log's room, and sets the call's flags. */
enum admission call_admit(struct call *call);

/* False, doing nothing, unless a script has run past busy-reply-threshold. */
bool call_refuse_if_busy(struct call *call);

static inline bool call_must_log(const struct call *call)
{
    unsigned readers = journal_readers(&call->worker->journal);
    return likely(!call->client->is_loader) ? readers
                                            : call->client->is_primary && readers & LOG_AOF;
}

static inline bool call_is_queued(const struct call *call)
{
    return transaction_is_open(call->client) && !(call->command->flags & STEERS_MULTI);
}
