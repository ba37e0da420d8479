/* A stack's life and its time, and the sharing of blank frames among its connections. */
#include "base/allocate.h"
#include "dataplane/net/recovery.h"

enum {
    /* How many frames a connection fills before the next one has its turn. */
    SEND_QUANTUM = 16,
    CHAINS_REARMED_AT_ONCE = 256,
};

/* RFC 5227 section 2.3. */
#define ANNOUNCE_INTERVAL_US (2 * SECOND_US)

static void fill_defaults(struct net_config *config)
{
    struct net_limits *limits = &config->limits;
    config->mtu = config->mtu ? config->mtu : FRAME_MTU;
    limits->half_open = limits->half_open ? limits->half_open : 4096;
    limits->reassembly_bytes = limits->reassembly_bytes ? limits->reassembly_bytes : 64 * MIB;
    limits->orphans = limits->orphans ? limits->orphans : 32768;
    limits->orphan_bytes = limits->orphan_bytes ? limits->orphan_bytes : 512 * MIB;
}

static void take_addresses(struct net *net)
{
    const struct address_list *addresses = &net->config.addresses;
    bool has_v6 = false;
    for (unsigned i = 0; i < addresses->count; i++) {
        net->locals[net->local_count++] = addresses->items[i];
        has_v6 |= !ip_is_v4(addresses->items[i].address);
    }
    struct ip_prefix link_local = ip_link_local(net->config.mac);
    if (has_v6 && net_find_local(net, link_local.address) == net->local_count)
        net->locals[net->local_count++] = link_local;
}

static void prepare_ethernet(struct net *net)
{
    uint16_t vlan = net->config.vlan;
    net->ethernet_size = sizeof(struct ethernet_header) + (vlan ? sizeof(struct vlan_tag) : 0);
    for (enum ip_family family = 0; family < FAMILY_COUNT; family++) {
        uint16_t type = htons(family == FAMILY_V4 ? ETHER_TYPE_IPV4 : ETHER_TYPE_IPV6);
        const uint16_t words[] = {vlan ? htons(ETHER_TYPE_VLAN) : type, htons(vlan), type};
        memcpy(net->ethernet_tails[family], &net->config.mac, sizeof(struct mac));
        memcpy(net->ethernet_tails[family] + sizeof(struct mac), words, sizeof words);
    }
}

struct net *net_new(const struct net_config *config, const struct net_hooks *hooks, void *context,
                    struct net_counters *counters, uint64_t now_us)
{
    struct net *net = allocate_aligned(sizeof *net);
    net->config = *config;
    fill_defaults(&net->config);
    take_addresses(net);
    prepare_ethernet(net);
    net->predicts = !config->vlan && ip_is_v4(net->locals[0].address);
    prediction_init(&net->prediction, config->mac, ip_to_v4(net->locals[0].address));
    net->hooks = hooks;
    net->context = context;
    net->counters = counters;
    net->now_us = now_us;
    net->chores_us = net->announce_again_us = net->paths.next_expiry_us = NEVER;
    net->next_to_rearm = SIZE_MAX;
    net->route_version = 1;
    net->answers.frames = allocate(ANSWER_LIMIT * net_frame_limit(net));
    tcb_table_init(&net->table, config->secret);
    list_init(&net->ready);
    list_init(&net->unresolved);
    list_init(&net->orphans);
    list_init(&net->hurried);
    list_init(&net->neighbours.awaited);
    wheel_init(&net->wheel, now_us);
    return net;
}

void net_free(struct net *net)
{
    for (size_t i = 0; i <= net->table.mask; i++) {
        for (struct tcb *tcb = net->table.chains[i], *next; tcb; tcb = next) {
            next = tcb->next_in_table;
            tcb->owned = false;
            tcb_end(net, tcb);
        }
    }
    tcb_table_free(&net->table);
    free(net->time_waits);
    free(net->answers.frames);
    free(net);
}

unsigned net_find_local(const struct net *net, struct ip_address address)
{
    unsigned local = 0;
    while (local < net->local_count && !ip_equal(net->locals[local].address, address))
        local++;
    return local;
}

struct ip_address net_local_address(const struct net *net, const struct flow *flow)
{
    return net->locals[flow->local].address;
}

size_t net_frame_limit(const struct net *net)
{
    return (size_t)net->ethernet_size + net->config.mtu;
}

void net_warn(struct net *net, enum net_warning warning, struct ip_address address)
{
    if (!(net->warned & 1U << warning) && net->hooks->warn)
        net->hooks->warn(net->context, warning, address);
    net->warned |= 1U << warning;
}

void net_announce(struct net *net)
{
    neighbour_announce(net);
    net->announce_again_us = net->now_us + ANNOUNCE_INTERVAL_US;
    net_plan_chores(net, net->announce_again_us);
}

void net_set_keepalive(struct net *net, uint32_t silence_s)
{
    if (likely(silence_s == net->keepalive_s))
        return;
    net->keepalive_s = silence_s;
    net->next_to_rearm = 0;
    net_plan_chores(net, net->now_us);
}

/* A slice at a time. If the table grows meanwhile, connections only move to later chains. */
static uint64_t rearm_keepalives(struct net *net)
{
    for (unsigned i = 0; i < CHAINS_REARMED_AT_ONCE; i++, net->next_to_rearm++) {
        if (net->next_to_rearm > net->table.mask) {
            net->next_to_rearm = SIZE_MAX;
            return NEVER;
        }
        for (struct tcb *tcb = net->table.chains[net->next_to_rearm]; tcb; tcb = tcb->next_in_table)
            tcp_arm_keepalive(net, tcb);
    }
    return net->now_us;
}

/* Each chore says when it is next due. */
static COLD void run_chores(struct net *net)
{
    net->chores_us = NEVER;
    if (net->now_us >= net->announce_again_us) {
        net->announce_again_us = NEVER;
        neighbour_announce(net);
    }
    net_plan_chores(net, net->announce_again_us);
    net_plan_chores(net, recovery_hurry(net));
    net_plan_chores(net, neighbour_ask_again(net));
    net_plan_chores(net, path_expire(net));
    net_plan_chores(net, orphan_expire(net));
    net_plan_chores(net, rearm_keepalives(net));
}

void net_advance(struct net *net, uint64_t now_us)
{
    net->now_us = now_us;
    for (struct timer *timer; (timer = wheel_pop(&net->wheel, now_us));)
        tcp_timer_fired(net, CONTAINER_OF(timer, struct tcb, timer));
    if (unlikely(now_us >= net->chores_us))
        run_chores(net);
}

uint64_t net_next_timer_us(const struct net *net)
{
    return LESSER(wheel_next_us(&net->wheel), net->chores_us);
}

bool net_has_unacknowledged(const struct net *net)
{
    for (size_t i = 0; i <= net->table.mask; i++) {
        for (const struct tcb *tcb = net->table.chains[i]; tcb; tcb = tcb->next_in_table) {
            if (tcb->pushed > 0 || tcb_has_fin(tcb))
                return true;
        }
    }
    return false;
}

uint8_t *net_answer(struct net *net, size_t size)
{
    struct answers *answers = &net->answers;
    if (answers->count == ANSWER_LIMIT || size > net_frame_limit(net)) {
        NET_COUNT(net, dropped_answers_full);
        return NULL;
    }
    unsigned slot = (answers->first + answers->count++) % ANSWER_LIMIT;
    answers->sizes[slot] = (uint32_t)size;
    return answers->frames + slot * net_frame_limit(net);
}

static COLD void output_answer(struct net *net, struct frame *frame)
{
    struct answers *answers = &net->answers;
    *frame = (struct frame){.data = frame->data, .size = answers->sizes[answers->first]};
    memcpy(frame->data, answers->frames + answers->first * net_frame_limit(net), frame->size);
    answers->first = --answers->count ? (answers->first + 1) % ANSWER_LIMIT : 0;
}

bool net_has_output(const struct net *net)
{
    return net->answers.count > 0 || !list_is_empty(&net->ready);
}

/* Behind a port that is backed up, they wait long enough to go cold. */
static void prefetch_next_ready(const struct net *net)
{
    const struct list *next = net->ready.next;
    if (next == &net->ready || next->next == &net->ready)
        return;
    prefetch_lines(CONTAINER_OF(next, struct tcb, ready)->send.head, 2);
    tcb_prefetch(CONTAINER_OF(next->next, struct tcb, ready));
}

size_t net_output(struct net *net, struct frame *frames, size_t count)
{
    size_t filled = 0;
    while (filled < count && net_has_output(net)) {
        if (unlikely(net->answers.count > 0)) {
            output_answer(net, &frames[filled++]);
            continue;
        }
        struct tcb *tcb = LIST_FRONT(&net->ready, struct tcb, ready);
        list_remove(&tcb->ready);
        if (unlikely(tcb_table_outgrows_cache(&net->table)))
            prefetch_next_ready(net);
        size_t room = LESSER(count - filled, (size_t)SEND_QUANTUM);
        size_t used = tcp_output(net, tcb, frames + filled, room);
        filled += used;
        if (used == room)
            tcb_wake(net, tcb);
    }
    counter_add(&net->counters->frames_sent, (int64_t)filled);
    return filled;
}
