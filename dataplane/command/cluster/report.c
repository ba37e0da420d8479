#include "dataplane/command/cluster/report.h"

#include "dataplane/command/cluster/handlers.h"
#include "dataplane/command/cluster/route.h"
#include "dataplane/command/cluster/sight.h"
#include "dataplane/command/info_line.h"

struct tally {
    unsigned assigned_slots, failed_slots, served_slots;
    unsigned serving_endpoints;
};

static struct tally tally_slots(const struct cluster_map *map)
{
    struct tally tally = {0};
    /* A node's cores come in order, so each is met in one stretch of that node's slots. */
    uint8_t next_cores[NODE_LIMIT] = {0};
    for (unsigned slot = 0; map->is_known && slot < SLOT_COUNT; slot++) {
        unsigned owner = map->owners[slot];
        if (owner == NO_NODE)
            continue;
        unsigned core = endpoint_for_slot(&map->nodes[owner], slot).core;
        tally.serving_endpoints += core >= next_cores[owner];
        next_cores[owner] = (uint8_t)(core + 1);
        tally.assigned_slots++;
        tally.failed_slots += map->standings[slot] == SLOT_DOWN || !map->nodes[owner].is_alive;
        tally.served_slots += standing_is_served(map->standings[slot]);
    }
    return tally;
}

/* Whether this node does its own part, as in Redis without cluster-require-full-coverage. */
static void add_state(struct buffer *out, const struct worker *worker, struct tally tally)
{
    const struct cluster_map *map = worker->map;
    bool is_ok = tally.assigned_slots > 0 && !route_meets_fence(worker) &&
                 (map->is_member || !worker->settings.start.is_clustered);
    buffer_printf(out, "cluster_state:%s\r\n", is_ok ? "ok" : "fail");
}

void cluster_info_command(struct call *call)
{
    if (!call_has_map(call))
        return;
    const struct cluster_map *map = call->worker->map;
    struct tally tally = tally_slots(map);
    uint64_t endpoints = endpoint_is_apart(map, call->client), epoch = 0;
    for (const struct cluster_node *node = map->nodes; node < map->nodes + map->node_count;
         node++) {
        endpoints += endpoint_count(node);
        epoch = GREATER(epoch, node->epoch);
    }
    struct buffer text = {0};
    add_state(&text, call->worker, tally);
    info_line(&text, "cluster_slots_assigned", tally.assigned_slots);
    info_line(&text, "cluster_slots_ok", tally.assigned_slots - tally.failed_slots);
    info_line(&text, "cluster_slots_pfail", 0); /* A lease stands or it doesn't. */
    info_line(&text, "cluster_slots_fail", tally.failed_slots);
    info_line(&text, "cluster_known_nodes", (int64_t)endpoints);
    info_line(&text, "cluster_size", tally.serving_endpoints);
    info_line(&text, "cluster_current_epoch", (int64_t)epoch);
    info_line(&text, "cluster_my_epoch", (int64_t)map->nodes[map->self].epoch);
    reply_verbatim(call->reply, buffer_slice(&text));
    buffer_free(&text);
    call_pace(call, WORK_PER_SLICE);
}

void cluster_write_info(const struct worker *worker, struct buffer *out)
{
    info_line(out, "cluster_enabled", worker->map != NULL);
    if (!worker->map || !worker->settings.start.is_clustered)
        return;
    const struct cluster_map *map = worker->map;
    const struct cluster_board *board = &worker->server->channel->shared->cluster;
    struct tally tally = tally_slots(map);
    add_state(out, worker, tally);
    info_line(out, "cluster_etcd_reachable",
              board->reaches_etcd && worker->server->control_id != 0);
    info_line(out, "cluster_fenced", route_meets_fence(worker));
    info_line(out, "cluster_members", map->node_count - (map->node_count > 0 && !map->is_member));
    info_line(out, "cluster_slots_served", tally.served_slots);
    info_line(out, "cluster_slots_unavailable",
              SLOT_COUNT - tally.assigned_slots + tally.failed_slots);
    info_line(out, "cluster_my_epoch", (int64_t)map->nodes[map->self].epoch);
#define ADD(name, help) info_line(out, #name, (int64_t)counter_get(&board->counters.name));
    CLUSTER_COUNTERS(ADD)
#undef ADD
}
