"""Whatever a script does, it gets an error at worst, and the next script finds no trace of it."""

import pytest

from resp import Error
from servers import ONE_CORE
from tools.compare.hosts import wait_until

READ_ONLY = "Attempt to modify a readonly table"
MISSING = "nonexistent global variable"
MEMORY = "not enough memory"
DOUBLING = "local t = {'x'} for i = 1, 60 do t = {t, t} end "
LONG_TEXTS = "local s, t = ('x'):rep(2e6), {} for i = 1, 1e5 do t[i] = s end "

ESCAPES = {
    **{f"return {name}": MISSING for name in "os io debug package require module dofile loadfile "
       "print getfenv setfenv newproxy".split()},
    **{script: READ_ONLY for script in [
        "x = 1", "redis = 1", "_G.x = 1", "KEYS = {}", "string.len = 1", "cjson.null = 1",
        "rawset(_G, 'x', 1)", "rawset(math, 'pi', 3)", "setmetatable(_G, nil)",
        "setmetatable(redis, {})", "getmetatable(_G).__index = {}", "table.insert(_G, 1)",
        "table.insert(bit, 1, 1)", "getmetatable('').__index = {}",
        "getmetatable('').__index.len = 1", "rawget(_G, 'table').concat = 1",
        "select(2, pairs(redis)).call = 1", "loadstring('x = 1')()",
        "for _, v in pairs(_G) do if v == struct then v.x = 1 end end",
        "coroutine.wrap(function() x = 1 end)()",
    ]},
    "return loadstring(string.dump(function() end))()": "attempt to call a nil value",
    "local s = string.dump(function() end) "
    "return load(function() local t = s s = nil return t end)()": "attempt to call a nil value",
    "\x1bLua": "Error compiling script",
    "redis.call('eval', 'return 1', 0)": "not allowed from script",
    "redis.call('config', 'set', 'dir', '.')": "not allowed from script",
}
BOMBS = {
    "return ('x'):rep(2^40)": MEMORY,
    "return ('xxxx'):rep(2^62)": MEMORY,
    "local s = 'x' while true do s = s .. s end": MEMORY,
    "local t = {} for i = 1, 1e9 do t[i] = {} end": MEMORY,
    "local s, t = ('x'):rep(1e5), {} for i = 1, 1e5 do t[i] = s end table.concat(t)": MEMORY,
    "local s = ('x'):rep(1e5) s:gsub('.', s)": MEMORY,
    "load(function() return ('x'):rep(1e5) end)": MEMORY,
    DOUBLING + "cjson.encode(t)": MEMORY,
    DOUBLING + "return t": "larger than script-memory-limit",
    "cjson.encode_sparse_array(false, 0) cjson.encode({[2^30] = 1})": "too large",
    "cjson.decode('[' .. ('[],'):rep(1e6) .. '1]')": MEMORY,
    "local t = {} for i = 1, 9 do t[i] = t end cmsgpack.pack(t)": MEMORY,
    "cmsgpack.unpack('\\221\\255\\255\\255\\255')": "Missing bytes",
    "struct.pack('!1073741824i1i32c2147483647', 1, 1, '')": "string too short",
    "unpack({}, -2^31, 2^31 - 1)": "too many results",
}
RECURSIONS = {
    "local function f() return 1 + f() end f()": "stack overflow",
    "local function f() string.gsub('a', 'a', f) end f()": "stack overflow",
    "local function f() coroutine.wrap(f)() end f()": "stack overflow",
    "return setmetatable({}, {__index = function(t) return t.x + 1 end}).x": "stack overflow",
    "return " + "(" * 5000 + "1" + ")" * 5000: "too many syntax levels",
    "string.find(('a'):rep(3e5), ('a?'):rep(3e5))": "pattern too complex",
    "cjson.decode(('['):rep(1e4))": "too many nested",
    "cjson.decode_max_depth(1e9) cjson.decode(('['):rep(5e4))": "too many nested",
    "local t = {} t[1] = t cjson.encode_max_depth(1e9) cjson.encode(t)": "excessive nesting",
    "cmsgpack.unpack(('\\145'):rep(1e6))": "Too many nested",
}
ENDLESS = [
    "while true do end",
    "while true do pcall(function() while true do end end) end",
    "while true do xpcall(function() while true do end end, function() while true do end end) end",
    "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
    "local function f(n) for i = 1, n > 0 and 9 or 0 do coroutine.wrap(f)(n - 1) end end f(30)",
    "pcall(coroutine.wrap(function() while true do end end)) redis.call('set', 'written', 1)",
    "string.find(('a'):rep(99), ('a*'):rep(30) .. 'b')",
    "while true do local s = ('x'):rep(1e6) end",
    "while true do table.insert({}, -2^31, 1) end",
    LONG_TEXTS + "table.sort(t)",
    "local a, b, f = {}, {}, table.foreach "
    "for i = 1, 60 do a, b = {[a] = f, [b] = f}, {[a] = f, [b] = f} end f(a, f)",
]


@pytest.fixture
def lone(stopped):
    """One core, so that every script meets the same Lua state."""
    return stopped.start("--cores", ONE_CORE, "--script-memory-limit", "16mb")


@pytest.mark.parametrize("scripts", [ESCAPES, BOMBS, RECURSIONS],
                         ids=["escapes", "bombs", "recursions"])
def test_abuse_gets_an_error(lone, scripts):
    client = lone.client()
    for script, complaint in scripts.items():
        reply = client("EVAL", script, 0)
        assert isinstance(reply, Error) and complaint in reply.text, script[:200]
        assert client("EVAL", "return ('x'):rep(2e6):len() + math.pi", 0) == 2000003
    assert client.info("memory")["used_memory_lua"] < 16 << 20


def test_settings_and_arguments_end_with_the_script(lone):
    client = lone.client()
    client("EVAL", "cjson.encode_number_precision(2) cjson.encode_max_depth(1) redis.setresp(3) "
           "collectgarbage('setpause', 9) collectgarbage('stop') math.randomseed(1) KEYS.x = 1", 0)
    assert client("EVAL", "return {cjson.encode({{1.2345}}), collectgarbage('setpause', 200), "
                  "type(redis.call('get', 'a')), KEYS.x}", 0) == [b"[[1.2345]]", 200, b"boolean"]
    seeded = "math.randomseed(1) return math.random(1e9)"
    assert client("EVAL", seeded, 0) == client("EVAL", seeded, 0)
    client("EVAL", "math.randomseed(1)", 0)
    assert client("EVAL", "return math.random(1e9)", 0) != client("EVAL", seeded, 0)


def test_nothing_outlives_a_kill(lone):
    runner, killer = lone.client(), lone.client()
    for script in ENDLESS:
        runner.send("EVAL", script, 0)
        wait_until(lambda: killer("SCRIPT", "KILL") == "OK", script)
        assert runner.read().text.startswith("ERR Script killed by user"), script
    assert killer("DBSIZE") == 0


def test_paced_callbacks_give_the_same_results(lone):
    client = lone.client()
    numbers = "local t = {} for i = 1, 5000 do t[i] = i * 7 % 5000 end "
    assert client("EVAL", numbers + "table.sort(t) return t", 0) == list(range(5000))
    assert "attempt to compare" in client("EVAL", numbers + "t[9] = 'x' table.sort(t)", 0).text
    assert client("EVAL", "return table.foreachi({7}, math.max)", 0) == 7
    assert client("EVAL", "return table.foreach({[3] = 7}, math.min)", 0) == 3


def test_calls_leave_no_memory_behind(lone):
    client = lone.client()
    library = "#!lua name=f\nredis.register_function('f', function(keys) return {keys} end)"
    calls = [["FUNCTION", "LOAD", "REPLACE", library], ["FCALL", "f", 1, "key"],
             ["FUNCTION", "LOAD", library.replace("=f", "=g")], ["EVAL", "error(ARGV)", 0, "a"],
             ["EVAL", "return {redis.call('incr', KEYS[1])}", 1, "key"], ["SCRIPT", "FLUSH"]]

    def live_kib():
        client.pipeline(calls * 500)
        return client("EVAL", "collectgarbage() return collectgarbage('count')", 0)

    assert live_kib() + 4 >= live_kib()


def test_flushed_scripts_are_freed_though_none_is_run(lone):
    client = lone.client()
    for number in range(40):
        assert len(client("SCRIPT", "LOAD", f"return '{number}{'x' * 1000000}'")) == 40
        client("SCRIPT", "FLUSH")


def test_garbage_is_collected_before_a_large_result_is_refused(lone):
    assert lone.client()("EVAL", "collectgarbage('stop') local n = 0 for i = 1, 20 do "
                         "n = n + #cmsgpack.pack(('x'):rep(3e6 + i)) end return n", 0) == 60000310
