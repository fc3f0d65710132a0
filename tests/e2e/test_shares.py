"""Shares and their memory, in either mode."""

import json

import pytest
from harness import finish, is_alive, until
from hosts import GIB, amd, host_of, intel, nvidia, slices
from sharing import OUT_OF_MEMORY, cards, end, hear, lease_of, load, policy, sharing_host, states

TWO_OF_700 = "LOAD 700M & LOAD 700M; wait"


@pytest.mark.parametrize("mode", ["mps", "time-slice"])
def test_three_share_a_card_and_a_fourth_waits(make_host, mode):
    host = sharing_host(make_host, policy(mode))
    wishes = {"alice": ("2GiB", 25), "bob": ("5GiB", 50), "carol": ("7GiB", 75)}
    jobs = [
        load(host, "--memory", size, "--compute", str(percent), user=user)
        for user, (size, percent) in wishes.items()
    ]
    assert [job.seen["error"] for job in jobs] == [0, 0, 0]
    assert [job.seen["multiprocessors"] for job in jobs] == (
        [25, 50, 75] if mode == "mps" else [100] * 3
    )
    until(lambda: all(each["gpus"][0]["memory-used-bytes"] == 100 << 20 for each in host.leases()))
    leases = host.leases()
    assert [lease["gpus"][0]["memory-bytes"] / GIB for lease in leases] == [2, 5, 7]
    assert [lease["compute-percent"] for lease in leases] == [25, 50, 75]
    for lease in leases:
        assert lease["sharing"] == mode and lease["gpus"][0]["shared"]
        assert lease["enforcement"]["memory"] == "watchdog"
        assert lease["enforcement"]["compute"] == "cooperative"
    table = host.gpuward("status").stdout
    assert "shared  1,2,3  alice,bob,carol" in table and "100 MiB  5.0 GiB  watchdog" in table

    fourth = host.waiter("--memory", "3GiB", user="hub")
    assert "too much of its memory is reserved" in fourth.reason
    host.gpuward("run", "--no-wait", "--", "true", status=75)
    end(jobs[1])
    finish(fourth)
    end(jobs[0], jobs[2])
    seen = host.probe("--no-wait")
    assert not [name for name in seen["env"] if "MPS" in name] and states(host) == ["inactive"]
    assert host.query("SELECT memory_bytes, millionths FROM lease_gpus")[::4] == [
        (2 * GIB, 125000),
        (None, None),
    ]


@pytest.mark.parametrize(
    "mode, device, script",
    [
        ("mps", cards()[0], TWO_OF_700),
        ("mps", cards()[0], "unset CUDA_MPS_PIPE_DIRECTORY; LOAD 1400M"),
        ("mps", cards()[0], "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT=0=1G,1=1G LOAD 1400M"),
        ("time-slice", cards()[0], f"trap '' TERM; {TWO_OF_700}"),
        ("time-slice", amd(0), TWO_OF_700),
    ],
    ids=["mps", "leaves-mps", "names-an-unseen-gpu", "ignores-sigterm", "amd"],
)
def test_f14_a_lease_s_total_is_enforced(make_host, mode, device, script):
    host = sharing_host(make_host, policy(mode), [device])
    own = load(host, "--memory", "1G", script="exec LOAD --busy 1G")
    other = load(host, "--memory", "1G", script="exec LOAD 1G", user="bob")
    job = load(host, "--memory", "1G", script=script)
    assert job.seen["error"] == 0

    _, err = job.communicate(timeout=30)
    fact = "its processes used 1400 MiB of GPU 0, and its share is 1024 MiB"
    assert job.returncode < 0 and f"gpuward: lease {job.lease}: {fact}; it is ended if" in err
    (ended,) = until(lambda: host.status(user="alice")["ended"])
    assert ended["id"] == job.lease and ended["reason"] == "over-memory" and fact in ended["note"]
    assert fact in host.gpuward("status").stdout and host.status(user="bob")["ended"] == []
    assert own.poll() is None and other.poll() is None
    assert [lease["note"] for lease in host.leases()] == [None, None]


def test_a_lease_that_gives_memory_back_in_time_runs_on(make_host):
    host = sharing_host(make_host)
    job = load(host, "--memory", "1G", script="LOAD 700M & LOAD 700M & read _; kill $!; read _")
    assert "it is ended if that lasts 2s" in job.stderr.readline()
    print(file=job.stdin, flush=True)
    until(lambda: lease_of(host, job)["gpus"][0]["memory-used-bytes"] == 700 << 20)
    readings = len(host.nvml_calls())
    until(lambda: host.nvml_calls()[readings:].count("0000:10:00.0 RunningProcesses") > 12)
    assert lease_of(host, job)["ending"] is None


def test_all_the_jobs_of_a_lease_count_after_a_restart(make_host):
    host = sharing_host(make_host)
    lease = host.acquire("--memory", "1G")
    first = load(host, "--lease", lease, script="exec LOAD 700M")
    host.restart_daemon()
    second = load(host, "--lease", lease, script="exec LOAD 700M")
    assert first.wait(30) < 0 and second.wait(30) < 0
    until(lambda: not host.leases())
    refusal = host.gpuward("run", "--lease", lease, "--", "true", status=125).stderr
    assert "has ended (over-memory: its processes used 1400 MiB" in refusal


def test_so_does_a_process_that_only_has_its_variables(make_host):
    host = sharing_host(make_host)
    env = host.json("acquire", "--time", "1h", "--memory", "1G")["env"]
    stranger = host.popen("gpuward-sim-load", "5G", env={"GPUWARD_LEASE": "1"}, user="bob")
    assert hear(stranger)["error"] == 0
    first = host.popen("gpuward-sim-load", "700M", env=env)
    until(lambda: host.leases()[0]["gpus"][0]["memory-used-bytes"] == 700 << 20)
    second = host.popen("gpuward-sim-load", "700M", env=env)
    assert first.wait(30) < 0 and second.wait(30) < 0 and stranger.poll() is None


def test_and_without_root_one_that_has_dropped_them(make_host):
    host = make_host(host_of(*cards()), daemon=False)
    host.set_policy(policy())
    host.env["GPUWARD_SOCKET"] = str(host.scratch / "own")
    script = "env -i GPUWARD_SIM_HOST=$GPUWARD_SIM_HOST $(command -v LOAD) 5G; :"
    job = load(host, "--memory", "1G", script=script)
    until(lambda: not is_alive(job.seen["pid"]))
    assert job.seen["error"] == 0 and job.wait() < 0


def test_grace_is_no_licence(make_host):
    host = sharing_host(make_host, policy("time-slice"))
    script = "trap 'LOAD 5G' TERM; LOAD 1M & wait"
    job = load(host, "--memory", "1G", script=script)
    host.gpuward("release", "--grace", "10m", job.lease)
    assert "used 5120 MiB" in host.status()["ended"][0]["note"]


def test_a_warning_never_lands_in_a_job_s_data(make_host):
    host = sharing_host(make_host)
    job = load(host, "--memory", "1G", script=f"exec 2>data; {TWO_OF_700}")
    assert job.wait(30) < 0 and "gpuward" not in (host.scratch / "data").read_text()


def test_a_card_that_hangs_hides_no_other(make_host):
    host = sharing_host(make_host, devices=cards(2))
    first = load(host, "--memory", "15G")
    until(lambda: lease_of(host, first)["gpus"][0]["memory-used-bytes"])
    second = load(host, "--memory", "1G", script=f"LOAD 1M & read _; {TWO_OF_700}")
    host.change(host_of(cards(nvml="hangs")[0], cards(2)[1]))
    print(file=second.stdin, flush=True)
    assert second.wait(30) < 0


def test_the_kernel_holds_the_limit_where_the_driver_can(make_host):
    host = sharing_host(make_host, **{"driver-version": "615.71.09"})
    lease = host.acquire("--memory", "1G")

    def enforcer():
        return host.leases()[0]["enforcement"]["memory"]

    assert enforcer() == "watchdog"
    job = load(host, "--lease", lease, script="LOAD 700M & read _; LOAD 700M; wait")
    assert enforcer() == "kernel"
    print(file=job.stdin, flush=True)
    assert hear(job)["error"] == OUT_OF_MEMORY

    second = load(host, "--lease", lease)
    assert enforcer() == "watchdog"
    end(second)
    host.restart_daemon()
    until(lambda: enforcer() == "kernel")


def test_a_limit_that_nothing_holds_is_not_claimed(make_host):
    host = sharing_host(make_host, devices=cards(nvml="discreet"))
    assert "no watchdog holds" in host.gpuward("run", "--shared", "--", "true").stderr
    assert lease_of(host, host.job("--shared"))["enforcement"]["memory"] == "cooperative"


def test_nor_is_it_while_the_driver_fails(make_host):
    host = sharing_host(make_host)
    job = host.job("--shared")
    for behaviour, enforcer in ("discreet", "cooperative"), ("works", "watchdog"):
        host.change(host_of(*cards(nvml=behaviour)))
        until(lambda: lease_of(host, job)["enforcement"]["memory"] == enforcer)


def test_each_gpu_has_its_own_size(make_host):
    host = sharing_host(make_host, devices=cards(3))
    host.job("--memory", "10G")
    env = host.probe("--memory", "12G,1G,any", "--compute", "30%")["env"]
    ids = env["CUDA_VISIBLE_DEVICES"].split(",")
    assert env["GPUWARD_GPUS"].split(",") == ids and ids[1] == host.gpus()[0]["id"]
    assert env["CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"] == f"{ids[0]}=12288M,{ids[1]}=1024M"
    assert env["GPUWARD_MEMORY_BYTES"] == f"{12 * GIB},{GIB},any"
    assert env["CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"] == env["GPUWARD_COMPUTE_PERCENT"] == "30"


def test_any_has_no_cap(make_host):
    host = sharing_host(make_host)
    inherited = {"CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=1G"}
    job = load(host, "--memory", "any", script="exec LOAD 15G", env=inherited)
    lease = lease_of(host, job)
    assert job.seen["error"] == 0 and job.seen["mps"]
    assert lease["gpus"][0]["memory-bytes"] is None and lease["enforcement"]["memory"] is None
    refusal = host.gpuward("run", "--no-wait", "--shared", "--", "true", status=75).stderr
    assert "are kept apart" in refusal


def test_f17_sharing_differs_by_label_and_leaves_the_reserve(make_host):
    text = """
        gpu-labels:
          - {label: small, gpu-patterns: 'memory == 16GiB'}
          - {label: mig, gpu-patterns: 'id == MIG-*'}
          - {label: others, gpu-patterns: vendor != NVIDIA}
        sharing:
          - {label: small, max-leases: 4}
          - {label: mig, mode: mps}
          - {label: others}
    """
    devices = [*cards(), nvidia(1, memory_bytes=80 * GIB), nvidia(2, parts=slices(1)), intel(3)]
    host = sharing_host(make_host, text, devices)
    assert states(host) == ["inactive", None, "ineligible", "inactive"]
    assert "GPU 2: not shared, because it is a MIG slice" in host.gpuward("check").stderr

    for user in "alice", "bob", "carol", "hub":
        fill = "exec LOAD ${GPUWARD_MEMORY_BYTES}b"
        assert load(host, "-l", "small", "--shared", script=fill, user=user).seen["error"] == 0
    assert host.status()["gpus"][0]["sharing"]["unreserved-bytes"] == 0
    assert lease_of(host, host.job("--shared"))["sharing"] == "time-slice"


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--memory", "5"], "--memory: '5' is not a size"),
        (["--memory", ""], "--memory: '' is not a size"),
        (["--memory", "1G,"], "--memory: '' is not a size"),
        (["--memory", "0G"], "1 MiB or more"),
        (["--memory", "1G,2G", "-n", "all"], "the request must be for 2 GPUs"),
        (["--compute", "0.5"], "a whole percentage, 1 to 100, not '0.5'"),
        (["--shared"], "the policy's 'sharing' does not name it"),
        (["--shared", "--lease", "1"], "--lease takes the lease as it is"),
    ],
)
def test_bad_requests(host, options, complaint):
    assert complaint in host.gpuward("run", *options, "--", "true", status=125).stderr


def test_a_profile_s_limits_fill_in_what_is_left_out(make_host):
    profile = {"name": "p", "gpu-labels": "all", "max-memory": "1G", "max-compute": 20}
    tenant = {"name": "t", "users": "alice", "resource-profile": "p"}
    text = json.dumps({**json.loads(policy()), "resource-profiles": profile, "tenants": tenant})
    host = sharing_host(make_host, text)
    lease = host.json("acquire", "--time", "1h", "--shared")
    assert lease["compute-percent"] == 20 and lease["gpus"][0]["memory-bytes"] == GIB
    assert "max-compute" in host.gpuward("run", "--", "true", status=125).stderr


def test_the_daemon_sleeps_again_after_the_last_share(make_host):
    host = sharing_host(make_host)
    job = load(host, "--shared")
    until(lambda: lease_of(host, job)["gpus"][0]["memory-used-bytes"])
    end(job)
    children = f"/proc/{host.daemon.pid}/task/{host.daemon.pid}/children"
    until(lambda: host.daemon_sleeps_for_ever() and not open(children).read())


@pytest.mark.parametrize("mode, held_by", [("mps", "cooperative"), ("time-slice", "watchdog")])
def test_before_volta_no_watchdog_is_claimed_under_mps(make_host, mode, held_by):
    host = sharing_host(make_host, policy(mode), cards(compute_capability="6.1"))
    assert lease_of(host, host.job("--memory", "1G"))["enforcement"]["memory"] == held_by
