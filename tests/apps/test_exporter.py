"""prometheus-redis-exporter, which reads INFO, CONFIG, SLOWLOG, LATENCY and chosen keys."""

import contextlib
import http.client

from launcher import HERE, Launcher, serve_on_loopback, url_of
from tools.compare.hosts import wait_until


def fetch(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as web:
        try:
            web.request("GET", "/metrics")
        except ConnectionRefusedError:
            return None
        return web.getresponse().read().decode()


def scrape(server, launcher, port=9121):
    """The samples, by their names with labels, after a known history."""
    client, subscriber, waiter = server.client(), server.client(), server.client()
    client.pipeline([("CONFIG", "SET", "maxmemory", "1gb", "maxclients", 500),
                     ("CONFIG", "RESETSTAT"),
                     *[("SET", f"item:{n}", n) for n in range(100)],
                     *[("GET", f"item:{n}") for n in range(70, 110)],
                     ("EXPIRE", "item:0", 600), ("RPUSH", "queue", "a", "b", "c"),
                     ("INCR", "queue"), ("XADD", "events", "1-1", "kind", "login"),
                     ("XGROUP", "CREATE", "events", "readers", 0),
                     ("SET", "brief", 1, "PX", 1)])
    subscriber("SUBSCRIBE", "news")
    waiter.send("BLPOP", "empty", 0)
    wait_until(lambda: client.info()["blocked_clients"] == client.info()["expired_keys"] == 1,
               "a blocked client and an expired key")
    client.pipeline([("CONFIG", "SET", "slowlog-log-slower-than", 0), ("DBSIZE",),
                     ("CONFIG", "SET", "slowlog-log-slower-than", -1)])

    launcher.start("prometheus-redis-exporter", "-redis.addr", url_of(server),
                   "-web.listen-address", f"127.0.0.1:{port}", "-redis-only-metrics",
                   "-check-single-keys", "db0=queue,db0=item:7", "-count-keys", "db0=item:*",
                   "-check-single-streams", "db0=events", "-check-key-groups", "^(item):")
    pages = []
    wait_until(lambda: pages.append(fetch(port)) or pages[-1], "the exporter")
    samples = (line.rsplit(" ", 1) for line in pages[-1].splitlines() if not line.startswith("#"))
    return {name.removeprefix("redis_"): float(value) for name, value in samples}


def test_main_metrics_have_the_right_values(server, launcher):
    samples = scrape(server, launcher)
    expected = {
        "up": 1,
        'exporter_last_scrape_error{err=""}': 0,
        "connected_clients": 4,
        "blocked_clients": 1,
        "config_maxclients": 500,
        "memory_max_bytes": 1 << 30,
        'db_keys{db="db0"}': 102,
        'db_keys_expiring{db="db0"}': 1,
        'db_keys{db="db15"}': 0,
        "keyspace_hits_total": 30,
        "keyspace_misses_total": 10,
        "expired_keys_total": 1,
        "evicted_keys_total": 0,
        'commands_total{cmd="set"}': 101,
        'commands_total{cmd="get"}': 40,
        'commands_failed_calls_total{cmd="incr"}': 1,
        'errors_total{err="WRONGTYPE"}': 1,
        "pubsub_channels": 1,
        "slowlog_length": 2,
        "connected_slaves": 0,
        "loading_dump_file": 0,
        'key_size{db="db0",key="queue"}': 3,
        'key_value{db="db0",key="item:7"}': 7,
        'keys_count{db="db0",key="item:*"}': 100,
        'key_group_count{db="db0",key_group="item"}': 100,
        'stream_length{db="db0",stream="events"}': 1,
        'stream_groups{db="db0",stream="events"}': 1,
    }
    assert {name: samples.get(name) for name in expected} == expected
    assert samples["commands_processed_total"] >= 146
    for name in ("memory_used_bytes", "net_input_bytes_total", "net_output_bytes_total",
                 "connections_received_total", "start_time_seconds"):
        assert samples[name] > 0, name


def families(server, folder, port):
    folder.mkdir()
    with Launcher(server, folder) as launcher:
        return {name.split("{")[0] for name in scrape(server, launcher, port)}


def test_only_the_listed_families_are_missing(shunt, redis, tmp_path):
    ours = families(shunt, tmp_path / "shunt", 9121)
    theirs = families(serve_on_loopback(redis), tmp_path / "redis", 9122)
    listed = (HERE / "missing_metrics.txt").read_text().splitlines()
    assert sorted(theirs.difference(ours, listed)) == sorted(ours.intersection(listed)) == []
