"""Times alice's commands while bob is noisy, for docs/limits.md. It runs only in tests/sandbox."""

import json
import os
import pwd
import resource
import select
import signal
import socket
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from harness import MODE, Host

SECONDS, PATIENCE, CROWD = 2, 5, 2000
COSTLY = {"op": "explain", "request": {"match": [",".join(["id!=x"] * 680)] * 15}}


def connect(host, message=None):
    client = socket.socket(socket.AF_UNIX)
    client.connect(host.socket)
    if message:
        with suppress(ConnectionError):
            client.sendall(json.dumps({"version": 1, **message}).encode() + b"\n")
    return client


def keep_asking(host, message, count):
    clients, answers = {}, select.epoll()
    while True:
        while len(clients) < count:
            client = connect(host, message)
            clients[client.fileno()] = client
            answers.register(client, select.EPOLLIN)
        yield
        for fd, _ in answers.poll():
            clients.pop(fd).close()


def keep_connecting(host):
    message = b'{"version": 1, "op": "status"}\n'
    while True:
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
            with suppress(OSError):
                client.connect(host.socket)
                client.send(message)
        yield


def hold(clients):
    yield
    signal.pause()


def waiter(host, token):
    terms = {"time-ms": 60000, "match": ["index == 0"]}
    client = connect(host, {"op": "acquire", "token": str(token), "request": terms})
    client.recv(4096)
    return client


NOISES = {
    "nothing": lambda host: hold([]),
    "silent connections": lambda host: hold([connect(host) for _ in range(CROWD)]),
    "waiters": lambda host: hold([waiter(host, token) for token in range(CROWD)]),
    "status": lambda host: keep_asking(host, {"op": "status"}, CROWD),
    "costly explain": lambda host: keep_asking(host, COSTLY, 200),
    "connecting": keep_connecting,
}


def start(noise, host):
    """A noise first yields when it is under way."""
    ready, tell = os.pipe()
    if pid := os.fork():
        os.close(tell)
        os.read(ready, 1)
        return pid
    try:
        os.setuid(pwd.getpwnam("bob").pw_uid)
        for step, _ in enumerate(noise(host)):
            if step == 0:
                os.close(tell)
    finally:
        os._exit(1)


def measure(host, *command):
    times, end = [], time.monotonic() + SECONDS
    while (began := time.monotonic()) < end:
        process = host.popen("gpuward", *command)
        try:
            complaint = process.communicate(timeout=PATIENCE)[1]
        except subprocess.TimeoutExpired:
            process.kill()
            return f"{command[0]} over {PATIENCE} s"
        assert process.returncode == 0, complaint
        times.append((time.monotonic() - began) * 1000)
    return f"{command[0]} {statistics.median(times):.0f} ms (worst {max(times):.0f})"


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    for number, (name, noise) in enumerate(NOISES.items()):
        host = Host(Path(f"/tmp/host{number}"), "eight-shuffled")
        host.start_daemon()
        host.acquire("--match", "index == 0")
        bob = start(noise, host)
        times = [measure(host, *words.split()) for words in ("run true", "status", "usage")]
        print(f"{name:20}", ", ".join(times), flush=True)
        os.kill(bob, signal.SIGKILL)
        assert os.waitpid(bob, 0)[1] == signal.SIGKILL
        host.kill_daemon()


if __name__ == "__main__":
    sys.exit(main() if MODE else __doc__)
