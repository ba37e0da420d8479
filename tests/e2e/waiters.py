"""A client that waits in a blocking command."""

from tools.compare.hosts import wait_until


def blocked(shunt, watcher, *command):
    before = watcher.info("clients")["blocked_clients"]
    client = shunt.client()
    client.id = client("CLIENT", "ID")
    client.send(*command)
    wait_until(lambda: watcher.info("clients")["blocked_clients"] > before, "the block")
    return client
