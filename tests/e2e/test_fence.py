"""No lease, no GPU."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest
from fence import all_nodes, nodes_of, open_up, reachable
from harness import CGROUPS, FENCE, PROBE, PYTHON, SHARED_NODES, cgroup_of, finish, opened, until
from hosts import amd, card, host_of, nvidia
from sharing import assert_all_is_stopped, cards, daemon_at, end, homes, load, policy, sharing_host

DISPLAY = {"vendor": "0x1a03", "driver": "ast", "render": None}

# Answers each line with what a probe sees from where it is by then.
PROBER = 'while read line; do eval "$line"; python3 -c "$PROBE"; done'

# Opens a node as fast as it can until its input ends, and then prints each outcome that it has had.
HAMMER = """
import errno, os, select, sys
seen = set()
print(flush=True)
while not select.select([0], [], [], 0)[0]:
    try:
        os.close(os.open(sys.argv[1], os.O_RDWR))
    except OSError as error:
        seen.add(errno.errorcode[error.errno])
print(*seen)
"""


def display(number):
    return {key: value for key, value in card(number, DISPLAY).items() if value is not None}


def look(job, first=""):
    print(first, file=job.stdin, flush=True)
    return nodes_of(json.loads(job.stdout.readline()))


def prober(host, *request, **options):
    return host.job(*request, script=PROBER, env={"PROBE": PROBE}, **options)


def with_fence(text):
    return json.dumps({**json.loads(text), "fence": {"enabled": True}})


@pytest.fixture
def fenced(make_host):
    host = open_up(make_host(host_of(nvidia(0), nvidia(1))))
    host.set_policy(FENCE)
    return host


def test_f23_a_login_is_denied_and_status_says_why(fenced):
    seen = fenced.probe()["nodes"]
    assert {seen[node] for node in all_nodes(fenced)} == {"EPERM"}
    assert "a GPU opens only under a lease" in fenced.gpuward("status").stdout
    assert fenced.status()["fence"] == {"enabled": True, "up": True, "reason": None}
    assert opened(fenced.probe("-n", "1")) == set(fenced.gpus()[0]["nodes"])
    assert reachable(fenced, user="root") == all_nodes(fenced)


def test_nothing_else_is_affected(make_host):
    host = open_up(make_host(host_of(nvidia(0), nvidia(1), amd(2), display(3))))
    host.set_policy(f"{FENCE}ignored-gpus: index == 1")
    seen = host.probe()
    assert opened(seen) == {
        "/dev/nvidia1",
        "/dev/dri/card1",
        "/dev/dri/renderD129",
        "/dev/dri/card3",
    }
    assert {seen["nodes"][node] for node in SHARED_NODES & set(seen["nodes"])} == {"ENXIO"}
    host.execute("sh", "-c", "head -c1 /dev/zero >/dev/null")


def test_exempt_users_pass(fenced):
    fenced.set_policy("fence: {enabled: true, exempt-users: [bob, 2003, nobody-here]}")
    passing = [user for user in ("alice", "bob", "carol", "hub") if reachable(fenced, user=user)]
    assert passing == ["bob", "carol"]
    assert "names nobody-here, who has no account" in fenced.gpuward("check").stderr


def test_a_lease_passes_below_its_cgroup_and_nowhere_else(fenced, cgroup):
    job = prober(fenced)
    own = look(job)
    assert own and not reachable(fenced)
    assert fenced.leases()[0]["enforcement"]["exclusion"] == "kernel"
    nested = CGROUPS / cgroup_of(job.pid)[1:] / "a/b/c"
    nested.mkdir(parents=True)
    (nested / "cgroup.procs").write_text(str(job.pid))
    assert look(job) == own
    (cgroup / "cgroup.procs").write_text(str(job.pid))
    assert look(job) == set()


def test_a_timed_lease_opens_only_under_run(fenced):
    result = fenced.gpuward("acquire", "--time", "1h")
    lease = result.stdout.strip()
    assert f"open only under 'gpuward run --lease {lease}'" in result.stderr
    assert not reachable(fenced) and opened(fenced.probe("--lease", lease))


def test_it_goes_up_around_running_jobs_and_comes_down_on_a_reload(make_host):
    host = open_up(make_host("two-m60"))
    job = prober(host)
    own, before = look(job), reachable(host)
    host.set_policy(FENCE)
    assert look(job) == own and not reachable(host) & all_nodes(host)
    host.set_policy("version: 1")
    assert look(job) == own and reachable(host) == before
    assert host.leases()[0]["enforcement"]["exclusion"] == "cooperative"


def test_it_holds_while_the_daemon_is_dead(fenced):
    job = prober(fenced)
    own = look(job)
    fenced.kill_daemon()
    assert look(job) == own and not reachable(fenced)
    assert len(fenced.gpus()) == 2
    fenced.start_daemon()
    assert opened(fenced.probe("-n", "1")) == all_nodes(fenced) - own
    assert look(job) == own and not reachable(fenced)

    fenced.kill_daemon()
    Path(fenced.env["GPUWARD_POLICY"]).write_text("version: 1")
    fenced.start_daemon()
    until(lambda: reachable(fenced))


def test_replacing_it_lets_nobody_in_and_locks_no_lease_out(fenced):
    node = str(fenced.root / "dev/nvidia0")
    outside = fenced.popen(PYTHON, "-c", HAMMER, node)
    inside = fenced.popen("gpuward", "run", "--", PYTHON, "-c", HAMMER, node)
    assert outside.stdout.readline() and inside.stdout.readline()
    for number in range(10):
        fenced.set_policy(f"fence: {{enabled: true, exempt-users: {5000 + number}}}")
        fenced.restart_daemon()
    fenced.gpus()
    assert outside.communicate()[0] == "EPERM\n" and inside.communicate()[0] == "ENXIO\n"
    fenced.set_policy("version: 1")
    assert fenced.json("fence", user="root") == {"up": False}


def test_the_rescue_command_needs_no_daemon(fenced):
    assert "only root" in fenced.gpuward("fence", "down", status=1).stderr
    assert "unexpected argument" in fenced.gpuward("fence", "up", user="root", status=2).stderr
    fenced.kill_daemon()
    assert fenced.json("fence", user="root") == {"up": True}
    assert subprocess.check_output(["gpuward", "fence", "down"]) == b"The fence is down.\n"
    assert reachable(fenced)
    assert fenced.gpuward("fence", "down", user="root").stdout == "The fence is not up.\n"


def test_a_daemon_claims_no_fence_that_was_taken_down(fenced):
    fenced.job()
    fenced.gpuward("fence", "down", user="root")
    fenced.replug(host_of(nvidia(0), nvidia(1), display(2)))
    assert "NOT up: it was taken down by hand" in fenced.gpuward("status").stdout
    assert fenced.leases()[0]["enforcement"]["exclusion"] == "cooperative" and reachable(fenced)
    fenced.gpuward("reload", user="root")
    assert fenced.status()["fence"]["up"] and not reachable(fenced) & all_nodes(fenced)


def test_it_follows_the_cards_with_nobody_asking(fenced):
    fenced.replug(host_of(nvidia(0), nvidia(1), nvidia(2), display(3)))
    open_up(fenced)
    until(lambda: reachable(fenced) == {"/dev/dri/card3"})


def test_another_root_s_daemon_leaves_it_alone(fenced, make_host):
    make_host("one-a10").gpus()
    (fenced.scratch / "p.yaml").write_text(FENCE)
    shown = [
        "gpuward-sim",
        "--policy",
        fenced.scratch / "p.yaml",
        "one-a10",
        "--",
        "gpuward",
        "status",
    ]
    assert b"The fence is up" in subprocess.check_output(shown)
    assert not reachable(fenced)
    fenced.set_policy("version: 1")
    assert reachable(fenced) == all_nodes(fenced)


def test_the_daemon_is_ready_once_it_is_up(make_host):
    host = open_up(make_host(host_of(nvidia(0)), daemon=False))
    host.set_policy(FENCE)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0manager")
        manager.settimeout(30)
        host.start_daemon("env", "NOTIFY_SOCKET=@manager")
        assert manager.recv(100) == b"READY=1"
    assert not reachable(host)


def test_a_daemon_without_root_says_that_it_has_none(make_host):
    host = make_host("two-m60", daemon=False)
    host.set_policy(FENCE)
    env = {"GPUWARD_SOCKET": str(host.scratch / "own.sock")}
    assert "NOT up: the daemon runs without root" in host.gpuward("status", env=env).stdout


def test_check_names_what_it_would_lock_out(make_host):
    host = open_up(make_host(host_of(nvidia(0), nvidia(1), amd(2))))
    leased = load(host)
    strays = {
        user: host.popen("gpuward-sim-load", "--gpu=1", "1M", user=user)
        for user in ("root", "bob", "carol")
    }
    assert all(stray.stdout.readline() for stray in strays.values())
    screen = host.root / "sys/class/drm/card2-DP-1"
    screen.mkdir()
    (screen / "status").write_text("connected\n")
    (host.scratch / "p.yaml").write_text("fence: {enabled: true, exempt-users: carol}")
    first, second = host.gpuward("check", "p.yaml", user="root").stderr.splitlines()
    assert "GPU 2 has a screen" in first
    assert f"(process {strays['bob'].pid} of bob), which has GPU 1 open" in second
    assert host.gpuward("check", user="root").stderr == ""
    end(leased)


@pytest.mark.parametrize(
    "cgroup_path, complaint",
    [
        ("slurm", "as /proc/PID/cgroup"),
        ("/*", "everyone"),
        ("/", "everyone"),
        ("/*.slice", "everyone"),
        ("/*/a", "last part"),
    ],
)
def test_a_scheduler_s_cgroup_is_checked(host, cgroup_path, complaint):
    text = f"fence: {{scheduler-cgroups: {{slurm: '{cgroup_path}'}}}}"
    assert complaint in host.set_policy(text, status=1).stderr


def test_a_scheduler_s_cgroups_reach_what_is_delegated_to_it(fenced, cgroup):
    fenced.set_policy(
        f"""
        fence: {{enabled: true, scheduler-cgroups: {{slurm: /{cgroup.name}/late/*.scope}}}}
        gpu-labels: {{label: batch, gpu-patterns: index == 1}}
        delegate: {{label: batch, to: slurm}}
        """
    )
    job = fenced.popen("sh", "-c", PROBER, env={"PROBE": PROBE})
    assert look(job) == set()
    (cgroup / "late/stepd.scope/job_1").mkdir(parents=True)
    (cgroup / "late/stepd.scope/job_1/cgroup.procs").write_text(str(job.pid))
    assert until(lambda: look(job)) == set(fenced.gpus()[1]["nodes"])
    fenced.set_policy(FENCE)
    assert look(job) == set()


def servers_pass(host, pipe_directory):
    """What a user's process can open from where the control daemon is."""
    job = host.popen("sh", "-c", PROBER, env={"PROBE": PROBE})
    (CGROUPS / cgroup_of(daemon_at(pipe_directory))[1:] / "cgroup.procs").write_text(str(job.pid))
    seen = look(job)
    finish(job)
    return seen


@pytest.mark.parametrize("late", [False, True], ids=["fence-first", "share-first"])
def test_mps_servers_pass_to_their_own_gpus(make_host, cgroup, late):
    host = open_up(sharing_host(make_host, policy() if late else with_fence(policy()), cards(2)))
    job = load(host, "--memory", "1G")
    host.set_policy(with_fence(policy()))
    host.restart_daemon()
    second = load(host, "--memory", "1G")
    assert job.seen["mps"] and second.seen["mps"] and not reachable(host)
    assert servers_pass(host, homes(host)[0] / "pipe") == set(host.gpus()[0]["nodes"])
    end(job, second)
    assert_all_is_stopped(host)
    assert until(lambda: not list(cgroup.glob("gpuward.mps*")))


def test_so_do_the_administrator_s(make_host):
    host = open_up(sharing_host(make_host, devices=cards(2)))
    pipe = host.scratch / "pipe"
    start = "nvidia-cuda-mps-control -d >/dev/null 2>&1"
    host.execute("sh", "-c", start, env={"CUDA_MPS_PIPE_DIRECTORY": str(pipe)}, user="root")
    host.set_policy(with_fence(policy(daemons={"pipe-directory": str(pipe)})))
    job = load(host, "--memory", "1G")
    assert job.seen["mps"] and not reachable(host)
    assert servers_pass(host, pipe) == all_nodes(host)
    assert cgroup_of(daemon_at(pipe)).startswith(cgroup_of(os.getpid()))


def test_check_names_a_timed_lease_s_processes_outside_run(host):
    env = host.json("acquire", "--time", "1h")["env"]
    outside = host.popen("gpuward-sim-load", "1M", env=env)
    assert outside.stdout.readline()
    until(lambda: host.status()["gpus"][0]["processes"])
    (host.scratch / "p.yaml").write_text(FENCE)
    assert f"process {outside.pid} of alice" in host.gpuward("check", "p.yaml", user="root").stderr


def test_a_job_keeps_its_pass_in_a_scheduler_s_cgroup(fenced, cgroup):
    """As a leased container does under Docker's systemd driver."""
    places = f"{{nomad: '/{cgroup.name}/gpuward-*'}}"
    fenced.set_policy(f"fence: {{enabled: true, scheduler-cgroups: {places}}}")
    job = prober(fenced)
    own = look(job)
    task = fenced.ask(op="reserve", token="t", gpus=[fenced.gpus()[1]["id"]], task={})["result"]
    assert look(job) == own
    fenced.ask(op="vacate", lease=task["lease"]["id"])
    assert own and look(job) == own
