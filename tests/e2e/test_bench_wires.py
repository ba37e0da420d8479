"""shunt-bench on a DPDK port: several queues, churn, and a kernel server beyond a router."""

import pytest

from bench import attempt, bench, counters
from servers import FOUR_CORES, THREE_CORES, TWO_CORES
from tools.compare.hosts import host_behind_veth, run, wait_until


@pytest.fixture
def nic(stopped):
    port = f"memif:{stopped.dir}/memif.sock"
    stopped.start("--nic", port, "--cores", FOUR_CORES, "--idle-sleep", "yes", "--appendonly", "no")
    return ("--nic", port)


@pytest.mark.parametrize("cores", [FOUR_CORES, THREE_CORES], ids=["four", "three"])
def test_each_core_has_a_queue(stopped, nic, cores):
    """With three, replies come on queues that aren't their connections', and are passed on."""
    operator = stopped.operator()
    rows = bench(*nic, "--cores", cores, "-t", "incr,mix", "-c", 48, "-P", 4, "-r", 200,
                 "-d", "32:9,1000-9000", "-n", 3000)
    assert [row["requests"] for row in rows] == [3000, 3000]
    assert sum(counters(operator).values()) == 3000
    if cores == FOUR_CORES:
        # Only ARP is passed between the server's cores: every segment came on the right queue.
        assert operator.info("all")["frames_forwarded"] < 500


def test_connections_are_replaced(stopped, nic):
    operator = stopped.operator()
    (row,) = bench(*nic, "-t", "incr", "-c", 150, "-n", 2000, "--reconnect", 1)
    assert row["reconnects"] == 2000 and counters(operator) == {0: 2000}
    assert operator.info("network")["tcp_accepted"] >= 2000
    wait_until(lambda: operator.info("clients")["connected_clients"] <= 151, "the old ones to go")


def test_what_a_port_cannot_do_is_named(nic):
    done, _ = attempt(*nic, "-h", "198.19.0.2")
    assert done.returncode == 1 and "or a --gateway" in done.stderr


def test_a_kernel_server_is_reached_through_a_gateway(redis):
    with host_behind_veth("near", "far") as host:
        run("ip address add 198.19.3.1/24 dev near")
        run("ip address add 198.19.4.1/24 dev near")
        run("ethtool -K near tx off")
        server = redis.start("--port", 6379, "--protected-mode", "no").client()
        bench("--nic", "af_packet:far", "--address", "198.19.3.2/24", "--gateway", "198.19.3.1",
              "-h", "198.19.4.1", "--cores", TWO_CORES, "-t", "incr,get", "-d", 5000, "-c", 16,
              "-n", 500, prefix=host.enter)
        assert counters(server) == {0: 500}
