"""A full or read-only disk, a damaged ledger, and one from a later release."""

import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest
from harness import finish, is_alive, until


@pytest.fixture
def host(make_host):
    """Its ledger has a small disk of its own."""
    host = make_host("two-m60", daemon=False)
    host.state = host.root / "state"
    host.ledger = host.state / "ledger.db"
    host.state.mkdir()
    subprocess.check_call(["mount", "-t", "tmpfs", "-o", "size=8M", "tmpfs", host.state])
    host.start_daemon()
    yield host
    subprocess.check_call(["umount", "--lazy", host.state])


def stop(host):
    host.daemon.terminate()
    assert host.daemon.wait() == 0


def refusal_to_start(host):
    return host.execute("gpuward-daemon", "--state-dir", host.state, user="root", status=1).stderr


def spoil(host, table):
    """Overwrites the table's first leaf, or with None the file's header."""
    with closing(sqlite3.connect(host.ledger)) as ledger:
        sql = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = 'leaf' ORDER BY path"
        (page,) = ledger.execute(sql, [table]).fetchone() if table else [1]
    with host.ledger.open("r+b") as file:
        file.seek((page - 1) * 1024)
        file.write(b"\xff" * 1024)
    return host.ledger.read_bytes()


def set_aside(host):
    return [file.read_bytes() for file in host.state.glob("ledger.db.damaged-*Z")]


def test_a_full_disk_grants_nothing_and_disturbs_no_job(host):
    job = host.job()
    with suppress(OSError), open(host.state / "ballast", "wb", buffering=0) as ballast:
        while ballast.write(bytes(1 << 16)):
            pass
    refusal = host.gpuward("run", "--", "touch", "ran", status=125).stderr
    assert "cannot use the ledger" in refusal and "disk is full" in refusal
    assert not (host.scratch / "ran").exists() and is_alive(job.pid)
    finish(job)
    assert [lease["id"] for lease in host.leases()] == [job.lease]
    (host.state / "ballast").unlink()
    host.gpuward("run", "-n", "2", "--", "true")
    host.assert_nothing_is_left()


def test_a_read_only_disk_keeps_the_daemon_from_starting(host):
    job = host.job()
    stop(host)
    subprocess.check_call(["mount", "-o", "remount,ro", host.state])
    assert "Read-only file system" in refusal_to_start(host)
    subprocess.check_call(["mount", "-o", "remount,rw", host.state])
    host.start_daemon()
    assert [lease["id"] for lease in host.leases()] == [job.lease]


def test_a_later_release_s_file_is_left_as_it_is(host):
    job = host.job()
    stop(host)
    host.query("PRAGMA user_version = 99")
    before = host.ledger.read_bytes()
    assert "has version 99" in refusal_to_start(host) and is_alive(job.pid)
    assert host.ledger.read_bytes() == before and set_aside(host) == []


def test_damaged_history_is_set_aside_and_the_jobs_go_on(host):
    for _ in range(30):
        host.gpuward("run", "--", "true")
    job = host.job()
    stop(host)
    damaged = spoil(host, "leases")
    host.start_daemon()
    assert "a restart of the daemon sets it aside" in host.gpuward("usage", status=1).stderr
    stop(host)
    host.start_daemon()
    assert [lease["id"] for lease in host.leases()] == [job.lease]
    (kept,) = set_aside(host)
    assert len(kept) >= len(damaged) and b"\xff" * 1024 in kept
    assert 20 < host.query("SELECT count(*) FROM leases")[0][0] < 31
    assert host.query("PRAGMA integrity_check") == [("ok",)]
    assert int(host.job().lease) > int(job.lease)
    host.gpuward("usage")


@pytest.mark.parametrize("table", ["open_leases", None])
def test_jobs_that_it_has_lost_track_of_are_waited_for(host, table):
    job = host.job("-n", "all")
    stop(host)
    damaged = spoil(host, table)
    assert "would be given out twice" in refusal_to_start(host) and is_alive(job.pid)
    assert host.ledger.read_bytes() == damaged and set_aside(host) == []
    finish(job)
    host.start_daemon()
    assert int(host.job().lease) > int(job.lease)
    assert set_aside(host) == [damaged] and until(lambda: "may lack leases" in host.log.read_text())
