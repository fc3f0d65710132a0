import os
import signal
import time
from contextlib import suppress


import pytest
from harness import CGROUPS, cgroup_of, finish, is_alive, opened, until


def test_run_becomes_the_command(host):
    script = "echo $$; cat; ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; exit 7"
    direct = host.execute("sh", "-c", script, status=7, stdin_text="piped\n").stdout
    job = host.popen("gpuward", "run", "--", "sh", "-c", script)
    out, err = job.communicate("piped\n")
    assert (job.returncode, err) == (7, "")
    assert out.split("\n", 1) == [str(job.pid), direct.split("\n", 1)[1]]


@pytest.mark.parametrize(
    "command, status",
    [("no-such-program", 127), ("./absent", 127), ("/etc/passwd", 126), ("host.json", 126)],
)
def test_a_command_that_cannot_run(host, command, status):
    host.env["PATH"] += f":{host.root}"
    assert command in host.gpuward("run", "--", command, status=status).stderr
    host.assert_nothing_is_left()
    host.acquire("-n", "all")
    host.gpuward("run", "--", command, status=status)  # and does not queue first
    host.gpuward("run", "--no-wait", "--", command, status=status)


def test_the_lease_s_json(host):
    job = host.job("--time", "1h")
    (lease,) = host.leases()
    assert lease.pop("since") < lease.pop("expires")
    assert lease.pop("request")["command"].startswith("sh -c echo")
    assert lease == {
        "id": job.lease,
        "user": "alice",
        "uid": 2001,
        "tenant": None,
        "launcher": None,
        "holder": "process",
        "container": None,
        "ticket": None,
        "task": None,
        "compute-percent": None,
        "sharing": None,
        "note": None,
        "idle-ms": 0,
        "gpus": [
            {
                "id": host.gpus()[0]["id"],
                "pci": "0000:00:1d.0",
                "shared": False,
                "memory-bytes": None,
                "memory-used-bytes": 0,
            }
        ],
        "enforcement": {
            "confinement": "kernel",
            "exclusion": "cooperative",
            "memory": None,
            "compute": None,
        },
        "ending": None,
    }
    assert host.leases(user="bob")[0]["request"]["command"] == "sh"


def test_a_job_in_the_background_keeps_its_lease(host):
    job = host.job("-n", "all", script="env -i setsid sleep 600 >/dev/null 2>&1 & echo $!")
    child = int(job.stdout.readline())
    finish(job)
    host.restart_daemon()
    host.gpuward("run", "--no-wait", "--", "true", status=75)
    waiter = host.waiter()
    os.kill(child, signal.SIGKILL)
    finish(waiter)
    host.assert_nothing_is_left()


def test_the_first_process_holds_the_lease_even_outside_its_cgroup(host, cgroup):
    job = host.job()
    inside = CGROUPS / cgroup_of(job.pid).lstrip("/")
    (cgroup / "cgroup.procs").write_text(str(job.pid))
    inside.rmdir()
    assert len(host.leases()) == 1
    host.gpuward("release", job.lease)
    assert job.wait() == -signal.SIGTERM
    host.assert_nothing_is_left()


def test_a_job_whose_cgroup_someone_else_removes_ends(host):
    """systemd does so with an empty scope, and the kernel then drops its notification."""
    for _ in range(3):
        job = host.job("-n", "all", script="read line; sleep 0.002 &")
        inside = CGROUPS / cgroup_of(job.pid).lstrip("/")
        waiter = host.waiter()
        job.stdin.close()
        while inside.exists():
            with suppress(OSError):
                inside.rmdir()
        finish(waiter)


def test_cgroups_below_a_job_go_with_it(host):
    script = f"d={CGROUPS}$(sed -n s/^0:://p /proc/self/cgroup)/a/b; mkdir -p $d"
    job = host.job(script=f"{script}; echo 0 >$d/cgroup.procs; sleep 600 & echo $!", user="root")
    child = int(job.stdout.readline())
    host.gpuward("release", "--grace", "5m", job.lease, user="root")
    until(lambda: not is_alive(child))
    host.assert_nothing_is_left()


def test_f26_a_killed_job_leaves_nothing(host):
    host.job("-n", "all").kill()
    until(lambda: host.query("SELECT end_reason FROM leases") == [("finished",)])
    host.assert_nothing_is_left()


def test_back_to_back_runs_never_find_the_host_busy(eight):
    script = "for i in $(seq 200); do gpuward run -n all --no-wait -- true || exit; done"
    eight.execute("sh", "-c", script)
    eight.assert_nothing_is_left()
    assert eight.query("SELECT count(*) FROM lease_gpus") == [(1600,)]


def test_acquire_run_and_release(host):
    host.acquire(user="bob")
    lease = host.acquire()
    assert host.leases()[1]["holder"] == "timed"
    probe = host.probe("--lease", lease)
    assert opened(probe) == set(host.gpus()[1]["nodes"])
    assert (probe["env"]["GPUWARD_LEASE"], probe["env"]["CUDA_VISIBLE_DEVICES"]) == (lease, "0")

    jobs = [host.job("--lease", lease) for _ in range(2)]
    assert host.leases()[1]["enforcement"]["confinement"] == "kernel"
    jobs[0].send_signal(signal.SIGSTOP)
    host.gpuward("release", "--grace", "5m", lease)
    assert [job.wait() for job in jobs] == [-signal.SIGTERM] * 2
    host.gpuward("run", "--no-wait", "--", "true")
    assert "has ended (released)" in host.gpuward("release", lease, status=1).stderr
    assert "has ended" in host.gpuward("run", "--lease", lease, "--", "true", status=125).stderr


def test_only_the_owner_and_root_can_use_or_release(host):
    job = host.job()
    as_bob = {"user": "bob", "env": {"USER": "alice", "LOGNAME": "alice"}}
    assert "belongs to alice" in host.gpuward("release", job.lease, status=1, **as_bob).stderr
    host.gpuward("run", "--lease", job.lease, "--", "true", status=125, **as_bob)
    assert job.poll() is None
    host.gpuward("release", job.lease, user="root")
    assert job.wait() == -signal.SIGTERM


def test_release_kills_what_ignores_sigterm(host):
    job = host.job(script="trap '' TERM; sleep 600 & echo $!; wait")
    child = int(job.stdout.readline())
    patient = host.popen("gpuward", "release", "--grace", "5m", job.lease)
    until(lambda: host.leases()[0]["ending"] == "released")
    host.restart_daemon()
    assert host.leases()[0]["ending"] == "released" and is_alive(child)
    host.gpuward("release", "--grace", "0", job.lease)
    assert job.wait() == -signal.SIGKILL
    until(lambda: not is_alive(child))
    finish(patient)


def test_time_ends_a_lease(host):
    host.gpuward("run", "--time", "300ms", "--", "sleep", "600", status=-signal.SIGTERM)
    host.gpuward("acquire", "--time", "300ms")
    host.assert_nothing_is_left()
    assert host.query("SELECT end_reason FROM leases") == [("expired",)] * 2


@pytest.mark.slow
def test_expiry_gives_thirty_seconds_of_grace(host):
    start = time.monotonic()
    job = host.job("--time", "2s", script="trap '' TERM; sleep 600")
    assert job.wait(timeout=120) == -signal.SIGKILL
    assert time.monotonic() - start >= 32


def test_a_lease_whose_id_was_not_delivered_ends(host):
    with open("/dev/full", "w") as full:
        failed = host.gpuward("acquire", "--time", "1h", stdout=full, status=1)
    assert "cannot write" in failed.stderr
    host.assert_nothing_is_left()


def test_a_run_inside_a_lease_says_where_it_is(host):
    outer = ["run", "-n", "all", "--", "env", "-u", "GPUWARD_LEASE", "gpuward"]
    assert "inside lease 1," in host.gpuward(*outer, "run", "--", "true", status=125).stderr
    assert "inside lease 2:" in host.gpuward(*outer, "acquire", "--time", "1h", status=1).stderr
    other = host.acquire()
    entered = host.gpuward("run", "--", "gpuward", "run", "--lease", other, "true", status=125)
    assert "inside lease 4;" in entered.stderr
    host.gpuward("run", "--lease", other, "--", "gpuward", "run", "--lease", other, "--", "true")
    host.gpuward("run", "--", "true", env={"GPUWARD_LEASE": other})  # a variable is no lease


def test_an_idle_daemon_does_not_wake_and_keeps_no_descriptors(host):
    def descriptors():
        return len(os.listdir(f"/proc/{host.daemon.pid}/fd"))

    host.gpuward("run", "--", "true")
    until(host.daemon_sleeps_for_ever)
    before = descriptors()
    for _ in range(20):
        host.gpuward("run", "--time", "1h", "--", "sh", "-c", "true &")
        host.assert_nothing_is_left()
    until(lambda: descriptors() <= before and host.daemon_sleeps_for_ever())
