"""Making leases, stale copies and absences."""

from tools.compare.hosts import wait_until

LONG = 600_000


def lease(client, key="k", ms=LONG):
    state, value, token = client("CACHE.GET", key, "LEASE", ms, "WAIT", LONG)
    assert (state, value) == (b"miss", None) and token
    return token


def make_stale(client, key="k", value=b"old"):
    assert client("CACHE.SET", key, lease(client, key), value, "PX", 1, "STALE", LONG) == "OK"
    wait_until(lambda: not client("EXISTS", key), "the value to expire")


def make_absent(client, key="k"):
    assert client("CACHE.ABSENT", key, lease(client, key), "PX", LONG) == "OK"
