"""What each policy evicts, and what an eviction does besides."""

import contextlib
import subprocess

import pytest

from evicting import MB, VALUE, evicted, fill, names, present, read, start, stop_evicting, used
from resp import Error, Typed, encode
from servers import BIN, FOUR_CORES, ONE_CORE
from tools.compare.hosts import wait_until

OOM = Error("OOM command not allowed when used memory > 'maxmemory'.")
ORDERS = ["lru", "lfu", "random", "s3fifo"]
ALLKEYS = [f"allkeys-{order}" for order in ORDERS]
VOLATILE = [f"volatile-{order}" for order in [*ORDERS, "ttl"]]
# What one write and the cores' unreported counts may add to the limit.
SLACK = 300_000


def test_each_allkeys_policy_holds_the_limit_and_can_follow_another(stopped):
    client = start(stopped, "noeviction")
    for policy in ALLKEYS:
        assert client("CONFIG", "SET", "maxmemory-policy", policy) == "OK"
        assert client.info("memory")["maxmemory_policy"] == policy
        fill(client, names(policy, 4000))
        assert 1.7 * MB < used(client) < 2 * MB + SLACK, policy
    assert stop_evicting(client) + evicted(client) == 4000 * len(ALLKEYS)


def test_a_volatile_policy_never_evicts_a_key_without_a_deadline(stopped):
    client = start(stopped, "noeviction")
    for policy in VOLATILE:
        client.pipeline([("FLUSHALL",), ("CONFIG", "SET", "maxmemory-policy", policy)])
        kept, persisted = names("kept", 500), names("persisted", 500)
        fill(client, kept)
        fill(client, persisted, "EX", 1000)
        client.pipeline(("PERSIST", key) for key in persisted)
        fill(client, names("volatile", 3000), "EX", 1000)
        assert used(client) < 2 * MB + SLACK, policy

        more = names("more", 2000)
        replies = client.pipeline(("SET", key, VALUE) for key in more)
        assert set(replies) == {"OK", OOM}, policy
        kept += persisted + [key for key, reply in zip(more, replies) if reply == "OK"]
        assert sorted(client("KEYS", "*")) == sorted(key.encode() for key in kept), policy


def test_a_volatile_policy_finds_the_few_keys_that_have_deadlines(stopped):
    client = start(stopped, "volatile-lru", 0)
    fill(client, names("{one}", 30_000), value="v")
    fill(client, names("{one}:volatile", 3), "EX", 1000, value=VALUE * 1000)
    client("CONFIG", "SET", "maxmemory", used(client) - 2_500_000)
    wait_until(lambda: client("DBSIZE") == 30_000, "the three to go")
    assert evicted(client) == 3 and client("SET", "k", "v") == "OK"


def test_with_noeviction_a_write_over_the_limit_changes_nothing(stopped):
    client = start(stopped, "noeviction", 0)
    client.pipeline([("SET", "s", 1, "EX", 1000), ("RPUSH", "l", "a"), ("HSET", "h", "f", "v"),
                     ("ZADD", "z", 1, "m"), ("SET", "big", VALUE * 1000)])

    def contents():
        return {key: client.pipeline([("DUMP", key), ("PEXPIRETIME", key)])
                for key in client("KEYS", "*")}

    before = contents()
    client("CONFIG", "SET", "maxmemory", 1)
    for write in ["SET s 2", "SET new 1", "INCR s", "APPEND s x", "MSET s 1 new 1", "LPUSH l b",
                  "HSET h f w", "ZINCRBY z 1 m", "COPY s new", "XADD new * f v", "SETBIT s 99 1"]:
        assert client(*write.split()) == OOM, write
    assert "OOM" in client("EVAL", "return redis.call('set', KEYS[1], 2)", 1, "s").text
    assert client.pipeline([("MULTI",), ("DEL", "s"), ("EXEC",)])[1] == OOM
    assert contents() == before and evicted(client) == 0
    assert client("DEL", "big") == 1


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu", "allkeys-s3fifo"])
def test_keys_in_use_outlast_the_rest_even_when_they_share_a_partition(stopped, policy):
    client = start(stopped, policy, directives=("--lfu-log-factor", 0))
    hot = names("{hot}", 300)
    fill(client, hot)
    for step in range(20):
        read(client, hot, 2)
        fill(client, names(f"cold{step}", 300))
    assert evicted(client) > 4000 and present(client, hot) > 0.95


def test_a_scan_empties_lru_and_not_s3fifo(stopped):
    client = start(stopped, "noeviction")
    left = {}
    for policy in "allkeys-lru", "allkeys-s3fifo":
        client.pipeline([("FLUSHALL",), ("CONFIG", "SET", "maxmemory-policy", policy)])
        fill(client, names("hot", 1000))
        read(client, names("hot", 1000), 3)
        fill(client, names("scan", 10_000))
        left[policy] = present(client, names("hot", 1000))
    assert left["allkeys-lru"] < 0.05 and left["allkeys-s3fifo"] > 0.95


def test_volatile_ttl_evicts_the_keys_that_are_soonest_due(stopped):
    client = start(stopped, "volatile-ttl")
    fill(client, names("late", 500), "EX", 100_000)
    fill(client, names("soon", 5000), "EX", 1000)
    assert present(client, names("late", 500)) > 0.95


def test_every_database_gives_up_keys(stopped):
    client = start(stopped, "allkeys-lru")
    client("SELECT", 3)
    fill(client, names("old", 1000))
    client.pipeline([("SWAPDB", 3, 9), ("SELECT", 0)])
    fill(client, names("new", 6000))
    assert client.pipeline([("SELECT", 9), ("DBSIZE",)])[1] < 50


def test_a_lower_limit_is_met_with_no_writes_and_holds_none_up(stopped):
    client = start(stopped, "allkeys-s3fifo", 0, ONE_CORE)
    fill(client, names("k", 60_000), value="v" * 100)
    replies = client.pipeline([("CONFIG", "SET", "maxmemory", MB), ("SET", "k", "v")])
    assert replies == ["OK", "OK"]
    wait_until(lambda: used(client) <= MB, "the new limit")
    assert used(client) > 0.8 * MB


def test_scripts_and_transactions_get_room_made_for_them(stopped):
    client = start(stopped, "allkeys-random")
    for script in "", "#!lua\n":
        script += "return redis.call('setrange', KEYS[1], 300000, 'x')"
        replies = client.pipeline(("EVAL", script, 1, key) for key in names(len(script), 30))
        assert replies == [300_001] * 30
    for key in names("t", 30):
        assert client.pipeline([("MULTI",), ("SETRANGE", key, 300_000, "x"), ("EXEC",)])[2] == [
            300_001]
    assert used(client) < 2 * MB + 2 * SLACK


def test_evictions_and_expirations_reach_the_aof(stopped):
    client = start(stopped, "allkeys-lru")
    fill(client, names("k", 5000))
    survivors = stop_evicting(client)
    client("SET", "brief", "v", "PX", 1)
    wait_until(lambda: client.info("stats")["expired_keys"] == 1, "the expiry")
    keys = sorted(client("KEYS", "*"))
    assert stopped.stop() == 0
    log = b"".join(path.read_bytes() for path in stopped.dir.glob("appendonlydir/*.aof"))
    assert encode("DEL", "brief") in log and log.count(b"$3\r\nDEL\r\n") == 5001 - survivors
    assert sorted(start(stopped, "noeviction", 0)("KEYS", "*")) == keys


def test_a_replica_that_syncs_while_keys_are_evicted_ends_up_the_same(fleet):
    primary = fleet.shunt("--maxmemory", 2 * MB, "--maxmemory-policy", "allkeys-s3fifo",
                          cores=FOUR_CORES)
    client = primary.client()
    fill(client, names("before", 3000))
    replica = fleet.shunt()
    replica.ask("REPLICAOF", *primary.address)
    fill(client, names("during", 6000))
    assert stop_evicting(client) < 2100
    replica.catch_up(primary)
    keys = sorted(client("KEYS", "*"))
    wait_until(lambda: sorted(replica.ask("KEYS", "*")) == keys, "the replica to have those keys")


def test_a_store_over_the_limit_is_loaded_whole_and_then_evicted(stopped):
    client = start(stopped, "allkeys-lru", 0)
    # Had a list been evicted in the load, its LSET would fail.
    client.pipeline(("RPUSH", key, VALUE) for key in names("k", 4000))
    client.pipeline(("LSET", key, 0, VALUE) for key in names("k", 4000))
    stopped.stop()
    client = start(stopped, "allkeys-lru")
    wait_until(lambda: used(client) <= 2 * MB, "the limit")
    assert stop_evicting(client) + evicted(client) == 4000


def test_an_eviction_is_announced_and_fires_watch_and_tracking(stopped):
    client = start(stopped, "allkeys-lru", 0, directives=("--notify-keyspace-events", "Ee"))
    listener, watcher, tracker = stopped.client(), stopped.client(), stopped.client()
    client("SET", "k", "v")
    listener("SUBSCRIBE", "__keyevent@0__:evicted")
    watcher("WATCH", "k")
    tracker.pipeline([("HELLO", 3), ("CLIENT", "TRACKING", "ON"), ("GET", "k")])
    client("CONFIG", "SET", "maxmemory", 1)
    assert listener.read()[2] == b"k"
    assert tracker.read() == Typed(">", [b"invalidate", [b"k"]])
    stop_evicting(client)
    assert watcher.pipeline([("MULTI",), ("PING",), ("EXEC",)])[2] == Typed("*", None)


def test_nothing_is_evicted_while_writes_are_paused(stopped):
    client = start(stopped, "allkeys-lru", 0)
    fill(client, names("k", 3000))
    client.pipeline([("CLIENT", "PAUSE", 600_000, "WRITE"), ("CONFIG", "SET", "maxmemory", MB)])
    writer = stopped.client()
    writer.send("SET", "late", "v")
    wait_until(lambda: client.info("clients")["blocked_clients"] == 1, "the writer to be held")
    assert client("DBSIZE") == 3000
    client("CLIENT", "UNPAUSE")
    assert writer.read() == "OK"
    wait_until(lambda: used(client) <= MB, "the limit")


def test_object_reports_what_the_policy_tracks(stopped):
    client = start(stopped, "allkeys-lfu", 0,
                   directives=("--lfu-log-factor", 0, "--lfu-decay-time", 0))
    client("SET", "k", "v")
    assert client("OBJECT", "FREQ", "k") == 5
    read(client, ["k"], 10)
    client.pipeline([("SET", "k", "longer"), ("RENAME", "k", "r"), ("TYPE", "r")])
    assert client("OBJECT", "FREQ", "r") == 17
    assert "LFU maxmemory policy is selected" in client("OBJECT", "IDLETIME", "r").text
    dump = client("DUMP", "r")
    client("RESTORE", "f", 0, dump, "FREQ", 100)
    assert client("OBJECT", "FREQ", "f") == 100
    stopped.stop()
    client = stopped.start().client()
    assert client("OBJECT", "FREQ", "f") == 100

    for policy in "allkeys-lru", "allkeys-s3fifo":
        client("CONFIG", "SET", "maxmemory-policy", policy)
        assert "not selected" in client("OBJECT", "FREQ", "f").text
        client("RESTORE", "i", 0, dump, "REPLACE", "IDLETIME", 1_000_000)
        assert 1_000_000 <= client("OBJECT", "IDLETIME", "i") < 1_001_000
        client("GET", "i")
        assert client("OBJECT", "IDLETIME", "i") < 1000 > client("OBJECT", "IDLETIME", "f")


def test_s3fifo_gives_its_queues_back(stopped):
    client = start(stopped, "allkeys-s3fifo", 0, ONE_CORE)
    empty = used(client)
    fill(client, names("k", 20_000), value="v")
    with_queues = used(client)
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    wait_until(lambda: used(client) < with_queues - 2 * 20_000, "the queues to go")
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-s3fifo")
    fill(client, names("more", 20_000), value="v")
    client("FLUSHALL")
    wait_until(lambda: used(client) == empty, "an empty store")


def test_fast_writers_of_mixed_sizes_stay_at_the_limit(stopped):
    limit = 16 * MB
    client = start(stopped, "allkeys-s3fifo", limit, directives=("--appendonly", "no"))
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(subprocess.Popen(
            [BIN / "shunt-bench", "-h", stopped.host, "-c", "2", "-P", "8", "-r", "1000000000",
             "--duration", "0.5", "SET", f"{size}:__rand_int__", "v" * size],
            stdout=subprocess.DEVNULL)) for size in (20, 900, 30_000)]
        for step in range(3):
            fill(client, names(step, 150), value=VALUE * 60)
        assert [writer.wait() for writer in writers] == [0, 0, 0]
    memory = client.info("memory")
    assert evicted(client) > 0 and memory["used_memory"] > 0.9 * limit
    assert memory["used_memory_peak"] < 1.1 * limit


@pytest.mark.parametrize("size", [2000, 100_000], ids=["copied", "shared"])
def test_no_data_is_evicted_for_a_slow_subscriber(stopped, size):
    client = start(stopped, "allkeys-lru",
                   directives=("--client-output-buffer-limit", "pubsub 8mb 0 0"))
    fill(client, names("k", 1000))
    stopped.client()("SUBSCRIBE", "news")
    for _ in range(1000):
        replies = client.pipeline([("PUBLISH", "news", b"m" * size)] * (200_000 // size)
                                  + [("SET", "k:0", VALUE)])
        assert replies[-1] == "OK"
        if replies[-2] == 0:
            break
    stats = client.info("stats")
    assert stats["client_output_buffer_limit_disconnections"] == 1 and stats["evicted_keys"] == 0


def test_no_data_is_evicted_for_old_values_that_a_slow_reader_holds(stopped):
    client = start(stopped, "allkeys-lru")
    fill(client, names("k", 1000))
    stopped.client().socket.sendall(
        (encode("SETRANGE", "big", 200_000, "x") + encode("GET", "big")) * 200
        + encode("SET", "done", 1))
    wait_until(lambda: client("GET", "done"), "the slow reader's commands")
    assert client.info("memory")["mem_not_counted_for_evict"] > 10 * MB and evicted(client) == 0


def test_a_large_collection_is_evicted_alone(stopped):
    client = start(stopped, "allkeys-lru", 0, ONE_CORE, ("--maxmemory-samples", 64))
    client.pipeline(("SADD", "set", *range(first, first + 1000))
                    for first in range(0, 200_000, 1000))
    small = names("small", 30)
    fill(client, small)
    client("CONFIG", "SET", "maxmemory", used(client) // 2)
    fill(client, ["next"])
    assert evicted(client) == 1 and present(client, small) == 1


@pytest.mark.parametrize("policy", ["noeviction", "allkeys-lru"])
def test_a_limit_of_one_byte_refuses_even_the_first_key(client, policy):
    client("CONFIG", "SET", "maxmemory", 1, "maxmemory-policy", policy)
    assert client("SET", "k", 1).text.startswith("OOM")
    assert client("EVAL", "return redis.call('set', 'k', 1)", 0).text.startswith("OOM")
