"""Promise 3, while the files are changing: kills and power cuts through snapshots and rewrites."""

import collections
import itertools
import os
import random
import shutil
import subprocess
import time

import pytest

from resp import Client
from rewrites import is_rewriting, wait_for_rewrite
from servers import FOUR_CORES, ONE_CORE
from tally import Tally, read_counts
from tools.compare.hosts import wait_until

ROUNDS = int(os.environ.get("SHUNT_KILL_ROUNDS", 6))
# A start takes a while, so only `make soak` dies at every step of everything.
STRIDE = int(os.environ.get("SHUNT_STEP_STRIDE", 4))
SEED = int(os.environ.get("SHUNT_SEED", 1))
VICTIMS = [("dataplane",), ("control",), ("dataplane", "control")]
ACTIONS = [[], ["BGSAVE"], ["BGREWRITEAOF"], ["BGREWRITEAOF"], ["BGSAVE", "BGREWRITEAOF"]]
BALLAST = 3000
HUGE_BYTES = 9 << 20  # More than a log ring holds.


@pytest.fixture
def chance():
    print(f"SHUNT_SEED={SEED}")
    return random.Random(SEED)


def add_ballast(client):
    """Enough that a snapshot takes a moment, with one value that it must stream."""
    client.pipeline([("MSET", *(f"ballast:{i // 2}" for i in range(2 * BALLAST))),
                     ("HSET", "wide", *(f"field:{i // 2:040}" for i in range(2 * BALLAST)))])


def check_ballast(client):
    assert client.pipeline([("EXISTS", *(f"ballast:{i}" for i in range(BALLAST))),
                            ("HLEN", "wide")]) == [BALLAST, BALLAST]


def kill_and_recover(shunt, tally, victims, chance=None):
    """With `chance`, it may kill the recovery too."""
    if "control" in victims:
        shunt.process.kill()
    if "dataplane" in victims:
        shunt.kill_held(shunt.dataplanes[-1])
        tally.abandon()
    if "control" in victims:
        shunt.process.wait()
        if chance and "dataplane" in victims and chance.random() < 0.25:
            shunt.spawn(shunt.command(*shunt.directives))
            time.sleep(chance.random() ** 2 * 0.1)
            shunt.process.kill()
            shunt.process.wait()
        shunt.start()
    wait_until(shunt.is_ready, "the restart")
    if "dataplane" not in victims:
        tally.finish()
    os.close(shunt.dataplanes.pop())
    shunt.hold_dataplane()


def check_files_in_redis(shunt, redis, tally):
    assert shunt.stop() == 0
    manifest = shunt.dir / "appendonlydir/appendonly.aof.manifest"
    subprocess.run(["redis-check-aof", manifest], check=True, capture_output=True)
    shutil.copytree(manifest.parent, redis.dir / "appendonlydir")
    assert read_counts(redis.start("--appendonly", "yes").client()) == tally.counts


@pytest.mark.timeout(120 + 2 * ROUNDS)
def test_kills_through_writes_snapshots_and_rewrites(stopped, redis, chance, capsys):
    shunt = stopped.start("--cores", FOUR_CORES, "--auto-aof-rewrite-min-size", "512kb")
    shunt.hold_dataplane()
    add_ballast(shunt.operator())
    tally, struck = Tally(shunt), collections.Counter()
    for victims in itertools.islice(itertools.cycle(VICTIMS), ROUNDS):
        with Client(shunt.socket_path) as operator:
            tally.check(operator)
            check_ballast(operator)
            size, _ = operator.pipeline([("STRLEN", "huge"), ("DEL", "huge")])
            assert size in (0, HUGE_BYTES)
            if chance.random() < 0.05:
                operator.pipeline(("CONFIG", "SET", "appendonly", word) for word in ("no", "yes"))
                tally.run_until(lambda: not is_rewriting(operator), "a first base")
            operator("CONFIG", "SET", "appendfsync", chance.choice(["always", "everysec", "no"]))
            tally.run(chance.randrange(1, 60))
            operator.pipeline((name,) for name in chance.choice(ACTIONS))
            tally.run(int(chance.random() ** 2 * 150))
            info = operator.info("persistence")
            if chance.random() < 0.03:
                operator.send("SETRANGE", "huge", 0, bytes(HUGE_BYTES))
                time.sleep(chance.random() * 0.02)
        struck.update(name for name in ("aof_rewrite_in_progress", "rdb_bgsave_in_progress")
                      if info[name])
        kill_and_recover(shunt, tally, victims, chance)
    tally.check(shunt.operator())
    with capsys.disabled():
        print(f"\n{ROUNDS} kills, {sum(tally.counts)} transactions; just before: {dict(struck)}")
    assert ROUNDS < 100 or min(struck["aof_rewrite_in_progress"],
                               struck["rdb_bgsave_in_progress"]) >= ROUNDS // 50

    # Whatever the kills left lying about goes with the next save and rewrite.
    operator = shunt.operator()
    wait_until(lambda: operator("SAVE") == "OK", "a save")
    wait_until(lambda: "started" in str(operator("BGREWRITEAOF")), "a rewrite")
    wait_for_rewrite(operator)
    assert len([path for path in shunt.dir.rglob("*") if path.is_file()]) == 4
    check_files_in_redis(shunt, redis, tally)


def die_at_each_step(shunt, disk, tally, recover, stride):
    """Has control die before the first change that a rewrite makes to the files, then before the
    second, and so on, until it lives to the end."""
    for steps in itertools.count(1 + SEED % stride, stride):
        with Client(shunt.socket_path) as operator:
            tally.run(10)
            disk.levers.steps_to_live = steps
            try:
                operator("BGREWRITEAOF")
                tally.run_until(lambda: not is_rewriting(operator), "the rewrite")
            except ConnectionError:
                shunt.process.wait(30)
        lived = shunt.process.poll() is None and disk.levers.steps_to_live > 0
        disk.levers.steps_to_live = 0
        recover()
        if lived:
            assert steps > 10
            return


@pytest.mark.parametrize("victims", VICTIMS[1:], ids="+".join)
def test_a_kill_at_each_step_of_a_rewrite(disk, stopped, redis, victims):
    shunt = stopped.start("--cores", ONE_CORE)
    shunt.hold_dataplane()
    tally = Tally(shunt)

    def recover():
        kill_and_recover(shunt, tally, victims)
        tally.check(shunt.operator())

    die_at_each_step(shunt, disk, tally, recover, STRIDE if "dataplane" in victims else 1)
    check_files_in_redis(shunt, redis, tally)


def cut_power(shunt, disk, tally, chance, may_lose_s):
    disk.cut_power(chance)
    tally.abandon()
    shunt.start().hold_dataplane()
    return tally.check(shunt.operator(), may_lose_s)


@pytest.mark.parametrize("appendfsync, may_lose_s", [("always", None), ("everysec", 2)])
def test_a_power_cut_at_each_step_of_a_rewrite(disk, stopped, chance, appendfsync, may_lose_s):
    shunt = stopped.start("--cores", FOUR_CORES, "--appendfsync", appendfsync)
    shunt.hold_dataplane()
    tally = Tally(shunt)

    def recover():
        cut_power(shunt, disk, tally, chance.choice([None, chance]), may_lose_s)

    die_at_each_step(shunt, disk, tally, recover, STRIDE if may_lose_s else 1)


@pytest.mark.parametrize("appendfsync, may_lose_s", [("always", None), ("everysec", 2)])
def test_a_power_cut_after_the_disk_has_stalled(disk, stopped, appendfsync, may_lose_s):
    shunt = stopped.start("--cores", FOUR_CORES, "--appendfsync", appendfsync)
    shunt.hold_dataplane()
    tally, operator = Tally(shunt), shunt.operator()
    tally.run(200)
    disk.levers.holds_syncs = True
    tally.run_until(lambda: disk.levers.held_syncs, "a sync")
    # The server has time to go well past its promise, if it will.
    until = time.monotonic() + (may_lose_s or 0) + 0.5
    tally.run_until(lambda: time.monotonic() > until, "the stall")
    wait_until(lambda: operator.info("persistence")["aof_buffer_length"] == 0, "the rings to drain")
    assert (cut_power(shunt, disk, tally, None, may_lose_s) > 0) == (appendfsync == "everysec")


def test_a_power_cut_at_each_step_of_making_a_first_aof(disk, stopped, redis, chance):
    client = redis.start().client()
    client.pipeline([("SET", "a", 1), ("SAVE",)])
    dump = (redis.dir / "dump.rdb").read_bytes()
    stopped.log_path.touch()
    for steps in itertools.count(1 + SEED % STRIDE, STRIDE):
        shutil.rmtree(stopped.dir)
        stopped.dir.mkdir()
        (stopped.dir / "dump.rdb").write_bytes(dump)
        disk.sync_all()
        disk.levers.steps_to_live = steps
        served = stopped.log.count("Ready to accept")
        stopped.spawn(stopped.command("--save", ""))
        wait_until(lambda: stopped.process.poll() is not None
                   or stopped.log.count("Ready to accept") > served, "a death or a start")
        lived = stopped.process.poll() is None
        disk.cut_power(chance)
        assert stopped.start("--save", "").operator()("GET", "a") == b"1"
        assert stopped.stop() == 0 and (stopped.dir / "dump.rdb").read_bytes() == dump
        if lived:
            break
    assert steps > 10
