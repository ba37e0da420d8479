"""What a cluster's clients see, beside a real Redis Cluster that has the same nodes and slots.
SHUNT_ORACLE picks Redis's version. States that pass quickly are in tests/unit/command."""

import contextlib
import re
import shlex
import subprocess
import urllib.request

import pytest

from clusters import SLOT_COUNT, Cluster, slot_of, until
from resp import Error, Typed, pairs
from servers import REDIS_SERVER, Redis

HALF = SLOT_COUNT // 2
REDIS_PORT = 7400
CROSSSLOT = Error("CROSSSLOT Keys in request don't hash to the same slot")
# "b" and "f" are in different slots of the first shard, and "a" is in the second.
assert slot_of("f") < slot_of("b") < HALF < slot_of("a")


class Twins:
    """Two primaries, and a replica of the first, of each kind."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.nodes = first, second, replica = cluster.start_nodes(3)
        first.change("JOIN", "PRIMARY", 0, HALF - 1)
        second.change("JOIN", "PRIMARY", HALF, SLOT_COUNT - 1)
        replica.change("JOIN", "REPLICA", first.id)
        self.oracles = [Redis(cluster.folder / f"redis{i}") for i in range(3)]

    def start_oracles(self):
        ids = [node.id for node in self.nodes]
        roles = [("master -", f" 0-{HALF - 1}"), ("master -", f" {HALF}-{SLOT_COUNT - 1}"),
                 (f"slave {ids[0]}", "")]
        is_7_0 = b"v=7.0" in subprocess.check_output([REDIS_SERVER, "--version"])
        shards = ["" if is_7_0 else f",,shard-id={ids[i % 2]}" for i in range(3)]
        for me, oracle in enumerate(self.oracles):
            (oracle.dir / "nodes.conf").write_text("".join(
                f"{ids[i]} 127.0.0.1:{REDIS_PORT + i}@{REDIS_PORT + i + 10000}{shards[i]} "
                f"{'myself,' * (i == me)}{role} 0 0 {i % 2 + 1} connected{slots}\n"
                for i, (role, slots) in enumerate(roles)) + "vars currentEpoch 2 lastVoteEpoch 0\n")
            oracle.start("--port", REDIS_PORT + me, "--bind", "127.0.0.1", "--cluster-enabled",
                         "yes", "--cluster-node-timeout", 600_000, "--repl-diskless-sync-delay", 0)
        # Redis shows a replica only once gossip has brought an offset for it.
        clients = first, _, replica = [oracle.client() for oracle in self.oracles]
        until(lambda: replica.info()["master_link_status"] == "up", "Redis's sync")
        until(lambda: first("SET", "b", 1) == "OK", "Redis's cluster")
        assert first("WAIT", 1, 0) == 1
        for client in clients:
            until(lambda: b"state:ok" in client("CLUSTER", "INFO"), "Redis's cluster")
        until(lambda: len(first("CLUSTER", "SLOTS")[0]) == 4, "gossip")
        until(lambda: b"disconnected" not in first("CLUSTER", "NODES"), "Redis's bus")

    def as_redis(self, reply):
        """With Redis's addresses for ours."""
        if isinstance(reply, Error):
            return Error(self.as_redis(reply.text.encode()).decode())
        if isinstance(reply, bytes):
            for i, node in enumerate(self.nodes):
                reply = reply.replace(node.name.encode(), b"127.0.0.1:%d" % (REDIS_PORT + i))
        return reply

    def connect(self, place, protocol):
        pair = self.nodes[place].client(), self.oracles[place].client()
        for client in pair:
            client("HELLO", protocol)
        return pair


@pytest.fixture(scope="module")
def twins():
    with Cluster() as cluster:
        made = Twins(cluster)
        try:
            made.start_oracles()
            cluster.settle()
            yield made
        finally:
            for oracle in made.oracles:
                oracle.close()


@pytest.fixture
def first(twins):
    """A client of the first primary, which is empty."""
    for client in twins.connect(0, 2):
        assert client.pipeline([("FLUSHALL",), ("WAIT", 1, 0)]) == ["OK", 1]
    return twins.nodes[0].client()


@pytest.fixture(params=[2, 3], ids=["resp2", "resp3"])
def protocol(request):
    return request.param


def words(line):
    return [word.replace("\\n", "\n") for word in shlex.split(line)]


def without_place(reply):
    """Versions differ in how they say where a script failed."""
    return Error(re.sub(r" script: .*", "", reply.text)) if isinstance(reply, Error) else reply


ON_A_PRIMARY = r"""
SET b 1; GET b; GET a; SET a 1; MGET a {a}2; MSET b 1 {b}2 2; MGET a b; MGET b a; RENAME b a
GET; NONSENSE a; BLPOP a 0; OBJECT ENCODING a; XREAD STREAMS a 0; LMPOP 2 a b LEFT; WATCH a
ASKING; GET a; ASKING x; READONLY; GET a; READWRITE; SPUBLISH a x; SPUBLISH b x; SSUBSCRIBE a
SSUBSCRIBE a b; SUNSUBSCRIBE a; PUBSUB SHARDNUMSUB a; MIGRATE 127.0.0.1 1 a 0 1
MULTI; SET b 1; GET a; EXEC; MULTI; MGET a b; EXEC; MULTI; SET b 2; GET {b}2; EXEC
SELECT 0; SELECT 1; SELECT 99; SELECT x; MOVE b 1; MOVE b x; MOVE a 1; SWAPDB 0 1; SWAPDB x y
COPY b {b}3 DB 0; COPY b {b}3 DB 99; REPLICAOF NO ONE; SLAVEOF 127.0.0.1 1
FAILOVER; FAILOVER ABORT; RPUSH f 2 1; SORT f; SORT f BY nosort; SORT f BY w*; SORT f GET w*
SORT_RO f BY {f}*; SORT f STORE a; SORT f STORE {f}2; DBSIZE
EVAL "return redis.call('get', KEYS[1])" 1 b; EVAL "return 1" 1 a; EVAL "return 1" 2 a b
EVAL "return redis.call('get', 'a')" 0; EVAL "return redis.call('get', 'a')" 1 b
EVAL "return redis.call('llen', 'f')" 1 b; EVAL "return redis.call('select', 1)" 0
EVAL "#!lua flags=no-cluster\nreturn 1" 0; EVAL "#!lua\nreturn redis.call('get', 'b')" 0
EVAL "#!lua\nreturn redis.call('get', '{b}2')" 1 b; EVAL "#!lua\nreturn redis.call('get', 'a')" 1 b
EVAL "#!lua\nreturn redis.call('llen', 'f')" 1 b
EVAL "#!lua\nreturn {redis.call('get', 'b'), redis.call('llen', 'f')}" 0
EVAL "#!lua flags=allow-cross-slot-keys\nreturn redis.call('llen', 'f')" 1 b
EVAL "return redis.call('cluster', 'keyslot', 'a')" 0; EVAL "redis.call('cluster', 'reset')" 0
EVAL "return redis.call('cluster', 'countkeysinslot', 3300)" 0
CLUSTER; CLUSTER NONSENSE; CLUSTER MYID; CLUSTER KEYSLOT a; CLUSTER KEYSLOT {}a; CLUSTER KEYSLOT ''
CLUSTER COUNTKEYSINSLOT 3300; CLUSTER COUNTKEYSINSLOT 3301; CLUSTER COUNTKEYSINSLOT 16383
CLUSTER COUNTKEYSINSLOT 16384; CLUSTER COUNTKEYSINSLOT -1; CLUSTER COUNTKEYSINSLOT x
DEL {f}2; CLUSTER GETKEYSINSLOT 3168 9; CLUSTER GETKEYSINSLOT 3168 0; CLUSTER GETKEYSINSLOT 3169 1
CLUSTER GETKEYSINSLOT 16384 1; CLUSTER GETKEYSINSLOT 0 -1; CLUSTER GETKEYSINSLOT 0 x
MULTI; CLUSTER COUNTKEYSINSLOT 3168; CLUSTER GETKEYSINSLOT 3168 1; EXEC
CLUSTER REPLICAS nobody; CLUSTER FAILOVER; CLUSTER FAILOVER x; CLUSTER FAILOVER FORCE x
"""

ON_A_REPLICA = r"""
GET b; SET b 2; GET a; FLUSHALL; DBSIZE; KEYS *; EVAL "return redis.call('get', 'b')" 0
MULTI; GET b; EXEC; READONLY; GET b; GET a; SET b 2; MGET a b; BLPOP b 0; FLUSHALL
MULTI; GET b; EXEC; MULTI; GET b; SET b 2; EXEC; EVAL "return redis.call('get', 'b')" 0
EVAL "return redis.call('get', KEYS[1])" 1 b; EVAL "return redis.call('set', KEYS[1], 2)" 1 b
EVAL "#!lua\nreturn 1" 1 b; EVAL "#!lua flags=no-writes\nreturn redis.call('get', KEYS[1])" 1 b
EVAL_RO "return redis.call('get', KEYS[1])" 1 b; READWRITE; GET b; READONLY; RESET; GET b
CLUSTER MYID; CLUSTER COUNTKEYSINSLOT 3300; SSUBSCRIBE a; SSUBSCRIBE b
"""


def differences(twins, place, protocol, script):
    ours, theirs = twins.connect(place, protocol)
    replies = [(line, without_place(twins.as_redis(ours(*words(line)))),
                without_place(theirs(*words(line))))
               for line in re.split(r"; |\n", script.strip())]
    return [row for row in replies if row[1] != row[2]]


def test_a_primary_answers_as_redis_does(twins, first, protocol):
    assert differences(twins, 0, protocol, ON_A_PRIMARY) == []
    # Redis 7.0 has another text.
    assert first("COPY", "b", "f", "DB", 1) == Error("ERR DB index is out of range")


def test_a_replica_answers_as_redis_does(twins, first, protocol):
    assert differences(twins, 0, protocol, "SET b 1; WAIT 1 0") == []
    assert differences(twins, 2, protocol, ON_A_REPLICA) == []


def text_of(reply):
    return (reply.value[4:] if isinstance(reply, Typed) else reply).decode()


def kind_of(reply):
    return reply.kind if isinstance(reply, Typed) else type(reply)


def test_cluster_slots_is_redis_s(twins, protocol):
    ours, theirs = (client("CLUSTER", "SLOTS") for client in twins.connect(0, protocol))
    for run in theirs:
        for entry in run[2:]:
            entry[:2] = twins.nodes[entry[1] - REDIS_PORT].address
            entry[0] = entry[0].encode()
    assert ours == theirs


def test_cluster_shards_is_redis_s(twins, protocol):
    def read(reply, address_of):
        for shard in reply:
            for member in pairs(shard)[b"nodes"]:
                fields = pairs(member)
                assert fields.pop(b"hostname", b"") == b""  # Only 7.0 gives an empty one.
                assert fields[b"ip"] == fields[b"endpoint"]
                yield (fields[b"id"], kind_of(shard), list(pairs(shard)), pairs(shard)[b"slots"],
                       kind_of(member), [(name, type(value)) for name, value in fields.items()],
                       fields[b"role"], fields[b"health"], address_of(fields))

    ours, theirs = (client("CLUSTER", "SHARDS") for client in twins.connect(0, protocol))
    assert sorted(read(ours, lambda fields: (fields[b"ip"].decode(), fields[b"port"]))) == sorted(
        read(theirs, lambda fields: twins.nodes[fields[b"port"] - REDIS_PORT].address))


def test_cluster_nodes_and_replicas_are_redis_s(twins, protocol):
    def read(reply):
        """Without the bus's port, the times and the epoch."""
        text = twins.as_redis(text_of(reply).encode()).decode()
        lines = text.splitlines(keepends=True)
        return kind_of(reply), sorted(re.sub(r"@\d+,?| \d+ \d+ \d+", "", line) for line in lines)

    ours, theirs = twins.connect(0, protocol)
    assert read(ours("CLUSTER", "NODES")) == read(theirs("CLUSTER", "NODES"))
    for node, count in zip(twins.nodes, [1, 0]):
        for name in "REPLICAS", "SLAVES":
            lines = [read(line) for line in ours("CLUSTER", name, node.id)]
            assert len(lines) == count
            assert lines == [read(line) for line in theirs("CLUSTER", name, node.id)]
    assert differences(twins, 0, protocol, f"CLUSTER REPLICAS {twins.nodes[2].id}") == []


def test_cluster_info_is_redis_s_without_the_bus(twins, protocol):
    def read(reply):
        lines = re.sub(r"epoch:\d+", "epoch", text_of(reply)).split("\r\n")
        return kind_of(reply), [line for line in lines if not re.search("messages|links", line)]

    ours, theirs = twins.connect(0, protocol)
    assert read(ours("CLUSTER", "INFO")) == read(theirs("CLUSTER", "INFO"))


def test_the_node_says_that_it_is_in_a_cluster(twins):
    for place, role in (0, b"master"), (2, b"replica"):
        node = twins.nodes[place]
        client = node.client()
        greeting = pairs(client("HELLO", 2))
        assert (greeting[b"mode"], greeting[b"role"]) == (b"cluster", role)
        assert client("CLUSTER", "MYSHARDID").decode() == twins.nodes[0].status()["shard"]
        assert client.info().items() >= {
            "redis_mode": "cluster", "cluster_enabled": 1, "cluster_state": "ok",
            "cluster_etcd_reachable": 1, "cluster_fenced": 0, "cluster_members": 3,
            "cluster_slots_served": HALF, "cluster_slots_unavailable": 0}.items()
        assert client.info()["cluster_etcd_requests"] > 0
        assert client("READONLY") == "OK" and b" flags=r " in client("CLIENT", "INFO")


def test_each_subcommand_of_gossip_names_the_command_to_use(twins, first):
    theirs = twins.oracles[0].client()("COMMAND", "INFO", "cluster")[0][9]
    arities = {row[0].decode().removeprefix("cluster|"): abs(row[1]) for row in theirs}
    built = ("countkeysinslot failover getkeysinslot help info keyslot myid myshardid nodes "
             "replicas shards slaves slots").split()
    assert len(arities.keys() - built) == 15
    for name in arities.keys() - built:
        reply = first("CLUSTER", name, *[1] * (arities[name] - 2))
        assert re.search('use "shuntctl cluster (create|add|remove|rebalance|failover|status)"',
                         reply.text)
    assert {line.split()[0].lower() for line in first("CLUSTER", "HELP")[1::2]} >= arities.keys()


def test_without_a_cluster_the_commands_are_disabled_as_in_redis(client, redis):
    oracle = redis.start().client()
    for line in ("ASKING; READONLY; CLUSTER HELP; CLUSTER INFO; CLUSTER SLOTS; CLUSTER SHARDS; "
                 "CLUSTER NODES; CLUSTER MYID; CLUSTER KEYSLOT a; CLUSTER COUNTKEYSINSLOT 1; "
                 "CLUSTER GETKEYSINSLOT 1 1; CLUSTER REPLICAS x; CLUSTER FAILOVER; "
                 "CLUSTER MEET a 1; INFO cluster").split("; "):
        assert client(*line.split()) == oracle(*line.split()), line
    assert client("SHUNT.CLUSTER", "STATUS") == client("READWRITE") == oracle("ASKING")


def test_keys_in_different_slots_of_one_machine_work_together(twins, first):
    assert first("MSET", "b", 1, "f", 2) == "OK"
    assert first.pipeline([("WATCH", "b", "f"), ("MULTI",), ("INCR", "b"), ("INCR", "f"),
                           ("EXEC",)])[-1] == [2, 3]
    script = "#!lua\nreturn {redis.call('get', KEYS[1] .. ''), redis.call('get', KEYS[2])}"
    assert first("EVAL", script, 2, "b", "f") == [b"2", b"3"]
    assert twins.nodes[1].client()("MGET", "b", "f") == Error(
        f"MOVED {slot_of('b')} {twins.nodes[0].name}")
    assert first("MGET", "b", "f", "a") == CROSSSLOT


def test_a_shard_channel_reaches_a_replica_s_subscribers_from_the_primary(twins, first):
    listener, publisher = twins.nodes[2].client(), twins.nodes[2].client()
    assert listener("SSUBSCRIBE", "b") == [b"ssubscribe", b"b", 1]
    moved = Error(f"MOVED {slot_of('b')} {twins.nodes[0].name}")
    assert publisher.pipeline([("READONLY",), ("SPUBLISH", "b", "lost")]) == ["OK", moved]
    assert "non local key" in publisher("EVAL", "redis.call('spublish', KEYS[1], 1)", 1, "b").text
    assert first("SPUBLISH", "b", "hello") == 0
    assert listener.read() == [b"smessage", b"b", b"hello"]
    assert listener("SUNSUBSCRIBE", "b") == [b"sunsubscribe", b"b", 0]


def test_no_other_way_changes_a_node_s_role(twins):
    replica = twins.nodes[2].client()
    history = replica.info()["master_replid"]
    assert "not allowed in cluster mode" in replica("PSYNC", history, 1, "FAILOVER").text
    assert replica("CONFIG", "SET", "replica-read-only", "no") == "OK"
    assert replica("FLUSHALL").text.startswith("READONLY")
    assert replica("CONFIG", "SET", "replica-read-only", "yes") == "OK"
    assert replica.info()["role"] == "slave"


def test_migrate_takes_keys_out_of_the_cluster(first, redis):
    target = redis.start("--port", REDIS_PORT + 9, "--bind", "127.0.0.1").client()
    assert first("MSET", "b", 1, "f", 2) == "OK"
    assert first("MIGRATE", "127.0.0.1", REDIS_PORT + 9, "", 0, 60_000, "KEYS", "b", "f") == "OK"
    assert (target("MGET", "b", "f"), first("DBSIZE")) == ([b"1", b"2"], 0)


def test_a_node_joins_only_with_keys_that_it_will_serve(cluster):
    node = cluster.new_node("appendonly no\nmetrics 127.0.0.1:9400")

    def start_with(*writes):
        with contextlib.closing(Redis(node.dir)) as standalone:
            assert set(standalone.start().client().pipeline([*writes, ("SAVE",)])) == {"OK"}
        node.start()
        until(lambda: node.status()["revision"], "the map")
        return node.client()

    client = start_with(("SELECT", 3), ("SET", "c", 3))
    assert client("GET", "b") == Error("CLUSTERDOWN Hash slot not served")
    assert "state:fail" in client("CLUSTER", "INFO").decode()
    assert "database 3" in client("SHUNT.CLUSTER", "JOIN", "PRIMARY", 0, SLOT_COUNT - 1).text
    until(lambda: client("FLUSHALL") == "OK", "FLUSHALL")
    node.stop()

    client = start_with(("FLUSHALL",), ("MSET", "b", 1, "a", 2))
    assert sorted(client("KEYS", "*")) == [b"a", b"b"]
    a, b = slot_of("a"), slot_of("b")
    for claim, complaint in [(("REPLICA", "0" * 40), "(2 of them)"), (("PRIMARY",), "(2 of them)"),
                             (("PRIMARY", 0, a - 1, a + 1, a + 1), "(1 of them)"),
                             (("PRIMARY", 0), "syntax"), (("PRIMARY", 0, SLOT_COUNT), "range"),
                             (("PRIMARY", 2, 1), "greater"), (("NEITHER",), "syntax")]:
        assert complaint in client("SHUNT.CLUSTER", "JOIN", *claim).text
    node.change("JOIN", "PRIMARY", b, b, a, a)
    cluster.settle()
    assert client("MGET", "a", "b") == [b"2", b"1"]
    assert "already in shard" in client("SHUNT.CLUSTER", "JOIN", "PRIMARY").text

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    metrics = direct.open("http://127.0.0.1:9400/metrics", timeout=60).read().decode()
    for sample in "cluster_ok 1", "cluster_slots_served 2", "cluster_takeovers_total 0":
        assert f"\nshunt_{sample}\n" in metrics
