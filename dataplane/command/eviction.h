/* Holding the store to maxmemory. A core that has been writing evicts between bursts, to keep a
 * little room ahead of need. A writer that finds the store over the limit all the same evicts
 * before it latches anything. Each eviction is a write of its own, logged as a DEL. */
#pragma once

#include "dataplane/command/call.h"

void eviction_open(struct worker *worker);
void eviction_close(struct worker *worker);

/* A quick test, which may be true when the store is within the limit. */
static inline bool eviction_may_be_needed(const struct worker *worker)
{
    return heap_used_bytes(&worker->heap) > worker->memory_limit_bytes;
}

enum room {
    ROOM_GRANTED,
    ROOM_COMING, /* Park, and ask again. */
    ROOM_DENIED,
};

/* For a command that may take memory. It evicts one slice at most, and must hold no latch. */
enum room eviction_make_room(struct worker *worker);

/* Upkeep's slice. */
void eviction_run(struct worker *worker);

/* Whether that has work in hand, so that the core mustn't sleep. */
bool eviction_is_busy(const struct worker *worker);
