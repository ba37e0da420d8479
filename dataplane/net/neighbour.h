/* Which MAC a packet goes to next: the route, and a cache of what ARP and IPv6's neighbour
 * discovery have found. Both families age as in RFC 4861 section 7.3. A connection that is making
 * progress proves its neighbour, so it keeps the MAC and comes back here only when it is in
 * trouble. */
#pragma once

#include "base/list.h"
#include "dataplane/net/net.h"

enum {
    NEIGHBOUR_SETS = 1024,
    NEIGHBOUR_WAYS = 4,
};

struct neighbour {
    struct ip_address address;
    struct mac mac;
    bool known;
    uint8_t asks;        /* Since it was last heard, or ceased to be known. */
    uint64_t touched_us; /* When it was last heard from or, while awaited, asked for. */
    struct list awaited;
};

/* A full set forgets an unknown entry, or else its oldest, which costs one more request. */
struct neighbours {
    struct list awaited; /* Those that have been asked for, longest ago first. */
    struct neighbour sets[NEIGHBOUR_SETS][NEIGHBOUR_WAYS];
};

bool neighbour_has_route(const struct net *net, struct ip_address to);

/* The MAC of the next hop to `to`. If that isn't known, asks for it and is false. */
bool neighbour_resolve(struct net *net, struct ip_address to, struct mac *mac);

/* Where an answer to `frame` goes: the next hop if that is known, and else back the way it came. It
 * asks for nothing, so that forged senders can't fill the cache. */
struct mac neighbour_way_back(struct net *net, struct ip_address to, const struct frame *frame);

enum hearing {
    HEARD_FOR_US = 1 << 0,    /* It is added if it isn't in the cache. */
    HEARD_OVERRIDE = 1 << 1,  /* The MAC replaces a different one. */
    HEARD_ANNOUNCED = 1 << 2, /* Another core may have it in its cache, though this one hasn't. */
};

/* Takes note of a neighbour's word, and shares the frame. `mac` is NULL if it gave none. */
void neighbour_hear(struct net *net, struct ip_address address, const struct mac *mac, unsigned how,
                    const struct frame *frame);

/* True, and reported unless the MAC is ours too, if `address` is one of ours. */
bool neighbour_claims_ours(struct net *net, struct ip_address address, struct mac mac);

/* Repeats unanswered requests. Returns when it is next due. */
uint64_t neighbour_ask_again(struct net *net);

/* Announces each address, and looks for the gateways. */
void neighbour_announce(struct net *net);

/* arp.c. `mac` is NULL to ask everyone. */
void arp_input(struct net *net, const struct frame *frame, struct slice packet);
void arp_ask(struct net *net, struct ip_address from, struct ip_address target,
             const struct mac *mac);

/* discovery.c */
struct packet;
void discovery_input(struct net *net, const struct packet *packet);
void discovery_ask(struct net *net, struct ip_address from, struct ip_address target,
                   const struct mac *mac);
void discovery_announce(struct net *net);
bool discovery_is_our_group(const struct net *net, struct ip_address group);
