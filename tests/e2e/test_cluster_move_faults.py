"""Moving slots while processes die, roles change, and etcd or a replica is away.

With SHUNT_STAGES=all, each process is killed at every stage of a move, rather than at two."""

import os

import pytest

import every_type
from clusters import until
from moves import STAGES, Move, check, fill, is_redirected, is_silent, key_count, tag_in
from writers import writing

DEADLY_STAGES = STAGES if os.environ.get("SHUNT_STAGES") == "all" else STAGES[1::2]


def test_the_hold_stands_while_etcd_is_away_at_the_commit(move):
    values = fill(move.source, move.tag, 10)
    move.stop_at("committing")
    writer = move.send_held("SET", move.tag + "1", "lost")
    failures = move.source.info("everything")["cluster_etcd_failures"]
    move.cluster.etcd.kill()
    move.releases = [move.cluster.etcd.start]
    until(lambda: move.source.info("everything")["cluster_etcd_failures"] > failures + 2,
          "the commit to fail")
    assert is_silent(writer) and move.batch()["stage"] == "committing"
    move.finish()
    assert is_redirected(writer.read(), move.target)
    check(move.target, values)


@pytest.mark.parametrize("stage", DEADLY_STAGES)
@pytest.mark.parametrize("plane", ["control", "dataplane"])
@pytest.mark.parametrize("side", ["source", "target"])
def test_a_move_outlives_the_death_of(move, side, plane, stage):
    """With no AOF, a data plane's death is also a failover to the replica."""
    values = fill(move.source, move.tag, 300)
    move.source_replica.catch_up(move.source)
    move.stop_at(stage if stage == "clearing" else "settling")
    assert move.source.client().pipeline([
        ("SET", move.tag + "1", "new"), ("DEL", move.tag + "2"), ("WAIT", 1, 0)]) == ["OK", 1, 1]
    values |= {move.tag + "1": b"new", move.tag + "2": None}
    if stage in ("holding", "committing"):
        move.stop_at(stage)
    victim, epoch = getattr(move, side), getattr(move, side).shard()["epoch"]
    victim.kill(**{plane: True})
    if plane == "control":
        victim.start()
    until(victim.is_ready, "a restart")
    move.release()
    until(lambda: (victim.shard() or {}).get("epoch", 0) > epoch, "a new epoch")
    move.finish()
    after = Move(move.cluster)
    check(after.source, values)
    nodes = after.source, after.source_replica, after.target, after.target_replica
    until(lambda: list(map(key_count, nodes)) == [299, 299, 0, 0], "the sweep")


def test_the_hold_outlives_control(move):
    values = fill(move.source, move.tag, 10)
    move.stop_at("committing")
    writer = move.send_held("SET", move.tag + "1", "new")
    move.source.kill(control=True)
    move.source.start()
    parked = move.source.info("stats")["parked_for_move"]
    until(lambda: move.source.info("stats")["parked_for_move"] > parked + 10, "the hold")
    assert is_silent(writer)
    move.finish()
    # Whether the dead process's commit landed is up to etcd.
    reply = writer.read()
    assert reply == "OK" or is_redirected(reply, move.target)
    check(move.target, values | ({move.tag + "1": b"new"} if reply == "OK" else {}))


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_planned_failover_in_a_move_shows_only_as_redirections(move, side):
    heir = getattr(move, f"{side}_replica")
    slots = range(move.first, move.last + 1)
    with writing(move.cluster, count=2, keys=40, slots=slots) as writers:
        move.stop_at("settling")
        if side == "target":
            move.pause_target()
            move.releases.pop(0)()
            move.await_target_at("put", "seal")
        heir.change("FAILOVER")
        if side == "target":
            move.release()
        until(lambda: heir.status()["accepts_writes"], "the failover")
        move.finish()
    assert sum(writer.check() for writer in writers) == key_count(Move(move.cluster).source)


def test_a_move_waits_visibly_for_a_replica_of_the_target_that_is_down(cluster):
    (source,), (target,) = cluster.form(shards=2)
    replica, = cluster.start_nodes(1, "cluster-node-timeout 2000")
    replica.change("JOIN", "REPLICA", target.id)
    replica_id, tag = replica.id, tag_in(0, 15)
    values = fill(source, tag, 10)
    replica.kill_everything()
    until(lambda: [node["alive"] for shard in source.status()["shards"]
                   for node in shard["nodes"] if node["id"] == replica_id] == [False],
          "its lease to end")
    source.change("MOVE", source.shard()["id"], target.shard()["id"], 0, 15)
    until(lambda: f"{replica.name}, is down" in (source.shard()["move"]["error"] or ""), "word")
    check(source, values)
    source.change("REMOVE", replica_id)
    cluster.settle()
    check(target, values)


def test_a_move_logs_in_and_is_in_both_aofs(cluster):
    (source,), (target,) = cluster.form(shards=2)
    values = fill(source, tag_in(0, 15), 100)
    operator = target.operator()
    every_type.run_all(operator, [("ACL", "SETUSER", "node", "on", ">secret", "+shunt.slots"),
                                  ("CONFIG", "SET", "requirepass", "other")])
    source.change("MOVE", source.shard()["id"], next(
        shard["id"] for shard in source.status()["shards"] if shard != source.shard()), 0, 15)
    for login, complaint in [(["masterauth", "wrong"], "NOAUTH"),
                             (["masteruser", "node", "masterauth", "secret"], "WRONGPASS")]:
        until(lambda: complaint in (source.shard()["move"]["error"] or ""), complaint)
        assert source.ask("CONFIG", "SET", *login) == "OK"
    until(lambda: not source.shard()["move"], "the move")
    assert operator("CONFIG", "SET", "requirepass", "") == "OK"
    cluster.settle()
    for node in source, target:
        node.kill_everything()
        node.start()
    cluster.settle()
    check(target, values)
    assert key_count(source) == 0


def test_reads_of_a_held_batch_go_on_once_the_fence_has_passed(cluster):
    source, = cluster.start_nodes(1, "cluster-node-timeout 2000")
    target, replica = cluster.start_nodes(2)
    source.change("JOIN", "PRIMARY", 0, 8191)
    target.change("JOIN", "PRIMARY", 8192, 16383)
    replica.change("JOIN", "REPLICA", target.id)
    cluster.settle()
    key = tag_in(0, 15)
    until(lambda: source.ask("SET", key, "v") == "OK", "a write")
    replica.freeze(dataplane=False)
    source.change("MOVE", source.shard()["id"], target.shard()["id"], 0, 15)

    def stage():
        return (source.status()["batch"] or {}).get("stage")

    def hold_with_etcd_away():
        """With so short a timeout, the attempt may fail before it gets there."""
        cluster.etcd.freeze()
        replica.thaw()
        until(lambda: stage() in ("committing", "failed", None), "the attempt's end")
        if stage() == "committing":
            return True
        replica.freeze(dataplane=False)
        cluster.etcd.thaw()
        return False

    until(lambda: stage() == "settling" and hold_with_etcd_away(), "a hold")
    assert source.ask("GET", key) == b"v"
    for command in [("SET", key, "lost"), ("EVAL", "redis.call('del', ARGV[1])", 0, key)]:
        assert "CLUSTERDOWN" in source.ask(*command).text
    cluster.etcd.thaw()
    cluster.settle()
    assert target.ask("GET", key) == b"v"
