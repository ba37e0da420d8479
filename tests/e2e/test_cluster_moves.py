"""Moving slots: each way in which a key or a write might be lost."""

import random

import pytest

import every_type
from clusters import slot_of, until
from moves import Move, check, fill, is_redirected, is_silent, key_count
from resp import Error


def tagged(tag, command):
    """every_type's commands have one key each."""
    at = (command.index("STREAMS") + 1 if "STREAMS" in command
          else 2 if command[0] == "XGROUP" else 1)
    name = command[at] if isinstance(command[at], bytes) else str(command[at]).encode()
    return *command[:at], tag.encode() + name, *command[at + 1:]


def every_kind():
    noise = random.Random(1).randbytes
    yield from [*every_type.strings(noise), *every_type.collections(noise), *every_type.streams()]
    for size in 3, 1500:
        yield "HSET", f"timed:{size}", *range(2 * size)
        yield "HPEXPIREAT", f"timed:{size}", every_type.FAR_MS + size, "FIELDS", 2, 0, 4
    yield "BF.MADD", "bloom", *range(3000)
    yield "CF.INSERT", "cuckoo", "ITEMS", *range(3000)


def describe(node, has_active_times=True):
    client, found = node.client(), {}
    assert client("READONLY") == "OK"
    for key in client("KEYS", "*"):
        kind, deadline = client.pipeline([("TYPE", key), ("PEXPIRETIME", key)])
        if kind in ("string", "list", "set", "hash", "zset", "stream"):
            found[key] = [kind, deadline, every_type.value_of(client, key, kind)]
        else:
            found[key] = [kind, deadline, client("DUMP", key)]
        if kind == "hash":
            found[key].append(client("HPEXPIRETIME", key, "FIELDS", 3, 0, 2, 4))
        if kind == "stream" and has_active_times:
            found[key].append(client("XINFO", "STREAM", key, "FULL", "COUNT", 0))
    return found


@pytest.mark.parametrize("when", ["before", "during"])
def test_every_type_arrives_whole_and_reaches_the_replica(move, when):
    client = move.source.client()
    assert client("SET", move.tag, 1) == "OK"
    if when == "during":
        move.stop_at("settling")
    every_type.run_all(client, (tagged(move.tag, command) for command in every_kind()))
    expected, replicated = describe(move.source), describe(move.source, has_active_times=False)
    assert len(expected) == 35
    assert client("SET", move.staying_tag, "stays") == "OK"
    move.run() if when == "before" else move.finish()
    every_type.assert_same(describe(move.target), expected)
    every_type.assert_same(describe(move.target_replica, has_active_times=False), replicated)
    assert client("GET", move.staying_tag) == b"stays"
    assert key_count(move.source) == key_count(move.source_replica.catch_up(move.source)) == 1


def test_each_kind_of_change_during_the_copy_arrives(move):
    t, client = move.tag, move.source.client()
    every_type.run_all(client, [
        *(("SET", t + name, "old") for name in ["deleted", "renamed", "brief", "script", "purged"]),
        ("SET", t + "kept", "old", "EX", 9000), ("RPUSH", t + "emptied", "a"),
        ("HSET", t + "hash", "a", 1, "b", 2), ("XADD", t + "log", "1-1", "f", "v"),
        ("XGROUP", "CREATE", t + "log", "g", 0), ("XGROUP", "CREATE", t + "log", "gone", 0),
        ("XREADGROUP", "GROUP", "g", "ann", "STREAMS", t + "log", ">"),
        ("RPUSH", move.staying_tag, 3, 1, 2)])
    move.stop_at("settling")
    every_type.run_all(client, [
        ("DEL", t + "deleted"), ("RENAME", t + "renamed", t + "name"), ("PERSIST", t + "kept"),
        ("PEXPIRE", t + "brief", 1), ("LPOP", t + "emptied"), ("CACHE.PURGE", "*purged"),
        ("HPEXPIRE", t + "hash", 1, "FIELDS", 1, "a"), ("XACK", t + "log", "g", "1-1"),
        ("XGROUP", "DESTROY", t + "log", "gone"), ("SORT", move.staying_tag, "STORE", t + "sorted"),
        ("EVAL", "redis.call('set', ARGV[1], 'new')", 0, t + "script"), ("DEL", move.staying_tag),
        ("MULTI",), ("INCR", t + "counter"), ("EXEC",)])
    until(lambda: client.pipeline([("EXISTS", t + "brief"), ("HEXISTS", t + "hash", "a")])
          == [0, 0], "expiry")
    expected = describe(move.source)
    assert expected[(t + "script").encode()][2] == b"new" and len(expected) == 7
    move.finish()
    every_type.assert_same(describe(move.target), expected)


def test_a_key_that_is_evicted_during_the_copy_is_gone_from_the_target(move):
    fill(move.source, move.tag, 2000, size=1000)
    move.stop_at("settling")
    limit = move.source.info("memory")["used_memory"] - 1_000_000
    move.source.ask("CONFIG", "SET", "maxmemory-policy", "allkeys-random", "maxmemory", limit)
    until(lambda: key_count(move.source) < 1500, "eviction")
    move.source.ask("CONFIG", "SET", "maxmemory", 0)
    left = sorted(move.source.ask("KEYS", "*"))
    move.finish()
    assert sorted(move.target.ask("KEYS", "*")) == left


def test_blocked_clients_are_served_during_the_copy_and_then_redirected(move):
    t, staying, client = move.tag, move.staying_tag, move.source.client()
    assert client("XGROUP", "CREATE", t + "log", "g", "$", "MKSTREAM") == "OK"
    read = "XREADGROUP", "GROUP", "g", "ann", "BLOCK", 0, "STREAMS", t + "log", ">"
    commands = [("BLMOVE", staying + "a", t + "moved", "LEFT", "LEFT", 0), ("BLPOP", t + "b", 0),
                read, read, ("BLPOP", t + "never", 0),
                ("BLMOVE", staying + "late", t + "moved", "LEFT", "LEFT", 0)]
    waiters = [move.source.client() for _ in commands]
    for count, (waiter, command) in enumerate(zip(waiters, commands), 1):
        waiter.send(*command)
        until(lambda: move.source.info("clients")["blocked_clients"] == count, "a waiter")
    move.stop_at("settling")
    client.pipeline([("RPUSH", staying + "a", "x"), ("RPUSH", t + "b", "y", "z"),
                     ("XADD", t + "log", "1-1", "f", "v")])
    assert [waiter.read() for waiter in waiters[:2]] == [b"x", [(t + "b").encode(), b"y"]]
    assert waiters[2].read()[0][1][0][0] == b"1-1"
    move.stop_at("holding")
    pusher = move.send_held("RPUSH", staying + "late", "w")
    move.finish()
    assert pusher.read() == 1
    assert all(is_redirected(waiter.read(), move.target) for waiter in waiters[3:5])
    assert waiters[5].read().text.startswith(("MOVED", "ASK", "CROSSSLOT"))
    assert client("LRANGE", staying + "late", 0, -1) == [b"w"]
    assert move.target.client().pipeline([
        ("LRANGE", t + "moved", 0, -1), ("LRANGE", t + "b", 0, -1), ("XACK", t + "log", "g", "1-1"),
    ]) == [[b"x"], [b"z"], 1]


@pytest.mark.parametrize("stage", ["holding", "committing"])
def test_the_hold_stops_all_that_could_touch_the_batch_and_nothing_else(move, stage):
    values = fill(move.source, move.tag, 10)
    key, client = move.tag + "1", move.source.client()
    move.stop_at(stage)
    held = [move.send_held(*command) for command in [
        ("SET", key, "lost"), ("GET", key), ("EVAL", "return redis.call('del', KEYS[1])", 1, key),
        ("EVAL", "return redis.call('set', ARGV[1], 'lost')", 0, key)]]
    assert client("INCR", move.staying_tag) == 1
    assert all(map(is_silent, held))
    move.finish()
    *redirected, undeclared = (waiter.read() for waiter in held)
    assert all(is_redirected(reply, move.target) for reply in redirected)
    assert "non local key" in undeclared.text
    check(move.target, values)


def test_a_transaction_that_was_queued_before_the_move_does_not_run_after_it(move):
    values = fill(move.source, move.tag, 10)
    writer, watcher = move.source.client(), move.source.client()
    assert writer.pipeline([("MULTI",), ("DEL", move.tag + "1")]) == ["OK", "QUEUED"]
    assert watcher.pipeline([("WATCH", move.tag + "missing"), ("MULTI",),
                             ("INCR", move.staying_tag)]) == ["OK", "OK", "QUEUED"]
    move.stop_at("holding")
    writer.send("EXEC")
    move.finish()
    assert is_redirected(writer.read(), move.target)
    check(move.target, values)
    assert move.target.ask("SET", move.tag + "missing", 1) == "OK"
    assert watcher("EXEC") != [1]
    assert watcher("GET", move.staying_tag) is None


def test_stopping_a_move_ends_its_hold_and_empties_the_target(move):
    fill(move.source, move.tag, 500)
    move.stop_at("holding")
    writer = move.send_held("SET", move.tag + "1", "new")
    move.source.change("MOVE", move.source_id, "STOP")
    assert writer.read() == "OK"
    move.release()
    move.cluster.settle()
    assert (key_count(move.source), key_count(move.target)) == (500, 0)


@pytest.mark.parametrize("side, command", [
    ("source", ["FLUSHALL"]), ("target", ["FLUSHALL"]), ("target", ["FLUSHDB", "ASYNC"]),
    ("target", ["CACHE.PURGE", "*"])])
def test_a_flush_during_the_copy_takes_the_keys_of_the_node_that_owns_them(move, side, command):
    values = fill(move.source, move.tag, 100)
    move.stop_at("settling")
    assert key_count(move.target) == 100
    assert not isinstance(getattr(move, side).ask(*command), Error)
    assert move.source.ask("SET", move.tag + "later", "v") == "OK"
    move.finish()
    kept = {move.tag + "later": b"v"} | (values if side == "target" else {})
    check(move.target, kept)
    assert key_count(move.target) == len(kept)


def test_a_full_target_fails_the_move_visibly_until_it_has_room(move):
    values = fill(move.source, move.tag, 3000, size=1000)
    limit = move.target.info("memory")["used_memory"] + 1_000_000
    move.target.ask("CONFIG", "SET", "maxmemory", limit)
    failures = move.source.info("everything")["cluster_move_failures"]
    move.start()
    until(lambda: move.source.info("everything")["cluster_move_failures"] > failures + 1,
          "a second failure")
    assert f"{move.target.name}: OOM" in move.error() and "OOM" in move.source.log
    check(move.source, values)
    until(lambda: key_count(move.target) == 0, "the target to drop what it was sent")
    move.target.ask("CONFIG", "SET", "maxmemory", 0)
    move.finish()
    check(move.target, values)


def test_what_is_soft_about_a_slot_does_not_await_its_return(move):
    key, client = move.tag, move.source.client()
    *_, token = client("CACHE.GET", key, "LEASE", 600_000)
    assert client("CACHE.ABSENT", key, token, "PX", 600_000) == "OK"
    move.run()
    assert move.target.client().pipeline([("SET", key, 1), ("DEL", key)]) == ["OK", 1]
    Move(move.cluster).run()
    assert client("CACHE.GET", key, "LEASE", 1)[0] == b"miss"


def put(ticket, name, value, form="dump"):
    return "SHUNT.SLOTS", "PUT", ticket, name, 0, -1, -1, "", form, value


def test_the_target_takes_only_sound_keys_of_the_attempt_under_way(move):
    values = fill(move.source, move.tag, 10)
    key, payload = move.tag + "1", move.source.ask("DUMP", move.tag + "2")
    move.stop_at("settling")
    stale, client = move.batch()["ticket"], move.target.client()
    assert client("SHUNT.SLOTS", "RECEIVE", stale) >= 0
    assert client(*put(stale, move.tag + "extra", payload)) == "OK"
    assert "not in the batch" in client(*put(stale, move.staying_tag, payload)).text
    assert "damaged" in client(*put(stale, key, payload[:-1])).text
    assert "syntax" in client(*put(stale, key, payload, "other")).text
    assert "wrong number" in client(*put(stale, key, payload), "more").text
    for command in [("DEPART", stale), ("EXPORT", stale), ("HOLD", stale), ("SWEEP", 0, 99, 0)]:
        assert "control process" in move.source.ask("SHUNT.SLOTS", *command).text

    move.source.change("MOVE", move.source_id, "STOP")
    move.start()
    move.await_stage("settling")
    assert move.batch()["ticket"] > stale
    late = [put(stale, key, payload), put(stale, key, "", "gone"),
            ("SHUNT.SLOTS", "CLEAR", stale, 0)]
    assert all("ticket" in reply.text for reply in client.pipeline(late))
    move.finish()
    assert all("ticket" in reply.text for reply in client.pipeline(late))
    check(move.target, values)
    assert key_count(move.target) == len(values)


def test_the_source_says_ask_until_the_target_has_seen_the_commit(move):
    values = fill(move.source, move.tag, 10)
    key, slot = move.tag + "1", slot_of(move.tag)
    source, target = move.source.client(), move.target.client()
    move.stop_at("committing")
    move.target.freeze(dataplane=False)
    move.releases.insert(0, move.target.thaw)
    move.releases.pop()()
    back = Error(f"MOVED {slot} {move.source.name}")
    assert source("GET", key) == Error(f"ASK {slot} {move.target.name}")
    assert target("GET", key) == back
    assert target.pipeline([("ASKING",), ("SET", key, "early")]) == ["OK", back]
    assert source("GET", key) == Error(f"ASK {slot} {move.target.name}")
    move.release()
    assert move.cluster.client(move.source)("GET", key) == values[key]
    move.finish()
    until(lambda: source("GET", key) == Error(f"MOVED {slot} {move.target.name}"), "MOVED")
