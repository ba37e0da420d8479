"""The ways to serve cluster clients, for tests that should pass on each."""

import contextlib
import subprocess
import tempfile

from clusters import Cluster, Node
from fleet import Fleet
from servers import FOUR_CORES, THREE_CORES, assert_no_crash
from tools.compare.hosts import wait_until

ENDPOINTS = "core-endpoints yes\n"


class Deployment:
    """`host` and `port` are where a client begins: the first primary's main port."""

    def __init__(self, groups, has_endpoints):
        self.groups, self.has_endpoints = groups, has_endpoints
        self.nodes = [node for group in groups for node in group]
        self.primaries = [group[0] for group in groups]
        self.replicas = [node for group in groups for node in group[1:]]
        self.host, self.port = self.primaries[0].address

    @property
    def primary_count(self):
        """As clients see them, and likewise below."""
        return sum(map(self.endpoint_count, self.primaries))

    @property
    def replica_count(self):
        return sum(map(self.endpoint_count, self.replicas))

    def endpoint_count(self, node):
        return node.info("server")["cores"] if self.has_endpoints else 1

    def catch_up(self):
        for primary, *replicas in self.groups:
            for replica in replicas:
                replica.catch_up(primary)

    def clear(self):
        assert all(node.ask("FLUSHALL") == "OK" for node in self.primaries)
        self.catch_up()
        assert all(node.ask("CONFIG", "RESETSTAT") == "OK" for node in self.nodes)

    def total(self, counter, nodes=None):
        return sum(node.info("stats")[counter] for node in nodes or self.nodes)

    def key_count(self):
        return sum(node.ask("DBSIZE") for node in self.primaries)

    def assert_steered(self, at_least, redirections_count=True):
        """Where there are endpoints, over 99% of the requests since clear() came to their core."""
        if not self.has_endpoints:
            return
        steered, astray = self.total("commands_steered"), self.total("commands_borrowed")
        if redirections_count:
            astray += self.total("redirected_to_core") + self.total("redirected_to_node")
        print(f"{steered} requests were steered, and {astray} weren't")
        assert steered >= at_least and steered > 0.99 * (steered + astray)


@contextlib.contextmanager
def endpoints_alone():
    with tempfile.TemporaryDirectory(prefix="shunt-") as folder:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
            node = Node(folder, memory, None, f"cores {FOUR_CORES}\n{ENDPOINTS}")
            with contextlib.closing(node):
                yield Deployment([[node.start()]], has_endpoints=True)
            assert_no_crash([node])


@contextlib.contextmanager
def plain_cluster():
    with Cluster() as cluster:
        yield Deployment(cluster.form(shards=3, replicas=1), has_endpoints=False)


@contextlib.contextmanager
def cluster_with_endpoints():
    with Cluster(ENDPOINTS, cores=THREE_CORES) as cluster:
        yield Deployment(cluster.form(shards=2, replicas=1), has_endpoints=True)


@contextlib.contextmanager
def redis_cluster():
    """Real Redis, which shows that a test itself is right."""
    def is_formed(node):
        return (b"cluster_state:ok" in node.ask("CLUSTER", "INFO")
                and [len(run) for run in node.ask("CLUSTER", "SLOTS")] == [4] * 3)

    with tempfile.TemporaryDirectory(prefix="shunt-") as folder:
        with contextlib.closing(Fleet(folder, None)) as fleet:
            # A replica is listed once it has had something from its primary.
            nodes = [fleet.redis("--cluster-enabled", "yes", "--repl-ping-replica-period", 1,
                                 "--cluster-node-timeout", 5000, "--shutdown-timeout", 0)
                     for _ in range(6)]
            subprocess.run(["redis-cli", "--cluster", "create", "--cluster-replicas", "1",
                            "--cluster-yes", *(f"{node.host}:{node.port}" for node in nodes)],
                           check=True, timeout=100)
            wait_until(lambda: all(map(is_formed, nodes)), "Redis's cluster")
            yield Deployment([[primary, *(node for node in nodes[3:]
                                          if node.info()["master_port"] == primary.port)]
                              for primary in nodes[:3]], has_endpoints=False)


SHUNTS = [endpoints_alone, plain_cluster, cluster_with_endpoints]
