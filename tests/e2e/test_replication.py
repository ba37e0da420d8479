"""Syncs of each kind, and what a replica does with its data."""

import subprocess
import threading

import pytest

import every_type
from fleet import Load, assert_equal, check_replication
from leases import LONG, lease
from resp import NULL_ARRAY, Error, encode
from servers import FOUR_CORES, ONE_CORE
from tools.compare.hosts import wait_until

READ_ONLY = Error("READONLY You can't write against a read only replica.")


@pytest.fixture
def pair(fleet):
    primary = fleet.shunt(cores=FOUR_CORES)
    return primary, fleet.shunt(cores=FOUR_CORES).follow(primary)


@pytest.mark.parametrize("cores, appendonly", [((FOUR_CORES, ONE_CORE), "yes"),
                                               ((ONE_CORE, FOUR_CORES), "no")], ids=["4-1", "1-4"])
def test_shunt_to_shunt(fleet, cores, appendonly):
    check_replication(*(fleet.shunt("--appendonly", appendonly, cores=each) for each in cores))


@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_redis_to_shunt(fleet, diskless):
    check_replication(fleet.redis("--repl-diskless-sync", diskless, "--repl-backlog-size", "64mb"),
                      fleet.shunt(cores=FOUR_CORES))


def test_shunt_to_redis(fleet):
    check_replication(fleet.shunt(cores=FOUR_CORES), fleet.redis())


def test_redis_cli_fetches_a_dump(fleet):
    primary, redis = fleet.shunt(), fleet.redis()
    every_type.fill(primary.client())
    redis.stop()
    subprocess.run(["redis-cli", "-h", primary.host, "--rdb", redis.dir / "dump.rdb"], check=True,
                   capture_output=True, timeout=60)
    subprocess.run(["redis-check-rdb", redis.dir / "dump.rdb"], check=True, capture_output=True)
    every_type.assert_same(redis.start().contents(), primary.contents())
    wait_until(lambda: primary.info()["connected_slaves"] == 0, "redis-cli to go")
    assert not list(primary.dir.glob("temp-*"))


def test_a_chain_goes_on_in_the_database_that_its_stream_has_selected(fleet):
    top = fleet.redis()
    middle = fleet.shunt(cores=FOUR_CORES).follow(top)
    client = top.client()
    client.pipeline([("SELECT", 9), ("SET", "before", 1)])
    middle.catch_up(top)
    ends = fleet.redis().follow(middle), fleet.shunt().follow(middle)
    client("SET", "after", 1)
    assert_equal(top, middle, *ends)
    with Load(top):
        late = fleet.shunt().follow(middle)
    assert_equal(top, middle, *ends, late)


def test_a_replica_shows_each_transaction_whole(pair):
    primary, replica = pair
    accounts = [f"account:{n}" for n in range(8)]
    totals = set()
    with Load(primary) as load:
        readers = [replica.catch_up(primary).client() for _ in range(8)]
        goal = load.rounds + 250
        while load.rounds < goal and all(map(threading.Thread.is_alive, load.threads)):
            totals |= {sum(int(value or 0) for value in reader("MGET", *accounts))
                       for reader in readers}
    assert totals == {0} and any(readers[0]("MGET", *accounts))


def test_a_replica_hides_an_expired_key_and_leaves_it_to_its_primary(pair):
    primary, replica = pair
    primary.ask("CONFIG", "SET", "repl-ping-replica-period", 1000)
    writer, reader = primary.client(), replica.client()
    writer.pipeline([("MULTI",), ("SET", "k", "v", "PX", 50), ("PFADD", "h", 1),
                     ("PEXPIRE", "h", 50), ("CLIENT", "PAUSE", 60000, "WRITE"), ("EXEC",)])
    replica.catch_up(primary)
    wait_until(lambda: reader("EXISTS", "k", "h") == 0, "the deadline")
    assert reader("PFCOUNT", "h") == 0
    assert reader("EVAL", "return redis.call(ARGV[1], 'k')", 0, "get") is None
    assert reader("DBSIZE") == 2 and reader.info("stats")["expired_keys"] == 0
    writer("CLIENT", "UNPAUSE")
    wait_until(lambda: reader("DBSIZE") == 0, "the primary's DELs")


def test_an_emptied_or_expired_key_fires_watch_and_goes_everywhere(pair):
    primary, replica = pair
    client = primary.client()
    client.pipeline([("RPUSH", "list", "x"), ("SET", "timed", 1), ("SET", "kept", 1)])
    replica.catch_up(primary)
    watchers = [(server.client(), name) for server in pair for name in ("list", "timed")]
    for watcher, name in watchers:
        watcher("WATCH", name)
    client.pipeline([("LPOP", "list"), ("PEXPIRE", "timed", 10)])
    wait_until(lambda: replica.ask("DBSIZE") == 1, "both deletions")
    for watcher, _ in watchers:
        assert watcher.pipeline([("MULTI",), ("EXEC",)])[1] == NULL_ARRAY
    for server in replica, primary:
        server.stop()
        assert server.start().ask("KEYS", "*") == [b"kept"]


def test_evictions_and_filters_reach_a_replica(fleet):
    primary = fleet.shunt("--maxmemory", "4mb", "--maxmemory-policy", "volatile-lru")
    client = primary.client()
    additions = [(f"{kind}.ADD", kind, n) for kind in ("BF", "CF") for n in range(3000)]
    client.pipeline(additions[::2])
    replica = fleet.shunt(cores=FOUR_CORES).follow(primary)
    client.pipeline(additions[1::2] + [("SET", n, "x" * 10000, "EX", 9000) for n in range(1000)])
    assert client.info("stats")["evicted_keys"] > 500
    wait_until(lambda: sorted(replica.ask("KEYS", "*")) == sorted(client("KEYS", "*")), "the DELs")
    assert all(replica.ask("DUMP", kind) == client("DUMP", kind) for kind in ("BF", "CF"))


def test_a_replica_over_maxmemory_keeps_everything(pair):
    primary, replica = pair
    replica.ask("CONFIG", "SET", "maxmemory", "1mb", "maxmemory-policy", "allkeys-lru")
    primary.client().pipeline(("SET", n, "x" * 10000) for n in range(500))
    assert replica.catch_up(primary).ask("DBSIZE") == 500


def test_a_read_only_replica_refuses_writes_in_every_form(pair):
    primary, replica = pair
    client = replica.client()
    assert client("SET", "k", 1) == client("FLUSHALL") == client("BLPOP", "k", 0) == READ_ONLY
    assert client("FUNCTION", "LOAD", every_type.LIBRARY) == READ_ONLY
    assert client.pipeline([("MULTI",), ("SET", "k", 1), ("DISCARD",)])[1] == READ_ONLY
    assert "READONLY" in client("EVAL", "return redis.call('set', 'k', 1)", 0).text
    assert "READONLY" in client("EVAL", "#!lua\nreturn 1", 0).text
    assert client("EVAL", "#!lua flags=no-writes\nreturn 1", 0) == 1
    assert client("PUBLISH", "c", "m") == 0
    assert b"replica" in client("HELLO", 2)

    replica.ask("CONFIG", "SET", "replica-read-only", "no")
    assert client("SET", "own", 1) == "OK" and client("GET", "own") == b"1"
    assert primary.ask("EXISTS", "own") == 0
    wait_until(lambda: replica.info()["slave_repl_offset"] == primary.info()["master_repl_offset"],
               "equal offsets")


def test_stale_data_is_refused_on_request(fleet):
    primary = fleet.shunt()
    replica = fleet.shunt("--replica-serve-stale-data", "no").follow(primary)
    client = replica.client()
    assert client("GET", "k") is None
    client.pipeline([("MULTI",), ("GET", "k")])
    primary.stop()
    wait_until(lambda: replica.info()["master_link_status"] == "down", "the link to drop")
    assert "MASTERDOWN" in client("EXEC").text
    for command in [("GET", "k"), ("PING",), ("EVAL", "return 1", 0),
                    ("EVAL", "#!lua flags=no-writes\nreturn 1", 0)]:
        assert client(*command).text.startswith("MASTERDOWN"), command
    allowed = "#!lua flags=no-writes,allow-stale\n"
    assert client("EVAL", allowed + "return redis.call('echo', 1)", 0) == b"1"
    assert "stale" in client("EVAL", allowed + "return redis.call('get', 'k')", 0).text
    assert replica.info()["master_link_down_since_seconds"] >= 0


def test_messages_and_the_effects_that_a_script_routes_reach_replicas(pair):
    primary, replica = pair
    listener, client = replica.client(), primary.client()
    listener("SUBSCRIBE", "news")
    client("PUBLISH", "news", "alone")
    client.pipeline([("MULTI",), ("PUBLISH", "news", "together"), ("EXEC",)])
    client("EVAL", """for _, name in ipairs{'NONE', 'AOF', 'REPLICA', 'ALL'} do
        redis.set_repl(redis['REPL_' .. name]) redis.call('set', name, 1) end
        redis.call('publish', 'news', 'scripted')""", 0)
    assert [listener.read()[2] for _ in range(3)] == [b"alone", b"together", b"scripted"]
    assert sorted(replica.catch_up(primary).ask("KEYS", "*")) == [b"ALL", b"REPLICA"]
    primary.stop()
    assert b"news" not in primary.aof_path.read_bytes()
    assert sorted(primary.start().ask("KEYS", "*")) == [b"ALL", b"AOF"]


def test_a_replica_serves_waiters_and_watchers(pair):
    primary, replica = pair
    reader, watcher = replica.client(), replica.client()
    watcher("WATCH", "s")
    reader.send("XREAD", "BLOCK", 0, "STREAMS", "s", 0)
    primary.ask("XADD", "s", "1-1", "f", "v")
    assert reader.read() == [[b"s", [[b"1-1", [b"f", b"v"]]]]]
    assert watcher.pipeline([("MULTI",), ("EXEC",)])[1] == NULL_ARRAY


def test_a_replica_logs_in(fleet):
    primary = fleet.shunt()
    operator = primary.operator()
    operator("ACL", "SETUSER", "copier", "on", ">secret", "+psync", "+replconf")
    operator("ACL", "SETUSER", "default", "off")
    replica = fleet.shunt("--replicaof", *primary.address, "--masteruser", "copier",
                          "--masterauth", "wrong")
    wait_until(lambda: "WRONGPASS" in replica.info().get("master_link_error", ""), "a refusal")
    replica.ask("CONFIG", "SET", "masterauth", "secret")
    wait_until(lambda: replica.info()["master_link_status"] == "up", "the link")
    assert "secret" not in replica.log


def test_info_role_and_client_list_have_what_redis_has(fleet):
    ours = fleet.shunt(), fleet.shunt("--replica-announce-ip", "named.example",
                                      "--replica-announce-port", 1234, "--replica-priority", 7)
    theirs = fleet.redis(), fleet.redis()
    for primary, replica in ours, theirs:
        replica.follow(primary)
    for mine, other in zip(ours, theirs):
        assert other.info().keys() <= mine.info().keys()
    primary, replica = ours
    wait_until(lambda: "state=online" in primary.info()["slave0"], "the replica")
    assert primary.info()["slave0"].startswith("ip=named.example,port=1234,")
    assert replica.info()["slave_priority"] == 7
    assert primary.ask("ROLE")[2][0][:2] == [b"named.example", b"1234"]
    assert replica.ask("ROLE")[:4] == [b"slave", primary.host.encode(), 6379, b"connected"]
    assert b" flags=S " in primary.ask("CLIENT", "LIST", "TYPE", "replica")
    link = replica.ask("CLIENT", "LIST", "TYPE", "master").decode()
    assert " flags=M " in link and f" addr={primary.host}:6379 " in link
    assert replica.ask("REPLICAOF", *primary.address) == "OK Already connected to specified master"
    assert replica.ask("CLIENT", "KILL", "TYPE", "master") == 1
    wait_until(lambda: primary.syncs_given() == (1, 1), "a partial sync")


def test_the_offset_counts_a_write_as_soon_as_it_is_acknowledged(pair):
    primary, _ = pair
    client = primary.client()
    offsets = [client.pipeline([("SET", "k", n), ("ROLE",)])[1][1] for n in range(200)]
    assert all(earlier < later for earlier, later in zip(offsets, offsets[1:]))


def test_wait_counts_only_replicas_that_have_the_write(fleet):
    primary = fleet.shunt(cores=FOUR_CORES)
    replica, redis = fleet.shunt().follow(primary), fleet.redis().follow(primary)
    clients = [primary.client() for _ in range(6)]
    for n, client in enumerate(clients * 3):
        assert client.pipeline([("SET", "k", n), ("WAIT", 2, 0)]) == ["OK", 2]
        assert replica.ask("GET", "k") == redis.ask("GET", "k") == b"%d" % n
    client, idle, unblocked, leaver = clients[:4]
    with redis.frozen():
        assert client.pipeline([("SET", "k", "new"), ("WAIT", 1, 0), ("WAIT", 2, 20)])[1:] == [1, 1]
        assert client.pipeline([("MULTI",), ("WAIT", 2, 0), ("EXEC",)])[2] == [1]
        assert idle("WAIT", 2, 0) == 2
        unblocked_id = unblocked("CLIENT", "ID")
        client.send("WAIT", 2, 0)
        unblocked.send("WAIT", 3, 0)
        leaver.send("WAIT", 3, 0)
        wait_until(lambda: idle.info("clients")["blocked_clients"] == 3, "the waiters")
        leaver.close()
        assert idle("CLIENT", "UNBLOCK", unblocked_id) == 1 and unblocked.read() == 2
    assert client.read() == 2
    wait_until(lambda: idle.info("clients")["blocked_clients"] == 0, "no waiters")
    assert "replica instances" in replica.ask("WAIT", 0, 0).text


def test_role_shows_the_acknowledgement_that_ended_a_wait(pair):
    client = pair[0].client()
    for n in range(200):
        _, (_, written, _), _, (_, _, replicas) = client.pipeline([
            ("SET", "k", n), ("ROLE",), ("WAIT", 1, 0), ("ROLE",)])
        # A PING may have followed the write into the stream.
        assert int(replicas[0][2]) >= written - len(encode("PING"))


def test_wait_remembers_a_write_past_a_wake_up_that_logged_nothing(pair):
    primary, replica = pair
    assert primary.client().pipeline([("SET", "k", 1), ("WAIT", 1, 0)]) == ["OK", 1]
    with replica.frozen():
        for n in range(8):
            holder, writer = primary.client(), primary.client()
            token = lease(holder, n)
            writer("SET", "unconfirmed", n)
            writer.send("CACHE.GET", n, "WAIT", LONG)
            wait_until(lambda: holder.info("clients")["blocked_clients"] == 1, "the waiter")
            holder("CACHE.RELEASE", n, token)
            writer.read()
            assert writer("WAIT", 1, 10) == 0


def test_waitaof_counts_only_replicas_that_have_synced(fleet):
    primary = fleet.shunt()
    fleet.shunt("--appendfsync", "always").follow(primary)
    fleet.shunt("--appendonly", "no").follow(primary)
    assert primary.client().pipeline([("SET", "k", 1), ("WAIT", 2, 0), ("WAITAOF", 1, 1, 0),
                                      ("WAITAOF", 0, 2, 20)])[1:] == [2, [1, 1], [1, 1]]


def test_save_rules_count_what_a_full_sync_brought(fleet):
    primary, replica = fleet.shunt(), fleet.shunt("--appendonly", "no")
    assert primary.ask("MSET", "a", 1, "b", 2) == "OK"
    replica.follow(primary)
    assert replica.info("persistence")["rdb_changes_since_last_save"] >= 2
    assert replica.ask("CONFIG", "SET", "save", "1 2") == "OK"
    wait_until(lambda: replica.info("persistence")["rdb_changes_since_last_save"] == 0, "a save")
    replica.kill(dataplane=True, control=True)
    assert replica.start().ask("MGET", "a", "b") == [b"1", b"2"]


def test_writes_need_enough_good_replicas(fleet):
    primary = fleet.shunt("--min-replicas-to-write", 1, "--min-replicas-max-lag", 1)
    client = primary.client()
    refusal = Error("NOREPLICAS Not enough good replicas to write.")
    assert client("SET", "k", 1) == refusal and client("GET", "k") is None
    assert "NOREPLICAS" in client("EVAL", "return redis.call('set', 'k', 1)", 0).text
    replica = fleet.shunt().follow(primary)
    wait_until(lambda: client("SET", "k", 1) == "OK", "a good replica")
    with replica.frozen():
        wait_until(lambda: client("SET", "k", 1) == refusal, "the replica to lag")
        assert primary.info()["min_slaves_good_slaves"] == 0
        client("CONFIG", "SET", "min-replicas-to-write", 0)
        assert client("SET", "k", 1) == "OK"


def test_the_backlog_is_freed_when_no_replica_has_come_for_its_ttl(fleet):
    primary = fleet.shunt("--repl-backlog-ttl", 1, "--appendonly", "no")
    replica = fleet.shunt().follow(primary)
    replica.stop()
    wait_until(lambda: not primary.info()["repl_backlog_active"], "the backlog to go")
    primary.ask("SET", "unlogged", 1)
    assert_equal(primary, replica.start().follow(primary))
    assert primary.syncs_given() == (2, 0)
