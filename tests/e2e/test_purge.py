"""CACHE.PURGE."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from filling import fill
from leases import LONG, lease, make_absent, make_stale
from resp import Error, encode
from servers import FOUR_CORES, ONE_CORE
from tools.compare.hosts import wait_until


@pytest.mark.parametrize("fsync", ["always", "everysec"])
def test_it_deletes_what_matches_in_its_database_for_good(stopped, fsync):
    client = stopped.start("--cores", FOUR_CORES, "--appendfsync", fsync).client()
    fill(client, 3000, "user")
    fill(client, 100, "order")
    client.pipeline([("SADD", "user:set", *range(1000)), ("SELECT", 1), ("SET", "user:1", "v"),
                     ("SELECT", 0)])
    assert client.pipeline([("CACHE.PURGE", "user:*"), ("DBSIZE",), ("CACHE.PURGE", "user:*")]) == [
        3001, 100, 0]
    stopped.stop()
    assert stopped.start().client().pipeline([("DBSIZE",), ("SELECT", 1), ("DBSIZE",)]) == [
        100, "OK", 1]


def test_it_voids_what_is_soft_and_counts_only_keys(client):
    purged, spared = lease(client, "a:leased"), lease(client, "b:leased")
    make_stale(client, "a:stale")
    make_absent(client, "a:absent")
    client("CACHE.SET", "a:fresh", lease(client, "a:fresh"), "v", "PX", LONG, "STALE", LONG)
    assert client("CACHE.PURGE", "a:*") == 1
    assert client("CACHE.SET", "a:leased", purged, "old") is None
    assert client("CACHE.SET", "b:leased", spared, "v") == "OK"
    for key in "a:stale", "a:absent", "a:fresh":
        lease(client, key)


def test_it_lets_go_of_even_one_partition_between_slices(stopped):
    client = stopped.start("--cores", ONE_CORE).client()
    fill(client, 20_000, "{tag}")
    watcher = stopped.client()
    # The first stream to go wakes this client, so its next command runs before the purge ends.
    client.pipeline(("XGROUP", "CREATE", f"{{tag}}s{i}", "g", 0, "MKSTREAM") for i in range(50))
    streams = [f"{{tag}}s{i}" for i in range(50)]
    watcher.socket.sendall(
        encode("XREADGROUP", "GROUP", "g", "c", "BLOCK", 0, "STREAMS", *streams, *">" * 50)
        + encode("DBSIZE"))
    wait_until(lambda: client.info("clients")["blocked_clients"] == 1, "the block")
    assert client("CACHE.PURGE", "*") == 20_050
    assert isinstance(watcher.read(), Error) and 0 < watcher.read() < 20_050


def test_no_value_stored_under_an_older_lease_outlives_it(shunt, client):
    keys = [f"{{{i % 2}}}{i}" for i in range(6000)]
    tokens = [reply[2] for reply in
              client.pipeline(("CACHE.GET", key, "LEASE", LONG) for key in keys)]
    commands = [("CACHE.SET", key, token, "old", "PX", ms, "STALE", LONG)
                for key, token, ms in zip(keys, tokens, [1, 1, LONG] * 2000)]
    with ThreadPoolExecutor(1) as pool:
        stores = pool.submit(shunt.client().pipeline, commands)
        client("CACHE.PURGE", "*")
        stores.result()
    assert {reply[0] for reply in client.pipeline(("CACHE.GET", key) for key in keys)} == {b"miss"}


def test_it_is_whole_in_a_transaction_or_a_script(client):
    fill(client, 5000, "a")
    fill(client, 5000, "b")
    assert client.pipeline([("MULTI",), ("CACHE.PURGE", "a*"), ("DBSIZE",), ("EXEC",)])[-1] == [
        5000, 5000]
    assert client("EVAL", "return {redis.call('cache.purge', 'b*'), redis.call('dbsize')}", 0) == [
        5000, 0]


def test_it_is_announced_and_keeps_to_what_its_user_may_delete(shunt, client):
    client("ACL", "SETUSER", "app", "on", "nopass", "+cache.purge", "~own*", "%R~shared*",
           "(+get ~*)")
    client.pipeline([("MSET", "own", 1, "shared", 1, "secret", 1),
                     ("CONFIG", "SET", "notify-keyspace-events", "Eg")])
    token = lease(client, "secret:leased")
    app, listener = shunt.client(), shunt.client()
    listener("SUBSCRIBE", "__keyevent@0__:del")
    assert app.pipeline([("AUTH", "app", ""), ("CACHE.PURGE", "*")]) == ["OK", 1]
    assert listener.read()[2] == b"own" and sorted(client("KEYS", "*")) == [b"secret", b"shared"]
    assert client("CACHE.SET", "secret:leased", token, "v") == "OK"
