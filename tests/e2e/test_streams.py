"""What the differential test can't see of streams: the clock, waiting, size and exact replay."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from differential.engine import Pair, scan_all
from differential.families.streams import NOT_REPLAYED, as_dict, steady
from resp import NULL_ARRAY, Error
from tools.compare.hosts import wait_until
from waiters import blocked

SEED = int(os.environ.get("SHUNT_SEED", 1))
LARGEST = 2**63 - 1


def read_group(consumer, *options, key="s"):
    return ["XREADGROUP", "GROUP", "g", consumer, *options, "STREAMS", key, ">"]


def news(entry_id, key=b"s"):
    return [[key, [[entry_id, [b"f", b"v"]]]]]


def fill(client, count):
    for first in range(1, count + 1, 5000):
        client.pipeline(("XADD", "s", ms, "f", "v") for ms in range(first, count + 1)[:5000])


def exact_streams(client):
    """With the counts of reads and the times of delivery, which the differential test blurs."""
    streams = {}
    for key in scan_all(client, "SCAN"):
        reply = client("XINFO", "STREAM", key, "FULL", "COUNT", 0)
        pending = [as_dict(group)["pending"] for group in as_dict(reply)["groups"]]
        streams[key] = steady(reply, NOT_REPLAYED | {"lag"}), pending
    return streams


def assert_replays_exactly(shunt, redis):
    expected = exact_streams(shunt.client())
    assert expected
    assert shunt.stop() == 0
    assert exact_streams(shunt.start().client()) == expected
    shutil.copytree(shunt.dir / "appendonlydir", redis.dir / "appendonlydir")
    redis.start("--appendonly", "yes", "--stream-node-max-entries", 7)
    assert exact_streams(redis.client()) == expected


@pytest.mark.parametrize("entries, size", [(3, 0), (0, 700)])
def test_small_blocks_end_where_redis_ends_them_and_replay_exactly(stopped, redis, entries, size):
    limits = ["--stream-node-max-entries", entries, "--stream-node-max-bytes", size]
    pair = Pair(stopped.start(*limits).client(), redis.start(*limits).client(), SEED + entries, 2)
    pair.run(["streams"], 3000)
    redis.stop()
    assert_replays_exactly(stopped, redis)


def test_ids_follow_the_clock_but_never_go_back(shunt, client, redis):
    before_ms = time.time_ns() // 10**6
    ids = [tuple(map(int, reply.split(b"-")))
           for reply in client.pipeline([("XADD", "s", "*", "f", "v")] * 300)]
    assert ids == sorted(set(ids))
    assert before_ms <= ids[0][0] <= ids[-1][0] <= time.time_ns() // 10**6

    top = 2**64 - 1
    client("XADD", "s", f"{top - 1}-{top}", "f", "v")
    assert "equal or smaller" in client("XADD", "s", f"{top - 1}-*", "f", "v").text
    assert client("XADD", "s", "*", "f", "v") == b"%d-0" % top
    client("XSETID", "s", f"{top}-{top}")
    assert "exhausted" in client("XADD", "s", "*", "f", "v").text
    assert_replays_exactly(shunt, redis)


def test_counts_stop_at_their_maximum_so_that_the_log_still_replays(shunt, client):
    fill(client, 3)
    client.pipeline([("XSETID", "s", 3, "ENTRIESADDED", LARGEST), ("XADD", "s", 4, "f", "v"),
                     ("XGROUP", "CREATE", "s", "g", 1, "ENTRIESREAD", LARGEST), read_group("c"),
                     ("XCLAIM", "s", "g", "c", 0, 2, "RETRYCOUNT", LARGEST),
                     ("XCLAIM", "s", "g", "c", 0, 2)])
    shunt.stop()
    info = as_dict(shunt.start().client()("XINFO", "STREAM", "s", "FULL"))
    group = as_dict(info["groups"][0])
    assert info["entries-added"] == group["entries-read"] == group["pending"][0][3] == LARGEST


def test_redis_own_log_of_approximate_trims_loads(stopped, redis):
    theirs = redis.start("--appendonly", "yes", "--aof-use-rdb-preamble", "no").client()
    fill(theirs, 500)
    assert theirs("XTRIM", "s", "MAXLEN", "~", 10, "LIMIT", 250) == 200
    redis.stop()
    shutil.copytree(redis.dir / "appendonlydir", stopped.dir / "appendonlydir")
    assert stopped.start().client()("XLEN", "s") == 300


def test_a_consumer_is_seen_when_it_asks_and_active_when_it_gets_something(client):
    def times():
        group = as_dict(as_dict(client("XINFO", "STREAM", "s", "FULL"))["groups"][0])
        consumer = as_dict(group["consumers"][0])
        return consumer["seen-time"], consumer["active-time"]

    client.pipeline([("XGROUP", "CREATE", "s", "g", 0, "MKSTREAM"), read_group("c")])
    assert times()[1] == -1
    client.pipeline([("XADD", "s", 1, "f", "v"), read_group("c")])
    seen, active = times()
    assert seen == active
    wait_until(lambda: client("XPENDING", "s", "g", "IDLE", 5, "-", "+", 1), "it to be idle")
    client(*read_group("c"))
    assert times()[0] > times()[1] == active
    assert client("XCLAIM", "s", "g", "c", 5, 1, "JUSTID") == [b"1-0"]
    assert times()[0] == times()[1] > active


@pytest.mark.parametrize("command, aborts", [
    ("XADD s * f v", True), ("XDEL s 1", True), ("XTRIM s MAXLEN 0", True),
    ("XGROUP CREATE new g $ MKSTREAM", True), ("XGROUP CREATE s h $ MKSTREAM", False),
    ("XREADGROUP GROUP g d STREAMS s >", False), ("XACK s g 1", False), ("XSETID s 9", False),
    ("XCLAIM s g d 0 1", False), ("XGROUP DESTROY s g", False),
])
def test_watch_minds_entries_and_not_groups(client, command, aborts):
    fill(client, 2)
    client.pipeline([("XGROUP", "CREATE", "s", "g", 0), read_group("c", "COUNT", 1)])
    replies = client.pipeline([("WATCH", "s", "new"), command.split(), ["MULTI"], ["EXEC"]])
    assert not isinstance(replies[1], Error)
    assert replies[-1] == (NULL_ARRAY if aborts else [])


def test_notifications_have_redis_names_and_order(shunt, client):
    client("CONFIG", "SET", "notify-keyspace-events", "KA")
    listener = shunt.client()
    listener("SUBSCRIBE", "__keyspace@0__:s")
    client.pipeline(line.split() for line in [
        "XGROUP CREATE s g $ MKSTREAM", "XADD s 1 f v", "XADD s MAXLEN 1 2 f v",
        "XREADGROUP GROUP g c STREAMS s >", "XAUTOCLAIM s g d 0 -", "XACK s g 2", "XDEL s 2",
        "XGROUP SETID s g 0", "XGROUP DELCONSUMER s g c", "XGROUP DESTROY s g", "XSETID s 5"])
    events = (b"xgroup-create xadd xadd xtrim xgroup-createconsumer xgroup-createconsumer xdel "
              b"xgroup-setid xgroup-delconsumer xgroup-destroy xsetid").split()
    assert [listener.read()[2] for _ in events] == events


def test_readers_wait_for_what_comes_after_the_last_id_that_they_saw(shunt, client):
    fill(client, 1)
    assert client("XREAD", "BLOCK", 1, "STREAMS", "s", "$") == NULL_ARRAY
    both = blocked(shunt, client, "XREAD", "BLOCK", 0, "STREAMS", "other", "s", "$", "$")
    ahead = blocked(shunt, client, "XREAD", "BLOCK", 0, "STREAMS", "s", 2)
    client.pipeline([("DEL", "s"), ("XADD", "s", 1, "f", "v"), ("XADD", "s", 2, "f", "v")])
    assert both.read() == news(b"2-0")
    client("XADD", "s", 3, "f", "v")
    assert ahead.read() == news(b"3-0")


def test_a_group_serves_its_waiters_oldest_first_and_logs_it(shunt, client, redis):
    client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    waiters = [blocked(shunt, client, *read_group(i, "BLOCK", 0)) for i in range(6)]
    for ms, waiter in enumerate(waiters, 1):
        client("XADD", "s", ms, "f", "v")
        assert waiter.read() == news(b"%d-0" % ms)
    assert_replays_exactly(shunt, redis)


def test_a_waiting_consumer_that_is_deleted_stays_so_until_it_is_served(shunt, client):
    client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    waiter = blocked(shunt, client, *read_group("c", "BLOCK", 0))
    client("XGROUP", "DELCONSUMER", "s", "g", "c")
    assert client("XINFO", "CONSUMERS", "s", "g") == []
    fill(client, 1)
    assert waiter.read() == news(b"1-0")
    assert client("XPENDING", "s", "g")[3] == [[b"c", b"1"]]


@pytest.mark.parametrize("command, error", [
    ("XGROUP DESTROY s g", "NOGROUP"), ("DEL s", "NOGROUP"), ("FLUSHALL", "NOGROUP"),
    ("PEXPIRE s 1", "NOGROUP"), ("SET s text", "WRONGTYPE"),
])
def test_a_waiting_consumer_hears_that_its_group_is_gone(shunt, client, command, error):
    client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    waiter = blocked(shunt, client, *read_group("c", "BLOCK", 0))
    client(*command.split())
    assert waiter.read().text.startswith(error)


def test_racing_consumers_get_each_entry_once(shunt, client):
    count, consumers = 3000, 4
    client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")

    def consume(name, connection):
        ids = []
        while not isinstance(reply := connection(*read_group(name, "COUNT", 7, "BLOCK", 0)), Error):
            batch = [entry_id for entry_id, _ in reply[0][1]]
            assert connection("XACK", "s", "g", *batch) == len(batch)
            ids += batch
        return ids

    def is_drained():
        group = as_dict(client("XINFO", "GROUPS", "s")[0])
        return group["lag"] == group["pending"] == 0

    with ThreadPoolExecutor(consumers) as pool:
        shares = pool.map(consume, range(consumers), [shunt.client() for _ in range(consumers)])
        fill(client, count)
        wait_until(is_drained, "the consumers")
        client("XGROUP", "DESTROY", "s", "g")
        assert sorted(sum(shares, [])) == sorted(b"%d-0" % ms for ms in range(1, count + 1))


@pytest.mark.parametrize("command, outcome, expected", [
    ("XRANGE s - +", len, 20000),
    ("XREADGROUP GROUP g c STREAMS s 0", lambda reply: len(reply[0][1]), 20000),
    ("XAUTOCLAIM s g d 0 - COUNT 99999 JUSTID", lambda reply: len(reply[1]), 20000),
    ("XPENDING s g IDLE 999999999 - + 1", len, 0),
    ("XGROUP DELCONSUMER s g c", int, 20000),
    ("XTRIM s MAXLEN 1", int, 19999),
    ("COPY s t", int, 1),
])
def test_long_commands_yield_and_replay(stopped, command, outcome, expected):
    client = stopped.start("--stream-node-max-entries", 4).client()
    fill(client, 20000)
    client.pipeline([("XGROUP", "CREATE", "s", "g", 0), read_group("c")])
    before = client.info()["command_yields"]
    assert outcome(client(*command.split())) == expected
    assert client.info()["command_yields"] > before

    summary = [("XLEN", "s"), ("XPENDING", "s", "g"), ("XINFO", "GROUPS", "s")]
    state = client.pipeline(summary)
    stopped.stop()
    assert stopped.start().client().pipeline(summary) == state
