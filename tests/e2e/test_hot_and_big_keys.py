"""CACHE.HOTKEYS and CACHE.BIGKEYS, and redis-cli's own ways of finding the same."""

import math
import random
import subprocess
import time

from filling import fill
from tools.compare.hosts import wait_until


def big_names(client, count):
    return [row[0].decode() for row in client("CACHE.BIGKEYS", "COUNT", count)]


def test_the_ten_hottest_of_a_zipf_load_are_in_the_reported_twenty(shunt, client):
    rng = random.Random(1)
    ranks = rng.choices(range(100_000), [(rank + 1) ** -0.99 for rank in range(100_000)], k=80_000)
    clients = [shunt.client() for _ in range(8)]
    for first in range(0, len(ranks), 1000):
        rng.choice(clients).pipeline(("GET", f"key:{rank}") for rank in ranks[first:first + 1000])
    rows = client("CACHE.HOTKEYS", "COUNT", 20)
    assert {b"key:%d" % rank for rank in range(10)} <= {name for name, _, _ in rows}
    assert len(rows) == 20 and rows == sorted(rows, key=lambda row: -row[2])
    assert len(client("CACHE.HOTKEYS")) == 10


def test_every_kind_of_request_counts_in_its_database(client):
    name = b"odd\r\n\0name"
    began = time.monotonic()
    client.pipeline([("SELECT", 3), *[("INCR", name)] * 100, *[("MGET", "a", name)] * 100,
                     ("MULTI",), *[("GET", name)] * 100, ("EXEC",), ("SELECT", 0),
                     *[("EVAL", "redis.call('get', KEYS[1])", 1, name)] * 200,
                     *[("SPUBLISH", "channel", "")] * 50])
    rows = client("CACHE.HOTKEYS")
    # The window is from nine to ten seconds long, and a stalled test may have outlasted it.
    if time.monotonic() - began < 9:
        assert [row[:2] for row in rows] == [[name, 3], [name, 0], [b"a", 3]]
        for (_, _, rate), requests in zip(rows, (300, 200, 100)):
            assert requests / 10 <= rate <= math.ceil(requests / 9)


def test_big_keys_of_every_type_are_listed_by_their_memory(any_shunt):
    client = any_shunt.client()
    fill(client, 5000, "small")
    item = "x" * 1000
    client.pipeline([
        ("SET", "string", item * 100), *[("RPUSH", "list", item)] * 200,
        *[("HSET", "hash", i, item) for i in range(400)],
        *[("SADD", "set", f"{i}{item}") for i in range(800)], ("SELECT", 5),
        *[("ZADD", "zset", i, f"{i}{item}") for i in range(1600)],
        *[("XADD", "stream", "*", "f", item)] * 3200])
    expected = [[name, database, name] for name, database in [
        (b"stream", 5), (b"zset", 5), (b"set", 0), (b"hash", 0), (b"list", 0), (b"string", 0)]]
    wait_until(lambda: [row[:3] for row in client("CACHE.BIGKEYS", "COUNT", 6)] == expected, "them")
    for name, database, _, size in client("CACHE.BIGKEYS", "COUNT", 6):
        client("SELECT", database)
        assert 0.95 < size / client("MEMORY", "USAGE", name, "SAMPLES", 0) < 1.05


def test_the_list_follows_every_change(client):
    def expect(*rows):
        wait_until(lambda: [(name.decode(), database) for name, database, _, _
                            in client("CACHE.BIGKEYS")] == list(rows), f"{rows}")

    expect()
    client("MSET", "a", "x" * 30_000, "b", "x" * 20_000, "c", "x" * 100)
    expect(("a", 0), ("b", 0), ("c", 0))
    client.pipeline([("SETRANGE", "c", 90_000, "x"), ("RENAME", "a", "d"), ("MOVE", "b", 1)])
    expect(("c", 0), ("d", 0), ("b", 1))
    client.pipeline([("SET", "c", "x"), ("PEXPIRE", "d", 1), ("SWAPDB", 1, 2)])
    expect(("b", 2), ("c", 0))
    client("FLUSHALL")
    expect()


def test_the_next_largest_come_up_when_thousands_go_and_after_a_restart(shunt, client):
    fill(client, 5000, "small")
    client.pipeline(("SET", f"{{tag}}large:{i}", "x" * 3000) for i in range(3000))
    client("SET", "largest", "x" * 100_000)
    wait_until(lambda: len(rows := big_names(client, 1000)) == 1000
               and all("large" in name for name in rows), "the large keys")
    client.pipeline(("SET", f"medium:{i}", "x" * (200 << i)) for i in range(3))
    assert client("CACHE.PURGE", "{tag}*") == 3000
    expected = ["largest", "medium:2", "medium:1", "medium:0"]
    wait_until(lambda: big_names(client, 4) == expected, "the medium keys")
    shunt.stop()
    client = shunt.start().client()
    wait_until(lambda: big_names(client, 4) == expected, "the same after a restart")


def test_a_collection_that_arrives_whole_is_seen_among_many_that_are_being_written(client):
    wide = "x" * 100
    client("SADD", "source", *range(50_000))
    busy = [("HSET", f"h{i}", "f", wide) for i in range(10_000)]
    client.pipeline([*busy, ("RENAME", "source", "renamed"), ("SUNIONSTORE", "stored", "renamed")])
    wait_until(lambda: set(big_names(client, 2)) == {"renamed", "stored"}, "both sets")


def test_both_lists_keep_to_what_a_user_may_read_and_need_no_waiting(shunt, client):
    client("ACL", "SETUSER", "app", "on", "nopass", "+@all", "%R~own*", "%W~drop*")
    client("MSET", "own", "x" * 10_000, "drop", "x" * 20_000, "secret", "x" * 30_000)
    wait_until(lambda: len(client("CACHE.BIGKEYS")) == 3, "the keys")
    app = shunt.client()
    app("AUTH", "app", "")
    for command in "cache.hotkeys", "cache.bigkeys":
        client.pipeline([("MGET", "own", "drop", "secret"), ("MGET", "drop", "secret")] * 5)
        in_transaction = app.pipeline([("MULTI",), (command,), ("EXEC",)])[-1][0]
        in_script = app("EVAL", f"return redis.call('{command}')", 0)
        for rows in app(command, "COUNT", 1), in_transaction, in_script:
            assert [row[0] for row in rows] == [b"own"]
        for mistake in ("COUNT", 0), ("COUNT", "x"), ("COUNT",), ("TOP", 1):
            assert client(command, *mistake).text.startswith("ERR")


def test_tracking_can_be_turned_off_and_catches_up(stopped):
    client = stopped.start("--hot-and-big-keys", "no").client()
    client("SET", "big", "x" * 10_000)
    for command in "CACHE.HOTKEYS", "CACHE.BIGKEYS":
        assert "hot-and-big-keys" in client(command).text
    client("CONFIG", "SET", "hot-and-big-keys", "yes")
    wait_until(lambda: big_names(client, 1) == ["big"], "the big key")
    wait_until(lambda: client.pipeline([("GET", "hot"), ("CACHE.HOTKEYS",)])[1], "a hot key")


def redis_cli(shunt, option):
    return subprocess.run(["redis-cli", "-h", shunt.host, option], capture_output=True, text=True,
                          check=True, timeout=60).stdout


def test_redis_cli_finds_the_biggest(shunt, client):
    fill(client, 300, "small")
    client.pipeline([("SET", "page", "x" * 50_000), ("RPUSH", "queue", *range(1000))])
    assert """Biggest   list found '"queue"' has 1000 items""" in redis_cli(shunt, "--bigkeys")
    size = client("MEMORY", "USAGE", "page")
    assert f"""Biggest string found '"page"' has {size} bytes""" in redis_cli(shunt, "--memkeys")


def test_redis_cli_finds_the_hottest_under_lfu(shunt, client):
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
    fill(client, 300, "cold")
    client.pipeline([("SET", "hot", "v"), *[("GET", "hot")] * 5000])
    found = [line for line in redis_cli(shunt, "--hotkeys").splitlines()
             if line.startswith("hot key found")]
    assert found[0].endswith('keyname: "hot"')
