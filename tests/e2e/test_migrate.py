"""MIGRATE, to real Redis and to a target that answers when the test says."""

import select
import socket

import pytest

from every_type import assert_same, contents, fill
from resp import Client, Error
from servers import FOUR_CORES
from tools.compare.hosts import wait_until

HOST, PORT = "127.0.0.1", 7390
PATIENT_MS = 60_000


@pytest.fixture
def target(redis):
    return redis.start("--port", PORT, "--bind", HOST).client()


class Puppet:
    """Takes a MIGRATE's connection, and reads as far as its RESTOREs."""

    def __init__(self):
        self.listener = socket.create_server((HOST, 0))
        self.listener.settimeout(60)
        self.address = self.listener.getsockname()
        self.peer = None

    def accept(self):
        self.peer = Client(self.listener.accept()[0])

    def take(self, count):
        self.accept()
        assert self.peer.read()[0] == b"SELECT"
        self.say(b"+OK")
        return [self.peer.read()[1] for _ in range(count)]

    def say(self, *lines):
        self.peer.socket.sendall(b"".join(line + b"\r\n" for line in lines))


@pytest.fixture
def puppet():
    made = Puppet()
    with made.listener:
        yield made
    if made.peer:
        made.peer.close()


def test_every_type_moves_and_stays_gone_after_a_restart(shunt, client, target):
    fill(client, [0])
    expected = contents(client)
    keys = client("KEYS", "*")
    assert client("MIGRATE", "localhost", PORT, "", 0, PATIENT_MS, "KEYS", *keys, *keys) == "OK"
    target("FUNCTION", "RESTORE", client("FUNCTION", "DUMP"))
    arrived = contents(target)
    for key in keys:
        kind, deadline, value = arrived[0, key]
        assert 0 <= deadline - expected[0, key][1] < PATIENT_MS
        arrived[0, key] = kind, expected[0, key][1], value
    assert_same(arrived, expected)
    assert client("DBSIZE") == 0
    shunt.kill(dataplane=True, control=True)
    assert shunt.start().client()("DBSIZE") == 0


def test_options_and_errors(client, target):
    def migrate(*args):
        return client("MIGRATE", HOST, PORT, *args)

    client.pipeline([("SELECT", 4), ("MSET", "a", 1, "b", 2, "c", 3)])
    assert migrate("missing", 0, PATIENT_MS) == "NOKEY"
    assert migrate("a", 0, PATIENT_MS, "COPY") == "OK" and client("INCR", "a") == 2
    assert migrate("", 0, PATIENT_MS, "KEYS", "a", "b") == Error(
        "ERR Target instance replied with error: BUSYKEY Target key name already exists.")
    assert client("MGET", "a", "b") == [b"2", None]
    assert migrate("a", 0, PATIENT_MS, "REPLACE") == "OK"
    assert client.info("stats")["migrate_cached_sockets"] == 1
    assert "DB index" in migrate("c", 99, PATIENT_MS).text
    assert target("MGET", "a", "b", "c") == [b"2", b"2", None]

    target("CONFIG", "SET", "requirepass", "secret")
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    assert "WRONGPASS" in migrate("c", 0, PATIENT_MS, "AUTH", "wrong").text
    assert migrate("c", 0, PATIENT_MS, "COPY", "AUTH2", "default", "secret") == "OK"
    assert "NOAUTH" in migrate("c", 0, PATIENT_MS, "REPLACE").text
    assert "secret" not in repr(client("SLOWLOG", "GET"))

    assert "empty string" in migrate("c", 0, 1, "KEYS", "c").text
    assert migrate("c", 0, 1, "AUTH") == Error("ERR syntax error")
    assert client("MIGRATE", HOST, 1, "c", 0, PATIENT_MS).text.startswith("IOERR")
    assert client("INCR", "c") == 4


def test_writes_to_a_moving_key_wait_and_are_neither_lost_nor_doubled(any_shunt, puppet):
    client, mover = any_shunt.client(), any_shunt.client()
    client("MSET", "{t}moving", 10, "refused", 20)
    mover.send("MIGRATE", *puppet.address, "", 0, PATIENT_MS, "KEYS", "{t}moving", "refused")
    assert puppet.take(2) == [b"{t}moving", b"refused"]

    writes = [("INCR", "{t}moving"), ("EVAL", "return redis.call('INCR', '{t}moving')", 0),
              ("EVAL", "return redis.call('INCR', KEYS[1])", 1, "{t}moving"), ("INCR", "refused")]
    writers = [any_shunt.client() for _ in writes]
    for writer, write in zip(writers, writes):
        writer.send(*write)
    wait_until(lambda: client("CLIENT", "LIST").count(b"cmd=incr") == 2
               and client("CLIENT", "LIST").count(b"cmd=eval") == 2, "the writes to arrive")
    assert client.pipeline([("GET", "{t}moving"), ("INCR", "{t}neighbour")]) == [b"10", 1]
    assert select.select([writer.socket for writer in writers], [], [], 0)[0] == []

    puppet.say(b"+OK", b"-OOM no room")
    assert "OOM no room" in mover.read().text
    assert sorted(writer.read() for writer in writers) == [1, 2, 3, 21]


def test_it_is_finished_though_its_client_has_gone(stopped, puppet):
    stopped.start("--cores", FOUR_CORES, "--appendfsync", "always")
    client, mover = stopped.client(), stopped.client()
    client("SET", "k", 10)
    mover.send("MIGRATE", *puppet.address, "k", 0, PATIENT_MS)
    puppet.take(1)
    assert client("CLIENT", "KILL", "TYPE", "normal") >= 1
    puppet.say(b"+OK")
    assert client("INCR", "k") == 1


@pytest.mark.parametrize("mishap", ["silence", "hang-up", "nonsense", "control-dies"])
def test_a_key_stays_unless_the_target_says_that_it_has_it(shunt, client, puppet, mishap):
    client("SET", "k", 10)
    client.send("MIGRATE", *puppet.address, "k", 0, 1000 if mishap == "silence" else PATIENT_MS)
    if mishap == "silence":
        puppet.accept()
    else:
        puppet.take(1)
    if mishap == "hang-up":
        puppet.peer.close()
    elif mishap == "nonsense":
        puppet.say(b"HTTP/1.1 400 Bad Request")
    elif mishap == "control-dies":
        shunt.kill(control=True)
        shunt.start()
    assert isinstance(client.read(), Error) and client("INCR", "k") == 11
