"""CACHE.GET and its kin: one caller loads, and no old value is ever stored or served."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from leases import LONG, lease, make_absent, make_stale
from resp import Error
from servers import FOUR_CORES
from tools.compare.hosts import wait_until
from waiters import blocked

BUSY, ABSENT = [b"busy", None, None], [b"absent", None, None]


def hit(value):
    return [b"hit", value, None]


def waiter(shunt, watcher, key="k"):
    return blocked(shunt, watcher, "CACHE.GET", key, "LEASE", LONG, "WAIT", LONG)


def used_memory(client):
    return client.info("memory")["used_memory"]


@pytest.mark.parametrize("protocol", [2, 3])
def test_one_caller_loads_and_the_others_get_its_value(any_shunt, protocol):
    client = any_shunt.client()
    client("HELLO", protocol)
    token = lease(client)
    assert client("CACHE.GET", "k", "WAIT", 0) == client("cache.get", "k", "wait", 5) == BUSY
    waiters = [waiter(any_shunt, client) for _ in range(8)]
    value = b"v" * 100_000
    assert client("CACHE.SET", "k", token, value, "PX", LONG) == "OK"
    assert [other.read() for other in waiters] == [hit(value)] * 8
    assert client("CACHE.GET", "k") == hit(value) and client("GET", "k") == value
    assert 0 < client("PTTL", "k") <= LONG
    assert client("CACHE.SET", "k", token, "twice") is None
    stats = client.info("stats")
    assert [stats[f"cache_{name}"] for name in ("leases_granted", "lease_waits", "void_tokens")
            ] == [1, 10, 1]


def test_a_lease_goes_to_the_oldest_waiter_however_it_ends(shunt, client):
    token = lease(client)
    for ending in [("CACHE.RELEASE", "k", None), ("CACHE.RENEW", "k", None, 1), ("DEL", "k"),
                   ("FLUSHDB",), ("SWAPDB", 0, 1), ("CACHE.PURGE", "k*")]:
        first, second = waiter(shunt, client), waiter(shunt, client)
        client(*(token if word is None else word for word in ending))
        state, _, next_token = first.read()
        assert state == b"miss" and next_token != token
        assert client("CACHE.SET", "k", token, "old") is None
        assert client("CLIENT", "UNBLOCK", second.id) == 1 and second.read() == BUSY
        token = next_token


def test_holders_that_die_are_replaced_one_after_another(shunt, client):
    token = lease(client)
    doomed = [blocked(shunt, client, "CACHE.GET", "k", "LEASE", 20, "WAIT", LONG) for _ in range(4)]
    last = waiter(shunt, client)
    client("CACHE.RELEASE", "k", token)
    for holder in doomed:
        assert holder.read()[0] == b"miss"
        holder.close()
    assert client("CACHE.SET", "k", last.read()[2], "v") == "OK"


def test_a_newcomer_does_not_take_a_lapsed_lease_from_a_waiter(shunt, client):
    token = lease(client)
    first = waiter(shunt, client)
    _, *replies = client.pipeline([("CACHE.RENEW", "k", token, 2),
                                   *[("CACHE.GET", "k", "WAIT", 0)] * 20_000])
    assert replies == [BUSY] * 20_000 and first.read()[0] == b"miss"


def test_renewing_keeps_a_lease_and_one_that_ran_out_is_void(client):
    first = lease(client, "short", 1)
    kept = client("EVAL", """
        local token = redis.call('cache.get', KEYS[1], 'LEASE', 1)[3]
        redis.call('cache.renew', KEYS[1], token, ARGV[1])
        return token""", 1, "kept", LONG)
    assert lease(client, "short") != first
    for command in [("CACHE.SET", "v"), ("CACHE.RENEW", LONG), ("CACHE.RELEASE",),
                    ("CACHE.ABSENT", "PX", LONG)]:
        assert client(command[0], "short", first, *command[1:]) is None
    assert client("CACHE.GET", "short", "WAIT", 0) == BUSY
    assert client("CACHE.SET", "kept", kept, "v") == "OK" and client("TTL", "kept") == -1


@pytest.mark.parametrize("value", [b"old", b"x" * 50_000], ids=["small", "large"])
def test_a_stale_copy_is_served_at_once_while_one_caller_refreshes(client, value):
    make_stale(client, value=value)
    state, seen, token = client("CACHE.GET", "k", "LEASE", LONG)
    assert (state, seen) == (b"stale", value) and token
    wait_until(lambda: client("DBSIZE") == 0, "the key's deletion")
    assert client("CACHE.GET", "k") == [b"stale", value, None]
    assert client("CACHE.RELEASE", "k", token) == "OK"
    state, seen, token = client("CACHE.GET", "k", "LEASE", LONG)
    assert (state, seen) == (b"stale", value)
    assert client("CACHE.SET", "k", token, "new", "PX", 1) == "OK"
    wait_until(lambda: not client("EXISTS", "k"), "the value to expire")
    lease(client)


def test_an_absence_wakes_the_waiters_and_replaces_a_stale_copy(shunt, client):
    token = lease(client)
    other = waiter(shunt, client)
    assert client("CACHE.ABSENT", "k", token, "PX", LONG) == "OK"
    assert other.read() == client("CACHE.GET", "k") == ABSENT
    make_stale(client, "s")
    token = client("CACHE.GET", "s", "LEASE", LONG)[2]
    assert client("CACHE.ABSENT", "s", token, "PX", LONG) == "OK"
    assert client("CACHE.GET", "s") == ABSENT


# Each leaves "k" missing. Most change nothing at all.
WRITES = [
    "DEL k", "UNLINK other k", "GETDEL k", "DELEX k", "SET k new XX", "SET k new IFEQ old",
    "EXPIRE k 0", "PEXPIREAT k 1", "PERSIST k", "HDEL k field", "LPOP k", "RPUSHX k a", "SREM k a",
    "RENAME k other", "MOVE k 1", "COPY nothing k REPLACE", "SUNIONSTORE k nothing",
    "SORT nothing STORE k", "SET k new; DEL k", "SET a 1; RENAME a k; RENAME k a",
    "SELECT 1; SET k 1; MOVE k 0; SELECT 0; DEL k", "FLUSHDB", "FLUSHALL ASYNC", "SWAPDB 0 1",
    "SWAPDB 0 1; SWAPDB 0 1", "CACHE.PURGE k", "MULTI; DEL k; EXEC", "MULTI; CACHE.PURGE *; EXEC",
    "EVAL redis.call('del','k') 0", "EVAL redis.call('del',KEYS[1]) 1 k",
]


def run_all(client, commands):
    client.pipeline(command.split() for command in commands.split("; "))


def test_any_write_voids_a_lease_a_stale_copy_and_an_absence(client):
    for write in WRITES:
        print(write)
        token = lease(client)
        run_all(client, write)
        assert client("CACHE.SET", "k", token, "old") is None
        make_stale(client)
        token = client("CACHE.GET", "k", "LEASE", LONG)[2]
        run_all(client, write)
        assert client("CACHE.SET", "k", token, "old") is None
        make_absent(client)
        run_all(client, write)
        assert client("CACHE.RELEASE", "k", lease(client)) == "OK"


@pytest.mark.parametrize("arrival", ["SET k 1; MOVE k 0", "SET a 1; COPY a k DB 0"])
def test_a_key_that_comes_from_another_database_voids_the_lease(shunt, client, arrival):
    token = lease(client)
    other = waiter(shunt, client)
    run_all(shunt.client(), f"SELECT 1; {arrival}")
    assert other.read() == hit(b"1")
    assert client("PEXPIRE", "k", 1) == 1
    wait_until(lambda: not client("EXISTS", "k"), "the value to expire")
    assert client("CACHE.SET", "k", token, "old") is None


def test_a_value_that_was_touched_while_fresh_leaves_no_stale_copy(client):
    for change in ["'set', 'k', 'new', 'keepttl'", "'append', 'k', '!'", "'del', 'k'",
                   "'set', 'k', 'new', 'nx'", "'rename', 'k', 'elsewhere'"]:
        client("EVAL", f"""redis.call('cache.set', 'k', ARGV[1], 'old', 'PX', 1, 'STALE', {LONG})
                           redis.call({change})""", 0, lease(client))
        wait_until(lambda: client("DBSIZE") == 0, "the value to expire")
        client("CACHE.RELEASE", "k", lease(client))
    lease(client, "elsewhere")


def test_reads_and_writes_to_other_keys_leave_a_lease(client):
    token = lease(client)
    run_all(client, "GET k; EXISTS k; TTL k; SUNIONSTORE a k; COPY k b; SORT k; DEL {k}x; "
                    "CACHE.PURGE k?; SWAPDB 1 2; SELECT 1; DEL k; FLUSHDB; CACHE.PURGE *; SELECT 0")
    assert client("CACHE.SET", "k", token, "v") == "OK"


def test_ordinary_commands_and_subscribers_see_nothing_soft(shunt, client):
    make_stale(client, "stale")
    wait_until(lambda: client("DBSIZE") == 0, "the key's deletion")
    client("CONFIG", "SET", "notify-keyspace-events", "KEAn")
    listener = shunt.client()
    listener("PSUBSCRIBE", "*")
    logged = shunt.aof_path
    make_absent(client, "absent")
    lease(client, "leased")
    lease(client, "brief", 1)
    client("CACHE.RELEASE", "brief", lease(client, "brief"))
    assert client.pipeline([("DBSIZE",), ("KEYS", "*"), ("SCAN", 0), ("RANDOMKEY",)]) == [
        0, [], [b"0", []], None]
    for key in "stale", "absent", "leased":
        assert client.pipeline([(name, key) for name in ("GET", "TYPE", "TTL", "DUMP", "DEL")]) == [
            None, "none", -2, None, 0]
    client("PUBLISH", "end", "")
    assert listener.read()[2] == b"end" and client.info("stats")["expired_keys"] == 1
    shunt.stop()
    assert not any(word in logged.read_bytes() for word in (b"CACHE", b"absent", b"leased"))


def test_values_survive_a_restart_and_nothing_soft_does(shunt, client):
    token = lease(client)
    make_stale(client, "stale")
    make_absent(client, "absent")
    client("CACHE.SET", "kept", lease(client, "kept"), "v", "PX", LONG, "JITTER", 50)
    deadline = client("PEXPIRETIME", "kept")
    shunt.stop()
    client = shunt.start().client()
    assert client("CACHE.GET", "kept") == hit(b"v") and client("PEXPIRETIME", "kept") == deadline
    assert lease(client) != token and client("CACHE.SET", "k", token, "old") is None
    lease(client, "stale")
    lease(client, "absent")


def test_soft_entries_are_counted_and_go_unasked(client):
    before = used_memory(client)
    keys = [f"{i}" + "k" * 1000 for i in range(3000)]
    tokens = [reply[2] for reply in
              client.pipeline(("CACHE.GET", key, "LEASE", LONG) for key in keys)]
    wait_until(lambda: used_memory(client) > before + 3_000_000, "the leases to be counted")
    endings = [("CACHE.RENEW", 5), ("CACHE.ABSENT", "PX", 5),
               ("CACHE.SET", "v", "PX", 5, "STALE", 50)] * 1000
    assert client.pipeline((name, key, token, *rest) for key, token, (name, *rest)
                           in zip(keys, tokens, endings)) == ["OK"] * 3000
    wait_until(lambda: used_memory(client) <= before + 1000, "their memory to come back")


def test_mistakes_get_errors_and_change_nothing(client):
    token, foreign = lease(client), lease(client, "other")
    client("RPUSH", "list", "a")
    assert client("CACHE.GET", "list").text.startswith("WRONGTYPE")
    altered = (b"1" if token.startswith(b"0") else b"0") + token[1:]
    for forged in b"", b"1", b"0" * 24, b"z" * 24, token + b"0", altered, foreign:
        for name, *rest in [("CACHE.SET", "v"), ("CACHE.RENEW", 1), ("CACHE.RELEASE",),
                            ("CACHE.ABSENT", "PX", 1)]:
            assert "invalid lease token" in client(name, "k", forged, *rest).text
    for mistake, complaint in {
        "CACHE.GET k LEASE 0": "LEASE must be", "CACHE.GET k WAIT -1": "WAIT must be",
        "CACHE.GET k WAIT 9223372036854775807": "WAIT must be", "CACHE.GET k LEASE": "syntax",
        "CACHE.SET k T v PX 0": "PX must be", "CACHE.SET k T v EX 1": "syntax",
        "CACHE.SET k T v STALE 5": "need PX", "CACHE.SET k T v PX 5 JITTER 101": "from 0 to 100",
        "CACHE.ABSENT k T EX 5": "syntax", "CACHE.ABSENT k T": "number of arguments",
        "CACHE.RENEW k T soon": "must be an integer",
    }.items():
        assert complaint in client(*(token if word == "T" else word
                                     for word in mistake.split())).text
    assert client("CACHE.SET", "k", token, "v") == "OK" and client("LLEN", "list") == 1


def test_a_waiter_is_told_when_the_key_becomes_another_type(shunt, client):
    token = lease(client)
    other, popper = waiter(shunt, client), shunt.client()
    popper.send("BLPOP", "k", 0)
    # BLPOP is a write, so the lease has gone to the waiter.
    assert other.read()[0] == b"miss"
    wait_until(lambda: client.info("clients")["blocked_clients"] == 1, "the block")
    other = waiter(shunt, client)
    client("RPUSH", "k", "a", "b")
    assert popper.read() == [b"k", b"a"] and other.read().text.startswith("WRONGTYPE")
    assert client("CACHE.SET", "k", token, "v") is None


def test_transactions_and_scripts_never_wait(client):
    token = lease(client)
    assert client.pipeline([("MULTI",), ("CACHE.GET", "k", "WAIT", LONG),
                            ("CACHE.SET", "k", token, "v"), ("CACHE.GET", "k"), ("EXEC",)])[-1] == [
        BUSY, "OK", hit(b"v")]
    assert client("EVAL", """
        local token = redis.call('cache.get', KEYS[1])[3]
        local second = redis.call('cache.get', KEYS[1], 'WAIT', ARGV[1])[1]
        return {second, redis.call('cache.set', KEYS[1], token, 'v')}""", 1, "s", LONG) == [
        b"busy", "OK"]


def test_acls_hold_and_a_reader_who_cannot_store_gets_no_lease(shunt, client):
    client("ACL", "SETUSER", "app", "on", "nopass", "+@string", "~own:*", "%R~shared:*")
    app = shunt.client()
    app("AUTH", "app", "")
    assert app("CACHE.SET", "own:1", lease(app, "own:1"), "v") == "OK"
    assert app("CACHE.GET", "secret") == Error("NOPERM No permissions to access a key")
    assert app("CACHE.GET", "shared:1") == [b"miss", None, None]
    token = lease(client, "shared:1")
    assert app("CACHE.GET", "shared:1", "WAIT", LONG) == BUSY
    for name, *rest in [("CACHE.SET", "v"), ("CACHE.RENEW", 1), ("CACHE.RELEASE",),
                        ("CACHE.ABSENT", "PX", 1)]:
        assert app(name, "shared:1", token, *rest).text.startswith("NOPERM")
    assert app("GETDEL", "shared:1").text.startswith("NOPERM")
    assert client("CACHE.SET", "shared:1", token, "v") == "OK"
    assert app("CACHE.GET", "shared:1") == hit(b"v")


def test_a_hit_is_tracked_for_a_second_level_cache(shunt, client):
    token = lease(client)
    near = shunt.client()
    near.pipeline([("HELLO", 3), ("CLIENT", "TRACKING", "ON")])
    near.send("CACHE.GET", "k", "WAIT", LONG)
    wait_until(lambda: client.info("clients")["blocked_clients"] == 1, "the block")
    assert client("CACHE.SET", "k", token, "v") == "OK"
    assert near.read() == hit(b"v") and near("PING") == "PONG"
    client("DEL", "k")
    assert near.read().value == [b"invalidate", [b"k"]]


def test_a_hit_comes_before_the_invalidation_that_follows_it(shunt, client):
    near = shunt.client()
    near.pipeline([("HELLO", 3), ("CLIENT", "TRACKING", "ON")])
    for _ in range(50):
        token = lease(client)
        near.send("CACHE.GET", "k", "WAIT", LONG)
        wait_until(lambda: client.info("clients")["blocked_clients"] == 1, "the block")
        client.pipeline([("CACHE.SET", "k", token, "v"), ("DEL", "k")])
        assert near.read() == hit(b"v") and near.read().value == [b"invalidate", [b"k"]]


def test_racing_cores_never_serve_what_was_deleted_before_the_read_began(shunt):
    """Each key has one writer, which raises its version in the database and then deletes it."""
    keys = range(3)
    database, invalidated = [0] * len(keys), [0] * len(keys)

    def write(key):
        client = shunt.client()
        for _ in range(500):
            database[key] += 1
            client("DEL", key)
            invalidated[key] = database[key]
            client("PING")

    def read(seed):
        client, choose, served = shunt.client(), random.Random(seed).choice, 0
        for _ in range(600):
            key = choose(keys)
            least = invalidated[key]
            state, value, token = client("CACHE.GET", key, "LEASE", choose([1, LONG]), "WAIT", LONG)
            assert state != b"busy" and (value is None or int(value) >= least)
            served += value is not None
            if token:
                client("CACHE.SET", key, token, database[key], "PX", choose([1, LONG]),
                       "STALE", LONG)
        return served

    with ThreadPoolExecutor(12) as pool:
        writers, readers = pool.map(write, keys), pool.map(read, range(8))
        assert len(list(writers)) == len(keys) and sum(readers) > 0


def flood(client, count, absent):
    """Leaves leases or absences on keys that exist nowhere. A lease may be gone before its use."""
    for first in range(0, count, 500):
        keys = [f"{i}" + "n" * 500 for i in range(first, first + 500)]
        answers = client.pipeline(("CACHE.GET", key, "LEASE", LONG) for key in keys)
        assert {state for state, _, _ in answers} == {b"miss"}
        if absent:
            client.pipeline(("CACHE.ABSENT", key, token, "PX", LONG)
                            for key, (_, _, token) in zip(keys, answers))


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru", "allkeys-lru"])
@pytest.mark.parametrize("absent", [False, True], ids=["leases", "absences"])
def test_a_flood_of_soft_entries_is_evicted(client, policy, absent):
    client.pipeline(("SET", i, "v" * 100) for i in range(2000))
    limit = used_memory(client) + 3_000_000
    client("CONFIG", "SET", "maxmemory", limit, "maxmemory-policy", policy)
    flood(client, 10_000, absent)
    assert used_memory(client) < limit * 1.1 and client.info("stats")["cache_soft_evictions"] > 0
    assert client("DBSIZE") >= (1 if policy == "allkeys-lru" else 2000)
    assert client("SET", "k", "v") == "OK"


def test_a_full_cache_keeps_its_leases(client):
    client("CONFIG", "SET", "maxmemory", used_memory(client) + 2_000_000,
           "maxmemory-policy", "allkeys-lru")
    tokens = [lease(client, f"k{i}") for i in range(100)]
    client.pipeline(("SET", i, "v" * 1000) for i in range(10_000))
    assert client.pipeline(("CACHE.SET", f"k{i}", token, "v")
                           for i, token in enumerate(tokens)) == ["OK"] * 100


def test_without_room_hits_go_on_and_an_evicted_lease_is_void(shunt, client):
    client("SET", "full", "v" * 1_000_000)
    token = lease(client)
    other = waiter(shunt, client)
    client("CONFIG", "SET", "maxmemory", 100_000)
    assert client("CACHE.GET", "full")[0] == b"hit"
    assert client("CACHE.GET", "new").text.startswith("OOM")
    assert other.read()[0] == b"miss"
    assert client("EVAL_RO", "return redis.call('cache.get', 'new')", 0).text.startswith("OOM")
    client("CONFIG", "SET", "maxmemory", 0)
    assert client("CACHE.SET", "k", token, "old") is None


def test_an_evicted_value_leaves_no_stale_copy(client):
    client("CACHE.SET", "k", lease(client), "v" * 1_000_000, "PX", LONG, "STALE", LONG)
    client("CONFIG", "SET", "maxmemory", used_memory(client) - 500_000,
           "maxmemory-policy", "allkeys-random")
    wait_until(lambda: client("DBSIZE") == 0, "the eviction")
    lease(client)


def test_a_dump_holds_nothing_soft(stopped):
    client = stopped.start("--appendonly", "no").client()
    make_stale(client, "was-stale")
    wait_until(lambda: client("DBSIZE") == 0, "the key's deletion")
    make_absent(client, "was-absent")
    lease(client, "was-leased")
    client("CACHE.SET", "kept", lease(client, "kept"), "v", "PX", LONG, "STALE", LONG)
    assert client("SAVE") == "OK"
    dump = (stopped.dir / "dump.rdb").read_bytes()
    assert dump.count(b"kept") == 1 and b"was-" not in dump


def test_a_replica_gets_only_values_and_no_token_outlives_a_change_of_role(fleet):
    old = fleet.shunt(cores=FOUR_CORES)
    new = fleet.shunt("--expire-jitter", "100").follow(old)
    first, second = old.client(), new.client()
    make_stale(first, "stale")
    make_absent(first, "absent")
    first("CACHE.SET", "kept", lease(first, "kept"), "v", "PX", LONG, "JITTER", 50)
    token = lease(first)
    other = waiter(old, first)
    assert first("WAIT", 1, 0) == 1
    assert second("CACHE.GET", "kept") == hit(b"v")
    assert second("PEXPIRETIME", "kept") == first("PEXPIRETIME", "kept")
    for key in "stale", "absent", "k":
        assert second("CACHE.GET", key) == [b"miss", None, None]

    # There and back with no full sync, which would have emptied it.
    assert second("REPLICAOF", "NO", "ONE") == "OK"
    assert second("CACHE.SET", "k", token, "old") is None
    assert first("REPLICAOF", "127.0.0.1", 1) == "OK"
    assert other.read() == [b"miss", None, None]
    assert first("REPLICAOF", "NO", "ONE") == "OK"
    assert first("CACHE.SET", "k", token, "old") is None and first("GET", "kept") == b"v"
    for key in "stale", "absent", "k":
        lease(first, key)


def test_a_lease_that_runs_out_is_handed_on_while_writes_are_paused(shunt, client):
    lease(client, ms=300)
    client("CLIENT", "PAUSE", LONG, "WRITE")
    lease(shunt.client())
    client("CLIENT", "UNPAUSE")
