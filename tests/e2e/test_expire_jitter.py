"""expire-jitter, and CACHE.SET's JITTER."""

from leases import LONG, lease

MS = 1_000_000
RELATIVE = [("SET", "k", "v", "PX", MS), ("SET", "k", "v", "EX", MS // 1000),
            ("SETEX", "k", MS // 1000, "v"), ("PSETEX", "k", MS, "v"), ("PEXPIRE", "k", MS),
            ("EXPIRE", "k", MS // 1000), ("GETEX", "k", "PX", MS)]


def lives(client, command, key="k"):
    """What a command leaves, 200 times over. A transaction reads the clock once."""
    replies = client.pipeline([("MULTI",), *[command, ("PTTL", key)] * 200, ("EXEC",)])[-1]
    return replies[1::2]


def assert_spread(times, percent):
    most = MS * (100 + percent) // 100
    assert MS <= min(times) < MS + (most - MS) / 4 < most - (most - MS) / 4 < max(times) <= most


def test_relative_deadlines_are_lengthened_and_absolute_ones_are_not(client):
    assert client("CONFIG", "GET", "expire-jitter") == [b"expire-jitter", b"0"]
    for command in RELATIVE:
        assert set(lives(client, command)) == {MS}
    assert client("CONFIG", "SET", "expire-jitter", 20) == "OK"
    payload, at = client("DUMP", "k"), 4_000_000_000
    for command in *RELATIVE, ("RESTORE", "k", MS, payload, "REPLACE"):
        assert_spread(lives(client, command), 20)
    for command in [("SET", "k", "v", "EXAT", at), ("PEXPIREAT", "k", at * 1000),
                    ("GETEX", "k", "EXAT", at), ("SET", "k", "w", "KEEPTTL"),
                    ("RESTORE", "k", at * 1000, payload, "REPLACE", "ABSTTL")]:
        assert client.pipeline([command, ("PEXPIRETIME", "k")])[1] == at * 1000
    assert client("SET", "k", "v", "PX", 2**63 - 2**42) == "OK" and client("PTTL", "k") > 2**62
    assert client.pipeline([("EXPIRE", "k", 0), ("EXISTS", "k")]) == [1, 0]


def test_a_field_has_its_key_s_jitter(client):
    client.pipeline([("CONFIG", "SET", "expire-jitter", "20 h"), ("HSET", "h", "f", "v")])
    pair = [("HPEXPIRE", "h", MS, "FIELDS", 1, "f"), ("HPTTL", "h", "FIELDS", 1, "f")]
    replies = client.pipeline([("MULTI",), *pair * 200, ("EXEC",)])[-1]
    assert_spread([life for life, in replies[1::2]], 20)


def test_a_prefix_limits_it_and_a_replay_repeats_it(stopped):
    client = stopped.start("--expire-jitter", "50", "page:").client()
    assert client("CONFIG", "GET", "expire-jitter") == [b"expire-jitter", b"50 page:"]
    assert_spread(lives(client, ("SET", "page:1", "v", "PX", MS), "page:1"), 50)
    for key in "lock", "page", "Page:1":
        assert set(lives(client, ("SET", key, "v", "PX", MS), key)) == {MS}
    deadline = client("PEXPIRETIME", "page:1")
    stopped.stop()
    assert stopped.start().client()("PEXPIRETIME", "page:1") == deadline


def test_cache_set_takes_its_own_jitter_or_else_the_directive(client):
    def stored(*options):
        client("DEL", "k")
        store = "CACHE.SET", "k", lease(client), "v", "PX", MS, *options
        return client.pipeline([("MULTI",), store, ("PTTL", "k"), ("EXEC",)])[-1][1]

    client("CONFIG", "SET", "expire-jitter", 10)
    assert_spread([stored() for _ in range(100)], 10)
    assert_spread([stored("JITTER", 100) for _ in range(100)], 100)
    assert stored("JITTER", 0, "STALE", LONG) == MS


def test_a_bad_value_is_refused(client):
    client("CONFIG", "SET", "expire-jitter", "5 a:")
    for value in "", "-1", "101", "1.5", "10%", "ten", "10 a b", "10 " + "p" * 256:
        assert "must be" in client("CONFIG", "SET", "expire-jitter", value).text
    assert client("CONFIG", "GET", "expire-jitter")[1] == b"5 a:"
