"""What monitors call sees all cores as one server, and shows no password."""

import select

from tools.compare.hosts import wait_until


def fields(line):
    return dict(pair.split("=") for pair in line.split(","))


def test_statistics_add_up_over_the_cores(shunt, client):
    for _ in range(12):
        shunt.client().pipeline([("SET", "k", "x"), ("INCR", "k"), ("INCR",)] * 500)
    info = client.info("commandstats", "errorstats", "latencystats")
    assert fields(info["cmdstat_set"])["calls"] == "6000"
    incr = fields(info["cmdstat_incr"])
    assert [incr[name] for name in ("calls", "failed_calls", "rejected_calls")] \
        == ["6000"] * 3
    assert info["errorstat_ERR"] == "count=12000" and "latency_percentiles_usec_set" in info


def test_a_slow_call_is_logged_even_when_most_are_not_timed(shunt, client):
    client.pipeline([("CONFIG", "SET", "slowlog-log-slower-than", 1000),
                     ("CONFIG", "SET", "latency-monitor-threshold", 1),
                     ("MSET", "a", "ab" * 2000, "b", "ba" * 2000), *[("LCS", "x", "y")] * 300,
                     ("CLIENT", "SETNAME", "slow"), ("LCS", "a", "b", "LEN")])
    other = shunt.client()
    assert [[b"LCS", b"a", b"b", b"LEN"], b"slow"] in [e[3::2] for e in other("SLOWLOG", "GET", -1)]
    assert b"command" in [event[0] for event in other("LATENCY", "LATEST")]
    assert other("LATENCY", "HISTORY", "command") and b"#" in other("LATENCY", "GRAPH", "command")
    assert other("LATENCY", "RESET", "command") == 1


def test_monitor_shows_each_cores_commands_as_text(shunt, client):
    monitor = shunt.client()
    assert monitor("MONITOR") == "OK"
    for number in range(12):
        shunt.client()("SET", b"\x1b\"\r\n\xff", number)
        assert monitor.read().endswith(f'] "SET" "\\x1b\\"\\r\\n\\xff" "{number}"')
    client("GET", "k")
    client("PING")
    assert monitor.read().endswith('] "GET" "k"')


def test_passwords_reach_no_log(shunt, client):
    monitor = shunt.client()
    monitor("MONITOR")
    client.pipeline([("CONFIG", "SET", "slowlog-log-slower-than", 0),
                     ("AUTH", "default", "hunter2"), ("HELLO", 2, "AUTH", "default", "hunter2"),
                     ("ACL", "SETUSER", "u", ">hunter2"),
                     ("CONFIG", "SET", "requirepass", "hunter2"), ("ECHO", "end")])
    seen = [monitor.read() for _ in range(3)]
    assert seen[2].endswith('"end"') and len(client("SLOWLOG", "GET")) >= 5
    assert "hunter2" not in repr((seen, client("SLOWLOG", "GET"), client("ACL", "LOG"), shunt.log))


def test_a_pause_holds_writes_on_every_core_and_lets_reads_by(shunt, client):
    assert client("CLIENT", "PAUSE", 100000, "WRITE") == "OK"
    writers = [shunt.client() for _ in range(12)]
    for writer in writers:
        writer.send("INCR", "n")
    wait_until(lambda: client.info("clients")["blocked_clients"] == 12, "the writers")
    assert client("GET", "n") is None
    assert select.select([writer.socket for writer in writers], [], [], 0)[0] == []
    assert client("CLIENT", "UNPAUSE") == "OK"
    assert sorted(writer.read() for writer in writers) == list(range(1, 13))
    assert client.pipeline([("CLIENT", "PAUSE", 50), ("GET", "n")]) == ["OK", b"12"]


def test_a_pause_for_all_holds_a_read(client):
    client("SET", "k", "v", "PX", 200)
    assert client.pipeline([("CLIENT", "PAUSE", 300), ("GET", "k")]) == ["OK", None]


def test_a_paused_client_that_goes_takes_nothing(shunt, client):
    client.pipeline([("RPUSH", "q", "job"), ("CLIENT", "PAUSE", 100000, "WRITE")])
    worker = shunt.client()
    worker.send("BRPOP", "q", 0)
    wait_until(lambda: client.info("clients")["blocked_clients"] == 1, "the worker")
    worker.close()
    wait_until(lambda: client.info("clients")["blocked_clients"] == 0, "its close")
    assert client.pipeline([("CLIENT", "UNPAUSE"), ("LLEN", "q")]) == ["OK", 1]


def test_the_mean_time_to_live(client):
    client.pipeline([("SET", "a", 1, "EX", 1000), ("SET", "b", 1, "EX", 9000), ("SET", "c", 1),
                     ("EXPIRE", "b", 3000), ("SET", "d", 1, "EX", 77), ("DEL", "d")])
    assert 1900000 < int(fields(client.info("keyspace")["db0"])["avg_ttl"]) <= 2000000
