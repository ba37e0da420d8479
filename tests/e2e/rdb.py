"""Builds DUMP payloads and RDB files by hand, in forms that no current Redis writes, or faulty."""

import struct

(STRING, LIST, SET, ZSET_TEXT_SCORES, HASH, ZSET) = range(6)
(HASH_ZIPMAP, LIST_ZIPLIST, SET_INTSET, ZSET_ZIPLIST, HASH_ZIPLIST, LIST_OF_ZIPLISTS, STREAM_1,
 HASH_LISTPACK, ZSET_LISTPACK, LIST_OF_LISTPACKS, STREAM_2, SET_LISTPACK, STREAM_3) = range(9, 22)
EARLY_TIMED_HASH, EARLY_TIMED_HASH_LISTPACK, TIMED_HASH, TIMED_HASH_LISTPACK = range(22, 26)


def crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ (0x95AC9329AC4BC9B5 if value & 1 else 0)
    return value


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def checksum(data):
    crc = 0
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8
    return crc


def seal(body, version=10):
    """`body` is the type byte and the value."""
    body = bytes(body) + struct.pack("<H", version)
    return body + struct.pack("<Q", checksum(body))


def unseal(sealed):
    return sealed[:-10]


def payload(kind, *parts, version=10):
    return seal(bytes([kind]) + b"".join(parts), version)


def length(number):
    if number < 1 << 14:
        return bytes([number]) if number < 64 else struct.pack(">H", 0x4000 | number)
    if number < 1 << 32:
        return struct.pack(">BI", 0x80, number)
    return struct.pack(">BQ", 0x81, number)


def string(data):
    return length(len(data)) + data


def fits(number, size):
    return -(1 << 8 * size - 1) <= number < 1 << 8 * size - 1


def ziplist_item(item):
    if isinstance(item, bytes):
        return string(item)
    if 0 <= item <= 12:
        return bytes([0xF1 + item])
    form, size = next(pair for pair in [(0xFE, 1), (0xC0, 2), (0xF0, 3), (0xD0, 4), (0xE0, 8)]
                      if fits(item, pair[1]))
    return bytes([form]) + item.to_bytes(size, "little", signed=True)


def short_or_long(size):
    return bytes([size]) if size < 254 else struct.pack("<BI", 254, size)


def ziplist(*items):
    entries = [b""]
    for item in items:
        entries.append(short_or_long(len(entries[-1])) + ziplist_item(item))
    body = b"".join(entries)
    header = struct.pack("<IIH", 11 + len(body), 10 + len(body) - len(entries[-1]),
                         min(len(items), 0xFFFF))
    return string(header + body + b"\xff")


def zipmap(*items, spare=2):
    body = b"".join(short_or_long(len(field)) + field + short_or_long(len(value))
                    + bytes([spare]) + value + bytes(spare)
                    for field, value in zip(items[::2], items[1::2]))
    return string(bytes([min(len(items) // 2, 254)]) + body + b"\xff")


def intset(width, *numbers):
    return string(struct.pack("<II", width, len(numbers))
                  + b"".join(number.to_bytes(width, "little", signed=True) for number in numbers))


def listpack(*items, count=None):
    """Of strings under 64 bytes."""
    body = b"".join(bytes([0x80 | len(item)]) + item + bytes([1 + len(item)]) for item in items)
    return string(struct.pack("<IH", 7 + len(body), len(items) if count is None else count)
                  + body + b"\xff")


AUX, RESIZEDB, EXPIRETIME_MS, EXPIRETIME, SELECTDB, EOF = (bytes([n]) for n in range(250, 256))


def key(name, value, kind=STRING):
    """As it stands in a file. A string's `value` is its bytes, and any other's is encoded."""
    return bytes([kind]) + string(name) + (string(value) if kind == STRING else value)


def file(*parts, header=b"REDIS0010", summed=True):
    body = header + b"".join(parts) + EOF
    return body + struct.pack("<Q", checksum(body) if summed else 0)
