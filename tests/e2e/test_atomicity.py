"""Single commands from clients that race on several cores."""

from concurrent.futures import ThreadPoolExecutor


def client_of(shunt, key, on_its_core):
    """A connection's core goes by a hash, so this tries until it gets one that suits."""
    for _ in range(200):
        client = shunt.client()
        before = client.info("stats")["commands_steered"]
        client("GET", key)
        if (client.info("stats")["commands_steered"] > before) == on_its_core:
            return client
    raise AssertionError("connections aren't spread over the cores")


def test_no_increment_is_lost(shunt):
    def increment(client):
        return [n for _ in range(50) for n in client.pipeline([("INCR", "n")] * 40)]

    clients = [client_of(shunt, "n", on_its_core=number < 4) for number in range(16)]
    assert clients[0]("CONFIG", "RESETSTAT") == "OK"
    with ThreadPoolExecutor(16) as pool:
        seen = list(pool.map(increment, clients))
    assert all(replies == sorted(replies) for replies in seen)
    assert sorted(n for replies in seen for n in replies) == list(range(1, 32001))
    stats = shunt.client().info("stats")
    assert stats["commands_steered"] > 0 and stats["commands_borrowed"] > 0


def test_no_mget_sees_half_an_mset(shunt):
    keys = [f"key{i}" for i in range(24)]

    def write_and_read(number):
        client = clients[number]
        for turn in range(60):
            order = keys[::-1] if number % 2 else keys
            mset = ["MSET", *(part for key in order for part in (key, f"{number}.{turn}"))]
            for values in client.pipeline([mset, ["MGET", *keys]] * 10)[1::2]:
                assert len(set(values)) == 1, values

    clients = [shunt.client() for _ in range(12)]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(write_and_read, range(12)))
