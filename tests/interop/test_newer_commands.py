"""What Redis 8.8 and Valkey 9.1 log and dump beyond 7.2: each either applies or is named."""

import random
import shutil

import pytest

from every_type import FAR_MS, assert_same, contents, run_all
from resp import Error
from rewrites import rewrite

NEWER = ["redis-8.8", "valkey-9.1"]


def split(script):
    return [line.split() for line in script.split(";")]


SETUP = split("MSET a 1 b 2; ZADD z 1 m; GEOADD g 1 1 m; HSET h a 1 b 2 c 3 d 4 e 5;"
              + "".join(f"XADD s {n} f v;" for n in range(1, 9))
              + "XGROUP CREATE s g 0; XREADGROUP GROUP g c COUNT 6 STREAMS s >")
IN_BOTH = ("SET a 2 IFEQ 1; SET a 3 IFEQ 2 EX 900; MSETEX 2 a 1 c 2 EX 900;"
           "MSETEX 2 a 5 c 6 XX KEEPTTL; MSETEX 1 n 1 NX; XADD s MAXLEN ~ 100 9 f v;")
FIELDS = (f"HEXPIRE h 900 NX FIELDS 1 a; HEXPIRE h 0 FIELDS 1 e; HGETDEL h FIELDS 1 b;"
          f"HGETEX h EX 900 FIELDS 1 c; HGETEX h PERSIST FIELDS 1 c; HINCRBY h a 1;"
          f"HSETEX h FNX PXAT {FAR_MS} FIELDS 1 z 1; HSETEX h KEEPTTL FIELDS 1 z 2;"
          f"HINCRBYFLOAT h z 1.5; HINCRBYFLOAT h d 1.5; HSET big f {'v' * 99} g v;"
          f"HPEXPIREAT big {FAR_MS} FIELDS 1 f")
APPLIED = {
    "redis-8.8": IN_BOTH + "SET a 4 IFNE 9 GET; SET a 5 IFDNE 0123456789abcdef KEEPTTL;"
    "DELEX b IFEQ 2; DELEX c; INCREX i BYINT 5 EX 900; INCREX i BYFLOAT 1.5;"
    "XREADGROUP GROUP g d CLAIM 0 COUNT 1 STREAMS s >; XDELEX s IDS 1 8; XDELEX s ACKED IDS 2 6 7;"
    "XACKDEL s g DELREF IDS 1 4; XACKDEL s g ACKED IDS 1 1; XTRIM s MAXLEN 5 KEEPREF",
    "valkey-9.1": IN_BOTH + "DELIFEQ b 2",
}
NAMED = [
    ("redis-8.8", "BITOP DIFF d a b"), ("redis-8.8", "ZUNIONSTORE y 1 z AGGREGATE COUNT"),
    ("redis-8.8", "XTRIM s MAXLEN 2 DELREF"), ("redis-8.8", "XADD s ACKED MAXLEN 2 9-0 f v"),
    ("redis-8.8", "XADD s IDMP p i * f v"), ("redis-8.8", "XNACK s g FAIL IDS 1 2"),
    ("redis-8.8", "XCFGSET s IDMP-DURATION 9"), ("redis-8.8", "ARSET r 0 x"),
    ("redis-8.8", "VADD v VALUES 2 1 1 e"),
    ("valkey-9.1", "GEOSEARCHSTORE y g BYPOLYGON 3 0 0 3 0 0 4"),
]


def hand_over(giver, taker, kind):
    if kind == "dump":
        giver.client()("SAVE")
        shutil.copy(giver.dir / "dump.rdb", taker.dir)
    else:
        shutil.copytree(giver.dir / "appendonlydir", taker.dir / "appendonlydir")


def run_on(peer, script):
    theirs = peer.start("--appendonly", "yes", "--appendfsync", "always").client()
    run_all(theirs, SETUP + split(script))
    return theirs


def field_deadlines(client):
    return [client("HPEXPIRETIME", key, "FIELDS", 5, *"acdfz") for key in ("h", "big")]


@pytest.mark.parametrize("name", NEWER)
def test_newer_commands_in_an_aof_apply(peers, stopped, name):
    peer = peers(name)
    theirs = run_on(peer, APPLIED[name])
    hand_over(peer, stopped, "aof")
    ours = stopped.start().client()
    assert_same(contents(ours), contents(theirs))
    assert ours.info("stats")["unexpected_error_replies"] == 0


@pytest.mark.parametrize("kind", ["aof", "dump"])
@pytest.mark.parametrize("name", NEWER)
def test_field_deadlines_come_from_either_vendor_and_go_to_redis(peers, stopped, name, kind):
    peer, redis = peers(name), peers("redis-8.8")
    theirs = run_on(peer, FIELDS)
    hand_over(peer, stopped, kind)
    ours = stopped.start().client()
    assert rewrite(ours) == "ok"
    hand_over(stopped, redis, kind)
    redis.start("--appendonly", "no" if kind == "dump" else "yes")
    for client in ours, redis.client():
        assert_same(contents(client), contents(theirs))
        assert field_deadlines(client) == field_deadlines(theirs)


@pytest.mark.parametrize("name, command", NAMED)
def test_any_other_stops_the_load_by_name(peers, stopped, name, command):
    peer = peers(name)
    run_on(peer, command)
    hand_over(peer, stopped, "aof")
    assert command.split(" *")[0] in stopped.refuse()


@pytest.mark.parametrize("command, complaint", [
    ("ARSET r 0 x", "key r: it is an array"),
    ("VADD v VALUES 2 1 1 e", "key v: it has the module type vectorset"),
])
def test_a_type_that_shunt_lacks_stops_the_load_by_name(peers, stopped, command, complaint):
    peer = peers("redis-8.8")
    run_on(peer, command)
    hand_over(peer, stopped, "dump")
    said = stopped.refuse()
    assert complaint in said and "RDB version 14, redis 8.8" in said


def test_a_stream_keeps_its_released_entries_and_says_what_it_loses(peers, stopped):
    peer = peers("redis-8.8")
    theirs = run_on(peer, "XNACK s g FAIL IDS 2 5 2; XADD s IDMP p i * f v")
    hand_over(peer, stopped, "dump")
    ours = stopped.start().client()
    claim = "XAUTOCLAIM", "s", "g", "next", 10**9, 0
    assert ours(*claim) == theirs(*claim)
    assert ours("XPENDING", "s", "g") == theirs("XPENDING", "s", "g")
    assert "key s: its record of idempotent producers is left out" in stopped.log


def random_command(choose):
    ids = [choose([*range(1, 12), "x"] if choose(range(9)) == 0 else range(1, 12)) for _ in "ab"]
    policy = choose([[], ["KEEPREF"], ["DELREF"], ["ACKED"], ["ACKED"], ["ACKED", "DELREF"]])
    tail = [*policy, "IDS", choose([2, 2, 2, 2, 0, 1, 3]), *ids]
    key, group = choose("ssssssab"), choose("gh")
    return choose([
        ("XDELEX", key, *tail), ("XACKDEL", key, group, *tail), ("XADD", "s", ids[0], "f", "v"),
        ("XGROUP", "CREATE", "s", group, 0), ("XPENDING", "s", group), ("XRANGE", "s", "-", "+"),
        ("XREADGROUP", "GROUP", group, "c", "COUNT", 3, "STREAMS", "s", ">"),
        ("MSETEX", choose([0, 1, 2, 2, 2, 3, "x"]), "a", 1, choose("bc"), 2,
         *choose([[], ["NX"], ["XX"], ["NX", "XX"]]),
         *choose([[], ["KEEPTTL"], ["PXAT", FAR_MS], ["EX", 0], ["GET"]])),
        ("PEXPIRETIME", choose("abc")), ("DEL", choose("abc")),
    ])


def test_the_commands_taken_from_redis_8_answer_and_replay_as_its_do(peers, shunt, client):
    theirs = peers("redis-8.8").start().client()
    choose = random.Random(1).choice
    for database in range(16):
        for _ in range(8):
            commands = [("SELECT", database), ("DEL", "s"),
                        *(("XADD", "s", n, "f", "v") for n in range(1, 9)),
                        *(random_command(choose) for _ in range(60))]
            for command, *replies in zip(commands, client.pipeline(commands),
                                         theirs.pipeline(commands)):
                both_refuse = all(isinstance(reply, Error) for reply in replies)
                assert both_refuse or replies[0] == replies[1], command
    expected = contents(client)
    shunt.kill(dataplane=True, control=True)
    assert_same(contents(shunt.start().client()), expected)
