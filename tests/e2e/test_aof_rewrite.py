"""Rewrites, turning the AOF on and off while serving, and what a failing disk does to both."""

import errno
import os
import select
import shutil
import subprocess
import time

import pytest

from disk import small_disk
from resp import Error
from rewrites import STARTED, is_rewriting, rewrite, wait_for_rewrite
from servers import FOUR_CORES
from tally import Tally, read_counts
from tools.compare.hosts import wait_until

SCHEDULED = "Background append only file rewriting scheduled"


def persistence(client):
    return client.info("persistence")


def files(shunt):
    return sorted(path.name.removeprefix("appendonly.aof.")
                  for path in shunt.aof_path.parent.iterdir())


def manifest_path(shunt):
    return shunt.aof_path.with_name("appendonly.aof.manifest")


def crash(shunt, *directives):
    shunt.kill(dataplane=True, control=True)
    return shunt.start(*directives).operator()


def hold_snapshots(disk):
    """At their last sync."""
    disk.levers.suffix = b"temp-snapshot.rdb"
    disk.levers.holds_syncs = True


def test_rewrites_under_load_make_files_that_redis_loads(shunt, redis):
    tally, operator = Tally(shunt), shunt.operator()
    for _ in range(3):
        tally.run(100)
        assert operator("BGREWRITEAOF") == STARTED
        tally.run_until(lambda: not is_rewriting(operator), "the rewrite")
    tally.finish()
    tally.check(operator)
    wait_until(lambda: persistence(operator)["aof_buffer_length"] == 0, "the last write")
    assert files(shunt) == ["3.base.rdb", "4.incr.aof", "manifest"]
    assert manifest_path(shunt).read_text() == ("file appendonly.aof.3.base.rdb seq 3 type b\n"
                                                "file appendonly.aof.4.incr.aof seq 4 type i\n")
    info = persistence(operator)
    assert (info["aof_rewrites"], info["aof_last_bgrewrite_status"]) == (3, "ok")
    assert info["aof_current_size"] == sum(
        path.stat().st_size for path in shunt.aof_path.parent.glob("*.*.*.*.*"))
    tally.check(crash(shunt))
    shunt.stop()
    subprocess.run(["redis-check-aof", manifest_path(shunt)], check=True)
    shutil.copytree(shunt.aof_path.parent, redis.dir / "appendonlydir")
    assert read_counts(redis.start("--appendonly", "yes").client()) == tally.counts


def test_a_rewrite_waits_its_turn_and_runs_once(disk, stopped):
    client = stopped.start().client()
    hold_snapshots(disk)
    client("BGSAVE")
    assert client.pipeline([("BGREWRITEAOF",)] * 2) == [SCHEDULED] * 2
    info = persistence(client)
    assert (info["aof_rewrite_scheduled"], info["aof_rewrite_in_progress"]) == (1, 0)
    disk.levers.holds_syncs = False
    wait_for_rewrite(client)
    assert persistence(client)["aof_rewrites"] == 1

    hold_snapshots(disk)
    assert client.pipeline([("MULTI",), ("SET", "a", 1), ("BGREWRITEAOF",), ("EXEC",)])[-1] == [
        "OK", SCHEDULED]
    assert client("BGREWRITEAOF") == Error(
        "ERR Background append only file rewriting already in progress")
    disk.levers.holds_syncs = False


def test_growth_brings_a_rewrite(stopped):
    client = stopped.start("--auto-aof-rewrite-min-size", "100kb",
                           "--auto-aof-rewrite-percentage", 0).client()
    value = os.urandom(80_000)
    client.pipeline([("SET", "a", value)] * 3)
    wait_until(lambda: persistence(client)["aof_current_size"] > 240_000, "the writes")
    # CONFIG SET has control look at the size before it answers.
    client("CONFIG", "SET", "auto-aof-rewrite-percentage", 100, "auto-aof-rewrite-min-size", "1mb")
    assert persistence(client)["aof_rewrites"] == 0
    client("CONFIG", "SET", "auto-aof-rewrite-min-size", "100kb")
    wait_for_rewrite(client)
    assert 80_000 < persistence(client)["aof_base_size"] < 81_000

    client("SET", "a", value[:70_000])
    wait_until(lambda: persistence(client)["aof_current_size"] > 150_000, "the write")
    client("CONFIG", "SET", "auto-aof-rewrite-percentage", 100)
    assert persistence(client)["aof_rewrites"] == 1
    client("SET", "a", value)
    wait_until(lambda: persistence(client)["aof_rewrites"] == 2, "another")


def test_appendonly_turns_on_and_off_under_load(stopped):
    shunt = stopped.start("--cores", FOUR_CORES, "--appendonly", "no", "--appendfsync", "always")
    tally, operator = Tally(shunt), shunt.operator()
    for enabled in ["yes", "no", "yes", "no", "yes"]:
        tally.run(50)
        assert operator("CONFIG", "SET", "appendonly", enabled) == "OK"
        assert persistence(operator)["aof_enabled"] == (enabled == "yes")
    tally.run_until(lambda: not is_rewriting(operator), "the base")
    tally.run(50)
    assert len(files(shunt)) == 3
    shunt.kill(dataplane=True)
    tally.abandon()
    wait_until(shunt.is_ready, "the restart")
    tally.check(shunt.operator())


def test_turning_it_off_leaves_a_whole_aof_of_that_moment(shunt, client):
    client.pipeline([("SET", "a", 1), ("CONFIG", "SET", "appendonly", "no"), ("SET", "a", 2)])
    assert client("CONFIG", "GET", "appendonly") == [b"appendonly", b"no"]
    assert crash(shunt)("GET", "a") == b"1"


def test_a_rewrite_with_it_off_writes_only_a_base(stopped):
    client = stopped.start("--appendonly", "no").client()
    client("SET", "a", 1)
    assert rewrite(client) == "ok" and files(stopped) == ["1.base.rdb", "manifest"]
    client("SET", "a", 5)
    assert crash(stopped, "--appendonly", "yes")("INCR", "a") == 2
    assert crash(stopped)("GET", "a") == b"2"


@pytest.mark.parametrize("saves, survivor", [(True, b"dump"), (False, b"aof")])
def test_a_crash_while_it_turns_on_leaves_the_newer_old_file(disk, stopped, saves, survivor):
    client = stopped.start().client()
    client.pipeline([("SAVE",), ("SET", "a", "aof"), ("CONFIG", "SET", "appendonly", "no")])
    if saves:
        os.utime(stopped.aof_path, (time.time() - 60,) * 2)
        client.pipeline([("SET", "a", "dump"), ("SAVE",)])
    hold_snapshots(disk)
    client.pipeline([("CONFIG", "SET", "appendonly", "yes"), ("SET", "a", "lost")])
    wait_until(lambda: disk.levers.held_syncs, "the base")
    assert "Errors trying to SHUTDOWN" in client("SHUTDOWN", "NOSAVE").text
    stopped.kill(dataplane=True, control=True)
    disk.levers.holds_syncs = False
    assert stopped.start().client()("GET", "a") == survivor


def test_a_signal_waits_for_the_first_base(disk, stopped):
    client = stopped.start("--appendonly", "no", "--save", "").client()
    hold_snapshots(disk)
    client.pipeline([("SET", "a", 1), ("CONFIG", "SET", "appendonly", "yes"), ("SET", "b", 2)])
    stopped.process.terminate()
    wait_until(lambda: "received SIGTERM" in stopped.log, "the signal")
    disk.levers.holds_syncs = False
    assert stopped.process.wait(30) == 0
    assert stopped.start("--appendonly", "yes").client()("MGET", "a", "b") == [b"1", b"2"]


def test_a_successor_gives_a_running_cache_an_aof(stopped):
    client = stopped.start("--appendonly", "no").client()
    client("SET", "a", 1)
    stopped.kill(control=True)
    stopped.start("--appendonly", "yes")
    wait_for_rewrite(client)
    client("SET", "b", 2)
    assert crash(stopped)("MGET", "a", "b") == [b"1", b"2"]


def test_a_lone_dump_becomes_the_first_aof_before_anything_is_served(disk, stopped, redis):
    redis.start().client().pipeline([("SET", "a", 1), ("SAVE",)])
    dump = shutil.copy(redis.dir / "dump.rdb", stopped.dir)
    disk.levers.suffix, disk.levers.sync_errno = b"temp-snapshot.rdb", errno.ENOSPC
    assert "can't serve without an AOF" in stopped.refuse()
    disk.levers.sync_errno = 0
    assert stopped.start().client()("INCR", "a") == 2
    assert files(stopped) == ["1.base.rdb", "1.incr.aof", "manifest"]
    assert open(dump, "rb").read() == (redis.dir / "dump.rdb").read_bytes()
    os.unlink(dump)
    assert crash(stopped)("GET", "a") == b"2"


def test_files_that_lost_their_manifest_are_not_passed_over(shunt, client):
    client("SET", "a", 1)
    shunt.stop()
    manifest_path(shunt).unlink()
    assert "holds data, but no manifest lists it" in shunt.refuse()
    assert files(shunt) == ["1.incr.aof"]


def test_a_rewrite_replaces_a_folder_that_was_deleted(shunt, client):
    client("SET", "a", 1)
    shutil.rmtree(shunt.aof_path.parent)
    assert rewrite(client) == "ok"
    assert crash(shunt)("GET", "a") == b"1"


def test_a_copy_made_under_load_restores_one_instant(shunt, folder):
    tally, operator = Tally(shunt), shunt.operator()
    tally.run(50)
    rewrite(operator)
    tally.run(50)
    least = tally.acknowledged
    wait_until(lambda: persistence(operator)["aof_buffer_length"] == 0, "the writes")
    tally.run(50)
    shutil.copytree(shunt.aof_path.parent, f"{folder}/backup")
    tally.run(50)
    tally.finish()
    tally.check(operator)
    assert shunt.stop() == 0
    shutil.rmtree(shunt.aof_path.parent)
    shutil.copytree(f"{folder}/backup", shunt.aof_path.parent)
    assert least <= sum(read_counts(shunt.start().client())) < sum(tally.counts)


def test_a_library_is_in_the_base_or_the_increment_and_never_both(shunt):
    clients = [shunt.client() for _ in range(8)]
    for turn in range(24):
        clients[turn % 8].send("FUNCTION", "LOAD", f"""#!lua name=library{turn}
            redis.register_function('f{turn}', function() return 1 end)""")
        clients[turn % 8 - 1]("BGREWRITEAOF")
        assert clients[turn % 8].read() == b"library%d" % turn
    wait_for_rewrite(clients[0])
    assert len(crash(shunt)("FUNCTION", "LIST")) == 24


def test_history_is_kept_on_request(shunt, client):
    client.pipeline([("SET", "a", 1), ("CONFIG", "SET", "aof-disable-auto-gc", "yes")])
    rewrite(client)
    assert "1.incr.aof seq 1 type h" in manifest_path(shunt).read_text() and shunt.aof_path.exists()
    client = crash(shunt)
    rewrite(client)
    assert files(shunt) == ["2.base.rdb", "3.incr.aof", "manifest"] and client("GET", "a") == b"1"


def test_a_base_of_commands_is_refused(stopped):
    assert "always written as an RDB file" in stopped.refuse("--aof-use-rdb-preamble", "no")


def test_timestamps_let_redis_check_aof_cut_at_a_time(stopped):
    client = stopped.start("--aof-timestamp-enabled", "yes", "--appendfsync", "always").client()
    client("SET", "a", "kept")
    second = int(time.time())
    wait_until(lambda: time.time() >= second + 1, "the next second")
    client("SET", "a", "regretted")
    stopped.stop()
    subprocess.run(["redis-check-aof", "--truncate-to-timestamp", str(second),
                    manifest_path(stopped)], check=True)
    assert stopped.start().client()("GET", "a") == b"kept"


def test_no_appendfsync_on_rewrite_lets_replies_pass_the_disk(disk, stopped):
    client = stopped.start("--appendfsync", "always", "--no-appendfsync-on-rewrite", "yes").client()
    disk.levers.suffix, disk.levers.holds_syncs = b"", True
    assert client.pipeline([("BGREWRITEAOF",), ("SET", "a", 1)]) == [STARTED, "OK"]
    disk.levers.holds_syncs = False
    wait_for_rewrite(client)
    disk.levers.held_syncs, disk.levers.holds_syncs = 0, True
    client.send("SET", "a", 2)
    wait_until(lambda: disk.levers.held_syncs, "a sync")
    assert select.select([client.socket], [], [], 0.1)[0] == []
    disk.levers.holds_syncs = False
    assert client.read() == "OK"


def test_waitaof_counts_only_what_a_power_cut_would_leave(disk, stopped):
    client = stopped.start("--cores", FOUR_CORES, "--appendonly", "no").client()
    assert "appendonly is disabled" in client("WAITAOF", 1, 0, 0).text
    hold_snapshots(disk)
    client.pipeline([("SET", "a", 1), ("CONFIG", "SET", "appendonly", "yes")])
    assert client("WAITAOF", 1, 0, 50) == [0, 0]
    disk.levers.holds_syncs = False
    assert client("WAITAOF", 1, 0, 0) == [1, 0]

    disk.levers.suffix, disk.levers.holds_syncs = b"", True
    assert client.pipeline([("SET", "b", 2), ("WAITAOF", 1, 0, 50)]) == ["OK", [0, 0]]
    disk.levers.holds_syncs = False
    assert client("WAITAOF", 1, 0, 0) == [1, 0]
    disk.cut_power()
    assert stopped.start("--appendonly", "yes").client()("MGET", "a", "b") == [b"1", b"2"]


def test_a_stalled_sync_stops_neither_the_merge_nor_a_rotation(disk, stopped):
    client = stopped.start("--appendfsync", "no").client()
    disk.levers.holds_syncs = True
    assert client("BGREWRITEAOF") == STARTED
    wait_until(lambda: disk.levers.held_syncs, "a sync")
    assert client.pipeline([("SET", "a", bytes(1 << 20))] * 20) == ["OK"] * 20
    assert "2.incr.aof" not in manifest_path(stopped).read_text()
    stopped.kill(dataplane=True, control=True)
    disk.levers.holds_syncs = False
    assert stopped.start().client()("STRLEN", "a") == 1 << 20


def test_a_failed_sync_is_not_trusted_to_a_retry(disk, stopped):
    client = stopped.start().client()
    wait_until(lambda: persistence(client)["aof_fsyncs"], "the sync at start")
    disk.levers.suffix, disk.levers.sync_errno = b".1.incr.aof", errno.EIO
    client("SET", "a", 1)
    wait_until(lambda: "1.base.rdb" in files(stopped), "a rewrite")
    wait_for_rewrite(client)
    assert "Input/output error; writes are refused" in stopped.log
    assert client.pipeline([("CONFIG", "SET", "appendfsync", "always"), ("SET", "b", 2)])[1] == "OK"
    disk.cut_power()
    assert stopped.start().client()("MGET", "a", "b") == [b"1", b"2"]


def test_a_rewrite_that_fills_the_disk_loses_nothing_and_is_tried_again(stopped):
    with small_disk(stopped, 8) as ballast:
        ballast.write_bytes(bytes(4 << 20))
        client = stopped.start("--save", "", "--appendfsync", "always").client()
        value = os.urandom(2 << 20)
        client("SET", "a", value)
        assert rewrite(client) == "err"
        assert not any("base" in name for name in files(stopped))
        client = crash(stopped)
        assert client.pipeline([("SET", "b", 1), ("GET", "a")]) == ["OK", value]

        client("CONFIG", "SET", "appendonly", "no")
        client("CONFIG", "SET", "appendonly", "yes")
        wait_until(lambda: persistence(client)["aof_last_bgrewrite_status"] == "err", "a failure")
        ballast.unlink()
        wait_for_rewrite(client)
        assert len(files(stopped)) == 3 and crash(stopped)("MGET", "a", "b") == [value, b"1"]


def test_space_is_taken_ahead_and_given_back(stopped):
    client = stopped.start("--appendfsync", "always").client()
    client.pipeline(("SET", "a", i) for i in range(3))
    status = stopped.aof_path.stat()
    assert status.st_size < 200 and status.st_blocks * 512 >= 1 << 20
    info = persistence(client)
    counts = [int(pair.split("=")[1]) for pair in info["aof_fsync_latency_usec"].split(",")]
    assert counts == sorted(counts) and counts[-1] == info["aof_fsyncs"] > 0
    stopped.stop()
    assert stopped.aof_path.stat().st_blocks * 512 < 1 << 20


def test_a_script_chooses_what_the_aof_gets(shunt, client):
    client("RPUSH", "k", "a list")
    client("EVAL", """
        redis.call('set', 'before', 1)
        redis.set_repl(redis.REPL_NONE) redis.call('del', 'k')
        redis.set_repl(redis.REPL_REPLICA) redis.call('select', 3) redis.call('set', 'r', 1)
        redis.set_repl(redis.REPL_AOF) redis.call('set', 'a', 1)
        redis.set_repl(redis.REPL_ALL) redis.call('select', 0) redis.call('incr', 'k')
        redis.call('set', 'after', 1)""", 0)
    assert client("INCR", "k") == 2
    # Both INCRs fail when they are replayed, as they do in Redis, and the rest is kept.
    assert crash(shunt).pipeline([("TYPE", "k"), ("MGET", "before", "after"), ("SELECT", 3),
                                  ("MGET", "r", "a")]) == ["list", [b"1", b"1"], "OK", [None, b"1"]]
