"""The kinds of port that stand on a kernel interface."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from bench import assert_clean_load
from clusters import Cluster
from probes import CLIENT, INVENTED_MAC, Wire
from servers import FOUR_CORES
from tools.compare.hosts import host_behind_veth, run, wait_until


def is_real_root():
    with open("/proc/self/uid_map") as mapping:
        return os.geteuid() == 0 and mapping.read().split()[2] != "1"


NEEDS_ROOT = pytest.mark.skipif(not is_real_root(), reason="af_xdp needs real root")
AF_XDP = pytest.param("af_xdp", marks=NEEDS_ROOT)
FAR_MAC = bytes.fromhex("020000000002")


@pytest.fixture
def far_host():
    """Where a server can borrow the interface "far", which is joined to "near"."""
    with host_behind_veth("near", "far") as host:
        host.run(f"ip link set far address {FAR_MAC.hex(':')}")
        run(f"ip address add {CLIENT}/24 dev near")
        run("ethtool -K near tx off")
        yield host


def start_on(server, kind, far_host, *directives):
    """Returns the interface on our side, and the server's MAC."""
    directives = ("--protected-mode", "no", *directives)
    if kind == "tap":
        run("ip address flush dev near")
        server.start(*directives)
        return "shunt0", INVENTED_MAC
    server.start("--nic", f"{kind}:far", *directives, prefix=far_host.enter)
    return "near", FAR_MAC


@pytest.mark.parametrize("kind", ["af_packet", AF_XDP])
def test_a_kernel_interface(stopped, far_host, kind, cores):
    stopped.start("--nic", f"{kind}:far", "--cores", cores, "--requirepass", "x",
                  prefix=far_host.enter)
    assert "MTU 1500, no hugepages; the device does no offloads" in stopped.log
    assert_clean_load("-h", stopped.host, "-a", "x", "-c", 8, "-d", 20000)
    assert stopped.stop() == 0


def activity_of_cores(server):
    """How often the cores have slept, and the ticks of CPU that they have used."""
    sleeps = ticks = 0
    pid = server.operator().info("server")["dataplane_process_id"]
    for task in Path(f"/proc/{pid}/task").iterdir():
        if (task / "comm").read_text().startswith("core-"):
            sleeps += int(re.search(r"^voluntary\S*\s+(\d+)", (task / "status").read_text(),
                                    re.MULTILINE)[1])
            ticks += sum(map(int, (task / "stat").read_text().split()[13:15]))
    return sleeps, ticks


def assert_cores_rest(server, core_count):
    """A napping core sleeps a thousand times a second, and a spinning one uses every tick."""
    def is_resting():
        start, before = time.monotonic(), activity_of_cores(server)
        time.sleep(0.3)
        after, elapsed = activity_of_cores(server), time.monotonic() - start
        return (core_count <= after[0] - before[0] < 100 * core_count * elapsed
                and after[1] - before[1] <= 1)

    wait_until(is_resting, "the cores to rest")


@pytest.mark.parametrize("kind", ["tap", "af_packet", AF_XDP])
def test_idle_cores_sleep_until_a_frame_comes(stopped, far_host, kind):
    start_on(stopped, kind, far_host, "--cores", FOUR_CORES, "--idle-sleep", "yes")
    assert [stopped.client()("INCR", "n") for _ in range(16)] == list(range(1, 17))
    assert_cores_rest(stopped, 4)


@pytest.mark.parametrize("kind", ["tap", "af_packet", AF_XDP])
def test_the_link_drops_and_returns(stopped, far_host, kind):
    ours, mac = start_on(stopped, kind, far_host, "--cores", FOUR_CORES, "--idle-sleep", "yes")
    name, set_link = ("shunt0", run) if kind == "tap" else ("far", far_host.run)
    client, value = stopped.client(), os.urandom(1 << 20)
    assert client("SET", "k", value) == "OK"
    client.send("GET", "k")
    with Wire(ours) as wire:
        set_link(f"ip link set {name} down")
        wait_until(lambda: f"the link of {name} is down" in stopped.log, "the log")
        assert_cores_rest(stopped, 4)
        wire.discard_all()
        set_link(f"ip link set {name} up")
        wire.assert_announces(mac)
    assert client.read() == value and stopped.client()("STRLEN", "k") == len(value)
    wait_until(lambda: f"the link of {name} is up" in stopped.log, "the log")


def test_a_primary_with_no_link_lets_its_fence_close():
    with Cluster(node_timeout_ms=2000) as cluster:
        [[node]] = cluster.form(shards=1)
        tap = node.ask("CONFIG", "GET", "nic")[1].decode().removeprefix("tap:")
        run(f"ip link set {tap} down")
        wait_until(lambda: not node.status()["accepts_writes"], "the fence")
        run(f"ip link set {tap} up")
        wait_until(lambda: node.client()("SET", "k", "v") == "OK", "writes")


def test_a_deleted_tap_leaves_the_operator_served(shunt):
    run("ip link del shunt0")
    wait_until(lambda: "the link of shunt0 is down" in shunt.log, "the log")
    assert shunt.operator()("PING") == "PONG" and shunt.stop() == 0


@pytest.mark.parametrize("kind", ["tap", "af_packet", AF_XDP])
def test_a_full_frame_keeps_its_tag(stopped, far_host, kind):
    if kind == "af_xdp":
        assert "rxvlan off" in stopped.refuse("--nic", "af_xdp:far", "--vlan", 7,
                                              prefix=far_host.enter)
        far_host.run("ethtool -K far rxvlan off")
    ours, mac = start_on(stopped, kind, far_host, "--vlan", 7)
    with Wire(ours) as wire:
        wire.assert_echoes(mac, CLIENT, stopped.host, 1500, vlan=7)


def test_jumbo_frames_on_af_packet(stopped, far_host):
    assert "ip link set far mtu 9000" in stopped.refuse("--nic", "af_packet:far", "--mtu", 9000,
                                                        prefix=far_host.enter)
    run("ip link set near mtu 9000")
    far_host.run("ip link set far mtu 9000")
    start_on(stopped, "af_packet", far_host, "--mtu", 9000, "--cores", FOUR_CORES)
    with Wire("near") as wire:
        wire.assert_echoes(FAR_MAC, CLIENT, stopped.host, 9000)
    assert_clean_load("-h", stopped.host, "-c", 8, "-d", 50000)


@pytest.mark.parametrize("nic", ["tap", "af_xdp:lo"])
def test_kinds_without_jumbo_frames_say_so(stopped, nic):
    assert "can't carry an mtu above 1500" in stopped.refuse("--nic", nic, "--mtu", 1501)


def test_the_hosts_side_of_a_tap_has_our_mtu_and_every_subnet(stopped):
    def host_side():
        (link,) = json.loads(subprocess.check_output(["ip", "-j", "address", "show", "shunt0"]))
        return link["mtu"], {f"{one['local']}/{one['prefixlen']}" for one in link["addr_info"]
                             if one["scope"] == "global" and not one.get("tentative")}

    stopped.start("--mtu", 1400, "--address", "198.18.0.2/24", "--address", "198.19.0.10/30",
                  "--address", "2001:2::2/64")
    expected = 1400, {"198.18.0.1/24", "198.19.0.9/30", "2001:2::1/64"}
    assert host_side() == expected
    run("ip link set shunt0 down")
    wait_until(lambda: "is down" in stopped.log, "the log")
    run("ip link set shunt0 up")
    wait_until(lambda: host_side() == expected, "the addresses")


def test_an_interface_takes_multicast_only_while_we_need_it(stopped, far_host):
    def listeners():
        command = [*far_host.enter, "ip", "-d", "-j", "link", "show", "far"]
        return json.loads(subprocess.check_output(command))[0]["allmulti"]

    run("ip address add 2001:2::1/64 dev near nodad")
    start_on(stopped, "af_packet", far_host, "--address", "2001:2::2/64")
    assert stopped.connect(("2001:2::2", 6379))("PING") == "PONG" and listeners() == 1
    assert stopped.stop() == 0 and listeners() == 0


def test_what_af_packet_lacks_is_named(stopped, far_host):
    def without(capability, *prefix):
        return [*far_host.enter, *prefix, "setpriv", "--bounding-set", f"-{capability}"]

    nic = "--nic", "af_packet:far"
    assert "needs CAP_NET_RAW" in stopped.refuse(*nic, prefix=without("net_raw"))
    assert 'raise "ulimit -l"' in stopped.refuse(
        *nic, prefix=without("ipc_lock", "prlimit", "--memlock=4096"))

    far_host.run("ethtool -K far gro on")
    stopped.start(*nic, prefix=without("ipc_lock", "prlimit", "--memlock=1048576"))
    assert "to 256 frames" in stopped.log and "gro off" in stopped.log
    assert stopped.stop() == 0
    far_host.run("ip link set far down")
    assert "ip link set far up" in stopped.refuse(*nic, prefix=far_host.enter)
