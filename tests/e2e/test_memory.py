"""What memory costs, and how it is used again and given back.

A sanitizer build has no slabs. There a pass of compaction moves every block, and the tests of
resident memory are skipped."""

import os
import random
import re
import threading
from pathlib import Path

import pytest

import snapshots
from resp import Error
from servers import FOUR_CORES, ONE_CORE
from tools.compare.hosts import wait_until

MIB = 1 << 20
SCRIPTS_BYTES = 2048  # Cached scripts count as used memory.
# Two chunks that are too little to compact, and the one that scripts and users are in.
SLACK_BYTES = 7 * MIB
FUTURE_MS = 4102444800000


def start(stopped, *directives, cores=FOUR_CORES):
    return stopped.start("--cores", cores, "--appendonly", "no", "--save", "", *directives).client()


def start_with_slabs(stopped, *directives, **options):
    client = start(stopped, *directives, **options)
    if client.info("memory")["mem_allocator"] == "libc":
        pytest.skip("a sanitizer build")
    return client


def figure(client, name):
    return client.info("memory", "stats")[name]


def resident(client, field="VmRSS"):
    status = Path(f"/proc/{client.info('server')['dataplane_process_id']}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024


def repeat(client, first, last, body, *arguments):
    """Runs some Lua for each number i, which is much faster than sending the commands."""
    script = f"for i = {first}, {last} do local n = string.format('%012d', i) {body} end"
    assert client("EVAL", script, 0, *arguments) is None


def fill(client, count, size, prefix="key:"):
    for first in range(0, count, 50000):
        repeat(client, first, min(first + 50000, count) - 1,
               "redis.call('SET', ARGV[1] .. n, ARGV[2])", prefix, "v" * size)


def purge(client):
    assert client("MEMORY", "PURGE") == "OK"
    wait_until(lambda: figure(client, "active_defrag_running") == 0, "the pass to end")


def test_a_small_key_takes_its_own_size_and_a_share_of_the_index(stopped):
    client = start_with_slabs(stopped)
    fill(client, 200000, 32)
    assert client("MEMORY", "USAGE", "key:000000000000") == 56
    wait_until(lambda: 0 <= figure(client, "used_memory_dataset") - 200000 * 56 < SCRIPTS_BYTES,
               "the counts")
    assert 200000 * 64 / 9 < figure(client, "used_memory_overhead") < 200000 * 14


@pytest.mark.parametrize("prefix", ["key:", "{t}:"])
def test_room_that_small_keys_leave_serves_large_values(stopped, prefix):
    limit = 64 * MIB
    client = start_with_slabs(stopped, "--maxmemory", limit)
    fill(client, 280000, 180, prefix)
    assert figure(client, "allocator_resident") > 0.85 * limit
    repeat(client, 0, 279999, "if i % 10 > 0 then redis.call('DEL', ARGV[1] .. n) end", prefix)
    stored, most = 0, 0
    while client("SET", f"large{stored}", b"x" * 100000) == "OK":
        stored += 1
        most = max(most, figure(client, "allocator_resident"))
    assert stored * 100000 > 0.8 * limit and most <= 1.1 * limit + 4 * MIB
    assert client("MGET", *(f"{prefix}{i:012}" for i in range(0, 280000, 10))) == (
        [b"v" * 180] * 28000)


@pytest.mark.parametrize("kept", [
    "redis.call('SET', 'key' .. n, ARGV[1])",
    "redis.call('HSET', 'key', n, ARGV[1])",
    "redis.call('HSETEX', 'key', 'EX', 9999, 'FIELDS', 1, n, ARGV[1])",
    "redis.call('SADD', 'key', n .. ARGV[1])",
    "redis.call('ZADD', 'key', i % 7, n .. ARGV[1])",
    "redis.call('RPUSH', 'key', n .. ARGV[1])",
    "redis.call('XADD', 'key', '*', n, ARGV[1])",
    "if i % 1000 == 0 then redis.call('SET', 'key' .. n, ARGV[1]:rep(1000)) end",
    "if i % 100 == 0 then redis.call('RPUSH', 'key', ARGV[1]:rep(100)) end",
    "if i % 100 == 0 then redis.call('BF.RESERVE', 'key' .. n, 0.01, 30000) end",
], ids=["strings", "hash", "timed-hash", "set", "sorted-set", "list", "stream", "large-strings",
        "large-elements", "filters"])
def test_memory_goes_back_to_the_system_from_among_each_kind_of_value(stopped, kept):
    client = start_with_slabs(stopped, "--activedefrag", "no", cores=ONE_CORE)
    # Each block lies among others like it, which then go.
    others = "".join(kept.replace("'key'", f"'other{i}'") + " " for i in range(3))
    repeat(client, 1, 20000, f"{kept} {others}", "v" * 400)
    client("DEL", *client("KEYS", "other*"))
    wait_until(lambda: figure(client, "lazyfree_pending_objects") == 0, "the others to go")
    before, used = resident(client), figure(client, "used_memory")
    assert figure(client, "allocator_recoverable_bytes") > 2 * used
    assert b"activedefrag" in client("MEMORY", "DOCTOR")
    # Large blocks that move leave gaps for a later pass.
    wait_until(lambda: purge(client) or figure(client, "allocator_resident") < used + SLACK_BYTES,
               "memory to go")
    wait_until(lambda: resident(client) < before - 1.5 * used, "the kernel to agree")


def test_names_that_clients_watch_keep_none_of_the_data_s_memory(stopped):
    client, watcher = start_with_slabs(stopped, cores=ONE_CORE), stopped.client()
    for first in range(0, 3000, 30):
        watcher("WATCH", *(f"{i:0100}" for i in range(first, first + 30)))
        repeat(client, 100 * first, 100 * first + 2999, "redis.call('SET', n, ARGV[1])", "v" * 100)
    assert figure(client, "allocator_resident") > 32 * MIB
    client("FLUSHALL")
    wait_until(lambda: figure(client, "allocator_resident") < SLACK_BYTES, "idle memory to go")


def test_compaction_and_giving_back_need_no_asking(stopped):
    client = start_with_slabs(stopped)
    fill(client, 40000, 1000)
    repeat(client, 0, 39999, "if i % 10 > 0 then redis.call('DEL', 'key:' .. n) end")
    wait_until(lambda: figure(client, "allocator_resident") < 14 * MIB, "idle memory to go")
    assert figure(client, "active_defrag_hits") > 2000


def random_change(rng, serial):
    """To the keys of a kind that stay, or to the twice as many that are flushed to leave holes."""
    key, member = rng.randrange(3), f"member{rng.randrange(3000)}"
    value = str(serial).ljust(rng.choice([3, 30, 300] * 30 + [5000, 5000, 200000]), ".")
    return rng.choice([
        ("SET", member, value, "PXAT", FUTURE_MS + serial),
        ("SET", "{tag}" + member, value),
        ("APPEND", member, "more"),
        ("HSET", f"hash{key}", member, value),
        ("HSET", f"timed{key}", member, value),
        ("HPEXPIREAT", f"timed{key}", FUTURE_MS + serial, "FIELDS", 1, member),
        ("HDEL", f"timed{key}", member),
        ("BF.ADD", f"filter{key}", member),
        ("SADD", f"set{key}", member),
        ("ZADD", f"zset{key}", rng.randrange(20), member),
        ("ZADD", f"zset{key}", rng.randrange(20), member + "b"),
        ("ZREM", f"zset{key}", member),
        ("RPUSH", f"list{key}", value),
        ("LSET", f"list{key}", rng.randrange(300), value),
        ("XADD", f"stream{key}", f"{serial + 1}-1", member, value[:300]),
        ("XREADGROUP", "GROUP", f"g{rng.randrange(2)}", f"c{rng.randrange(60)}", "COUNT", 3,
         "STREAMS", f"stream{key}", ">"),
        ("XACK", f"stream{key}", "g0", f"{rng.randrange(serial + 1)}-1"),
    ])


def contents(client):
    def of(key):
        if key.startswith(b"stream"):
            return [client("XRANGE", key, "-", "+"), client("XPENDING", key, "g0"),
                    [row[:2] for row in client("XPENDING", key, "g1", "-", "+", 10**6)]]
        if key.startswith((b"hash", b"timed")):
            names = sorted(client("HKEYS", key))
            return [names, client("HMGET", key, *names),
                    client("HPEXPIRETIME", key, "FIELDS", len(names), *names)]
        if key.startswith(b"filter"):
            return client("BF.MEXISTS", key, *(f"member{i}" for i in range(3000)))
        if key.startswith(b"zset"):
            names = client("ZREVRANGE", key, 0, -1)
            return [names, client.pipeline(("ZRANK", key, name) for name in names[::20])]
        return client("LRANGE", key, 0, -1) if key[0] == ord("l") else set(client("SMEMBERS", key))

    keys = sorted(client("KEYS", "*"))
    strings = [key for key in keys if b"member" in key]
    return [keys, client("MGET", *strings), client.pipeline(("PEXPIRETIME", k) for k in strings),
            [of(key) for key in keys if b"member" not in key]]


def test_values_that_change_while_they_are_moved_stay_right(stopped, folder):
    reference = type(stopped)(f"{folder}/still", stopped.channel_dir)
    try:
        still = reference.start("--nic", f"memif:{folder}/memif", "--cores", ONE_CORE, "--save", "",
                                "--appendonly", "no", "--idle-sleep", "yes",
                                "--activedefrag", "no").operator()
        moving, rng = start(stopped), random.Random(1)
        batch = [("XGROUP", "CREATE", f"stream{key}", f"g{group}", 0, "MKSTREAM")
                 for key in range(3) for group in range(2)]
        for first in range(0, 16000, 2000):
            batch += [random_change(rng, serial) for serial in range(first, first + 2000)]
            for at in range(0, len(batch), 50):
                part = batch[at:at + 50]
                replies = moving.pipeline([*part, ("SELECT", 1), *part, ("SELECT", 2), *part,
                                           ("SELECT", 0), ("MEMORY", "PURGE")])
                assert replies[:len(part)] == still.pipeline(part)
            moving.pipeline([("SELECT", 1), ("FLUSHDB",), ("SELECT", 2), ("FLUSHDB",),
                             ("SELECT", 0)])
            batch = []
        purge(moving)
        assert figure(moving, "active_defrag_hits") > 0
        assert contents(moving) == contents(still)
    finally:
        reference.close()
    moving("FLUSHALL")
    wait_until(lambda: figure(moving, "used_memory") == 0, "every byte to be freed")


def test_a_large_value_that_is_being_sent_survives_a_pass(stopped):
    client = start(stopped)
    values = [bytes([i]) * 700000 for i in range(60)]
    for i, value in enumerate(values):
        client("SET", i, value)
    client("DEL", *(i for i in range(60) if i % 3))
    wrong, done = [], threading.Event()

    def read(reader):
        for i in (i for _ in range(20) if not done.is_set() for i in range(0, 60, 3)):
            wrong.extend([i] * (reader("GET", i) != values[i]))

    thread = threading.Thread(target=read, args=(stopped.client(),))
    thread.start()
    for _ in range(3):
        purge(client)
    done.set()
    thread.join()
    purge(client)
    assert not wrong and figure(client, "active_defrag_hits") > 0
    assert client("MGET", *range(0, 60, 3)) == values[::3]


def test_a_snapshot_is_whole_though_passes_run_meanwhile(stopped, redis):
    client = start(stopped, "--activedefrag", "no")
    repeat(client, 1, 12000, "for _, kind in ipairs({'kept', 'gone'}) do "
           "redis.call('HSET', kind, n, ARGV[1]) redis.call('SET', kind .. n, ARGV[1]) end",
           "v" * 400)
    client("DEL", *client("KEYS", "gone*"))
    expected = snapshots.contents(client)
    with snapshots.during_walk(client):
        purge(client)
        assert figure(client, "active_defrag_hits") > 0
    snapshots.assert_holds(snapshots.load_in(redis, stopped), expected)


def test_stats_agree_with_info(stopped):
    client = start(stopped, cores=ONE_CORE)
    client("SELECT", 3)
    repeat(client, 1, 5000, "redis.call('SET', n, 'value', 'EX', 9999)")
    purge(client)
    reply = client("MEMORY", "STATS")
    stats, info = dict(zip(reply[::2], reply[1::2])), client.info("memory")
    assert stats[b"keys.count"] == 5000 and b"db.0" not in stats
    assert stats[b"total.allocated"] == info["used_memory"] <= stats[b"peak.allocated"]
    assert stats[b"dataset.bytes"] + stats[b"overhead.total"] == info["used_memory"]
    assert stats[b"db.3"][::2] == [b"overhead.hashtable.main", b"overhead.hashtable.expires"]
    assert 0 <= info["used_memory_overhead"] - stats[b"db.3"][1] < SCRIPTS_BYTES
    assert 0 < stats[b"db.3"][3] < stats[b"db.3"][1]
    assert float(stats[b"dataset.percentage"]) == pytest.approx(
        float(info["used_memory_dataset_perc"][:-1]), abs=0.01)
    assert isinstance(client("MEMORY", "STATS", "more"), Error)


def test_malloc_stats_count_the_blocks_of_each_size(stopped):
    client = start_with_slabs(stopped, cores=ONE_CORE)
    fill(client, 5000, 32)
    rows = [line.split() for line in client("MEMORY", "MALLOC-STATS").splitlines()]
    (_, slabs, blocks, free), = [map(int, row) for row in rows if row[:1] == [b"56"]]
    assert slabs == 5 and 5000 <= blocks - free < 5100


def test_the_doctor_names_the_cause_and_the_cure(stopped):
    client = start(stopped, "--maxmemory", "10mb")
    assert client("MEMORY", "DOCTOR").startswith(b"Nothing is amiss")
    client("SETRANGE", "k", 9 * MIB + MIB // 2, "x")
    assert b"noeviction refuses writes" in client("MEMORY", "DOCTOR")
    client("CONFIG", "SET", "maxmemory", 0)
    assert b"maxmemory is 0" in client("MEMORY", "DOCTOR")


@pytest.mark.parametrize("prefix", ["key:", "{t}:"])
def test_every_key_that_shares_a_deadline_goes_and_is_announced(stopped, prefix):
    count = int(os.environ.get("SHUNT_EXPIRING_KEYS", 40000))
    client = start(stopped, "--notify-keyspace-events", "Ex",
                   "--client-output-buffer-limit", "pubsub 0 0 0")
    listener = stopped.client()
    listener("SUBSCRIBE", "__keyevent@0__:expired")
    fill(client, count, 32, prefix)
    # A script sees one time throughout.
    repeat(client, 0, count - 1, "redis.call('PEXPIRE', ARGV[1] .. n, 1)", prefix)
    announced = sorted(listener.read()[2] for _ in range(count))
    assert announced == [f"{prefix}{i:012}".encode() for i in range(count)]
    assert client("DBSIZE") == 0
    wait_until(lambda: figure(client, "used_memory") < SCRIPTS_BYTES, "the memory to be freed")
