"""A container's lease, under real engines."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from engines import FOREVER, IMAGE, NODES, SPECS, Docker, assert_all_is_over, on, own_nodes
from harness import PYTHON, cgroup_of, finish, until
from hosts import amd, host_of, intel, nvidia

pytestmark = pytest.mark.engines


@on()
def test_a_container_has_its_own_gpu_for_as_long_as_it_runs(host, engine):
    job = host.job()
    container = engine.start("--user=1234", "-v", f"{host.root}/dev:/host/dev")
    lease = engine.lease_of(container)
    own = engine.nodes_of(lease)
    assert (lease["holder"], lease["user"]) == ("container", engine.user)
    assert lease["enforcement"]["confinement"] == "kernel"
    assert lease["gpus"][0]["id"] != host.leases()[0]["gpus"][0]["id"]
    for user in "1234", "0", "77":
        assert own_nodes(engine.inside(container, NODES, f"--user={user}")) == own
    seen = engine.inside(container, "echo $GPUWARD_GPUS $CUDA_VISIBLE_DEVICES").split()
    assert seen == [lease["gpus"][0]["id"], "0"]
    environment = Path(f"/proc/{engine.state(container)['Pid']}/environ").read_text().split("\0")
    assert {f"GPUWARD_LEASE={lease['id']}", "NVIDIA_VISIBLE_DEVICES=void"} <= set(environment)

    host.restart_daemon()
    assert engine.lease_of(container) == lease
    assert own_nodes(engine.inside(container, NODES)) == own
    host.gpuward("run", "--no-wait", "--", "true", status=75)

    engine("kill", container)
    until(lambda: not engine.lease_of(container))
    finish(job)
    engine("rm", container)
    assert_all_is_over(host)


@on("podman4", "podman5", "docker20", "docker26", "docker-cdi")
def test_f7_the_nodes_are_declared_and_survive_an_update(host, engine):
    container = engine.start("-v", f"{host.root}/dev:/host/dev")
    own = engine.nodes_of(engine.lease_of(container))
    engine("update", "--cpu-shares=0", container)
    assert own_nodes(engine.inside(container, NODES)) == own
    for node in own:
        device = (host.root / node[1:]).stat().st_rdev
        link = host.root / f"dev/char/{os.major(device)}:{os.minor(device)}"
        assert link.stat().st_rdev == device


def test_f7_they_survive_a_reload_of_systemd():
    inner = [PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/e2e/with_systemd.py"]
    result = subprocess.run(["tests/e2e/under-systemd", *inner], stdout=subprocess.PIPE, text=True)
    assert result.returncode == 0, result.stdout


@on("podman4", "rootless5", "docker20", "docker-cdi")
def test_attached_it_passes_on_the_status_and_leaves_nothing(host, engine):
    result = engine.run(f"{NODES}; exit 7", request=["-n", "2"], status=7)
    assert own_nodes(result.stdout) == {node for gpu in host.gpus() for node in gpu["nodes"]}
    assert_all_is_over(host)
    engine.leased([], ["--pull=never"], "true", image="localhost/none", status=125)
    assert_all_is_over(host)
    assert host.query("SELECT end_reason FROM leases") == [("finished",), ("abandoned",)]


@on("podman5", "docker26", "docker-cdi")
def test_a_privileged_container_is_held_to_its_lease_too(host, engine):
    container = engine.start("--privileged", "-v", f"{host.root}/dev:/host/dev")
    own = engine.nodes_of(engine.lease_of(container))
    assert own_nodes(engine.inside(container, NODES)) == own


@on("podman4", "rootless4", "docker20")
def test_the_lease_follows_the_container_and_not_the_client(host, engine):
    run = [*engine.program, "run", "--sig-proxy=false", IMAGE, "sh", "-c", f"echo up; {FOREVER}"]
    job = host.job("-n", "2")
    client = host.popen("gpuward", "container", "--", *run, **engine.options)
    until(lambda: host.status()["waiting"])
    host.restart_daemon()
    finish(job)
    assert client.stdout.readline() == "up\n"
    (lease,) = host.leases()
    client.send_signal(signal.SIGKILL)
    client.wait()
    host.restart_daemon()
    assert host.leases() == [lease] and engine.state(lease["container"])["Running"]
    refusal = engine.gpuward("run", "--lease", lease["id"], "--", "true", status=125).stderr
    assert "is a container's" in refusal

    engine.gpuward("release", lease["id"])
    until(lambda: not engine.state(lease["container"])["Running"])
    assert engine.state(lease["container"])["ExitCode"] == 0


@on("rootless4", "docker20")
def test_time_and_waiting_are_as_for_a_job(host, engine):
    container = engine.start(request=["-n", "2", "--time", "2s"])
    assert "busy" in engine.run("true", request=["--no-wait"], status=75).stderr
    assert "has 2 GPUs" in engine.run("true", request=["-n", "3"], status=125).stderr
    assert "waiting: " in engine.run("true").stderr
    until(lambda: not engine.state(container)["Running"])


@pytest.mark.parametrize("kind", ["podman4", "podman5", "rootless5", "docker20", "docker-cdi"])
def test_f5_a_restart_has_that_day_s_nodes(make_host, make_engine, kind):
    host = make_host(host_of(nvidia(0), nvidia(1)))
    engine = make_engine(kind, host)
    container = engine.start(request=["--match", f"id == '{nvidia(0)['id']}'"])
    first = engine.lease_of(container)

    host.replug(host_of(nvidia(0, minor=5, card=7, render=135), nvidia(1, minor=0)))
    until(lambda: "restart it" in (engine.lease_of(container)["note"] or ""))
    assert own_nodes(engine.inside(container, NODES)) == set()
    engine("restart", container)
    second = engine.lease_of(container)
    assert second["id"] != first["id"] and second["note"] is None
    today = {"/dev/nvidia5", "/dev/dri/card7", "/dev/dri/renderD135"}
    assert own_nodes(engine.inside(container, NODES)) == today

    engine("stop", container)
    job = host.job("-n", "2")
    refusal = engine.execute(*engine.program, "start", container, status=engine.refused)
    assert "the GPUs are busy" in refusal.stderr
    finish(job)
    engine("start", container)
    assert own_nodes(engine.inside(container, NODES)) == today


@on("podman4", "rootless5", "docker26", "docker-cdi")
def test_a_restart_policy_leases_again(host, engine):
    container = engine.start("--restart=always")
    first = engine.lease_of(container)
    os.kill(engine.state(container)["Pid"], signal.SIGKILL)
    until(lambda: (engine.lease_of(container) or first)["id"] != first["id"])
    until(lambda: engine.state(container)["Status"] == "running")
    own = engine.nodes_of(engine.lease_of(container))
    assert own_nodes(engine.inside(container, NODES)) == own


@on("docker20", "docker-cdi")
def test_after_a_reboot_a_container_comes_back_with_a_lease(host, engine):
    container = engine.start("--restart=always")
    first = engine.lease_of(container)
    host.kill_daemon()
    engine.stop_daemon()
    (host.root / "proc/sys/kernel/random/boot_id").unlink()
    (host.root / "proc/sys/kernel/random/boot_id").write_text("the next\n")
    for spec in SPECS.glob("*"):
        spec.unlink()

    # The runtime waits for gpuward's daemon; a CDI spec must be there before Docker is.
    if "features" in engine.config:
        host.start_daemon()
        until(lambda: list(SPECS.glob("gpuward*")))
        engine.start_daemon()
        engine("start", container)  # this release sets up CDI only after its restart policies
    else:
        engine.start_daemon(wait=False)
        until(lambda: subprocess.call(["pgrep", "-f", "^[^ ]*gpuward-runtime .*create"]) == 0)
        host.start_daemon()
        until(engine.answers)
    until(lambda: engine.state(container)["Running"])
    second = engine.lease_of(container)
    assert second["id"] != first["id"]
    assert own_nodes(engine.inside(container, NODES)) == engine.nodes_of(second)


@pytest.mark.parametrize("kind", ["podman4", "rootless4", "rootless5", "docker20"])
def test_amd_and_intel_need_no_toolkit_and_no_group(make_host, make_engine, kind):
    host = make_host(host_of(amd(0), intel(1), amd(2)))
    engine = make_engine(kind, host)
    assert (host.root / "dev/dri/renderD128").stat().st_mode & 0o777 == 0o660
    for number, vendor in enumerate(["AMD", "Intel"]):
        result = engine.run(NODES, "--user=1234", request=["--match", f"vendor == '{vendor}'"])
        nodes = {f"/dev/dri/card{number}", f"/dev/dri/renderD{128 + number}"}
        assert set(result.stdout.split()) == nodes | ({"/dev/kfd"} if vendor == "AMD" else set())
        assert "gpuward" not in result.stderr
    assert_all_is_over(host)


def test_a_rootless_container_with_a_cgroup_of_its_own_stays_in_it(host, make_engine, cgroup):
    """As under systemd, which gives each user a part of the tree."""
    for path in cgroup, cgroup / "cgroup.procs", cgroup / "cgroup.subtree_control":
        os.chown(path, 2001, 2001)
    engine = make_engine("rootless5", host)
    container = engine.start(f"--cgroup-parent=/{cgroup.name}", "-v", f"{host.root}/dev:/host/dev")
    assert cgroup_of(engine.state(container)["Pid"]).endswith(container)
    own = engine.nodes_of(engine.lease_of(container))
    assert own_nodes(engine.inside(container, NODES, "--user=77")) == own


def test_crun_serves_where_there_is_no_runc(host, make_engine):
    engine = make_engine("rootless4", host)
    subprocess.check_call(["mount", "--bind", "/dev/null", "/usr/sbin/runc"])
    try:
        (engine.home / "containers.conf").write_text(
            (engine.home / "containers.conf").read_text().replace("runc", "crun")
        )
        engine("system", "migrate")
        container = engine.start()
        own = engine.nodes_of(engine.lease_of(container))
        assert (engine.home / "crun" / container).exists()
        assert own_nodes(engine.inside(container, NODES)) == own
    finally:
        subprocess.check_call(["umount", "/usr/sbin/runc"])
    assert own_nodes(engine.inside(container, NODES)) == own


@on("podman4", "rootless5", "docker20", "docker-cdi")
def test_f22_nothing_in_an_image_grants_a_gpu(host, engine):
    container = engine.start()
    made = json.loads(engine("container", "inspect", container))[0]
    engine("commit", container, "localhost/copy")
    (secret,) = host.query("SELECT secret FROM tickets")[0]
    place = f"/.gpuward/{secret}{host.socket}"
    engine.add_image("localhost/sly", f"VOLUME {place}", f"ENV GPUWARD_TICKET={secret}")
    ours = made["HostConfig"].get("Runtime") if engine.program == ["docker"] else made["OCIRuntime"]
    for image in IMAGE, "localhost/copy", "localhost/sly":
        assert engine.unleased(NODES, f"--runtime={ours}", image=image).stdout == ""
    assert len(host.query("SELECT * FROM leases")) == 1

    # Nor does the ticket itself serve a second container.
    cdi = list(SPECS.glob("gpuward*"))
    copied = f"--device=gpuward/lease={secret}" if cdi else f"--volume=/dev/null:{place}"
    process = host.popen(
        *engine.program, "run", f"--runtime={ours}", copied, IMAGE, "true", **engine.options
    )
    assert f"is for container {container[:12]} alone" in process.communicate()[1]

    engine("kill", container)
    seen = engine.leased([], ["--rm"], NODES, image="localhost/copy").stdout
    assert len(own_nodes(seen)) == 3


def test_a_docker_that_cannot_serve_is_told_how_to(host, make_engine):
    engine = make_engine(lambda host: Docker(host, runtime=False), host)
    refusal = engine.run("true", status=125).stderr
    assert '{"runtimes": {"gpuward": {"path": "/run/prefix/bin/gpuward-runtime"}}}' in refusal
    engine.stop_daemon()
    assert "docker does not answer" in engine.run("true", status=125).stderr
    assert host.query("SELECT * FROM leases") == []
    engine.start_daemon()


@on("rootless5")
def test_a_container_inside_another_lease_is_refused(host, engine):
    inner = ["gpuward", "container", "--", "podman", "run", "--rm", IMAGE, "true"]
    process = host.popen("gpuward", "run", "--", *inner, **engine.options)
    assert "already inside lease" in process.communicate()[1] and process.returncode != 0
    assert "start is refused: this is already inside lease" in host.log.read_text()
