#include "dataplane/command/cluster/parting.h"

#include "dataplane/client/pubsub.h"
#include "dataplane/client/tracking.h"
#include "dataplane/client/transaction.h"
#include "dataplane/client/waiter.h"
#include "dataplane/command/cluster/route.h"
#include "dataplane/command/cluster/sight.h"
#include "dataplane/command/upkeep_call.h"
#include "store/soft.h"

enum {
    CLIENTS_PER_SLICE = 64,
    BUCKETS_PER_SLICE = 16,
};

/* What is cleared up in a partition, in order. */
enum stage {
    STAGE_LEASES = SOFT_LEASES,
    STAGE_REMAINS = SOFT_REMAINS,
    STAGE_TRACKED,
    STAGE_COUNT,
};

/* Copies of names, for going through them while what they came from changes. */
static void keep_name(struct buffer *names, struct slice name)
{
    buffer_append(names, &name.size, sizeof name.size);
    buffer_append(names, name.data, name.size);
}

static bool take_name(struct slice *names, struct slice *name)
{
    if (names->size == 0)
        return false;
    memcpy(&name->size, names->data, sizeof name->size);
    name->data = names->data + sizeof name->size;
    slice_advance(names, sizeof name->size + name->size);
    return true;
}

void parting_reroute_waiter(struct client *client)
{
    const struct waiter *waiter = client->waiter;
    if (!waiter || waiter->place_count == 0 || !client->worker->settings.start.is_clustered)
        return;
    struct route route =
        route_find(client, waiter->command, waiter->request, waiter->command->flags);
    /* Nothing can come behind the fence, and another node may be serving by now. */
    if (route.verdict == ROUTE_HERE && route_meets_fence(client->worker))
        route.verdict = ROUTE_DOWN;
    char text[ROUTE_ERROR_LIMIT];
    if (route.verdict != ROUTE_HERE)
        waiter_dismiss(client, route_error(client->worker, route, text));
}

/* An unasked-for SUNSUBSCRIBE is how a client learns to look for the channel elsewhere. */
static void end_subscriptions(struct client *client)
{
    const struct cluster_map *map = client->worker->map;
    struct buffer names = {0};
    size_t cursor = 0;
    for (const void *subscription;
         (subscription = names_next(&client->subscriptions->by_kind[TOPIC_SHARD], &cursor));) {
        if (!standing_is_served(map->standings[slot_of(name_of(subscription))]))
            keep_name(&names, name_of(subscription));
    }
    for (struct slice rest = buffer_slice(&names), name; take_name(&rest, &name);) {
        pubsub_unsubscribe(client, TOPIC_SHARD, name);
        struct reply push;
        if (!client_begin_push(client, &push))
            continue;
        reply_push(&push, 3);
        reply_text(&push, "sunsubscribe");
        reply_bulk(&push, name);
        reply_integer(&push, (int64_t)pubsub_count(client, TOPIC_SHARD));
        client_check_output(client);
    }
    buffer_free(&names);
}

static void reroute_clients(struct parting *parting, struct worker *worker)
{
    for (unsigned i = 0; i < CLIENTS_PER_SLICE && worker->rerouted != &worker->clients; i++) {
        struct client *client = CONTAINER_OF(worker->rerouted, struct client, link);
        worker->rerouted = worker->rerouted->next;
        parting_reroute_waiter(client);
        if (parting->has_lost_slots && client->transaction)
            route_check_watches(client);
        if (parting->has_lost_slots && client->subscriptions)
            end_subscriptions(client);
    }
    if (worker->rerouted == &worker->clients) {
        worker->rerouted = NULL;
        parting->has_lost_slots = false;
    }
}

struct gathering {
    unsigned slots;
    struct buffer names;
};

static void gather_name(void *context, struct entry *entry)
{
    struct gathering *gathering = context;
    if (sight_includes(gathering->slots, entry_key(entry)))
        keep_name(&gathering->names, entry_key(entry));
}

static void gather(struct parting *parting, const struct index *index, struct gathering *gathering)
{
    for (unsigned i = 0; i < BUCKETS_PER_SLICE; i++) {
        parting->position =
            index ? index_scan_scattered(index, parting->position, gather_name, gathering) : 0;
        if (parting->position == 0)
            return;
    }
}

/* Writes to these keys happen elsewhere from now on, so nothing here would hear of them. */
static void clear_up_some(struct parting *parting, struct call *call, unsigned partition)
{
    struct worker *worker = call->worker;
    struct gathering gathering = {parting->lost[partition]};
    if (parting->stage == STAGE_TRACKED) {
        struct roll *roll = worker_lock(worker, &worker->server->tracked[partition]);
        gather(parting, &roll->names, &gathering);
        roll_unlock(roll);
    } else {
        gather(parting, soft_index(&call->access, partition, 0, (enum soft_shelf)parting->stage),
               &gathering);
    }
    for (struct slice rest = buffer_slice(&gathering.names), name; take_name(&rest, &name);) {
        struct key key = key_of(name, 0);
        if (parting->stage == STAGE_TRACKED)
            tracking_invalidate(worker, name, partition, 0);
        else
            soft_void(&call->access, &key);
    }
    buffer_free(&gathering.names);
}

/* The latch waits out any command that began under an older map. */
static void clear_up_shard(struct parting *parting, struct call *call)
{
    struct worker *worker = call->worker;
    while (parting->partitions_left > 0 &&
           !parting->lost[worker->shard_start + parting->partitions_left - 1])
        parting->partitions_left--;
    unsigned partition = worker->shard_start + parting->partitions_left - 1;
    if (parting->partitions_left == 0 || mail_is_congested(worker) ||
        !access_try_alone(&call->access, partition))
        return;
    upkeep_begin_call(call);
    call->access.leaves_expired = true;
    clear_up_some(parting, call, partition);
    call_finish(call);
    call->access.leaves_expired = false;
    if (parting->position == 0 && ++parting->stage == STAGE_COUNT) {
        parting->stage = 0;
        parting->lost[partition] = 0;
    }
}

static void look_at_map(struct parting *parting, struct worker *worker)
{
    parting->map_version = worker->map_version;
    parting->met_fence = route_meets_fence(worker);
    worker->rerouted = worker->clients.next;
    for (unsigned i = 0; i < PARTITION_COUNT; i++) {
        uint16_t served = (uint16_t)sight_served_slots(worker->map, i);
        if (parting->served[i] & ~served) {
            parting->lost[i] |= parting->served[i] & ~served;
            parting->has_lost_slots = true;
            parting->partitions_left = worker->shard_size;
            parting->stage = parting->position = 0;
        }
        parting->served[i] = served;
    }
}

static bool has_news(const struct parting *parting, const struct worker *worker)
{
    return parting->map_version != worker->map_version ||
           parting->met_fence != route_meets_fence(worker);
}

bool parting_has_work(const struct parting *parting, const struct worker *worker)
{
    return has_news(parting, worker) || worker->rerouted || parting->partitions_left > 0;
}

void parting_run(struct parting *parting, struct call *call)
{
    struct worker *worker = call->worker;
    if (has_news(parting, worker))
        look_at_map(parting, worker);
    /* The command that yielded may yet block or subscribe, by the map that it began under. */
    if (worker->nested)
        return;
    if (worker->rerouted)
        reroute_clients(parting, worker);
    if (parting->partitions_left > 0)
        clear_up_shard(parting, call);
}
