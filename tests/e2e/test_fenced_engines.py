"""Each front door, with the fence up."""

import os
from contextlib import contextmanager

import pytest
from engines import NODES, on, own_nodes
from fence import all_nodes, open_up, reachable
from harness import CGROUPS, FENCE, finish, kill_all_below, opened, until
from hosts import host_of, nvidia
from hub import Hub
from nomad import TAGGED
from slurm import Cluster, installed

HALF = FENCE + "gpu-labels: {label: half, gpu-patterns: index == 1}\n"


@pytest.fixture
def host(make_host):
    host = open_up(make_host(host_of(nvidia(0), nvidia(1))))
    host.set_policy(FENCE)
    return host


@pytest.fixture
def service(cgroup):
    """What is started within it is where systemd would have put that unit."""
    made = CGROUPS / "system.slice"

    @contextmanager
    def within(name):
        (made / name).mkdir(parents=True)
        (made / name / "cgroup.procs").write_text("0")
        yield
        (cgroup / "cgroup.procs").write_text("0")

    yield within
    until(lambda: kill_all_below(made))
    for directory, _, _ in os.walk(made, topdown=False):
        os.rmdir(directory)


@pytest.mark.engines
@on("podman5", "rootless4", "rootless5", "docker26", "docker-cdi")
def test_a_container_passes_only_with_a_lease(host, engine):
    everything = ["--user=1234", "-v", f"{host.root}/dev:/host/dev"]
    container = engine.start(*everything)
    lease = engine.lease_of(container)
    assert lease["enforcement"]["exclusion"] == "kernel"
    assert own_nodes(engine.inside(container, NODES)) == engine.nodes_of(lease)
    host.restart_daemon()
    host.gpus()
    assert own_nodes(engine.inside(container, NODES)) == engine.nodes_of(lease)

    device = ["--device", f"{host.root}/dev/nvidia1:/dev/nvidia1"]
    assert own_nodes(engine.unleased(NODES, *everything, *device).stdout) == set()
    host.set_policy("version: 1")
    assert "/dev/nvidia1" in engine.unleased(NODES, *everything, *device).stdout


@pytest.mark.nomad
def test_nomad_s_tasks_pass_to_the_gpus_that_it_holds(service, host, make_engine, make_agent):
    host.set_policy(f"{HALF}delegate: {{label: half, to: nomad}}")
    engine = make_engine("docker20", host)
    engine.add_image(TAGGED)
    engine.add_nvidia_runtime()
    with service("nomad.service"):
        agent = make_agent(host)
    assert not reachable(host)
    for driver, user, gpu in zip(["exec", "docker"], ["nobody", "1234"], host.gpus()):
        choice = {"LTarget": "${device.ids}", "Operand": "set_contains", "RTarget": gpu["id"]}
        keys = {"choice": {"Constraints": [choice]}, "task": {"User": user}}
        assert own_nodes(agent.run(driver, driver=driver, **keys)["nodes"]) == set(gpu["nodes"])
    assert {lease["enforcement"]["exclusion"] for lease in host.leases()} == {"kernel"}
    assert not reachable(host) and "warning" not in host.log.read_text()

    def from_its_cgroup():
        with service("nomad.service/task"):
            seen = reachable(host)
        (CGROUPS / "system.slice/nomad.service/task").rmdir()
        return seen

    assert from_its_cgroup() == all_nodes(host)
    agent.stop_job("exec")
    until(lambda: len(host.leases()) == 1)
    assert from_its_cgroup() == set(host.gpus()[1]["nodes"])


@pytest.mark.slurm
def test_f23_slurm_s_jobs_pass_and_a_login_does_not(service, host):
    host.set_policy(f"{HALF}delegate: {{label: half, to: slurm}}")
    with installed(24):
        cluster = Cluster(host)
        try:
            with service("slurmd.service"):
                cluster.start()
            job = cluster.job("--gres=gpu:1")
            assert opened(job.seen) & all_nodes(host) == set(host.gpus()[1]["nodes"])
            assert not reachable(host)
            assert host.leases()[0]["enforcement"]["exclusion"] == "kernel"
            refusal = host.gpuward("run", "-l", "half", "--", "true", status=125).stderr
            assert "1 delegated to slurm" in refusal and "warning" not in host.log.read_text()
            finish(job)
        finally:
            cluster.close()


def test_a_scheduler_that_the_fence_does_not_know_is_logged(host, cgroup):
    host.set_policy(f"{HALF}delegate: {{label: half, to: slurm}}")
    gpus = [[str(host.root / "dev/nvidia1")]]
    assert "result" in host.ask(op="prolog", job="1", uid=2001, node="n", gpus=gpus)
    assert f"slurm runs in the cgroup /{cgroup.name}, and the fence" in host.log.read_text()


@pytest.mark.hub
def test_a_notebook_passes_only_with_a_lease(host):
    hub = Hub(
        host, [{"type": "group", "name": "gpu", "limits": {"gpu_ids": [0, 1], "gpu_count": 1}}]
    )
    try:
        hub.start()
        assert hub.spawn("alice") is None and hub.spawn("carol") is None
        assert opened(hub.probe("alice")) in [set(gpu["nodes"]) for gpu in host.gpus()]
        assert opened(hub.probe("carol")) == set()
    finally:
        hub.close()
