"""INFO's own form, and what it says of the cores' turns."""

import re
import time


def test_info_gives_no_field_twice(client):
    lines = client("INFO", "everything").decode().splitlines()
    names = [line.split(":")[0] for line in lines if ":" in line]
    assert "used_memory" in names and [name for name in names if names.count(name) > 1] == []


def turns(client):
    rows = [text for name, text in client.info("cpu").items() if re.fullmatch(r"core_\d+", name)]
    return [{name: int(number) for name, number in re.findall(r"(\w+)=(\d+)", row)} for row in rows]


def test_each_core_reports_its_busy_time_and_its_longest_turn(client):
    assert [core["longest_turn_cpu_us"] for core in turns(client)] == [0] * 4
    client("CONFIG", "SET", "track-turn-cpu", "yes")
    client("CONFIG", "RESETSTAT")
    began = time.monotonic()
    client("EVAL", "for i = 1, 10000000 do end", 0)
    cores = turns(client)
    elapsed_us = (time.monotonic() - began) * 1e6
    # No machine runs ten million steps of Lua in a millisecond.
    assert max(core["busy_us"] for core in cores) > 1000
    assert max(core["longest_turn_us"] for core in cores) > 0
    assert 0 < max(core["longest_turn_cpu_us"] for core in cores) < elapsed_us
