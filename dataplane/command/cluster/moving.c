#include "dataplane/command/cluster/moving.h"

#include "dataplane/command/help.h"

bool moving_is_from_control(struct call *call)
{
    return (call->client->is_mover && call->client->is_piped) ||
           call_fail(call, "ERR '%s' is for this node's control process; see shuntctl cluster",
                     call->command->name);
}

bool moving_read_ticket(struct call *call, uint64_t *ticket)
{
    int64_t number;
    if (!call->worker->settings.start.is_clustered)
        return call_fail(call, "ERR This instance has cluster support disabled");
    if (!call_integer_within(call, 2, 1, INT64_MAX, &number))
        return false;
    *ticket = (uint64_t)number;
    return true;
}

const struct slot_batch *moving_arrival(const struct cluster_map *map, uint64_t ticket)
{
    for (unsigned i = 0; i < map->arrival_count; i++) {
        if (map->arrivals[i].ticket == ticket)
            return &map->arrivals[i];
    }
    return NULL;
}

bool moving_find_arrival(struct call *call, struct slot_batch *batch)
{
    uint64_t ticket;
    if (!moving_read_ticket(call, &ticket))
        return false;
    const struct slot_batch *arrival = moving_arrival(call->worker->map, ticket);
    if (!arrival)
        return call_fail(call, ERROR_VOID_TICKET);
    *batch = *arrival;
    return true;
}

bool moving_enter(struct call *call, unsigned partition, uint64_t map_version)
{
    const struct worker *worker = call->worker;
    return access_try_enter(&call->access, partition) &&
           worker->server->channel->shared->cluster.map_version == map_version &&
           (call->logging || !journal_readers(&worker->journal));
}

void moving_park(struct call *call, bool has_progressed)
{
    if (has_progressed) {
        call->client->parks = 0;
        call->parked = true;
    } else {
        call_park_for_latch(call);
    }
}

#define FOR_NODES (ADMIN | PRIVILEGED | NOSCRIPT | NO_MULTI)

// clang-format off
const struct command moving_subcommands[] = {
    {"shunt.slots|clear", clear_command, 4, NO_KEYS, FOR_NODES | WRITE | DISCARDS, 0,
     "ticket cursor", "Deletes what this node has in the slots that are arriving."},
    {"shunt.slots|confirm", confirm_command, 3, NO_KEYS, FOR_NODES, 0,
     "ticket", "Tells whether this node knows how an attempt ended."},
    {"shunt.slots|depart", depart_command, 3, NO_KEYS, FOR_NODES, 0,
     "ticket", "Begins to note changes to the slots that are leaving."},
    {"shunt.slots|export", export_command, 3, NO_KEYS, FOR_NODES, 0,
     "ticket", "Gives the next keys of those slots."},
    {"shunt.slots|hold", hold_command, 3, NO_KEYS, FOR_NODES | TOKEN, 0,
     "ticket", "Makes commands on those slots wait for the attempt's end."},
    {"shunt.slots|put", put_command, -(PUT_FIRST_KEY + PUT_ARGS_PER_KEY), NO_KEYS,
     FOR_NODES | WRITE | DENYOOM | DISCARDS, 0,
     "ticket key deadline idle frequency active-times gone|string|dump value [key ...]",
     "Stores or deletes keys of the slots that are arriving."},
    {"shunt.slots|receive", receive_command, 3, NO_KEYS, FOR_NODES, 0,
     "ticket", "Readies this connection for a batch of slots."},
    {"shunt.slots|seal", seal_command, 4, NO_KEYS, FOR_NODES | WRITE, 0,
     "ticket flushes", "Checks that this node still has all that it was sent."},
    {"shunt.slots|settle", settle_command, 4, NO_KEYS, FOR_NODES, 0,
     "replicas syncs", "Waits until replicas, and perhaps the disk, have all that was sent."},
    {"shunt.slots|sweep", sweep_command, 5, NO_KEYS, FOR_NODES | WRITE | DISCARDS, 0,
     "first last cursor", "Deletes the keys of slots that are another shard's."},
    HELP_ROW("shunt.slots", 0),
    {0},
};
// clang-format on
