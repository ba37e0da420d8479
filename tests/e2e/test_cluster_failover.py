"""Who writes to a shard when its primary dies, stalls, restarts or steps down."""

import concurrent.futures
import json
import shutil

import pytest

from clusters import until
from resp import Error
from rewrites import is_rewriting
from snapshots import hold_walk, release_walk

BRIEF = "cluster-node-timeout 2000\n"


def form(cluster, primary_lines="", replicas=1):
    """The replicas don't stand until stand() is called, so a stalled machine deposes nobody."""
    primary, = cluster.start_nodes(1, primary_lines)
    followers = cluster.start_nodes(replicas, "cluster-replica-no-failover yes")
    primary.change("JOIN", "PRIMARY", 0, 16383)
    for node in followers:
        node.change("JOIN", "REPLICA", primary.id)
    cluster.settle()
    return primary, *followers


def stand(*replicas):
    for node in replicas:
        assert node.ask("CONFIG", "SET", "cluster-replica-no-failover", "no") == "OK"


def write(node, key, value="v", copies=0):
    with node.client() as client:
        until(lambda: client("SET", key, value) == "OK", f"{node} to take a write")
        assert client("WAIT", copies, 60_000) >= copies


def is_fenced(client):
    reply = client("SET", "probe", "v")
    assert reply == "OK" or reply.text.startswith("CLUSTERDOWN"), reply
    return reply != "OK"


def read(node, *keys):
    return node.client().pipeline([("READONLY",), ("MGET", *keys)])[1]


def leads(node):
    until(lambda: node.status()["accepts_writes"], f"{node} to lead")


def test_the_most_advanced_replica_takes_over_and_the_others_follow_it(cluster):
    primary, *replicas = form(cluster, BRIEF, replicas=2)
    behind, ahead = sorted(replicas, key=lambda node: node.id)  # A tie would go the other way.
    write(primary, "early", copies=2)
    stand(behind)
    behind.freeze(dataplane=False)
    until(lambda: primary.ask("CLIENT", "KILL", "TYPE", "replica"), "replicas to cut off")
    write(primary, "late", copies=1)
    stand(ahead)
    primary.kill_everything()
    until(lambda: "bidding" in ahead.log, "a bid")
    behind.thaw()
    leads(ahead)
    assert ahead.ask("MGET", "early", "late") == [b"v", b"v"]
    assert ahead.info("cluster")["cluster_takeovers"] == 1

    primary.start()
    cluster.settle()
    assert primary.ask("SET", "k", "v").text.endswith(ahead.name)
    write(ahead, "after", copies=2)
    assert read(behind, "late", "after") == read(primary, "late", "after") == [b"v", b"v"]


def test_the_cores_fence_themselves_while_control_is_frozen(cluster):
    primary, replica = form(cluster, BRIEF)
    write(primary, "k", copies=1)
    client = primary.client()
    primary.freeze(dataplane=False)
    stand(replica)
    leads(replica)
    assert is_fenced(client) and client("GET", "k") == b"v"
    primary.thaw()
    cluster.settle()
    assert client("GET", "k").text.startswith("MOVED")


def test_a_primary_whose_cores_have_stopped_loses_its_lease(cluster):
    primary, replica = form(cluster, BRIEF)
    client = primary.client()
    primary.freeze(control=False)
    stand(replica)
    leads(replica)
    client.send("SET", "k", "too late")
    primary.thaw()
    assert client.read().text.startswith(("MOVED", "CLUSTERDOWN"))


def test_without_etcd_reads_go_on_and_writes_stop_until_it_is_back(cluster):
    primary, replica = form(cluster, BRIEF)
    write(primary, "k", copies=1)
    client = primary.client()
    cluster.etcd.kill()
    until(lambda: is_fenced(client), "the fence")
    assert client("GET", "k") == b"v"
    assert read(replica, "k") == [b"v"]
    cluster.etcd.start()
    write(primary, "k", copies=1)


@pytest.mark.parametrize("dying", ["control", "dataplane", "control dataplane"])
def test_a_primary_that_restarts_with_its_aof_keeps_its_place_and_every_write(cluster, dying):
    primary, replica = form(cluster)
    stand(replica)
    replica.freeze(dataplane=False)
    write(primary, "unreplicated")
    epoch = primary.shard()["epoch"]
    primary.kill(**dict.fromkeys(dying.split(), True))
    if "control" in dying:
        primary.start()
    replica.thaw()
    until(lambda: replica.shard()["epoch"] > epoch, "a new epoch")
    cluster.settle()
    assert primary.ask("GET", "unreplicated") == b"v"
    assert read(replica.catch_up(primary), "unreplicated") == [b"v"]


def test_a_primary_that_restarts_empty_steps_aside(cluster):
    primary, replica = form(cluster, "appendonly no")
    stand(replica)
    write(primary, "k", copies=1)
    primary.kill(dataplane=True)
    leads(replica)
    cluster.settle()
    assert read(replica, "k") == read(primary, "k") == [b"v"]


def reboot(node):
    node.kill_everything()
    for channel in node.channel_dir.iterdir():
        shutil.rmtree(channel)


def test_after_a_reboot_a_primary_waits_to_hear_from_its_replicas(cluster):
    primary, replica = form(cluster, "appendfsync always")
    write(primary, "k", copies=1)

    def lose_both():
        reboot(replica)
        reboot(primary)
        primary.start()
        until(lambda: (primary.shard() or {}).get("vacant"), "the primary to step aside")
        assert primary.ask("GET", "k").text.startswith("CLUSTERDOWN")

    lose_both()
    replica.start()  # It has no more than the primary, and says so.
    cluster.settle()
    assert primary.ask("GET", "k") == b"v"

    lose_both()
    assert primary.ask("CLUSTER", "FAILOVER", "FORCE") == "OK"
    leads(primary)
    assert primary.ask("GET", "k") == b"v"


def test_a_replica_that_lacks_the_data_takes_over_only_by_force(cluster):
    primary, = form(cluster, BRIEF, replicas=0)
    replica, = cluster.start_nodes(1)
    primary_id = primary.id
    primary.kill_everything()
    replica.change("JOIN", "REPLICA", primary_id)
    until(lambda: not replica.shard()["nodes"][0]["alive"], "the lease to run out")
    assert "FORCE" in replica.ask("CLUSTER", "FAILOVER").text
    assert not replica.shard()["challenged"]
    assert replica.ask("CLUSTER", "FAILOVER", "FORCE") == "OK"
    leads(replica)


def test_a_replica_whose_full_sync_ends_after_its_primary_dies_takes_over(cluster):
    primary, = form(cluster, BRIEF, replicas=0)
    replica, = cluster.start_nodes(1)
    write(primary, "{k}1"), write(primary, "{k}2")
    hold_walk(primary.ask)
    replica.change("JOIN", "REPLICA", primary.id)
    until(lambda: "making a snapshot" in replica.log, "the sync to begin")
    replica.freeze(control=False)
    release_walk(primary.ask)
    until(lambda: "turning the AOF off" in replica.log, "the load to begin")
    seen = len(replica.log)
    assert primary.ask("CLIENT", "KILL", "TYPE", "replica") == 1
    until(lambda: "is down" in replica.log[seen:], "the link to drop")
    primary.kill_everything()
    replica.thaw()
    leads(replica)
    assert replica.ask("MGET", "{k}1", "{k}2") == [b"v", b"v"]


def test_a_replica_that_missed_an_epoch_does_not_overwrite_it(cluster):
    primary, replica = form(cluster, BRIEF)
    replica.stop()
    primary.stop()
    write(primary.start(), "later")
    primary.stop()
    stand(replica.start())
    until(lambda: replica.shard() and not replica.shard()["nodes"][0]["alive"], "the lease's end")
    cluster.etcd.ctl("get", "nothing")
    assert not replica.shard()["challenged"] and not replica.status()["has_data"]
    leads(primary.start())
    assert primary.ask("GET", "later") == b"v"


def test_a_primary_that_has_lost_its_files_does_not_overwrite_a_rebooted_replica(cluster):
    primary, replica = form(cluster, "appendfsync always")
    write(primary, "k", copies=1)
    until(lambda: not is_rewriting(replica), "the replica's AOF")
    replica.stop()
    (replica.dir / "shunt.node").write_text(
        (replica.dir / "shunt.node").read_text().splitlines()[0])  # As a power cut leaves it.
    reboot(primary)
    shutil.rmtree(primary.dir / "appendonlydir")
    primary.start().stop()  # Which leaves an AOF, with nothing in it.
    primary.start(), replica.start()
    until(lambda: "files_worth" in cluster.etcd.ctl("get", f"/shunt/shunt/alive/{replica.id}"),
          "the replica's bid")
    until(lambda: (primary.shard() or {}).get("vacant"), "the primary to step aside")
    assert replica.ask("CLUSTER", "FAILOVER", "FORCE") == "OK"
    leads(replica)
    assert replica.ask("GET", "k") == b"v"


def test_a_claim_that_landed_unseen_does_not_cost_a_primary_its_place(cluster):
    primary, replica = form(cluster)
    key = f"/shunt/shunt/shards/{primary.shard()['id']}"
    replica.kill_everything()
    primary.stop()
    record = json.loads(cluster.etcd.ctl("get", "--print-value-only", key))
    cluster.etcd.ctl("put", key, json.dumps({**record, "epoch": record["epoch"] + 1}))
    with (primary.dir / "shunt.node").open("a") as file:
        file.write(f"claimed-epoch {record['epoch'] + 1}\n")
    leads(primary.start())


def test_a_replica_follows_only_its_own_primary_and_wait_counts_only_members(cluster, fleet):
    primary, replica = form(cluster)
    outsider = fleet.shunt().follow(primary)
    replica.freeze(dataplane=False)
    client = primary.client()
    assert client("SET", "k", "v") == "OK"
    outsider.catch_up(primary)
    assert client("WAIT", 1, 300) == 0
    replica.thaw()
    assert client("WAIT", 1, 60_000) == 1

    outsider.stop()
    primary.stop()
    shutil.rmtree(primary.dir / "appendonlydir")
    primary.start("--cluster-enabled", "no", "--cluster-etcd", "")
    until(lambda: "isn't the node that you were told" in replica.log, "the refusal")
    assert read(replica, "k") == [b"v"]


def test_a_replica_that_connects_again_replaces_its_old_connection(cluster):
    primary, replica = form(cluster)
    replica_id, again = replica.id, primary.client()
    replica.freeze(dataplane=False)
    assert again("REPLCONF", "shunt-node", replica_id, "shunt-primary", primary.id) == "OK"
    again.send("PSYNC", "?", -1)
    until(lambda: "it has connected again" in primary.log, "the old one to go")
    until(lambda: primary.info()["connected_slaves"] == 1, "one replica")


def test_a_planned_failover_loses_no_write_and_gives_only_redirections(cluster):
    nodes = form(cluster)
    client, done = cluster.client(), []

    def count():
        for expected in range(1, 1_000_000):
            assert client("INCR", "n") == expected
            if done:
                return

    with concurrent.futures.ThreadPoolExecutor() as pool:
        counting = pool.submit(count)
        try:
            for heir in 3 * nodes[::-1]:
                heir.change("FAILOVER")
                leads(heir)
                cluster.settle()
        finally:
            done.append(True)
        counting.result()
    assert [node.syncs_given()[0] for node in nodes] == [1, 0]


def test_a_planned_failover_is_called_off_if_the_heir_stalls(cluster):
    primary, heir = form(cluster, BRIEF)

    def order():
        cluster.settle()
        primary.freeze(dataplane=False)
        reply = heir.ask("CLUSTER", "FAILOVER")
        if not isinstance(reply, Error):
            heir.freeze()
        primary.thaw()
        return reply == "OK"

    until(order, "the order")
    until(lambda: "the failover is called off" in primary.log, "the primary to give up")
    leads(primary)
    heir.thaw()
    shard, = cluster.settle()
    assert shard["nodes"][0]["id"] == primary.id


def test_the_slots_of_a_primary_that_is_gone_for_good_can_be_given_anew(cluster):
    primary, = form(cluster, BRIEF, replicas=0)
    successor, = cluster.start_nodes(1)
    primary_id, client = primary.id, primary.client()
    until(lambda: successor.status()["shards"], "the map")
    assert "still has slots" in successor.ask("SHUNT.CLUSTER", "REMOVE", primary_id).text
    primary.freeze(dataplane=False)
    until(lambda: not successor.status()["shards"][0]["nodes"][0]["alive"], "the lease to run out")
    successor.change("REMOVE", primary_id, "FORCE")
    successor.change("JOIN", "PRIMARY", 0, 16383)
    leads(successor)
    assert is_fenced(client)
