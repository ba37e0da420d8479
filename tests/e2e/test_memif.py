"""memif, whose peers come and go in every way. SHUNT_MEMIF_KILLS lengthens the cruellest test."""

import os
import random
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from bench import assert_clean_load
from memif_peer import DISCONNECT, MemifPeer
from probes import CLIENT, INVENTED_MAC, ping
from servers import BIN, FOUR_CORES
from tools.compare.hosts import wait_until

KILLS = int(os.environ.get("SHUNT_MEMIF_KILLS", 8))
SEED = int(os.environ.get("SHUNT_SEED", 1))


@pytest.fixture
def path(stopped):
    return stopped.dir / "memif.sock"


def serve(server, path, cores, *directives):
    server.start("--nic", f"memif:{path}", "--cores", cores, "--idle-sleep", "yes",
                 "--appendonly", "no", *directives)
    return server.operator()


def load(path, *options):
    return subprocess.Popen(
        [BIN / "shunt-bench", "--nic", f"memif:{path}", "-t", "set", "-r", "50", "--duration", "60",
         *map(str, options)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_for_traffic(operator, peer):
    def frames():
        assert peer.poll() is None, peer.stderr.read()
        return operator.info("network")["frames_received"]

    before = frames()
    wait_until(lambda: frames() > before + 500, "traffic")


def holdings(operator):
    """The data plane's descriptors, and its mappings of peers' memory."""
    process = Path(f"/proc/{operator.info('server')['dataplane_process_id']}")
    return (len(os.listdir(process / "fd")), (process / "maps").read_text().count("memfd:memif"))


def assert_echoes(server, peer, queue, size=100):
    """The answer must come on the same queue, and so from the core that has it."""
    request, ending = ping(INVENTED_MAC, CLIENT, server.host, size)
    peer.offer(queue, request)
    wait_until(lambda: any(frame.endswith(ending) for frame in peer.receive(queue)), "an echo")


def test_peers_come_and_go(stopped, path, cores):
    operator = serve(stopped, path, cores)
    for options in (["-d", 32, "-P", 16], ["-d", 100000, "-c", 4], ["-d", 0]):
        assert_clean_load("--nic", f"memif:{path}", *options)
    assert operator.info("server")["dataplane_restarts"] == 0
    assert stopped.stop() == 0 and list(stopped.dir.glob("memif*")) == []


def test_peers_are_killed_under_load(stopped, path, cores):
    print("seed", SEED)
    chance = random.Random(SEED)
    operator = serve(stopped, path, cores)
    assert operator("SET", "kept", "yes") == "OK"
    before = holdings(operator)
    for _ in range(KILLS):
        with load(path, "-d", chance.choice([32, 1400, 50000]), "-c", 8, "-P", 8) as peer:
            try:
                wait_for_traffic(operator, peer)
            finally:
                peer.kill()
    assert_clean_load("--nic", f"memif:{path}", "-d", 3000)
    assert operator("GET", "kept") == b"yes" and operator.info("server")["dataplane_restarts"] == 0
    wait_until(lambda: holdings(operator) <= before, "the peers' memory to be let go")


def test_peers_leave_at_every_step_of_the_handshake(stopped, path):
    operator = serve(stopped, path, FOUR_CORES)
    before = holdings(operator)
    for farewell in (None, struct.pack("<H", DISCONNECT), b"\xff\xff"):
        for steps in [*range(8)] * 5:
            with MemifPeer(path, queues=2) as peer:
                assert peer.hear()
                # All at once, without waiting for the answers.
                for message in peer.handshake()[:steps]:
                    peer.say(*message)
                if farewell:
                    peer.say(farewell)
                    while peer.hear():
                        pass
    with MemifPeer(path) as peer:
        assert peer.connect()
        assert_echoes(stopped, peer, 0)
    assert operator.info("server")["dataplane_restarts"] == 0
    wait_until(lambda: holdings(operator) <= before, "the peers' descriptors to be closed")


def test_each_of_a_peers_queues_has_a_core(stopped, path):
    serve(stopped, path, FOUR_CORES)
    for queues in (4, 1, 3, 2):
        with MemifPeer(path, queues) as peer:
            assert peer.connect()
            for queue in range(queues):
                assert_echoes(stopped, peer, queue)
    with MemifPeer(path, queues=5) as peer:
        assert not peer.connect()
    assert "more queues than the 4 cores" in stopped.log


def test_jumbo_frames(stopped, path):
    serve(stopped, path, FOUR_CORES, "--mtu", 9000)
    with MemifPeer(path) as peer:
        assert peer.connect()
        assert_echoes(stopped, peer, 0, size=9000)
    assert_clean_load("--nic", f"memif:{path}", "-d", 30000)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGUSR1], ids=["killed", "stopped"])
def test_the_client_says_that_the_server_has_gone(stopped, path, how):
    operator = serve(stopped, path, FOUR_CORES)
    with load(path, "-d", 1400, "-c", 8, "-P", 8) as peer:
        try:
            wait_for_traffic(operator, peer)
            signal.pidfd_send_signal(stopped.hold_dataplane(), how)
            assert peer.wait(30) == 1
        finally:
            peer.kill()
        (line,) = peer.stderr.read().splitlines()
    assert "the server has gone" in line or (how == signal.SIGUSR1 and "closed" in line)
    wait_until(lambda: stopped.log.count("Ready to accept") == 2, "another data plane")
    assert_clean_load("--nic", f"memif:{path}")


def test_a_refused_start_leaves_no_socket(stopped, path):
    in_the_way = Path(f"{path}.in")
    in_the_way.write_text("mine")
    assert str(in_the_way) in stopped.refuse("--nic", f"memif:{path}")
    assert list(stopped.dir.glob("memif*")) == [in_the_way] and in_the_way.read_text() == "mine"
