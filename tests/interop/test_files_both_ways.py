"""Every type, through each kind of file, from each peer to Shunt and from Shunt to each peer."""

import shutil

import pytest

from every_type import assert_same, contents, fill, run_all
from rewrites import rewrite
from servers import FOUR_CORES


def fill_base_and_increment(client):
    fill(client, [0, 15])
    assert rewrite(client) == "ok"
    fill(client, [3])
    run_all(client, [("LPOP", "list:3"), ("MULTI",), ("RENAME", "set:3", "renamed"),
                     ("PERSIST", "timed"), ("EXEC",)])
    return contents(client)


def test_a_peers_dump_loads(peer, stopped):
    theirs = peer.start().client()
    fill(theirs)
    theirs("SAVE")
    shutil.copy(peer.dir / "dump.rdb", stopped.dir)
    assert_same(contents(stopped.start("--cores", FOUR_CORES).client()), contents(theirs))


@pytest.mark.parametrize("rdb_base", ["yes", "no"])
def test_a_peers_aof_loads(peer, stopped, rdb_base):
    peer.start("--appendonly", "yes", "--aof-use-rdb-preamble", rdb_base)
    expected = fill_base_and_increment(peer.client())
    peer.stop()
    shutil.copytree(peer.dir / "appendonlydir", stopped.dir / "appendonlydir")
    assert_same(contents(stopped.start("--cores", FOUR_CORES).client()), expected)
    assert stopped.client().info("stats")["unexpected_error_replies"] == 0


def test_a_peers_payloads_restore(peer, client):
    theirs = peer.start().client()
    fill(theirs, [0])
    client("FUNCTION", "RESTORE", theirs("FUNCTION", "DUMP"))
    run_all(client, [("RESTORE", key, max(theirs("PEXPIRETIME", key), 0), theirs("DUMP", key),
                      "ABSTTL") for key in theirs("KEYS", "*")])
    assert_same(contents(client), contents(theirs))


def test_our_dump_loads_in_a_peer(peer, shunt, client):
    fill(client)
    assert client("SAVE") == "OK"
    peer.check("rdb", shunt.dir / "dump.rdb")
    shutil.copy(shunt.dir / "dump.rdb", peer.dir)
    assert_same(contents(client), contents(peer.start().client()))


def test_our_aof_loads_in_a_peer(peer, shunt, client):
    expected = fill_base_and_increment(client)
    shunt.stop()
    peer.check("aof", shunt.dir / "appendonlydir/appendonly.aof.manifest")
    shutil.copytree(shunt.dir / "appendonlydir", peer.dir / "appendonlydir")
    assert_same(expected, contents(peer.start("--appendonly", "yes").client()))
