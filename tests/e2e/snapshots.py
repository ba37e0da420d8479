"""Taking snapshots at a test's pace, and having real Redis say what is in them."""

import contextlib
import shutil
import subprocess

from tools.compare.hosts import wait_until

STARTED = "Background saving started"


def persistence(client, field):
    return client.info("persistence")[field]


def wait_for_save(client, status="ok"):
    wait_until(lambda: not persistence(client, "rdb_bgsave_in_progress"), "the save", 120)
    assert persistence(client, "rdb_last_bgsave_status") == status


def hold_walk(client):
    """From now on each core's walk stops after one key."""
    assert client("CONFIG", "SET", "rdb-key-save-delay", 500_000_000) == "OK"


def release_walk(client):
    assert client("CONFIG", "SET", "rdb-key-save-delay", 0) == "OK"


@contextlib.contextmanager
def during_walk(client):
    """The body runs after a cut, with next to nothing walked. The dump is complete after it."""
    hold_walk(client)
    assert client("BGSAVE") == STARTED
    yield
    assert persistence(client, "rdb_bgsave_in_progress")
    release_walk(client)
    wait_for_save(client)


def load_in(redis, shunt, *directives):
    """A client of real Redis, which has loaded Shunt's dump, or refused it for a repeated key."""
    redis.close()
    shutil.copy(shunt.dir / "dump.rdb", redis.dir)
    subprocess.run(["redis-check-rdb", redis.dir / "dump.rdb"], check=True, capture_output=True)
    return redis.start(*directives).client()


READERS = {
    "string": (("GET",), lambda value: value),
    "list": (("LRANGE", 0, -1), list),
    "set": (("SMEMBERS",), sorted),
    "zset": (("ZRANGE", 0, -1, "WITHSCORES"), list),
    "hash": (("HGETALL",), lambda items: dict(zip(items[::2], items[1::2]))),
    "stream": (("XRANGE", "-", "+"), list),
}


def contents(client):
    """Each key of each database, with its value and its deadline. It ends in database 0."""
    found = {}
    for database in reversed(range(16)):
        client("SELECT", database)
        keys = client("KEYS", "*")
        readers = [READERS[kind] for kind in client.pipeline(("TYPE", key) for key in keys)]
        values = client.pipeline((name, key, *rest)
                                 for key, ((name, *rest), _) in zip(keys, readers))
        deadlines = client.pipeline(("PEXPIRETIME", key) for key in keys)
        for key, (_, tidy), value, deadline in zip(keys, readers, values, deadlines):
            found[database, key] = tidy(value), deadline
    return found


def assert_holds(client, expected):
    """Names the keys that differ, since their values may be huge."""
    actual = contents(client)
    assert [(database, key[:40]) for database, key in actual.keys() | expected.keys()
            if actual.get((database, key)) != expected.get((database, key))] == []
