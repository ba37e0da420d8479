/* The real stack at both ends of a bad wire. Each seed chooses the hosts, the faults and the
 * traffic. Every byte must arrive once and in order, every connection must finish, and nothing may
 * be left. It runs with header prediction and without, and must send the same frames.
 *
 * SHUNT_SEED is the first seed and SHUNT_SEEDS how many to run. SHUNT_TRACE=1 prints segments. */
#include <inttypes.h>
#include <sodium.h>

#include "dataplane/net/tcp_private.h"
#include "tests/support/bad_wire.h"
#include "tests/support/test.h"

enum {
    CLIENT,
    SERVER,
    CONNECTION_LIMIT = 4,
    FIRST_PORT = 40000,
    /* Prime, so that a byte from the wrong place is unlikely to be the right one. */
    TEXT_SIZE = 100003,
    STEP_LIMIT = 5 * 1000 * 1000,
};

#define TIME_LIMIT_US (900 * SECOND_US)

/* One end of a connection, as an application. */
struct party {
    struct tcb *tcb;
    bool has_begun, is_done;
    size_t text_offset, total, written, received;
    size_t largest_write;
    uint64_t longest_pause_us, next_write_us;
    bool closes_early; /* As soon as it has written, without waiting for the peer's bytes. */
    size_t ballast;    /* A backlog that is always there, which makes the window small. */
    uint64_t deaf_from_us, deaf_until_us;
};

struct host {
    struct world *world;
    unsigned end;
    struct net *net;
    struct net_counters counters;
    struct party parties[CONNECTION_LIMIT];
    unsigned stray_count;
    struct tcb *strays[FRAME_BURST];
};

struct world {
    uint64_t seed, random;
    uint64_t start_us, now_us;
    bool is_clean;
    unsigned connection_count;
    struct bad_wire wire;
    struct host hosts[2];
};

static char text[2 * TEXT_SIZE];
static struct net_counters totals;

#define CHECK(world, condition, what)                                                              \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("%s, after %" PRIu64 " us; replay with SHUNT_SEED=%" PRIu64 " SHUNT_SEEDS=1", \
                     what, (world)->now_us - (world)->start_us, (world)->seed);                    \
    } while (0)

static uint64_t below(struct world *world, uint64_t bound)
{
    return random_below(&world->random, bound);
}

static bool one_in(struct world *world, uint64_t count)
{
    return below(world, count) == 0;
}

/* From 1 to 2^bits, each order of size being as likely as another. */
static uint64_t any_size(struct world *world, unsigned bits)
{
    return 1 + below(world, (uint64_t)2 << below(world, bits));
}

static struct party *peer_of(struct host *host, const struct party *party)
{
    return &host->world->hosts[!host->end].parties[party - host->parties];
}

static void on_accept(void *context, struct tcb *tcb)
{
    struct host *host = context;
    struct party *party = &host->parties[tcb->flow.remote_port - FIRST_PORT];
    if (party->has_begun) {
        /* A cookie's ACK, duplicated and late, can open a finished connection again. */
        CHECK(host->world, party->is_done && counter_get(&host->counters.tcp_cookies_accepted),
              "a connection was accepted twice");
        host->strays[host->stray_count++] = tcb;
        return;
    }
    party->has_begun = true;
    party->tcb = tcb;
    tcb->owner = party;
}

static void on_receive(void *context, struct tcb *tcb, struct slice bytes, bool lent)
{
    (void)lent;
    struct host *host = context;
    struct party *party = tcb->owner;
    if (!party)
        return;
    const struct party *peer = peer_of(host, party);
    CHECK(host->world, party->received + bytes.size <= peer->written, "bytes that were never sent");
    CHECK(host->world,
          memcmp(bytes.data, text + (peer->text_offset + party->received) % TEXT_SIZE,
                 bytes.size) == 0,
          "wrong bytes");
    party->received += bytes.size;
}

static void on_notify(void *context, struct tcb *tcb)
{
    struct host *host = context;
    const struct party *party = tcb->owner;
    if (!party)
        return;
    const struct party *peer = peer_of(host, party);
    /* One that writes to a peer that has closed is reset, but only once it has every byte. */
    CHECK(host->world,
          !tcp_is_lost(tcb) ||
              (peer->closes_early && peer->is_done && party->received == peer->total),
          "a connection was lost");
    CHECK(host->world, !tcp_is_at_end(tcb) || party->received == peer->total,
          "the stream ended early");
}

static const struct net_hooks hooks = {on_accept, on_receive, on_notify};

static void choose_hosts(struct world *world)
{
    static const char *const addresses[][2] = {{"198.18.0.1/24", "198.18.0.2/24"},
                                               {"2001:2::1/64", "2001:2::2/64"}};
    static const uint16_t mtus[] = {1500, 1500, 1500, 9000, 9000, 1280, 4000};
    bool v6 = one_in(world, 2);
    uint16_t vlan = one_in(world, 4) ? (uint16_t)(1 + below(world, 4094)) : 0;
    for (unsigned end = 0; end < 2; end++) {
        struct net_config *config = &world->wire.configs[end];
        *config = (struct net_config){.mac = {{2, 0, 0, 0, 0, (uint8_t)(1 + end)}}, .vlan = vlan};
        config->mtu = mtus[below(world, LENGTH(mtus))];
        config->listen_port = end == SERVER ? 6379 : 0;
        ip_parse_prefix(addresses[v6][end], &config->addresses.items[config->addresses.count++]);
        if (one_in(world, 3))
            config->offloads = OFFLOAD_CHECKSUM | (one_in(world, 4) ? 0 : OFFLOAD_SEGMENTATION);
        config->limits.half_open = one_in(world, 6);
        config->limits.reassembly_bytes = one_in(world, 10) ? any_size(world, 16) : 0;
        for (size_t i = 0; i < sizeof config->secret; i++)
            config->secret[i] = (uint8_t)below(world, 256);
    }
}

static struct flow flow_at(const struct world *world, unsigned end, unsigned connection)
{
    uint16_t ports[] = {(uint16_t)(FIRST_PORT + connection), 6379};
    return (struct flow){world->wire.configs[!end].addresses.items[0].address, ports[!end],
                         ports[end]};
}

/* Mostly a time at which one end's sequence numbers, or its timestamps, are about to wrap. */
static uint64_t choose_start_us(struct world *world)
{
    unsigned end = (unsigned)below(world, 2);
    struct net *net =
        net_new(&world->wire.configs[end], &hooks, NULL, &world->hosts[end].counters, 0);
    struct flow flow = flow_at(world, end, 0);
    struct tcp_origin origin = tcp_origin(net, &flow);
    net_free(net);
    uint32_t edge = one_in(world, 2) ? 0 : 1U << 31;
    if (one_in(world, 2))
        return 4 * (uint64_t)(edge - origin.iss - (uint32_t)any_size(world, 17));
    return (uint64_t)(edge - origin.ts_offset - (uint32_t)any_size(world, 10)) << TCP_CLOCK_BITS;
}

static void choose_faults(struct world *world)
{
    struct wire_faults *faults = &world->wire.faults;
    faults->delay_us = 4 + any_size(world, 16);
    for (unsigned kind = TCP_OPTION_MSS; kind <= TCP_OPTION_TIMESTAMP; kind++)
        faults->stripped_options |= (unsigned)one_in(world, 6) << kind;
    world->is_clean = one_in(world, 12);
    if (world->is_clean)
        return;
    /* TCP rightly gives up on a wire that stays bad enough for long enough. */
    faults->calm_from_us = world->start_us + 8 * SECOND_US;
    for (unsigned end = 0; end < 2; end++)
        faults->loss[end] = one_in(world, 5) ? 0 : (unsigned)any_size(world, 8);
    faults->duplication = one_in(world, 3) ? (unsigned)any_size(world, 8) : 0;
    faults->corruption = one_in(world, 3) ? (unsigned)any_size(world, 6) : 0;
    faults->reordering = one_in(world, 2) ? (unsigned)any_size(world, 9) : 0;
    faults->lateness_us =
        one_in(world, 8) ? any_size(world, 21) : faults->delay_us * any_size(world, 3) / 2;
    if (one_in(world, 6)) {
        faults->outage_from_us = world->start_us + faults->delay_us * any_size(world, 5);
        faults->outage_until_us = faults->outage_from_us + any_size(world, 22);
    }
    if (one_in(world, 4)) {
        unsigned least = ip_smallest_mtu(ip_family(flow_at(world, CLIENT, 0).remote));
        faults->narrow_mtu = least + (unsigned)below(world, 2000 - least);
        faults->narrow_from_us = world->start_us + faults->delay_us * any_size(world, 5);
        faults->narrow_sends_icmp = one_in(world, 2);
    }
}

static void choose_party(struct world *world, struct party *party, unsigned end)
{
    *party =
        (struct party){.text_offset = below(world, TEXT_SIZE), .closes_early = one_in(world, 6)};
    party->total =
        one_in(world, 2) ? below(world, 300000) / world->connection_count : any_size(world, 14) - 1;
    party->total += one_in(world, 200) ? 3 * MIB : 0;
    /* A server that sent a cookie knows of no connection until the client speaks. */
    party->total += end == CLIENT;
    party->largest_write = GREATER(any_size(world, 20), party->total / 50);
    party->longest_pause_us = any_size(world, 16);
    if (one_in(world, 5) && party->total < MIB)
        party->ballast = TCP_RECEIVE_WINDOW - FRAME_LARGEST_MTU - any_size(world, 14);
    if (one_in(world, 8)) {
        party->deaf_from_us = world->start_us + any_size(world, 18);
        party->deaf_until_us = party->deaf_from_us + any_size(world, 24);
    }
}

static void open_world(struct world *world, uint64_t seed)
{
    *world = (struct world){.seed = seed, .random = seed};
    world->wire.random = random_next(&world->random);
    world->wire.traces = test_setting("SHUNT_TRACE", 0);
    choose_hosts(world);
    world->start_us = world->now_us = choose_start_us(world);
    choose_faults(world);
    world->connection_count = 1 + (unsigned)below(world, CONNECTION_LIMIT);
    for (unsigned end = 0; end < 2; end++) {
        struct host *host = &world->hosts[end];
        host->world = world;
        host->end = end;
        host->net =
            net_new(&world->wire.configs[end], &hooks, host, &host->counters, world->now_us);
        net_set_keepalive(host->net, one_in(world, 2) ? 300 : 0);
        if (one_in(world, 2))
            net_announce(host->net);
        for (unsigned i = 0; i < world->connection_count; i++)
            choose_party(world, &host->parties[i], end);
    }
    for (unsigned i = 0; i < world->connection_count; i++) {
        struct party *party = &world->hosts[CLIENT].parties[i];
        struct flow flow = flow_at(world, CLIENT, i);
        party->tcb = tcp_connect(world->hosts[CLIENT].net, &flow);
        party->tcb->owner = party;
    }
}

static void write_some(struct world *world, struct net *net, struct party *party)
{
    size_t end = LESSER(party->total, party->written + 1 + below(world, party->largest_write));
    for (size_t size; party->written < end; party->written += size) {
        size = LESSER(end - party->written, (size_t)TEXT_SIZE);
        queue_append(tcp_send_queue(party->tcb),
                     text + (party->text_offset + party->written) % TEXT_SIZE, size);
    }
    tcp_push(net, party->tcb);
    party->next_write_us = world->now_us + 1 + below(world, party->longest_pause_us);
}

static uint64_t finish(struct host *host, struct party *party)
{
    tcp_close(host->net, party->tcb);
    party->tcb = NULL;
    party->is_done = true;
    return NEVER;
}

/* Returns when it next has something to do unprompted. */
static uint64_t play(struct host *host, struct party *party)
{
    struct world *world = host->world;
    if (party->tcb && tcp_is_lost(party->tcb))
        return finish(host, party);
    if (!party->tcb || !tcp_is_open(party->tcb))
        return NEVER;
    bool is_deaf = world->now_us >= party->deaf_from_us && world->now_us < party->deaf_until_us;
    tcp_set_backlog(host->net, party->tcb, is_deaf ? SIZE_MAX : party->ballast);
    if (party->written < party->total && world->now_us >= party->next_write_us)
        write_some(world, host->net, party);
    if (party->written == party->total &&
        (party->closes_early || party->received == peer_of(host, party)->total))
        return finish(host, party);
    return LESSER(party->written < party->total ? party->next_write_us : NEVER,
                  is_deaf ? party->deaf_until_us : NEVER);
}

/* A core's turn. Returns when it needs the next. */
static uint64_t take_turn(struct host *host)
{
    struct world *world = host->world;
    net_advance(host->net, world->now_us);
    bad_wire_deliver(&world->wire, host->end, host->net, world->now_us);
    while (host->stray_count > 0)
        tcp_abort(host->net, host->strays[--host->stray_count]);
    uint64_t next_us = NEVER;
    for (unsigned i = 0; i < world->connection_count; i++)
        next_us = LESSER(next_us, play(host, &host->parties[i]));
    if (net_has_output(host->net)) {
        const char *fault =
            bad_wire_collect(&world->wire, host->end, host->net, any_size(world, 5), world->now_us);
        CHECK(world, !fault, fault);
    }
    return net_has_output(host->net) ? 0 : LESSER(next_us, net_next_timer_us(host->net));
}

static bool is_over(const struct world *world)
{
    return world->wire.count == 0 && world->hosts[CLIENT].net->table.count == 0 &&
           world->hosts[SERVER].net->table.count == 0;
}

static void close_host(struct world *world, struct host *host)
{
    const struct net *net = host->net;
    const struct net_counters *counters = &host->counters;
    for (unsigned i = 0; i < world->connection_count; i++)
        CHECK(world, host->parties[i].is_done, "a connection never finished");
    CHECK(world,
          net->half_open + net->reassembly_bytes + net->orphan_count + net->orphan_bytes == 0 &&
              list_is_empty(&net->hurried) && list_is_empty(&net->unresolved),
          "something was left behind");
    /* While cookies are good, a stray segment draws no reset. So one that writes to a peer that
     * has closed, and loses the first reset, hears no other. */
    const struct host *other = &world->hosts[!host->end];
    unsigned may_go_unanswered = 0;
    for (unsigned i = 0; i < world->connection_count; i++)
        may_go_unanswered +=
            other->parties[i].closes_early && counter_get(&other->counters.tcp_cookies_sent) > 0;
    CHECK(world, counter_get(&counters->tcp_orphans_timed_out) <= may_go_unanswered,
          "a closed connection was given up");
    CHECK(world, !world->is_clean || counter_get(&counters->tcp_retransmitted) == 0,
          "a needless retransmission");
#define ADD(name, help) counter_add(&totals.name, (int64_t)counter_get(&counters->name));
    NET_COUNTERS(ADD)
#undef ADD
    net_free(host->net);
}

/* Returns a digest of all that was sent. */
static uint64_t simulate(uint64_t seed, bool may_predict)
{
    static struct world world;
    open_world(&world, seed);
    for (unsigned end = 0; end < 2; end++)
        world.hosts[end].net->predicts &= may_predict;
    for (unsigned step = 0; !is_over(&world); step++) {
        uint64_t next_us = take_turn(&world.hosts[CLIENT]);
        next_us = LESSER(next_us, take_turn(&world.hosts[SERVER]));
        next_us = LESSER(next_us, bad_wire_next_us(&world.wire));
        world.now_us = GREATER(next_us, world.now_us);
        CHECK(&world, step < STEP_LIMIT && world.now_us - world.start_us < TIME_LIMIT_US,
              "it never ended");
    }
    close_host(&world, &world.hosts[CLIENT]);
    close_host(&world, &world.hosts[SERVER]);
    bad_wire_close(&world.wire);
    return world.wire.digest;
}

TEST(every_byte_arrives_over_a_bad_wire)
{
    assert_true(sodium_init() >= 0);
    uint64_t random = 0;
    for (size_t i = 0; i < TEXT_SIZE; i++)
        text[i] = text[TEXT_SIZE + i] = (char)random_next(&random);
    uint64_t first = test_seed(), count = test_setting("SHUNT_SEEDS", 500);
    for (uint64_t seed = first; seed < first + count; seed++) {
        if (simulate(seed, true) != simulate(seed, false))
            fail_msg("prediction changed a frame; replay with SHUNT_SEED=%" PRIu64 " SHUNT_SEEDS=1",
                     seed);
    }
    if (count < 500)
        return;

        /* A simulation that no longer reached these would prove little. */
#define REACHED(name)                                                    \
    print_message("%" PRIu64 " " #name "\n", counter_get(&totals.name)), \
        assert_true(counter_get(&totals.name) > 0)
    REACHED(tcp_recoveries);
    REACHED(tcp_tail_probes);
    REACHED(tcp_retransmission_timeouts);
    REACHED(tcp_recoveries_undone);
    REACHED(tcp_window_probes);
    REACHED(tcp_cookies_accepted);
    REACHED(path_mtu_reductions);
    REACHED(path_black_holes);
    REACHED(dropped_checksum);
    REACHED(dropped_old_timestamp);
    REACHED(dropped_reassembly_full);
}

RUN_TESTS(cmocka_unit_test(every_byte_arrives_over_a_bad_wire))
