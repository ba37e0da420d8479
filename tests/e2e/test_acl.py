"""Users and what they may do, and that no command escapes either."""

import subprocess
from random import Random

import pytest

from differential import grammar
from differential.engine import MODULES, Pair
from resp import Error
from servers import FOUR_CORES
from tools.compare.hosts import wait_until

RULES = [
    "on", "off", "nopass", ">secret", "<secret", "resetpass", "reset", "allkeys", "resetkeys",
    "~k1*", "%R~k*", "%W~k*", "%RW~*1", "%R~*", "%W~*", "%X~k", "~a b", "allchannels",
    "resetchannels", "&news*", "+@all", "+@all", "-@all", "+@read", "+@write", "-@write", "-@slow",
    "+@string", "+@sortedset", "-@keyspace", "-@blocking", "+@nothing", "+get", "-get", "+set",
    "-object", "+object|encoding", "-xinfo|stream", "+select|0", "+nosuch", "(+get ~k2)",
    "(+@all %W~*)", "(+@read %R~k1* &*)", "(+set", "clearselectors", "#abc", "what",
]


def as_user(shunt, admin, *rules):
    assert admin("ACL", "SETUSER", "u", "reset", "on", ">p", *rules) == "OK"
    client = shunt.client()
    assert client("AUTH", "u", "p") == "OK"
    return client


def verdict(reply):
    """7.2 reworded the denials, and kept what they name."""
    return reply.split(b"no permissions to ")[1] if isinstance(reply, bytes) else reply


def redis_checks_its_keys(redis, args):
    """Redis checks nothing if it can't find the keys, and the wrong one of two destinations."""
    keys = redis("COMMAND", "GETKEYSANDFLAGS", *args)
    if isinstance(keys, Error):
        return "no key arguments" in keys.text
    return all(flags for _, flags in keys) and args.count("STORE") + args.count("STOREDIST") < 2


def test_rules_give_the_same_answers_as_redis(shunt, redis):
    pair = Pair(shunt.client(), redis.start().client(), 1, 2)
    templates = pair.templates([name for name in MODULES if name != "transactions"])
    extras = [["PUBLISH", "news1", "m"], ["SUBSCRIBE", "news", "x"], ["PSUBSCRIBE", "news*"],
              ["PSUBSCRIBE", "news1*"], ["SPUBLISH", "x", "m"], ["SELECT", 0], ["SELECT", 1]]
    random, outcomes = Random(1), set()
    for _ in range(250):
        rules = [["ACL", "SETUSER", "u", *random.choices(RULES, k=random.randint(1, 4))]]
        rules += [["ACL", "GETUSER", "u"], ["ACL", "LIST"]] * pair.is_7_2
        for args, ours, theirs in zip(rules, pair.shunt.pipeline(rules),
                                      pair.redis.pipeline(rules)):
            if "<secret" in args and isinstance(theirs, Error):
                theirs = Error(theirs.text.replace("<secret", "<"))
            assert ours == theirs, args
        commands = []
        while len(commands) < 60:
            template, words = random.choice(templates)
            args = list(grammar.expand(template, random, words))
            if redis_checks_its_keys(pair.redis, args):
                commands.append(args)
        dry_runs = [["ACL", "DRYRUN", "u", *args] for args in commands + extras]
        for args, ours, theirs in zip(dry_runs, pair.shunt.pipeline(dry_runs),
                                      pair.redis.pipeline(dry_runs)):
            assert verdict(ours) == verdict(theirs), (args, pair.shunt("ACL", "LIST"))
            outcomes.add(ours.split()[-1] if isinstance(ours, bytes) else ours)
    assert outcomes >= {"OK", b"command", b"key", b"channel"}


def every_row(client):
    for row in client("COMMAND"):
        for name, arity, flags, first, *_ in row[9] or [row]:
            words = name.decode().split("|")
            yield words + ["1"] * (abs(arity) - len(words)), flags, first


def test_no_command_escapes_authentication_or_its_users_commands(shunt, client):
    rows = list(every_row(client))
    exempt = [args[0] for args, flags, _ in rows if "no_auth" in flags]
    assert sorted(exempt) == ["auth", "hello", "quit", "reset"]
    commands = [args for args, _, _ in rows if args[0] not in exempt]
    nobody = as_user(shunt, client, "allkeys")
    assert all("NOPERM" in reply.text for reply in nobody.pipeline(commands))
    client("CONFIG", "SET", "requirepass", "x")
    assert set(shunt.client().pipeline(commands)) == {
        Error("NOAUTH Authentication required."),
        Error("EXECABORT Transaction discarded because of: NOAUTH Authentication required.")}


def test_no_command_escapes_its_key_patterns(shunt, client):
    keyless = as_user(shunt, client, "+@all", "allchannels", "~allowed")
    streams = {"xread": ["STREAMS", "k", 0], "xreadgroup": ["GROUP", "g", "c", "STREAMS", "k", 0]}
    checked = 0
    for args, flags, first in every_row(client):
        if (first or "movablekeys" in flags) and "pubsub" not in flags:
            args = [args[0], *streams.get(args[0], args[1:] + ["1"] * (not first))]
            assert keyless(*args) == Error("NOPERM No permissions to access a key"), args
            checked += 1
    assert checked > 170
    for option in ("BY", "GET"):
        assert "denied due to insufficient ACL" in keyless("SORT", "allowed", option, "other*").text
    assert keyless("SORT", "allowed", "STORE", "other").text.startswith("NOPERM")


def test_changes_reach_clients_on_every_core_at_once(shunt, client):
    users = [as_user(shunt, client, "+@all", "allkeys", "&c") for _ in range(12)]
    users[0]("SUBSCRIBE", "c")
    users[1].pipeline([("MULTI",), ("SET", "k", 1)])
    client("ACL", "SETUSER", "u", "-set", "resetchannels")
    assert users[0].is_closed()
    assert users[1]("EXEC")[0].text.startswith("NOPERM ACLs rules changed")
    assert all(user("SET", "k", 1).text.startswith("NOPERM") for user in users[2:])
    assert client("ACL", "DELUSER", "u") == 1
    assert all(user.is_closed() for user in users[1:])


@pytest.mark.parametrize("change", [("SETUSER", "u", "resetkeys"), ("DELUSER", "u")])
def test_a_blocked_client_that_loses_its_key_gets_nothing(shunt, client, change):
    users = [as_user(shunt, client, "+@all", "allkeys") for _ in range(12)]
    for user in users:
        user.send("BLPOP", "q", 0)
    wait_until(lambda: client.info("clients")["blocked_clients"] == 12, "the blocks")
    # Within a transaction, the push comes before the other cores have seen the change.
    replies = client.pipeline([("MULTI",), ("ACL", *change), ("RPUSH", "q", "secret"), ("EXEC",),
                               ("LLEN", "q")])
    assert replies[-1] == 1
    for user in users:
        assert user.is_closed() if "DELUSER" in change else \
            user.read() == Error("NOPERM No permissions to access a key")


def test_a_subscriber_that_loses_its_channel_hears_nothing(shunt, client):
    users = [as_user(shunt, client, "+@all", "&c") for _ in range(12)]
    for user in users:
        user("SUBSCRIBE", "c")
    client.pipeline([("MULTI",), ("ACL", "SETUSER", "u", "resetchannels"),
                     ("PUBLISH", "c", "secret"), ("EXEC",)])
    assert all(user.is_closed() for user in users)


def test_the_log_counts_repeats_and_names_the_cause(shunt, client):
    user = as_user(shunt, client, "+get", "~a")
    user.pipeline([("GET", "b"), ("GET", "b"), ("SET", "a", 1), ("AUTH", "u", "wrong")])
    entries = [dict(zip(entry[::2], entry[1::2])) for entry in client("ACL", "LOG")]
    assert [(e[b"reason"], e[b"object"], e[b"count"]) for e in entries] == [
        (b"auth", b"AUTH", 1), (b"command", b"set", 1), (b"key", b"b", 2)]


def test_users_and_the_latest_password_outlive_the_data_plane(shunt, client):
    as_user(shunt, client, "+get", "~a")
    dataplane = shunt.hold_dataplane()
    client("CONFIG", "SET", "requirepass", "late")
    before = client("ACL", "LIST")
    shunt.kill_held(dataplane)
    operator = shunt.operator()
    assert operator("PING").text.startswith("NOAUTH")
    assert operator.pipeline([("AUTH", "late"), ("ACL", "LIST")]) == ["OK", before]


def test_many_changes_outlive_one_data_plane_after_another(shunt):
    random = Random(1)
    for count in [1500, 20]:
        client = shunt.operator()
        names = [f"u{random.randrange(300)}" for _ in range(count)]
        client.pipeline([("ACL", "SETUSER", name, f"~{number}") if number % 4
                         else ("ACL", "DELUSER", name) for number, name in enumerate(names)])
        before = client("ACL", "LIST")
        shunt.kill_held(shunt.hold_dataplane())
        assert shunt.operator()("ACL", "LIST") == before and len(before) > 100


def test_the_acl_file_is_read_as_people_save_it_and_written_back(stopped):
    path = stopped.dir / "users.acl"
    many = b"".join(b"user n%d on >p ~* +get\r\n" % i for i in range(2000))
    path.write_bytes(b"\xef\xbb\xbf\r\n# ours\r USER  ann\ton >p ~a* (+get ~b) +@all \r\n" + many)
    client = stopped.start("--cores", FOUR_CORES, "--aclfile", path, "--requirepass", "x").client()
    assert client("PING").text.startswith("NOAUTH")
    assert client.pipeline([("AUTH", "ann", "p"), ("GET", "b"), ("ACL", "SAVE")]) == [
        "OK", None, "OK"]
    saved = client("ACL", "LIST")
    assert path.read_bytes().splitlines() == saved and len(saved) == 2002

    path.write_text("user ann on nopass +@all\nuser bob +nosuch\n")
    assert "line 2" in client("ACL", "LOAD").text and client("ACL", "LIST") == saved
    path.write_text("user ann on nopass +@all\n")
    assert client.pipeline([("ACL", "LOAD"), ("ACL", "USERS")]) == ["OK", [b"ann", b"default"]]


@pytest.mark.parametrize("text, complaint", [
    ("user a on\nuser a off\n", "line 2: the user 'a' is defined twice"),
    ("a on\n", "line 1: a line should start with the word 'user'"),
    ("user a <hunter2\n", "does not exist"),
])
def test_a_wrong_acl_file_stops_the_start(stopped, text, complaint):
    (stopped.dir / "users.acl").write_text(text)
    said = stopped.refuse("--aclfile", "users.acl")
    assert complaint in said and "hunter2" not in said


def test_user_directives_and_redis_cli(stopped):
    stopped.start("--user", "default", "off", "--user", "ann", "on", ">p", "+@all")
    command = ["redis-cli", "-h", stopped.host, "--user", "ann", "--pass", "p", "acl", "whoami"]
    assert subprocess.run(command, capture_output=True).stdout == b"ann\n"
    assert stopped.client()("PING").text.startswith("NOAUTH")


def test_the_commands_between_nodes_come_only_with_admin(client):
    for category in client("ACL", "CAT"):
        assert client("ACL", "SETUSER", "app", "reset", "~*", "&*", b"+@" + category) == "OK"
        for command in [("SHUNT.PUBLISH", "a", "b"), ("SHUNT.SLOTS", "CLEAR", 1, 0),
                        ("SHUNT.SLOTS", "RECEIVE", 1), ("SHUNT.CLUSTER", "REMOVE", "id")]:
            is_allowed = client("ACL", "DRYRUN", "app", *command) == "OK"
            assert is_allowed == (category in (b"admin", b"dangerous")), (category, command)
    assert "cluster support disabled" in client("SHUNT.PUBLISH", "news", "forged").text


@pytest.mark.parametrize("category, command", [
    ("write", ("SHUNT.SLOTS", "CLEAR", 1, 0)),
    ("write", ("SHUNT.SLOTS", "PUT", 1, "key", 0, -1, -1, "", "string", "value")),
    ("pubsub", ("SHUNT.PUBLISH", "news", "forged"))])
def test_the_commands_between_nodes_go_with_what_they_do(client, category, command):
    assert client("ACL", "SETUSER", "app", "reset", "~*", "&*", "+@all") == "OK"
    assert client("ACL", "DRYRUN", "app", *command) == "OK"
    assert client("ACL", "SETUSER", "app", f"-@{category}") == "OK"
    assert client("ACL", "DRYRUN", "app", *command) != "OK"
