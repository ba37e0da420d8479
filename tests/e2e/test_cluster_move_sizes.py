"""Moving many slots, many keys or huge values, under load.

SHUNT_MOVED_KEYS and SHUNT_MOVED_MB size the largest slot and the largest value."""

import os
import random
import subprocess

import every_type
from clusters import Cluster, slot_of, slots_in
from moves import Move, check, fill, key_count, store, tag_in
from servers import BIN
from writers import go_on, writing

MANY_KEYS = int(os.environ.get("SHUNT_MOVED_KEYS", 60_000))
HUGE_BYTES = int(os.environ.get("SHUNT_MOVED_MB", 16)) << 20


def test_nearly_empty_slots_move_in_a_few_batches(move):
    wide = Move(move.cluster, 1024, 5119)
    batches = wide.source.log.count("have moved")
    moved = wide.source.info("everything")["cluster_slots_moved"]
    with writing(move.cluster, keys=100, slots=range(1024, 5120)) as writers:
        wide.run()
    assert wide.source.log.count("have moved") - batches == 3
    assert wide.source.info("everything")["cluster_slots_moved"] == moved + 4096
    assert sum(writer.check() for writer in writers) == key_count(wide.target)
    Move(move.cluster, 1024, 5119).run()


def peak_growth_bytes(pid):
    """Of a process's resident memory, from now until the returned function is called."""
    def read(name):
        with open(f"/proc/{pid}/status") as status:
            return next(int(line.split()[1]) << 10 for line in status if line.startswith(name))

    with open(f"/proc/{pid}/clear_refs", "w") as control:
        control.write("5")
    before = read("VmRSS")
    return lambda: read("VmHWM") - before


def test_values_beyond_the_targets_limits_stream_through_control(move):
    client, dice = move.source.client(), random.Random(1)
    noise = b"".join(dice.randbytes(1 << 20) for _ in range(HUGE_BYTES >> 20))
    assert client("SET", move.tag + "string", noise) == "OK"
    items = [noise[at:at + 200] for at in range(0, HUGE_BYTES, 200)]
    every_type.run_all(client, (("RPUSH", move.tag + "list", *items[at:at + 5000])
                                for at in range(0, len(items), 5000)))
    move.target.ask("CONFIG", "SET", "proto-max-bulk-len", "1mb",
                    "client-query-buffer-limit", "1mb")
    move.source_replica.catch_up(move.source)
    growth = peak_growth_bytes(move.source.process.pid)
    yields = move.source.info("stats")["command_yields"]
    move.run()
    if "address" not in os.environ.get("SHUNT_BIN", ""):  # That sanitizer keeps what is freed.
        assert growth() < 12 << 20
    assert move.source.info("stats")["command_yields"] - yields > HUGE_BYTES >> 18
    assert move.target.client()("GET", move.tag + "string") == noise
    assert move.target.ask("LRANGE", move.tag + "list", 0, -1) == items


def test_a_crowded_slot_is_copied_before_its_hold_while_it_is_written_to(move):
    values = fill(move.source, move.tag, MANY_KEYS, size=300)
    neighbour = slot_of(move.tag) ^ 1
    stays = fill(move.source, tag_in(neighbour, neighbour), 100)
    one = Move(move.cluster, slot_of(move.tag), slot_of(move.tag))
    one.stop_at("settling")
    assert 0 < key_count(move.target) < MANY_KEYS, "the scan is meant to be half done"
    changed_count = min(MANY_KEYS // 3, 200_000)
    values |= fill(move.source, move.tag, changed_count, size=11)
    values |= fill(move.source, move.tag + "new", changed_count)
    deleted = [f"{move.tag}{n}" for n in range(changed_count, changed_count + 5000)]
    assert move.source.ask("DEL", *deleted) == len(deleted)
    values |= dict.fromkeys(deleted)
    with writing(move.cluster, count=2, keys=3, slots=[one.first]) as writers:
        one.finish()
    check(move.target, values)
    check(move.source, stays)
    assert key_count(move.target) == len(values) - len(deleted) + sum(
        writer.check() for writer in writers)
    assert key_count(move.source) == len(stays)
    assert move.target.ask("FLUSHALL") == "OK"
    Move(move.cluster, one.first, one.first).run()


WRITE_MANY = "for n = ARGV[1], ARGV[2] do redis.call('set', KEYS[1] .. n, ARGV[3]) end return 1"


def test_writers_that_outrun_the_copy_are_slowed_so_that_the_hold_is_short(move):
    def write(first, last, value):
        return "EVAL", WRITE_MANY, 1, move.tag, first, last, value

    client, padding = move.source.client(), b"x" * 500
    assert client(*write(0, 0, "")) == 1
    move.stop_at("settling")
    assert client(*write(0, 4999, padding)) == 1
    move.allow_a_round()
    assert client(*write(0, 4999, padding + b"y")) == 1
    move.pause_target()
    move.releases.pop(0)()
    move.await_target_at("put")
    assert client(*write(5000, 9999, "z")) == 1
    writer = move.send_held("SET", move.tag + "slowed", "v")
    assert move.batch()["stage"] == "copying" and client("STRLEN", move.tag + "0") == 501
    move.finish()
    check(move.target, {f"{move.tag}{n}": padding + b"y" if n < 5000 else b"z"
                        for n in range(10_000)})
    assert (writer.read() == "OK") == (move.target.ask("GET", move.tag + "slowed") == b"v")


def test_the_names_that_change_are_bounded(move):
    churn = """redis.set_repl(redis.REPL_NONE)
    local padding = string.rep('x', 2^20)
    for n = 1, ARGV[1] do
        local name = KEYS[1] .. n .. padding
        redis.call('set', name, '') redis.call('del', name)
    end"""
    values = fill(move.source, move.tag, 10)
    move.stop_at("settling")
    assert move.source.ask("EVAL", churn, 1, move.tag, 132) is None
    writer = move.send_held("SET", move.tag + "1", "new")
    move.release()
    reply = writer.read()
    move.finish()
    assert "too many keys changed" in move.source.log
    check(move.target, values | ({move.tag + "1": b"new"} if reply == "OK" else {}))


def test_moves_in_both_directions_at_once_both_end(move):
    there, back = Move(move.cluster, 6000, 7000), Move(move.cluster, 9000, 10000)
    assert there.source is back.target
    slots = {*range(6000, 7001), *range(9000, 10001)}
    with writing(move.cluster, keys=100, slots=slots) as writers:
        there.start()
        back.start()
        there.finish()
        back.finish()
    assert sum(writer.check() for writer in writers) == sum(
        map(key_count, [move.source, move.target]))


def test_three_shards_grow_to_four_and_shrink_back_with_only_redirections():
    def shuntctl(*words):
        subprocess.run(list(map(str, [BIN / "shuntctl", "cluster", *words, "--node", seed])),
                       check=True, timeout=600)

    def share_of(node):
        slots = slots_in(node.shard()["slots"])
        return {name: value for name, value in values.items() if slot_of(name) in slots}

    with Cluster("appendonly no") as cluster:
        primaries = [primary for primary, _ in cluster.form(shards=3, replicas=1)]
        seed, (new, replica) = primaries[0], cluster.start_nodes(2)
        values = {f"key:{n}": b"%d" % n for n in range(MANY_KEYS // 2)}
        for node in primaries:
            store(node, share_of(node))

        with writing(cluster) as writers:
            shuntctl("add", new)
            shuntctl("add", replica, "--replica-of", new)
            shuntctl("rebalance")
            assert [len(slots_in(shard["slots"])) for shard in cluster.settle()] == [4096] * 4
            go_on(writers, 100)
            assert key_count(new) > len(values) // 5
            shuntctl("remove", new, "--shard")
        assert len(cluster.settle()) == 3 and key_count(new) == 0
        assert all(writer.client.redirections["MOVED"] for writer in writers)
        assert sum(writer.check() for writer in writers) + len(values) == sum(
            map(key_count, primaries))
        for node in primaries:
            check(node, share_of(node))
