"""Promise 3: killing either process, or both, loses and repeats no acknowledged write."""

import contextlib
import select
import shutil
import signal
import threading

import pytest

from disk import small_disk
from resp import Client, Error, encode
from servers import FOUR_CORES
from tools.compare.hosts import wait_until

PIPELINE = 8


class Writer(threading.Thread):
    """Appends its own numbers, in order, to its own key and to a shared one."""

    def __init__(self, shunt, name):
        super().__init__(daemon=True)
        self.client = shunt.client()
        self.key = name
        self.acknowledged = 0
        self.stopping = False
        self.start()

    def run(self):
        with contextlib.suppress(OSError):
            while not self.stopping and self.acknowledged < 1000000:
                numbers = range(self.acknowledged, self.acknowledged + PIPELINE)
                self.client.socket.sendall(b"".join(
                    encode("APPEND", self.key, f"{n},") + encode("INCR", "shared")
                    for n in numbers))
                for _ in numbers:
                    assert isinstance(self.client.read(), int) and self.client.read() > 0
                    self.acknowledged += 1

    def finish(self):
        self.stopping = True
        with contextlib.suppress(OSError):
            self.client.socket.shutdown(2)
        self.join()

    def check(self, client):
        numbers = [int(n) for n in client("GET", self.key).split(b",")[:-1]]
        assert numbers == list(range(len(numbers)))
        assert self.acknowledged <= len(numbers) <= self.acknowledged + PIPELINE
        return len(numbers)


@pytest.mark.parametrize("appendfsync", ["always", "everysec", "no"])
@pytest.mark.parametrize("victims", [["dataplane"], ["control"], ["dataplane", "control"]],
                         ids="+".join)
def test_kill_under_write_load(stopped, redis, victims, appendfsync):
    shunt = stopped.start("--cores", FOUR_CORES, "--appendfsync", appendfsync)
    everyone = []
    for turn in range(3):
        writers = [Writer(shunt, f"writer{turn}.{i}") for i in range(6)]
        wait_until(lambda: all(w.acknowledged > 100 + 37 * turn for w in writers), "writes")
        shunt.kill(**dict.fromkeys(victims, True))
        if "control" in victims:
            shunt.start()
        wait_until(shunt.is_ready, "the restart")
        for writer in writers:
            writer.finish()
        everyone += writers

    assert shunt.stop() == 0
    shutil.copytree(shunt.dir / "appendonlydir", redis.dir / "appendonlydir")
    for client in (shunt.start().client(), redis.start("--appendonly", "yes").client()):
        appended = sum(writer.check(client) for writer in everyone)
        assert appended - len(everyone) <= int(client("GET", "shared")) <= appended


def test_reads_go_on_without_control_and_its_successor_keeps_the_cache(stopped):
    client = stopped.start("--appendonly", "no").client()
    client("SET", "a", 1)
    stopped.kill(control=True)
    wait_until(lambda: client.info("server")["control_attached"] == 0, "control to be missed")
    assert "control process is not running" in client("CONFIG", "GET", "port").text
    assert client("GET", "a") == b"1"
    stopped.start()
    assert client.pipeline([("GET", "a"), ("CONFIG", "GET", "port")]) == [b"1", [b"port", b"6379"]]


def test_a_successor_with_other_settings_replaces_the_data_plane(shunt, client):
    client("SET", "a", 1)
    shunt.kill(control=True)
    assert client("SET", "b", 2) == "OK"
    shunt.port = 7000
    assert shunt.start("--port", 7000).client()("MGET", "a", "b") == [b"1", b"2"]


def test_always_holds_a_reply_and_whoever_saw_its_write(stopped):
    stopped.start("--cores", FOUR_CORES, "--appendfsync", "always")
    writer, reader, other = stopped.client(), stopped.client(), stopped.client()
    with stopped.frozen():
        writer.send("SET", "a", 1)
        wait_until(lambda: other.info("persistence")["aof_buffer_length"] > 0, "the write")
        reader.send("GET", "a")
        wait_until(lambda: other.info("stats")["keyspace_hits"] == 1, "the read")
        assert other("GET", "elsewhere") is None
        assert select.select([writer.socket, reader.socket], [], [], 0.2)[0] == []
    assert writer.read() == "OK" and reader.read() == b"1"


def test_everysec_parks_writers_while_control_is_stuck(shunt, client):
    other = shunt.client()
    count = 0

    def is_parked():
        nonlocal count
        count += 1
        client.send("INCR", "n")
        wait_until(lambda: select.select([client.socket], [], [], 0)[0]
                   or other.info("stats")["parked_for_log"], "a reply or a park")
        return other.info("stats")["parked_for_log"] or client.read() != count

    with shunt.frozen():
        wait_until(is_parked, "a write to park")
        assert int(other("GET", "n")) == count - 1
    assert client.read() == count


@pytest.mark.parametrize("dataplane_dies", [False, True])
def test_a_kill_in_the_middle_of_a_record_that_streams(stopped, dataplane_dies):
    client, other = stopped.start("--appendfsync", "no").client(), stopped.client()
    value = bytes(range(256)) * (1 << 17)
    client("SET", "before", 1)
    stopped.kill(control=True)
    client.send("SET", "big", value)
    wait_until(lambda: other.info("persistence")["aof_buffer_length"] > 7 << 20, "a full ring")
    if dataplane_dies:
        signal.pidfd_send_signal(stopped.dataplanes[-1], signal.SIGKILL)
    stopped.start()
    assert dataplane_dies or client.read() == "OK"
    assert stopped.operator()("SET", "after", 2) == "OK"
    stopped.stop()
    is_right = stopped.start().client()("MGET", "before", "big", "after") == [
        b"1", None if dataplane_dies else value, b"2"]
    assert is_right and "unfinished write" not in stopped.log


def test_an_aof_that_someone_else_extended_is_never_cut(shunt, client):
    client("SET", "a", 1)
    wait_until(lambda: client.info("persistence")["aof_buffer_length"] == 0, "the write")
    shunt.kill(dataplane=True, control=True)
    with shunt.aof_path.open("ab") as aof:
        aof.write(encode("SET", "b", 2))
    assert shunt.start().client()("MGET", "a", "b") == [b"1", b"2"]


def test_writes_that_a_replaced_aof_lacks_are_not_dropped_in_silence(shunt, client):
    client("SET", "a", 1)
    wait_until(lambda: client.info("persistence")["aof_buffer_length"] == 0, "the write")
    shunt.kill(control=True)
    client("SET", "b", 2)
    original = shunt.aof_path.read_bytes()
    shunt.aof_path.write_bytes(b"")
    assert "was changed or removed" in shunt.refuse()
    shunt.aof_path.write_bytes(original)
    assert shunt.start().client()("MGET", "a", "b") == [b"1", b"2"]


def test_a_full_disk_refuses_writes_and_recovers_unaided(stopped):
    with small_disk(stopped, 4) as ballast:
        ballast.write_bytes(bytes(3 << 20))
        client = stopped.start().client()
        replies = []
        wait_until(lambda: replies.append(client("APPEND", "k", "x" * 50000))
                   or isinstance(replies[-1], Error), "MISCONF")
        assert replies[-1] == Error(
            "MISCONF Errors writing to the AOF file: No space left on device")
        assert client("STRLEN", "k") == replies[-2]
        assert "Errors trying to SHUTDOWN" in client("SHUTDOWN").text
        ballast.unlink()
        wait_until(lambda: client("SET", "a", 1) == "OK", "recovery")
        stopped.stop()
        with Client(stopped.start().socket_path) as client:
            assert client("STRLEN", "k") == replies[-2]
