"""Shunt as a host on a link: addresses, neighbours, VLANs, checksums and floods."""

import contextlib
import os
import random
import socket
import struct
import time
from pathlib import Path

import pytest

from probes import checksum
from resp import Client, Error
from servers import FOUR_CORES, ONE_CORE
from tools.compare.hosts import host_behind_veth, run, wait_until

SHUNT_MAC = bytes.fromhex("0253c6120002")
STRANGER_MAC = bytes.fromhex("020000000063")
ALL_PROTOCOLS, SOL_PACKET, PACKET_AUXDATA = 3, 263, 8
SYN, ACK = 0x02, 0x10


class Stranger:
    """A host that the kernel doesn't know of, made of raw frames on one of the test's links."""

    def __init__(self, interface="shunt0"):
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ALL_PROTOCOLS))
        self.socket.bind((interface, 0))
        self.socket.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        self.socket.settimeout(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, kind, packet, vlan):
        tag = struct.pack("!HH", 0x8100, vlan) if vlan else b""
        frame = SHUNT_MAC + STRANGER_MAC + tag + struct.pack("!H", kind) + packet
        self.socket.send(frame.ljust(60, b"!"))

    def introduce(self, vlan):
        self.send(0x0806, struct.pack("!HHBBH6s4B6x4B", 1, 0x0800, 6, 4, 1, STRANGER_MAC,
                                      198, 18, 0, 99, 198, 18, 0, 2), vlan)

    def send_tcp(self, port, flags, seq, ack=0, data=b"", vlan=0, host=99):
        addresses = bytes([198, 18, 0, host, 198, 18, 0, 2])
        tcp = struct.pack("!HHIIBBH4x", port, 6379, seq, ack, 5 << 4, flags, 65535) + data
        tcp = tcp[:16] + checksum(addresses + struct.pack("!HH", 6, len(tcp)) + tcp) + tcp[18:]
        ip = struct.pack("!BxH4xBB", 0x45, 20 + len(tcp), 64, 6)
        self.send(0x0800, ip + checksum(ip + addresses) + addresses + tcp, vlan)

    def receive(self, wanted):
        """The VLAN and the bytes of the next frame that is `wanted`. The kernel lifts out tags."""
        while True:
            frame, ((_, _, details),), _, _ = self.socket.recvmsg(2000, 100)
            if wanted(frame):
                return struct.unpack("IIIHHHH", details)[5], frame

    def receive_tcp(self, with_data=False):
        vlan, frame = self.receive(
            lambda frame: frame[:6] == STRANGER_MAC and frame[12:14] == b"\x08\0"
            and (not with_data or int.from_bytes(frame[16:18]) > 40))
        port, seq = struct.unpack_from("!HI", frame, 36)
        return vlan, port, seq, frame[54:14 + int.from_bytes(frame[16:18])]


def network(server):
    with Client(server.socket_path) as operator:
        return operator.info("network")


@pytest.fixture
def far_host():
    """For a Shunt on af_packet:far."""
    with host_behind_veth("near", "far") as host:
        run("ip address add 198.18.0.1/24 dev near")
        yield host


@pytest.mark.parametrize("ours", [0, 7])
def test_padded_frames_on_our_vlan_are_served_and_others_ignored(stopped, ours):
    stopped.start("--vlan", ours, "--protected-mode", "no")
    with Stranger() as stranger:
        stranger.introduce(ours)
        for vlan in (7 - ours, 8, ours):
            stranger.send_tcp(1000 + vlan, SYN, 99, vlan=vlan)
        vlan, port, seq, _ = stranger.receive_tcp()
        assert (vlan, port) == (ours, 1000 + ours)
        for offset, byte in enumerate(b"PING\r\n"):
            stranger.send_tcp(port, ACK, 100 + offset, (seq + 1) % 2**32, bytes([byte]), ours)
        assert stranger.receive_tcp(with_data=True) == (ours, port, (seq + 1) % 2**32, b"+PONG\r\n")
    assert network(stopped)["dropped_other_vlan"] >= 2


def test_old_and_new_connections_work_during_a_syn_flood(stopped):
    stopped.start("--cores", ONE_CORE)
    old = stopped.client()
    with Stranger() as stranger:
        for wave in range(40):
            for port in range(1, 501):
                stranger.send_tcp(port, SYN, wave, host=100 + wave)
            assert old("INCR", "n") == 2 * wave + 1
            with Client((stopped.host, stopped.port)) as new:
                assert new("INCR", "n") == 2 * wave + 2
    counts = network(stopped)
    assert counts["tcp_cookies_sent"] > 15_000 and counts["tcp_cookies_accepted"] > 25
    assert counts["neighbours_asked"] < 10
    wait_until(lambda: "SYN flood" in stopped.log, "the warning")
    assert stopped.log.count("SYN flood") == 1


@pytest.mark.parametrize("address", ["198.18.0.2", "2001:2::2"])
def test_a_neighbours_answer_on_one_queue_serves_every_core(stopped, address):
    stopped.start("--cores", FOUR_CORES, "--address", "198.18.0.2/24 2001:2::2/64", "--gateway", "")
    # So that the host never asks, which would tell Shunt of it.
    run(f"ip neighbour replace {address} lladdr {SHUNT_MAC.hex(':')} dev shunt0")
    assert all(stopped.connect((address, stopped.port))("PING") == "PONG" for _ in range(40))
    assert network(stopped)["neighbours_asked"] == 1


def test_announces_its_address_at_start(stopped, far_host):
    with Stranger("near") as listener:
        stopped.start("--nic", "af_packet:far", prefix=far_host.enter)
        _, frame = listener.receive(lambda frame: frame[12:14] == b"\x08\x06")
    assert frame[:6] == b"\xff" * 6 and frame[28:32] == frame[38:42] == bytes([198, 18, 0, 2])


def test_unfinished_checksums_are_counted_and_explained_once(stopped, far_host):
    stopped.start("--nic", "af_packet:far", "--cores", FOUR_CORES, "--protected-mode", "no",
                  prefix=far_host.enter)
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            client = stack.enter_context(socket.socket())
            client.setblocking(False)
            client.connect_ex((stopped.host, stopped.port))
        wait_until(lambda: network(stopped)["dropped_checksum_unfinished"] >= 8, "the SYNs")
    wait_until(lambda: "ethtool -K END tx off" in stopped.log, "the explanation")
    run("ethtool -K near tx off")
    assert stopped.client()("PING") == "PONG"
    assert stopped.log.count("ethtool -K END tx off") == 1
    assert network(stopped)["dropped_checksum"] == 0


def test_jumbo_frames(stopped, far_host):
    run("ip link set near mtu 9000")
    run("ethtool -K near tx off")
    far_host.run("ip link set far mtu 9000")
    stopped.start("--nic", "af_packet:far", "--cores", FOUR_CORES, "--mtu", 9000,
                  "--protected-mode", "no", prefix=far_host.enter)
    run(f"ping -c 1 -W 30 -M do -s 8972 {stopped.host}")
    value = random.Random(1).randbytes(500_000)
    for _ in range(8):
        client = stopped.client()
        assert client("ECHO", value) == value
        assert client.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG) == 8948
    assert network(stopped)["frames_sent"] < 8 * len(value) / 1500


def test_each_address_serves_this_host_and_no_other(stopped):
    addresses = {"198.18.0.2": 24, "198.18.1.2": 24, "2001:2::2": 64}
    stopped.start("--cores", FOUR_CORES, *(word for address, length in addresses.items()
                                           for word in ("--address", f"{address}/{length}")))
    assert stopped.operator()("CONFIG", "GET", "address", "gateway") == [
        b"address", b"198.18.0.2/24 198.18.1.2/24 2001:2::2/64",
        b"gateway", b"198.18.0.1 2001:2::1"]
    for address, length in addresses.items():
        run(f"ping -c 1 -W 30 {address}")
        shown = f"[{address}]" if ":" in address else address
        client = stopped.connect((address, 6379))
        assert f" laddr={shown}:6379 ".encode() in client("CLIENT", "INFO")
        other = address[:-1] + "9"
        run(f"ip address add {other}/{length} dev shunt0" + " nodad" * (":" in address))
        with socket.create_connection((address, 6379), 30, (other, 0)) as outsider:
            assert outsider.recv(7) == b"-DENIED"


def test_answers_on_its_link_local_address(stopped):
    stopped.start("--address", "2001:2::2/64", "--requirepass", "x")
    run("ip address add fe80::9/64 dev shunt0 nodad")
    # From the MAC, 02:53:00:00:00:02.
    client = stopped.connect(("fe80::53:ff:fe00:2%shunt0", 6379))
    assert client("PING") == Error("NOAUTH Authentication required.")


@pytest.mark.parametrize("directives, complaint", [
    (["--address", "2001:2::2"], "prefix length"),
    (["--address", "ff02::2/64"], "a host's address"),
    (["--address", "2001:2::1/64"], "the subnet's first"),
    (["--address", " ".join(f"198.18.0.{n}/24" for n in range(2, 11))], "at most 8"),
    (["--address", "2001:2::2/64", "--mtu", 1279], "at least 1280"),
    (["--gateway", "2001:2::1"], "must be another host on the subnet"),
    (["--gateway", "198.18.0.1 198.18.0.3"], "one of each family"),
    (["--mtu", 9001], "9000"),
    (["--vlan", 4095], "4094"),
])
def test_a_bad_network_setting_is_named(stopped, directives, complaint):
    assert complaint in stopped.refuse(*directives)


def test_an_idle_server_on_a_tap_uses_almost_no_cpu(shunt, client):
    stat = Path(f"/proc/{client.info('server')['dataplane_process_id']}/stat")

    def spends_under_two_percent():
        def cpu_s():
            return sum(map(int, stat.read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")
        before = cpu_s()
        time.sleep(1)
        return cpu_s() - before <= 0.02

    wait_until(spends_under_two_percent, "the cores to sleep")
