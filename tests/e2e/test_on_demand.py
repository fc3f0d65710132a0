"""With no set-up: the default sockets, and daemons that clients start."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import finish, is_alive, listener_of, opened, until

SYSTEM = Path("/run/gpuward/gpuward.sock")
PRIVATE = Path("/tmp/gpuward-2001/gpuward.sock")
UNIT = Path("/run/systemd/system/gpuward.service")


@pytest.fixture
def host(make_host):
    ledgers = "/var/lib/gpuward", "/home/alice/.local"
    for path in SYSTEM.parent, PRIVATE.parent, UNIT.parent, *ledgers:
        shutil.rmtree(path, ignore_errors=True)
    host = make_host("two-m60", daemon=False)
    del host.env["GPUWARD_SOCKET"]
    return host


def kill_daemon(socket):
    pid = listener_of(socket)
    os.kill(pid, signal.SIGKILL)
    until(lambda: not is_alive(pid))


def test_root_s_daemon_confines_and_serves_everyone(host):
    job = host.job(user="root", script="cat /proc/$$/task/$$/children; read line || true")
    assert opened(host.probe("-n", "1")) == set(host.gpus()[1]["nodes"])
    assert Path("/var/lib/gpuward/ledger.db").stat().st_mode & 0o777 == 0o600
    # The job has no child but its `cat`, and its pipes close when it ends.
    assert len(job.communicate()[0].split()) == 1


def test_racing_clients_share_one_daemon(host):
    script = "mkdir $GPUWARD_GPUS && sleep 0.05 && rmdir $GPUWARD_GPUS"
    jobs = [host.start_job(user="root", script=script) for _ in range(12)]
    assert sorted(int(job.communicate()[0]) for job in jobs) == list(range(1, 13))
    assert {job.returncode for job in jobs} == {0}


def test_a_waiter_restarts_it(host):
    holder, waiter = host.job("-n", "all", user="root"), host.waiter(user="root")
    kill_daemon(SYSTEM)
    until(lambda: listener_of(SYSTEM))
    finish(holder)
    finish(waiter)


@pytest.mark.parametrize("user, socket", [("root", SYSTEM), ("alice", PRIVATE)])
def test_restarted_from_inside_a_job_it_is_no_part_of_that_job(host, user, socket):
    job = host.job(user=user, script="read line; gpuward status")
    kill_daemon(socket)
    finish(job)
    until(lambda: not host.leases(user=user))
    assert all(gpu["memory-bytes"] for gpu in host.json("list", user=user)["gpus"])


def test_without_root_it_sets_variables_and_says_so(host):
    job = host.job()
    assert "not confined, only variables are set" in job.stderr.readline()
    assert host.leases(user="alice")[0]["enforcement"]["confinement"] == "cooperative"
    assert host.probe("-n", "1")["env"]["CUDA_VISIBLE_DEVICES"] == host.gpus()[1]["id"]
    assert list(Path("/home/alice/.local/state/gpuward").glob("*/ledger.db"))
    assert not SYSTEM.parent.exists()
    host.gpuward("status", user="bob", env={"GPUWARD_SOCKET": str(PRIVATE)}, status=1)


def test_without_root_a_job_in_the_background_keeps_its_lease(host):
    job = host.job("-n", "all", script="setsid sleep 600 >/dev/null 2>&1 & echo $!")
    child = int(job.stdout.readline())
    finish(job)
    kill_daemon(PRIVATE)
    elsewhere = {"XDG_STATE_HOME": str(host.scratch)}
    host.gpuward("run", "--no-wait", "--", "true", status=75, env=elsewhere)
    host.gpuward("release", job.lease)
    assert not is_alive(child)
    script = "for i in $(seq 50); do gpuward run -n all --no-wait -- true || exit; done"
    host.execute("sh", "-c", script)
    nested = host.gpuward("run", "--", "sh", "-c", "gpuward run true; exit", status=125)
    assert "inside lease" in nested.stderr


def test_a_user_hears_that_root_s_daemon_has_displaced_their_own(host):
    host.job()
    host.status()
    assert f"GPUWARD_SOCKET={PRIVATE}" in host.gpuward("status").stderr


def test_a_directory_that_is_not_private_is_refused(host):
    PRIVATE.parent.mkdir()
    assert "not a private directory" in host.gpuward("status", status=1).stderr


def test_a_daemon_that_cannot_start_says_why(host):
    Path("/var/lib/gpuward").mkdir()
    with closing(sqlite3.connect("/var/lib/gpuward/ledger.db")) as ledger:
        ledger.execute("PRAGMA user_version = 999")
    assert "version 999" in host.gpuward("run", "true", user="root", status=125).stderr


def leave_a_mark(host):
    daemon = host.popen("gpuward-daemon", user="root")
    until(lambda: listener_of(SYSTEM))
    daemon.terminate()
    assert daemon.wait() == 0


def install_a_unit(host):
    UNIT.parent.mkdir(parents=True)
    UNIT.touch()


@pytest.mark.parametrize("install", [leave_a_mark, install_a_unit])
def test_clients_wait_for_an_installed_daemon(host, install):
    install(host)
    jobs = [host.start_job(user=user) for user in ("root", "alice")]
    for job in jobs:
        assert "waiting for the daemon" in job.stderr.readline()
    assert not listener_of(SYSTEM) and not listener_of(PRIVATE)
    host.popen("gpuward-daemon", user="root")
    for job in jobs:
        finish(job)


def test_a_user_starts_no_rival_to_root_s_dead_daemon(host):
    host.job("-n", "all", user="root")
    kill_daemon(SYSTEM)
    assert "waiting for the daemon" in host.start_job().stderr.readline()
    assert not listener_of(PRIVATE)


def test_an_installed_daemon_takes_over(host):
    job = host.job(user="root")
    daemon = host.popen("gpuward-daemon", user="root")
    until(lambda: listener_of(SYSTEM) == daemon.pid)
    assert [lease["id"] for lease in host.leases()] == [job.lease]
    assert "another daemon" in host.execute("gpuward-daemon", user="root", status=1).stderr


@pytest.mark.slow
def test_it_ends_when_idle_and_not_before(host):
    lease = host.acquire()
    busy = listener_of(PRIVATE)
    host.status()
    idle = listener_of(SYSTEM)
    until(lambda: not is_alive(idle))
    assert not SYSTEM.exists() and is_alive(busy)
    host.gpuward("release", lease)


@pytest.mark.slow
def test_patience_with_an_absent_daemon_has_an_end(host):
    leave_a_mark(host)
    refusal = host.gpuward("run", "--no-wait", "--", "true", status=125).stderr
    assert "no daemon answers" in refusal and "start gpuward-daemon again" in refusal
