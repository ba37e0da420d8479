/* Commands that wait for a key. The handler tries its keys in order and, finding nothing, calls
 * call_block() in place of a reply. When a later write leaves one of those keys with the awaited
 * type, that writer runs the handler again, on its own core and before it unlatches, for each
 * waiter from the oldest. The handler then either replies or blocks again, which keeps its place.
 *
 * In such a rerun `call->client` is the writer's, so a blocking handler must not use it. It must
 * skip the keys that call_can_see() denies, and log effects of its own that don't block. */
#pragma once

#include "dataplane/command/call.h"

/* Reads a timeout in decimal seconds, or in whole milliseconds, as milliseconds. Zero is for ever.
 * False, having replied, if it won't do. */
bool call_timeout_in_seconds(struct call *call, size_t position, int64_t *timeout_ms);
bool call_timeout_in_ms(struct call *call, size_t position, int64_t *timeout_ms);

/* False inside a transaction, where the handler replies as if its time had run out. */
bool call_may_block(const struct call *call);

/* False only in a rerun, of a key that the writer hasn't latched, and which has nothing new. */
bool call_can_see(const struct call *call, const struct key *key);

struct block {
    size_t first_key, key_count; /* Among the arguments. */
    enum value_type type;
    int64_t timeout_ms; /* When it runs out, the reply is a null array. */
    /* The position of a key that the handler writes to once it is served, or 0. */
    size_t destination;
    /* Rerun it also when a key is deleted or changes type, so that it can reply with an error. */
    bool wakes_on_loss;
    /* If it blocks again, so would everybody behind it, and they needn't be rerun. */
    bool holds_up_line;
    void (*reply_on_timeout)(struct reply *reply); /* In place of the null array. */
    /* If not NULL, the same number of arguments to rerun it with: XREAD's `$`, resolved. */
    const struct slice *args;
};

void call_block(struct call *call, struct block block);

/* For the mutation path: a key that has waiters has changed. */
void call_note_ready(struct call *call, unsigned database, struct slice name);

/* The same for every key of a database that has waiters in a partition. */
void call_note_all_ready(struct call *call, unsigned partition, unsigned database);

/* After the whole command: serves those keys' waiters, and any that serving them wakes. */
void call_serve_waiters(struct call *call);
