/* A poll core: one turn of its loop at a time. It knows nothing of DPDK, threads or real clocks, so
 * that a test can drive several cores in one thread. */
#pragma once

#include "dataplane/client/server.h"
#include "dataplane/net/link.h"
#include "dataplane/net/rss.h"

struct core;

/* What the cores of one port have in common. It must outlive them. */
struct core_group {
    struct server *server;
    struct net_config net;
    struct rss rss;
    unsigned queue_count; /* The first cores have a queue each. */
    struct relay *relays[CORE_LIMIT];
};

/* Call on the thread that will run it. No core may take a turn until all have been made. */
struct core *core_new(struct core_group *group, unsigned index, struct link *device);

/* Drops its clients. No core of the group may take another turn. */
void core_free(struct core *core);

enum turn {
    TURN_IDLE,
    TURN_WAITING, /* It has clients that can't proceed until another core, or control, has. */
    TURN_BUSY,
};

enum turn core_turn(struct core *core);

/* Until when the core may sleep if no frame arrives and its bell isn't rung. Arm the bell first. */
uint64_t core_next_due_us(struct core *core);

/* Begins a stop: no more commands run, and clients are closed after the replies due to them. */
void core_stop(struct core *core);

/* After core_stop(): whether every client has gone and its peer knows. */
bool core_has_stopped(const struct core *core);
