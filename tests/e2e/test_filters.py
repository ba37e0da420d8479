"""Bloom and Cuckoo filters. The expected replies are those that RedisBloom's source gives."""

import struct
import subprocess
from random import Random

import pytest
import redis as redis_py

import rdb
from filling import fill
from resp import NULL_ARRAY, Error, Typed
from snapshots import during_walk
from tools.compare.hosts import wait_until

WRONG_TYPE = Error("WRONGTYPE Operation against a key holding the wrong kind of value")
NO_ROOM = Error("ERR Insufficient memory to create filter")
TRUE, FALSE = Typed("#", b"t"), Typed("#", b"f")


def arity(name):
    return Error(f"ERR wrong number of arguments for '{name}' command")


def check(client, expected):
    assert [(command, client(*command.split())) for command, _ in expected] == expected


def chunks_of(client, family, key):
    chunks = [client(f"{family}.SCANDUMP", key, 0)]
    while chunks[-1][0] != 0:
        chunks.append(client(f"{family}.SCANDUMP", key, chunks[-1][0]))
    return chunks[:-1]


def figures(client, family, key):
    reply = client(f"{family}.INFO", key)
    return dict(zip(reply[::2], reply[1::2]))


@pytest.mark.parametrize("protocol", [2, 3])
def test_replies(client, protocol):
    client("HELLO", protocol)
    yes, no = (TRUE, FALSE) if protocol == 3 else (1, 0)

    def one(name, value):
        return Typed("%", [name, value]) if protocol == 3 else [value]

    check(client, [
        ("BF.EXISTS b x", no), ("BF.MEXISTS b x y", [no, no]), ("BF.CARD b", 0),
        ("BF.ADD b x", yes), ("BF.ADD b x", no), ("BF.MADD b x y", [no, yes]),
        ("BF.MEXISTS b y z", [yes, no]), ("BF.CARD b", 2), ("TYPE b", "MBbloom--"),
        ("BF.INFO b capacity", one("Capacity", 100)),
        ("BF.INFO b EXPANSION", one("Expansion rate", 2)),
        ("BF.INSERT full CAPACITY 2 ERROR 1e-9 NONSCALING ITEMS a b a c d",
         [yes, yes, no, Error("ERR non scaling filter is full")]),
        ("BF.ADD full c", Error("ERR non scaling filter is full")),
        ("BF.INFO full expansion", one("Expansion rate", None)),
        ("BF.RESERVE grown 1e-9 1 EXPANSION 3", "OK"), ("BF.MADD grown a b c d e", [yes] * 5),
        ("BF.INFO grown capacity", one("Capacity", 13)),
        ("BF.INFO grown filters", one("Number of filters", 3)),
        ("BF.DEBUG b", [b"size:2", b"bytes:128 bits:1024 hashes:7 hashwidth:64 capacity:100 size:2 "
                        b"ratio:0.0075"]),
        ("BF.SCANDUMP b 2", [0, b""]),

        ("CF.EXISTS c x", no), ("CF.COUNT c x", 0), ("CF.ADD c x", yes), ("CF.ADD c x", yes),
        ("CF.ADDNX c x", no), ("CF.ADDNX c y", yes), ("CF.COUNT c x", 2), ("CF.DEL c x", yes),
        ("CF.DEL c z", no), ("CF.MEXISTS c x z", [yes, no]), ("TYPE c", "MBbloomCF"),
        ("CF.INSERTNX c NOCREATE ITEMS x z", [0, 1]),
        ("CF.DEBUG c", b"bktsize:2 buckets:512 items:3 deletes:1 filters:1 max_iterations:20 "
                       b"expansion:1"),
        ("CF.RESERVE tight 2 BUCKETSIZE 1 EXPANSION 0", "OK"), ("CF.SCANDUMP tight 0", [0, None]),
        ("CF.INSERT tight ITEMS a a a", [yes, yes, no if protocol == 3 else -1]),
        ("CF.INSERTNX tight ITEMS a b", [0, -1]), ("CF.ADD tight b", Error("Filter is full")),
        ("CF.INSERT deep CAPACITY 4 ITEMS" + " a" * 128, [yes] * 128),
        ("CF.ADD deep b", Error("Maximum expansions reached")),
        *[("CF.DEL deep a", yes)] * 125, ("CF.COMPACT deep", "OK"),
        ("CF.DEBUG deep", b"bktsize:2 buckets:2 items:3 deletes:0 filters:1 max_iterations:20 "
                          b"expansion:1"),
    ])


def test_bad_arguments_and_wrong_types_get_errors_and_change_nothing(client):
    client.pipeline([["SET", "s", "v"], ["BF.ADD", "b", "x"], ["CF.ADD", "c", "x"]])
    before = chunks_of(client, "BF", "b"), chunks_of(client, "CF", "c")
    rate = "ERR error rate must be in the range (0.000000, 1.000000)"
    capacity = "ERR capacity must be in the range [1, 1073741824]"
    buckets = "Capacity must be in the range [2 * BUCKETSIZE, 1073741824]"
    check(client, [(command, Error(text)) for command, text in {
        "BF.RESERVE n x 1": "ERR bad error rate", "BF.RESERVE n nan 1": "ERR bad error rate",
        "BF.RESERVE n 0 1": rate, "BF.RESERVE n 1 1": rate, "BF.RESERVE n -inf 1": rate,
        "BF.RESERVE n .1 x": "ERR bad capacity", "BF.RESERVE n .1 0": capacity,
        "BF.RESERVE n .1 9223372036854775807": capacity,
        "BF.RESERVE n .1 1 EXPANSION": "ERR no expansion",
        "BF.RESERVE n .1 1 EXPANSION x": "ERR bad expansion",
        "BF.RESERVE n .1 1 EXPANSION -1": "ERR expansion must be in the range [0, 32768]",
        "BF.RESERVE n .1 1 EXPANSION 2 NONSCALING": "Nonscaling filters cannot expand",
        "BF.RESERVE n .1 1 FAST": "Unknown argument received",
        "BF.RESERVE b .1 1": "ERR item exists", "BF.INSERT n NOCREATE ITEMS a": "ERR not found",
        "BF.INSERT n ERROR 2 ITEMS a": "Bad error rate",
        "BF.INSERT n CAPACITY 0 ITEMS a": "Bad capacity",
        "BF.INSERT n EXPANSION 40000 ITEMS a": "Bad expansion",
        "BF.INFO n": "ERR not found", "BF.INFO b x": "Invalid information value",
        "BF.SCANDUMP b x": "Second argument must be numeric", "BF.LOADCHUNK n 2 x": "ERR not found",
        "CF.RESERVE n x": "Bad capacity", "CF.RESERVE n 3": buckets,
        "CF.RESERVE n 1073741825": buckets, "CF.RESERVE c 100": "ERR item exists",
        "CF.RESERVE n 9 BUCKETSIZE 256": "BUCKETSIZE: value must be in the range [1, 255]",
        "CF.RESERVE n 9 MAXITERATIONS x": "Couldn't parse MAXITERATIONS",
        "CF.INSERT n CAPACITY 3 ITEMS a":
            "Capacity must be in the range [cf-bucket-size * 2, 1073741824]",
        "CF.INSERT n NOCREATE ITEMS a": "ERR not found", "CF.DEL n a": "Not found",
        "CF.COMPACT n": "Cuckoo filter was not found", "CF.SCANDUMP c -1": "Invalid position",
        "CF.LOADCHUNK n 0 x": "Invalid position",
    }.items()])
    check(client, [(command, arity(command.split()[0].lower())) for command in [
        "BF.INSERT n NOCREATE ITEMS", "BF.INSERT n NOCREATE ERROR", "BF.INFO b size size",
        "CF.RESERVE n 9 EXPANSION", "CF.INSERT n NOCREATE CAPACITY", "CF.INSERT n CAPACITY 9"]])
    shared = ["ADD {} a", "EXISTS {} a", "MEXISTS {} a", "INSERT {} ITEMS a", "INFO {}", "DEBUG {}",
              "SCANDUMP {} 0", "LOADCHUNK {} 1 x"]
    for family, keys, own in [
            ("BF", "sc", ["RESERVE {} .1 9", "MADD {} a", "CARD {}"]),
            ("CF", "sb", ["RESERVE {} 9", "ADDNX {} a", "COUNT {} a", "DEL {} a", "COMPACT {}"])]:
        check(client, [(f"{family}.{command.format(key)}", WRONG_TYPE)
                       for command in shared + own for key in keys])
    check(client, [(command, WRONG_TYPE) for command in ["GET b", "SORT c", "HLEN b"]])
    assert client("DBSIZE") == 3 and client("GET", "s") == b"v"
    assert (chunks_of(client, "BF", "b"), chunks_of(client, "CF", "c")) == before


def test_a_filter_that_would_not_fit_is_refused_and_the_log_agrees(shunt):
    client = shunt.client()
    client("CONFIG", "SET", "maxmemory", "16mb")
    check(client, [("BF.RESERVE n 1e-300 1073741824", NO_ROOM), ("CF.RESERVE n 33554432", NO_ROOM),
                   ("BF.INSERT n CAPACITY 1000000000 ITEMS a", NO_ROOM), ("DBSIZE", 0)])
    client("BF.RESERVE", "b", "1e-9", 1000, "EXPANSION", 32768)
    client("CF.RESERVE", "c", 1024, "EXPANSION", 32768)
    assert client("BF.MADD", "b", *range(1001))[-2:] == [
        1, Error("ERR problem inserting into filter")]
    assert set(client("CF.INSERT", "c", "ITEMS", *range(1100))) == {1, -1}
    saved = [chunks_of(client, "BF", "b"), chunks_of(client, "CF", "c")]
    assert client.info("memory")["used_memory"] < 8 << 20
    assert shunt.stop() == 0
    client = shunt.start().client()
    assert [chunks_of(client, "BF", "b"), chunks_of(client, "CF", "c")] == saved


def test_filters_are_the_same_after_a_replay_a_copy_a_dump_and_a_load_in_chunks(shunt):
    client, random = shunt.client(), Random(1)
    client("BF.RESERVE", "BF:large", 0.001, 1500000)
    client("CF.RESERVE", "CF:large", 3000000, "BUCKETSIZE", 3)
    client("BF.INSERT", "BF:odd", "ERROR", 1 / 3000, "CAPACITY", 7, "EXPANSION", 3, "ITEMS", "")
    client("CF.INSERT", "CF:odd", "CAPACITY", 100, "ITEMS", "")
    keys = [f"{family}:{size}" for family in ("BF", "CF") for size in ("large", "odd", "usual")]
    items = [random.randbytes(9) for _ in range(1200)]
    for key in keys:
        client(f"{key[:2]}.INSERT", key, "ITEMS", *items)
        if key[:2] == "CF":
            assert set(client.pipeline(["CF.DEL", key, item] for item in items[600:])) == {1}
    saved = {key: chunks_of(client, key[:2], key) for key in keys}
    assert len(saved["BF:large"]) > 3

    for key in keys:
        assert client("COPY", key, f"{key}:copied") == 1
        assert client("RESTORE", f"{key}:restored", 0, client("DUMP", key)) == "OK"
        for chunk in saved[key]:
            assert client(f"{key[:2]}.LOADCHUNK", f"{key}:loaded", *chunk) == "OK"
    assert shunt.stop() == 0
    client = shunt.start().client()
    for key in keys:
        for name in (key, f"{key}:copied", f"{key}:restored", f"{key}:loaded"):
            assert chunks_of(client, key[:2], name) == saved[key], name
            assert set(client(f"{key[:2]}.MEXISTS", name, *items[:600])) == {1}
        assert 0 < client("MEMORY", "USAGE", key) - figures(client, key[:2], key)["Size"] < 100


def test_a_snapshot_holds_filters_as_they_were_at_its_cut(stopped):
    client = stopped.start("--appendonly", "no", "--save", "").client()
    fill(client, 2000)
    client("BF.RESERVE", "BF:large", 0.01, 3000000)
    client("CF.RESERVE", "CF:large", 1 << 22)
    keys = ["BF:large", "CF:large", "BF:small", "CF:small"]
    client.pipeline([f"{key[:2]}.INSERT", key, "ITEMS", *range(500)] for key in keys)
    saved = [chunks_of(client, key[:2], key) for key in keys]
    with during_walk(client):
        client.pipeline([f"{key[:2]}.INSERT", key, "ITEMS", *range(500, 3000)] for key in keys)
        client("DEL", *keys[:2])
    assert stopped.stop() == 0
    client = stopped.start().client()
    assert [chunks_of(client, key[:2], key) for key in keys] == saved
    subprocess.run(["redis-check-rdb", stopped.dir / "dump.rdb"], check=True, capture_output=True)


def test_a_replica_has_the_same_bytes_from_a_sync_and_from_the_stream(fleet):
    primary = fleet.shunt()
    client = primary.client()

    def write(keys, items):
        client.pipeline([f"{key[:2]}.INSERT", key, "ITEMS", *items] for key in keys)
        client.pipeline(["CF.DEL", "CF:synced", item] for item in items[::2])

    keys = ["BF:synced", "CF:synced", "BF:streamed", "CF:streamed"]
    write(keys[:2], range(2000))
    replica = fleet.shunt().follow(primary)
    write(keys, range(2000, 5000))
    client("SET", "end", 1)
    reader = replica.client()
    wait_until(lambda: reader("EXISTS", "end") == 1, "the replica to catch up")
    for key in keys:
        assert chunks_of(reader, key[:2], key) == chunks_of(client, key[:2], key)
        assert reader(f"{key[:2]}.EXISTS", key, 4999) == 1


@pytest.mark.parametrize("family, bad_header, bad_chunk", [
    ("BF", "ERR received bad data", "ERR received bad data"),
    ("CF", "Invalid header", "Couldn't load chunk!")])
def test_damaged_chunks_and_dumps_are_refused_and_change_nothing(client, family, bad_header,
                                                                 bad_chunk):
    def damaged(data):
        flips = (data[:i] + bytes([data[i] ^ 1 << i % 8]) + data[i + 1:] for i in range(len(data)))
        return [b"", data[:-1], data + b"\0", *flips]

    client(f"{family}.INSERT", "f", "CAPACITY", 64, "ITEMS", "a", "b")
    client(f"{family}.INSERT", "other", "CAPACITY", 65 if family == "BF" else 32, "ITEMS", "z")
    (_, header), (_, body) = chunks = chunks_of(client, family, "f")
    load = f"{family}.LOADCHUNK"
    assert set(client.pipeline([load, "n", 1, data] for data in damaged(header))) == {
        Error(bad_header)}
    assert isinstance(client("CF.LOADCHUNK" if family == "BF" else "BF.LOADCHUNK", "n", 1, header),
                      Error)
    assert set(client.pipeline([
        *([load, "f", 2, data] for data in damaged(body)), [load, "other", 2, body],
        *([load, "f", place, body] for place in (3, -1, (1 << 63) - 1, -(1 << 63)))])) == {
        Error(bad_chunk)}
    assert client(load, "f", 1, header) == Error("ERR item exists")

    # A header that claims a gigabyte or more, with nothing behind it.
    start = rdb.unseal(client("DUMP", "f"))[:10]
    huge = header[:8] + struct.pack("<Q", 1 << 30) + header[16:-8]
    assert client("RESTORE", "n", 0, rdb.seal(start + b"\5" + rdb.string(huge) + b"\0")) == Error(
        "ERR Bad data format")
    assert client("DBSIZE") == 2 and chunks_of(client, family, "f") == chunks


def test_long_work_on_a_large_filter_yields(client):
    for command in ["CF.RESERVE c 8388608", "COPY c d", "DUMP c",
                    "BF.MADD b " + " ".join(map(str, range(20000)))]:
        before = client.info("stats")["command_yields"]
        assert not isinstance(client(*command.split()), Error)
        assert client.info("stats")["command_yields"] - before >= 30, command[:20]


def test_filters_obey_acls_watch_transactions_and_scripts(shunt, client):
    client("ACL", "SETUSER", "u", "on", "nopass", "+@bloom", "%R~read", "~write")
    user = shunt.client()
    user("AUTH", "u", "")
    assert user("BF.ADD", "write", "a") == 1 and user("BF.EXISTS", "read", "a") == 0
    for command in ["BF.ADD read a", "BF.EXISTS other a", "CF.ADD write a"]:
        assert user(*command.split()).text.startswith("NOPERM")

    for item, outcome in [("a", []), ("b", NULL_ARRAY)]:
        client("WATCH", "write")
        user("BF.ADD", "write", item)
        assert client.pipeline([["MULTI"], ["EXEC"]])[1] == outcome
    assert client.pipeline([["MULTI"], ["CF.ADD", "c", "a"], ["CF.DEL", "c", "a"],
                            ["EXEC"]])[-1] == [1, 1]
    assert client("EVAL", "return redis.call('BF.INSERT', KEYS[1], 'CAPACITY', 1, 'ERROR', '1e-9', "
                  "'NONSCALING', 'ITEMS', 'a', 'b')", 1, "s") == [
        1, Error("ERR non scaling filter is full")]


def test_redis_pys_helpers_work(shunt):
    with redis_py.Redis(shunt.host, shunt.port) as library:
        bloom, cuckoo = library.bf(), library.cf()
        assert bloom.create("b", 0.001, 1000, expansion=4)
        assert bloom.create("fixed", 0.001, 1000, noScale=True)
        assert bloom.add("b", "x") == 1 and bloom.madd("b", "x", "y") == [0, 1]
        assert bloom.insert("i", ["x"], capacity=9, error=0.1, expansion=1) == [1]
        assert bloom.mexists("b", "y", "z") == [1, 0]
        info = bloom.info("b")
        assert (info.capacity, info.filterNum, info.insertedNum, info.expansionRate) == (
            1000, 1, 2, 4)
        assert bloom.info("fixed").expansionRate is None

        assert cuckoo.create("c", 1000, expansion=3, bucket_size=4, max_iterations=50)
        assert cuckoo.add("c", "x") == 1 and cuckoo.addnx("c", "x") == 0
        assert cuckoo.insert("c", ["x", "y"], nocreate=True) == [1, 1]
        assert cuckoo.insertnx("j", ["x", "x"], capacity=64) == [1, 0]
        assert cuckoo.delete("c", "x") == 1 and cuckoo.count("c", "x") == 1
        info = cuckoo.info("c")
        assert (info.bucketNum, info.insertedNum, info.deletedNum, info.bucketSize,
                info.expansionRate, info.maxIteration) == (256, 2, 1, 4, 4, 50)

        # Its BF.SCANDUMP refuses to run where hiredis is installed.
        assert cuckoo.scandump("c", 0) == chunks_of(shunt.client(), "CF", "c")[0]
        for helper, family, key in [(bloom, "BF", "b"), (cuckoo, "CF", "c")]:
            for chunk in chunks_of(shunt.client(), family, key):
                helper.loadchunk(f"{key}2", *chunk)
            assert helper.exists(f"{key}2", "y") == 1
