"""Random faults under load. A slot never has two writers, and confirmed writes survive.

The seed fixes the faults and their lengths, but not how they meet the cluster's own timers."""

import contextlib
import mmap
import os
import random
import shutil
import subprocess
import time

import pytest

from clusters import SLOT_COUNT, Cluster, slots_in, until
from resp import Client
from servers import TWO_CORES
from witnesses import Ballast, LostWrite, TwoWriters, Witnesses, Write, place

SEED = int(os.environ.get("SHUNT_SEED", 1))
ROUNDS = int(os.environ.get("SHUNT_FAULT_ROUNDS", 3))
SHARDS = int(os.environ.get("SHUNT_FAULT_SHARDS", 2))
REPLICAS = int(os.environ.get("SHUNT_FAULT_REPLICAS", 1))
CHOSEN_FAULTS = os.environ.get("SHUNT_FAULTS", "").split()  # By default, all.

TIMEOUT_S = 2
# Under everysec, a frozen control process stops writes by itself, which would hide a missing fence.
CONFIGURATION = "appendfsync no"
WATCHED_SLOTS = range(SLOT_COUNT // 12, SLOT_COUNT, SLOT_COUNT // 6)


class Round:
    """Each fault is a method, and leaves its remedy in `remedies`."""

    def __init__(self, cluster, witnesses, dice):
        self.cluster, self.witnesses, self.dice = cluster, witnesses, dice
        order = [node.host for node in cluster.nodes]
        self.shards = sorted(cluster.settle(), key=lambda shard: min(
            order.index(member["host"]) for member in shard["nodes"]))
        self.groups = [[cluster.node_at(member["host"]) for member in shard["nodes"]]
                       for shard in self.shards]
        self.focus = dice.randrange(len(self.groups))  # Faults are worst when they meet.
        self.struck = []
        self.has_forgotten = False
        self.remedies = []

    def say(self, *words):
        print(time.strftime("%T"), f"{time.monotonic():.3f}", *words, flush=True)

    def some_node(self):
        group = self.dice.choice([self.groups[self.focus], self.dice.choice(self.groups)])
        node = group[0] if self.dice.random() < 0.7 else self.dice.choice(group[1:])
        self.say("  of", node, "(primary)" if node is group[0] else "(replica)")
        return node

    def strike(self, candidates):
        """Processes get one fault in a round."""
        victim = next(one for one in candidates if one not in self.struck)
        self.struck.append(victim)
        return victim

    def victim(self):
        return self.strike(iter(self.some_node, None))

    def etcd_victim(self):
        members = self.dice.sample(self.cluster.etcd.members, 3)
        if self.dice.random() < 0.7:
            members.sort(key=lambda member: member in self.struck or not member.is_leader())
        member = self.strike(members)
        self.say("  of", member.name)
        return member

    def restart(self, node):
        node.spawn(node.command())
        self.witnesses.redial(node)

    def kill_control(self):
        node = self.victim()
        node.kill(control=True)
        self.remedies.append(lambda: node.spawn(node.command()))

    def kill_dataplane(self):
        node = self.victim()
        node.kill(dataplane=True)
        self.remedies.append(lambda: self.witnesses.redial(node))

    def kill_both(self):
        node = self.victim()
        node.kill_everything()
        self.remedies.append(lambda: self.restart(node))
        return node

    def lose_data(self):
        """As if it had no AOF. One node in a round, since a write must survive somewhere."""
        node = self.kill_both()
        if not self.has_forgotten:
            for folder in [*node.channel_dir.iterdir(), node.dir / "appendonlydir"]:
                shutil.rmtree(folder)
        self.has_forgotten = True

    def stop_gracefully(self):
        node = self.victim()
        node.process.terminate()
        self.remedies.append(lambda: (node.process.wait(node.patience_s), self.restart(node)))

    def freeze_control(self):
        node = self.victim()
        node.freeze(dataplane=False)
        self.remedies.append(node.thaw)

    def freeze_dataplane(self):
        node = self.victim()
        node.freeze(control=False)
        self.remedies.append(node.thaw)

    def freeze_both(self):
        """The cores wake first, with only the fence to tell them how late it is."""
        node = self.victim()
        node.freeze()
        self.remedies.append(lambda: (node.thaw(control=False), time.sleep(0.3), node.thaw()))

    def cut(self, one, others):
        self.cluster.partition([one], others)
        self.remedies.append(self.cluster.heal)

    def cut_from_etcd(self):
        self.cut(self.some_node(), self.cluster.etcd.members)

    def cut_from_nodes(self):
        self.cut(self.some_node(), self.cluster.nodes)

    def cut_from_both(self):
        self.cut(self.some_node(), self.cluster.nodes + self.cluster.etcd.members)

    def kill_etcd_member(self):
        member = self.etcd_victim()
        member.kill_everything()
        self.remedies.append(member.start)

    def freeze_etcd_member(self):
        member = self.etcd_victim()
        member.freeze()
        self.remedies.append(member.thaw)

    def cut_etcd_member(self):
        self.cut(self.etcd_victim(), self.cluster.etcd.members)

    def split(self):
        """A node is left with a minority of etcd, which may have the leader."""
        minority = [self.some_node(), self.etcd_victim()]
        everyone = self.cluster.nodes + self.cluster.etcd.members
        self.cluster.partition(minority, [one for one in everyone if one not in minority])
        self.remedies.append(self.cluster.heal)

    def order(self, node, *words):
        """It may come to nothing, as an operator's would."""
        with contextlib.suppress(OSError), Client(node.socket_path, timeout=1) as client:
            self.say("  to", node, *words, "->", client("SHUNT.CLUSTER", *words))

    def fail_over(self):
        self.order(self.dice.choice(self.groups[self.focus][1:]), "FAILOVER")

    def move_slots(self):
        """From the shard that has most, so that none runs out."""
        source = max(self.shards, key=lambda shard: len(slots_in(shard["slots"])))
        target = self.dice.choice([shard for shard in self.shards if shard is not source])
        first, last = max(source["slots"], key=lambda run: run[1] - run[0])
        middle = first + int((last - first) * self.dice.uniform(0.3, 0.7))
        run = self.dice.choice([(first, middle), (middle, last)])
        self.order(self.dice.choice(self.cluster.nodes), "MOVE", source["id"], target["id"], *run)

    def play(self, faults):
        steps = [*faults, *self.dice.sample([Round.fail_over, Round.move_slots],
                                            self.dice.choice([0, 1, 1, 2]))]
        self.dice.shuffle(steps)
        for step in steps:
            self.say(step.__name__)
            step(self)
            time.sleep(self.dice.choice([0, 0, 0.01, 0.05, 0.3]))
        # Less than a fence, about as long as a lease, or long enough for a takeover.
        time.sleep(TIMEOUT_S * self.dice.choice([0.2, self.dice.uniform(0.7, 1.3), 2.2, 2.2]))
        self.dice.shuffle(self.remedies)
        self.say("remedies")
        for remedy in self.remedies:
            remedy()
            time.sleep(self.dice.choice([0, 0, 0.1, 0.5]))


FAULTS = [Round.kill_control, Round.kill_dataplane, Round.kill_both, Round.lose_data,
          Round.stop_gracefully, Round.freeze_control, Round.freeze_dataplane, Round.freeze_both,
          Round.cut_from_etcd, Round.cut_from_nodes, Round.cut_from_both, Round.kill_etcd_member,
          Round.freeze_etcd_member, Round.cut_etcd_member, Round.split]


def deal(dice):
    """Every kind comes up before any does again."""
    kinds = [getattr(Round, name) for name in CHOSEN_FAULTS] or FAULTS
    while True:
        yield from dice.sample(kinds, len(kinds))


@pytest.mark.timeout(180 + 60 * ROUNDS)
def test_a_slot_has_one_writer_and_confirmed_writes_survive():
    print(f"SHUNT_SEED={SEED}")
    dice = random.Random(SEED)
    deck = deal(dice)
    with Cluster(CONFIGURATION, node_timeout_ms=TIMEOUT_S * 1000, cores=TWO_CORES,
                 etcd_size=3, partitionable=True) as cluster:
        cluster.form(SHARDS, REPLICAS)
        ballast = Ballast(cluster, REPLICAS)
        with Witnesses(cluster, WATCHED_SLOTS, REPLICAS) as witnesses:
            witnesses.await_service()
            for number in range(ROUNDS):
                print(f"round {number}: {witnesses.summary()}")
                Round(cluster, witnesses, dice).play(
                    [next(deck) for _ in range(dice.choice([1, 2, 3, 3]))])
                cluster.settle()
                witnesses.await_service()
                witnesses.check_writers()
                witnesses.check_survival()
                ballast.check()
        print(witnesses.summary())


def take_out_fence(node, folder):
    """In the channel, where the cores read it. Control must be frozen."""
    subprocess.run(["cc", "-D_GNU_SOURCE", "-iquote.", "-xc", "-", "-o", folder / "where"],
                   check=True, text=True, input="""#include <stdio.h>
        #include "dataplane/channel/channel.h"
        int main(void) { printf("%zu", offsetof(struct channel_layout, cluster.writes_until_us)); }
        """)
    offset = int(subprocess.check_output(folder / "where"))
    path, = node.channel_dir.glob("*/channel")
    with path.open("r+b") as file, mmap.mmap(file.fileno(), offset + 8) as channel:
        channel[offset:] = b"\xff" * 8


def test_the_checks_fail_without_the_fence_and_after_a_loss():
    with Cluster(CONFIGURATION, node_timeout_ms=TIMEOUT_S * 1000) as cluster:
        cluster.form(shards=1, replicas=1)
        with Witnesses(cluster, [0], replicas=1) as witnesses:
            witness, = witnesses.witnesses
            witnesses.await_service()
            witnesses.check_survival()
            witness.confirmed.append(next(witness.bits))
            with pytest.raises(LostWrite):
                witnesses.check_survival()

            def freeze_a_primary():
                old, new = (cluster.node_at(one["host"]) for one in cluster.settle()[0]["nodes"])
                old.freeze(dataplane=False)
                if old.client()("SET", "probe", 1) == "OK" and new.status()["has_data"]:
                    return old, new
                old.thaw()

            def await_write(node):
                now_s = time.monotonic()
                until(lambda: any(write.host == node.host and write.sent_s > now_s
                                  for write in list(witness.accepted)), f"a write on {node}")

            old, new = until(freeze_a_primary, "a primary")
            await_write(new)
            assert old.client()("SET", "probe", 1).text.startswith("CLUSTERDOWN")
            witnesses.check_writers()
            take_out_fence(old, cluster.folder)
            await_write(old)
            with pytest.raises(TwoWriters):
                witnesses.check_writers()


def test_writes_may_overlap_a_change_of_owner_but_not_follow_it():
    early, slow, heirs = Write(0, 1, "a"), Write(2, 9, "a"), Write(3, 4, "b")
    place([early, slow, heirs], ["a", "b"], [])
    place([early, heirs, Write(5, 6, "a")], ["a", "b", "a"], [])
    for writes, floors in [([early, heirs, Write(5, 6, "a")], []), ([Write(0, 1, "c")], []),
                           ([slow], [(1, 1)])]:
        with pytest.raises(TwoWriters):
            place(writes, ["a", "b"], floors)
