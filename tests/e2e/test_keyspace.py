"""What the differential test can't compare: time, scans, memory and long commands."""

from differential.engine import scan_all
from filling import fill
from resp import Error
from tools.compare.hosts import wait_until

OOM = Error("OOM command not allowed when used memory > 'maxmemory'.")


def test_deadlines_are_reported_in_each_form(client):
    client("SET", "k", "v", "PXAT", 4102444800700)
    assert client("PEXPIRETIME", "k") == 4102444800700 and client("EXPIRETIME", "k") == 4102444801
    client("EXPIRE", "k", 1000)
    assert 900 < client("TTL", "k") <= 1000 and 900000 < client("PTTL", "k") <= 1000000


def test_an_expired_key_is_missing_and_a_replay_agrees(shunt, client):
    # A transaction reads the clock once.
    assert client.pipeline([("MULTI",), ("SET", "n", 10, "PX", 1), ("INCR", "n"),
                            ("SET", "gone", 1, "PX", 1), ("EXEC",)])[-1] == ["OK", 11, "OK"]
    wait_until(lambda: client("GET", "gone") is None, "expiry")
    assert scan_all(client, "SCAN") == []
    assert client("INCR", "n") == 1
    shunt.stop()
    client = shunt.start().client()
    assert client.pipeline([("GET", "n"), ("TTL", "n"), ("GET", "gone")]) == [b"1", -1, None]


def test_a_replay_keeps_a_key_that_was_saved_from_its_deadline(shunt, client):
    client.pipeline([("MULTI",), ("SET", "kept", 1, "PX", 1), ("PERSIST", "kept"),
                     ("SET", "clock", 1, "PX", 1), ("EXEC",)])
    wait_until(lambda: not client("EXISTS", "clock"), "the old deadline")
    shunt.stop()
    assert shunt.start().client()("GET", "kept") == b"1"


def test_scan_returns_every_lasting_key_while_tables_grow_and_shrink(client):
    for prefix in ("stay", "{tag}stay"):
        fill(client, 3000, prefix)
    cursor, seen, step = 0, [], 0
    while cursor != b"0":
        cursor, keys = client("SCAN", cursor, "MATCH", "*stay*", "COUNT", 400)
        assert int(cursor) < 2**53
        seen += keys
        step += 1
        for prefix in ("go", "{tag}go"):
            if step % 8 == 1:
                fill(client, 30000, prefix)
            elif step % 8 == 3:
                client("DEL", *(f"{prefix}:{i}" for i in range(30000)))
    assert len(seen) == len(set(seen)) == 6000


def test_flush_empties_one_database_or_all(client):
    for database in (0, 1, 2):
        client("SELECT", database)
        fill(client, 5000)
    assert client.pipeline([("FLUSHDB", "x"), ("FLUSHDB", "ASYNC"), ("DBSIZE",)]) == [
        Error("ERR syntax error"), "OK", 0]
    assert client.info("keyspace").keys() == {"db0", "db1"}
    assert client("FLUSHALL") == "OK" and client.info("keyspace") == {}
    wait_until(lambda: client.info("memory")["used_memory"] == 0, "the memory to be freed")


def test_writes_over_maxmemory_are_refused_until_there_is_room(stopped):
    client = stopped.start("--maxmemory", "4mb").client()
    replies = client.pipeline(("SET", f"key{i}", "v" * 1000) for i in range(6000))
    stored = replies.index(OOM)
    assert 3000 < stored < 4200 and set(replies[stored:]) == {OOM}
    assert client("DBSIZE") == stored and client("GET", "key0") == b"v" * 1000
    assert client.pipeline([("FLUSHALL", "ASYNC"), ("SET", "a", 1)]) == ["OK", "OK"]


def test_data_over_maxmemory_is_still_loaded(stopped):
    fill(stopped.start().client(), 5000, value="v" * 1000)
    stopped.stop()
    client = stopped.start("--maxmemory", "1mb").client()
    assert client("DBSIZE") == 5000 and client("SET", "a", 1) == OOM


def test_a_long_command_yields_and_keeps_its_keys(stopped):
    stopped.start()
    slow, other, writer = stopped.client(), stopped.client(), stopped.client()
    slow("MSET", "a", "ab" * 5000, "b", "ba" * 5000)
    slow.send("LCS", "a", "b", "LEN")
    wait_until(lambda: other.info("stats")["command_yields"] > 0, "a yield")
    writer.send("SET", "a", "")
    assert other.pipeline([("SET", "c", 1), ("GET", "c")]) == ["OK", b"1"]
    assert slow.read() == 9999 and writer.read() == "OK"
