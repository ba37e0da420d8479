"""Libraries of functions across cores, restarts and servers."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

from resp import Error
from tools.compare.hosts import wait_until


def library(name, body):
    return f"#!lua name={name}\nredis.register_function('{name}', function(keys, args) {body} end)"


def test_racing_changes_replay_to_the_same_libraries(shunt):
    def work(number, client):
        for turn in range(40):
            name = f"f{turn % 5}"
            client("FUNCTION", "LOAD", library(name, f"return {number}"))
            reply = client("FCALL", name, 0)
            assert reply in range(8) or reply == Error("ERR Function not found")
            client("FUNCTION", "DELETE", f"f{(turn + number) % 7}")
        client("FUNCTION", "LOAD", "REPLACE", library("last", f"return {number}"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8), [shunt.client() for _ in range(8)]))
    before = shunt.client()("FUNCTION", "LIST", "WITHCODE")
    assert before
    shunt.kill(dataplane=True, control=True)
    assert shunt.start().client()("FUNCTION", "LIST", "WITHCODE") == before


def test_every_core_runs_the_latest_library(shunt):
    clients = [shunt.client() for _ in range(12)]
    for version, loader in enumerate(clients[:4]):
        loader("FUNCTION", "LOAD", "REPLACE", library("f", f"return {version}"))
        assert [client("FCALL", "f", 0) for client in clients] == [version] * 12


def test_dumps_pass_between_shunt_and_redis(shunt, client, redis):
    theirs = redis.start().client()
    client("FUNCTION", "LOAD", library("ours", "return 1" + " " * 500))
    theirs("FUNCTION", "LOAD", library("theirs", "return 2"))
    assert theirs("FUNCTION", "RESTORE", client("FUNCTION", "DUMP")) == "OK"
    both = theirs("FUNCTION", "DUMP")
    assert client("FUNCTION", "RESTORE", both) == Error("ERR Library ours already exists")
    assert client("FUNCTION", "RESTORE", both[:-1] + b"?", "FLUSH").text.startswith("ERR DUMP")
    assert client("FCALL", "theirs", 0) == Error("ERR Function not found")
    assert client("FUNCTION", "RESTORE", both, "REPLACE") == "OK"
    assert shunt.stop() == 0
    for server in (theirs, shunt.start().client()):
        assert [server("FCALL", name, 0) for name in ("ours", "theirs")] == [1, 2]


def test_a_running_function_is_shown_and_killed(shunt, client):
    client("FUNCTION", "LOAD", library("spin", "while true do end"))
    runner = shunt.client()
    runner.send("FCALL", "spin", 1, "key")
    wait_until(lambda: client("FUNCTION", "STATS")[1], "the function")
    assert client("FUNCTION", "STATS")[1][:4] == [
        b"name", b"spin", b"command", [b"FCALL", b"spin", b"1", b"key"]]
    assert client("FUNCTION", "KILL") == "OK"
    assert "killed by user" in runner.read().text


def test_a_load_that_never_ends_changes_nothing(client):
    client("FUNCTION", "LOAD", library("f", "return 1"))
    reply = client("FUNCTION", "LOAD", "REPLACE", library("f", "return 2") + " while true do end")
    assert "FUNCTION LOAD timeout" in reply.text
    assert client("FCALL", "f", 0) == 1


def test_a_replaced_library_makes_room_for_the_new_one(stopped):
    client = stopped.start("--script-memory-limit", "1mb").client()
    padding = " " * 600_000
    for version in range(2):
        assert client("FUNCTION", "LOAD", "REPLACE",
                      library("f", f"return {version}{padding}")) == b"f"
    assert client("FUNCTION", "RESTORE", client("FUNCTION", "DUMP"), "REPLACE") == "OK"
    assert client("FUNCTION", "LOAD", "REPLACE", library("g", padding)) == Error(
        "OOM the libraries' code would pass script-memory-limit")
    assert client("FCALL", "f", 0) == 1


def test_a_lower_memory_limit_does_not_stop_a_replay(stopped):
    client = stopped.start().client()
    client("FUNCTION", "LOAD", library("f", f"return #'{'x' * 2_000_000}'"))
    stopped.stop()
    client = stopped.start("--script-memory-limit", "1mb").client()
    assert client("CONFIG", "SET", "script-memory-limit", "64mb") == "OK"
    assert client("FCALL", "f", 0) == 2_000_000


def test_each_function_is_found_as_libraries_come_and_go(client):
    random, libraries = Random(1), {}
    for step in range(300):
        library, names = f"l{random.randrange(12)}", random.sample(range(120), 3)
        if step % 5 == 4:
            client("FUNCTION", "DELETE", library)
            libraries.pop(library, None)
        else:
            code = f"#!lua name={library}\n" + "".join(
                f"redis.register_function('f{name}', function() return {step} end) "
                for name in names)
            is_taken = any(name in others for other, others in libraries.items()
                           if other != library for name in names)
            assert isinstance(client("FUNCTION", "LOAD", "REPLACE", code), Error) == is_taken
            if not is_taken:
                libraries[library] = dict.fromkeys(names, step)
        replies = client.pipeline([("FCALL", f"F{name}", 0) for name in range(120)])
        assert {name: reply for name, reply in enumerate(replies) if isinstance(reply, int)} == {
            name: at for functions in libraries.values() for name, at in functions.items()}
