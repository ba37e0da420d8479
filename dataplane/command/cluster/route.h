/* Whether a client's command runs here, or where it is sent instead. Only for a client that
 * `is_routed`. A command is routed when it is admitted, and afresh each time that it has parked. */
#pragma once

#include "dataplane/command/cluster/transit.h"
#include "dataplane/command/observe/observe.h"

struct route {
    enum {
        ROUTE_HERE,
        ROUTE_MOVED,
        ROUTE_ASK,
        ROUTE_CROSSSLOT, /* Its keys are on more than one machine. */
        ROUTE_UNSERVED,  /* No shard has the slot. */
        ROUTE_DOWN,
    } verdict;
    uint16_t slot;
    uint16_t node; /* For a redirection. */
};

/* Also what a write gets at the fence. */
extern const char route_error_down[];

enum { ROUTE_ERROR_LIMIT = 96 };

/* The error for any route but ROUTE_HERE, which is counted as given. */
const char *route_error(struct worker *worker, struct route route, char text[ROUTE_ERROR_LIMIT]);

/* Replies with that, and spoils the client's transaction, or ends it if the command is EXEC. */
void route_refuse(struct call *call, struct route route);

/* Where the client's command belongs, if it is run with `flags`. Neither its port nor ASKING is
 * considered. */
struct route route_find(const struct client *client, const struct command *command,
                        const struct request *request, unsigned flags);

/* Whether a blocked client's command may still be run here, for a writer on any core. If not, the
 * client's own core is about to send it away. */
bool route_keeps_waiter(const struct worker *worker, const struct command *command,
                        const struct request *request);

/* Dooms the client's next EXEC if the slot of a key that it watches has gone. */
void route_check_watches(struct client *client);

/* Whether this node should be taking writes, and refuses them. */
static inline bool route_meets_fence(const struct worker *worker)
{
    return worker->is_fenced && (worker->leads || !worker->map->is_known) &&
           !worker->settings.replication.holds_writes;
}

/* Calls `visit` with the slot of each key that the call names: for EXEC, the watched ones too. */
void route_each_slot(struct call *call, void (*visit)(void *context, unsigned slot), void *context);

static inline bool route_is_for_port(const struct client *client, unsigned partition)
{
    return !client->core_port ||
           store_owner(client->worker->server->store, partition) + 1 == client->core_port;
}

bool route_admits_any(struct call *call);

/* For the usual command, which has one key, in a slot of ours. */
static inline bool route_is_plainly_here(const struct client *client, const struct key *key)
{
    const struct worker *worker = client->worker;
    return likely(worker->leads && worker->map->standings[key->slot] == SLOT_OURS &&
                  route_is_for_port(client, key->partition));
}

/* False, having refused it, if it doesn't belong here. */
static inline bool route_admits(struct call *call)
{
    const struct command *command = call->command;
    call->map_version = call->worker->map_version;
    return (call->first_key && command->keys.last == command->keys.first &&
            !command_has_movable_keys(command) &&
            route_is_plainly_here(call->client, call->first_key)) ||
           route_admits_any(call);
}

/* Whether a newer map has been published. */
static inline bool route_is_stale(const struct worker *worker, uint64_t map_version)
{
    return worker->server->channel->shared->cluster.map_version != map_version;
}

/* The client's command has been answered. */
void route_end_asking(struct call *call);

/* Runs an admitted command that has its latches, unless a newer map has been published by now.
 * So whoever publishes a map and then takes a latch has seen the last of the old map there. */
static inline void route_run(struct call *call)
{
    const struct worker *worker = call->worker;
    call->parked = route_is_stale(worker, call->map_version);
    if (unlikely(call->parked) || (unlikely(worker->has_transit) && !transit_admits(call)))
        return;
    call_run_handler(call);
    if (unlikely(call->client->is_asking) && !call->parked)
        route_end_asking(call);
}
