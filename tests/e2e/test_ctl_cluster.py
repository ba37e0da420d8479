"""shuntctl cluster. Starting nodes is most of the time, so each test tells a long story."""

import contextlib
import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import ctl
from clusters import SLOT_COUNT, Cluster, key_in, slots_in
from servers import BIN
from tools.compare.hosts import wait_until


def command(*args):
    return [str(word) for word in (BIN / "shuntctl", "cluster", *args)]


def run(*args, status=0, **environment):
    done = subprocess.run(command(*args), capture_output=True, text=True, timeout=100,
                          env={**ctl.ENVIRONMENT, **environment})
    assert done.returncode == status, done.stdout + done.stderr
    return done


def report(*args, **options):
    return json.loads(run(*args, "--json", **options).stdout)


def refusal(*args, status=1, **environment):
    return run(*args, status=status, **environment).stderr


def layout(rows):
    return [(row["address"], row["role"], row["ranges"]) for row in rows]


def test_create_checks_first_and_finishes_what_was_begun(cluster, fleet):
    a, b, c, d = nodes = cluster.start_nodes(4)
    foreign, = cluster.start_nodes(1, "cluster-name other")
    twin, = cluster.start_nodes(1, f"cluster-announce-ip {a.host}")
    alone, redis = fleet.shunt(), fleet.redis()
    for odd_one, complaint in [(foreign, "of the cluster 'other'"), (a, "are the same node"),
                               (twin, f"both announce {a}"),
                               (f"{alone.host}:{alone.port}", "isn't cluster-enabled"),
                               (f"localhost:{redis.port}", "it isn't Shunt")]:
        assert complaint in refusal("create", a, odd_one)
    assert "can't connect" in refusal("create", a, f"{b.host}:1", status=3)
    assert "--node" in refusal("status", "-s", cluster.folder, status=3)
    assert "has no shards yet" in refusal("add", b, "--node", a)
    assert b.ask("CONFIG", "SET", "requirepass", "secret") == "OK"
    assert "SHUNT_PASSWORD" in refusal("create", a, b, status=3)
    assert "refused the login" in refusal("create", a, b, status=3, SHUNT_PASSWORD="wrong")
    assert "masterauth" in refusal("create", a, b, SHUNT_PASSWORD="secret")
    assert b.operator().pipeline([("AUTH", "secret"), ("CONFIG", "SET", "requirepass", "")]) == [
        "OK", "OK"]
    assert cluster.etcd.ctl("get", "--prefix", "/shunt/shunt/shards/") == ""

    a.change("JOIN", "PRIMARY", 0, 8191)
    assert "8192 slots are in no shard" in run("status", "--node", a, status=1).stdout
    assert "exists already" in refusal("create", a, b, c)
    expected = [(a.name, "primary", [[0, 8191]]), (c.name, "replica", []),
                (b.name, "primary", [[8192, 16383]]), (d.name, "replica", [])]
    done = run("create", *nodes, "--replicas", 1, "--json")
    assert layout(json.loads(done.stdout)) == expected and "Joining: 100%" in done.stderr
    assert a.client().pipeline([("SET", key_in(0, 8191), 1), ("WAIT", 1, 0)]) == ["OK", 1]
    assert layout(report("create", *nodes, "--replicas", 1)) == expected

    assert f"as the member {a.id} does" in refusal("add", twin, "--node", b)
    assert "of the cluster 'other'" in refusal("add", foreign, "--node", b)
    presence = f"/shunt/shunt/alive/{twin.id}"
    twin.stop()
    cluster.etcd.ctl("del", presence)
    wait_until(lambda: not b.status()["spares"], "the spare to go")
    status = ctl.report(b, "cluster", "status", "--timeout", 60)
    assert layout(status["nodes"]) == expected and status["state"] == "ok"
    assert [row["keys"] for row in status["nodes"]] == [1, 1, 0, 0]
    assert f"  {a}  {a.id[:8]}  " in run("status", "--node", d, "--timeout", 60).stdout

    cluster.etcd.kill()
    wait_until(lambda: a.status()["etcd_error"], "the loss of etcd")
    assert "can't use etcd" in refusal("rebalance", "--node", a, "--timeout", 1)
    assert "this map may be old" in run("status", "--node", a, status=1).stdout


def test_nodes_of_different_etcds_are_told_apart(cluster):
    with Cluster() as other:
        a, b = *cluster.start_nodes(1), *other.start_nodes(1)
        assert "different etcd" in refusal("create", a, b, "--timeout", 1)
        assert a.status()["shards"] == []


def test_a_new_shard_takes_the_slots_that_have_none_unless_it_is_a_copy(cluster):
    a, b = cluster.start_nodes(2)
    copy = cluster.new_node()
    shutil.copy(a.dir / "shunt.node", copy.dir)
    copy.start()
    a.change("JOIN", "PRIMARY", 100, 199)
    assert "delete its shunt.node" in refusal("add", copy, "--node", a)
    assert "are in no shard" in refusal("rebalance", "--node", a)
    assert layout(report("add", b, "--node", a)) == [(b.name, "primary", [[0, 99], [200, 16383]])]


def test_a_node_in_protected_mode_says_so():
    with Cluster(partitionable=True) as cluster:
        node, = cluster.start_nodes(1, "protected-mode yes")
        assert "protected-mode no" in refusal("create", node, status=3)


def test_passwords_and_ipv6(cluster):
    nodes = [cluster.new_node(f"requirepass s3cret\nmasterauth s3cret\n"
                              f"address 2001:2:0:{n}::2/64\ncluster-announce-ip 2001:2:0:{n}::2\n")
             for n in (1, 2)]
    for node in nodes:
        operator = node.start().operator()  # NOAUTH would hide LOADING.
        assert operator("AUTH", "s3cret") == "OK"
        wait_until(lambda: operator("PING") == "PONG", "it to load")
    names, login = [f"[2001:2:0:{n}::2]:6379" for n in (1, 2)], {"SHUNT_PASSWORD": "s3cret"}
    run("create", *names, "--replicas", 1, **login)
    rows = report("failover", "[2001:2:0:2:0:0:0:2]:6379", "--node", names[0], **login)
    assert layout(rows) == [(names[1], "primary", [[0, 16383]]), (names[0], "replica", [])]


def test_replicas_come_take_over_and_go(cluster):
    a, b, c = cluster.start_nodes(3)
    run("create", a)
    wait_until(lambda: len(a.status()["spares"]) == 2, "the spares")
    client = cluster.client()
    assert client("SET", "key", "kept") == "OK"
    assert "nowhere to go" in refusal("remove", a, "--node", a)
    assert "is in no shard" in refusal("add", b, "--replica-of", c, "--node", a)
    for _ in range(2):
        rows = ctl.report(a, "cluster", "add", b, "--replica-of", a.id[:8])
        assert [row["address"] for row in rows] == [a.name, b.name] and b.ask("DBSIZE") == 1
    assert "in the cluster already, as a replica" in refusal("add", b, "--node", a)
    assert f'"shuntctl cluster failover {b}" first' in refusal("remove", a, "--node", a)
    assert f"name its primary, {a}" in refusal("remove", b, "--node", a, "--shard")
    assert "is up" in refusal("remove", a, "--node", a, "--shard", "--force")

    for _ in range(2):
        assert layout(report("failover", b, "--node", a))[0] == (b.name, "primary", [[0, 16383]])
    assert client("APPEND", "key", "!") == 5
    assert len(report("remove", a, "--node", b, "--dry-run")["removed"]) == 1
    assert len(report("remove", a, "--node", b)["removed"]) == 1
    assert report("remove", a, "--node", b)["removed"] == []
    assert "has no node" in refusal("remove", "198.18.255.9:1", "--node", b)
    wait_until(lambda: a.shard() is None, "the removal")
    assert "isn't empty: it has 1 keys" in refusal("add", a, "--replica-of", b, "--node", b)
    assert "is in no shard" in refusal("failover", a, "--node", b)


def test_what_is_lost_for_good_takes_force():
    """Only the node that is to die next has a lease that could run out."""
    with Cluster("cluster-replica-no-failover yes") as cluster:
        a, = cluster.start_nodes(1, "cluster-node-timeout 2000")
        b, spare = cluster.start_nodes(2)
        a.change("JOIN", "PRIMARY", 0, SLOT_COUNT - 1)
        b.change("JOIN", "REPLICA", a.id)
        cluster.settle()

        def kill(node):
            node.kill_everything()
            wait_until(lambda: all(not member["alive"] for shard in spare.status()["shards"]
                                   for member in shard["nodes"] if member["host"] == node.host),
                       "its lease to end")

        kill(a)
        assert f"{a} is down" in run("status", "--node", spare, status=1).stdout
        assert "--force overrides" in refusal("failover", b, "--node", spare)
        assert "the only copy" in refusal("remove", b, "--node", spare)
        run("failover", b, "--node", spare, "--force")
        b.stop()
        b.start("--cluster-node-timeout", 2000)
        cluster.settle()
        kill(b)
        assert "16384 slots are down" in run("remove", b, "--node", spare, "--shard",
                                             "--force").stderr


def test_a_node_that_has_read_a_shared_etcd_afresh_is_not_waited_for(cluster):
    (a, b), = cluster.form(shards=1, replicas=1)
    loads = a.info("cluster")["cluster_map_loads"]
    a.freeze(dataplane=False)
    cluster.etcd.kill()
    cluster.etcd.start()
    b.change("MOVE", b.shard()["id"], "STOP")  # So its watch is back.
    for _ in range(2):
        put = json.loads(cluster.etcd.ctl("put", "-w", "json", "/another/user's", "key"))
    cluster.etcd.ctl("compact", "--physical", put["header"]["revision"])
    a.thaw()
    wait_until(lambda: a.info("cluster")["cluster_map_loads"] > loads, "a reload")
    assert layout(report("failover", b, "--node", a))[0][0] == b.name


def test_rebalance_brings_back_what_a_move_under_way_takes(cluster):
    (a,), (b,) = cluster.form(shards=2)
    target = b.shard()["id"]
    b.freeze(dataplane=False)
    a.change("MOVE", a.shard()["id"], target, 0, 8191)
    with subprocess.Popen(command("rebalance", "--node", a), stderr=subprocess.PIPE,
                          stdout=subprocess.DEVNULL, env=ctl.ENVIRONMENT) as rebalance:
        try:
            assert b"Moving 16384 slots" in rebalance.stderr.readline()
        finally:
            b.thaw()
        rebalance.communicate(timeout=100)
    assert rebalance.returncode == 0
    assert [len(slots_in(shard["slots"])) for shard in cluster.settle()] == [8192, 8192]


def test_a_shard_is_overfilled_only_if_that_is_asked_for_and_never_in_silence(cluster):
    a, b = cluster.start_nodes(2, "appendfsync no")
    run("create", a)
    run("add", b, "--node", a)
    assert a.client().pipeline(("SET", n, "x" * 1000) for n in range(4000)) == ["OK"] * 4000
    for policy, outcome in [("noeviction", "refuse writes"), ("allkeys-lru", "evict keys")]:
        assert b.ask("CONFIG", "SET", "maxmemory", "1mb", "maxmemory-policy", policy) == "OK"
        said = refusal("rebalance", "--node", a, "--timeout", 10)
        assert f"{b} would need" in said and f"maxmemory is 1.0MiB, so it would {outcome}" in said
    assert a.ask("DBSIZE") == 4000 and not a.shard()["move"]

    said = run("rebalance", "--node", a, "--overfill").stderr
    assert f"{b} evicted " in said and a.ask("DBSIZE") + b.ask("DBSIZE") < 4000
    assert b.ask("CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "500kb") == "OK"
    assert f"{b} would need" in refusal("remove", a, "--node", a)
    count = a.ask("DBSIZE") + b.ask("DBSIZE")
    with subprocess.Popen(command("remove", a, "--node", a, "--overfill")) as stuck:
        try:
            wait_until(lambda: "OOM" in str(a.shard()["move"]), "a refusal")
        finally:
            stuck.kill()
    assert "> 'maxmemory'" in refusal("remove", a, "--node", a, "--overfill", "--timeout", 1)
    assert b.ask("CONFIG", "SET", "maxmemory", "100mb") == "OK"
    assert "evicted" not in run("remove", a, "--node", b).stderr
    assert b.ask("DBSIZE") == count


@contextlib.contextmanager
def counting(cluster, keys):
    """Increments the keys in turn, through redirections alone, and checks each reply."""
    client, stopping, wrong = cluster.client(), threading.Event(), []

    def count():
        for turn in range(200_000):
            reply = client("INCR", keys[turn % len(keys)])
            if reply != turn // len(keys) + 1:
                wrong.append((turn, reply))
            if wrong or stopping.wait(0.001):
                return

    with ThreadPoolExecutor() as pool:
        counted = pool.submit(count)
        try:
            yield
        finally:
            stopping.set()
    assert counted.result() is None and wrong == []


def test_three_shards_grow_to_four_and_shrink_back_under_load(cluster):
    # Under everysec each batch would wait up to a second for the disk.
    a, b, c, new, replica = cluster.start_nodes(5, "appendfsync no")
    before = layout(report("create", a, b, c))
    client = cluster.client()
    assert all(client("SET", f"key:{n}", n) == "OK" for n in range(1000))
    with counting(cluster, [f"count:{n}" for n in range(50)]):
        assert "rebalance" in run("add", new, "--node", a).stderr
        run("add", replica, "--replica-of", new, "--node", a)
        planned = report("rebalance", "--node", a, "--dry-run")
        assert sum(row["slots"] for row in planned) == SLOT_COUNT // 4

        # No batch ends until the replica has it, so this is killed in the middle.
        def interrupt():
            with subprocess.Popen(command("rebalance", "--node", a)) as doomed:
                wait_until(lambda: any(shard["move"] for shard in a.status()["shards"]), "a move")
                doomed.kill()

        replica.freeze(dataplane=False)
        interrupt()
        assert "rebalance --stop" in refusal("rebalance", "--node", a, "--timeout", 1)
        assert len(report("rebalance", "--node", a, "--stop")) == 1
        assert not any(shard["move"] for shard in a.status()["shards"])
        interrupt()
        replica.thaw()
        assert "slots: 100%" in run("rebalance", "--node", a).stderr
        shards = cluster.settle()
        assert [len(slots_in(shard["slots"])) for shard in shards] == [SLOT_COUNT // 4] * 4
        assert sum(len(shard["slots"]) for shard in shards) == 5
        assert "balanced" in run("rebalance", "--node", a).stdout

        done = report("remove", new, "--shard", "--node", a)
        assert [row["address"] for row in done["removed"]] == [new.name, replica.name]
    cluster.settle()
    after = report("status", "--node", a, "--timeout", 60)["nodes"]
    assert [(row["address"], len(row["ranges"])) for row in after[:3]] == [
        (address, 1) for address, *_ in before]
    assert new.ask("DBSIZE") == 0
    assert all(client("GET", f"key:{n}") == b"%d" % n for n in range(1000))


@pytest.mark.parametrize("args, complaint", [
    (["create"], "usage: shuntctl cluster create"), (["create", "localhost"], "HOST:PORT"),
    (["create", "::1:6379"], "[IPV6]:PORT"), (["add", "localhost:65536"], "is no address"),
    (["create", "localhost:1", "--replicas", 1], "give a multiple"),
    (["status", "--node", "localhost:1", "-s", "."], "not both"),
    (["rebalance", "--timeout", 0], "--timeout must be")])
def test_wrong_usage_is_named(args, complaint):
    assert complaint in refusal(*args, status=2)
