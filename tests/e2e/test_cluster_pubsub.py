"""PUBLISH between a cluster's nodes, and shard channels between a shard's."""

import random
import time

import pytest

from clusters import Cluster, key_in
from resp import Error, encode
from servers import THREE_CORES
from tools.compare.hosts import wait_until

LOGIN = ("user nodes on >secret +psync +replconf +ping +shunt.publish\n"
         "masteruser nodes\nmasterauth secret\n")


@pytest.fixture(scope="module")
def formed():
    with Cluster(LOGIN, cores=THREE_CORES) as cluster:
        (first, replica), (second, other_replica) = cluster.form(shards=2, replicas=1)
        yield cluster, [first, replica, second, other_replica]


@pytest.fixture
def nodes(formed):
    """A primary, its replica, and then the other shard's two."""
    cluster, nodes = formed
    cluster.settle()
    drain(nodes)
    yield nodes
    for node in nodes:
        node.hang_up()


def drain(nodes):
    """A node's messages stay in order, so none from an earlier test comes after these."""
    listeners = [subscribe(node, "last") for node in nodes]
    for node in nodes:
        assert node.ask("PUBLISH", "last", "") == 1
    for listener in listeners:
        hear(listener, len(nodes))
    for node in nodes:
        node.hang_up()
        wait_until(lambda: node.ask("CLIENT", "LIST", "TYPE", "pubsub") == b"", "subscribers to go")


def subscribe(node, channel, how="SUBSCRIBE"):
    listener = node.client()
    assert listener(how, channel) == [how.lower().encode(), channel.encode(), 1]
    return listener


def hear(listener, count):
    return [listener.read()[-1] for _ in range(count)]


def assert_silent(listener):
    assert listener("PING") == [b"pong", b""]


def dropped(node):
    return node.info("cluster")["cluster_messages_dropped"]


def test_every_node_hears_every_publisher_once_and_in_order(nodes):
    listeners = [subscribe(node, "news") for node in nodes]
    listeners.append(subscribe(nodes[1], "n*", "PSUBSCRIBE"))
    for number, node in enumerate(nodes):
        script = "return redis.call('PUBLISH', 'news', ARGV[1])"
        # One order for the node, whichever of its cores a message came to.
        for count in range(0, 40, 4):
            said = [f"{number}:{count + n}" for n in range(4)]
            here = 1 + (number == 1)
            assert node.client().pipeline([
                ("PUBLISH", "news", said[0]), ("MULTI",), ("PUBLISH", "news", said[1]),
                ("EVAL", script, 0, said[2]), ("EXEC",), ("EVAL", script, 0, said[3]),
            ]) == [here, "OK", "QUEUED", "QUEUED", [here, here], here]
    for listener in listeners:
        heard = hear(listener, 160)
        for number in range(4):
            assert [message for message in heard if message.startswith(b"%d:" % number)] == [
                b"%d:%d" % (number, count) for count in range(40)]
    nodes[1].catch_up(nodes[0])
    nodes[3].catch_up(nodes[2])
    for listener in listeners:
        assert_silent(listener)
    assert " user=nodes " in nodes[2].ask("CLIENT", "LIST", "TYPE", "normal").decode()


def test_any_bytes_and_any_size_arrive_whole(nodes):
    listener, publisher = subscribe(nodes[2], "*", "PSUBSCRIBE"), nodes[0].client()
    for channel, message in [(b"", b""), (b"\r\n\0", b"\0%s\r\n"), (b"c" * 100_000, b"m"),
                             (b"big", random.Random(1).randbytes(3_000_000))]:
        assert publisher("PUBLISH", channel, message) == 0
        assert listener.read() == [b"pmessage", b"*", channel, message]


def test_a_burst_loses_nothing(nodes):
    listener, publisher = subscribe(nodes[2], "burst"), nodes[0].client()
    before = dropped(nodes[0])
    messages = [b"%0100d" % n for n in range(30_000)]
    publisher.socket.sendall(b"".join(encode("PUBLISH", "burst", each) for each in messages))
    assert hear(listener, len(messages)) == messages
    assert dropped(nodes[0]) == before and nodes[0].info("stats")["broadcasts_dropped"] == 0


def test_keyspace_notifications_stay_on_their_node(nodes):
    near, far = (subscribe(node, "*", "PSUBSCRIBE") for node in (nodes[0], nodes[2]))
    assert nodes[0].client().pipeline([
        ("CONFIG", "SET", "notify-keyspace-events", "E$"), ("SET", key_in(0, 8191), 1),
        ("CONFIG", "SET", "notify-keyspace-events", ""), ("PUBLISH", "after", "end"),
    ]) == ["OK", "OK", "OK", 1]
    assert hear(near, 2) == [key_in(0, 8191).encode(), b"end"] and hear(far, 1) == [b"end"]


def test_a_shard_channel_reaches_the_shards_replica(nodes):
    channel = key_in(0, 8191)
    listeners = [subscribe(node, channel, "SSUBSCRIBE") for node in nodes[:2]]
    assert nodes[0].client().pipeline(("SPUBLISH", channel, n) for n in range(50)) == [1] * 50
    for node in nodes[1:]:
        assert node.client()("SPUBLISH", channel, "astray").text.startswith("MOVED")
    for listener in listeners:
        assert hear(listener, 50) == [b"%d" % n for n in range(50)]
        assert_silent(listener)


def test_a_frozen_node_holds_nobody_up_and_misses_only_the_oldest(nodes):
    origin, frozen = nodes[0], nodes[3]
    healthy, late = subscribe(nodes[2], "feed"), subscribe(frozen, "feed")
    publisher, before, count = origin.client(), dropped(origin), 0
    assert publisher("CONFIG", "SET", "cluster-link-sendbuf-limit", "1mb") == "OK"
    assert frozen.ask("CONFIG", "SET", "client-output-buffer-limit", "pubsub 0 0 0") == "OK"
    frozen.freeze()
    while f"{frozen.host} port 6379, are missing messages: it is behind" not in origin.log:
        message = (b"%d" % count).ljust(100_000)
        assert publisher("PUBLISH", "feed", message) == 0 and hear(healthy, 1) == [message]
        count += 1
        assert count < 1000
    assert publisher("CONFIG", "SET", "cluster-link-sendbuf-limit", 0) == "OK"
    frozen.thaw()
    heard = []
    while heard[-1:] != [count - 1]:
        heard.append(int(late.read()[-1]))
    assert heard == sorted(set(heard)) and 0 < count - len(heard) <= dropped(origin) - before


def test_a_node_that_was_dead_hears_what_is_published_after_its_return(nodes):
    origin, victim = nodes[0], nodes[3]
    before = dropped(origin)
    victim.ask("CLIENT", "KILL", "USER", "nodes")
    victim.stop()
    assert origin.ask("PUBLISH", "news", "missed") == 0
    wait_until(lambda: dropped(origin) > before, "the message to be given up")
    listener = subscribe(victim.start(), "news")
    assert origin.ask("PUBLISH", "news", "heard") == 0
    assert hear(listener, 1) == [b"heard"]


def test_nothing_is_lost_on_the_old_connection_of_a_node_that_crashed(nodes):
    origin, victim = nodes[1], nodes[3]
    before = origin.info("cluster")["cluster_messages_delivered"]
    assert origin.ask("PUBLISH", "news", "dials") == 0
    wait_until(lambda: origin.info("cluster")["cluster_messages_delivered"] >= before + 3,
               "every node to confirm")
    victim.kill(dataplane=True)
    wait_until(victim.is_ready, "a new data plane")
    listener = subscribe(victim, "news")
    assert origin.ask("PUBLISH", "news", "heard") == 0
    assert hear(listener, 1) == [b"heard"]


def test_a_message_that_comes_with_the_answer_to_a_ping_is_sent_once(nodes):
    """Control wakes to find both a new message and the PONG that an older one was waiting for."""
    origin, slow = nodes[0], nodes[2]
    near, far = subscribe(nodes[1], "news"), subscribe(slow, "news")
    for _ in range(5):  # Which of the two control sees first is the kernel's choice.
        publisher, prober = origin.client(), slow.client()
        time.sleep(0.05)  # Longer than an idle connection is trusted.
        slow.freeze()
        assert publisher("PUBLISH", "news", 1) == 0 and hear(near, 1) == [b"1"]
        with origin.frozen():
            assert publisher("PUBLISH", "news", 2) == 0
            slow.thaw()
            assert slow.ask("PING") == prober("PING") == "PONG"  # By now origin has its own.
        assert hear(far, 2) == [b"1", b"2"]
        assert publisher("PUBLISH", "news", 3) == 0 and hear(far, 1) == [b"3"]
        assert hear(near, 2) == [b"2", b"3"]


def test_publishers_outlast_a_control_process_that_is_frozen_or_dead(nodes):
    origin = nodes[3]
    near, far = subscribe(origin, "feed"), subscribe(nodes[0], "feed")
    publisher, messages = origin.client(), [b"%01000d" % n for n in range(500)]
    with origin.frozen():
        assert publisher.pipeline(("PUBLISH", "feed", each) for each in messages) == [1] * 500
        assert hear(near, 500) == messages
    assert hear(far, 500) == messages

    origin.kill(control=True)
    wait_until(lambda: "the control process has gone" in origin.log, "the data plane to notice")
    assert publisher("PUBLISH", "feed", "local") == 1
    assert publisher.info("stats")["broadcasts_dropped"] == 1
    origin.start()
    assert publisher("PUBLISH", "feed", "again") == 1
    assert hear(near, 2) == [b"local", b"again"] and hear(far, 1) == [b"again"]


@pytest.mark.parametrize("password, complaint", [("wrong", "WRONGPASS"), ("", "NOPERM")])
def test_a_refused_login_is_explained_and_can_be_put_right(nodes, password, complaint):
    origin, target = nodes[2], nodes[1]
    listener = subscribe(target, "news")
    assert origin.ask("PUBLISH", "news", "before") == 0 and hear(listener, 1) == [b"before"]
    assert target.ask("ACL", "SETUSER", "default", "-shunt.publish") == "OK"
    assert isinstance(target.ask("SHUNT.PUBLISH", "news", "forged"), Error)
    assert origin.ask("CONFIG", "SET", "masterauth", password) == "OK"
    assert target.ask("CLIENT", "KILL", "USER", "nodes") >= 1

    def is_explained():
        origin.ask("PUBLISH", "other", "")
        return f"{target.host} port 6379, are missing messages: {complaint}" in origin.log

    wait_until(is_explained, "the warning")
    assert origin.ask("CONFIG", "SET", "masterauth", "secret") == "OK"
    assert origin.ask("PUBLISH", "news", "after") == 0 and hear(listener, 1) == [b"after"]


def test_messages_pass_while_etcd_is_down_and_writes_are_fenced():
    with Cluster(node_timeout_ms=2000) as cluster:
        [origin], [other] = cluster.form(shards=2)
        listener = subscribe(other, "news")
        cluster.etcd.kill()
        wait_until(lambda: not origin.status()["accepts_writes"], "the fence")
        assert origin.client().pipeline([
            ("PUBLISH", "news", 1), ("MULTI",), ("PUBLISH", "news", 2), ("EXEC",),
            ("EVAL", "return redis.call('PUBLISH', 'news', 3)", 0),
        ]) == [0, "OK", "QUEUED", [0], 0]
        assert hear(listener, 3) == [b"1", b"2", b"3"]

        origin.stop()
        assert origin.start().ask("PUBLISH", "news", "with no map") == 0
        wait_until(lambda: dropped(origin) == 1, "the count")
