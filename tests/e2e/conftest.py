import contextlib
import tempfile

import pytest

from clusters import Cluster
from disk import Disk, build_disk
from fleet import Fleet
from moves import Move
from servers import (FOUR_CORES, ONE_CORE, TWO_CORES, Redis, Shunt, ShuntWithFile, assert_no_crash,
                     memory_folder)
from tools.compare.hosts import require_isolation


def pytest_sessionstart():
    require_isolation()


@pytest.fixture
def folder():
    """Short, since a socket's path has to fit in it."""
    with tempfile.TemporaryDirectory(prefix="shunt-") as path:
        yield path


@pytest.fixture
def stopped(folder):
    """A Shunt that the test starts itself."""
    with memory_folder() as channel_dir:
        server = Shunt(f"{folder}/shunt", channel_dir)
        yield server
        server.close()
        assert_no_crash([server])


@pytest.fixture
def with_file(stopped):
    server = ShuntWithFile(stopped.dir, stopped.channel_dir)
    yield server
    server.close()


@pytest.fixture
def shunt(stopped):
    """On four cores."""
    return stopped.start("--cores", FOUR_CORES)


@pytest.fixture(params=[ONE_CORE, FOUR_CORES], ids=["one-core", "four-cores"])
def cores(request):
    return request.param


@pytest.fixture
def any_shunt(stopped, cores):
    return stopped.start("--cores", cores)


@pytest.fixture
def client(shunt):
    return shunt.client()


@pytest.fixture
def redis(folder):
    """Real Redis, which the test starts."""
    server = Redis(f"{folder}/redis")
    yield server
    server.close()


@pytest.fixture(scope="session")
def disk_library(tmp_path_factory):
    return build_disk(tmp_path_factory.mktemp("disk"))


@pytest.fixture
def disk(stopped, disk_library):
    """What `stopped` will start on."""
    disk = Disk(stopped, disk_library)
    yield disk
    disk.levers.holds_syncs = disk.levers.sync_errno = disk.levers.steps_to_live = 0


@pytest.fixture
def fleet(folder):
    """Makes servers that can replicate from each other."""
    with memory_folder() as channel_dir:
        with contextlib.closing(Fleet(folder, channel_dir)) as made:
            yield made


@pytest.fixture
def cluster():
    """etcd is running, and the test starts the nodes."""
    with Cluster() as made:
        yield made


@pytest.fixture(scope="module")
def two_shards():
    with Cluster("appendonly no", cores=TWO_CORES) as cluster:
        cluster.form(shards=2, replicas=1)
        yield cluster


@pytest.fixture
def move(two_shards):
    move = Move(two_shards)
    for node in move.source, move.target:
        assert node.ask("FLUSHALL") == "OK"
    yield move
    move.release()
    for node in two_shards.nodes:
        node.hang_up()
        assert node.ask("CONFIG", "SET", "maxmemory", 0, "maxmemory-policy", "noeviction",
                        "proto-max-bulk-len", "512mb", "client-query-buffer-limit", "1gb") == "OK"
