"""What the differential test can't see of sorted sets: size, chance, waiting and the log."""

from collections import Counter
from random import Random

import pytest

from resp import NULL_ARRAY, Error, encode
from tools.compare.hosts import wait_until
from waiters import blocked


def fill(client, key, scores):
    pairs = [arg for member, score in scores.items() for arg in (score, member)]
    client.pipeline(["ZADD", key, *pairs[i:i + 2000]] for i in range(0, len(pairs), 2000))


def numbered(count):
    return {b"m%d" % i: i for i in range(count)}


def test_long_commands_on_a_big_set_yield_and_are_exact(client):
    random = Random(1)
    scores = {b"m%d" % i: random.randrange(5000) for i in range(60000)}
    ordered = sorted(scores, key=lambda member: (scores[member], member))
    fill(client, "big", scores)

    for command, expected in [
        (["ZRANGE", "big", 0, -1], ordered),
        (["ZUNIONSTORE", "union", 2, "big", "big", "WEIGHTS", 2, -1], 60000),
        (["ZRANGESTORE", "copy", "union", 0, -1], 60000),
        (["ZREMRANGEBYRANK", "copy", 10, -11], 59980),
        (["ZDIFF", 2, "big", "copy"], ordered[10:-10]),
        (["ZINTERCARD", 2, "big", "union"], 60000),
    ]:
        yields = client.info("stats")["command_yields"]
        assert client(*command) == expected
        assert client.info("stats")["command_yields"] > yields, command
    assert client("ZRANK", "union", ordered[43210]) == 43210


def test_a_big_set_gives_its_memory_back(client):
    before = client.info("memory")["used_memory"]
    fill(client, "big", numbered(60000))
    held = client.info("memory")["used_memory"] - before
    assert held < 60000 * 80
    assert client("ZREMRANGEBYSCORE", "big", "-inf", "+inf") == 60000
    assert client("EXISTS", "big") == 0
    wait_until(lambda: client.info("memory")["used_memory"] - before < held / 4, "freed memory")


def test_a_scan_finds_every_lasting_member_while_the_set_grows(client):
    lasting = numbered(1000)
    fill(client, "z", lasting)
    cursor, found = 0, set()
    while cursor != b"0":
        cursor, some = client("ZSCAN", "z", cursor, "COUNT", 50)
        found.update(some[::2])
        fill(client, "z", {b"%s-%d" % (cursor, i): i for i in range(30)})
    assert found >= lasting.keys()


@pytest.mark.parametrize("size", [40, 200])
def test_random_members_are_fair(client, size):
    fill(client, "z", numbered(size))
    each = 200
    for count in [-size, 4, size // 2]:
        samples = client.pipeline([["ZRANDMEMBER", "z", count]] * (each * size // abs(count)))
        assert count < 0 or all(len(set(sample)) == count for sample in samples)
        seen = Counter(member for sample in samples for member in sample)
        # Seven standard deviations.
        assert len(seen) == size and all(abs(times - each) < 100 for times in seen.values())


def test_random_members_that_could_not_fit_are_refused(client):
    client("ZADD", "z", 1, "m" * 100000)
    for count in [-10**18, -10**6]:
        assert client("ZRANDMEMBER", "z", count) == \
            Error("ERR value is out of range, the reply would exceed proto-max-bulk-len")


def test_waiters_are_served_oldest_first_and_replay_as_plain_pops(shunt):
    client = shunt.client()
    waiters = [blocked(shunt, client, "BZPOPMAX", "other", "z", 0),
               blocked(shunt, client, "BZMPOP", 0, 2, "z", "other", "MIN", "COUNT", 2),
               blocked(shunt, client, "BZPOPMIN", "z", 0)]
    fill(client, "source", numbered(5))
    assert client("ZUNIONSTORE", "z", 1, "source") == 5
    assert [waiter.read() for waiter in waiters] == [
        [b"z", b"m4", b"4"], [b"z", [[b"m0", b"0"], [b"m1", b"1"]]], [b"z", b"m2", b"2"]]

    assert shunt.stop() == 0
    assert b"BZ" not in shunt.aof_path.read_bytes()
    assert shunt.start().client()("ZRANGE", "z", 0, -1) == [b"m3"]


def test_a_waiter_ignores_another_type_and_times_out(shunt):
    client = shunt.client()
    waiter = blocked(shunt, client, "BZPOPMIN", "z", 0)
    client.pipeline([["RPUSH", "z", "a"], ["DEL", "z"], ["ZADD", "z", 1.5, "b"]])
    assert waiter.read() == [b"z", b"b", b"1.5"]
    assert waiter("BZPOPMIN", "z", 0.01) == NULL_ARRAY


def test_names_among_unequal_scores_are_logged_as_ranks(shunt):
    client = shunt.client()
    fill(client, "z", numbered(1000))
    assert client("ZRANGESTORE", "copy", "z", "-", "[m500", "BYLEX", "LIMIT", 0, 3) == 3
    assert client("ZREMRANGEBYLEX", "z", "-", "[m500") > 0
    left = client("ZRANGE", "z", 0, -1)

    assert shunt.stop() == 0
    log = shunt.aof_path.read_bytes()
    assert b"LEX" not in log and encode("ZRANGESTORE", "copy", "z", 0, 2) in log
    assert shunt.start().client()("ZRANGE", "z", 0, -1) == left
