"""Clients of a cluster that know what each reply must be."""

import contextlib
import itertools
import random
import threading

from clusters import SLOT_COUNT, slot_of, until

APPEND = "return redis.call('append', ARGV[1], ARGV[2])"


class Writer(threading.Thread):
    """The only client of its keys, so it knows what each reply must be. Any error is a failure."""
    STEP_LIMIT = 5_000_000

    def __init__(self, client, seed, key_count, slots):
        super().__init__()
        self.client, self.dice = client, random.Random(seed)
        names = (f"writer{seed}:{n}" for n in itertools.count())
        self.names = list(itertools.islice((name for name in names if slot_of(name) in slots),
                                           key_count))
        self.values, self.lengths = {}, {}
        self.steps = 0
        self.failure = None
        self.is_stopping = False

    def expect(self, reply, *command, key=None):
        got = self.client(*command, key=key)
        assert got == reply, (command, got, reply)

    def step(self):
        name, word = self.dice.choice(self.names), b"%d," % self.steps
        old, kind = self.values.get(name), self.dice.randrange(10)
        if kind < 3:
            self.expect(old, "SET", name, word, "GET", "EX", 9000)
            self.values[name] = word
        elif kind < 5:
            self.values[name] = (old or b"") + word
            self.expect(len(self.values[name]), "APPEND", name, word)
        elif kind == 5:
            self.values[name] = (old or b"") + word
            self.expect(len(self.values[name]), "EVAL", APPEND, 1, f"{{{name}}}", name, word,
                        key=name)
        elif kind == 6:
            self.expect(self.values.pop(name, None), "GETDEL", name)
        elif kind == 7:
            self.lengths[name] = self.lengths.get(name, 0) + 1
            self.expect(self.lengths[name], "RPUSH", f"{{{name}}}list", self.lengths[name])
        else:
            self.expect(old, "GET", name)
        self.steps += 1

    def run(self):
        try:
            while not self.is_stopping and self.steps < self.STEP_LIMIT:
                self.step()
        except BaseException as error:
            self.failure = error

    def check(self):
        """Returns how many keys it has."""
        for name in self.names:
            self.expect(self.values.get(name), "GET", name)
        for name, length in self.lengths.items():
            self.expect([b"%d" % (n + 1) for n in range(length)],
                        "LRANGE", f"{{{name}}}list", 0, -1)
        return len(self.values) + len(self.lengths)


@contextlib.contextmanager
def writing(cluster, count=3, keys=300, slots=range(SLOT_COUNT), **options):
    """Gives the writers. Afterwards each one's check() says whether all is as it left it."""
    writers = [Writer(cluster.client(**options), seed, keys, slots) for seed in range(count)]
    for writer in writers:
        writer.start()
    try:
        go_on(writers, keys)
        yield writers
        go_on(writers, 50)
    finally:
        for writer in writers:
            writer.is_stopping = True
            writer.join()
    go_on(writers, 0)


def go_on(writers, steps):
    for writer in writers:
        goal = writer.steps + steps
        until(lambda: writer.failure or writer.steps >= goal, "a writer")
        if writer.failure:
            raise writer.failure
