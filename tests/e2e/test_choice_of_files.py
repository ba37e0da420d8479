"""Older files never take the place of newer ones, nor are the only copies deleted."""

import os
import shutil

from resp import encode
from rewrites import rewrite, wait_for_rewrite
from tools.compare.hosts import wait_until


def test_a_dump_saved_before_the_first_base_beats_the_old_aof(stopped):
    client = stopped.start().client()
    client("SET", "old", 1)
    client("CONFIG", "SET", "appendonly", "no")
    os.utime(stopped.aof_path, (1, 1))
    client("MSET", *range(200))
    client("CONFIG", "SET", "rdb-key-save-delay", 100000, "appendonly", "yes")
    wait_until(lambda: client.info("persistence")["aof_rewrite_in_progress"], "the rewrite")
    client.send("CONFIG", "SET", "rdb-key-save-delay", 0)
    client.send("SHUTDOWN", "SAVE", "FORCE")
    stopped.process.wait(30)
    assert stopped.start().client()("DBSIZE") == 101


def test_an_emptied_base_stops_the_start(stopped):
    client = stopped.start().client()
    client("SET", "a", 1)
    assert rewrite(client) == "ok"
    stopped.stop()
    (base,) = stopped.dir.glob("appendonlydir/*.base.rdb")
    base.write_bytes(b"")
    assert base.name in stopped.refuse()


def test_files_that_lost_their_manifest_outlast_a_rewrite(stopped):
    stopped.start("--save", "").client()("SET", "only", "copy")
    stopped.stop()
    (stopped.dir / "appendonlydir/appendonly.aof.manifest").unlink()
    client = stopped.start("--appendonly", "no").client()
    client("BGREWRITEAOF")
    assert wait_for_rewrite(client) == "err"
    assert b"copy" in stopped.aof_path.read_bytes() and "no manifest lists it" in stopped.log


def test_a_converted_single_file_doesnt_shadow_a_restored_dump(stopped):
    (stopped.dir / "appendonly.aof").write_bytes(encode("SET", "old", 1))
    assert stopped.start().client().pipeline([("SET", "new", 1), ("SAVE",)]) == ["OK", "OK"]
    stopped.stop()
    shutil.rmtree(stopped.dir / "appendonlydir")
    assert stopped.start().client()("MGET", "old", "new") == [b"1", b"1"]
    assert (stopped.dir / "appendonly.aof.superseded").read_bytes() == encode("SET", "old", 1)
