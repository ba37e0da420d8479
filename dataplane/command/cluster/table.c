/* The cluster's commands. Control runs those that change the map. */
#include "dataplane/command/cluster/handlers.h"
#include "dataplane/command/cluster/moving.h"
#include "dataplane/command/help.h"

static void set_mode(struct call *call, bool *mode, bool value)
{
    if (!call_has_map(call))
        return;
    *mode = value;
    reply_ok(call->reply);
}

static void asking(struct call *call)
{
    set_mode(call, &call->client->is_asking, true);
}

static void readonly(struct call *call)
{
    set_mode(call, &call->client->reads_replica, true);
}

static void readwrite(struct call *call)
{
    set_mode(call, &call->client->reads_replica, false);
}

static bool is_in_cluster(struct call *call)
{
    return call_has_map(call) &&
           (call->worker->settings.start.is_clustered ||
            call_fail(call, "ERR This server has core endpoints, but is in no cluster"));
}

static void forward(struct call *call)
{
    if (is_in_cluster(call))
        call_forward_to_control(call);
}

static void join(struct call *call)
{
    if (is_in_cluster(call) && (call->worker->map->is_member || cluster_check_joining(call)))
        call_forward_to_control(call);
}

static void failover(struct call *call)
{
    if (!is_in_cluster(call))
        return;
    if (call->mode == CALL_IN_SCRIPT)
        reply_error(call->reply, "ERR This Redis command is not allowed from script");
    else if (call->count > 3)
        call_reject_extra_args(call);
    else
        call_forward_to_control(call);
}

static void keyslot(struct call *call)
{
    if (call_has_map(call))
        reply_integer(call->reply, slot_of(call->args[2]));
}

static void help(struct call *call)
{
    if (call_has_map(call))
        help_command(call);
}

static void needs_gossip(struct call *call)
{
    if (call_has_map(call))
        reply_error(call->reply, "ERR %s", call->command->summary);
}

#define ANY_TIME (LOADING | STALE)
#define FOR_OPERATORS (ADMIN | PRIVILEGED | NOSCRIPT | STALE)
#define GOSSIP_ROW(name, arity, flags, instead)                                                   \
    {                                                                                             \
        "cluster|" name, needs_gossip, arity, NO_KEYS, (flags) | STALE, 0, "",                    \
            "Shunt's nodes agree through etcd, not gossip; use \"shuntctl cluster " instead "\"." \
    }

// clang-format off
static const struct command cluster_subcommands[] = {
    {"cluster|countkeysinslot", cluster_countkeysinslot_command, 3, NO_KEYS, STALE | TOKEN, 0,
     "slot", "Counts the keys that this node holds in a slot."},
    {"cluster|failover", failover, -2, NO_KEYS, ADMIN | STALE, 0,
     "[FORCE]", "Begins to make this replica its shard's primary."},
    {"cluster|getkeysinslot", cluster_getkeysinslot_command, 4, NO_KEYS, STALE | TOKEN, 0,
     "slot count", "Gives up to so many of the keys that this node holds in a slot."},
    {"cluster|info", cluster_info_command, 2, NO_KEYS, STALE, 0,
     "", "Sums up the cluster as this node sees it."},
    {"cluster|keyslot", keyslot, 3, NO_KEYS, STALE, 0,
     "key", "Gives a key's slot."},
    {"cluster|myid", cluster_myid_command, 2, NO_KEYS, STALE, 0,
     "", "Gives this node's id, or on a core's port that core's."},
    {"cluster|myshardid", cluster_myshardid_command, 2, NO_KEYS, STALE, 0,
     "", "Gives the id of this node's shard, or on a core's port that of its part."},
    {"cluster|nodes", cluster_nodes_command, 2, NO_KEYS, STALE, 0,
     "", "Gives a line for each node, with its role and its slots."},
    {"cluster|replicas", cluster_replicas_command, 3, NO_KEYS, ADMIN | STALE, 0,
     "node-id", "Gives those lines for a primary's replicas."},
    {"cluster|shards", cluster_shards_command, 2, NO_KEYS, ANY_TIME, 0,
     "", "Gives each shard, with its slots and its nodes."},
    {"cluster|slaves", cluster_replicas_command, 3, NO_KEYS, ADMIN | STALE, 0,
     "node-id", "The older name of REPLICAS."},
    {"cluster|slots", cluster_slots_command, 2, NO_KEYS, ANY_TIME, 0,
     "", "Gives each run of slots, with its primary and its live replicas."},
    GOSSIP_ROW("addslots", -3, ADMIN, "create"),
    GOSSIP_ROW("addslotsrange", -4, ADMIN, "create"),
    GOSSIP_ROW("bumpepoch", 2, ADMIN, "failover"),
    GOSSIP_ROW("count-failure-reports", 3, ADMIN, "status"),
    GOSSIP_ROW("delslots", -3, ADMIN, "rebalance"),
    GOSSIP_ROW("delslotsrange", -4, ADMIN, "rebalance"),
    GOSSIP_ROW("flushslots", 2, ADMIN, "remove"),
    GOSSIP_ROW("forget", 3, ADMIN, "remove"),
    GOSSIP_ROW("links", 2, 0, "status"),
    GOSSIP_ROW("meet", -4, ADMIN, "add"),
    GOSSIP_ROW("replicate", 3, ADMIN, "add"),
    GOSSIP_ROW("reset", -2, ADMIN | NOSCRIPT, "remove"),
    GOSSIP_ROW("saveconfig", 2, ADMIN, "status"),
    GOSSIP_ROW("set-config-epoch", 3, ADMIN, "create"),
    GOSSIP_ROW("setslot", -4, ADMIN, "rebalance"),
    {"cluster|help", help, 2, NO_KEYS, ANY_TIME, 0, "", "Lists the subcommands."},
    {0},
};

static const struct command admin_subcommands[] = {
    {"shunt.cluster|failover", forward, -2, NO_KEYS, FOR_OPERATORS, 0,
     "[FORCE]", "Begins to make this node its shard's primary."},
    {"shunt.cluster|join", join, -3, NO_KEYS, FOR_OPERATORS | TOKEN, 0,
     "PRIMARY [first last ...] | REPLICA node-id",
     "Makes this node a new shard with those slots, or a replica in that node's shard."},
    {"shunt.cluster|move", forward, -4, NO_KEYS, FOR_OPERATORS, 0,
     "from-shard to-shard first last [first last ...] | from-shard STOP",
     "Has a shard move slots to another, or stop."},
    {"shunt.cluster|remove", forward, -3, NO_KEYS, FOR_OPERATORS, 0,
     "node-id [FORCE]",
     "Removes a replica, or a primary that has no replicas and either has no slots or is dead."},
    {"shunt.cluster|status", forward, 2, NO_KEYS, FOR_OPERATORS | LOADING, 0,
     "", "Describes the cluster as this node sees it, in JSON."},
    HELP_ROW("shunt.cluster", 0),
    {0},
};

const struct command cluster_commands[] = {
    {"asking", asking, 1, NO_KEYS, FAST, ACL_CONNECTION,
     "", "Says that the next command follows an ASK."},
    {"cluster", NULL, -2, .summary = "Describes the cluster.", .subcommands = cluster_subcommands},
    {"readonly", readonly, 1, NO_KEYS, ANY_TIME | FAST, ACL_CONNECTION,
     "", "Lets a cluster's replica serve this connection's reads."},
    {"readwrite", readwrite, 1, NO_KEYS, ANY_TIME | FAST, ACL_CONNECTION,
     "", "Undoes READONLY."},
    {"shunt.cluster", NULL, -2, .flags = PRIVILEGED,
     .summary = "Changes the cluster, for shuntctl.", .subcommands = admin_subcommands},
    {"shunt.slots", NULL, -2, .flags = PRIVILEGED, .summary = "Moves slots. Only nodes use it.",
     .subcommands = moving_subcommands},
    {0},
};
// clang-format on
