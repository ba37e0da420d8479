"""A server with a small maxmemory: filling it, and seeing what is left."""

from servers import FOUR_CORES

MB = 1 << 20
VALUE = b"v" * 1000


def start(stopped, policy, maxmemory=2 * MB, cores=FOUR_CORES, directives=()):
    return stopped.start("--cores", cores, "--maxmemory", maxmemory, "--maxmemory-policy", policy,
                         *directives).client()


def names(prefix, count):
    return [f"{prefix}:{number}" for number in range(count)]


def fill(client, keys, *options, value=VALUE):
    for first in range(0, len(keys), 1000):
        replies = client.pipeline(("SET", key, value, *options) for key in keys[first:first + 1000])
        assert set(replies) == {"OK"}


def read(client, keys, times=1):
    for _ in range(times):
        client.pipeline(("STRLEN", key) for key in keys)


def present(client, keys):
    return client("EXISTS", *keys) / len(keys)


def used(client):
    return client.info("memory")["used_memory"]


def evicted(client):
    return client.info("stats")["evicted_keys"]


def stop_evicting(client):
    assert client("CONFIG", "SET", "maxmemory", 0) == "OK"
    # It waits for any eviction that has its latch already.
    return client("DBSIZE")
