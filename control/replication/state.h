/* Replication's parts, and what they ask of each other. Private to replication/. */
#pragma once

#include "control/control.h"
#include "control/replication/backlog.h"
#include "control/replication/milestones.h"
#include "control/replication/replication.h"
#include "control/replication/tap.h"
#include "control/snapshot/snapshotter.h"
#include "dataplane/channel/record.h"

#define FILE_FOR_REPLICAS "temp-for-replicas.rdb"

#define US_PER_S UINT64_C(1000000)

struct replica {
    unsigned core;
    uint64_t client_id;
    struct sync_request request;
    enum replica_stage stage;
    bool has_position; /* `next` is set, and the backlog is kept from there. */
    uint64_t next;
    int file; /* Its snapshot, while it is receiving that. */
    uint64_t file_size, file_sent;
    size_t window_used;
    bool has_acked;
    uint64_t acked, synced;
    uint64_t heard_at_us, prodded_at_us;
    uint64_t lagging_since_us; /* Over its soft limit, or zero. */
};

/* One snapshot, for all the replicas that were waiting when it began. */
struct full_sync {
    struct snapshot_order order;
    bool is_ordered, has_begun, is_cut, is_written;
    struct position position;
};

struct barrier {
    uint64_t cut_id; /* Until its cut has come out of the log. */
    struct pipe *pipe;
};

struct replication {
    struct control *control;
    const struct replication_config *config;
    struct replication_settings *settings; /* In control's config. */
    struct event *step, *tick;
    bool is_attached;
    bool is_taken_over;
    uint64_t now_us; /* As of the last step. */

    /* The history. While it is active the cores log for replicas, and the offset moves. */
    struct tap *tap;
    bool is_active;
    bool follows;     /* It is a primary's. This lags behind a promotion. */
    bool has_no_past; /* Nobody else can know its id, so only a full sync will do. */
    struct lineage lineage;
    struct backlog backlog;
    int database;
    uint64_t big_start, big_end;
    struct barrier barrier;
    bool needs_barrier, role_has_changed;

    struct replica *replicas[REPLICA_LIMIT];
    struct full_sync full_sync;
    bool has_had_replicas;
    uint64_t needed_at_us; /* When the backlog last had a use. */
    uint64_t pinged_at_us;
    struct milestones milestones;
    uint64_t last_stamps[CORE_LIMIT];
    uint64_t wanted_below[CORE_LIMIT]; /* For WAIT: ask for acks once these stamps are in. */

    struct uplink *link;
    bool is_emptied; /* By a full sync that failed to load. */
    bool is_halted;  /* By something that trying again wouldn't mend. */
    uint64_t next_dial_us, redial_us, link_lost_at_us;
    char link_error[sizeof((struct replication_status *)0)->link_error];

    enum failover_state failover;
    struct failover_order failover_order;
    uint64_t failover_deadline_us;

    bool is_held; /* By a cluster. */

    bool is_quiescing;
    bool waits_for_replicas;
    uint64_t quiesce_deadline_us;
    void (*quiesced)(void *context); /* NULL once it has been called. */
    void *quiesced_context;
};

#define REPLICATION_COUNT(owner, name, amount) \
    counter_add(&(owner)->control->channel.shared->replication.counters.name, (int64_t)(amount))

/* The body may drop `replica`. */
#define REPLICA_EACH(replica, replication)                                           \
    for (struct replica **replica##_slot = (replication)->replicas, *replica;        \
         replica##_slot < (replication)->replicas + REPLICA_LIMIT; replica##_slot++) \
        if ((replica = *replica##_slot))

/* replication.c */

/* Whether no write is under way, in the link or the log, that began before the last change. */
bool replication_is_settled(const struct replication *replication);

/* The link has gone, and `replication->link_error` says why unless it was asked to. */
void replication_lose_link(struct replication *replication, bool was_up, bool was_asked_to);

/* history.c */

/* Begins the stream at `offset`, keeping the backlog only if it ends there. */
void history_start(struct replication *replication, uint64_t offset, int database);
void history_stop(struct replication *replication);

/* Takes a new id that shares nothing with the last. */
void history_renew(struct replication *replication);

/* Goes on under another id, or with NULL a random one. Replicas are dropped, to learn it. */
void history_branch(struct replication *replication, const char *id);

/* Whether a replica that stands at `offset` in the history `id` can be fed from the backlog. */
bool history_can_continue(const struct replication *replication, const char *id, uint64_t offset);

struct position history_position(const struct replication *replication);

uint64_t history_new_cut_id(void);

/* The tap's hook. */
void history_deliver(void *context, const struct delivery *delivery);

/* barrier.c */

/* Waits out every write that began under the settings before those now published. */
void barrier_raise(struct replication *replication);
void barrier_abandon(struct replication *replication);

/* replicas.c */

void replicas_hear(struct replication *replication, unsigned core, const struct message *message,
                   struct slice payload);

/* Answers the new ones, feeds them all, applies the limits, and trims the backlog. */
void replicas_step(struct replication *replication);

void replica_send(struct replication *replication, struct replica *replica, struct slice bytes);
void replica_drop(struct replication *replication, struct replica *replica, const char *why);

/* All that have been answered. */
void replicas_drop(struct replication *replication, const char *why);

/* All of them, telling no core. */
void replicas_forget(struct replication *replication);

bool replicas_any(struct replication *replication);

/* Online, and has acknowledged the whole stream. */
bool replica_is_caught_up(const struct replication *replication, const struct replica *replica);

/* full_sync.c */

void full_sync_add(struct replication *replication, struct replica *replica);
void full_sync_note_cut(struct replication *replication, uint64_t cut_id);
void full_sync_step(struct replication *replication);

/* receipts.c */

/* Tells the cores what each replica has, and asks for acks where a WAIT needs them. */
void receipts_step(struct replication *replication);
void receipts_ask(struct replication *replication);

/* failover.c */

void failover_step(struct replication *replication);

/* The target has answered PSYNC FAILOVER. */
void failover_note_answer(struct replication *replication, bool accepted);

/* status.c */

/* Publishes the settings that follow from the state, if they have changed or `regardless`. */
void status_publish_settings(struct replication *replication, bool regardless);
void status_publish(struct replication *replication);
