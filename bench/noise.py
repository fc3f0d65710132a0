"""What one user's noise costs another."""
# mypy: allow-untyped-calls

import json
import os
import pwd
import select
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from bench import RUN, allow_all_descriptors, client, compare, report_ratio, simulated
from harness import Host

CROWD = 2000
COSTLY = {"op": "explain", "request": {"match": [",".join(["id!=x"] * 680)] * 15}}

Noise = Iterator[None]  # it first yields when it is under way


def connect(host: Host, message: Any = None) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(host.socket)
    if message:
        with suppress(ConnectionError):
            connection.sendall(json.dumps({"version": 1, **message}).encode() + b"\n")
    return connection


def keep_asking(host: Host, message: Any, count: int) -> Noise:
    connections: dict[int, socket.socket] = {}
    answers = select.epoll()
    while True:
        while len(connections) < count:
            connection = connect(host, message)
            connections[connection.fileno()] = connection
            answers.register(connection, select.EPOLLIN)
        yield
        for fd, _ in answers.poll():
            connections.pop(fd).close()


def keep_connecting(host: Host) -> Noise:
    while True:
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as connection:
            with suppress(OSError):
                connection.connect(host.socket)
                connection.send(b'{"version": 1, "op": "status"}\n')
        yield


def keep_silent(host: Host) -> Noise:
    connections = [connect(host) for _ in range(CROWD)]
    while connections:
        yield
        signal.pause()


NOISES: dict[str, Callable[[Host], Noise]] = {
    "2,000 silent connections": keep_silent,
    "2,000 status requests": lambda host: keep_asking(host, {"op": "status"}, CROWD),
    "200 costly explanations": lambda host: keep_asking(host, COSTLY, 200),
    "a flood of connections": keep_connecting,
}


def start_as_bob(noise: Noise) -> int:
    ready, tell = os.pipe()
    if pid := os.fork():
        os.close(tell)
        os.read(ready, 1)
        return pid
    try:
        os.setuid(pwd.getpwnam("bob").pw_uid)
        next(noise)
        os.close(tell)
        for _ in noise:
            pass
    finally:
        os._exit(1)


def measure(name: str, host: Host) -> None:
    (quiet,) = compare([client(host, *RUN)], runs=40, rounds=1)
    bob = start_as_bob(NOISES[name](host))
    (noisy,) = compare([client(host, *RUN)], runs=40, rounds=1)
    os.kill(bob, signal.SIGKILL)
    assert os.waitpid(bob, 0)[1] == signal.SIGKILL, "the noise stopped early"
    report_ratio(f"run beside {name}", noisy, quiet, "alone")


if __name__ == "__main__":
    allow_all_descriptors()
    for each in NOISES:
        with simulated("eight-shuffled") as eight:
            measure(each, eight)
