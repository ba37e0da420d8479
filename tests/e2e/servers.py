"""Starts and stops Shunt and real Redis. Everything runs in the tests' own network namespace."""

import contextlib
import fcntl
import os
import select
import signal
import struct
import subprocess
import tempfile
from pathlib import Path

from resp import Client
from tools.compare.hosts import run, wait_until

BIN = Path(os.environ.get("SHUNT_BIN", Path(__file__).resolve().parents[2] / "build/bin"))
REDIS_SERVER = os.environ.get("SHUNT_ORACLE", "redis-server")

FLOCK = struct.Struct("hhqqi4x")

CPUS = (2 * sorted(os.sched_getaffinity(0)))[:2]
ONE_CORE = str(CPUS[0])
TWO_CORES = ",".join(map(str, CPUS))
THREE_CORES = ",".join(map(str, (CPUS * 2)[:3]))  # They don't divide the slots evenly.
FOUR_CORES = ",".join(map(str, CPUS * 2))

CRASHES = ["Segmentation fault", "Aborted", "Bus error", "Illegal instruction", "Sanitizer",
           "runtime error", "== CRITICAL =="]


@contextlib.contextmanager
def memory_folder():
    """A tmpfs for channels. On small pages, making one is a third of the work of a start."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as path:
        run(f"mount -t tmpfs -o huge=within_size,mode=700 channels {path}")
        try:
            yield path
        finally:
            run(f"umount --lazy {path}")


class Server:
    process = None
    patience_s = 30  # For a start or a stop.

    def __init__(self, folder, socket_name):
        self.dir = Path(folder)
        self.dir.mkdir(exist_ok=True)
        self.socket_path = self.dir / socket_name
        self.log_path = self.dir.with_suffix(".log")
        self.clients = []

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def spawn(self, command):
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)

    def is_ready(self):
        assert self.process.poll() is None, f"the server exited:\n{self.log}"
        try:
            with Client(self.socket_path) as client:
                return "LOADING" not in repr(client("PING"))
        except OSError:
            return False

    def connect(self, address, **options):
        self.clients.append(Client(address, **options))
        return self.clients[-1]

    def operator(self, **options):
        return self.connect(self.socket_path, **options)

    def stop(self):
        self.process.terminate()
        return self.process.wait(self.patience_s)

    @contextlib.contextmanager
    def frozen(self):
        """Of a Shunt this stops control. To its data plane, that is a disk that has stalled."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def hang_up(self):
        while self.clients:
            self.clients.pop().close()

    def kill_everything(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.hang_up()
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            try:
                self.stop()
            except subprocess.TimeoutExpired:
                self.kill_everything()
                raise


class Shunt(Server):
    host = "198.18.0.2"
    port = 6379
    save_rules = ["--save", ""]  # Or each FLUSHALL would sync a dump. Later ones add to this.

    def __init__(self, folder, channel_dir):
        super().__init__(folder, "shunt.sock")
        self.channel_dir = Path(channel_dir)
        self.directives = ()
        self.prefix = ()
        self.dataplanes = []

    def command(self, *directives):
        return [*self.prefix, BIN / "shunt-server", "--dir", self.dir,
                "--channel-dir", self.channel_dir, *self.save_rules, *directives]

    def start(self, *directives, prefix=()):
        """With no directives, starts with the same as last time."""
        self.directives = directives or self.directives
        self.spawn([*prefix, *self.command(*self.directives)])
        wait_until(self.is_ready, "Shunt", self.patience_s)
        return self

    def refuse(self, *directives, prefix=()):
        """Starts a server that must fail to, and returns what it said."""
        command = list(map(str, [*prefix, *self.command(*directives)]))
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                _, said = process.communicate(timeout=self.patience_s)
            except BaseException:
                process.kill()
                process.wait()
                self.kill_dataplanes()
                raise
        assert process.returncode == 1, said
        return said

    def client(self, **options):
        return self.connect((self.host, self.port), **options)

    def hold_dataplane(self):
        """A descriptor for the data plane, by which it can be signalled and is cleaned up."""
        with Client(self.socket_path) as client:
            self.dataplanes.append(os.pidfd_open(client.info("server")["dataplane_process_id"]))
        return self.dataplanes[-1]

    def kill(self, dataplane=False, control=False):
        held = self.hold_dataplane()
        if control:
            self.process.kill()
        if dataplane:
            self.kill_held(held)
        if control:
            self.process.wait()

    def kill_everything(self):
        super().kill_everything()
        self.kill_dataplanes()

    def kill_dataplanes(self):
        """Whatever state they are in: each is known by its lock on its channel."""
        for path in self.channel_dir.glob("*/channel"):
            with path.open("r+b") as channel:
                lock = fcntl.fcntl(channel, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, 0, 1, 1, 0))
            kind, *_, pid = FLOCK.unpack(lock)
            if kind != fcntl.F_UNLCK:
                with contextlib.suppress(ProcessLookupError):  # One that is loading ends by itself.
                    self.dataplanes.append(os.pidfd_open(pid))
                    self.kill_held(self.dataplanes[-1])

    @staticmethod
    def kill_held(held):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(held, signal.SIGKILL)
        select.select([held], [], [], 30)

    @property
    def aof_path(self):
        return self.dir / "appendonlydir/appendonly.aof.1.incr.aof"

    def close(self):
        super().close()
        while self.dataplanes:
            self.kill_held(self.dataplanes[-1])
            os.close(self.dataplanes.pop())


class ShuntWithFile(Shunt):
    save_rules = []

    def command(self, *directives):
        program, *rest = super().command(*directives)
        return [program, self.dir / "shunt.conf", *rest]


class Redis(Server):
    def __init__(self, folder, program=REDIS_SERVER):
        super().__init__(folder, "redis.sock")
        self.program = program

    def start(self, *directives):
        self.spawn([self.program, "--dir", self.dir, "--port", 0, "--unixsocket", self.socket_path,
                    "--save", "", *directives])
        wait_until(self.is_ready, "Redis", self.patience_s)
        return self

    def client(self, **options):
        return self.operator(**options)


def assert_no_crash(servers):
    """Prints their logs, which pytest shows if the test has failed."""
    logs = {server.dir: server.log for server in servers if server.log_path.exists()}
    for folder, log in logs.items():
        print(f"{folder}:\n{log}")
    assert not any(crash in log for crash in CRASHES for log in logs.values())
