"""A disk that can stall, fail, fill, or lose its power. disk.c is its half within the server."""

import contextlib
import ctypes
import mmap
import shutil
import subprocess
from pathlib import Path

from tools.compare.hosts import run


class Levers(ctypes.Structure):
    _fields_ = [("steps_to_live", ctypes.c_int), ("holds_syncs", ctypes.c_int),
                ("sync_errno", ctypes.c_int), ("held_syncs", ctypes.c_int),
                ("suffix", ctypes.c_char * 48), ("shrinking_path", ctypes.c_char * 48),
                ("shrunk_size", ctypes.c_int)]


def build_disk(folder):
    library = Path(folder, "disk.so")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-Wall", "-Werror", "-shared", "-fPIC", "-o", library,
                    Path(__file__).with_suffix(".c")], check=True)
    return library


def names_in(folder):
    return {path.name: path.stat().st_ino for path in folder.iterdir()
            if not path.is_symlink() and not path.is_socket()}


class Disk:
    def __init__(self, shunt, library):
        """From now on `shunt` starts on this disk."""
        self.shunt = shunt
        self.shadow = shunt.dir.with_name("shadow")
        self.shadow.mkdir()
        self.ledger = self.shadow / "ledger"
        self.ledger.touch()
        with (self.shadow / "levers").open("w+b") as file:
            file.truncate(ctypes.sizeof(Levers))
            self.levers = Levers.from_buffer(mmap.mmap(file.fileno(), 0))
        self.levers.suffix = b".incr.aof"
        shunt.prefix = ["env", f"LD_PRELOAD={library}", f"SHUNT_DISK={self.shadow}",
                        "ASAN_OPTIONS=verify_asan_link_order=0"]

    def read_ledger(self):
        sizes, folders = {}, {}
        for line in self.ledger.read_text().split("\n")[:-1]:
            kind, inode, *rest = line.split()
            if kind == "file":
                sizes[int(inode)] = int(rest[0])
            else:
                folders[int(inode)] = dict(zip(rest[::2], map(int, rest[1::2])))
        return sizes, folders

    def survivors(self, folder, ledger, random):
        """Yields each path that is left, with its bytes."""
        sizes, folders = ledger
        synced, latest = folders.get(folder.stat().st_ino, {}), names_in(folder)
        for name in sorted({*synced, *latest}):
            inode = (random.choice([synced, latest]) if random else synced).get(name)
            path = folder / name
            if inode and path.is_dir():
                yield from self.survivors(path, ledger, random)
            elif inode:
                source = path if latest.get(name) == inode else self.shadow / str(inode)
                data = source.read_bytes()
                size = min(sizes.get(inode, 0), len(data))
                if random:
                    size = random.choice([size, random.randint(size, len(data))])
                yield path, data[:size].ljust(random.choice([0, len(data)]) if random else 0, b"\0")

    def cut_power(self, random=None):
        """Kills the server, and discards the channel and what wasn't synced. With `random`, each
        unsynced change to a folder may have got there anyway, and each file may end anywhere past
        its last sync, perhaps in zeros."""
        self.shunt.kill_everything()
        self.levers.holds_syncs = self.levers.steps_to_live = 0
        for channel in self.shunt.channel_dir.iterdir():
            shutil.rmtree(channel)
        left = dict(self.survivors(self.shunt.dir, self.read_ledger(), random))
        shutil.rmtree(self.shunt.dir)
        self.shunt.dir.mkdir()
        for path, data in left.items():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
        self.sync_all()

    def sync_all(self):
        """Counts all that is there as durable. The server must be stopped."""
        for kept in self.shadow.glob("[0-9]*"):
            kept.unlink()
        with self.ledger.open("w") as ledger:
            for path in [self.shunt.dir, *self.shunt.dir.rglob("*")]:
                inode = path.lstat().st_ino
                if path.is_dir():
                    print("folder", inode, *sum(names_in(path).items(), ()), file=ledger)
                elif path.is_file():
                    (self.shadow / str(inode)).hardlink_to(path)
                    print("file", inode, path.stat().st_size, file=ledger)


@contextlib.contextmanager
def small_disk(shunt, size_mb):
    """Its `dir` has so much room. Gives the path of a file with which to take some up."""
    ballast = shunt.dir / "ballast"
    run(f"mount -t tmpfs -o size={size_mb}m full {shunt.dir}")
    try:
        yield ballast
    finally:
        ballast.unlink(missing_ok=True)
        shunt.close()
        run(f"umount {shunt.dir}")
