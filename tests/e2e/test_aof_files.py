"""AOFs as a crash, a disk or another server leaves them."""

import random

import pytest

import rdb
from every_type import assert_same, contents
from resp import encode
from servers import FOUR_CORES

GOOD = encode("SET", "a", 1) + b"#TS:1700000000\r\n" + encode("SELECT", 2) + encode("SET", "b", 2)


def write_aof(shunt, data):
    shunt.aof_path.parent.mkdir()
    shunt.aof_path.write_bytes(data)
    shunt.aof_path.with_name("appendonly.aof.manifest").write_text(
        f"file {shunt.aof_path.name} seq 1 type i\n")


@pytest.mark.parametrize("tail", [
    encode("SET", "a", "torn")[:-3],
    encode("SET", "a", "torn")[:-9] + bytes(5000),
    bytes(4096),
    encode("MULTI") + encode("SET", "b", "half"),
], ids=["cut", "cut-then-zeros", "zeros", "open-transaction"])
def test_a_torn_tail_is_set_aside(stopped, tail):
    write_aof(stopped, GOOD + tail)
    client = stopped.start().client()
    assert client.pipeline([("INCR", "a"), ("SELECT", 2), ("GET", "b")]) == [2, "OK", b"2"]
    assert f"unfinished write at offset {len(GOOD)}" in stopped.log
    assert [path.read_bytes() for path in stopped.aof_path.parent.glob("*.torn-*")] == [tail]
    stopped.stop()
    assert stopped.start().client()("GET", "a") == b"2"


def test_a_torn_tail_stops_the_start_if_so_configured(stopped):
    write_aof(stopped, GOOD + b"*3\r\n")
    assert f"unfinished write at offset {len(GOOD)}" in stopped.refuse("--aof-load-truncated", "no")
    assert stopped.aof_path.read_bytes() == GOOD + b"*3\r\n"


def test_only_the_last_file_may_be_torn(stopped):
    write_aof(stopped, GOOD)
    stopped.aof_path.with_name("base.aof").write_bytes(GOOD[:-1])
    with stopped.aof_path.with_name("appendonly.aof.manifest").open("a") as manifest:
        manifest.write("file base.aof seq 1 type b\n")
    assert "base.aof ends in an unfinished write" in stopped.refuse()


HERE = f"at offset {len(GOOD)}"
MANY = b"".join(encode("SET", n, n) for n in range(20_000))


@pytest.mark.parametrize("data, complaint", [
    (GOOD + b"?" + GOOD, f"is damaged {HERE}"),
    (GOOD + bytes(10) + GOOD, f"is damaged {HERE}"),
    (GOOD + encode("SET", "k", "v").replace(b"$1", b"$4000000000") + GOOD, f"is damaged {HERE}"),
    (GOOD + b"*2000000000\r\n$3\r\nSET\r\n" + GOOD, "is damaged at offset"),
    (GOOD + encode("NO.SUCH", "key") + GOOD + b"*3", f"{HERE}: NO.SUCH key: ERR unknown command"),
    (GOOD + encode("SELECT", 16), f"{HERE}: SELECT 16: ERR DB index"),
    (encode("MULTI") + encode("SET", "k", "v", "NEW") + encode("EXEC"),
     "SET k v NEW (in a transaction): ERR syntax error"),
    (MANY + encode("SET", "k", "v", "NEW") + MANY, f"at offset {len(MANY)}: SET k v NEW: ERR"),
    (rdb.file(rdb.key(b"a", b"b"))[:-3], "ends too soon"),
], ids=["junk", "hole", "huge-length", "huge-count", "unknown-command", "database",
        "in-transaction", "on-another-core", "torn-preamble"])
def test_what_cannot_be_replayed_stops_the_start(stopped, data, complaint):
    write_aof(stopped, data)
    said = stopped.refuse("--cores", FOUR_CORES)
    assert complaint in said and stopped.aof_path.name in said
    assert stopped.aof_path.read_bytes() == data and list(stopped.channel_dir.iterdir()) == []


def test_a_command_that_fails_on_its_data_is_counted_and_passed_over(stopped):
    write_aof(stopped, GOOD + encode("LPUSH", "b", "x") + encode("MULTI")
              + encode("RENAME", "missing", "c") + encode("INCR", "b") + encode("EXEC"))
    client = stopped.start().client()
    assert client.pipeline([("SELECT", 2), ("GET", "b")]) == ["OK", b"3"]
    assert client.info("stats")["unexpected_error_replies"] == 2
    assert "LPUSH b x: WRONGTYPE" in stopped.log


def test_what_fails_for_lack_of_a_scripts_unlogged_write_is_passed_over(stopped):
    client = stopped.start().client()
    client.pipeline([("PFADD", "hll", 1), ("APPEND", "hll", "damage"),
                     ("XADD", "stream", f"{2**64 - 1}-{2**64 - 1}", "f", "v"),
                     ("CF.RESERVE", "filter", 4), ("CF.INSERT", "filter", "ITEMS", *range(500))])
    client("EVAL", "redis.set_repl(redis.REPL_NONE) redis.call('del', unpack(KEYS))",
           3, "hll", "stream", "filter")
    assert client.pipeline([("PFADD", "hll", 2), ("XADD", "stream", "1-1", "f", "v"),
                            ("CF.ADD", "filter", "item")]) == [1, b"1-1", 1]
    stopped.stop()
    assert stopped.start().client().info("stats")["unexpected_error_replies"] == 4


def test_commands_keep_their_order_while_all_cores_replay(stopped, redis):
    choose = random.Random(5).randrange
    commands = []
    for _ in range(4):
        for n in range(9000):
            commands.append(("APPEND", choose(50), n) if n % 500 else ("SELECT", choose(3)))
        commands += [("BITOP", "XOR", choose(50), *range(50)), ("SWAPDB", 0, 1), ("MULTI",),
                     ("SELECT", 2), ("APPEND", 1, "t"), ("COPY", 1, 2, "REPLACE"), ("EXEC",)]
    write_aof(stopped, b"".join(encode(*command) for command in commands))
    oracle = redis.start().client()
    oracle.pipeline(commands)
    client = stopped.start("--cores", FOUR_CORES).client()
    stats = client.info("stats")
    assert stats["commands_steered"] > 3 * stats["commands_borrowed"] / 2
    assert_same(contents(client), contents(oracle))
