"""Moves of slots for tests: stopping one at each of its stages, and seeing what it carried."""

import itertools
import re
import select

from clusters import key_in, slots_in, until
from resp import Client, Error

STAGES = "clearing", "settling", "holding", "committing"


def tag_in(first, last, other=""):
    return "{%s}" % key_in(first, last, prefix=f"tag{other}")


class Move:
    """Slots from `first` to `last`, from their shard to the other of two. Each has a replica."""

    def __init__(self, cluster, first=16, last=31):
        self.cluster, self.first, self.last = cluster, first, last
        self.tag = tag_in(first, last)
        self.releases = []
        self.find_nodes()
        self.source_id, self.target_id = self.source.shard()["id"], self.target.shard()["id"]

    def find_nodes(self):
        shards = self.cluster.settle()
        shards.sort(key=lambda shard: self.first not in slots_in(shard["slots"]))
        (self.source, self.source_replica), (self.target, self.target_replica) = (
            [self.cluster.node_at(node["host"]) for node in shard["nodes"]] for shard in shards)
        staying = max(slots_in(shards[0]["slots"]) - set(range(self.first, self.last + 1)))
        self.staying_tag = tag_in(staying - 100, staying)

    def start(self):
        self.source.change("MOVE", self.source_id, self.target_id, self.first, self.last)

    def batch(self):
        return self.source.status()["batch"] or {}

    def error(self):
        return (self.source.shard()["move"] or {}).get("error") or ""

    def await_stage(self, stage):
        until(lambda: self.batch().get("stage") == stage, stage)

    def await_target_at(self, *subcommands):
        """Until the source's connection is blocked in one of them."""
        def is_there():
            listing = self.target.ask("CLIENT", "LIST").decode()
            return re.search(rf"flags=\w*b.* cmd=shunt.slots\|({'|'.join(subcommands)}) ", listing)

        until(is_there, " or ".join(subcommands))

    def pause_target(self):
        assert self.target.ask("CLIENT", "PAUSE", 600_000, "WRITE") == "OK"
        self.releases.append(lambda: self.target.ask("CLIENT", "UNPAUSE"))

    def freeze_target_replica(self):
        self.target_replica.freeze(dataplane=False)
        self.releases.append(self.target_replica.thaw)

    def allow_a_round(self):
        self.pause_target()
        self.releases.pop(0)()
        self.await_target_at("put", "seal")
        self.freeze_target_replica()
        self.releases.pop(0)()
        self.await_target_at("settle")

    def stop_at(self, stage):
        """Starts it, or lets it go on from "settling". The slots must have a key."""
        if stage == "clearing":
            self.pause_target()
            self.start()
            self.await_target_at("clear")
        elif not self.releases:
            self.freeze_target_replica()
            self.start()
            self.await_target_at("settle")
        while stage == "holding" and self.batch()["stage"] != stage:
            self.allow_a_round()
        if stage == "committing":
            self.cluster.etcd.freeze()
            self.releases.append(self.cluster.etcd.thaw)
            self.releases.pop(0)()
        self.await_stage(stage)

    def release(self):
        while self.releases:
            self.releases.pop()()

    def finish(self):
        """Waits until the slots have moved, and have left nothing behind."""
        self.release()
        shards = {shard["id"]: shard for shard in self.cluster.settle()}
        assert set(range(self.first, self.last + 1)) <= slots_in(shards[self.target_id]["slots"])

    def run(self):
        self.start()
        self.finish()

    def send_held(self, *command):
        """Returns a connection to the source, on which the command has come and has parked."""
        def parks():
            return self.source.info("stats")["parked_for_move"]

        client = self.source.client()
        look = "CLIENT", "LIST", "ID", client("CLIENT", "ID")
        client.send(*command)
        until(lambda: f"cmd={command[0].lower()} " in self.source.ask(*look).decode(), "it")
        before = parks()
        until(lambda: parks() > before, "it to park")
        return client


def key_count(node):
    """With those that DBSIZE may hide."""
    return sum(int(line.split(",")[0].partition("=")[2])
               for name, line in node.info("keyspace").items() if name.startswith("db"))


def store(node, values):
    pairs = iter(values.items())
    with Client(node.address) as client:
        while some := list(itertools.islice(pairs, 5000)):
            assert client("MSET", *itertools.chain.from_iterable(some)) == "OK"


def fill(node, tag, count, size=10):
    """Returns what it stored."""
    values = {f"{tag}{n}": b"%0*d" % (size, n) for n in range(count)}
    store(node, values)
    return values


def check(node, values):
    names = list(values)
    with Client(node.address) as client:
        for at in range(0, len(names), 5000):
            some = names[at:at + 5000]
            assert client("MGET", *some) == [values[name] for name in some]


def is_redirected(reply, node):
    return (isinstance(reply, Error) and reply.text.startswith(("MOVED", "ASK"))
            and reply.text.endswith(node.name))


def is_silent(client):
    return not select.select([client.socket], [], [], 0)[0]
