import tempfile
from pathlib import Path

import pytest

from appliance import CLIENT, CLIENT6, Appliance
from guest import NICS, booted
from servers import CRASHES
from tools.compare.hosts import host_behind_veth, require_isolation, run

HUGEPAGES = 96


def pytest_sessionstart():
    require_isolation()


@pytest.fixture(scope="session")
def guest():
    with tempfile.TemporaryDirectory(prefix="shunt-") as folder, booted(Path(folder)) as running:
        yield running


@pytest.fixture(scope="session")
def switch(guest):
    with host_behind_veth("clients", "uplink") as host:
        host.run("ip link add switch up type bridge mcast_snooping 0")
        host.run("ip link set uplink mtu 9000 master switch")
        host.run("ethtool -K uplink tx off")
        for nic in NICS:
            run(f"ip link set {nic.name} mtu 9000 netns {host.pid}")
        run("ip link set clients mtu 9000")
        run(f"ip address add {CLIENT}/24 dev clients")
        run(f"ip address add {CLIENT6}/64 dev clients nodad")
        yield host


@pytest.fixture
def shunt(guest, switch):
    """A Shunt in the guest, which the test starts."""
    guest.reserve_hugepages(HUGEPAGES)
    appliance = Appliance(guest, switch)
    yield appliance
    appliance.stop()
    log = appliance.log
    print(log)
    assert not any(crash in log for crash in CRASHES)
