"""Blocked clients, whichever core they and their writers are on."""

from concurrent.futures import ThreadPoolExecutor

from resp import NULL_ARRAY, Error, encode
from tools.compare.hosts import wait_until
from waiters import blocked


def test_waiters_are_served_oldest_first_before_the_writer_unlatches(shunt, client):
    waiters = [blocked(shunt, client, "BLPOP", f"other{i}", "queue", 0) for i in range(12)]
    assert client.pipeline([("RPUSH", "queue", *range(13)), ("LRANGE", "queue", 0, -1)]) == [
        13, [b"12"]]
    assert [waiter.read() for waiter in waiters] == [[b"queue", b"%d" % i] for i in range(12)]
    assert client.info("clients")["blocked_clients"] == 0


def test_one_push_wakes_a_chain_of_moves_across_shards(shunt, client):
    movers = [blocked(shunt, client, "BLMOVE", f"step{i}", f"step{i + 1}", "LEFT", "RIGHT", 0)
              for i in range(10)]
    late = blocked(shunt, client, "BLPOP", "step5", 0)
    assert client.pipeline([("RPUSH", "step0", "parcel"), ("KEYS", "*")]) == [1, [b"step10"]]
    assert [mover.read() for mover in movers] == [b"parcel"] * 10
    assert client("CLIENT", "UNBLOCK", late.id) == 1 and late.read() == NULL_ARRAY
    shunt.stop()
    assert shunt.start().client().pipeline([("DBSIZE",), ("LRANGE", "step10", 0, -1)]) == [
        1, [b"parcel"]]


def test_a_transaction_is_seen_only_whole(shunt, client):
    waiter = blocked(shunt, client, "BLPOP", "k", 0)
    client.pipeline([("MULTI",), ("RPUSH", "k", "gone"), ("DEL", "k"), ("EXEC",)])
    client.pipeline([("SET", "k", "no list"), ("DEL", "k")])
    client.pipeline([("MULTI",), ("RPUSH", "k", "b"), ("LPUSH", "k", "a"), ("EXEC",)])
    assert waiter.read() == [b"k", b"a"]


def test_commands_behind_a_blocked_one_wait_their_turn(shunt, client):
    client.socket.sendall(encode("BLPOP", "k", 0.05) + encode("RPUSH", "k", "x"))
    assert [client.read(), client.read()] == [NULL_ARRAY, 1]


def test_a_waiter_that_has_gone_takes_nothing(shunt, client):
    gone, dismissed = (blocked(shunt, client, "BLPOP", "k", 0) for _ in range(2))
    gone.close()
    assert client("CLIENT", "UNBLOCK", dismissed.id, "ERROR") == 1
    assert dismissed.read() == Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
    wait_until(lambda: client.info("clients")["blocked_clients"] == 0, "the close")
    assert client.pipeline([("RPUSH", "k", "x"), ("LLEN", "k")]) == [1, 1]


def test_swapdb_wakes_waiters_and_watchers(shunt, client):
    waiter, watcher = blocked(shunt, client, "BLPOP", "k", 0), shunt.client()
    watcher("WATCH", "s")
    client.pipeline([("SELECT", 1), ("RPUSH", "k", "x"), ("SET", "s", 1), ("SWAPDB", 0, 1)])
    assert waiter.read() == [b"k", b"x"]
    assert watcher.pipeline([("MULTI",), ("EXEC",)])[1] == NULL_ARRAY


def test_popping_the_last_element_fires_watch_and_deletes_the_key(shunt, client):
    client.pipeline([("RPUSH", "k", "x"), ("WATCH", "k")])
    assert shunt.client()("BLPOP", "k", 0) == [b"k", b"x"]
    assert client.pipeline([("MULTI",), ("EXEC",), ("EXISTS", "k")])[1:] == [NULL_ARRAY, 0]
    shunt.stop()
    assert shunt.start().client()("EXISTS", "k") == 0


def test_flushall_exec_and_blocked_clients_all_meet(shunt, client):
    def consume(own):
        for _ in range(200):
            own("BLMOVE", "a", "b", "LEFT", "RIGHT", 0.002)
            own("BLPOP", "b", "c", 0.002)

    def produce(own):
        for turn in range(300):
            own.pipeline([("MULTI",), ("RPUSH", "a", 1), ("RPUSH", "c", 2), ("DBSIZE",), ("EXEC",),
                          ("FLUSHALL",) if turn % 7 == 0 else ("PING",)])

    with ThreadPoolExecutor(10) as pool:
        for future in [pool.submit(work, shunt.client()) for work in [consume, produce] * 5]:
            future.result()
    assert client.info("clients")["blocked_clients"] == 0


def test_racing_timeouts_lose_and_repeat_no_element(shunt, client):
    def consume(own):
        taken = []
        while (reply := own("BLPOP", "q1", "q2", "stop", 0.001)) != [b"stop", b"x"]:
            taken += [] if reply == NULL_ARRAY else [int(reply[1])]
        return taken

    with ThreadPoolExecutor(8) as pool:
        consumers = [pool.submit(consume, shunt.client()) for _ in range(8)]
        producers = [shunt.client() for _ in range(4)]
        for i in range(2000):
            producers[i % 4]("RPUSH", f"q{1 + i % 2}", i)
        client("RPUSH", "stop", *"x" * 8)
        assert sorted(i for consumer in consumers for i in consumer.result()) == list(range(2000))
