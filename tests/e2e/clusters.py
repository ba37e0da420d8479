"""Clusters for tests: real etcd, nodes on TAPs, faults, and a client that follows redirections."""

import binascii
import contextlib
import itertools
import json
import os
import signal
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from fleet import ShuntMember
from network import Network
from resp import Client, Error
from servers import ONE_CORE, Server, assert_no_crash, memory_folder
from tools.compare.hosts import wait_until

SLOT_COUNT = 16384
PATIENT_TIMEOUT_MS = 600_000  # However loaded the machine, no lease runs out.
PATIENCE_S = 60

# For subnets and ports, so that clusters can stand beside each other and beside a Fleet.
NUMBERS = itertools.cycle(range(32, 250))

# What an order gets when it is repeated after it has been carried out.
ALREADY_DONE = ("ERR this node is already in shard", "ERR Unknown node",
                "ERR that shard is already moving slots")


def slot_of(key):
    key = key if isinstance(key, bytes) else str(key).encode()
    tag, brace, _ = key.partition(b"{")[2].partition(b"}")
    return binascii.crc_hqx(tag if tag and brace else key, 0) % SLOT_COUNT


def key_in(first, last=None, prefix="key"):
    """A key whose slot is `first`, or is between that and `last`."""
    keys = (f"{prefix}:{n}" for n in itertools.count())
    return next(key for key in keys if first <= slot_of(key) <= (last or first))


def slots_in(runs):
    return {slot for first, last in runs for slot in range(first, last + 1)}


class EtcdMember(Server):
    def __init__(self, folder, network, scheme):
        number = next(NUMBERS)
        self.name = f"etcd{number}"
        super().__init__(f"{folder}/{self.name}", "none")
        self.machine = network and network.add_host(number)
        self.host = self.machine.addresses[0] if network else "127.0.0.1"
        self.port = 23000 + number
        self.url = f"{scheme}://{self.host}:{self.port}"
        self.peer_url = f"http://{self.host}:{24000 + number}"
        self.flags = []

    def start(self):
        """With the data that it had. Doesn't wait, since it may need the others."""
        self.spawn([*(self.machine.enter if self.machine else []), "etcd", "--name", self.name,
                    "--data-dir", self.dir, "--listen-client-urls", self.url,
                    "--advertise-client-urls", self.url, "--listen-peer-urls", self.peer_url,
                    "--initial-advertise-peer-urls", self.peer_url, *self.flags])

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def post(self, path, request, timeout=10):
        """To its JSON gateway. Only without TLS."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return direct.open(f"{self.url}/v3/{path}", json.dumps(request).encode(), timeout)

    def is_leader(self):
        """In its own opinion."""
        try:
            with self.post("maintenance/status", {}, timeout=1) as reply:
                status = json.load(reply)
        except OSError:
            return False
        return status.get("leader") == status["header"]["member_id"]


class Etcd:
    """With --cert-file among `flags` its URLs are https. `ctl_flags` are for etcdctl."""

    def __init__(self, folder, size=1, flags=(), ctl_flags=(), network=None):
        scheme = "https" if "--cert-file" in flags else "http"
        self.members = [EtcdMember(folder, network, scheme) for _ in range(size)]
        self.urls = ",".join(member.url for member in self.members)
        self.ctl_flags = list(ctl_flags)
        peers = ",".join(f"{member.name}={member.peer_url}" for member in self.members)
        # A member that is alone has no election to lose, and starts sooner this way.
        haste = ["--heartbeat-interval", 20, "--election-timeout", 100] if size == 1 else []
        for member in self.members:
            member.flags = ["--initial-cluster", peers, *haste, *flags]

    def start(self):
        """Starts the members that aren't running, and waits until all of them serve."""
        for member in self.members:
            if not member.process or member.process.poll() is not None:
                member.start()
        wait_until(self.is_healthy, "etcd", PATIENCE_S)
        return self

    def is_healthy(self):
        for member in self.members:
            assert member.process.poll() is None, f"etcd exited:\n{member.log}"
        return self.run_ctl("endpoint", "health").returncode == 0

    def run_ctl(self, *words):
        command = ["etcdctl", "--endpoints", self.urls, *self.ctl_flags, *words]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True,
                              env={"PATH": os.environ["PATH"]}, timeout=PATIENCE_S)

    def ctl(self, *words):
        """What etcdctl prints."""
        done = self.run_ctl("--dial-timeout=30s", "--command-timeout=30s", *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def leader(self):
        return until(lambda: next(filter(EtcdMember.is_leader, self.members), None), "a leader")

    def kill(self):
        for member in self.members:
            if member.process:
                member.kill_everything()

    def freeze(self):
        for member in self.members:
            member.freeze()

    def thaw(self):
        for member in self.members:
            member.thaw()


def until(find, what):
    """Waits for `find` to return something, and returns that."""
    found = []
    wait_until(lambda: found.append(find()) or found[-1], what, PATIENCE_S)
    return found[-1]


class Node(ShuntMember):
    """kill(control=True, dataplane=True), stop() and start() are a Shunt's."""
    patience_s = PATIENCE_S

    def __init__(self, folder, memory, network, configuration):
        number = next(NUMBERS)
        super().__init__(f"{folder}/{number}", f"{memory}/{number}")
        self.channel_dir.mkdir()
        self.host = f"198.18.{number}.2"
        self.machine = network and network.add_host(number)
        self.frozen_dataplane = None
        self.is_frozen = False
        routed = "protected-mode no\n" if network else ""
        (self.dir / "shunt.conf").write_text(
            f'nic tap:shunt{number}\naddress {self.host}/24\nsave ""\n{routed}{configuration}')

    def __repr__(self):
        return self.name

    @property
    def name(self):
        return f"{self.host}:{self.port}"

    @property
    def id(self):
        return self.status()["id"]

    @property
    def is_running(self):
        return bool(self.process) and self.process.poll() is None and not self.is_frozen

    def spawn(self, command):
        super().spawn([*(self.machine.enter if self.machine else []), *command])

    def status(self):
        reply = self.ask("SHUNT.CLUSTER", "STATUS")
        assert isinstance(reply, bytes), reply
        return json.loads(reply)

    def is_present(self):
        status = self.status()
        return status["id"] in [spare["id"] for spare in status["spares"]]

    def shard(self):
        """Its shard's entry in its own status, or None."""
        status = self.status()
        return next((shard for shard in status["shards"] if shard["id"] == status["shard"]), None)

    def change(self, *words):
        """SHUNT.CLUSTER, repeated while that says to try again. A try that etcd was too slow to
        answer may be the one that lands."""
        def attempt():
            nonlocal may_be_done
            reply = self.ask("SHUNT.CLUSTER", *words)
            if reply == "OK" or may_be_done and reply.text.startswith(ALREADY_DONE):
                return True
            assert reply.text.startswith(("TRYAGAIN", "CLUSTERDOWN", "LOADING")), reply
            may_be_done |= "may or may not be done" in reply.text
            return False

        may_be_done = False
        wait_until(attempt, f"SHUNT.CLUSTER {words[0]}", PATIENCE_S)

    def freeze(self, control=True, dataplane=True):
        self.is_frozen = True
        if dataplane:
            self.frozen_dataplane = self.hold_dataplane()
            signal.pidfd_send_signal(self.frozen_dataplane, signal.SIGSTOP)
        if control:
            self.process.send_signal(signal.SIGSTOP)
            os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self, control=True):
        if self.frozen_dataplane is not None:
            with contextlib.suppress(ProcessLookupError):  # Control may have replaced it.
                signal.pidfd_send_signal(self.frozen_dataplane, signal.SIGCONT)
        if control:
            self.process.send_signal(signal.SIGCONT)
        self.frozen_dataplane, self.is_frozen = None, not control


class Cluster:
    """A context manager. It begins with etcd running, and no nodes.

    `configuration` is lines for every node's file. If it is `partitionable`, each node and each
    member of etcd has a network namespace, and only one such cluster can exist at a time."""

    def __init__(self, configuration="", *, node_timeout_ms=PATIENT_TIMEOUT_MS, cores=ONE_CORE,
                 etcd_size=1, etcd_flags=(), etcdctl_flags=(), partitionable=False):
        self.nodes = []
        self.clients = []
        self.cores = cores
        with contextlib.ExitStack() as undo:
            self.folder = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="shunt-")))
            self.memory = undo.enter_context(memory_folder())
            self.network = None
            if partitionable:
                self.network = undo.enter_context(contextlib.closing(Network()))
            self.etcd = Etcd(self.memory, etcd_size, etcd_flags, etcdctl_flags, self.network)
            undo.callback(self.etcd.kill)
            self.etcd.start()
            self.undo = undo.pop_all()
        self.configuration = (f"cluster-enabled yes\ncluster-etcd {self.etcd.urls}\n"
                              f"cluster-node-timeout {node_timeout_ms}\n"
                              f"{configuration}\n")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        started = [node for node in self.nodes if node.process]
        with self.undo:
            for client in self.clients:
                client.close()
            for node in started:
                node.kill_everything()
                node.close()
            assert_no_crash(started)

    def new_node(self, configuration="", cores=None):
        """Not started."""
        lines = f"cores {cores or self.cores}\n{self.configuration}{configuration}\n"
        self.nodes.append(Node(self.folder, self.memory, self.network, lines))
        return self.nodes[-1]

    def start_nodes(self, count, configuration="", cores=None):
        """They hold leases in etcd, and are in no shard."""
        nodes = [self.new_node(configuration, cores) for _ in range(count)]
        for node in nodes:
            node.spawn(node.command())
        for node in nodes:
            wait_until(lambda: node.is_ready() and node.is_present(), node, PATIENCE_S)
        return nodes

    def form(self, shards=3, replicas=0):
        """Starts nodes and shares the slots evenly. Returns each shard's nodes, primary first."""
        nodes = self.start_nodes(shards * (1 + replicas))
        groups = [nodes[i::shards] for i in range(shards)]
        for i, (primary, *followers) in enumerate(groups):
            primary.change("JOIN", "PRIMARY", SLOT_COUNT * i // shards,
                           SLOT_COUNT * (i + 1) // shards - 1)
            for node in followers:
                node.change("JOIN", "REPLICA", primary.id)
        self.settle()
        return groups

    def settle(self, nodes=None):
        """Waits until the running nodes agree, nothing is changing hands, primaries take writes,
        and replicas follow them. Returns the shards."""
        nodes = nodes or [node for node in self.nodes if node.is_running]
        try:
            wait_until(lambda: not self.unrest(nodes), "the cluster to settle", PATIENCE_S)
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {self.unrest(nodes)}") from None
        return nodes[0].status()["shards"]

    @staticmethod
    def unrest(nodes):
        """Why they haven't settled, or None."""
        shards = None
        for node in nodes:
            if not node.is_ready():
                return f"{node} isn't ready"
            status = node.status()
            if not status["revision"] or shards not in (None, status["shards"]):
                return f"{node} has {status}, and another has {shards}"
            shards = status["shards"]
            for shard in (shard for shard in shards if shard["id"] == status["shard"]):
                place = [member["id"] for member in shard["nodes"]].index(status["id"])
                if (any(shard[sign] for sign in ("challenged", "vacant", "heir", "move", "litter"))
                        or not shard["nodes"][place]["alive"] or not status["has_data"]
                        or place == 0 and not status["accepts_writes"]):
                    return f"{node} has {status}"
                link = node.info()
                if place > 0 and (link.get("master_link_status"), link.get("master_host")) != (
                        "up", shard["nodes"][0]["host"]):
                    return f"{node} has {link}"
        return None

    def node_at(self, host):
        return next(node for node in self.nodes if node.host == host)

    def client(self, seed=None, **options):
        seed = seed or next(node for node in self.nodes if node.is_running)
        self.clients.append(ClusterClient(seed.address, **options))
        return self.clients[-1]

    def partition(self, some, others):
        """Drops what passes between two lists of nodes and members of etcd, until heal()."""
        self.network.cut([one.machine for one in some], [one.machine for one in others])

    def heal(self):
        self.network.heal()


class ClusterClient:
    """Follows MOVED and ASK, and nothing else: any other error is the reply, and a broken
    connection is an OSError. A command's key is its first argument, unless `key` is given."""

    def __init__(self, seed, login=(), timeout=60):
        self.seed, self.login, self.timeout = seed, login, timeout
        self.connections = {}
        self.owners = {}
        self.redirections = {"MOVED": 0, "ASK": 0}

    def connection(self, address):
        if address not in self.connections:
            self.connections[address] = Client(address, self.timeout)
            if self.login:
                assert self.connections[address]("AUTH", *self.login) == "OK"
        return self.connections[address]

    def __call__(self, *command, key=None):
        slot = slot_of(command[1] if key is None else key)
        address, preamble = self.owners.get(slot, self.seed), []
        # Two nodes point at each other for as long as one of them lacks the new map.
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            try:
                *asked, reply = self.connection(address).pipeline([*preamble, command])
            except OSError:
                self.owners.pop(slot, None)
                if address in self.connections:
                    self.connections.pop(address).close()
                raise
            assert asked == ["OK"] * len(preamble)
            kind, *rest = reply.text.split() if isinstance(reply, Error) else [None]
            if kind not in self.redirections:
                return reply
            assert len(rest) == 2 and int(rest[0]) == slot, reply
            self.redirections[kind] += 1
            host, _, port = rest[1].rpartition(":")
            address, preamble = (host, int(port)), [("ASKING",)] * (kind == "ASK")
            if kind == "MOVED":
                self.owners[slot] = address
        raise AssertionError(f"{command} is still being redirected: {reply}")

    def close(self):
        while self.connections:
            self.connections.popitem()[1].close()
