import os
import shutil

import pytest

from differential.engine import MODULES, Pair, assert_same_contents, contents

COMMANDS = int(os.environ.get("SHUNT_DIFFERENTIAL_COMMANDS", 8000))
SEED = int(os.environ.get("SHUNT_SEED", 1))

MIXES = {name: sorted({name, "keys"}) for name in MODULES if name != "keys"}
MIXES["everything"] = sorted(MODULES)


@pytest.mark.timeout(120 + COMMANDS // 250)  # In the soak, four of these share the CPUs.
@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("mix", MIXES)
def test_replies_data_and_replay_equal_redis(shunt, redis, mix, protocol):
    redis.start("--hz", 500)  # It looks at blocked clients' timeouts only that often.
    shunt.patience_s = redis.patience_s = 30 + COMMANDS // 5000
    shunt.client()("CONFIG", "SET", "auto-aof-rewrite-percentage", 0)  # So that all is replayed.
    pair = Pair(shunt.client(), redis.client(), SEED * 10 + protocol, protocol)
    pair.run(MIXES[mix], COMMANDS)
    expected = contents(redis.client())
    assert expected
    assert_same_contents(contents(shunt.client()), expected)

    assert shunt.stop() == 0
    assert_same_contents(contents(shunt.start().client()), expected)

    redis.stop()
    shutil.copytree(shunt.dir / "appendonlydir", redis.dir / "appendonlydir")
    assert_same_contents(contents(redis.start("--appendonly", "yes").client()), expected)


def test_the_same_commands_fire_watch(shunt, redis):
    redis.start("--hz", 500)
    pair = Pair(shunt.client(), redis.client(), SEED, 2)
    templates = pair.templates(sorted(MODULES.keys() - {"transactions"}))
    for _ in range(COMMANDS):
        args = pair.draw(templates)
        if not (args[0] == "BITFIELD" and "FAIL" in args):  # See may_pad_a_watched_key().
            pair.send(["WATCH", "k0", *args[1:5]])
            pair.send(args)
            pair.pending += [["MULTI"], ["EXEC"]]
    pair.flush()
