/* Real TCP connections over a DPDK port, with Shunt's own stack as the client. Each core has a
 * queue and a stack, and picks local ports whose replies should come to that queue. A frame that
 * arrives on another is passed on, so a device that hashes otherwise costs only speed. */
#include <sched.h>
#include <sodium.h>

#include "base/allocate.h"
#include "base/clock.h"
#include "base/log.h"
#include "dataplane/core/parcel.h"
#include "dataplane/net/tcp.h"
#include "dataplane/port/port.h"
#include "tools/bench/replies.h"

enum {
    FIRST_PORT = 1024,
    PORT_COUNT = UINT16_MAX + 1 - FIRST_PORT,
    /* For the peer to read our last frames before a memif's memory goes. */
    PARTING_US = 20000,
};

struct dpdk_port {
    const struct options *options;
    struct port *port;
    struct port_facts facts;
    struct parcel_lane lanes[];
};

struct dpdk_wire {
    struct wire wire;
    struct load *load;
    struct dpdk_port *shared;
    struct link *link;
    struct net *net;
    bool shares_cpu;
    unsigned next_port;
    /* A burst's replies are read after all its frames, so that their cache misses overlap. */
    size_t arrival_count;
    struct arrival arrivals[FRAME_BURST];
    struct net_counters counters;
};

static unsigned core_of(const struct dpdk_port *shared, const struct flow *flow)
{
    struct ip_address local = shared->options->address.address;
    if (shared->options->nic.kind != NIC_MEMIF)
        return rss_core(&shared->facts.rss, local, flow);
    /* memif has no hash. Shunt answers on the queue of the core that its own hash picked. */
    return rss_core(&shared->facts.rss, flow->remote,
                    &(struct flow){local, flow->local_port, flow->remote_port});
}

static bool steer(void *context, const struct flow *flow, const struct frame *frame)
{
    struct dpdk_wire *wire = context;
    unsigned owner = core_of(wire->shared, flow);
    if (owner != wire->load->core)
        parcel_forward(&wire->shared->lanes[owner], frame);
    return owner != wire->load->core;
}

static void share(void *context, const struct frame *frame)
{
    struct dpdk_wire *wire = context;
    for (unsigned core = 0; core < wire->load->options->core_count; core++) {
        if (core != wire->load->core)
            parcel_forward(&wire->shared->lanes[core], frame);
    }
}

static NOINLINE void deliver(struct dpdk_wire *wire)
{
    replies_receive(wire->load, wire->arrivals, wire->arrival_count);
    wire->arrival_count = 0;
}

static void take_bytes(void *context, struct tcb *tcb, struct slice bytes, bool lent)
{
    struct dpdk_wire *wire = context;
    prefetch(tcb->owner);
    prefetch(((struct connection *)tcb->owner)->requests);
    wire->arrivals[wire->arrival_count++] = (struct arrival){tcb->owner, bytes};
    if (unlikely(!lent || wire->arrival_count == LENGTH(wire->arrivals)))
        deliver(wire);
}

static void notify(void *context, struct tcb *tcb)
{
    struct dpdk_wire *wire = context;
    struct connection *connection = tcb->owner;
    if (tcp_is_lost(tcb) || tcp_is_at_end(tcb)) {
        deliver(wire);
        load_fail(wire->load, connection->pool, "a connection was refused or closed");
    } else if (connection->state == CONNECTION_OPENING) {
        pool_connected(wire->load, connection);
    }
}

static void warn(void *context, enum net_warning warning, struct ip_address address)
{
    (void)context;
    char text[IP_TEXT_LIMIT];
    if (warning == NET_ADDRESS_CONFLICT)
        log_warning("another host has %s; choose another --address", ip_format(address, text));
    else if (warning == NET_UNFINISHED_CHECKSUM)
        log_warning("%s sends TCP checksums unfinished; run \"ethtool -K END tx off\" on its end",
                    ip_format(address, text));
}

static const struct net_hooks hooks = {
    .receive = take_bytes, .notify = notify, .steer = steer, .share = share, .warn = warn};

static void receive(struct wire *base)
{
    struct dpdk_wire *wire = (struct dpdk_wire *)base;
    struct load *load = wire->load;
    struct burst burst;
    wire->link->receive(wire->link, &burst);
    if (unlikely(wire->link->is_cut_off) && load->options->nic.kind == NIC_MEMIF)
        load_fail(load, NULL, "the server has gone from the port");
    if (unlikely(wire->shares_cpu) && burst.count == 0)
        sched_yield();
    load->now_ns = clock_monotonic_ns();
    net_advance(wire->net, load->now_ns / 1000);
    if (burst.count > 0) {
        net_input(wire->net, burst.frames, burst.count);
        deliver(wire);
        wire->link->release(wire->link, &burst);
    }
    struct parcel *parcel;
    for (size_t i = 0; i < FRAME_BURST && (parcel = parcel_take(&wire->shared->lanes[load->core]));
         i++) {
        net_input(wire->net, &parcel->frame, 1);
        deliver(wire);
        free(parcel);
    }
}

static void push(struct wire *base, struct connection *connection)
{
    tcp_push(((struct dpdk_wire *)base)->net, connection->socket);
}

static void flush(struct wire *base)
{
    struct dpdk_wire *wire = (struct dpdk_wire *)base;
    struct link *link = wire->link;
    struct frame *blanks;
    for (size_t count;
         (net_has_output(wire->net) || link->backed_up) && (count = link->reserve(link, &blanks));)
        link->send(link, net_output(wire->net, blanks, count));
}

static void connect_flow(struct wire *base, struct connection *connection)
{
    struct dpdk_wire *wire = (struct dpdk_wire *)base;
    const struct options *options = wire->load->options;
    struct endpoint server = connection->pool->endpoint;
    if (ip_family(server.address) != ip_family(options->address.address) ||
        (!ip_prefix_contains(options->address, server.address) && ip_is_none(options->gateway))) {
        load_fail(wire->load, connection->pool,
                  "there is no route to it from --address; give one on its subnet, or a --gateway");
        return;
    }
    for (unsigned i = 0; i < PORT_COUNT; i++) {
        wire->next_port = (wire->next_port + 1) % PORT_COUNT;
        struct flow flow = {server.address, server.port, (uint16_t)(FIRST_PORT + wire->next_port)};
        struct tcb *tcb;
        if (core_of(wire->shared, &flow) == wire->load->core &&
            (tcb = tcp_connect(wire->net, &flow))) {
            tcb->owner = connection;
            connection->socket = tcb;
            connection->output = tcp_send_queue(tcb);
            return;
        }
    }
    load_fail(wire->load, connection->pool, "no local port is free; ask for fewer connections");
}

static void disconnect(struct wire *base, struct connection *connection)
{
    struct dpdk_wire *wire = (struct dpdk_wire *)base;
    tcp_abort(wire->net, connection->socket);
    /* The stack holds few resets, and sends none again. */
    do
        flush(base);
    while (wire->link->backed_up);
}

static void close_wire(struct wire *base)
{
    net_free(((struct dpdk_wire *)base)->net);
    free(base);
}

struct wire *dpdk_wire_open(struct load *load, struct dpdk_port *port)
{
    const struct options *options = load->options;
    const struct cpu_list *cores = &options->cores;
    unsigned cpu = cores->count ? cores->cpus[load->core] : (unsigned)sched_getcpu();
    if (!port_adopt_thread(cpu))
        return NULL;

    struct dpdk_wire *wire = allocate_aligned(sizeof *wire);
    wire->wire = (struct wire){connect_flow, disconnect, receive, push, flush, close_wire};
    wire->load = load;
    wire->shared = port;
    wire->link = port_link(port->port, load->core);
    wire->next_port = randombytes_uniform(PORT_COUNT);
    for (unsigned core = 0; core < cores->count; core++)
        wire->shares_cpu |= core != load->core && cores->cpus[core] == cpu;

    struct net_config config = {.mac = port->facts.mac,
                                .addresses = {1, {options->address}},
                                .mtu = options->mtu,
                                .vlan = options->vlan,
                                .offloads = port->facts.offloads};
    config.gateways.of[ip_family(options->gateway)] = options->gateway;
    randombytes_buf(config.secret, sizeof config.secret);
    wire->net = net_new(&config, &hooks, wire, &wire->counters, clock_monotonic_us());
    return &wire->wire;
}

struct dpdk_port *dpdk_port_open(const struct options *options)
{
    unsigned count = options->core_count;
    if (sodium_init() < 0) {
        log_error("can't start libsodium");
        return NULL;
    }
    struct port_facts facts;
    struct port *port = port_open(&(struct port_config){.nic = options->nic,
                                                        .addresses = {1, {options->address}},
                                                        .core_count = count,
                                                        .mtu = options->mtu,
                                                        .vlan = options->vlan,
                                                        .is_client = true},
                                  &facts);
    if (!port)
        return NULL;
    if (facts.queue_count < count) {
        log_error("%s has queues for only %u of the %u --cores", options->nic.name,
                  facts.queue_count, count);
        port_close(port);
        return NULL;
    }
    port_check_cpus(port, &options->cores);
    struct dpdk_port *shared =
        allocate_aligned(sizeof *shared + count * sizeof(struct parcel_lane));
    shared->options = options;
    shared->port = port;
    shared->facts = facts;
    return shared;
}

void dpdk_port_close(struct dpdk_port *port)
{
    clock_sleep_us(PARTING_US);
    for (unsigned core = 0; core < port->options->core_count; core++) {
        for (struct parcel *parcel; (parcel = parcel_take(&port->lanes[core]));)
            free(parcel);
    }
    port_close(port->port);
    free(port);
}
