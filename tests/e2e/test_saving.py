"""When the dump is saved, what clients are told of it, and what follows if it can't be."""

import random
import signal
import time

import pytest

from disk import small_disk
from filling import fill
from resp import Error
from snapshots import (STARTED, during_walk, hold_walk, load_in, persistence, release_walk,
                       wait_for_save)
from tools.compare.hosts import wait_until

IN_PROGRESS = Error("ERR Background save already in progress")
CALLED_OFF = Error("ERR Errors trying to SHUTDOWN. Check logs.")


def start(server, rules, *directives):
    return server.start("--save", rules, "--appendonly", "no", *directives).client()


def test_info_and_lastsave_follow_a_save(stopped):
    client = start(stopped, "")
    fill(client, 1000)
    client("CONFIG", "RESETSTAT")
    fields = client.info("persistence")
    assert fields["rdb_changes_since_last_save"] == 1000 and fields["rdb_saves"] == 0
    assert fields["rdb_last_bgsave_time_sec"] == fields["rdb_current_bgsave_time_sec"] == "-1"
    began_s = int(time.time())
    with during_walk(client):
        client.pipeline([("DEL", "key:1", "missing"), ("SET", "a", 1), ("GET", "a")])
        wait_until(lambda: persistence(client, "current_save_keys_processed") > 0, "progress")
        fields = client.info("persistence")
        assert fields["current_save_keys_processed"] < fields["current_save_keys_total"] == 1000
        assert fields["rdb_current_bgsave_time_sec"] >= 0
        assert client("BGSAVE") == client("BGSAVE", "SCHEDULE") == client("SAVE") == IN_PROGRESS
    fields = client.info("persistence")
    assert fields["rdb_changes_since_last_save"] == 2 and fields["rdb_saves"] == 1
    assert fields["current_save_keys_total"] == 0 and fields["rdb_last_bgsave_time_sec"] >= 0
    assert began_s <= client("LASTSAVE") == fields["rdb_last_save_time"] <= time.time()
    assert (stopped.dir / "dump.rdb").stat().st_mode & 0o777 == 0o600


def test_in_a_transaction_bgsave_is_scheduled_and_save_is_refused(stopped, redis):
    client = start(stopped, "")
    assert client("BGSAVE", "SOON") == Error("ERR syntax error")
    assert client.pipeline([("MULTI",), ("SAVE",), ("DISCARD",)])[1] == Error(
        "ERR Command not allowed inside a transaction")
    assert client.pipeline([("MULTI",), ("SET", "a", 1), ("BGSAVE",), ("SET", "b", 1), ("EXEC",)])[
        -1] == ["OK", "Background saving scheduled", "OK"]
    wait_until(lambda: persistence(client, "rdb_saves") == 1, "the save")
    assert load_in(redis, stopped)("DBSIZE") == 2


def test_a_rule_needs_both_its_changes_and_its_time(stopped, redis):
    client = start(stopped, "100000 1 1 3")
    client("MSET", "a", 1, "b", 1)
    wait_until(lambda: client.info("server")["uptime_in_seconds"] >= 2, "the rule's time")
    assert persistence(client, "rdb_saves") == 0
    client("SET", "c", 1)
    wait_until(lambda: persistence(client, "rdb_saves") == 1, "the save")
    assert load_in(redis, stopped)("DBSIZE") == 3


def test_by_default_a_restart_without_the_aof_keeps_the_data(stopped):
    stopped.save_rules = []
    client = stopped.start("--appendonly", "no").client()
    assert client("CONFIG", "GET", "save") == [b"save", b"3600 1 300 100 60 10000"]
    client("SET", "a", 1)
    assert stopped.stop() == 0
    client = stopped.start().operator()
    assert client("GET", "a") == b"1" and persistence(client, "rdb_changes_since_last_save") == 0


def test_bgsave_and_a_rewrite_take_turns(stopped):
    client = stopped.start().client()
    fill(client, 100)
    hold_walk(client)
    client("BGREWRITEAOF")
    wait_until(lambda: persistence(client, "current_save_keys_total"), "the rewrite's cut")
    assert "Use BGSAVE SCHEDULE" in client("BGSAVE").text
    assert client("BGSAVE", "SCHEDULE") == "Background saving scheduled"
    assert not persistence(client, "rdb_bgsave_in_progress")
    release_walk(client)
    wait_until(lambda: persistence(client, "rdb_saves") == 1, "the save")


def test_rules_add_up_in_a_file_and_config_set_replaces_them(stopped):
    def rules():
        return client("CONFIG", "GET", "save")[1]

    stopped.save_rules = []
    stopped.start("--save", 300, 10, "--save", "60 0")
    client = stopped.client()
    assert rules() == b"300 10 60 0"
    for value in ("1 2", "3 4 5 6", ""):
        assert client("CONFIG", "SET", "save", value) == "OK" and rules() == value.encode()
    for wrong in ("1", "0 1", "1 -1", "1 x", "1 1 " * 33):
        assert isinstance(client("CONFIG", "SET", "save", wrong), Error) and rules() == b""


def test_rdbcompression(stopped, redis):
    client = start(stopped, "")
    client("MSET", "small", "x" * 1000, "big", "y" * 100_000)
    for choice, is_large in ("yes", False), ("no", True):
        client("CONFIG", "SET", "rdbcompression", choice)
        assert client("SAVE") == "OK"
        dump = (stopped.dir / "dump.rdb").read_bytes()
        assert (b"x" * 1000 in dump) == (b"y" * 100_000 in dump) == is_large
        assert load_in(redis, stopped)("MGET", "small", "big") == [b"x" * 1000, b"y" * 100_000]


def test_flushall_empties_the_dump_only_if_there_are_rules(stopped, redis):
    client = start(stopped, "")
    fill(client, 100)
    client("SAVE")
    hold_walk(client)
    assert client("BGSAVE") == STARTED and client("FLUSHALL") == "OK"
    assert not persistence(client, "rdb_bgsave_in_progress")
    assert load_in(redis, stopped)("DBSIZE") == 100

    client("CONFIG", "SET", "save", "3600 1")
    fill(client, 100)
    assert client("BGSAVE") == STARTED and client("FLUSHALL") == "OK"
    assert load_in(redis, stopped)("DBSIZE") == 0
    assert persistence(client, "rdb_changes_since_last_save") == 0


@pytest.mark.parametrize("rules, how, directives, saves", [
    ("3600 1", ["SHUTDOWN"], [], True),
    ("3600 1", ["SHUTDOWN", "NOSAVE"], [], False),
    ("", ["SHUTDOWN"], [], False),
    ("", ["SHUTDOWN", "SAVE"], [], True),
    ("3600 1", signal.SIGTERM, [], True),
    ("3600 1", signal.SIGINT, [], True),
    ("3600 1", signal.SIGTERM, ["--shutdown-on-sigterm", "nosave", "now"], False),
    ("", signal.SIGINT, ["--shutdown-on-sigint", "save"], True),
])
def test_what_a_shutdown_saves(stopped, redis, rules, how, directives, saves):
    client = start(stopped, rules, *directives)
    client("SET", "a", 1)
    if isinstance(how, list):
        client.send(*how)
    else:
        # As a terminal or a service manager does.
        signal.pidfd_send_signal(stopped.hold_dataplane(), how)
        wait_until(lambda: "leaves it to shunt-server" in stopped.log, "the data plane's signal")
        stopped.process.send_signal(how)
    assert stopped.process.wait(30) == 0
    assert (stopped.dir / "dump.rdb").exists() == saves
    assert not saves or load_in(redis, stopped)("GET", "a") == b"1"


def test_the_last_dump_has_every_acknowledged_write(stopped, redis):
    client = start(stopped, "3600 1")
    fill(client, 20000)
    hold_walk(client)
    client("BGSAVE")
    client("CONFIG", "SET", "rdb-key-save-delay", 1)
    count = client("INCR", "n")
    stopped.process.terminate()
    with pytest.raises(ConnectionError):
        for _ in range(10_000_000):
            count = client("INCR", "n")
    assert stopped.process.wait(30) == 0
    assert load_in(redis, stopped)("GET", "n") == b"%d" % count


def test_a_shutdown_can_be_called_off_while_it_saves(stopped):
    client, stopper, writer = start(stopped, "3600 1"), stopped.client(), stopped.client()
    fill(client, 100)
    hold_walk(client)
    stopper.send("SHUTDOWN")
    wait_until(lambda: persistence(client, "current_save_keys_total"), "the cut")
    writer.send("SET", "a", 1)
    wait_until(lambda: client.info("stats")["parked_for_snapshot"], "the writer to park")
    assert client("GET", "a") is None and client("SHUTDOWN", "ABORT") == "OK"
    assert stopper.read() == CALLED_OFF and writer.read() == "OK"

    stopped.process.send_signal(signal.SIGINT)
    wait_until(lambda: "received SIGINT" in stopped.log, "the first signal")
    stopped.process.send_signal(signal.SIGINT)
    assert stopped.process.wait(30) == 1 and list(stopped.dir.glob("*.rdb*")) == []


@pytest.fixture
def ballast(stopped):
    with small_disk(stopped, 8) as path:
        yield path


def test_a_disk_that_fills_while_a_big_value_is_set_aside(stopped, ballast, redis):
    client, value = start(stopped, ""), random.Random(1).randbytes(5_000_000)
    ballast.write_bytes(bytes(6 << 20))
    client("SET", "big", value)
    assert client("SAVE") == Error("ERR can't save the dump: No space left on device")
    ballast.unlink()
    assert client("SAVE") == "OK"  # Though the disk hasn't room for the value twice.
    assert load_in(redis, stopped)("GET", "big") == value


def test_a_full_disk_keeps_the_old_dump_stops_writes_and_recovers_unaided(stopped, ballast, redis):
    client = start(stopped, "3600 1")
    assert client.pipeline([("SET", "old", 1), ("SAVE",)]) == ["OK", "OK"]
    ballast.write_bytes(bytes(6 << 20))
    client.pipeline(("SET", i, random.Random(i).randbytes(3000)) for i in range(1000))

    assert client("SAVE") == Error("ERR can't save the dump: No space left on device")
    assert client("SHUTDOWN") == CALLED_OFF and client("SET", "old", 2) == "OK"
    stopped.process.terminate()
    wait_until(lambda: stopped.log.count("shutdown is called off") == 2, "the signal")
    assert client("BGSAVE") == STARTED
    wait_for_save(client, "err")
    for refused in ("SET", "old", 3), ("PING",), ("EVAL", "redis.call('DEL', 'old')", 0):
        assert "MISCONF" in client(*refused).text
    assert client("GET", "old") == b"2" and load_in(redis, stopped)("DBSIZE") == 1
    assert client.pipeline([("CONFIG", "SET", "stop-writes-on-bgsave-error", "no"), ("INCR", "old"),
                            ("CONFIG", "SET", "stop-writes-on-bgsave-error", "yes")])[1] == 3

    ballast.unlink()
    wait_until(lambda: client("PING") == "PONG", "recovery")
    assert client("INCR", "old") == 4
    assert load_in(redis, stopped)("DBSIZE") == 1001


@pytest.mark.parametrize("appendonly, how", [("yes", None), ("no", "FORCE"), ("no", "NOSAVE")])
def test_a_dump_that_cant_be_saved_need_not_keep_the_server_up(stopped, appendonly, how):
    client = stopped.start("--save", "3600 1", "--appendonly", appendonly).client()
    (stopped.dir / "temp-snapshot.rdb").mkdir()
    assert client("BGSAVE") == Error("ERR can't save the dump: File exists")
    if how:
        client.send("SHUTDOWN", how)
    else:
        stopped.process.terminate()
    assert stopped.process.wait(30) == 0
    assert "can't save dump.rdb by way of ./temp-snapshot.rdb" in stopped.log
