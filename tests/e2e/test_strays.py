"""Processes on a GPU without its lease, and leases that are not used."""

import json
import re
import signal

import pytest
from harness import FENCE, cgroup_of, finish, is_alive, until
from hosts import amd, host_of, intel, nvidia
from sharing import cards, end, hear, load, mps_log, policy, sharing_host

MIB = 1 << 20
TENANTS = """
gpu-labels: [{label: first, gpu-patterns: index == 0}, {label: second, gpu-patterns: index == 1}]
resource-profiles:
  - {name: one, gpu-labels: first, max-time: 2h}
  - {name: two, gpu-labels: second}
tenants:
  - {name: one, users: alice, resource-profile: one}
  - {name: two, users: bob, resource-profile: two}
"""


def stray(host, gpu=0, script="exec LOAD", **options):
    script = script.replace("LOAD", f"gpuward-sim-load --gpu {gpu} 642M")
    process = host.popen("sh", "-c", script, groups=[44, 105], **options)
    assert hear(process)["error"] == 0
    return process


def await_strays(host, count=1):
    return until(lambda: len(found := host.status()["strays"]) == count and (found or [None]))


def index_of_next(host, *request):
    ids = [gpu["id"] for gpu in host.gpus()]
    return ids.index(host.probe("-n", "1", *request)["env"]["GPUWARD_GPUS"])


def resting(count=1):
    return host_of(*cards(count, busy_percent=0))


@pytest.mark.parametrize("device", [nvidia, amd, intel])
def test_f24_a_stray_is_named_and_steered_around(make_host, device):
    host = make_host(host_of(device(0), device(1)))
    process = stray(host, user="bob")
    (found,) = await_strays(host)
    assert (found["pid"], found["user"], found["memory-bytes"]) == (process.pid, "bob", 642 * MIB)
    assert found["gpu"] == host.gpus()[0]["id"]
    shown = host.gpuward("status").stdout
    assert "642 MiB" in shown and f"'gpuward adopt {process.pid}'" in shown
    assert index_of_next(host) == 1
    job = host.job()
    last = host.gpuward("run", "--", "true")
    assert f"bob's process {process.pid} is on GPU 0 without a lease" in last.stderr
    finish(job)
    end(process)
    await_strays(host, 0)
    assert index_of_next(host) == 0


def test_f24_one_on_a_leased_gpu_is_not_the_lease_s(host):
    job, process = load(host), stray(host, user="bob")
    (found,) = await_strays(host)
    assert "leased to alice" in found["remedy"]
    leases = {p["pid"]: p["lease"] for p in host.status()["gpus"][0]["processes"]}
    assert leases == {job.pid: job.lease, process.pid: None}
    assert host.leases()[0]["gpus"][0]["memory-used-bytes"] == 100 * MIB
    refusal = host.gpuward("adopt", str(process.pid), user="bob", status=1).stderr
    assert "in use by alice" in refusal and is_alive(process.pid)


def test_a_daemon_s_first_grant_knows_of_them(make_host):
    host = make_host("two-m60", daemon=False)
    stray(host)
    host.start_daemon()
    assert host.probe("-n", "1")["env"]["GPUWARD_GPUS"] == host.gpus()[1]["id"]


@pytest.mark.slow
def test_an_open_of_a_free_gpu_s_node_prompts_a_look(make_host):
    """Only a node with a driver behind it opens, so these are plain files."""
    host = make_host("two-m60", daemon=False)
    node = host.root / "dev/nvidia0"
    node.unlink()
    node.touch()
    host.start_daemon()
    host.gpuward("explain")
    until(host.daemon_sleeps_for_ever)
    process = stray(host)
    until(lambda: node.read_text() or f"stray process {process.pid}" in host.log.read_text())


@pytest.mark.slow
def test_one_that_leaves_its_lease_is_found_when_that_ends(host, cgroup):
    job = host.job(script="gpuward-sim-load 100M & read line || true")
    child = hear(job)["pid"]
    (cgroup / "cgroup.procs").write_text(str(child))
    job.stdin.close()
    until(lambda: f"stray process {child} (gpuward-sim-loa) of alice" in host.log.read_text())


def test_those_with_a_lease_are_none(make_host):
    host = sharing_host(make_host, devices=cards(3))
    load(host)
    load(host, "--memory", "1G")
    lease = host.json("acquire", "--time", "1h")
    stray(host, env=lease["env"])
    until(lambda: all(gpu["processes"] for gpu in host.status()["gpus"]))
    assert host.status()["strays"] == []


def test_f29_its_owner_adopts_it(host):
    host.set_policy("strays: {warn-after: 1h}")
    first, second = stray(host, 1), stray(host, 1)
    refusal = host.gpuward("adopt", str(first.pid), user="bob", status=1).stderr
    assert "only its user and root" in refusal
    lease = host.json("adopt", str(first.pid), "--time", "1h")
    assert [gpu["id"] for gpu in lease["gpus"]] == [host.gpus()[1]["id"]]
    assert (lease["user"], lease["enforcement"]["confinement"]) == ("alice", "kernel")
    assert lease["expires"] and f"gpuward-{lease['id']}-" in cgroup_of(first.pid)
    assert (
        "keeps its own time" in host.gpuward("adopt", str(second.pid), "--time=1m", status=1).stderr
    )
    for process in first, second:
        assert host.gpuward("adopt", str(process.pid)).stdout == f"{lease['id']}\n"
    host.restart_daemon()
    assert host.status()["strays"] == []
    end(first)
    assert len(host.leases()) == 1
    end(second)
    host.assert_nothing_is_left()


def test_adopting_keeps_to_the_policy(host):
    host.set_policy(TENANTS)
    wrong, right = stray(host, 1), stray(host, 0)
    assert "cannot adopt" in host.gpuward("adopt", str(wrong.pid), status=1).stderr
    lease = host.json("adopt", str(right.pid), user="root")
    assert (lease["user"], lease["tenant"]) == ("alice", "one") and lease["expires"]
    assert host.status("alice")["strays"] == [] and len(host.status("bob")["strays"]) == 1
    bystander = host.popen("cat")
    assert "not among the strays" in host.gpuward("adopt", str(bystander.pid), status=1).stderr
    assert "no such process" in host.gpuward("adopt", "4000000", status=1).stderr
    assert "by its number" in host.gpuward("adopt", "python", status=2).stderr


def test_one_from_before_the_fence_can_be_adopted_through_it(host):
    process = stray(host)
    host.set_policy(FENCE)
    assert host.json("adopt", str(process.pid))["enforcement"]["exclusion"] == "kernel"


@pytest.mark.slow
def test_the_policy_has_them_warned_and_then_ended(make_host):
    host = make_host(host_of(nvidia(0)), daemon=False)
    spared = [stray(host, user="root"), stray(host, user="bob"), stray(host)]
    # NVML names this one, and it has nothing open: the number might be another namespace's.
    for link in (host.root / f"proc/{spared[-1].pid}/fd").iterdir():
        link.unlink()
    meek, stubborn = stray(host), stray(host, script="trap '' TERM; exec LOAD")
    host.set_policy("strays: {warn-after: 1s, end-after: 2s}\nfence: {exempt-users: bob}")
    host.start_daemon()
    assert "without a lease, and is ended in 1s; give it a lease" in meek.stderr.readline()
    assert (meek.wait(30), stubborn.wait(30)) == (-signal.SIGTERM, -signal.SIGKILL)
    assert len(await_strays(host, 3)) == 3 and all(is_alive(process.pid) for process in spared)


def test_a_drain_neither_spares_nor_hides_one(host):
    early = stray(host, 0)
    await_strays(host)
    for index in "01":
        host.gpuward("drain", index, user="root")
    stray(host, 1, user="root")
    host.set_policy("strays: {warn-after: 100ms, end-after: 200ms}")
    assert early.wait(30) == -signal.SIGTERM
    host.gpuward("resume", "1", user="root")
    until(lambda: "of root is on GPU 1" in host.log.read_text())


def test_f18_one_under_mps_is_terminated_before_it_is_signalled(make_host):
    host = sharing_host(make_host)
    neighbour = load(host, "--memory", "any", script="exec LOAD --busy 100M")
    grant = host.json("acquire", "--time", "1h", "--memory", "any")
    client = host.popen("gpuward-sim-load", "--busy", "100M", env=grant["env"], groups=[44, 105])
    assert hear(client)["error"] == 0
    host.gpuward("release", grant["env"]["GPUWARD_LEASE"])
    strays = {"warn-after": "100ms", "end-after": "200ms"}
    host.set_policy(json.dumps({**json.loads(policy()), "strays": strays}))
    client.wait(30)
    assert re.search(f"terminate.* {client.pid}\n", mps_log(host))
    assert "in a fault" not in mps_log(host) and neighbour.poll() is None


@pytest.mark.slow
def test_it_spares_what_may_be_a_scheduler_s_and_warns_anew_of_an_end(host):
    host.ask(op="reserve", token="t", gpus=[host.gpus()[0]["id"]], task={})
    task, other = stray(host, 0), stray(host, 1)
    host.set_policy("strays: {warn-after: 500ms}")
    assert "is ended" not in other.stderr.readline()
    host.set_policy("strays: {warn-after: 500ms, end-after: 1500ms}")
    assert "is ended in 1s" in other.stderr.readline()
    assert other.wait(30) == -signal.SIGTERM and task.poll() is None


def test_a_card_that_a_lease_s_process_has_only_opened_has_no_stray(make_host):
    host = make_host(host_of(amd(0), amd(1)))
    job = load(host)
    (host.root / f"proc/{job.pid}/fdinfo/9").write_text("drm-client-id: 1\ndrm-memory-vram: 0\n")
    (host.root / f"proc/{job.pid}/fd/9").symlink_to(host.root / "dev/dri/renderD129")
    until(lambda: host.status()["gpus"][1]["processes"])
    assert host.status()["strays"] == []


def test_a_warning_comes_before_an_end(host):
    text = "idle: {warn-after: 2h, reclaim-after: 1h}"
    assert "cannot be longer than 'reclaim-after'" in host.set_policy(text, status=1).stderr


def idleness(host, job):
    return next(lease["idle-ms"] for lease in host.leases() if lease["id"] == job.lease)


@pytest.mark.slow
def test_f28_an_idle_lease_is_shown_warned_and_reclaimed_while_someone_waits(make_host):
    host = make_host(host_of(*cards(2, busy_percent=0), nvidia(2, busy_percent=80)))
    host.set_policy("idle: {warn-after: 1s, reclaim-after: 2s}")
    jobs = [load(host, "--match", f"index == {index}") for index in range(3)]
    until(lambda: idleness(host, jobs[0]) > 3000)
    assert idleness(host, jobs[2]) == 0 and not any(lease["note"] for lease in host.leases())

    waiter = host.waiter("--match", "index != 1", user="bob")
    assert "while others wait, and is ended if that lasts 1s more" in jobs[0].stderr.readline()
    assert jobs[0].wait(30) == -signal.SIGTERM and waiter.stdout.readline()
    assert [lease["note"] for lease in host.leases()] == [None] * 3
    assert host.status("alice")["ended"][0]["reason"] == "idle"


@pytest.mark.slow
def test_no_more_are_reclaimed_than_the_waiters_need(make_host):
    host = make_host(resting(3))
    jobs = [load(host) for _ in range(3)]
    host.set_policy("idle: {reclaim-after: 1s}")
    waiter = host.waiter(user="bob")
    assert waiter.stdout.readline()
    survivors = [job for job in jobs if job.poll() is None]
    before = idleness(host, survivors[0])
    until(lambda: idleness(host, survivors[0]) > before + 1500)
    assert [job.poll() for job in survivors] == [None, None]


@pytest.mark.slow
def test_work_saves_a_lease_and_so_does_doubt(make_host):
    host = make_host(host_of(*cards(1, busy_percent=0), intel(1)))
    host.set_policy("idle: {warn-after: 1s, reclaim-after: 1h}")
    known, unknown = (load(host, "--match", f"index == {index}") for index in range(2))
    host.waiter(user="bob")
    assert "idle for" in known.stderr.readline()
    host.change(host_of(*cards(1, busy_percent=50), intel(1)))
    until(lambda: idleness(host, known) == 0)
    assert idleness(host, unknown) is None

    for fdinfo in (host.root / f"proc/{unknown.pid}/fdinfo").iterdir():
        fdinfo.write_text(f"{fdinfo.read_text()}drm-cycles-rcs:\t500\n")
    assert "idle for" in unknown.stderr.readline()


@pytest.mark.slow
def test_none_is_reclaimed_in_vain_nor_for_amd_s_counts(make_host):
    host = sharing_host(
        make_host, policy("time-slice"), [*cards(1, busy_percent=0), amd(1, busy_percent=100)]
    )
    idle, busy = load(host, "--match", "index == 0"), load(
        host, "--shared", "--match", "index == 1"
    )
    for fdinfo in (host.root / f"proc/{busy.pid}/fdinfo").iterdir():
        fdinfo.write_text(f"{fdinfo.read_text()}drm-engine-gfx:\t500 ns\n")
    host.set_policy(policy("time-slice")[:-1] + ', "idle": {"reclaim-after": "1s"}}')
    host.waiter("-n", "2", user="bob")
    until(lambda: idleness(host, idle) > 3000)
    assert idleness(host, busy) == 0 and [lease["note"] for lease in host.leases()] == [None] * 2


def test_extending_takes_today_s_rights(host):
    lease = host.acquire(user="carol")
    host.set_policy(TENANTS)
    assert "tenant" in host.gpuward("extend", lease, "--time=1d", user="carol", status=1).stderr


def test_extend(host):
    host.set_policy(TENANTS)
    lease = host.acquire()
    assert (
        "only they and root"
        in host.gpuward("extend", lease, "--time=1m", user="bob", status=1).stderr
    )
    assert "now ends in 1h" in host.gpuward("extend", lease, "--time=30m").stdout
    assert host.json("extend", lease, "--time=30m")["request"]["time-ms"] == 7200000
    host.restart_daemon()
    refusal = host.gpuward("extend", lease, "--time=1s", status=1).stderr
    assert "lasts at most 2h, and this one has 2h already" in refusal
    assert "ends in 1d1h" in host.gpuward("extend", lease, "--time=23h30m", user="root").stdout
    job = host.job(user="bob")
    assert (
        "no time limit"
        in host.gpuward("extend", job.lease, "--time=1h", user="bob", status=1).stderr
    )
    assert "--time" in host.gpuward("extend", lease, status=2).stderr
    host.gpuward("release", lease)
    job = host.job()
    assert "has 2h already" in host.gpuward("extend", job.lease, "--time=1m", status=1).stderr


@pytest.mark.slow
def test_an_extended_lease_outlives_its_first_end(host):
    extended, witness = host.job("--time", "3s"), host.job("--time", "3s")
    host.gpuward("extend", extended.lease, "--time", "1h")
    assert witness.wait(30) == -signal.SIGTERM and extended.poll() is None


def test_one_that_was_let_past_a_waiter_cannot_be_extended(host):
    first = host.acquire()
    host.waiter("-n", "2", user="bob")
    brief = host.job("--time", "1m", user="carol")
    refusal = host.gpuward("extend", brief.lease, "--time=1d", user="carol", status=1).stderr
    assert "asked earlier" in refusal
    host.gpuward("extend", first, "--time=1m")


def test_the_log_has_each_grant_refusal_and_end(host):
    host.set_policy(TENANTS)
    job = host.job()
    host.gpuward("run", "--no-wait", "true", status=75)
    host.gpuward("run", "true", user="carol", status=125)
    host.gpuward("release", job.lease)
    log = host.log.read_text()
    assert f"lease 1: granted 1 GPU for alice of one: {host.gpus()[0]['id']}\n" in log
    assert "refused 1 GPU for alice of one: the GPUs are busy: 0 of 1 GPU free" in log
    assert "refused 1 GPU for carol: " in log and "lease 1: released; alice had it for " in log
    counters = host.status()["counters"]
    assert (counters["grants"], counters["waits"][-1]["grants"]) == (1, 1)
    assert (counters["refusals"], counters["ends"]) == ({"busy": 1, "denied": 1}, {"released": 1})
    assert host.status("alice")["counters"] is None


def test_a_job_is_no_stray_on_the_other_compute_instance_of_its_slice(make_host):
    parts = [{"id": f"MIG-{n}", "gpu-instance": 1, "compute-instance": n} for n in (0, 2)]
    host = make_host(host_of(nvidia(0, parts=parts)))
    job = load(host, "--match", "id == MIG-2")
    status = until(lambda: (found := host.status())["gpus"][1]["processes"] and found)
    assert [[each["pid"] for each in gpu["processes"]] for gpu in status["gpus"]] == [
        [],
        [job.seen["pid"]],
    ]
    assert status["strays"] == []
