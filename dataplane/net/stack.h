/* The stack's state, and what all its files use. Private to net/. */
#pragma once

#include "dataplane/net/checksum.h"
#include "dataplane/net/headers.h"
#include "dataplane/net/neighbour.h"
#include "dataplane/net/path.h"
#include "dataplane/net/prediction.h"
#include "dataplane/net/rate.h"
#include "dataplane/net/tcb.h"
#include "dataplane/net/tcb_table.h"

#define SECOND_US ((uint64_t)1000 * 1000)

enum { ANSWER_LIMIT = 128 };

/* Finished frames that belong to no connection: ARP, ICMP, cookies and RST. */
struct answers {
    unsigned first, count;
    uint32_t sizes[ANSWER_LIMIT];
    uint8_t *frames;
};

struct net {
    uint64_t now_us;
    /* When to look at what has a deadline but no timer on the wheel. It may be too early. */
    uint64_t chores_us;
    const struct net_hooks *hooks;
    void *context;
    struct net_counters *counters;
    struct tcb_table table;
    struct list ready;      /* Connections that may have something to send. */
    struct list unresolved; /* Those that would, if their next hop's MAC were known. */
    /* Changes when a known MAC or a path's MTU does. Never zero. */
    uint32_t route_version;
    uint8_t ethernet_size;
    /* What follows the destination in an Ethernet header of ours, for IP of each family. */
    uint8_t ethernet_tails[FAMILY_COUNT]
                          [sizeof(struct mac) + sizeof(uint16_t) + sizeof(struct vlan_tag)];
    bool predicts; /* There is no VLAN, and the first address is IPv4. */
    struct prediction prediction;
    unsigned local_count;
    struct ip_prefix locals[ADDRESS_LIMIT + 1];
    struct net_config config;
    struct answers answers;

    size_t half_open;
    uint64_t cookies_good_until_us;
    size_t reassembly_bytes;
    struct list orphans; /* The longest without progress comes first. */
    size_t orphan_count, orphan_bytes;
    struct time_wait *time_waits; /* NULL until one is needed. */
    struct list hurried;          /* Recoveries whose deadline is nearer than the wheel's tick. */
    uint32_t keepalive_s;
    size_t next_to_rearm; /* The chain that a change of keepalive has reached, or SIZE_MAX. */

    struct rate icmp_rate, reset_rate;
    unsigned warned; /* A bit for each net_warning. */
    uint64_t announce_again_us;
    struct neighbours neighbours;
    struct paths paths;
    struct wheel wheel;
};

#define NET_COUNT(net, name) counter_add(&(net)->counters->name, 1)

/* Counts the reason and is false, for `return DROP(...)`. */
#define DROP(net, reason) (NET_COUNT(net, reason), false)

/* Queues an answer of `size` bytes for the caller to write. NULL if too many are waiting. */
uint8_t *net_answer(struct net *net, size_t size);

void net_warn(struct net *net, enum net_warning warning, struct ip_address address);

/* The address's place among our own, or local_count. */
unsigned net_find_local(const struct net *net, struct ip_address address);

static inline void net_plan_chores(struct net *net, uint64_t due_us)
{
    net->chores_us = LESSER(net->chores_us, due_us);
}

/* Has each connection look up its next hop and its MTU again before it next sends. */
static inline void net_change_routes(struct net *net)
{
    net->route_version += 2;
}

static inline bool frame_is_first_hand(const struct frame *frame)
{
    return !(frame->flags & FRAME_FORWARDED);
}

static inline struct mac frame_sender(const struct frame *frame)
{
    return ((const struct ethernet_header *)frame->data)->source;
}

/* True if the flow is another core's, and the frame has been passed on. */
static inline bool net_steer(struct net *net, const struct flow *flow, const struct frame *frame)
{
    return frame_is_first_hand(frame) && net->hooks->steer &&
           net->hooks->steer(net->context, flow, frame);
}

static inline void net_share(struct net *net, const struct frame *frame)
{
    if (frame_is_first_hand(frame) && net->hooks->share)
        net->hooks->share(net->context, frame);
}
