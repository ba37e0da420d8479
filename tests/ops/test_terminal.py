import re
import shlex
import subprocess

import pytest

import ctl
from tools.compare.hosts import wait_until


class Terminal:
    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *args):
        return subprocess.check_output(
            ["tmux", "-u", "-f", "/dev/null", "-S", f"{self.folder}/tmux", *map(str, args)],
            env={**ctl.ENVIRONMENT, "HOME": self.folder}, text=True)

    def start(self, command):
        self.tmux("new-session", "-d", "-x", 80, "-y", 24,
                  f"for run in 1 2; do {shlex.join(command)}; echo exit $?; read line; done")

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, pattern):
        try:
            wait_until(lambda: re.search(pattern, self.screen, re.M), pattern)
        finally:
            print(self.screen)


@pytest.fixture
def terminal(folder):
    terminal = Terminal(folder)
    yield terminal
    terminal.tmux("kill-server")


def test_top_follows_the_load_and_the_windows_size(shunt, client, terminal):
    terminal.start(ctl.command(shunt, "top", "--interval", 200))
    terminal.shows(r"^CORE LOAD .* QUEUED\n all .*\n   0 .*\n   1 .*\n   2 .*\n   3 .*\n+q quits$")
    client("MSET", *range(6000))
    terminal.shows(r"^ all .* 3\.0k ")

    def shows_hits():
        client.pipeline([("GET", 0), ("GET", 1)] * 100)
        return re.search(r"^ all .*s +50% ", terminal.screen, re.M)
    wait_until(shows_hits, "the hit ratio")

    terminal.resize(40, 10)
    terminal.shows(r"P99  HIT\n all .*\n   0 .*\n   1 .*\nq quits; the arrow keys show more cores")
    terminal.type("Down", "Down", "Down")
    terminal.shows(r" all .*\n   2 .*\n   3 ")
    terminal.resize(132, 40)
    terminal.shows(r"^   0 .*B \[[| ]{40,}\]$")
    terminal.type("q")
    terminal.shows("^exit 0")


def test_top_leaves_its_screen_to_say_that_the_server_has_gone(shunt, terminal):
    terminal.start(ctl.command(shunt, "top", "--interval", 100))
    terminal.shows("^CORE")
    shunt.stop()
    terminal.shows(r"^shuntctl: the server at (.|\n)*^exit 3")


def test_the_shell_edits_remembers_and_forgets_passwords(shunt, terminal, folder):
    terminal.start(ctl.command(shunt, "shell"))
    terminal.shows("^shunt>")
    terminal.type("NCR hits", "C-a", "I", "Enter")
    terminal.shows(r"^\(integer\) 1\nshunt>")
    terminal.type("AUTH sesame", "Enter")
    terminal.shows(r"^\(error\) ERR AUTH(.|\n)*^shunt>")
    terminal.type("CONFIG SET cluster-etcd-password sesame", "Enter")
    terminal.shows(r"password sesame\n(.|\n)*^shunt>")
    terminal.resize(40, 12)
    terminal.type("STRLEN " + "x" * 50, "C-a", *["DC"] * 6, "ECHO", "Enter")
    terminal.shows(r'^"x{39}\nx{11}"\nshunt>')
    terminal.type("C-d")
    terminal.shows("exit 0")
    terminal.type("Enter")
    terminal.shows(r"exit 0\n+shunt>")
    terminal.type("Up", "Up", "Enter")
    terminal.shows(r"^\(integer\) 2")
    with open(f"{folder}/.shuntctl_history") as history:
        assert "sesame" not in history.read()
