"""Rewrites of the AOF, in Shunt or in Redis."""

from tools.compare.hosts import wait_until

STARTED = "Background append only file rewriting started"


def is_rewriting(client):
    """Or about to."""
    info = client.info("persistence")
    return info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"]


def wait_for_rewrite(client):
    """Until none is under way. Returns how the last one ended."""
    wait_until(lambda: not is_rewriting(client), "the rewrite")
    return client.info("persistence")["aof_last_bgrewrite_status"]


def rewrite(client):
    assert client("BGREWRITEAOF") == STARTED
    return wait_for_rewrite(client)
