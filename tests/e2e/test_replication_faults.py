"""Replicas that stall, links that break, and primaries that send what can't be applied."""

import contextlib
import os
import socket

import pytest

import rdb
from fleet import assert_equal
from resp import Client, Error, encode
from servers import FOUR_CORES
from snapshots import hold_walk, release_walk
from tools.compare.hosts import wait_until


class FakePrimary:
    """Plays a primary by hand, to send what a real one wouldn't."""
    ID = "a" * 40

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(30)
        self.address = self.listener.getsockname()
        self.link = None

    def accept(self):
        """Answers the greeting, and returns PSYNC's arguments."""
        self.hang_up()
        self.link = Client(self.listener.accept()[0], timeout=30)
        self.greeting = []
        while (command := self.link.read())[0] != b"PSYNC":
            self.greeting.append(command)
            self.send(b"+OK\r\n")
        return command[1:]

    def send(self, data):
        self.link.socket.sendall(data)

    def offer(self, offset=100):
        self.send(b"\n+FULLRESYNC %s %d\r\n\n" % (self.ID.encode(), offset))

    def give(self, snapshot, offset=100):
        self.offer(offset)
        self.send(b"$%d\r\n%s" % (len(snapshot), snapshot))

    def hang_up(self):
        if self.link:
            self.link.close()
        self.link = None

    def close(self):
        self.hang_up()
        self.listener.close()


@pytest.fixture
def fake_primary():
    with contextlib.closing(FakePrimary()) as made:
        yield made


def snapshot(*names):
    body = b"REDIS0010" + b"".join(b"\0" + rdb.string(name) + rdb.string(b"v") for name in names)
    return body + b"\xff" + bytes(8)


def link_error(replica):
    return replica.info().get("master_link_error", "")


def wait_for_offset(replica, offset):
    wait_until(lambda: replica.info()["master_link_status"] == "up"
               and replica.info()["slave_repl_offset"] == offset, f"offset {offset}")


def test_a_value_larger_than_the_backlog_and_the_limit_needs_no_resync(fleet):
    primary = fleet.shunt("--repl-backlog-size", "16kb", cores=FOUR_CORES)
    primary.ask("CONFIG", "SET", "client-output-buffer-limit", "replica 1mb 0 0")
    replica = fleet.shunt().follow(primary)
    client = primary.client()
    for name in "ab":
        with replica.frozen():
            client("SET", name, os.urandom(20_000_000))
        assert client("WAIT", 1, 0) == 1
    assert_equal(primary, replica)
    assert primary.syncs_given() == (1, 0)
    assert primary.info()["repl_backlog_histlen"] == 16384


@pytest.mark.parametrize("limit", ["2mb 0 0", "0 1mb 0"], ids=["hard", "soft"])
def test_a_stalled_replica_is_cut_off_and_costs_the_primary_no_data(fleet, limit):
    primary = fleet.shunt("--repl-backlog-size", "100kb", "--maxmemory", "8mb",
                          "--maxmemory-policy", "allkeys-lru", "--appendonly", "no")
    client = primary.client()
    client.pipeline(("SET", f"kept:{n}", "x" * 1000) for n in range(4000))
    replica, stalled = fleet.shunt().follow(primary), primary.client()
    stalled.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    stalled.send("PSYNC", "?", -1)
    wait_until(lambda: primary.syncs_given()[0] == 2, "the second replica")
    client("CONFIG", "SET", "client-output-buffer-limit", f"replica {limit}")
    for _ in range(30):
        replies = client.pipeline([("SET", "k", "x" * 10_000)] * 40 + [("WAIT", 1, 0)])
        assert replies == ["OK"] * 40 + [1]
    wait_until(lambda: primary.info()["connected_slaves"] == 1, "the limit")
    stats = primary.info("stats")
    assert (stats["replica_lag_disconnections"], stats["evicted_keys"]) == (1, 0)
    assert primary.info()["mem_total_replication_buffers"] < 300_000
    assert replica.ask("DBSIZE") == client("DBSIZE") == 4001


def test_each_end_gives_up_on_the_other_after_repl_timeout(fleet, fake_primary):
    primary = fleet.shunt("--repl-timeout", 1)
    silent = primary.client()
    silent.send("PSYNC", "?", -1)
    replica = fleet.shunt("--repl-timeout", 1, "--replicaof", *fake_primary.address)
    wait_until(lambda: "silent for repl-timeout" in link_error(replica), "the replica's timeout")
    wait_until(lambda: "silent for repl-timeout" in primary.log, "the primary's timeout")
    assert primary.info()["connected_slaves"] == 0


@pytest.mark.parametrize("header", [b"$%d" % len(snapshot(b"a", b"b")), b"$EOF:" + b"m" * 40],
                         ids=["sized", "marked"])
def test_an_interrupted_full_sync_loads_nothing(fleet, fake_primary, header):
    replica = fleet.shunt(cores=FOUR_CORES)
    replica.ask("SET", "old", 1)
    replica.ask("REPLICAOF", *fake_primary.address)
    partial = snapshot(b"a", b"b")[:-1]

    def begin():
        assert fake_primary.accept() == [b"?", b"-1"]
        fake_primary.offer()
        fake_primary.send(header + b"\r\n" + partial)
        wait_until(lambda: list(replica.dir.glob("temp-*")), "the download")
        assert replica.ask("KEYS", "*") == [b"old"]

    begin()
    replica.kill(dataplane=True, control=True)
    replica.start("--replicaof", *fake_primary.address)
    begin()
    fake_primary.accept()
    assert replica.ask("KEYS", "*") == [b"old"] and not list(replica.dir.glob("temp-*"))

    fake_primary.offer()
    fake_primary.send(b"$EOF:" + b"n" * 40 + b"\r\n")
    for byte in snapshot(b"c") + b"n" * 40:
        fake_primary.send(bytes([byte]))
    wait_for_offset(replica, 100)
    assert replica.ask("KEYS", "*") == [b"c"]
    assert [b"REPLCONF", b"version", b"9.0.0"] in fake_primary.greeting


def test_replicas_that_leave_during_a_full_sync_leave_nothing_behind(fleet):
    primary = fleet.shunt(cores=FOUR_CORES)
    primary.client().pipeline(("SET", n, os.urandom(10_000)) for n in range(1000))
    for n in range(5):
        with primary.client() as leaver:
            leaver.send("PSYNC", "?", -1)
            leaver.stream.read(n * 20)
        primary.ask("INCR", "n")
    assert_equal(primary, fleet.shunt().follow(primary))
    wait_until(lambda: not list(primary.dir.glob("temp-*")), "the snapshots to be deleted")


def test_replicas_that_come_during_a_snapshot_share_it(fleet):
    primary = fleet.shunt(cores=FOUR_CORES)
    client = primary.client()
    client.pipeline(("SET", n, n) for n in range(1000))
    hold_walk(client)
    replicas = []
    for _ in range(2):
        replicas.append(fleet.shunt("--replicaof", *primary.address))
        wait_until(lambda: replicas[-1].info()["master_sync_in_progress"], "its position")
        client.pipeline(("INCR", n) for n in range(1000))
    release_walk(client)
    assert_equal(primary, *replicas)
    assert primary.log.count("keys to temp-for-replicas.rdb") == 1


def test_a_break_within_a_transaction_resumes_from_before_it(fleet, fake_primary):
    replica = fleet.shunt("--replicaof", *fake_primary.address)
    fake_primary.accept()
    fake_primary.give(snapshot())
    whole = encode("SELECT", 5) + encode("PING") + encode("INCR", "n")
    transaction = encode("MULTI") + encode("INCR", "n") + encode("INCR", "n") + encode("EXEC")
    fake_primary.send(whole + transaction[:-3])
    wait_for_offset(replica, 100 + len(whole))
    assert fake_primary.accept() == [FakePrimary.ID.encode(), b"%d" % (101 + len(whole))]
    fake_primary.send(b"+CONTINUE\r\n" + transaction)
    wait_for_offset(replica, 100 + len(whole + transaction))
    assert replica.operator().pipeline([("SELECT", 5), ("GET", "n")])[1] == b"3"


@pytest.mark.parametrize("stream, named", [
    (encode("JSON.SET", "k", "$", "1"), "JSON.SET"),
    (encode("MULTI") + encode("SET", "k", 1, "NEWOPTION") + encode("EXEC"), "NEWOPTION"),
    (b"\r\n", "Protocol error"),
], ids=["unknown", "in-a-transaction", "not-an-array"])
def test_a_command_that_cannot_be_applied_stops_the_link(fleet, fake_primary, stream, named):
    replica = fleet.shunt("--replicaof", *fake_primary.address)
    fake_primary.accept()
    fake_primary.give(snapshot())
    fake_primary.send(encode("SET", "before", 1) + stream + encode("SET", "after", 1))
    wait_until(lambda: "replication has stopped" in replica.log, "the link to stop")
    wait_until(lambda: named in link_error(replica), "INFO to name the command")
    assert named in replica.log and replica.ask("KEYS", "*") == [b"before"]
    assert replica.ask("REPLICAOF", *fake_primary.address) == "OK"
    assert fake_primary.accept() == [b"?", b"-1"]


def test_a_replica_whose_data_has_drifted_syncs_again(fleet):
    primary = fleet.shunt()
    replica = fleet.shunt("--replica-read-only", "no").follow(primary)
    replica.ask("SET", "k", "own")
    primary.ask("RPUSH", "k", "x")
    wait_until(lambda: primary.syncs_given() == (2, 0), "a full sync")
    assert_equal(primary, replica)
    assert "RPUSH k x: WRONGTYPE" in replica.log


def test_a_snapshot_that_cannot_be_loaded_stops_the_link(fleet, fake_primary):
    replica = fleet.shunt("--replicaof", *fake_primary.address)
    fake_primary.accept()
    fake_primary.give(snapshot(b"old"))
    wait_for_offset(replica, 100)
    fake_primary.accept()
    fake_primary.give(snapshot(b"a")[:-9] + b"\x63" + rdb.string(b"odd") + b"\xff" + bytes(8))
    wait_until(lambda: "can't be loaded" in link_error(replica), "the link to stop")
    wait_until(lambda: replica.ask("DBSIZE") == 0, "the replica to serve")
    assert (replica.info()["slave_repl_offset"], replica.info()["slave_priority"]) == (0, 0)
    replica.ask("REPLICAOF", *fake_primary.address)
    fake_primary.accept()
    fake_primary.give(snapshot(b"new"), 200)
    wait_for_offset(replica, 200)
    assert replica.info()["slave_priority"] == 100


def test_bad_requests_are_refused_by_name(fleet):
    server = fleet.shunt()
    client = server.client()
    assert client("REPLICAOF", "host", 70000) == Error("ERR Invalid master port")
    assert "master host" in client("REPLICAOF", "a\r\nrole:master", 1).text
    assert "ip-address" in client("REPLCONF", "ip-address", "a,port=1").text
    assert "Unrecognized" in client("REPLCONF", "BARRIER", "SETTLE").text
    assert "not an integer" in client("PSYNC", "?", "x").text
    assert "sent to a master" in client("PSYNC", "a" * 40, 1, "FAILOVER").text
    server.ask("REPLICAOF", "127.0.0.1", 1)
    assert server.client()("PSYNC", "?", -1).text.startswith("NOMASTERLINK")
    wait_until(lambda: "Connection refused" in link_error(server), "the dial to fail")
    assert "a host and a port" in server.refuse("--replicaof", "nowhere")
