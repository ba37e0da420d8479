#include "tools/ctl/cluster/subcommands.h"

// clang-format off
#define NODE {"node", "HOST:PORT", "Starts from this node, and not from the socket."}
#define TIMEOUT {"timeout", "SECONDS", "Gives up after so long with no progress (60)."}
#define OVERFILL {"overfill", NULL, "Goes on though a shard may outgrow its maxmemory."}
#define DRY_RUN {"dry-run", NULL, "Says what it would do, and changes nothing."}

const struct subcommand cluster_subcommands[] = {
    {"cluster create", cluster_create, "HOST:PORT...", 1, -1,
     "Forms a cluster. The primaries come first.",
     OPTIONS({"replicas", "N", "For each primary (0)."}, TIMEOUT)},
    {"cluster status", cluster_status, "", 0, 0, "Lists the nodes, the moves and what is wrong.",
     OPTIONS(NODE, {"timeout", "SECONDS", "How long each node has to answer (5)."})},
    {"cluster add", cluster_add, "HOST:PORT", 1, 1, "Adds a node, as a new shard.",
     OPTIONS({"replica-of", "NODE", "Adds it to this node's shard instead."}, NODE, TIMEOUT)},
    {"cluster remove", cluster_remove, "NODE", 1, 1,
     "Removes a node. A primary's slots move first.",
     OPTIONS({"shard", NULL, "Removes its whole shard, with the replicas."},
             {"force", NULL, "Gives up the keys of a shard that is down."},
             OVERFILL, DRY_RUN, NODE, TIMEOUT)},
    {"cluster rebalance", cluster_rebalance, "", 0, 0, "Moves slots until the shards are even.",
     OPTIONS({"stop", NULL, "Ends the moves that are under way instead."},
             OVERFILL, DRY_RUN, NODE, TIMEOUT)},
    {"cluster failover", cluster_failover, "NODE", 1, 1, "Makes a replica its shard's primary.",
     OPTIONS({"force", NULL, "If the primary is down, even with keys lost."}, NODE, TIMEOUT)},
    {0},
};
// clang-format on
