/* Real cores under made-up maps and a simulated clock: the states that a real cluster passes
 * through too quickly to be caught, and one of a thousand nodes. */
#include <stdio.h>

#include "base/allocate.h"
#include "dataplane/command/cluster/endpoint.h"
#include "store/soft.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"

enum { CORES = 4, HERE = 0, THERE = 1, HALF = SLOT_COUNT / 2 };

/* Slots of the keys "b" and "f", which are here, and of "a", which is there. */
enum { SLOT_B = 3300, SLOT_F = 3168, SLOT_A = 15495 };

#define DOWN "-CLUSTERDOWN The cluster is down\r\n"
#define MOVED_B "-MOVED 3300 10.0.0.1:6379\r\n"

static struct world {
    struct rig *rig;
    struct cluster_board *board;
    struct settings settings;
    struct cluster_map map;
    struct rig_client clients[4];
    struct buffer reply;
} world;

#define FIRST (&world.clients[0])
#define SECOND (&world.clients[1])

static void add_node(unsigned primary, unsigned core_count)
{
    unsigned place = world.map.node_count++;
    struct cluster_node *node = &world.map.nodes[place];
    *node = (struct cluster_node){
        .address = {.port = 6379,
                    .core_port_base = core_count ? 7000 : 0,
                    .core_count = (uint16_t)core_count},
        .primary = (uint16_t)primary,
        .is_alive = true,
        .epoch = 1,
    };
    snprintf(node->id, sizeof node->id, "%038x00", place);
    snprintf(node->shard_id, sizeof node->shard_id, "f%037x00", primary);
    snprintf(node->address.host, sizeof node->address.host, "10.0.%u.%u", place / 256, place % 256);
}

static void assign(unsigned first, unsigned last, unsigned owner, enum slot_standing standing)
{
    for (unsigned slot = first; slot <= last; slot++) {
        world.map.owners[slot] = (uint16_t)owner;
        world.map.standings[slot] = standing;
    }
}

static void publish(void)
{
    cluster_board_publish(world.board, &world.map);
}

/* Until every core has begun and ended a turn of its own. */
static void settle(void)
{
    channel_publish_settings(rig_server(world.rig)->channel, &world.settings);
    for (unsigned core = 0; core < CORES; core++) {
        const struct worker *worker = rig_server(world.rig)->workers[core];
        for (uint64_t end = worker->turn + 2; worker->turn < end || worker->nested;)
            rig_step(world.rig);
    }
}

static void give_away(unsigned slot, enum slot_standing standing)
{
    assign(slot, slot, THERE, standing);
    publish();
}

static int set_up(void **state)
{
    (void)state;
    world = (struct world){.rig = rig_new(CORES, MIB, FSYNC_NO, test_seed())};
    struct server *server = rig_server(world.rig);
    world.board = &server->channel->shared->cluster;
    world.board->writes_until_us = UINT64_MAX;
    world.map.is_known = world.map.is_member = true;
    add_node(HERE, 0);
    add_node(THERE, 0);
    assign(0, HALF - 1, HERE, SLOT_OURS);
    assign(HALF, SLOT_COUNT - 1, THERE, SLOT_ELSEWHERE);
    publish();
    channel_read_settings(server->channel, &world.settings);
    world.settings.start.is_clustered = true;
    settle();
    for (unsigned i = 0; i < LENGTH(world.clients); i++)
        rig_connect(world.rig, &world.clients[i], i % CORES);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rig_free(world.rig);
    for (unsigned i = 0; i < LENGTH(world.clients); i++)
        buffer_free(&world.clients[i].received);
    buffer_free(&world.reply);
    return 0;
}

static void say(struct rig_client *client, const char *line)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s\r\n", line);
    rig_send(world.rig, client, buffer_slice(&text));
    buffer_free(&text);
}

static struct slice hear(struct rig_client *client)
{
    world.reply.size = 0;
    for (unsigned steps = 0; !rig_take_reply(client, &world.reply); steps++) {
        assert_in_range(steps, 0, 10 * 1000 * 1000);
        rig_step(world.rig);
    }
    return buffer_slice(&world.reply);
}

static struct slice ask(struct rig_client *client, const char *line)
{
    say(client, line);
    return hear(client);
}

#define expect(client, line, reply) assert_slice_equal(ask(client, line), slice_of(reply))

static void block(struct rig_client *client, const char *line)
{
    say(client, line);
    while (!(client->client->waits & (WAIT_BLOCKED | WAIT_PAUSED)))
        rig_step(world.rig);
    settle();
}

static size_t count_in(struct slice text, const char *part)
{
    size_t count = 0;
    for (const char *at; (at = memmem(text.data, text.size, part, strlen(part))); count++)
        slice_advance(&text, (size_t)(at + 1 - text.data));
    return count;
}

static void raise_fence(void)
{
    world.board->writes_until_us = 0;
    settle();
}

TEST(a_slot_just_handed_over_gets_ask)
{
    give_away(SLOT_B, SLOT_HANDED_OVER);
    expect(FIRST, "GET b", "-ASK 3300 10.0.0.1:6379\r\n");
    expect(FIRST, "MGET a b", "-ASK 3300 10.0.0.1:6379\r\n");
    expect(FIRST, "MGET f b", "-CROSSSLOT Keys in request don't hash to the same slot\r\n");
    give_away(SLOT_B, SLOT_ELSEWHERE);
    expect(FIRST, "GET b", MOVED_B);
}

TEST(asking_lasts_for_one_command_or_one_transaction)
{
    static const char moved[] = "-MOVED 15495 10.0.0.1:6379\r\n";
    assign(SLOT_A, SLOT_A, THERE, SLOT_ARRIVING);
    world.map.arrivals[world.map.arrival_count++] = (struct slot_batch){1, SLOT_A, SLOT_A};
    publish();
    static const char *const spenders[] = {"PING", "NONSENSE", "GET", "GET b", "RESET"};
    for (size_t i = 0; i < LENGTH(spenders); i++) {
        expect(FIRST, "ASKING", "+OK\r\n");
        ask(FIRST, spenders[i]);
        expect(FIRST, "GET a", moved);
    }
    expect(FIRST, "ASKING", "+OK\r\n");
    expect(FIRST, "MULTI", "+OK\r\n");
    expect(FIRST, "SET a 1", "+QUEUED\r\n");
    expect(FIRST, "GET a", "+QUEUED\r\n");
    expect(FIRST, "DISCARD", "+OK\r\n");
    expect(FIRST, "GET a", moved);
}

TEST(a_slot_that_nobody_serves_is_down)
{
    assign(SLOT_B, SLOT_B, NO_NODE, SLOT_DOWN);
    assign(SLOT_F, SLOT_F, HERE, SLOT_DOWN);
    publish();
    expect(FIRST, "GET b", "-CLUSTERDOWN Hash slot not served\r\n");
    expect(FIRST, "MGET a b", "-CLUSTERDOWN Hash slot not served\r\n");
    expect(FIRST, "GET f", DOWN);
}

TEST(the_fence_stops_every_kind_of_write_and_no_read)
{
    expect(FIRST, "SET b 1", "+OK\r\n");
    expect(SECOND, "MULTI", "+OK\r\n");
    expect(SECOND, "SET b 2", "+QUEUED\r\n");
    block(&world.clients[2], "BLPOP f 0");
    const struct platform *platform = &rig_server(world.rig)->platform;
    world.board->writes_until_us = platform->monotonic_us(platform->context) + 60 * 1000000UL;
    expect(FIRST, "SET b 1", "+OK\r\n");
    rig_skip_time(world.rig, 60 * 1000000UL);
    settle();

    expect(SECOND, "EXEC", DOWN);
    expect(SECOND, "EXEC", "-ERR EXEC without MULTI\r\n");
    assert_slice_equal(hear(&world.clients[2]), SLICE(DOWN));
    static const char *const writes[] = {
        "SET b 2",
        "FLUSHALL",
        "FUNCTION FLUSH",
        "CACHE.PURGE *",
        "EVAL \"return redis.pcall('set', KEYS[1], 2)\" 1 b",
        "EVAL \"return redis.pcall('set', 'b', 2)\" 0",
        "EVAL \"#!lua\\nreturn 1\" 1 b",
    };
    for (size_t i = 0; i < LENGTH(writes); i++)
        expect(FIRST, writes[i], DOWN);
    expect(FIRST, "GET b", "$1\r\n1\r\n");
    expect(FIRST, "EVAL \"return redis.call('get', 'b')\" 0", "$1\r\n1\r\n");
    expect(FIRST, "SET a 1", "-MOVED 15495 10.0.0.1:6379\r\n");
    assert_int_equal(count_in(ask(FIRST, "CLUSTER INFO"), "cluster_state:fail"), 1);

    world.board->writes_until_us = UINT64_MAX;
    settle();
    expect(FIRST, "SET b 2", "+OK\r\n");
    assert_int_equal(count_in(ask(FIRST, "CLUSTER INFO"), "cluster_state:ok"), 1);
}

TEST(a_planned_failover_shows_as_a_pause_and_moved)
{
    block(SECOND, "BLPOP b 0");
    world.settings.replication.holds_writes = true;
    settle();
    raise_fence();
    block(FIRST, "SET b 1");

    world.map.nodes[HERE].primary = THERE;
    assign(0, HALF - 1, THERE, SLOT_OURS);
    publish();
    strcpy(world.settings.replication.primary.host, "10.0.0.1");
    world.settings.replication.holds_writes = false;
    settle();
    assert_slice_equal(hear(FIRST), SLICE(MOVED_B));
    assert_slice_equal(hear(SECOND), SLICE(MOVED_B));
}

TEST(a_command_that_waited_for_its_latch_is_routed_again)
{
    struct store *store = rig_server(world.rig)->store;
    struct latch *latch = &store->partitions[SLOT_B / PARTITION_SLOTS].latch;
    assert_true(latch_try(latch, true, RANK_NEWCOMER, false));
    say(FIRST, "EVAL \"return redis.call('set', KEYS[1] .. '', 1)\" 1 b");
    while (!(FIRST->client->waits & WAIT_RUNNING))
        rig_step(world.rig);
    give_away(SLOT_B, SLOT_ELSEWHERE);
    latch_release(latch, true, false);
    assert_slice_equal(hear(FIRST), SLICE(MOVED_B));
    assert_int_equal(store_census(store, 0).keys, 0);
}

TEST(a_read_waits_out_the_hand_over_of_its_slot)
{
    expect(FIRST, "SET b 1", "+OK\r\n");
    world.map.departure = (struct slot_batch){.ticket = 1, .first = SLOT_B, .last = SLOT_B};
    publish();
    settle();
    rig_server(world.rig)->held_ticket = 1;
    say(FIRST, "GET b");
    while (RIG_TOTAL(world.rig, parked_for_move) == 0 && FIRST->received.size == 0)
        rig_step(world.rig);
    world.map.departure.ticket = 0;
    give_away(SLOT_B, SLOT_ELSEWHERE);
    assert_slice_equal(hear(FIRST), SLICE(MOVED_B));
}

/* Whoever publishes a map and then gets a latch may take it that no read under the old map is still
 * to come there. Each round publishes a little later in a GET's way through its core. */
TEST(a_read_that_latches_after_a_new_map_is_routed_again)
{
    const struct latch *latch =
        &rig_server(world.rig)->store->partitions[SLOT_B / PARTITION_SLOTS].latch;
    for (unsigned round = 0; round < 2000; round++) {
        assign(SLOT_B, SLOT_B, HERE, SLOT_OURS);
        publish();
        settle();
        uint64_t misses = RIG_TOTAL(world.rig, keyspace_misses);
        say(FIRST, "GET b");
        for (unsigned step = 0; step < round % 20; step++)
            rig_step(world.rig);
        bool is_to_come =
            !(latch->word & LATCH_READERS) && RIG_TOTAL(world.rig, keyspace_misses) == misses;
        give_away(SLOT_B, SLOT_ELSEWHERE);
        struct slice reply = hear(FIRST);
        if (is_to_come)
            assert_slice_equal(reply, SLICE(MOVED_B));
    }
}

TEST(exec_is_routed_again)
{
    expect(FIRST, "MULTI", "+OK\r\n");
    expect(FIRST, "SET b 1", "+QUEUED\r\n");
    expect(SECOND, "MULTI", "+OK\r\n");
    expect(SECOND, "SET b 1", "+QUEUED\r\n");
    expect(SECOND, "SET f 1", "+QUEUED\r\n");
    give_away(SLOT_B, SLOT_ELSEWHERE);
    expect(FIRST, "EXEC", MOVED_B);
    expect(SECOND, "EXEC", "-CROSSSLOT Keys in request don't hash to the same slot\r\n");
    expect(SECOND, "GET f", "$-1\r\n");
}

TEST(a_watch_fails_once_its_slot_has_been_away)
{
    for (unsigned i = 0; i < 3; i++) {
        expect(&world.clients[i], i < 2 ? "WATCH b" : "WATCH f", "+OK\r\n");
        expect(&world.clients[i], "MULTI", "+OK\r\n");
        expect(&world.clients[i], "GET f", "+QUEUED\r\n");
    }
    give_away(SLOT_B, SLOT_ELSEWHERE);
    expect(FIRST, "EXEC", "*-1\r\n");
    settle();
    assign(SLOT_B, SLOT_B, HERE, SLOT_OURS);
    publish();
    expect(SECOND, "EXEC", "*-1\r\n");
    expect(&world.clients[2], "EXEC", "*1\r\n$-1\r\n");
}

TEST(a_waiter_is_not_served_into_a_slot_that_has_gone)
{
    for (unsigned round = 0; round < 50; round++) {
        block(SECOND, "BLMOVE f b LEFT LEFT 0");
        give_away(SLOT_B, SLOT_ELSEWHERE);
        expect(FIRST, "RPUSH f x", ":1\r\n");
        assert_int_equal(count_in(hear(SECOND), "-CROSSSLOT"), 1);
        expect(FIRST, "LPOP f", "$1\r\nx\r\n");
        assign(SLOT_B, SLOT_B, HERE, SLOT_OURS);
        publish();
    }
}

TEST(only_the_lost_slots_waiters_and_subscribers_are_sent_away)
{
    block(FIRST, "BLPOP b 0");
    block(SECOND, "BLPOP f 0");
    struct rig_client *listener = &world.clients[2], *writer = &world.clients[3];
    ask(listener, "SSUBSCRIBE b");
    ask(listener, "SSUBSCRIBE f");
    give_away(SLOT_B, SLOT_ELSEWHERE);
    assert_slice_equal(hear(FIRST), SLICE(MOVED_B));
    assert_slice_equal(hear(listener), SLICE("*3\r\n$12\r\nsunsubscribe\r\n$1\r\nb\r\n:1\r\n"));
    expect(writer, "SPUBLISH f hello", ":1\r\n");
    expect(writer, "RPUSH f x", ":1\r\n");
    assert_slice_equal(hear(SECOND), SLICE("*2\r\n$1\r\nf\r\n$1\r\nx\r\n"));
}

static void await_soft(unsigned slot, uint64_t leases)
{
    const struct partition *partition =
        &rig_server(world.rig)->store->partitions[slot / PARTITION_SLOTS];
    for (unsigned steps = 0; soft_count(partition, SOFT_LEASES) != leases; steps++) {
        assert_in_range(steps, 0, 100 * 1000);
        rig_step(world.rig);
    }
}

TEST(a_lost_slots_leases_and_tracked_keys_go)
{
    enum { COUNT = 500 };
    char line[64];
    unsigned neighbour = 0;
    do
        snprintf(line, sizeof line, "n%u", ++neighbour);
    while (slot_of(slice_of(line)) != SLOT_B + 1);

    struct rig_client *listener = &world.clients[2];
    ask(listener, "SUBSCRIBE __redis__:invalidate");
    snprintf(line, sizeof line, "CLIENT TRACKING ON REDIRECT %u", (unsigned)listener->client->id);
    expect(FIRST, line, "+OK\r\n");
    for (unsigned i = 0; i <= COUNT; i++) {
        snprintf(line, sizeof line, "CACHE.GET %s%u LEASE 99999999", i < COUNT ? "{b}" : "n",
                 i < COUNT ? i : neighbour);
        assert_int_equal(count_in(ask(FIRST, line), "miss"), 1);
    }
    block(SECOND, "CACHE.GET {b}0 WAIT 99999999");
    await_soft(SLOT_B, COUNT + 1);

    give_away(SLOT_B, SLOT_ELSEWHERE);
    assert_slice_equal(hear(SECOND), SLICE(MOVED_B));
    for (unsigned i = 0; i < COUNT; i++)
        assert_int_equal(count_in(hear(listener), "{b}"), 1);
    await_soft(SLOT_B, 1);
    assert_int_equal(rig_server(world.rig)->tracked_key_count, 1);
    expect(FIRST, "FLUSHALL", "+OK\r\n");
}

TEST(keys_of_slots_that_are_not_ours_are_hidden)
{
    char name[32], line[64], listing[64];
    unsigned neighbour = 0;
    do
        snprintf(name, sizeof name, "n%u", ++neighbour);
    while (slot_of(slice_of(name)) != SLOT_B + 1);
    snprintf(line, sizeof line, "MSET b 1 f 1 %s 1", name);
    expect(FIRST, line, "+OK\r\n");
    give_away(SLOT_B, SLOT_HANDED_OVER);
    give_away(SLOT_F, SLOT_ARRIVING);

    snprintf(listing, sizeof listing, "*2\r\n$1\r\n0\r\n*1\r\n$%zu\r\n%s\r\n", strlen(name), name);
    expect(FIRST, "SCAN 0", listing);
    expect(FIRST, "KEYS *", strstr(listing, "*1"));
    for (unsigned i = 0; i < 20; i++)
        expect(FIRST, "RANDOMKEY", strstr(listing, "*1") + 4);
    expect(FIRST, "DBSIZE", ":1\r\n");
    expect(FIRST, "CACHE.PURGE *", ":1\r\n");
    expect(FIRST, "RANDOMKEY", "$-1\r\n");
    expect(FIRST, "CLUSTER COUNTKEYSINSLOT 3300", ":1\r\n");
    expect(FIRST, "CLUSTER COUNTKEYSINSLOT 3168", ":1\r\n");
}

TEST(each_core_of_a_replica_stands_behind_one_of_its_primary)
{
    for (unsigned ours = 0; ours <= CORE_LIMIT; ours++) {
        for (unsigned theirs = 0; theirs <= CORE_LIMIT; theirs++) {
            world.map.node_count = 0;
            add_node(0, ours);
            add_node(0, theirs);
            add_node(2, 1);
            const struct cluster_node *nodes = world.map.nodes;
            unsigned seen = 0;
            for (struct endpoint primary = {nodes}; primary.core < endpoint_count(nodes);
                 primary.core++) {
                unsigned before = seen, first = endpoint_first_slot(primary);
                assert_int_equal(endpoint_for_slot(nodes, first).core, primary.core);
                assert_true(!first || endpoint_for_slot(nodes, first - 1).core < primary.core);
                for (struct endpoint replica = {0};
                     endpoint_next_replica(&world.map, primary, &replica); seen++) {
                    assert_ptr_equal(replica.node, nodes + 1);
                    assert_int_equal(replica.core, seen);
                }
                assert_true(seen > before || theirs < ours);
            }
            assert_int_equal(seen, endpoint_count(nodes + 1));
        }
    }
}

TEST(a_thousand_nodes_are_described_whole_while_the_map_changes)
{
    enum { SHARDS = 500, NODE_CORES = 8 };
    world.map.node_count = 0;
    for (unsigned shard = 0; shard < SHARDS; shard++) {
        add_node(2 * shard, NODE_CORES);
        add_node(2 * shard, NODE_CORES);
    }
    static const struct {
        const char *command, *part;
        size_t count;
    } forms[] = {
        {"CLUSTER SLOTS", "10.0.", 2UL * SLOT_COUNT},
        {"CLUSTER SHARDS", "online", 2UL * SHARDS * NODE_CORES},
        {"CLUSTER NODES", " connected", 2UL * SHARDS * NODE_CORES + 1},
    };
    for (size_t i = 0; i < LENGTH(forms); i++) {
        world.map.node_count = 2 * SHARDS;
        for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
            assign(slot, slot, slot % SHARDS * 2, slot % SHARDS ? SLOT_ELSEWHERE : SLOT_OURS);
        publish();
        settle();
        uint64_t yields = RIG_TOTAL(world.rig, command_yields);
        say(FIRST, forms[i].command);
        while (!(FIRST->client->waits & WAIT_RUNNING) && FIRST->received.size == 0)
            rig_step(world.rig);
        world.map.node_count = 1;
        assign(0, SLOT_COUNT - 1, HERE, SLOT_OURS);
        publish();
        assert_int_equal(count_in(hear(FIRST), forms[i].part), forms[i].count);
        assert_in_range(RIG_TOTAL(world.rig, command_yields) - yields, 100, 1000);
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(CASE(a_slot_just_handed_over_gets_ask),
          CASE(asking_lasts_for_one_command_or_one_transaction),
          CASE(a_slot_that_nobody_serves_is_down),
          CASE(the_fence_stops_every_kind_of_write_and_no_read),
          CASE(a_planned_failover_shows_as_a_pause_and_moved),
          CASE(a_command_that_waited_for_its_latch_is_routed_again),
          CASE(a_read_waits_out_the_hand_over_of_its_slot),
          CASE(a_read_that_latches_after_a_new_map_is_routed_again), CASE(exec_is_routed_again),
          CASE(a_watch_fails_once_its_slot_has_been_away),
          CASE(a_waiter_is_not_served_into_a_slot_that_has_gone),
          CASE(only_the_lost_slots_waiters_and_subscribers_are_sent_away),
          CASE(a_lost_slots_leases_and_tracked_keys_go),
          CASE(keys_of_slots_that_are_not_ours_are_hidden),
          CASE(each_core_of_a_replica_stands_behind_one_of_its_primary),
          CASE(a_thousand_nodes_are_described_whole_while_the_map_changes))
