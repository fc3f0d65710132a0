"""The limits of docs/limits.md that no subject's own tests reach, and turns among users."""

import json
import os
import platform
import pwd
import select
import signal
import socket
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from harness import PATIENCE, finish, until

RUN = {"op": "run", "token": "t", "request": {}}
HOUR = {"time-ms": 3_600_000}


def send(host, user="root", /, **message):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(PATIENCE)
    os.seteuid(pwd.getpwnam(user).pw_uid)
    try:
        client.connect(host.socket)
    finally:
        os.seteuid(0)
    client.sendall(json.dumps({"version": 1, **message}, separators=",:").encode() + b"\n")
    return client


def reply(client):
    with client.makefile() as lines:
        return json.loads(lines.readline())


@contextmanager
def stopped(host):
    host.daemon.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, host.daemon.pid, os.WSTOPPED | os.WNOWAIT)
    try:
        yield
    finally:
        host.daemon.send_signal(signal.SIGCONT)


def answered_before(host, crowd, **message):
    """How many more of the crowd are answered before alice, who asks last."""
    with select.epoll() as answers:
        with stopped(host):
            alice = send(host, "alice", **message)
            for client in *crowd, alice:
                answers.register(client, select.EPOLLIN | select.EPOLLONESHOT)
            answers.poll(0)
        order = []
        while alice.fileno() not in order:
            order += [fd for fd, _ in answers.poll(PATIENCE)] or pytest.fail("no answer")
    assert "result" in reply(alice)
    return order.index(alice.fileno())


def in_ledger(host, script):
    host.status()
    with closing(sqlite3.connect(host.root / "state/ledger.db")) as ledger:
        ledger.executescript(script)


def numbers(count):
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"


def test_users_take_turns(host):
    question = {"op": "explain", "request": {}}
    host.ask(**question)
    with stopped(host):
        crowd = [send(host, "bob", **question) for _ in range(100)]
        assert answered_before(host, crowd, **question) <= 1
    assert all("result" in reply(client) for client in crowd)


def test_reports_take_turns_and_have_a_size(host):
    in_ledger(host, f"""{numbers(50_001)}
        INSERT INTO leases (user, asker_uid, asker, holder, request, asked_at, granted_at, ended_at)
        SELECT 'u' || i, 0, 'root', 'process', '{{}}', at, at, at + 1000
        FROM n, (SELECT (strftime('%s') - 100) * 1000000 AS at);
        INSERT INTO lease_gpus (lease, position, gpu) SELECT id, 0, 'GPU-gone' FROM leases;
    """)
    question = {"op": "usage", "by": "user", "bounds": [0, 2**32]}
    first, *crowd = (send(host, **question) for _ in range(6))
    assert "at most 50000 rows" in reply(first)["error"]["message"]
    assert answered_before(host, crowd, **question, user="alice") <= 1


def test_a_client_keeps_its_place_at_a_full_backlog(host):
    connect = {"x86_64": "42", "aarch64": "203"}[platform.machine()]
    with stopped(host):
        while True:
            with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
                if client.connect_ex(host.socket) != 0:
                    break
        job = host.popen("gpuward", "run", "--", "true")
        until(lambda: Path(f"/proc/{job.pid}/syscall").read_text().split()[0] == connect)
    finish(job)


def test_messages_past_a_limit(host):
    def terms(**request):
        return {**RUN, "request": request}

    def redeem(**members):
        return {"op": "redeem", "token": "t", "secret": secret, "uid": 0, "root-uid": 0, **members}

    ticket = host.ask(op="ticket", token="t", request={}, standing=True)["result"]["ticket"]
    secret = ticket["secret"]
    for message, complaint in [
        (terms(labels=["all"] * 65), "at most 64"),
        (terms(tenant="t" * 257), "1 to 256 bytes"),
        (terms(match=["name == " + "x" * 4089]), "at most 4096 bytes"),
        (terms(**{"memory-bytes": ["any"] * 65}), "at most 64 sizes"),
        (terms(**{"memory-by-gpu": dict.fromkeys(range(65), 2**20)}), "at most 64 ids"),
        ({"op": "list", "match": ["numa == 0"] * 65}, "at most 64"),
        ({"op": "exchange", "tickets": ["1"] * 1025}, "at most 1024 tickets"),
        ({"op": "limits", "text": "", "groups": ["g"] * 1025}, "at most 1024"),
        ({"op": "release", "lease": host.acquire(), "grace-ms": 600_001}, "at most 10m"),
        (redeem(container="c" * 257), "1 to 256 bytes"),
        (redeem(container="c", home="/" * 4096), "under 4096 bytes"),
    ]:
        assert complaint in host.ask(**message)["error"]["message"]


def test_a_message_counts_as_the_memory_that_it_takes(host):
    """Each has under 64 KiB, and takes about ten times that."""
    host.acquire("-n", "all")
    padded = {**HOUR, **dict.fromkeys(range(5000))}
    waiters = []
    for token in range(200):
        waiters.append(send(host, "bob", op="acquire", token=str(token), request=padded))
        if "error" in (line := reply(waiters[-1])):
            break
    assert "over 64 MiB" in line["error"]["message"]
    assert len(host.status("alice")["waiting"]) == len(waiters) - 1


def test_jobs_of_one_user(make_host):
    host = make_host("two-m60", daemon=False)
    host.start_daemon("prlimit", "--nofile=96")
    lease = "--lease", host.acquire()
    jobs = [host.job(*lease) for _ in range(96 // 8)]
    refusal = host.gpuward("run", *lease, "--", "true", status=125).stderr
    assert f"limit of {len(jobs)} running jobs" in refusal
    host.gpuward("run", "--", "true", user="bob")


def test_tickets_of_one_user(host):
    in_ledger(host, f"""{numbers(4095)}
        INSERT INTO tickets (secret, token, uid, user, asker_uid, asker, holder, request, asked_at,
            pid, started, wait, standing, cdi)
        SELECT i, i, 2001, 'alice', 2001, 'alice', 'container', '{{}}', 0, 0, 0, 0, 1, 0 FROM n;
    """)
    host.gpuward("ticket")
    assert "may have 4096 tickets" in host.gpuward("ticket", status=1).stderr
    host.gpuward("ticket", user="bob")


def test_a_list_of_rules_costs_little(host):
    keys = ", ".join(f"k{n}: 1" for n in range(1000))
    rule = f"- &r {{type: user, name: root, limits: {{{keys}}}}}\n"
    assert len(host.ask(op="limits", text=rule + "- *r\n" * 10)["result"]["warnings"]) == 64
    # In the second, no one list is past the limit.
    for aliases in "- *r\n" * 60, "- " + ("[" + "*r, " * 30) * 3:
        refusal = host.ask(op="limits", text=rule + aliases)["error"]["message"]
        assert "limit of 100000 values" in refusal


def test_files_past_a_limit(host):
    (host.scratch / "wide").write_text("#" * 40_000, encoding="utf-16")
    (host.scratch / "gres.conf").write_text("Name=gpu File=/dev/nvidia[0-4096]")
    (host.scratch / "policy.yaml").write_text(f"observers: {'n' * 257}")
    for command, status, complaint in [
        ("run --limits /dev/zero true", 125, "limit of 64 KiB"),
        ("run --limits wide true", 125, "limit of 64 KiB"),
        ("export nomad-job /dev/zero", 1, "limit of 4 MiB"),
        ("export gres --check /dev/zero", 1, "limit of 16 MiB"),
        ("export gres --check gres.conf", 1, "at most 4096 files"),
        ("check policy.yaml", 1, "1 to 256 printable"),
    ]:
        assert complaint in host.gpuward(*command.split(), status=status).stderr
