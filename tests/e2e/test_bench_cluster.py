"""shunt-bench --cluster, against Redis Cluster and against Shunt's cores."""

import contextlib
import tempfile

import pytest

from bench import attempt, bench, calls, counters, running
from servers import FOUR_CORES, TWO_CORES, Redis
from tools.compare.hosts import wait_until

PORTS = (7001, 7002, 7003)
HALVES = ((0, 8191), (8192, 16383))


@pytest.fixture(scope="module")
def formed():
    """Two nodes with half of the slots each, and one with none."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="shunt-"))
        nodes = []
        for port in PORTS:
            server = stack.enter_context(contextlib.closing(Redis(f"{folder}/{port}")))
            nodes.append(server.start("--port", port, "--cluster-enabled", "yes",
                                      "--cluster-node-timeout", 600_000,
                                      "--cluster-allow-replica-migration", "no").client())
        for epoch, (node, half) in enumerate(zip(nodes, HALVES), 1):
            node("CLUSTER", "SET-CONFIG-EPOCH", epoch)
            node("CLUSTER", "ADDSLOTSRANGE", *half)
        for node, port in ((0, 7002), (0, 7003), (1, 7003)):
            nodes[node]("CLUSTER", "MEET", "127.0.0.1", port)
        wait_until(lambda: all(b"cluster_state:ok" in node("CLUSTER", "INFO") and
                               node("CLUSTER", "NODES").count(b"master") == 3 for node in nodes),
                   "the cluster", 100)
        yield nodes


@pytest.fixture
def nodes(formed):
    for node in formed:
        node.pipeline([("FLUSHALL",), ("CONFIG", "RESETSTAT")])
    return formed


def test_every_key_goes_straight_to_its_node(nodes):
    rows = bench("--cluster", "-p", 7003, "-t", "incr,set,ping", "-r", 10**12, "-n", 3001, "-P", 5,
                 "-c", 4, "--cores", FOUR_CORES, "--reconnect", 200)
    assert [(row["requests"], row["redirects"]) for row in rows] == [(3001, 0)] * 3
    assert [node("DBSIZE") > 2500 for node in nodes] == [True, True, False]
    assert sum(node("DBSIZE") for node in nodes) == 6002


def test_steering_leaves_the_distribution_as_it_was(nodes, redis):
    alone = redis.start("--port", 6379).client()
    load = ("-t", "incr", "-r", 50, "--zipf", 1.5, "-n", 5000, "-P", 4, "-c", 3)
    bench(*load)
    bench(*load, "--cluster", "-p", 7001)
    assert counters(nodes[0]) | counters(nodes[1]) == counters(alone)


def test_an_open_loop_is_steered_too(nodes):
    (row,) = bench("--cluster", "-p", 7001, "-t", "mix", "-r", 200, "-d", "8-64", "-c", 2,
                   "--rate", 5000, "--duration", 0.1)
    assert row["requests"] + row["unsent"] == 500 and row["redirects"] == 0
    assert sum(calls(node, "get") + calls(node, "set") for node in nodes) == 200 + row["requests"]


@pytest.fixture
def move(nodes):
    """The slot of the only counter, its owner, and the node that has no slots."""
    slot = nodes[0]("CLUSTER", "KEYSLOT", "counter:000000000000")
    source, target = nodes[slot > HALVES[0][1]], nodes[2]
    yield slot, source, target
    for node in (source, target):
        node.pipeline([("FLUSHALL",), ("CLUSTER", "SETSLOT", slot, "STABLE")])
        assert node("CLUSTER", "SETSLOT", slot, "NODE", source("CLUSTER", "MYID")) == "OK"


def test_ask_is_followed_for_one_request_at_a_time(move):
    slot, source, target = move
    target("CLUSTER", "SETSLOT", slot, "IMPORTING", source("CLUSTER", "MYID"))
    source("CLUSTER", "SETSLOT", slot, "MIGRATING", target("CLUSTER", "MYID"))
    (row,) = bench("--cluster", "-p", 7001, "-t", "incr", "-n", 301, "-P", 20, "-c", 2)
    assert row["requests"] == row["redirects"] == calls(target, "asking") == 301
    assert calls(target, "incr") == 301 and source("DBSIZE") == 0


def test_nodes_that_send_a_request_in_circles_are_given_up_on(move):
    slot, source, target = move
    source("CLUSTER", "SETSLOT", slot, "MIGRATING", target("CLUSTER", "MYID"))
    done, (row,) = attempt("--cluster", "-p", 7001, "-t", "incr", "-n", 1, "-c", 1)
    assert done.returncode == 1 and "wrong reply: -ASK" in done.stderr
    assert (row["requests"], row["errors"], row["redirects"]) == (1, 1, 10_000)


def test_moved_changes_the_map(move):
    """It is the last to use `nodes`, since news of the slot's return spreads slowly."""
    slot, source, target = move
    source("CLIENT", "PAUSE", 100_000, "WRITE")
    load = ("--cluster", "-p", 7001, "-t", "incr", "-n", 5000, "-P", 10, "-c", 1)
    with running(*load) as (_, finish):
        wait_until(lambda: source.info("clients")["blocked_clients"] == 1, "the first request")
        target("CLUSTER", "SETSLOT", slot, "IMPORTING", source("CLUSTER", "MYID"))
        for node in (target, source):
            assert node("CLUSTER", "SETSLOT", slot, "NODE", target("CLUSTER", "MYID")) == "OK"
        source("CLIENT", "UNPAUSE")
        (row,) = finish()
    # Only those that were already queued for the old owner go there.
    assert row["requests"] == 5000 and 0 < row["redirects"] < 2500
    assert counters(target) == {0: 5000}


@pytest.mark.parametrize("wire", ["tap", "memif"])
def test_shunts_cores_are_steered_to(stopped, wire):
    nic = ("--nic", f"memif:{stopped.dir}/memif.sock") if wire == "memif" else ()
    operator = stopped.start(*nic, "--cores", FOUR_CORES, "--core-endpoints", "yes",
                             "--idle-sleep", "yes").operator()
    before = operator.info("all")
    (row,) = bench(*nic, "--cluster", "-h", stopped.host, "--cores", TWO_CORES,
                   "-t", "mix", "-r", 500, "-c", 4, "-P", 8, "-n", 2000)
    after = operator.info("all")
    assert (row["requests"], row["redirects"]) == (2000, 0)
    assert [after[name] - before[name] for name in ("commands_steered", "commands_borrowed")] == [
        2500, 0]
