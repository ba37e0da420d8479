"""Many small keys, quickly."""


def fill(client, count, prefix="key", value=None):
    """PREFIX:0 and so on. With no `value`, each holds its number."""
    for start in range(0, count, 1000):
        pairs = ((f"{prefix}:{n}", value or n) for n in range(start, min(start + 1000, count)))
        assert client("MSET", *(part for pair in pairs for part in pair)) == "OK"
