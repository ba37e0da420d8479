"""A client that shows replies exactly as they were typed, which libraries hide."""

import socket
from dataclasses import dataclass


class Status(str):
    pass


@dataclass(frozen=True)
class Error:
    text: str


@dataclass(frozen=True)
class Typed:
    """A RESP3 value that Python has no distinct type for, with its type byte."""

    kind: str
    value: object


NULL_ARRAY = Typed("*", None)


def pairs(reply):
    """A map, in either protocol."""
    items = reply.value if isinstance(reply, Typed) else reply
    return dict(zip(items[::2], items[1::2]))


def encode(*args):
    parts = [arg if isinstance(arg, bytes) else str(arg).encode() for arg in args]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(p), p) for p in parts)


class Client:
    def __init__(self, address, timeout=60):
        """`address` is a host and a port, a path, or a socket that is connected already."""
        if isinstance(address, socket.socket):
            self.socket = address
            self.socket.settimeout(timeout)
        elif isinstance(address, tuple):
            self.socket = socket.create_connection(address, timeout)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(timeout)
            try:
                self.socket.connect(str(address))
            except OSError:
                self.socket.close()
                raise
        self.stream = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.stream.close()
        self.socket.close()

    def __call__(self, *args):
        self.send(*args)
        return self.read()

    def send(self, *args):
        self.socket.sendall(encode(*args))

    def pipeline(self, commands):
        commands = list(commands)
        self.socket.sendall(b"".join(encode(*command) for command in commands))
        return [self.read() for _ in commands]

    def is_closed(self):
        try:
            return self.stream.read(1) == b""
        except ConnectionResetError:
            return True

    def info(self, *sections):
        text = self("INFO", *sections)
        lines = (text.value[4:] if isinstance(text, Typed) else text).decode().splitlines()
        fields = dict(line.split(":", 1) for line in lines if ":" in line)
        return {name: int(value) if value.isdigit() else value for name, value in fields.items()}

    def read(self):
        line = self.stream.readline()
        if not line.endswith(b"\r\n"):
            raise ConnectionError(f"closed after {line!r}")
        kind, text = chr(line[0]), line[1:-2]
        if kind == "+":
            return Status(text.decode("latin-1"))
        if kind == "-":
            return Error(text.decode("latin-1"))
        if kind == ":":
            return int(text)
        if kind in ",#(":
            return Typed(kind, text)
        if kind == "_":
            return None
        size = int(text)
        if size < 0:
            return None if kind == "$" else NULL_ARRAY
        if kind in "$=":
            data = self.stream.read(size)
            if len(data) < size or self.stream.read(2) != b"\r\n":
                raise ConnectionError("closed within a string")
            return data if kind == "$" else Typed(kind, data)
        items = [self.read() for _ in range(2 * size if kind == "%" else size)]
        return items if kind == "*" else Typed(kind, items)
