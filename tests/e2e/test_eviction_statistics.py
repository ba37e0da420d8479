"""INFO eviction and CACHE.CURVE."""

import random
import time

import pytest

from bench import replay, write_trace
from evicting import MB, fill, names, read, start, stop_evicting, used
from tools.compare.hosts import wait_until
from tools.compare.sections.hits import exact_lru_hit_ratio


def curve(client):
    return {size: float(ratio) for size, ratio in client("CACHE.CURVE")}


def fields(line):
    return {name: int(value) for name, value in (pair.split("=") for pair in line.split(","))}


def report(client):
    """INFO eviction, once control has taken in every sample so far."""
    client("CACHE.CURVE")
    return client.info("eviction")


@pytest.mark.parametrize("policy, most_misses", [("allkeys-lru", 1.03), ("allkeys-s3fifo", 0.95)])
def test_hits_match_exact_lru_and_the_curve_matches_reruns(stopped, folder, policy, most_misses):
    keys = random.Random(2).choices(range(15_000), [rank ** -0.8 for rank in range(1, 15_001)],
                                    k=40_000)
    client = start(stopped, policy, MB, directives=("--appendonly", "no"))
    hits = 0
    # Control takes in each part's samples before the next, or a stall of it would lose most.
    for first in range(0, len(keys), 4000):
        part = write_trace(folder, keys[first:first + 4000])
        hits += replay(stopped, part, "-P", 64, "-d", 500)["hits"]
        predicted = curve(client)
    real, path = {MB: hits / len(keys)}, write_trace(folder, keys)
    assert 1 - real[MB] < most_misses * (1 - exact_lru_hit_ratio(keys, client("DBSIZE")))
    assert [size / MB for size in predicted] == [0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4]
    for size in MB // 2, 2 * MB:
        client.pipeline([("FLUSHALL",), ("CONFIG", "SET", "maxmemory", size)])
        real[size] = replay(stopped, path, "-P", 64, "-d", 500)["hit_ratio"]
        assert abs(real[size] - real[MB]) > 0.06
    assert {size: predicted[size] for size in real} == pytest.approx(real, abs=0.03)


def test_the_curve_says_what_it_lacks(stopped):
    client = start(stopped, "noeviction", 0)
    assert "cache-sampling yes" in client("CACHE.CURVE").text
    client("CONFIG", "SET", "cache-sampling", "yes")
    assert "maxmemory, which is 0" in client("CACHE.CURVE").text
    client("CONFIG", "SET", "maxmemory", 100 * MB)
    assert client("CACHE.CURVE") == []
    client.pipeline([("GET", "k"), ("SET", "k", "v"), ("GET", "k"), ("GET", "k"), ("GET", "k")])
    assert set(curve(client).values()) == {0.75}
    client("CONFIG", "RESETSTAT")
    assert client("CACHE.CURVE") == []
    client("CONFIG", "SET", "cache-sampling", "no", "maxmemory-policy", "allkeys-lru")
    assert client.info("eviction")["sampled_keys"] == 0 and "sampled" in client("CACHE.CURVE").text


def test_more_memory_is_not_promised_to_bring_back_deleted_keys(stopped):
    client = start(stopped, "allkeys-lru")
    keys = names("k", 3000)
    fill(client, keys)
    client("DEL", *keys)
    read(client, keys)
    assert set(curve(client).values()) == {0}


def test_evicted_keys_are_described(stopped):
    client = start(stopped, "allkeys-lru", 0)
    began = time.monotonic()
    keys = names("k", 1000)
    fill(client, keys)
    time.sleep(0.2)
    read(client, keys[:250])
    client("CONFIG", "SET", "maxmemory", 1)
    wait_until(lambda: client("DBSIZE") == 0, "every key to go")
    most_ms = (time.monotonic() - began) * 1000 * 1.1
    info = report(client)
    assert info["sampled_evictions"] == info["evicted_ahead"] == 1000
    assert float(info["evicted_never_read_share"]) == 0.75
    ages, idles = fields(info["evicted_age_ms"]), fields(info["evicted_idle_ms"])
    assert 180 <= ages["p50"] <= ages["p90"] <= most_ms and 180 <= idles["p50"] <= most_ms
    client("CONFIG", "RESETSTAT")
    assert report(client)["sampled_evictions"] == 0


def test_misses_on_evicted_keys_are_told_from_others(stopped):
    client = start(stopped, "allkeys-lru")
    keys = names("k", 2500)
    fill(client, keys)
    lost = len(keys) - stop_evicting(client)
    read(client, keys + names("never", lost))
    client("CONFIG", "SET", "maxmemory", 2 * MB)
    info = report(client)
    assert info["misses_on_evicted_keys"] == lost > 0
    assert float(info["misses_on_evicted_share"]) == 0.5


def test_causes_and_cores_add_up(stopped):
    client = start(stopped, "allkeys-random")
    fill(client, names("k", 3000))
    # The second of these finds the store a megabyte over.
    client.pipeline([("SETRANGE", "big", MB, "x"), ("SET", "next", "v")])
    stop_evicting(client)
    client("SET", "left", "v", "PX", 1)
    client("EVAL", "redis.call('set', KEYS[1], 1, 'pxat', 1) redis.call('del', KEYS[1])", 1, "met")
    wait_until(lambda: client.info("eviction")["expired_by_upkeep"] == 1, "the expiry")
    info, stats = client.info("eviction"), client.info("stats")
    assert info["evicted_ahead"] > 0 < info["evicted_by_writers"]
    assert info["evicted_ahead"] + info["evicted_by_writers"] == stats["evicted_keys"]
    assert info["expired_on_access"] == 1 and stats["expired_keys"] == 2
    cores = [fields(info[f"eviction_core{core}"]) for core in range(4)]
    assert all(sum(core[cause] for core in cores) == info[cause] for cause in cores[0])


def test_eviction_needs_no_control_process_and_a_new_one_samples_again(stopped):
    client = start(stopped, "allkeys-s3fifo", directives=("--appendonly", "no"))
    stopped.kill(control=True)
    fill(client, names("k", 40_000), value="v" * 100)
    assert used(client) < 2.2 * MB
    assert float(client.info("eviction")["sampled_share"]) < 0.5
    stopped.start()
    fill(client, names("more", 2000))
    assert report(client)["sampled_evictions"] > 0
