#include "dataplane/net/neighbour.h"

#include "dataplane/net/stack.h"

/* RFC 4861 section 10. */
#define ASK_INTERVAL_US SECOND_US
#define REACHABLE_US (30 * SECOND_US)
enum { ASK_LIMIT = 3 };

static struct neighbour *set_of(struct net *net, struct ip_address address)
{
    return net->neighbours
        .sets[tcb_table_hash(&net->table, &(struct flow){address}) % NEIGHBOUR_SETS];
}

static struct neighbour *find(struct net *net, struct ip_address address)
{
    struct neighbour *set = set_of(net, address);
    for (unsigned way = 0; way < NEIGHBOUR_WAYS; way++) {
        if (ip_equal(set[way].address, address))
            return &set[way];
    }
    return NULL;
}

static void forget(struct neighbour *neighbour)
{
    list_remove(&neighbour->awaited);
    *neighbour = (struct neighbour){0};
}

static struct neighbour *add(struct net *net, struct ip_address address)
{
    struct neighbour *set = set_of(net, address), *least = set;
    for (struct neighbour *other = set + 1; other < set + NEIGHBOUR_WAYS; other++) {
        if (other->known == least->known ? other->touched_us < least->touched_us : least->known)
            least = other;
    }
    if (!ip_is_none(least->address))
        NET_COUNT(net, neighbours_evicted);
    forget(least);
    least->address = address;
    return least;
}

/* The first of our addresses whose subnet holds `address`, or NULL. */
static const struct ip_prefix *subnet_of(const struct net *net, struct ip_address address)
{
    for (unsigned i = 0; i < net->local_count; i++) {
        if (ip_prefix_contains(net->locals[i], address))
            return &net->locals[i];
    }
    return NULL;
}

static struct ip_address next_hop(const struct net *net, struct ip_address to)
{
    return subnet_of(net, to) ? to : net->config.gateways.of[ip_family(to)];
}

bool neighbour_has_route(const struct net *net, struct ip_address to)
{
    struct ip_address hop = next_hop(net, to);
    return !ip_is_none(hop) && subnet_of(net, hop);
}

/* One that is known is asked alone, and goes on being used meanwhile. */
static void ask(struct net *net, struct neighbour *neighbour)
{
    struct ip_address from = subnet_of(net, neighbour->address)->address;
    const struct mac *mac = neighbour->known ? &neighbour->mac : NULL;
    if (ip_is_v4(from))
        arp_ask(net, from, neighbour->address, mac);
    else
        discovery_ask(net, from, neighbour->address, mac);
    NET_COUNT(net, neighbours_asked);
    neighbour->asks++;
    neighbour->touched_us = net->now_us;
    list_append(&net->neighbours.awaited, &neighbour->awaited);
    net_plan_chores(net, net->now_us + ASK_INTERVAL_US);
}

bool neighbour_resolve(struct net *net, struct ip_address to, struct mac *mac)
{
    struct ip_address hop = next_hop(net, to);
    struct neighbour *neighbour = find(net, hop);
    if (!neighbour)
        neighbour = add(net, hop);
    if (!list_is_linked(&neighbour->awaited) &&
        (!neighbour->known || net->now_us - neighbour->touched_us >= REACHABLE_US))
        ask(net, neighbour);
    if (neighbour->known)
        *mac = neighbour->mac;
    return neighbour->known;
}

struct mac neighbour_way_back(struct net *net, struct ip_address to, const struct frame *frame)
{
    const struct neighbour *neighbour = find(net, next_hop(net, to));
    return neighbour && neighbour->known && net->now_us - neighbour->touched_us < REACHABLE_US
               ? neighbour->mac
               : frame_sender(frame);
}

uint64_t neighbour_ask_again(struct net *net)
{
    while (!list_is_empty(&net->neighbours.awaited)) {
        struct neighbour *neighbour =
            LIST_FRONT(&net->neighbours.awaited, struct neighbour, awaited);
        if (net->now_us < neighbour->touched_us + ASK_INTERVAL_US)
            return neighbour->touched_us + ASK_INTERVAL_US;
        list_remove(&neighbour->awaited);
        if (neighbour->asks < ASK_LIMIT) {
            ask(net, neighbour);
        } else if (neighbour->known) {
            /* It may have moved to another MAC without saying so. */
            neighbour->known = false;
            neighbour->asks = 0;
            net_change_routes(net);
            ask(net, neighbour);
        } else {
            NET_COUNT(net, neighbours_unreachable);
            forget(neighbour);
        }
    }
    return NEVER;
}

static void learn(struct net *net, struct neighbour *neighbour, struct mac mac)
{
    if (!neighbour->known)
        list_splice(&net->ready, &net->unresolved);
    else if (!mac_equal(neighbour->mac, mac))
        net_change_routes(net);
    list_remove(&neighbour->awaited);
    neighbour->mac = mac;
    neighbour->known = true;
    neighbour->asks = 0;
    neighbour->touched_us = net->now_us;
}

void neighbour_hear(struct net *net, struct ip_address address, const struct mac *mac, unsigned how,
                    const struct frame *frame)
{
    const struct ip_prefix *subnet = subnet_of(net, address);
    if (!subnet || !ip_is_host(*subnet, address))
        return;
    struct neighbour *neighbour = find(net, address);
    if (neighbour || how & (HEARD_FOR_US | HEARD_ANNOUNCED))
        net_share(net, frame);
    if (neighbour && neighbour->known) {
        if (!mac || how & HEARD_OVERRIDE || mac_equal(*mac, neighbour->mac))
            learn(net, neighbour, mac ? *mac : neighbour->mac);
    } else if (mac && (neighbour || how & HEARD_FOR_US)) {
        learn(net, neighbour ? neighbour : add(net, address), *mac);
    }
}

bool neighbour_claims_ours(struct net *net, struct ip_address address, struct mac mac)
{
    if (net_find_local(net, address) == net->local_count)
        return false;
    if (!mac_equal(mac, net->config.mac)) {
        NET_COUNT(net, address_conflicts);
        net_warn(net, NET_ADDRESS_CONFLICT, address);
    }
    return true;
}

void neighbour_announce(struct net *net)
{
    /* RFC 5227 section 2.3: an announcement is a request for one's own address. */
    for (unsigned i = 0; i < net->local_count; i++) {
        struct ip_address address = net->locals[i].address;
        if (ip_is_v4(address))
            arp_ask(net, address, address, NULL);
    }
    discovery_announce(net);
    for (enum ip_family family = 0; family < FAMILY_COUNT; family++) {
        struct ip_address gateway = net->config.gateways.of[family];
        if (!ip_is_none(gateway) && subnet_of(net, gateway))
            neighbour_resolve(net, gateway, &(struct mac){{0}});
    }
}
