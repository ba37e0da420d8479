"""DUMP and RESTORE of streams, to and from real Redis."""

import os
import struct
from random import Random

import rdb
from differential.engine import Pair, scan_all
from differential.families.streams import as_dict, steady
from resp import Error

SEED = int(os.environ.get("SHUNT_SEED", 1))
OLDEST_FORM, USUAL_FORM, NEWEST_FORM = rdb.STREAM_1, rdb.STREAM_2, rdb.STREAM_3


def describe(client, key):
    reply = client("XINFO", "STREAM", key, "FULL", "COUNT", 0)
    groups = [as_dict(group) for group in as_dict(reply)["groups"]]
    times = [(group["pending"], [as_dict(one)["seen-time"] for one in group["consumers"]])
             for group in groups]
    return steady(reply, {"radix-tree-keys", "radix-tree-nodes", "active-time", "lag"}), times


def test_random_streams_cross_both_ways(client, redis):
    theirs = redis.start().client()
    pair = Pair(client, theirs, SEED, 2)
    for _ in range(6):
        pair.run(["streams"], 400)
        for key in scan_all(client, "SCAN"):
            for source, target in [(client, theirs), (theirs, client)]:
                assert target("RESTORE", "copy", 0, source("DUMP", key)) == "OK"
                assert describe(target, "copy") == describe(source, key)
                target("DEL", "copy")


def test_a_wide_entry_crosses_and_passes_redis_deep_checks(client, redis):
    theirs = redis.start("--sanitize-dump-payload", "yes").client()
    client("CONFIG", "SET", "stream-node-max-bytes", 0)
    client("XADD", "s", "1-9", *range(80000))
    client("XADD", "s", f"{2**64 - 1}-0", "other", Random(SEED).randbytes(100000))
    assert theirs("RESTORE", "s", 0, client("DUMP", "s")) == "OK"
    assert client("RESTORE", "back", 0, theirs("DUMP", "s")) == "OK"
    assert describe(client, "back") == describe(theirs, "s") == describe(client, "s")


def lengths(*numbers):
    return b"".join(map(rdb.length, numbers))


def raw_id(ms):
    return struct.pack(">QQ", ms, 0)


def handmade(form=USUAL_FORM, live=2, second_ms=2, length=2, last_ms=7, added=3, pending=(5,),
             owned=((b"c", 5),), groups=1, time_ms=1000):
    """Entries 5-0 and 7-0 with a deleted one between them, unless told otherwise."""
    items = [live, 1, 1, "f", 0, 2, 0, 0, "a", 4, 3, 1, 0, "b", 4, 0, second_ms, 0, 1, "g", "c", 6]
    is_new = form > OLDEST_FORM
    time = struct.pack("<q", time_ms)
    group = [rdb.string(b"g"), lengths(5, 0), lengths(1) * is_new, lengths(len(pending)),
             *(raw_id(ms) + time + lengths(4) for ms in pending), lengths(len(owned)),
             *(rdb.string(name) + time + struct.pack("<q", 900) * (form > USUAL_FORM)
               + lengths(1) + raw_id(ms) for name, ms in owned)]
    return rdb.payload(form, lengths(1), rdb.string(raw_id(5)),
                       rdb.listpack(*(str(item).encode() for item in items)),
                       lengths(length, last_ms, 0), lengths(5, 0, 6, 0, added) * is_new,
                       lengths(groups), *group * groups)


def test_each_of_the_three_forms_loads(client, redis):
    theirs = redis.start().client()
    for form in (OLDEST_FORM, USUAL_FORM):
        for server in (client, theirs):
            assert server("RESTORE", form, 0, handmade(form)) == "OK"
        assert describe(client, form) == describe(theirs, form)

    assert client("RESTORE", "newest", 0, handmade(NEWEST_FORM)) == "OK"
    assert describe(client, "newest") == describe(theirs, USUAL_FORM)
    group = as_dict(as_dict(client("XINFO", "STREAM", "newest", "FULL"))["groups"][0])
    assert as_dict(group["consumers"][0])["active-time"] == 900


def test_a_stream_that_contradicts_itself_is_refused(client):
    for fault in [{"live": 3}, {"second_ms": 0}, {"length": 1}, {"last_ms": 6}, {"added": 1},
                  {"pending": (5, 5)}, {"pending": (5, 7)}, {"pending": ()}, {"groups": 2},
                  {"owned": [(b"c", 5), (b"d", 5)]}, {"time_ms": -2**63},
                  {"pending": (5, 7), "owned": [(b"c", 5), (b"c", 7)]}]:
        assert isinstance(client("RESTORE", "s", 0, handmade(**fault)), Error), fault
    assert client("EXISTS", "s") == 0


def test_cut_and_damaged_payloads_are_refused_or_sound(client, redis):
    theirs = redis.start("--rdbcompression", "no", "--stream-node-max-entries", 3,
                         "--sanitize-dump-payload", "yes").client()
    theirs.pipeline([*(("XADD", "s", 300 * i, "fg"[i % 3 == 0], -i) for i in range(1, 8)),
                     ("XGROUP", "CREATE", "s", "g", 0), ("XDEL", "s", 600),
                     ("XREADGROUP", "GROUP", "g", "c", "COUNT", 3, "STREAMS", "s", ">")])
    random = Random(SEED)
    dumps = [theirs("DUMP", "s"), handmade(OLDEST_FORM), handmade(NEWEST_FORM)]
    for body in map(rdb.unseal, dumps):
        cuts = client.pipeline(("RESTORE", "cut", 0, rdb.seal(body[:size]))
                               for size in range(len(body)))
        assert all(isinstance(reply, Error) for reply in cuts)
        accepted = 0
        for _ in range(400):
            damaged = bytearray(body)
            damaged[random.randrange(1, len(body))] ^= 1 << random.randrange(8)
            if client("RESTORE", "s", 0, rdb.seal(damaged), "REPLACE") == "OK":
                accepted += 1
                assert theirs("RESTORE", "s", 0, client("DUMP", "s"), "REPLACE") == "OK"
                assert describe(theirs, "s") == describe(client, "s")
        assert 0 < accepted < 400
