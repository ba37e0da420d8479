#include "dataplane/core/core.h"

#include "base/allocate.h"
#include "dataplane/client/tracking.h"
#include "dataplane/client/waiter.h"
#include "dataplane/command/acl/users.h"
#include "dataplane/command/observe/stats.h"
#include "dataplane/command/pause.h"
#include "dataplane/core/connection.h"
#include "dataplane/core/state.h"
#include "dataplane/script/script.h"
#include "dataplane/snapshot/saver.h"

static void yield(struct worker *worker)
{
    struct core *core = core_of(worker);
    batch_spill(&core_level(core)->batch);
    meter_end(&core->meter, worker, true);
    worker->nested = true;
    core_turn(core);
    worker->nested = false;
    const struct platform *platform = &worker->server->platform;
    meter_begin(&core->meter, worker, platform->monotonic_us(platform->context));
}

struct core *core_new(struct core_group *group, unsigned index, struct link *device)
{
    struct core *core = allocate_aligned(sizeof *core);
    struct worker *worker = &core->worker;
    worker_open(worker, group->server, index, yield);
    stats_open(worker);
    saver_open(worker);
    core->rss = group->rss;
    struct net_config config = group->net;
    config.core_port = rss_port_of_core(&group->rss, index);
    core->net = net_new(&config, &connection_hooks, core,
                        &group->server->channel->shared->lanes[index].net_counters, worker->now_us);
    worker->net = core->net;
    relay_open(&core->relay, worker, device, group->relays, group->queue_count);
    group->relays[index] = &core->relay;
    liaison_open(&core->liaison, worker);
    for (size_t i = 0; i < LENGTH(core->levels); i++)
        batch_open(&core->levels[i].batch, worker);
    upkeep_open(&core->upkeep, worker);
    compactor_open(&core->compactor, worker);
    core->meter.counters = &group->server->channel->shared->lanes[index].turns;
    return core;
}

void core_free(struct core *core)
{
    LIST_EACH (node, &core->worker.clients) {
        struct client *client = CONTAINER_OF(node, struct client, link);
        client->waits = 0;
        client_free(client, false);
    }
    mail_deliver(&core->worker);
    tracking_close(&core->worker);
    users_close(&core->worker);
    stats_close(&core->worker);
    saver_close(&core->worker);
    upkeep_close(&core->upkeep);
    compactor_close(&core->compactor);
    for (size_t i = 0; i < LENGTH(core->levels); i++)
        batch_close(&core->levels[i].batch);
    liaison_close(&core->liaison);
    relay_close(&core->relay);
    net_free(core->net);
    script_close(&core->worker);
    worker_close(&core->worker);
    free(core);
}

static bool run_ready_clients(struct core *core)
{
    struct worker *worker = &core->worker;
    if (likely(list_is_empty(&worker->ready) && !worker->has_ticket))
        return false;
    uint32_t ticket = worker->ticket;
    bool granted = !worker->nested && worker->has_ticket && worker_claim_token(worker);
    bool progressed = batch_run_ready(&core_level(core)->batch);
    /* Whoever the ticket was drawn for has gone, or is waiting for something else by now. */
    if (granted && worker->has_ticket && worker->ticket == ticket)
        worker_pass_token(worker);
    return progressed;
}

static bool run_burst(struct core *core, struct level *level)
{
    const struct burst *burst = &level->received.burst;
    if (likely(!core->worker.starting))
        relay_receive(&core->relay, &level->received);
    /* After receiving, so that whatever was answered before a command was sent is in force for it,
     * and whatever was published by then comes before its reply. */
    worker_refresh(&core->worker);
    users_refresh(&core->worker);
    mail_deliver(&core->worker);
    if (burst->count == 0)
        return false;
    net_input(core->net, burst->frames, burst->count);
    batch_run(&level->batch);
    return true;
}

/* Zero while some are under way. */
static uint64_t chores_next_us(const struct core *core)
{
    return LESSER(upkeep_next_us(&core->upkeep),
                  compactor_next_us(&core->compactor, &core->worker));
}

enum turn core_turn(struct core *core)
{
    struct worker *worker = &core->worker;
    const struct platform *platform = &worker->server->platform;
    struct level *level = core_level(core);
    worker->turn++;
    worker->now_us = platform->monotonic_us(platform->context);
    usage_set_clock(&worker->evictor.usage, worker->now_us);
    meter_begin(&core->meter, worker, worker->now_us);
    net_advance(core->net, worker->now_us);

    users_refresh(worker);
    pause_release_clients(worker);
    waiter_run_timers(worker);
    quorum_poll(worker);
    bool busy = !inbox_is_empty(&worker->inbox);
    mail_deliver(worker);
    busy |= run_ready_clients(core);
    bool received = run_burst(core, level);
    busy |= received | liaison_poll(&core->liaison);
    journal_advance(&worker->journal);
    while (!list_is_empty(&worker->touched))
        client_flush(LIST_FRONT(&worker->touched, struct client, touched));
    /* First, so that the replies go out in the same buffers, which are in the cache. */
    if (received)
        relay_release(&core->relay, &level->received);
    busy |= relay_transmit(&core->relay, core->net);

    upkeep_run(&core->upkeep);
    busy |= saver_advance(worker->saver);
    compactor_run(&core->compactor, worker);
    worker_ring_bells(worker);
    meter_end(&core->meter, worker, busy || chores_next_us(core) == 0);
    if (busy)
        return TURN_BUSY;
    return list_is_empty(&worker->ready) && !worker->has_ticket &&
                   !journal_is_streaming(&worker->journal) && !saver_is_active(worker->saver)
               ? TURN_IDLE
               : TURN_WAITING;
}

uint64_t core_next_due_us(struct core *core)
{
    struct worker *worker = &core->worker;
    if (relay_has_work(&core->relay) || net_has_output(core->net) ||
        mailbox_has_input(&worker->mailbox) || journal_can_release(&worker->journal) ||
        !list_is_empty(&worker->touched) || !inbox_is_empty(&worker->inbox) ||
        quorum_has_news(worker))
        return 0;
    if (saver_is_active(worker->saver))
        return worker->now_us + SAVER_NAP_US;
    return LESSER(LESSER(net_next_timer_us(core->net), wheel_next_us(&worker->timers)),
                  LESSER(chores_next_us(core), pause_next_us(worker)));
}

void core_stop(struct core *core)
{
    core->stopping = true;
    LIST_EACH (node, &core->worker.clients)
        client_close_after_replies(CONTAINER_OF(node, struct client, link));
}

bool core_has_stopped(const struct core *core)
{
    return list_is_empty(&core->worker.clients) && !net_has_unacknowledged(core->net);
}
