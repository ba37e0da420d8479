"""MULTI, EXEC and WATCH, across shards and databases."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from resp import NULL_ARRAY, Error, encode
from tools.compare.hosts import wait_until


def transact(client, *commands):
    replies = client.pipeline([("MULTI",), *commands, ("EXEC",)])
    assert replies[:-1] == ["OK"] + ["QUEUED"] * len(commands)
    return replies[-1]


def test_a_run_time_error_does_not_roll_back_and_replays_the_same(shunt, client):
    replies = transact(client, ("SET", "a", "x"), ("INCR", "a"), ("SELECT", 3), ("SET", "a", 3),
                       ("DBSIZE",), ("SCAN", 0))
    assert replies == ["OK", Error("ERR value is not an integer or out of range"), "OK", "OK", 1,
                       [b"0", [b"a"]]]
    shunt.stop()
    assert shunt.aof_path.read_bytes() == b"".join(encode(*command.split()) for command in [
        "SELECT 0", "MULTI", "SET a x", "SELECT 3", "SET a 3", "EXEC"])
    assert shunt.start().client().pipeline([("GET", "a"), ("SELECT", 3), ("GET", "a")]) == [
        b"x", "OK", b"3"]


@pytest.mark.parametrize("refused", [("NOSUCH",), ("GET",), ("SHUTDOWN",)])
def test_a_refused_command_aborts_the_transaction(client, refused):
    replies = client.pipeline([("MULTI",), ("SET", "a", 1), refused, ("EXEC",), ("GET", "a")])
    assert isinstance(replies[2], Error) and replies[3].text.startswith("EXECABORT")
    assert replies[4] is None


def test_answers_from_control_and_other_cores_take_their_places(client):
    me = client("CLIENT", "ID")
    replies = transact(client, ("CONFIG", "SET", "maxclients", 77), ("INCR", "n"),
                       ("CLIENT", "LIST", "ID", me), ("CONFIG", "GET", "maxclients"), ("INCR", "n"))
    assert replies[2].startswith(b"id=%d " % me)
    assert replies[:2] + replies[3:] == ["OK", 1, [b"maxclients", b"77"], 2]


@pytest.mark.parametrize("change, aborts", [
    ([("SET", "k", "v")], True),
    ([("DEL", "k"), ("SET", "k", "v")], True),
    ([("PEXPIRE", "k", 100000)], True),
    ([("FLUSHALL",)], True),
    ([("SET", "absent", 1), ("DEL", "absent")], True),
    ([("SETNX", "k", 1), ("DEL", "absent"), ("GET", "k"), ("SET", "other", 1)], False),
    ([("SELECT", 1), ("SET", "k", 1), ("FLUSHDB",)], False),
])
def test_watch_sees_changes_and_only_changes(shunt, client, change, aborts):
    client.pipeline([("SET", "k", "v"), ("WATCH", "k", "absent")])
    shunt.client().pipeline(change)
    assert transact(client, ("PING",)) == (NULL_ARRAY if aborts else ["PONG"])
    assert transact(client, ("PING",)) == ["PONG"]


def test_watch_fires_when_its_key_expires_and_the_aof_agrees(shunt, client):
    def is_watched_in_time():
        return client.pipeline([("UNWATCH",), ("SET", "k", 1, "PX", 100), ("WATCH", "k"),
                                ("EXISTS", "k")])[3] == 1

    other = shunt.client()
    wait_until(is_watched_in_time, "a watch on the living key")
    wait_until(lambda: other("DBSIZE") == 0, "its deletion")
    assert other.info("stats")["expired_keys"] > 0
    assert transact(client, ("SET", "k", 2)) == NULL_ARRAY
    shunt.stop()
    assert shunt.aof_path.read_bytes().endswith(encode("DEL", "k"))


def test_optimistic_transfers_keep_the_total(shunt, client):
    accounts = [f"account{i}" for i in range(6)]
    client("MSET", *(part for account in accounts for part in (account, 100)))

    def transfer(number):
        own, done = clients[number], 0
        for turn in range(150):
            source, target = accounts[turn % 6], accounts[(turn + 1 + number % 5) % 6]
            a, b = own.pipeline([("WATCH", source, target), ("MGET", source, target)])[1]
            moved = transact(own, ("SET", source, int(a) - 1), ("SET", target, int(b) + 1))
            done += moved != NULL_ARRAY
            assert sum(map(int, transact(own, *(("GET", name) for name in accounts)))) == 600
        return done

    clients = [shunt.client() for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(transfer, range(8))) > 0


def test_a_client_that_stops_reading_during_a_large_exec_holds_nobody_up(shunt, client):
    other = shunt.client()
    client("SET", "k", "v" * 4000)
    client.socket.sendall(encode("MULTI") + encode("GET", "k") * 30000 + encode("SET", "done", 1)
                          + encode("EXEC"))
    wait_until(lambda: other("GET", "done"), "the transaction")
    assert other.pipeline([("SET", "k", "new"), ("FLUSHALL",)]) == ["OK", "OK"]
    assert [client.read() for _ in range(30003)][-1] == [b"v" * 4000] * 30000 + ["OK"]


def test_a_queue_past_the_query_limit_closes_the_client(shunt, client):
    client("CONFIG", "SET", "client-query-buffer-limit", "1mb")
    with pytest.raises(ConnectionError):
        client.pipeline([("MULTI",), *[("SET", "k", "v" * 1000)] * 2000, ("EXEC",)])
    assert shunt.client()("EXISTS", "k") == 0
