"""Runs shunt-bench, and sees from a server's side what it sent."""

import contextlib
import json
import struct
import subprocess
from pathlib import Path

from servers import BIN


def command(*options):
    return [BIN / "shunt-bench", "--json", *map(str, options)]


def rows_of(output):
    return [json.loads(line) for line in output.splitlines()]


def attempt(*options, prefix=()):
    done = subprocess.run([*prefix, *command(*options)], capture_output=True, text=True,
                          timeout=100)
    return done, rows_of(done.stdout)


def bench(*options, prefix=()):
    """The rows of a load in which nothing goes wrong."""
    done, rows = attempt(*options, prefix=prefix)
    assert done.returncode == 0 and not any(row.get("errors") for row in rows), done.stderr
    return rows


@contextlib.contextmanager
def running(*options):
    """Gives the process, and a function that waits for its rows."""
    def finish():
        output, errors = process.communicate(timeout=100)
        assert process.returncode == 0, errors
        return rows_of(output)

    with subprocess.Popen(command(*options), stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as process:
        try:
            yield process, finish
        finally:
            process.kill()


def calls(client, name, field="calls"):
    stats = client.info("commandstats").get(f"cmdstat_{name}", f"{field}=0")
    return int(dict(pair.split("=") for pair in stats.split(","))[field])


def counters(client):
    """What `-t incr` has done, by key number."""
    keys = client("KEYS", "counter:*")
    values = client.pipeline([("GET", key) for key in keys])
    return {int(key[8:]): int(value) for key, value in zip(keys, values)}


def write_trace(folder, keys):
    path = Path(folder, "keys.trace")
    path.write_bytes(struct.pack(f">{len(keys)}I", *keys))
    return path


def replay(server, path, *options):
    (row,) = bench("-h", server.host, "--trace", path, *options)
    return row


def assert_clean_load(*options):
    rows = bench("--duration", 0.2, "-t", "set,get", "-r", 500, *options)
    assert [(row["test"], row["errors"]) for row in rows] == [("set", 0), ("get", 0)]
    assert all(row["requests"] > 0 for row in rows)
