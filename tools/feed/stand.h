/* A data plane with no port and no control process, for the crowds to feed.
 *
 * Under callgrind its secrets are fixed and its clock counts the requests, so that a run executes
 * the same instructions each time. */
#pragma once

#include "control/aof/merge.h"
#include "dataplane/core/core.h"
#include "tools/feed/options.h"

struct stand {
    struct server server;
    struct core_group group;
    struct channel channel;
    struct merge merge;
};

/* Exits if it can't. */
void stand_open(struct stand *stand, const struct options *options);

/* Does control's share for the log, once at least `least_bytes` are waiting or a second has
 * passed. It all goes to /dev/null, and counts as durable. */
void stand_merge(struct stand *stand, size_t least_bytes);

/* Exits unless the log has had every write. */
void stand_check(struct stand *stand);

/* A counter of the cores', summed. */
#define STAND_TOTAL(stand, name) stand_total(stand, offsetof(struct core_counters, name))
uint64_t stand_total(const struct stand *stand, size_t offset);
