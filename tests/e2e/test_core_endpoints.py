"""Cores as a cluster's nodes, as commands see them. test_core_ports.py has the network's side."""

from clusters import SLOT_COUNT, key_in, slot_of, until
from resp import Error, pairs
from servers import FOUR_CORES, TWO_CORES

HALF = SLOT_COUNT // 2


def on_core(node, core):
    return node.connect((node.host, node.port + 1 + core))


def all_keys(client):
    """What SCAN, KEYS, DBSIZE and RANDOMKEY agree on."""
    keys, cursor = [], b"0"
    while True:
        cursor, found = client("SCAN", cursor, "COUNT", 50)
        keys += found
        if cursor == b"0":
            break
    assert sorted(keys) == sorted(client("KEYS", "*")) and len(keys) == client("DBSIZE")
    assert set(client.pipeline([("RANDOMKEY",)] * 20)) <= (set(keys) or {None})
    return set(keys)


def test_a_lone_server_s_cores_are_nodes_and_its_main_port_is_not(stopped):
    server = stopped.start("--cores", FOUR_CORES, "--core-endpoints", "yes")
    main, cores = server.client(), [on_core(server, core) for core in range(4)]
    keys = [b"key:%d" % n for n in range(400)]
    assert main.pipeline(("SET", key, 1) for key in keys) == ["OK"] * len(keys)
    assert all_keys(main) == set(keys)
    assert main.pipeline([("SELECT", 1), ("SORT", "x", "BY", "w*"), ("SELECT", 0)]) == [
        "OK", [], "OK"]
    assert (main.info()["redis_mode"], cores[0].info()["redis_mode"]) == ("standalone", "cluster")
    assert "no cluster" in main("CLUSTER", "FAILOVER").text

    ids = [client("CLUSTER", "MYID") for client in cores]
    assert len({*ids, main("CLUSTER", "MYID")}) == 5
    assert main("CLUSTER", "SLOTS") == [
        [4096 * i, 4096 * i + 4095, [server.host.encode(), server.port + 1 + i, ids[i], []]]
        for i in range(4)]
    for client, size in [(main, 5), *((client, 4) for client in cores)]:
        lines = client("CLUSTER", "NODES").splitlines()
        assert [line[:40] for line in lines if b"myself" in line] == [client("CLUSTER", "MYID")]
        assert len(lines) == size and b"known_nodes:%d" % size in client("CLUSTER", "INFO")
    for i, client in enumerate(cores):
        assert all_keys(client) == {key for key in keys if slot_of(key) // 4096 == i}
        assert client("CLUSTER", "COUNTKEYSINSLOT", slot_of(keys[0])) == (
            slot_of(keys[0]) // 4096 == i)

    moved = Error(f"MOVED {slot_of('a')} {server.host}:{server.port + 4}")
    assert cores[0].pipeline([("SET", "a", 1), ("MGET", "a", "{a}2")]) == [moved] * 2
    assert cores[0].pipeline([("MSET", "a", 1, "b", 2), ("MULTI",), ("GET", "a"), ("EXEC",)]) == [
        "OK", "OK", "QUEUED", [b"1"]]
    assert cores[3]("GET", "a") == b"1"
    assert cores[3]("SELECT", 1) == Error("ERR SELECT is not allowed in cluster mode")
    assert main.info()["redirected_to_core"] == 2


def test_a_replica_with_other_cores_serves_its_primary_s_and_takes_over(cluster):
    """The primary's last core has no slot, and its third has only a few."""
    last = HALF + 20
    primary, = cluster.start_nodes(1, "core-endpoints yes", FOUR_CORES)
    replica, = cluster.start_nodes(1, "core-endpoints yes", TWO_CORES)
    primary.change("JOIN", "PRIMARY", 0, last)
    replica.change("JOIN", "REPLICA", primary.id)
    cluster.settle()
    keys = {key_in(first, first + 9).encode() for first in (0, 4096, HALF + 10)}
    main = primary.client()
    assert main.pipeline([*(("SET", key, 1) for key in keys), ("WAIT", 1, 0)])[-1] == 1

    shards = [pairs(shard) for shard in main("CLUSTER", "SHARDS")]
    assert [(shard[b"slots"], [pairs(node)[b"port"] - 6380 for node in shard[b"nodes"]])
            for shard in shards] == [([0, 4095], [0, 0]), ([4096, HALF - 1], [1]),
                                     ([HALF, last], [2, 1]), ([], [3])]
    assert [len(run) - 2 for run in main("CLUSTER", "SLOTS")] == [2, 1, 2]
    assert b"cluster_size:3" in main("CLUSTER", "INFO")
    assert all_keys(on_core(primary, 3)) == set()
    for core, leader in (0, 0), (1, 2):
        reader, writer = on_core(replica, core), on_core(primary, leader)
        line, = writer("CLUSTER", "REPLICAS", writer("CLUSTER", "MYID"))
        assert line.split()[0:4:3] == [reader("CLUSTER", "MYID"), writer("CLUSTER", "MYID")]
        assert reader("CLUSTER", "MYSHARDID") == writer("CLUSTER", "MYSHARDID")
        key, = all_keys(reader)
        assert all_keys(writer) == {key}
        assert reader("GET", key) == Error(f"MOVED {slot_of(key)} {primary.host}:{6380 + leader}")
        assert reader("READONLY") == "OK"
        assert reader.pipeline(("GET", key) for key in keys) == [b"1"] * 3

    waiter, watcher, listener, holder = (primary.client() for _ in range(4))
    waiter.send("BLPOP", "b", 0)
    until(lambda: main.info()["blocked_clients"], "BLPOP to block")
    assert watcher.pipeline([("WATCH", "b"), ("MULTI",), ("SET", "b", 1)])[-1] == "QUEUED"
    assert listener("SSUBSCRIBE", "b")[-1] == 1
    token = holder("CACHE.GET", "f", "LEASE", 600_000)[2]
    heir = on_core(replica, 0)
    until(lambda: heir("CLUSTER", "FAILOVER") == "OK", "the failover to begin")
    moved = Error(f"MOVED {slot_of('b')} {replica.host}:6380")
    assert waiter.read() == watcher("EXEC") == waiter("LLEN", "b") == moved
    cluster.settle()
    assert heir("CACHE.SET", "f", token, "late") is None
    assert heir("SPUBLISH", "b", "hello") == 0
    assert listener.read() == [b"smessage", b"b", b"hello"]
    assert [len(run) - 2 for run in heir("CLUSTER", "SLOTS")] == [3, 3]
