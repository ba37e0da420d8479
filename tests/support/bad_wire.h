/* A simulated wire between two stacks, ends 0 and 1, that mistreats frames as a seed decides. It is
 * also both ends' device: it does the offloads that they ask for, and checks what they send. */
#pragma once

#include "dataplane/net/net.h"

/* Chances are in thousandths, for each frame. */
struct wire_faults {
    unsigned loss[2]; /* By the sending end. */
    unsigned duplication, corruption, reordering;
    uint64_t delay_us;
    uint64_t lateness_us; /* The most that a reordered or duplicated frame is late by. */
    uint64_t outage_from_us, outage_until_us;
    uint64_t calm_from_us; /* From then on, nothing above happens but the delay. */

    uint64_t narrow_from_us; /* From then on, the path takes no more than `narrow_mtu`, if set. */
    unsigned narrow_mtu;
    bool narrow_sends_icmp;
    unsigned stripped_options; /* A bit for each kind of option that SYNs lose on the way. */
};

struct bad_wire {
    struct wire_faults faults;
    struct net_config configs[2];
    bool traces; /* Prints each segment as it is sent, and as it arrives. */
    uint64_t random;
    uint64_t sent_count;
    uint64_t digest; /* Of every frame that was sent, and when. */
    size_t count, capacity;
    struct passage **heap;
};

/* Carries off up to `limit` frames from the stack. Returns what was wrong with one, or NULL. */
const char *bad_wire_collect(struct bad_wire *wire, unsigned end, struct net *net, size_t limit,
                             uint64_t now_us);

/* Gives the stack one burst of the frames that have reached it, if the next to arrive are its. */
void bad_wire_deliver(struct bad_wire *wire, unsigned end, struct net *net, uint64_t now_us);

/* When the next frame arrives, or UINT64_MAX. */
uint64_t bad_wire_next_us(const struct bad_wire *wire);

void bad_wire_close(struct bad_wire *wire);
