"""The exported gres.conf and the hooks, under real Slurm."""

import random
import re

import pytest
from harness import finish, opened, until
from hosts import GIB, amd, built_in, host_of, intel, nvidia, slices
from sharing import cards, hear
from slurm import DELEGATED, Cluster, installed

pytestmark = pytest.mark.slurm


@pytest.fixture(params=[22, 24], ids="slurm{}".format)
def release(request):
    with installed(request.param):
        yield request.param


@pytest.fixture
def make_cluster(release, make_host):
    clusters = []

    def make(*specs, text=DELEGATED, **keys):
        hosts = [make_host(spec) for spec in specs]
        for host in hosts:
            host.set_policy(text)
            for node in (host.root / "dev").rglob("*"):
                if node.is_char_device():
                    node.chmod(0o666)  # as the udev rule does
        clusters.append(Cluster(*hosts, **keys))
        clusters[-1].start()
        return clusters[-1], *hosts

    yield make
    for cluster in clusters:
        cluster.close()


def shuffled(seed):
    spec, chance = built_in("eight-shuffled"), random.Random(seed)
    gpus = spec["devices"][1:]
    for key in "minor", "card", "render":
        for gpu, number in zip(gpus, chance.sample([gpu[key] for gpu in gpus], 8)):
            gpu[key] = number
    return spec


def gpus_of(host, task):
    """The GPUs that a task can open. It has all the nodes of each, or none."""
    gpus = host.gpus()
    nodes = opened(task) & {node for gpu in gpus for node in gpu["nodes"]}
    found = [gpu for gpu in gpus if nodes >= set(gpu["nodes"])]
    assert nodes == {node for gpu in found for node in gpu["nodes"]}
    return [gpu["id"] for gpu in found]


def leased(host):
    return {x["task"]["job"]: [gpu["id"] for gpu in x["gpus"]] for x in host.leases()}


def assert_task_fits(host, task, count):
    ids, env = gpus_of(host, task), task["env"]
    assert len(ids) == count
    assert leased(host)[env["SLURM_JOB_ID"]] == ids
    assert env["GPUWARD_GPUS"] == ",".join(ids)
    assert env["CUDA_VISIBLE_DEVICES"] == ",".join(map(str, range(count)))
    return ids


@pytest.mark.parametrize("seed", [None, 1])
def test_eight_shuffled_cards(make_cluster, seed):
    cluster, host = make_cluster(shuffled(seed) if seed else "eight-shuffled")
    jobs = [cluster.job("--gres=gpu:1") for _ in range(8)]
    assert len({assert_task_fits(host, job.seen, 1)[0] for job in jobs}) == 8
    assert {len(gpu["nodes"]) for gpu in host.gpus()} == {3}
    assert {(x["user"], x["holder"]) for x in host.leases()} == {("alice", "slurm")}
    assert f"job-{jobs[0].env['SLURM_JOB_ID']}" in host.gpuward("status").stdout
    assert "8 delegated to slurm" in host.gpuward("run", "--", "true", status=125).stderr
    for job in jobs:
        finish(job)
    pair, none = cluster.job("--gres=gpu:2"), cluster.job()
    assert_task_fits(host, pair.seen, 2)
    assert gpus_of(host, none.seen) == [] and "GPUWARD_LEASE" not in none.env
    finish(pair)
    finish(none)
    host.assert_nothing_is_left()


def test_two_nodes(make_cluster):
    cluster, *hosts = make_cluster(shuffled(2), shuffled(3))
    jobs = {count: cluster.job("-N2", f"--gres=gpu:{count}") for count in (1, 2)}
    for count, job in jobs.items():
        for task in job.tasks:
            assert_task_fits(cluster.hosts[task["env"]["SLURMD_NODENAME"]], task, count)
    jobs[0] = cluster.job("-N2")
    for task in jobs[0].tasks:
        assert gpus_of(cluster.hosts[task["env"]["SLURMD_NODENAME"]], task) == []
    for job in jobs.values():
        finish(job)
    for host in hosts:
        host.assert_nothing_is_left()


def test_a_step_has_the_variables_of_its_own_gpus(make_cluster):
    cluster, host = make_cluster("eight-shuffled")
    job = cluster.job("-n2", "--gpus-per-task=1", "--gpu-bind=single:1")
    (both,) = leased(host).values()
    told = [task["env"]["GPUWARD_GPUS"] for task in job.tasks]
    assert [[gpu] for gpu in told] == [gpus_of(host, task) for task in job.tasks]
    assert sorted(told) == sorted(both)
    finish(job)


def test_a_run_in_a_job_says_where_it_is(make_cluster):
    _, host = make_cluster("one-a10", text="{}")
    run = ["srun", "--gres=gpu:1", "gpuward", "run", "--", "true"]
    assert "already inside lease 1" in host.execute(*run, status=125).stderr


def test_a_batch_script(make_cluster):
    cluster, host = make_cluster("two-m60")
    script = "echo $GPUWARD_GPUS $GPUWARD_LEASE"
    cluster("sbatch", "--gres=gpu:2", "--output=out", "--wrap", script)
    out = host.scratch / "out"
    ids = ",".join(gpu["id"] for gpu in host.gpus())
    assert until(lambda: out.exists() and out.read_text()).split() == [ids, "1"]
    host.assert_nothing_is_left()


def test_every_vendor_and_slices(make_cluster):
    devices = [nvidia(0), amd(1), intel(2), nvidia(3, parts=slices(1, 2)), nvidia(4, name="T4")]
    cluster, host = make_cluster(host_of(*devices))
    jobs = [cluster.job("--gres=gpu:1") for _ in host.gpus()]
    assert sorted(sum(leased(host).values(), [])) == sorted(gpu["id"] for gpu in host.gpus())
    nodes = {gpu["id"]: set(gpu["nodes"]) for gpu in host.gpus()}
    for job in jobs:
        (gpu,) = leased(host)[job.env["SLURM_JOB_ID"]]
        assert opened(job.seen) & set().union(*nodes.values()) == nodes[gpu]
        assert job.env["GPUWARD_GPUS"] == gpu
        finish(job)


def test_a_job_with_gpus_of_two_types(make_cluster):
    def typed(text):
        """As a site writes it, with the Types in another order than in slurm.conf."""
        dev = re.search(r"MultipleFiles=(.*?)/nvidia", text)[1]
        head = re.sub(r"Gres=.*", "Gres=gpu:t4:1,gpu:a100:2", text.partition("Name=gpu ")[0])
        return f"""{head}Name=gpu Type=a100 File={dev}/nvidia[0-1]
Name=gpu Type=t4 File={dev}/nvidia2
"""

    cluster, host = make_cluster(host_of(nvidia(0), nvidia(1), nvidia(2, name="T4")), gres=typed)
    for wanted, count in ("gpu:t4:1", 1), ("gpu:a100:1", 1), ("gpu:3", 3):
        job = cluster.job(f"--gres={wanted}")
        own = [g["id"] for g in host.gpus() if g["nodes"][0] in opened(job.seen)]
        assert len(own) == count and leased(host)[job.env["SLURM_JOB_ID"]] == own
        finish(job)


@pytest.mark.parametrize("mode, label", [("mps", "all"), ("time-slice", "all"), ("mps", "last")])
def test_shares(make_cluster, mode, label):
    text = f"""
        gpu-labels: [{{label: all, all: true}}, {{label: last, gpu-patterns: index == 1}}]
        delegate: [{{label: all, to: slurm}}]
        sharing: [{{label: {label}, mode: {mode}}}]
    """
    cluster, host = make_cluster(host_of(*cards(2)), text=text)
    whole = cluster.job("--gres=gpu:1")
    wanted = "--gres=mps:25" if mode == "mps" else "--gres=shard:2"
    jobs = [cluster.job(wanted, then="gpuward-sim-load 1G &") for _ in range(2)]
    _, *shares = host.leases()
    assert {share["gpus"][0]["id"] for share in shares} == {host.gpus()[1]["id"]}
    for job, share in zip(jobs, shares):
        assert "/dev/nvidia1" in opened(job.seen) and "/dev/nvidia0" not in opened(job.seen)
        assert 3.5 * GIB < share["gpus"][0]["memory-bytes"] < 4 * GIB
        assert share["compute-percent"] == 25
        seen = hear(job)
        assert seen["error"] == 0 and seen["mps"] == (mode == "mps"), seen
    cluster("scancel", "--user=alice")
    whole.wait()
    host.assert_nothing_is_left()


def test_jobs_run_while_the_daemon_is_down(make_cluster):
    text = DELEGATED.replace("all: true", "gpu-patterns: index >= 4")
    cluster, host = make_cluster("eight-shuffled", text=text)
    ids = [gpu["id"] for gpu in host.gpus()]
    early = cluster.job("--gres=gpu:1")
    host.kill_daemon()
    late = cluster.job("--gres=gpu:2")
    assert gpus_of(host, late.seen) == ids[:4] + ids[5:7]
    assert late.env["CUDA_VISIBLE_DEVICES"] == ",".join(ids[5:7])
    finish(early)
    finish(late)
    cluster.await_idle()
    until(lambda: not cluster("squeue", "--noheader"))
    host.start_daemon()
    host.assert_nothing_is_left()


def test_the_next_job_ends_a_lease_whose_epilog_was_missed(make_cluster):
    cluster, host = make_cluster("one-a10")
    (cluster.home / "skip-epilog_slurmd").touch()
    finish(cluster.job("--gres=gpu:1"))
    cluster.await_idle()
    assert len(leased(host)) == 1
    job = cluster.job("--gres=gpu:1")
    assert list(leased(host)) == [job.env["SLURM_JOB_ID"]]
    host.restart_daemon()
    assert list(leased(host)) == [job.env["SLURM_JOB_ID"]]
    finish(job)


@pytest.mark.slow
@pytest.mark.parametrize("release", [24], indirect=True)
def test_a_missed_epilog_is_noticed_with_no_other_job(make_cluster):
    cluster, host = make_cluster("two-m60")
    running = cluster.job("--gres=gpu:1")
    (cluster.home / "skip-epilog_slurmd").touch()
    finish(cluster.job("--gres=gpu:1"))
    assert len(leased(host)) == 2
    until(lambda: len(leased(host)) < 2, patience=90)
    assert list(leased(host)) == [running.env["SLURM_JOB_ID"]]
    finish(running)


def test_a_leased_gpu_fails_the_task_and_not_the_node(make_cluster):
    cluster, host = make_cluster("one-a10", text="{}")
    shell = host.job(user="bob")
    refused = host.execute("srun", "--gres=gpu:1", "echo", "ran", status=1)
    assert f"which lease {shell.lease} has" in refused.stdout and "ran" not in refused.stdout
    finish(shell)
    cluster.await_idle()
    job = cluster.job("--gres=gpu:1")
    host.gpuward("run", "--no-wait", "--", "true", user="bob", status=75)
    finish(job)


def test_a_job_takes_a_gpu_that_is_held_back_for_a_waiter(make_cluster):
    cluster, host = make_cluster("two-m60", text="{}")
    shell = host.job("--match", "index == 1", user="bob")
    waiter = host.waiter("-n", "2", user="carol")
    job = cluster.job("--gres=gpu:1")
    finish(shell)
    until(lambda: [lease["holder"] for lease in host.leases()] == ["slurm"])
    finish(job)
    finish(waiter)


def test_slurm_s_shares_are_not_held_to_max_leases(make_cluster):
    text = DELEGATED + "sharing: [{label: all, mode: mps, max-leases: 2}]"
    cluster, host = make_cluster(host_of(*cards(1)), text=text)
    jobs = [cluster.job("--gres=mps:10") for _ in range(3)]
    assert len({job.env["GPUWARD_LEASE"] for job in jobs}) == 3
    for job in jobs:
        finish(job)


def test_a_shard_is_reckoned_by_gres_conf_and_not_by_the_policy(make_cluster):
    text = DELEGATED + "sharing: [{label: all, mode: time-slice, max-leases: 4}]"
    cluster, host = make_cluster(host_of(*cards(2)), text=text)
    host.set_policy(text.replace("max-leases: 4", "max-leases: 8"))
    job = cluster.job("--gres=shard:2")
    assert [lease["compute-percent"] for lease in host.leases()] == [50]
    finish(job)


def test_where_slurm_confines_nothing_its_choice_for_a_task_stands(make_cluster):
    cluster, _ = make_cluster("two-m60", gres=lambda text: text.replace("=yes", "=no"))
    job = cluster.job("-n2", "--gpus-per-task=1", "--gpu-bind=single:1")
    first, second = (task["env"]["CUDA_VISIBLE_DEVICES"] for task in job.tasks)
    assert first != second
    finish(job)


def test_only_root_speaks_for_slurm(make_cluster):
    cluster, host = make_cluster("two-m60")
    job = cluster.job("--gres=gpu:1")
    env = {key: job.env[key] for key in ("SLURM_JOB_ID", "SLURM_JOB_UID", "SLURMD_NODENAME")}
    env["SLURM_JOB_GPUS"] = "1"
    before = leased(host)
    for context in "prolog_slurmd", "epilog_slurmd":
        host.execute("gpuward-slurm", env={**env, "SLURM_SCRIPT_CONTEXT": context}, user="bob")
    assert leased(host) == before
    finish(job)
