"""Stock clients, unchanged."""

import subprocess

import pytest
import redis as redis_py

STRING_TESTS = "ping_inline,ping_mbulk,set,get,incr,mset"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, check=True, timeout=100, **options)


def test_redis_cli(any_shunt):
    script = b"set greeting hello\nappend greeting ' world'\nget greeting\ncommand count\n"
    lines = run("redis-cli", "-h", any_shunt.host, input=script).stdout.split(b"\n")
    assert lines[:3] == [b"OK", b"11", b"hello world"] and int(lines[3]) > 40
    assert run("redis-cli", "-3", "-h", any_shunt.host, "--scan").stdout == b"greeting\n"


@pytest.mark.parametrize("pipeline", ["1", "16"])
def test_redis_benchmark(any_shunt, pipeline):
    done = run("redis-benchmark", "-h", any_shunt.host, "-t", STRING_TESTS, "-n", "8000",
               "-P", pipeline, "--csv")
    assert done.stderr == b"" and len(done.stdout.splitlines()) == 7
    assert any_shunt.client()("GET", "counter:__rand_int__") == b"8000"


def test_redis_py(any_shunt):
    with redis_py.Redis(any_shunt.host, db=3, client_name="shop") as client:
        assert client.set("a", "1", ex=100) and client.incrby("a", 41) == 42
        assert client.pipeline(transaction=False).get("a").ttl("b").execute() == [b"42", -2]
        assert client.client_getname() == "shop"
        assert client.info()["db3"]["expires"] == 1
        assert client.command()["mset"]["step_count"] == 2


def test_ping_is_answered(shunt):
    done = run("ping", "-c", "2", "-i", "0.1", "-s", "1471", shunt.host)
    assert b" 0% packet loss" in done.stdout
