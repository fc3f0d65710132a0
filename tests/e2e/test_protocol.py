import json
import resource
import selectors
import socket

import pytest
from harness import until

RUN = {"version": 1, "op": "run", "token": "t", "request": {}}


def connect(host):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(30)
    client.connect(host.socket)
    return client


def exchange(host, message):
    line = message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"
    with connect(host) as client:
        client.sendall(line)
        return json.loads(client.makefile().readline())


@pytest.mark.parametrize(
    "message, code, cause",
    [
        (b"hello\n", "invalid", "malformed JSON"),
        (b"\xff\x00\n", "invalid", "malformed JSON"),
        (b"[" * 60000 + b"\n", "invalid", "malformed JSON"),
        (b" " * 65537, "limit", "65536 bytes"),
        (b"[]\n", "version", "version 1"),
        ({"version": 2, "op": "status"}, "version", "version 1"),
        ({"version": 1}, "invalid", "unknown operation"),
        ({"version": 1, "op": "status", "user": "root"}, "invalid", "user"),
        ({"version": 1, "op": "release", "lease": 1}, "invalid", "string"),
        ({"version": 1, "op": "release", "lease": "1; DROP"}, "not-found", "no lease"),
        ({**RUN, "uid": 0}, "invalid", "uid"),
        ({**RUN, "token": "t" * 65}, "invalid", "token"),
        ({**RUN, "wait-ms": -1}, "invalid", "wait-ms"),
        ({**RUN, "op": "acquire"}, "invalid", "time-ms"),
        ({**RUN, "request": {"gpus": 3}}, "impossible", "2 GPUs"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_message_gets_a_clear_error(host, message, code, cause):
    error = exchange(host, message)["error"]
    assert error["code"] == code and cause in error["message"]
    assert host.leases() == []


def test_a_message_sent_again_gets_the_same_lease(host):
    message = {**RUN, "op": "acquire", "request": {"time-ms": 60000}}
    first, second = (exchange(host, message)["result"]["lease"]["id"] for _ in range(2))
    assert first == second and len(host.leases()) == 1
    assert exchange(host, {"version": 1, "op": "keep", "lease": first}) == {"result": {}}


def test_a_client_may_close_its_writing_half_and_wait(host):
    job = host.job("-n", "all")
    with connect(host) as client, client.makefile() as replies:
        for byte in json.dumps({**RUN, "op": "acquire", "request": {"time-ms": 60000}}) + "\n":
            client.send(byte.encode())
        client.shutdown(socket.SHUT_WR)
        assert "alice" in json.loads(replies.readline())["waiting"]["reason"]
        job.kill()
        assert json.loads(replies.readline())["result"]["lease"]["user"] == "root"


def test_one_user_s_connections_cannot_crowd_out_another_s(make_host):
    host = make_host("two-m60", daemon=False)
    host.start_daemon("prlimit", "--nofile=128")
    silent = [connect(host) for _ in range(200)]
    assert json.loads(silent[-1].recv(4096))["error"]["code"] == "limit"
    host.gpuward("run", "--", "true")
    for client in silent:
        client.close()
    until(lambda: host.popen("gpuward", "status", user="root").wait() == 0)


def test_one_user_s_unfinished_messages_are_capped(host):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    clients = [connect(host) for _ in range(1100)]
    with selectors.DefaultSelector() as answers:
        for client in clients:
            client.sendall(b" " * 65000)
            answers.register(client, selectors.EVENT_READ)
        refused, _ = answers.select(30)[0]
    assert "over 64 MiB" in json.loads(refused.fileobj.recv(4096))["error"]["message"]
    host.gpuward("run", "--", "true")
    for client in clients:
        client.close()
    until(lambda: host.popen("gpuward", "status", user="root").wait() == 0)


@pytest.mark.slow
def test_a_silent_client_is_dropped(host):
    with connect(host) as client:
        assert client.recv(1) == b""
