"""A snapshot is the store at one instant, whatever happens while it is being written."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from filling import fill
from resp import Error
from servers import FOUR_CORES
from snapshots import (STARTED, assert_holds, contents, during_walk, hold_walk, load_in,
                       persistence, release_walk, wait_for_save)
from tools.compare.hosts import wait_until

FAR_MS = 4_000_000_000_000


def stat(client, name):
    return client.info("stats")[name]


def add_each_type(client, prefix, size):
    members = [f"member:{i}" for i in range(size)]
    replies = client.pipeline([
        ("SET", f"{prefix}:string", random.Random(size).randbytes(20 * size)),
        ("RPUSH", f"{prefix}:list", *members),
        ("SADD", f"{prefix}:set", *members),
        ("ZADD", f"{prefix}:zset", *(part for pair in enumerate(members) for part in pair)),
        ("HSET", f"{prefix}:hash", *(part for member in members for part in (member, member * 3))),
        *(("XADD", f"{prefix}:stream", f"{i + 1}-0", "n", i) for i in range(size))])
    assert not any(isinstance(reply, Error) for reply in replies)


def change_each_type(client, prefix):
    replies = client.pipeline([
        ("SETRANGE", f"{prefix}:string", 1, "changed"), ("LSET", f"{prefix}:list", 0, "changed"),
        ("SREM", f"{prefix}:set", "member:0"), ("ZINCRBY", f"{prefix}:zset", 9, "member:0"),
        ("HSET", f"{prefix}:hash", "member:0", "changed"), ("XDEL", f"{prefix}:stream", "1-0")])
    assert not any(isinstance(reply, Error) for reply in replies)


def test_transfers_across_shards_add_up_in_real_redis(shunt, client, redis):
    accounts = [f"account:{i}" for i in range(20000)]
    client("MSET", *(part for account in accounts for part in (account, 100)))
    script = "redis.call('DECRBY', ARGV[1], 3) redis.call('INCRBY', ARGV[2], 3)"
    done = threading.Event()

    def transfer(seed):
        connection, choices = shunt.client(), random.Random(seed)
        while not done.is_set():
            pairs = [choices.sample(accounts, 2) for _ in range(20)]
            connection.pipeline(
                [("EVAL", script, 0, *pair) for pair in pairs] if seed == 0 else
                [step for giver, taker in pairs for step in
                 (("MULTI",), ("DECRBY", giver, 7), ("INCRBY", taker, 7), ("EXEC",))])

    with ThreadPoolExecutor() as pool:
        transfers = [pool.submit(transfer, seed) for seed in range(4)]
        try:
            for _ in range(3):
                early = stat(client, "snapshot_keys_saved_by_writers")
                with during_walk(client):
                    wait_until(lambda: stat(client, "snapshot_keys_saved_by_writers") > early + 500,
                               "transfers ahead of the walk")
                balances = list(map(int, load_in(redis, shunt)("MGET", *accounts)))
                assert sum(balances) == 100 * len(accounts)
        finally:
            done.set()
        for future in transfers:
            future.result()
    assert set(balances) != {100}


def test_a_connections_writes_fall_on_either_side_of_its_bgsave(any_shunt, redis):
    client = any_shunt.client()
    assert client.pipeline([("SET", "a", 1), ("BGSAVE",), ("SET", "a", 2), ("SET", "b", 2)]) == [
        "OK", STARTED, "OK", "OK"]
    wait_for_save(client)
    assert load_in(redis, any_shunt)("MGET", "a", "b") == [b"1", None]


def test_every_type_and_size_is_saved_as_it_was_before_a_change(shunt, client, redis):
    sizes = 3, 300, 5000
    for database in (0, 15):
        client("SELECT", database)
        fill(client, 500)
        for size in sizes:
            add_each_type(client, size, size)
        client.pipeline([("PEXPIREAT", "5000:set", FAR_MS), ("PEXPIREAT", "3:list", FAR_MS + 1),
                         ("SET", "", ""), ("SET", "k" * 100_000, "a long key")])
    expected = contents(client)
    with during_walk(client):
        for size in sizes:
            change_each_type(client, size)
        client.pipeline([("PERSIST", "5000:set"), ("PEXPIREAT", "key:1", FAR_MS),
                         ("APPEND", "k" * 100_000, "!"), ("SET", "new", 1), ("INCR", "new")])
    assert stat(client, "snapshot_keys_saved_by_writers") > 0
    assert_holds(load_in(redis, shunt), expected)

    # The walk left no mark that would make the next one pass a key over.
    assert client("SAVE") == "OK"
    assert_holds(load_in(redis, shunt), contents(client))


UPHEAVALS = {
    "delete": [("DEL", "big:list", "big:string", "key:1"), ("UNLINK", "big:hash", "big:stream"),
               ("SET", "big:set", "replaced"), ("RPUSH", "big:list", "anew")],
    "rename": [("RENAME", "big:list", "big:set"), ("RPUSH", "big:set", "more"),
               *(("RENAME", f"key:{i}", f"key:{i + 1}") for i in range(0, 200, 2)),
               *(("MOVE", f"key:{i}", 2) for i in range(200, 300)),
               ("COPY", "big:zset", "big:hash", "DB", 1, "REPLACE")],
    "expire": [("PEXPIRE", "big:zset", 1), *(("PEXPIRE", f"key:{i}", 1) for i in range(100))],
    "flush": [("SET", "key:1", "saved early"), ("SET", "big:list", "x", "NX"), ("FLUSHDB",),
              ("SET", "key:2", "new"), ("FLUSHDB", "ASYNC"), ("SET", "key:3", "newer")],
    "swap": [("SET", "key:1", "saved early"), ("SWAPDB", 0, 1), ("SET", "key:2", "changed"),
             ("SWAPDB", 1, 7), ("SADD", "big:set", "more"), ("FLUSHDB",), ("SWAPDB", 0, 7),
             ("INCR", "key:3")],
    "script": [("EVAL", "redis.call('LPOP', 'big:list') redis.call('DEL', 'big:set') "
                "redis.call('SELECT', 1) redis.call('HDEL', 'big:hash', 'member:1')", 0)],
}


@pytest.mark.parametrize("upheaval", UPHEAVALS)
def test_keys_that_go_or_move_are_saved_once_where_they_were(shunt, client, redis, upheaval):
    for database in (1, 0):
        client("SELECT", database)
        fill(client, 1000 + database)
        add_each_type(client, "big", 3000 + database)
    expected = contents(client)
    with during_walk(client):
        replies = client.pipeline(UPHEAVALS[upheaval])
        assert not any(isinstance(reply, Error) for reply in replies)
        if upheaval == "expire":
            wait_until(lambda: stat(client, "expired_keys") == 101, "expiry")
    assert_holds(load_in(redis, shunt), expected)
    assert client("SAVE") == "OK"
    assert_holds(load_in(redis, shunt), contents(client))
    wait_until(lambda: client.info("memory")["lazyfree_pending_objects"] == 0, "the freeing")


def test_a_key_that_upkeep_expires_ahead_of_the_walk_is_in_the_dump(shunt, client):
    fill(client, 200)
    client.pipeline([("MULTI",), ("SET", "short-lived", "telltale", "PX", 1),
                     ("CLIENT", "PAUSE", 600_000, "WRITE"), ("EXEC",)])
    with during_walk(client):
        client("CLIENT", "UNPAUSE")
        wait_until(lambda: stat(client, "expired_keys") == 1, "expiry")
    assert (shunt.dir / "dump.rdb").read_bytes().count(b"telltale") == 1


def test_a_table_that_grows_and_shrinks_under_the_walk(shunt, client, redis):
    """One hash tag puts all the keys in one table. The walk moves on between the changes."""
    fill(client, 6000, "{tag}old")
    expected = contents(client)
    client("CONFIG", "SET", "rdb-key-save-delay", 50)
    assert client("BGSAVE") == STARTED
    for turn in range(3):
        fill(client, 15000, "{tag}new")
        client("DEL", *(f"{{tag}}new:{i}" for i in range(15000)),
               *(f"{{tag}}old:{i}" for i in range(turn, 6000, 3)))
    release_walk(client)
    wait_for_save(client)
    assert_holds(load_in(redis, shunt), expected)


def test_a_huge_value_takes_little_memory_and_holds_up_only_its_writer(stopped, redis):
    """With one hash tag, the walk stops in database 0 and leaves the lists to their writers."""
    client = stopped.start("--cores", FOUR_CORES, "--appendonly", "no").client()
    writer, piece = stopped.client(), random.Random(1).randbytes(1 << 20)
    fill(client, 10, "{tag}")
    assert client("SELECT", 1) == writer("SELECT", 1) == "OK"
    client.pipeline([("RPUSH", "{tag}huge", piece)] * 40)
    client("RPUSH", "{tag}modest", *range(20000))
    client("SET", "{tag}small", 1)
    with during_walk(client):
        before = resident_bytes(client)
        with stopped.frozen():
            writer.send("LSET", "{tag}huge", -1, "changed")
            wait_until(lambda: stat(client, "parked_for_snapshot"), "the writer to park")
            assert client("LINDEX", "{tag}huge", -1) == piece and client("INCR", "{tag}small") == 2
        assert client("LPOP", "{tag}modest") == b"0" and writer.read() == "OK"
        assert resident_bytes(client) < before + (30 << 20) or is_sanitized(client)

    loaded = load_in(redis, stopped)
    assert loaded.pipeline([("SELECT", 1), ("GET", "{tag}small"), ("LLEN", "{tag}modest"),
                            ("LLEN", "{tag}huge")]) == ["OK", b"1", 20000, 40]
    assert loaded("LINDEX", "{tag}huge", -1) == piece
    assert [path.name for path in stopped.dir.glob("*.rdb*")] == ["dump.rdb"]


def resident_bytes(client):
    with open(f"/proc/{client.info('server')['dataplane_process_id']}/statm") as statm:
        return int(statm.read().split()[1]) * 4096


def is_sanitized(client):
    """Such an allocator keeps what has been freed."""
    return client.info("memory")["mem_allocator"] == "libc"


def test_a_move_for_a_blocked_client_waits_for_its_big_destination(shunt, client, redis):
    fill(client, 200)
    client("RPUSH", "done", *range(50000))
    mover = shunt.client()
    mover.send("BLMOVE", "jobs", "done", "LEFT", "LEFT", 0)
    wait_until(lambda: client.info("clients")["blocked_clients"] == 1, "the wait")
    with during_walk(client):
        assert client("RPUSH", "jobs", "job") == 1 and mover.read() == b"job"
    assert load_in(redis, shunt)("LLEN", "done") == 50000


@pytest.mark.parametrize("rules", ["", "3600 1"])
def test_bgsave_flushall_exec_and_a_blocked_client_all_meet(shunt, client, redis, rules):
    client("CONFIG", "SET", "save", rules)
    rounds, members = 15, list(range(8000))

    def repeat(*commands):
        connection = shunt.client()
        return [connection.pipeline(commands) for _ in range(rounds)]

    with ThreadPoolExecutor(8) as pool:
        moves = pool.submit(repeat, ("BLMOVE", "jobs", "big", "LEFT", "RIGHT", 0))
        others = [pool.submit(repeat, *commands) for commands in (
            [("BGSAVE",)], [("SAVE",)], [("FLUSHALL",)],
            [("MULTI",), ("RPUSH", "big", *members), ("BGSAVE",), ("RPUSH", "jobs", 1), ("EXEC",)],
            [("MULTI",), ("FLUSHALL", "ASYNC"), ("RPUSH", "big", *members), ("EXEC",)],
            [("RPUSH", "big", *members), ("EVAL", "return redis.call('LPOP', 'big')", 0)])]
        replies = repr([future.result() for future in others])
        wait_until(lambda: client("RPUSH", "jobs", 1) and moves.done(), "the blocked client")
    assert replies.count("Error(") == replies.count("Background save already in progress")
    assert moves.result() == [[b"1"]] * rounds
    wait_until(lambda: client("SAVE") == "OK", "a last save")
    assert_holds(load_in(redis, shunt), contents(client))


def test_a_cut_gives_way_to_a_script_that_runs_on(shunt, client):
    client("CONFIG", "SET", "busy-reply-threshold", 600_000)
    runner, saver = shunt.client(), shunt.client()
    runner.send("EVAL", "redis.call('GET', KEYS[1]) while true do end", 1, "a")
    wait_until(lambda: stat(client, "keyspace_misses") == 1, "the script")
    saver.send("SAVE")
    wait_until(lambda: (shunt.dir / "temp-snapshot.rdb").exists(), "the request")
    for _ in range(100):
        assert client("SET", "b", 1) == "OK"
    client("CONFIG", "SET", "busy-reply-threshold", 1)
    wait_until(lambda: client("SCRIPT", "KILL") == "OK", "the kill")
    assert saver.read() == "OK"


def test_functions_and_consumer_groups_are_as_of_the_cut(shunt, client, redis):
    def library(name):
        return f"#!lua name={name}\nredis.register_function('{name}', function() return 7 end)"

    fill(client, 100)
    client.pipeline([("FUNCTION", "LOAD", library("before")), ("XADD", "s", "1-1", "f", "v"),
                     ("XGROUP", "CREATE", "s", "g", 0),
                     ("XGROUP", "CREATECONSUMER", "s", "g", "idle"),
                     ("XREADGROUP", "GROUP", "g", "busy", "STREAMS", "s", ">")])
    with during_walk(client):
        client.pipeline([("FUNCTION", "FLUSH"), ("FUNCTION", "LOAD", library("after")),
                         ("XACK", "s", "g", "1-1")])
    loaded = load_in(redis, shunt)
    assert loaded("FCALL", "before", 0) == 7 and isinstance(loaded("FCALL", "after", 0), Error)
    assert loaded("XPENDING", "s", "g") == [1, b"1-1", b"1-1", [[b"busy", b"1"]]]
    dump = (shunt.dir / "dump.rdb").read_bytes()
    assert dump.startswith(b"REDIS0010") and b"shunt-active-ms" in dump


@pytest.mark.parametrize("policy, question, least", [
    ("allkeys-lru", "IDLETIME", 1000), ("allkeys-lfu", "FREQ", 99)])
def test_what_eviction_knows_of_a_key_goes_with_it(shunt, client, redis, policy, question, least):
    client("CONFIG", "SET", "maxmemory-policy", policy)
    client("SET", "k", "v")
    assert client("RESTORE", "k", 0, client("DUMP", "k"), "REPLACE", question, least + 1) == "OK"
    assert client("SAVE") == "OK"
    assert load_in(redis, shunt, "--maxmemory-policy", policy)("OBJECT", question, "k") >= least


def test_a_cache_evicts_ahead_of_the_walk_and_the_dump_misses_nothing(shunt, client, redis):
    fill(client, 5000)
    add_each_type(client, "big", 3000)
    expected = contents(client)
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-random",
           "maxmemory", client.info("memory")["used_memory"] + 100_000)
    with during_walk(client):
        fill(client, 30000, "new")
    assert stat(client, "evicted_keys") > 1000
    assert_holds(load_in(redis, shunt), expected)


def test_writers_wait_for_a_control_that_is_stuck_and_readers_go_on(stopped, redis):
    client = stopped.start("--appendonly", "no").client()
    writer, value = stopped.client(), random.Random(1).randbytes(4000)
    client("MSET", *(part for i in range(3000) for part in (i, value)))
    with during_walk(client):
        with stopped.frozen():
            for i in range(3000):
                writer.send("DEL", i)
            wait_until(lambda: stat(client, "parked_for_snapshot"), "a writer to park")
            assert client("GET", 2999) == value
        assert [writer.read() for _ in range(3000)] == [1] * 3000
    assert load_in(redis, stopped)("DBSIZE") == 3000


def test_a_walk_outlives_control_and_the_next_snapshot_is_whole(shunt, client, redis):
    fill(client, 2000)
    add_each_type(client, "big", 3000)
    assert client("SAVE") == "OK"
    first = (shunt.dir / "dump.rdb").read_bytes()
    hold_walk(client)
    client("BGSAVE")
    fill(client, 1000, "new")
    shunt.kill(control=True)
    change_each_type(client, "big")
    wait_until(lambda: not persistence(client, "rdb_bgsave_in_progress"), "the news")
    assert (shunt.dir / "dump.rdb").read_bytes() == first
    shunt.start()
    assert client("SAVE") == "OK"
    assert_holds(load_in(redis, shunt), contents(client))
    assert [path.name for path in shunt.dir.glob("*.rdb*")] == ["dump.rdb"]


def test_a_data_plane_that_dies_leaves_the_old_dump(shunt, client):
    fill(client, 100)
    client("SAVE")
    first = (shunt.dir / "dump.rdb").read_bytes()
    client("SET", "a", 1)
    hold_walk(client)
    client("BGSAVE")
    shunt.kill(dataplane=True)
    wait_until(lambda: shunt.log.count("Ready to accept") == 2, "the restart")
    assert [path.read_bytes() for path in shunt.dir.glob("*.rdb*")] == [first]
    release_walk(shunt.operator())
    assert shunt.operator()("SAVE") == "OK"


def test_a_flush_that_a_snapshot_holds_doesnt_stop_a_full_cache(shunt, client):
    client("EVAL", "for i = 1, 3000 do redis.call('set', i, string.rep('x', 3000)) end", 0)
    client.pipeline([("SELECT", 1), ("MSET", *range(400)), ("SELECT", 0)])
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "rdb-key-save-delay", 200000,
           "maxmemory", client.info("memory")["used_memory"])
    client.pipeline([("BGSAVE",), ("SELECT", 1), ("FLUSHDB", "ASYNC"), ("SELECT", 0)])
    assert client.pipeline([("SET", f"new{i}", "x" * 3000) for i in range(20)]) == ["OK"] * 20
    assert client.info("persistence")["rdb_bgsave_in_progress"] == 1
    client("CONFIG", "SET", "rdb-key-save-delay", 0)
