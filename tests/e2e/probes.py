"""Single frames for asking whether a port carries a size or a tag, whatever the kernel supports."""

import select
import socket
import struct

CLIENT = "198.18.0.1"
# What a port that has no MAC of its own makes of the default address.
INVENTED_MAC = bytes([0x02, 0x53, 198, 18, 0, 2])
OUR_MAC = bytes.fromhex("020000000001")
ETH_P_ALL = 3


def checksum(data):
    return struct.pack("!H", -int.from_bytes(data + bytes(len(data) % 2)) % 0xffff)


def ethernet(destination, kind, vlan=None):
    tag = struct.pack("!HH", 0x8100, vlan) if vlan else b""
    return destination + OUR_MAC + tag + struct.pack("!H", kind)


def ping(mac, source, destination, size=100, vlan=None):
    """An echo request whose IP packet has an even `size`, and the bytes that end its reply."""
    payload = bytes(i % 251 for i in range(size - 28))
    message = b"\x08\0" + checksum(b"\x08\0" + payload) + bytes(4) + payload
    start = struct.pack("!BBHIBB", 0x45, 0, size, 0, 64, socket.IPPROTO_ICMP)
    addresses = socket.inet_aton(source) + socket.inet_aton(destination)
    header = start + checksum(start + addresses) + addresses
    return ethernet(mac, 0x0800, vlan) + header + message, payload


class Wire:
    """A packet socket on one of the test's own interfaces."""

    SOL_PACKET, PACKET_AUXDATA, VLAN_VALID = 263, 8, 0x10

    def __init__(self, interface, timeout=60):
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self.socket.setsockopt(self.SOL_PACKET, self.PACKET_AUXDATA, 1)
        self.socket.bind((interface, ETH_P_ALL))
        self.socket.settimeout(timeout)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def __iter__(self):
        """Frames that arrive, with the tags that the kernel took off put back."""
        while True:
            frame, ((_, _, facts),), _, (_, _, direction, _, _) = self.socket.recvmsg(65536, 64)
            status, vlan = struct.unpack_from("I12xH", facts)
            if status & self.VLAN_VALID:
                frame = frame[:12] + struct.pack("!HH", 0x8100, vlan) + frame[12:]
            if direction != socket.PACKET_OUTGOING:
                yield frame

    def discard_all(self):
        """Forgets the frames so far, and that the interface went down."""
        self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        while select.select([self.socket], [], [], 0)[0]:
            self.socket.recv(1)

    def assert_announces(self, mac):
        """Waits for a gratuitous ARP and its repeat. One alone might be an earlier one's repeat."""
        announcements = (frame for frame in self
                         if frame[12:14] == b"\x08\x06" and frame[28:32] == frame[38:42])
        assert next(announcements)[6:12] == next(announcements)[6:12] == mac

    def assert_echoes(self, mac, source, destination, size, vlan=None):
        request, ending = ping(mac, source, destination, size, vlan)
        self.socket.send(request)
        reply = next(frame for frame in self if frame.endswith(ending))
        assert len(reply) == len(request) and reply[12:16] == request[12:16]
