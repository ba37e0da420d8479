"""Several servers that replicate: starting them, writing to them, and comparing them."""

import random
import threading

import every_type
from resp import Client, Error
from servers import ONE_CORE, REDIS_SERVER, Redis, ShuntWithFile, assert_no_crash
from tools.compare.hosts import wait_until

DATABASES = 0, 3


class Member:
    """What is asked of a server of either kind."""

    @property
    def address(self):
        return self.host, self.port

    def ask(self, *command):
        with Client(self.socket_path) as client:
            return client(*command)

    def info(self, *sections):
        with Client(self.socket_path) as client:
            return client.info(*sections or ["replication"])

    def syncs_given(self):
        """Full, and partial."""
        stats = self.info("stats")
        return stats["sync_full"], stats["sync_partial_ok"]

    def follow(self, primary):
        assert self.ask("REPLICAOF", *primary.address) == "OK"
        return self.catch_up(primary)

    def catch_up(self, primary):
        def is_level():
            theirs, ours = primary.info(), self.info()
            return (ours.get("master_link_status") == "up"
                    and ours["master_replid"] == theirs["master_replid"]
                    and ours["slave_repl_offset"] >= offset)

        offset = primary.info()["master_repl_offset"]
        wait_until(is_level, "a replica to catch up")
        return self

    def contents(self):
        with Client(self.socket_path) as client:
            return every_type.contents(client)


class ShuntMember(Member, ShuntWithFile):
    pass


class RedisMember(Member, Redis):
    host = "127.0.0.1"

    def spawn(self, command):
        path = self.dir / "redis.conf"
        path.write_text("protected-mode no\nrepl-diskless-sync-delay 0\n")
        super().spawn([command[0], path, *command[1:], "--port", self.port])

    def client(self, **options):
        return self.connect(self.address, **options)


class Fleet:
    def __init__(self, folder, channel_dir):
        self.folder, self.channel_dir = folder, channel_dir
        self.members = []

    def new_shunt(self, configuration=""):
        """On a TAP and a subnet of its own, and not started."""
        number = len(self.members)
        server = ShuntMember(f"{self.folder}/{number}", self.channel_dir)
        server.host = f"198.18.{number}.2"
        (server.dir / "shunt.conf").write_text(
            f'nic tap:shunt{number}\naddress {server.host}/24\nsave ""\n{configuration}')
        self.members.append(server)
        return server

    def shunt(self, *directives, cores=ONE_CORE):
        return self.new_shunt().start("--cores", cores, *directives)

    def redis(self, *directives, program=REDIS_SERVER, port=None):
        server = RedisMember(f"{self.folder}/{len(self.members)}", program)
        server.port = port or 7000 + len(self.members)
        self.members.append(server)
        return server.start(*directives)

    def close(self):
        """Replicas are usually started later, and a primary waits for any that it has."""
        for member in reversed(self.members):
            member.close()
        assert_no_crash(self.members)


def assert_equal(primary, *replicas):
    """No more writes may be coming, apart from the expiry of keys that Load has made."""
    def has_no_brief_keys(database):
        """KEYS hides one that has expired, and DBSIZE counts it until its DEL is in the stream."""
        _, keys, size = client.pipeline([("SELECT", database), ("KEYS", "*"), ("DBSIZE",)])
        return len(keys) == size and not any(key.startswith(b"brief") for key in keys)

    with primary.operator() as client:
        wait_until(lambda: all(map(has_no_brief_keys, DATABASES)), "brief keys to go")
    expected = primary.contents()
    for replica in replicas:
        wait_until(lambda: replica.catch_up(primary).info()["slave_repl_offset"]
                   == primary.info()["master_repl_offset"], "equal offsets")
        every_type.assert_same(replica.contents(), expected)


SCRIPT = """local now = redis.call('time')
redis.call('hset', KEYS[1], now[2] % 7, now[1] .. now[2])
redis.call('sadd', 'set:script', math.random(50))
return redis.call('rpush', 'list:' .. now[2] % 3, redis.call('spop', 'set:script'))"""
LIBRARY = """#!lua name=load
redis.register_function('bump', function(keys) return redis.call('incr', keys[1]) end) -- %d"""


def some_writes(dice):
    """Most can't be replayed as they were sent."""
    n, m = dice.randrange(8), dice.randrange(8)
    word = b"%d" % dice.randrange(40)
    yield from [
        ("SELECT", dice.choice(DATABASES)),
        ("SET", f"w:{n}", dice.randbytes(dice.choice([5, 100, 20_000])), "EX", 9000),
        ("SET", f"brief:{n}", "v", "PX", 1 + m), ("APPEND", f"w:{m}", word),
        ("GETEX", f"w:{m}", "EX", 8000), ("INCRBYFLOAT", f"float:{n}", 0.1),
        ("SETBIT", f"bits:{n}", dice.randrange(999), 1), ("PFADD", f"hll:{n}", word),
        ("LPUSH", f"list:{n}", word, m), ("BLMOVE", f"list:{n}", f"list:{m}", "LEFT", "LEFT", 0.01),
        ("LTRIM", f"list:{m}", 0, 200), ("SORT", f"list:{n}", "ALPHA", "STORE", f"sorted:{m}"),
        ("SADD", f"set:{n}", word, m, "x"), ("SPOP", f"set:{m}", 2),
        ("HINCRBYFLOAT", f"hash:{n}", word, 1.5), ("EXPIRE", f"hash:{n}", 7000),
        ("ZINCRBY", f"zset:{n}", 0.25, word), ("ZPOPMIN", f"zset:{m}"),
        ("GEOADD", f"geo:{n}", n, m, word), ("COPY", f"zset:{n}", f"copy:{m}", "REPLACE"),
        ("XADD", f"log:{n}", "MAXLEN", "~", 100, "*", "f", word),
        ("XGROUP", "CREATE", f"log:{n}", "g", 0),
        ("XREADGROUP", "GROUP", "g", f"c{m}", "COUNT", 1, "STREAMS", f"log:{n}", ">"),
        ("EVAL", SCRIPT, 1, f"times:{n}"), ("FUNCTION", "LOAD", "REPLACE", LIBRARY % n),
        ("FCALL", "bump", 1, f"count:{n}"),
        ("MULTI",), ("DECRBY", f"account:{n}", 5), ("INCRBY", f"account:{m}", 5), ("EXEC",),
    ]


class Load:
    """Writers of every type, with scripts and transactions, for the length of a `with`."""
    ROUND_LIMIT = 20_000

    def __init__(self, server, writers=2, writes=some_writes):
        self.writes = writes
        self.rounds = 0
        self.failures = []
        self.stopping = threading.Event()
        self.threads = [threading.Thread(target=self.write, args=(server.client(), seed))
                        for seed in range(writers)]

    def write(self, client, seed):
        dice = random.Random(seed)
        for _ in range(self.ROUND_LIMIT):
            self.failures += [reply for reply in client.pipeline(self.writes(dice))
                              if isinstance(reply, Error) and "BUSYGROUP" not in reply.text]
            self.rounds += 1
            if self.stopping.wait(0.002):
                return

    def go_on(self, rounds=20):
        goal = self.rounds + rounds
        wait_until(lambda: self.rounds >= goal, "the writers")

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        self.go_on()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for thread in self.threads:
            thread.join()
        assert self.failures == []


def check_replication(primary, replica, writes=some_writes):
    """A full sync, the stream, and a partial sync, all under load."""
    every_type.fill(primary.client())
    with Load(primary, writes=writes) as load:
        replica.follow(primary)
        load.go_on()
        wait_until(lambda: primary.ask("CLIENT", "KILL", "TYPE", "replica") == 1, "a replica")
        wait_until(lambda: primary.syncs_given()[1] == 1, "a partial sync")
        load.go_on()
    assert_equal(primary, replica)
    assert primary.syncs_given() == (1, 1)
