/* Whether the shards that take slots have the memory for them. A target that hasn't either refuses
 * the keys or evicts, as its policy says. */
#pragma once

#include "tools/ctl/cluster/plan.h"

/* What the primaries that have a part in a plan said before it began. */
struct rooms {
    unsigned count;
    struct room *items;
};

/* Ends the program if one of them is likely to outgrow its maxmemory, unless --overfill is given.
 * It takes a shard's slots to be all of one size. */
struct rooms rooms_check(const struct plan *plan, const struct contact *entry);

/* Since that is only an estimate: says what the takers have evicted meanwhile. */
void rooms_report_evictions(const struct rooms *rooms, const struct ctl *ctl);

void rooms_free(struct rooms *rooms);
