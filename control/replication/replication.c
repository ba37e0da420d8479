/* The role, and the order in which it changes. The history has one writer at a time: this server's
 * clients, or a link to a primary. Between two writers stands a barrier, which fixes the offset. */
#include <inttypes.h>
#include <unistd.h>

#include "base/allocate.h"
#include "base/clock.h"
#include "base/log.h"
#include "control/file.h"
#include "control/replication/download.h"
#include "control/replication/state.h"
#include "control/replication/uplink.h"

/* In `dir`, so that a restart doesn't forget the loss. */
#define LOSS_MARKER "shunt.lost-data"

/* No user can give this one. */
#define UNKNOWN_HOST "?"

enum {
    TICK_US = 100 * 1000,
    /* The pause before each dial doubles from the first to the second, until a link is up. */
    LEAST_REDIAL_US = 50 * 1000,
    MOST_REDIAL_US = 1000 * 1000,
    /* A script that is stuck holds up a barrier, and must not hold up a shutdown. */
    LEAST_QUIESCE_MS = 1000,
};

static bool is_replica(const struct replication *replication)
{
    return settings_say_replica(replication->settings);
}

void replication_wake(struct replication *replication)
{
    event_active(replication->step, EV_TIMEOUT, 0);
}

bool replication_is_settled(const struct replication *replication)
{
    return !replication->link && !replication->needs_barrier && !replication->barrier.cut_id &&
           !replication->barrier.pipe;
}

static void set_lost_data(struct replication *replication, bool has_lost_data)
{
    replication->settings->has_lost_data = has_lost_data;
    if (!has_lost_data)
        unlink(LOSS_MARKER);
    else if (!file_replace(LOSS_MARKER, SLICE("This primary has lost data that its replicas hold. "
                                              "REPLICAOF deletes this file.\n")))
        log_error("can't write " LOSS_MARKER ", so a restart would overwrite the replicas: %m");
}

static void change_role(struct replication *replication, const struct host_port *primary)
{
    replication->role_has_changed |= is_replica(replication) != (primary->host[0] != '\0');
    replication->settings->primary = *primary;
    set_lost_data(replication, false);
    replication->follows |= is_replica(replication);
    replication->needs_barrier = replication->follows;
    replication->is_halted = false;
    replication->next_dial_us = replication->redial_us = replication->link_lost_at_us = 0;
    replication->link_error[0] = '\0';
    if (replication->link)
        uplink_end(replication->link);
    status_publish(replication);
    status_publish_settings(replication, true);
    replication_wake(replication);
}

void replication_follow(struct replication *replication, const struct host_port *primary)
{
    log_notice("becoming a replica of %s:%" PRId64, primary->host, primary->port);
    change_role(replication, primary);
}

void replication_await_primary(struct replication *replication)
{
    change_role(replication, &(struct host_port){UNKNOWN_HOST});
}

void replication_hold_writes(struct replication *replication, bool holds)
{
    if (replication->is_held == holds)
        return;
    replication->is_held = holds;
    replication->needs_barrier |= holds && replication->is_active;
    status_publish_settings(replication, false);
    replication_wake(replication);
}

struct replication_progress replication_progress(const struct replication *replication)
{
    return (struct replication_progress){
        .offset = replication->has_no_past ? 0 : replication->backlog.end,
        .link_is_up = replication->link && uplink_is_up(replication->link),
        .is_settled = replication_is_settled(replication)};
}

void replication_promote(struct replication *replication)
{
    if (replication->settings->has_lost_data)
        log_warning("serving what the crash left, as REPLICAOF NO ONE asks");
    /* Its siblings are about to be pointed at it. */
    replication->has_had_replicas |= replication->follows && !replication->has_no_past;
    replication->is_emptied = false;
    change_role(replication, &(struct host_port){0});
}

void replication_lose_link(struct replication *replication, bool was_up, bool was_asked_to)
{
    uint64_t now_us = clock_monotonic_us();
    replication->link = NULL;
    replication->needs_barrier = true;
    if (was_up && !was_asked_to)
        replication->link_lost_at_us = now_us;
    if (was_up && !replication->has_no_past)
        replication->redial_us = 0;
    replication->redial_us = LESSER(GREATER(2 * replication->redial_us, (uint64_t)LEAST_REDIAL_US),
                                    (uint64_t)MOST_REDIAL_US);
    replication->next_dial_us = was_asked_to ? 0 : now_us + replication->redial_us;
    replication_wake(replication);
}

static void finish_promotion(struct replication *replication)
{
    replication->follows = false;
    replication->needed_at_us = replication->now_us;
    history_branch(replication, NULL);
    log_notice("now a primary, from offset %" PRIu64, replication->backlog.end);
}

static void step_role(struct replication *replication)
{
    if (replication->follows && !replication->is_active) {
        history_renew(replication);
        history_start(replication, replication->backlog.end, 0);
        replication->has_no_past = true;
    }
    if (replication->link)
        uplink_step(replication->link);
    if (replication->link || replication->barrier.cut_id || replication->barrier.pipe)
        return;
    if (replication->needs_barrier) {
        barrier_raise(replication);
    } else if (replication->follows && !is_replica(replication)) {
        finish_promotion(replication);
    } else if (replication->follows && !replication->is_halted && !replication->is_quiescing &&
               strcmp(replication->settings->primary.host, UNKNOWN_HOST) != 0 &&
               replication->now_us >= replication->next_dial_us) {
        replication->link = uplink_open(replication);
    }
}

static void step_quiescence(struct replication *replication)
{
    bool is_late = replication->now_us >= replication->quiesce_deadline_us, is_behind = false;
    REPLICA_EACH (replica, replication) {
        if (!replication->waits_for_replicas || replica->request.wants_only_rdb ||
            !replica->request.is_psync || replica_is_caught_up(replication, replica))
            continue;
        is_behind = true;
        if (is_late)
            log_warning("replica %s:%" PRId64 " is %" PRIu64 " bytes behind at the shutdown",
                        replica->request.address.host, replica->request.address.port,
                        replication->backlog.end - replica->acked);
    }
    if (!is_late && (is_behind || !replication_is_settled(replication)))
        return;
    void (*done)(void *context) = replication->quiesced;
    replication->quiesced = NULL;
    done(replication->quiesced_context);
}

static void on_step(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct replication *replication = context;
    if (!replication->is_attached)
        return;
    replication->now_us = clock_monotonic_us();
    step_role(replication);
    failover_step(replication);
    replicas_step(replication);
    full_sync_step(replication);
    status_publish(replication);
    status_publish_settings(replication, false);
    /* Last, so that whoever's WAIT these end finds the same in INFO and ROLE. */
    receipts_step(replication);
    if (replication->is_active && !evtimer_pending(replication->tick, NULL))
        evtimer_add(replication->tick, &(struct timeval){.tv_usec = TICK_US});
    if (replication->quiesced)
        step_quiescence(replication);
}

void replication_quiesce(struct replication *replication, int64_t wait_ms,
                         void (*done)(void *context), void *context)
{
    if (!replication->is_attached || !replication->is_active) {
        done(context);
        return;
    }
    replication->quiesced = done;
    replication->quiesced_context = context;
    replication->waits_for_replicas = wait_ms > 0;
    replication->quiesce_deadline_us =
        clock_monotonic_us() + (uint64_t)GREATER(wait_ms, (int64_t)LEAST_QUIESCE_MS) * 1000;
    if (!replication->is_quiescing) {
        if (replication->waits_for_replicas && replicas_any(replication)) {
            log_notice("holding writes, and waiting for replicas to catch up");
            receipts_ask(replication);
        }
        replication->is_quiescing = replication->needs_barrier = true;
        if (replication->link)
            uplink_end(replication->link);
        status_publish_settings(replication, false);
    }
    replication_wake(replication);
}

void replication_resume(struct replication *replication)
{
    replication->is_quiescing = false;
    replication->quiesced = NULL;
    status_publish_settings(replication, false);
    replication_wake(replication);
}

bool replication_position(const struct replication *replication, struct position *position)
{
    *position = history_position(replication);
    return replication->is_quiescing && replication->is_active && !replication->has_no_past &&
           replication_is_settled(replication);
}

void replication_inherit_role(struct replication *replication)
{
    struct settings running;
    channel_read_settings(&replication->control->channel, &running);
    struct host_port *primary = &replication->settings->primary;
    if (strcmp(primary->host, running.replication.primary.host) != 0 ||
        primary->port != running.replication.primary.port)
        log_warning("keeping the role that the data plane has, which isn't the configured one; "
                    "REPLICAOF changes it");
    *primary = running.replication.primary;
    replication->settings->has_lost_data = running.replication.has_lost_data;
}

void replication_take_over(struct replication *replication)
{
    struct channel *channel = &replication->control->channel;
    struct replication_status status;
    board_read_status(&channel->shared->replication, &status);
    replication_inherit_role(replication);
    replication->is_emptied = status.is_emptied;
    replication->follows = status.follows || is_replica(replication);
    replication->is_active = status.has_backlog && channel->shared->log_readers & LOG_REPLICAS;
    replication->needs_barrier = replication->is_active;
    replication->link_lost_at_us =
        status.link == LINK_UP ? status.link_heard_at_us : status.link_lost_at_us;
    if (replication->is_active) {
        const struct checkpoint *at = &replication->control->aof.merge.checkpoint;
        replication->lineage = status.lineage;
        replication->has_had_replicas = status.has_had_replicas;
        replication->database = GREATER(at->stream.database, 0);
        backlog_reset(&replication->backlog, at->stream.offset);
        tap_set_flowing(replication->tap, true);
    } else {
        channel->shared->log_readers &= ~(unsigned)LOG_REPLICAS;
    }
    replication->is_taken_over = true;
    status_publish_settings(replication, false);
}

/* Begins a fresh data plane's history where its files say that they stand. */
static void restore_history(struct replication *replication, const struct position *loaded)
{
    /* After a crash that the AOF has made good, the backlog still leads up to there. */
    if (strcmp(loaded->id, replication->lineage.id) != 0 ||
        loaded->offset != replication->backlog.end) {
        history_renew(replication);
        backlog_reset(&replication->backlog, loaded->id[0] ? loaded->offset : 0);
        replication->has_had_replicas = false;
        replication->link_lost_at_us = 0;
    }
    replication->follows = is_replica(replication);
    replication->has_no_past = false;
    if (!loaded->id[0])
        return;
    memcpy(replication->lineage.id, loaded->id, sizeof loaded->id);
    history_start(replication, loaded->offset, loaded->database);
    /* A replica may have more of the old history than the files did. */
    if (!replication->follows)
        history_branch(replication, NULL);
}

void replication_attach(struct replication *replication, const struct position *loaded)
{
    replication->needed_at_us = replication->now_us = clock_monotonic_us();
    milestones_open(&replication->milestones, replication->control->channel.shared->core_count);
    if (!replication->is_taken_over)
        restore_history(replication, loaded);
    if (replication->settings->has_lost_data)
        log_error(
            "this primary has lost data that its replicas hold, so it serves nothing until it "
            "is made a replica, or is sent REPLICAOF NO ONE");
    replication->is_attached = true;
    on_step(-1, 0, replication);
}

void replication_hear(struct replication *replication, unsigned core, const struct message *message,
                      struct slice payload)
{
    if (message->type == MESSAGE_ACKS_WANTED) {
        uint64_t *wanted = &replication->wanted_below[stamp_core(message->number)];
        *wanted = GREATER(*wanted, message->number + 1);
    } else {
        replicas_hear(replication, core, message, payload);
    }
    replication_wake(replication);
}

void replication_detach(struct replication *replication)
{
    replication->is_attached = false;
    if (replication->link)
        uplink_abort(replication->link);
    barrier_abandon(replication);
    replicas_forget(replication);
    milestones_close(&replication->milestones);
    memset(replication->wanted_below, 0, sizeof replication->wanted_below);
    replication->needs_barrier = false;
    if (replication->failover == FAILOVER_WAITING)
        replication_abort_failover(replication);
}

void replication_retire(struct replication *replication, bool has_aof, bool is_last)
{
    struct control *control = replication->control;
    struct replication_status status;
    board_read_status(&control->channel.shared->replication, &status);
    tap_drain(replication->tap);
    tap_set_flowing(replication->tap, false);
    memset(replication->last_stamps, 0, sizeof replication->last_stamps);

    struct position position = history_position(replication);
    if (has_aof && replication->is_active && !replication->has_no_past)
        position_end_aof_with(&position, control->aof.merge.checkpoint.path);
    replication->is_active = replication->is_taken_over = false;
    bool was_asked_to_stop = is_last && replication->is_quiescing;
    if (status.has_had_replicas && !has_aof && !is_replica(replication) && !was_asked_to_stop)
        set_lost_data(replication, true);
}

struct replication *replication_open(struct control *control)
{
    struct replication *replication = allocate_zeroed(sizeof *replication);
    replication->tap = tap_open(control->base, history_deliver, replication);
    if (!replication->tap) {
        free(replication);
        return NULL;
    }
    replication->control = control;
    replication->config = &control->config.replication;
    replication->settings = &control->config.settings.replication;
    replication->step = evtimer_new(control->base, on_step, replication);
    replication->tick = evtimer_new(control->base, on_step, replication);
    control->aof.tap = (struct merge_tap){tap_feed, replication->tap};
    history_renew(replication);
    if (is_replica(replication))
        set_lost_data(replication, false);
    replication->settings->has_lost_data = access(LOSS_MARKER, F_OK) == 0;
    /* What a crash left of a full sync. */
    unlink(FILE_FROM_PRIMARY);
    unlink(FILE_FOR_REPLICAS);
    return replication;
}

void replication_close(struct replication *replication)
{
    event_free(replication->step);
    event_free(replication->tick);
    tap_close(replication->tap);
    backlog_reset(&replication->backlog, 0);
    free(replication);
}
