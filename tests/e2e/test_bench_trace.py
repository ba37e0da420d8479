"""shunt-bench --trace."""

import lzma
import random
import struct
import subprocess
from pathlib import Path

import pytest

from bench import replay, write_trace
from evicting import VALUE, start
from servers import BIN


def bench(server, *arguments):
    """With its output as text."""
    return subprocess.run([BIN / "shunt-bench", "-h", server.host, *map(str, arguments)],
                          capture_output=True, text=True, timeout=200)


@pytest.mark.parametrize("pipeline", [1, 50])
def test_a_replay_misses_each_key_once_when_all_fit(stopped, folder, pipeline):
    client = start(stopped, "noeviction", 0)
    keys = [*random.Random(1).choices(range(100), k=500), 0xffffffff, 0xffffffff, 0x01020304]
    row = replay(stopped, write_trace(folder, keys), "-P", pipeline, "-d", 20)
    assert (row["misses"], row["hits"]) == (len(set(keys)), len(keys) - len(set(keys)))
    stats = client.info("stats")
    assert (stats["keyspace_misses"], stats["keyspace_hits"]) == (row["misses"], row["hits"])
    assert client("DBSIZE") == len(set(keys)) and client("STRLEN", f"key:{0x01020304:012}") == 20


def test_a_trace_may_be_compressed_and_a_bad_one_is_named(stopped, folder):
    client = start(stopped, "noeviction", 0)
    data = struct.pack(">20000I", *(number % 1000 for number in range(20_000)))
    path = Path(folder, "my keys.xz")
    path.write_bytes(lzma.compress(data))
    done = bench(stopped, "--trace", path, "-P", 500)
    assert done.stdout.startswith("trace: hit ratio 0.9500; 20000 requests"), done.stderr
    for contents, complaint in [(lzma.compress(data)[:-20], "damaged or cut short"),
                                (data[:7], "ends within a key"), (b"", "holds no keys")]:
        path.write_bytes(contents)
        done = bench(stopped, "--trace", path, "-P", 500)
        assert done.returncode != 0 and not done.stdout and complaint in done.stderr
    assert "No such file" in bench(stopped, "--trace", f"{folder}/none").stderr
    assert "doesn't go with --trace" in bench(stopped, "--trace", path, "-t", "get").stderr

    client.pipeline([("FLUSHALL",), ("SET", "k", VALUE * 1000), ("CONFIG", "SET", "maxmemory", 1)])
    done = bench(stopped, "--trace", write_trace(folder, [1, 2]))
    assert done.returncode == 1 and "OOM" in done.stderr
