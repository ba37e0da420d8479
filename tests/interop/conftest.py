"""Other servers' releases, which tools/compare/peers.sh installs. A missing one is a failure."""

import shutil
import subprocess
from pathlib import Path

import pytest

from servers import Redis
from tests.e2e.conftest import (  # noqa: F401
    client, fleet, folder, pytest_sessionstart, redis, shunt, stopped)

INSTALLED = Path(__file__).resolve().parents[2] / "build/peers"
NAMES = ["redis-7.0", "redis-7.2", "redis-8.8", "valkey-9.1"]


class Peer(Redis):
    def __init__(self, name, parent):
        self.name = name
        super().__init__(parent, self.tool("server"))

    def tool(self, suffix):
        """Such as "check-rdb"."""
        program = f"{self.name.split('-')[0]}-{suffix}"
        path = shutil.which(program, path=None if self.name == "redis-7.0"
                            else INSTALLED / self.name / "bin")
        assert path, f"{self.name} is not installed; run tools/compare/peers.sh build/peers"
        return path

    def check(self, kind, path):
        done = subprocess.run([self.tool(f"check-{kind}"), path], capture_output=True, timeout=60)
        assert done.returncode == 0, done.stdout.decode(errors="replace")


@pytest.fixture
def peers(folder):  # noqa: F811
    """Makes a peer by its name, which the test starts."""
    made = []

    def make(name):
        made.append(Peer(name, f"{folder}/peer{len(made)}"))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture(params=NAMES)
def peer(request, peers):
    return peers(request.param)
