"""Who can open what, on a host with a fence."""

from harness import opened


def open_up(host):
    """So that only the fence keeps anyone out."""
    for node in (host.root / "dev").rglob("*"):
        if node.is_char_device():
            node.chmod(0o666)
    return host


def nodes_of(probe):
    return {node for node in opened(probe) if not node.startswith("/dev/char/")}


def reachable(host, **options):
    return nodes_of(host.probe(**options))


def all_nodes(host):
    return {node for gpu in host.gpus() for node in gpu["nodes"]}
