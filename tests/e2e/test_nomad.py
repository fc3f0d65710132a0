"""The device plugin, under real Nomad."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from engines import FOREVER, own_nodes
from harness import finish, is_alive, until
from hosts import GIB, amd, host_of, intel, nvidia, slices
from nomad import NOMAD, PATIENCE, TAGGED, attributes, events
from sharing import cards, mps_log, policy, sharing_host

pytestmark = pytest.mark.nomad
A10 = "GPU-d76d4330-f144-6bea-b0c1-1fdecb91ce37"
SHARE = "nvidia/gpu-share"
IDLE = "sleep 1000 & wait"
LIBRARY = "/nvidia/libcuda.so.1"
UPSTREAM = 'enabled = true\nignored_gpu_ids = ["GPU-abc"]\nfingerprint_period = "1m"'
TENANTS = """
gpu-labels:
  - {label: small, gpu-patterns: index < 2}
  - {label: big, gpu-patterns: index == 2}
  - {label: slurm, gpu-patterns: index == 3}
delegate: [{label: big, to: nomad}, {label: slurm, to: slurm}]
resource-profiles: [{name: p, gpu-labels: [small], max-gpus: 1, max-time: 1s}]
tenants: [{name: acme, nomad-namespaces: [acme], resource-profile: p}]
"""


def constraint(target, operator, value):
    one = {"LTarget": f"${{device.{target}}}", "Operand": operator, "RTarget": value}
    return {"Constraints": [one]}


def on_gpu(gpu):
    return constraint("ids", "set_contains", gpu["id"])


def docker_with_nvidia(make_engine, host):
    engine = make_engine("docker20", host)
    engine.add_image(TAGGED)
    engine.add_nvidia_runtime()
    return engine


def test_it_takes_the_place_of_nvidia_s_plugin(make_host, make_engine, make_agent):
    host = make_host("one-a10")
    docker_with_nvidia(make_engine, host)
    agent = make_agent(host, UPSTREAM, plugin="nomad-device-nvidia")
    line = f"nvidia/gpu/NVIDIA A10[{A10}]  0 / 23028 MiB"
    until(lambda: line in agent.cli("node", "status", "-self"))
    assert attributes(agent.groups()["nvidia/gpu/NVIDIA A10"]) == {
        "memory": "23028 MiB",
        "power": "150 W",
        "bar1": "32768 MiB",
        "cores_clock": "1695 MHz",
        "memory_clock": "6251 MHz",
        "pci_bandwidth": "32768 MB/s",
        "driver_version": "535.129.03",
        "display_state": "Enabled",
        "persistence_mode": "Enabled",
        "shared": "unset",
        "model": "NVIDIA A10",
        "compute_capability": "8.6",
        "healthy_count": "1",
    }
    shown = " ".join(agent.cli("node", "status", "-self", "-stats").split())
    for statistic in [
        "Power usage = 21 / 150 W",
        "GPU utilization = 3 %",
        "Memory utilization = 1 %",
        "Encoder utilization = 0 %",
        "Decoder utilization = 0 %",
        "Temperature = 34 C",
        "Memory state = 0 / 23028 MiB",
        "BAR1 buffer state = 2 / 32768 MiB",
        "ECC L1 errors = N/A",
        "ECC L2 errors = N/A",
        "ECC memory errors = 0 #",
    ]:
        assert statistic in shown

    likes = {"LTarget": "${device.model}", "Operand": "=", "RTarget": "NVIDIA A10", "Weight": 50}
    choice = {"Affinities": [likes], **constraint("attr.memory", ">=", "20 GiB")}
    for driver in "exec", "docker":
        task = agent.run(driver, driver=driver, choice=choice)
        assert own_nodes(task["nodes"]) == set(host.gpus()[0]["nodes"])
        assert task["env"]["NVIDIA_VISIBLE_DEVICES"] == A10
        (lease,) = host.leases()
        assert (lease["holder"], lease["user"]) == ("nomad", "nomad:default")
        names = {"allocation": task["ID"], "job": driver, "namespace": "default", "name": "main"}
        assert lease["task"] == {**names, "group": "NVIDIA A10", "devices": [A10]}
        if driver == "docker":
            assert task["env"]["INJECTED"] == A10
            assert "the driver's library" in agent.inside(task, "cat", LIBRARY)
        agent.stop_job(driver)
        host.assert_nothing_is_left()


def test_shells_and_nomad_draw_on_one_ledger(host, make_agent):
    agent = make_agent(host)
    first, second = host.gpus()
    job = host.job("--match", "index == 0")
    reason = f"it is leased to alice (gpuward's lease {job.lease})"
    until(lambda: agent.devices() == {first["id"]: reason, second["id"]: ""})
    task = agent.run("one")
    assert own_nodes(task["nodes"]) == set(second["nodes"])
    assert task["env"]["CUDA_VISIBLE_DEVICES"] == "0"
    assert "nomad:default" in host.gpuward("run", "--no-wait", "--", "true", status=75).stderr

    # A job that found no GPU wakes when the shell's is free.
    agent.submit("two", driver="raw_exec")
    agent.wait_until_blocked("two")
    finish(job)
    assert f"CUDA_VISIBLE_DEVICES={first['id']}" in agent.output(agent.settled("two"), "\nend\n")
    waiter = host.waiter()
    agent.stop_job("one")
    finish(waiter)


def test_a_race_is_refused_and_never_doubled(make_host, make_agent):
    host = make_host("one-a10")
    agent = make_agent(host)
    until(agent.devices)
    plugin = agent.plugin_pid()
    subprocess.check_call(["kill", "-STOP", str(plugin)])
    job = host.job()
    agent.submit("late")
    until(lambda: agent.allocations("late"))
    subprocess.check_call(["kill", "-CONT", str(plugin)])
    allocation = agent.settled("late")
    assert allocation["ClientStatus"] == "failed"
    assert f"in use by alice (lease {job.lease})" in events(allocation)
    assert [lease["id"] for lease in host.leases()] == [job.lease]


@pytest.mark.parametrize("how", ["purge", "sibling", "rename"])
def test_a_gpu_is_not_handed_on_while_its_task_is_still_ending(make_host, make_agent, how):
    host = make_host("one-a10")
    agent = make_agent(host)
    asked, go, fail = (host.scratch / name for name in ("asked", "go", "fail"))
    script = f"trap 'touch {asked}; until [ -e {go} ]; do sleep 0.1; done; exit' INT; {IDLE}"
    keys = {"driver": "raw_exec", "script": script, "task": {"KillTimeout": 30 * 10**9}}
    failing = {"command": "sh", "args": ["-c", f"until [ -e {fail} ]; do sleep 0.1; done; false"]}
    agent.run("old", **keys, beside=[{"Name": "side", "Driver": "raw_exec", "Config": failing}])
    (lease,) = host.leases()
    waiter = host.waiter()
    if how == "purge":
        agent.api("job/old?purge=true", method="DELETE")
    elif how == "sibling":
        fail.touch()
        until(lambda: agent.settled("old")["ClientStatus"] == "failed")
    else:
        agent.submit("old", driver="raw_exec", group={"Name": "renamed"})
    until(asked.exists)
    with pytest.raises(subprocess.TimeoutExpired):
        waiter.communicate(timeout=3)
    assert host.leases() == [lease]
    go.touch()
    if how == "rename":
        assert agent.settled("old")["ClientStatus"] == "running" and waiter.poll() is None
    else:
        assert waiter.wait(PATIENCE) == 0


def test_a_task_that_is_purged_as_it_starts_keeps_its_lease(make_host, make_engine, make_agent):
    host = make_host("one-a10")
    runtime = docker_with_nvidia(make_engine, host).home / "nvidia-container-runtime"
    asked, go = host.scratch / "asked", host.scratch / "go"
    os.mkfifo(go)
    hold = f'if "create" in sys.argv:\n    open("{asked}", "w"), open("{go}").read()\n'
    runtime.write_text(runtime.read_text().replace('if "create" in sys.argv:\n', hold))
    agent = make_agent(host)
    agent.submit("old", driver="docker", script=IDLE, task={"KillTimeout": 3 * 10**9})
    until(asked.exists)
    waiter = host.waiter()
    agent.api("job/old?purge=true", method="DELETE")
    until(lambda: "forced collection" in agent.log())
    with pytest.raises(subprocess.TimeoutExpired):
        waiter.communicate(timeout=3)
    go.write_text("")
    assert waiter.wait(PATIENCE) == 0
    until(lambda: "Task started by client" in agent.log())


def test_a_job_that_is_purged_before_its_reservation_leaves_no_lease(make_host, make_agent):
    host = make_host("one-a10")
    agent = make_agent(host, hcl='log_level = "TRACE"')
    until(agent.devices)
    plugin = agent.plugin_pid()
    os.kill(plugin, signal.SIGSTOP)
    agent.submit("gone")
    until(lambda: "name=devices" in agent.log())
    agent.api("job/gone?purge=true", method="DELETE")
    until(lambda: not agent.allocations("gone"))
    os.kill(plugin, signal.SIGCONT)
    until(lambda: "its job is purged" in agent.log())
    assert host.query("SELECT * FROM leases") == []


def test_a_renamed_group_is_not_booked_twice_and_a_share_is_not_cut(make_host, make_agent):
    text = json.loads(policy("time-slice"))
    host = sharing_host(make_host, json.dumps(text), cards(2))
    agent = make_agent(host, 'group_by_labels = ["new"]')
    gpu = agent.run("first")["env"]["GPUWARD_GPUS"]
    text["gpu-labels"].append({"label": "new", "all": True})
    text["resource-profiles"] = [{"name": "p", "gpu-labels": ["all"], "max-memory": "1GiB"}]
    text["tenants"] = [{"name": "t", "nomad-namespaces": ["*"], "resource-profile": "p"}]
    host.set_policy(json.dumps(text))
    until(lambda: "renamed" in agent.devices()[gpu])
    assert "(max-memory)" in agent.refusal("second", SHARE)


def test_health_is_real_and_a_blocked_job_wakes(make_host, make_agent):
    host = make_host(host_of(nvidia(0)))
    agent = make_agent(host)
    until(agent.devices)
    host.change(host_of(nvidia(0, nvml="lost")))
    until(lambda: "fallen off the bus" in agent.devices()[nvidia(0)["id"]])
    agent.submit("patient")
    agent.wait_until_blocked("patient")
    host.change(host_of(nvidia(0)))
    host.gpuward("resume", "0", user="root")
    assert agent.settled("patient")["ClientStatus"] == "running"


def test_f21_every_vendor_and_mig_slices_get_their_nodes(make_host, make_engine, make_agent):
    host = make_host(host_of(amd(0), intel(1), nvidia(2, parts=slices(1, 2)), nvidia(3)))
    device = (host.root / "sys/bus/pci/devices" / amd(0)["pci"]).resolve()
    (device / "mem_info_vram_used").write_text(f"{GIB}\n")
    make_engine("docker20", host).add_image(TAGGED)
    agent = make_agent(host, f'ignored_gpu_ids = ["{nvidia(3)["id"]}"]')
    gpus = host.gpus()[:-1]
    until(lambda: set(agent.devices()) == {gpu["id"] for gpu in gpus})
    until(lambda: "1024 / 65536 MiB" in agent.cli("node", "status", "-self"))
    for gpu, keys in zip(gpus, [{"driver": "docker", "task": {"User": "1234"}}, {}, {}]):
        task = agent.run(gpu["vendor"], f"{gpu['vendor'].lower()}/gpu", choice=on_gpu(gpu), **keys)
        capabilities = {node for node in gpu["nodes"] if "caps" in node}
        assert own_nodes(task["nodes"]) == set(gpu["nodes"]) - capabilities
        assert task["env"].get("NVIDIA_VISIBLE_DEVICES") in (
            [gpu["id"]] if gpu["vendor"] == "NVIDIA" else [None, "all"]
        )
    assert task["env"]["CUDA_VISIBLE_DEVICES"] == gpus[2]["id"]


def test_f20_a_group_by_label_mixes_models(make_host, make_agent):
    larger = nvidia(1, name="NVIDIA H100", memory_bytes=80 * GIB)
    host = make_host(host_of(nvidia(0, memory_bytes=40 * GIB), larger))
    host.set_policy("gpu-labels: [{label: any, all: true}, {label: h, gpu-patterns: index == 1}]")
    agent = make_agent(host, 'group_by_labels = ["any"]')
    shown = attributes(until(agent.groups)["nvidia/gpu/any"])
    assert (shown["memory"], shown["labels"]) == ("40960 MiB", "any") and "model" not in shown
    assert agent.run("both", count=2)["env"]["CUDA_VISIBLE_DEVICES"] == "0,1"


def test_a_lost_card_takes_nothing_from_its_group(make_host, make_agent):
    host = make_host(host_of(nvidia(0, nvml="lost"), nvidia(1, memory_bytes=40 * GIB)))
    host.set_policy("gpu-labels: [{label: big, gpu-patterns: memory > 20GiB}]")
    (group,) = until(make_agent(host).groups).values()
    assert len(group["Instances"]) == 2
    assert (attributes(group)["memory"], attributes(group)["labels"]) == ("40960 MiB", "big")


def loading(host, size):
    """A Docker task that runs the stand-in CUDA program."""
    paths = ["/usr", "/lib", "/lib64", "/run/prefix", "/run/sanitizer", host.root]
    volumes = [f"{path}:{path}" for path in paths if Path(path).exists()]
    env = {name: host.env[name] for name in ("GPUWARD_ROOT", "GPUWARD_SIM_HOST", "ASAN_OPTIONS")}
    # Nomad can lose what a container prints just before it ends.
    script = f"/run/prefix/lib/gpuward/sim/gpuward-sim-load {size} & {FOREVER}"
    keys = {"config": {"volumes": volumes}, "task": {"Env": env, "User": "1234"}}
    return {"driver": "docker", "script": script, **keys}


def test_two_jobs_share_a_card_under_mps_beside_a_shell(make_host, make_engine, make_agent):
    text = json.loads(policy())
    text["sharing"][0]["max-leases"] = 4
    host = sharing_host(make_host, json.dumps(text), cards(2))
    docker_with_nvidia(make_engine, host)
    job = host.job("--match", "index == 0")
    agent = make_agent(host)
    shown = attributes(until(agent.groups)[f"{SHARE}/NVIDIA A100 #1"])
    assert (shown["memory"], shown["compute"], shown["shared"]) == ("3904 MiB", "25", "active")

    for name in "a", "b":
        seen = json.loads(agent.output(agent.run(name, SHARE, **loading(host, "3G")), "mps")[-1])
        assert (seen["error"], seen["mps"], seen["multiprocessors"]) == (0, True, 25)
        assert seen["gpu"] == nvidia(1)["id"]
    assert mps_log(host).count("Starting new server") == 1
    assert [len(gpu["leases"]) for gpu in host.status()["gpus"]] == [1, 2]
    until(lambda: "it is shared by nomad:default" in agent.devices()[nvidia(1)["id"]])
    agent.submit("greedy", SHARE, **loading(host, "4G"))
    assert json.loads(agent.output(agent.settled("greedy"), "mps")[-1])["error"] == 2

    volume = {"Volumes": {"m": {"Name": "m", "Type": "host", "Source": "models"}}}
    mount = {"VolumeMounts": [{"Volume": "m", "Destination": "/models"}]}
    assert "volume_mount" in agent.refusal("mounts", SHARE, group=volume, task=mount)
    finish(job)
    for name in "a", "b", "greedy":
        agent.stop_job(name)
    host.assert_nothing_is_left()


def test_f19_time_slices_keep_volumes_and_a_count_means_distinct_gpus(make_host, make_agent):
    host = sharing_host(make_host, policy("time-slice"), cards(2))
    agent = make_agent(host)
    volume = {"Volumes": {"m": {"Name": "m", "Type": "host", "Source": "models"}}}
    mount = {"VolumeMounts": [{"Volume": "m", "Destination": "/models"}]}
    for name in "abcd":
        task = agent.run(name, SHARE, 2, group=volume, task=mount)
        assert task["env"]["GPUWARD_GPUS"] == f"{nvidia(0)['id']},{nvidia(1)['id']}"
    assert "agent.hcl" in agent.inside(task, "/bin/busybox", "ls", "/models")
    agent.submit("plain")
    agent.wait_until_blocked("plain")


def test_a_share_over_its_memory_loses_its_processes_and_keeps_its_lease(make_host, make_agent):
    host = sharing_host(make_host, policy("time-slice"))
    agent = make_agent(host)
    script = "/run/prefix/lib/gpuward/sim/gpuward-sim-load 5G; echo killed; sleep 100"
    task = agent.run("hog", SHARE, driver="raw_exec", script=script)
    agent.output(task, "killed")
    (lease,) = host.leases()
    assert "so they were killed" in lease["note"] and not lease["ending"]


def test_upstream_s_mps_block_names_the_administrator_s_daemon(make_host, make_agent):
    host = make_host(host_of(*cards(2)))
    pipes, logs = host.scratch / "pipes", host.scratch / "logs"
    place = f'mps_pipe_directory = "{pipes}"\nmps_log_directory = "{logs}"'
    one = f'device_specific_mps_config {{\nuuid = "{nvidia(1)["id"]}"\n{place}\n}}'
    block = f'mps {{\nenabled = true\nmps_user = "bob"\nmps_sock_addr = "control"\n{one}\n}}'
    agent = make_agent(host, f'fingerprint_period = "1s"\n{block}', plugin="nomad-device-nvidia")

    def state():
        return attributes(agent.groups()[f"{SHARE}/NVIDIA A100 #1"])["shared"]

    until(lambda: len(agent.devices()) == 2 + 8 and state() == "inactive")
    env = {"CUDA_MPS_PIPE_DIRECTORY": str(pipes), "CUDA_VISIBLE_DEVICES": nvidia(1)["id"]}
    host.popen("nvidia-cuda-mps-control", "-d", user="bob", env=env).wait()
    until(lambda: state() == "active")
    assert "serves only bob" in agent.refusal("stranger", SHARE)
    env = agent.run("guest", SHARE, task={"User": "bob"})["env"]
    assert env["CUDA_MPS_PIPE_DIRECTORY"] == env["MPS_PIPE_DIRECTORY"] == str(pipes)
    assert (env["MPS_USER"], env["MPS_LOG_DIRECTORY"]) == ("bob", str(logs))


def test_namespaces_are_tenants_and_delegation_holds(make_host, make_agent):
    larger = [nvidia(number, name="NVIDIA H100") for number in (2, 3)]
    host = make_host(host_of(nvidia(0), nvidia(1), *larger))
    host.set_policy(TENANTS)
    agent = make_agent(host)
    agent.api("namespace", {"Name": "acme"})
    assert set(until(agent.devices)) == {nvidia(number)["id"] for number in range(3)}
    small = {"choice": constraint("attr.labels", "set_contains", "small"), "namespace": "acme"}
    assert "has 'default' among its nomad-namespaces" in agent.refusal("stranger")
    refusal = agent.refusal("big", choice=on_gpu(nvidia(2)), namespace="acme")
    assert "has no label of the tenant acme" in refusal
    agent.run("first", **small)
    assert "over quota" in agent.refusal("second", **small)
    (lease,) = host.leases()
    assert (lease["tenant"], lease["expires"]) == ("acme", None)

    host.set_policy(TENANTS[: TENANTS.index("resource-profiles")])
    refusal = host.gpuward("explain", "-l", "big").stdout
    assert "only nomad hands it out" in refusal
    agent.run("delegated", choice=on_gpu(nvidia(2)))


def test_with_tls_and_acls_a_blind_token_is_told_and_a_lease_named_later(host, make_agent):
    for kind in ["ca", "create"], ["cert", "create", "-server"]:
        host.execute(NOMAD, "tls", *kind, user="root")
    ca, token = host.scratch / "nomad-agent-ca.pem", host.scratch / "token"
    files = f'cert_file = "{host.scratch}/global-server-nomad.pem"\nca_file = "{ca}"\n'
    files += f'key_file = "{host.scratch}/global-server-nomad-key.pem"'
    hcl = f"acl {{\nenabled = true\n}}\ntls {{\nhttp = true\n{files}\n}}"
    token.write_text("")
    config = f'nomad {{\nca_file = "{ca}"\ntoken_file = "{token}"\n}}'
    agent = make_agent(host, config, hcl=hcl, tls=ca, wait=False)
    until(lambda: "refuses the plugin" in agent.log() or "can see no namespace" in agent.log())
    agent.token = agent.api("acl/bootstrap", {})["SecretID"]
    agent.wait_until_ready()

    def grant(name, rules):
        agent.api(f"acl/policy/{name}", {"Name": name, "Rules": rules})
        token.write_text(agent.api("acl/token", {"Type": "client", "Policies": [name]})["SecretID"])

    blind = 'agent {\npolicy = "read"\n}\nnode {\npolicy = "read"\n}\n'
    grant("blind", blind)
    task = agent.run("unseen")
    unnamed = host.leases()[0]["task"]
    assert (unnamed["allocation"], unnamed["group"]) == (None, "Tesla M60")
    assert "cannot see the allocation" in agent.log() and "can see no namespace" in agent.log()
    example = Path("examples/nomad/plugin-policy.hcl").read_text()
    grant("sighted", example)
    until(lambda: host.leases()[0]["task"]["allocation"] == task["ID"])
    agent.stop_job("unseen")
    host.assert_nothing_is_left()


def test_with_no_daemon_the_agent_starts_and_the_devices_come_later(host, make_agent):
    host.kill_daemon()
    agent = make_agent(host)
    assert agent.devices() == {}
    host.start_daemon()
    until(lambda: list(agent.devices().values()) == ["", ""])
    host.kill_daemon()
    until(lambda: all("no daemon answers" in reason for reason in agent.devices().values()))
    host.start_daemon()
    until(lambda: list(agent.devices().values()) == ["", ""])
    agent.run("after")


def test_restarts_lose_no_lease_and_double_no_gpu(host, make_agent):
    agent = make_agent(host, dev=False)
    task = agent.run("service")
    leases = host.leases()

    def check():
        host.gpuward("run", "-n", "2", "--no-wait", "--", "true", status=75)
        assert host.leases() == leases

    host.restart_daemon()
    check()
    killed = agent.kill_plugin()
    until(lambda: not is_alive(killed))
    until(lambda: subprocess.call(["pgrep", "-f", f"^{agent.plugin}"]) == 0)
    check()
    for how in signal.SIGINT, signal.SIGKILL:
        plugin = agent.plugin_pid()
        agent.stop(how)
        until(lambda: not is_alive(plugin))
        check()
        agent.start()
        check()
    other = agent.run("other")
    assert other["env"]["GPUWARD_GPUS"] != task["env"]["GPUWARD_GPUS"]

    refusal = host.gpuward("release", leases[0]["id"], user="root", status=1).stderr
    assert f"nomad alloc stop {task['ID']}" in refusal

    # Those that are missing from the ledger, as after a reboot, are put back.
    host.gpuward("drain", "0", user="root")
    host.kill_daemon()
    (host.root / "proc/sys/kernel/random/boot_id").unlink()
    (host.root / "proc/sys/kernel/random/boot_id").write_text("the next\n")
    host.start_daemon()
    until(lambda: {x["task"]["allocation"] for x in host.leases()} == {task["ID"], other["ID"]})
    host.kill_daemon()
    for name in "service", "other":
        agent.stop_job(name)
        until(lambda: agent.settled(name)["ClientStatus"] == "complete")
    host.start_daemon()
    host.assert_nothing_is_left()


FLEET = """
gpu-labels: [{label: all, all: true}]
sites:
  - {name: stockholm-sergel, hosts: ["sergel-*"], labels: {region: se}}
  - {name: oslo, hosts: ["oslo-*"], labels: {region: no}}
"""
APP = f"""
name: sample-gpu-app
version: 0.0.2
services:
  - name: s
    containers:
      - name: c
        image: {TAGGED}
        entrypoint: [/bin/sh]
        cmd: ["-c", 'echo "${{WORD}}" %{{; trap exit TERM; sleep 1000 & wait']
        env: {{WORD: 'a "$b" \\'}}
        gpu:
          labels: [all]
          gpu-patterns:
            - vendor == "NVIDIA", name == "*tesla*", memory >= "4 GiB", driver-version > "515"
          number-gpus: 1
"""
DEPLOYMENT = """
name: sample-gpu-dep
application: sample-gpu-app
placement:
  match-site-labels: system/name=stockholm-sergel and region != no and (region or x = 1)
"""


def test_an_exported_application_stays_on_its_site(make_host, make_engine, make_agent):
    names = "oslo-1", "sergel-1", "sergel-2"
    hosts = [make_host("two-m60", "--hostname", name) for name in names]
    engine = docker_with_nvidia(make_engine, hosts[0])
    server = make_agent(hosts[0], dev=False, client=False)
    clients = []
    for host in hosts:
        host.set_policy(FLEET)
        clients.append(make_agent(host, dev=False, wait=False))
    for client in clients:
        client.wait_until_ready()
        until(client.devices, PATIENCE)
    (hosts[0].scratch / "app.yaml").write_text(APP)
    (hosts[0].scratch / "dep.yaml").write_text(DEPLOYMENT)
    job = hosts[0].gpuward("export", "nomad-job", "app.yaml", "dep.yaml").stdout
    server.cli("job", "run", "-detach", "-", stdin_text=job)

    def holders():
        return [number for number, host in enumerate(hosts) if host.leases()]

    (first,) = until(holders, PATIENCE)
    assert first in (1, 2) and server.settled("sample-gpu-app")["ClientStatus"] == "running"
    container = engine("ps", "-q")
    assert until(lambda: engine("logs", container)) == 'a "$b" \\ %{'
    server.cli("node", "drain", "-enable", "-yes", "-detach", clients[first].node()["ID"])
    until(lambda: holders() == [3 - first], PATIENCE)
    server.cli("node", "drain", "-enable", "-yes", "-detach", clients[3 - first].node()["ID"])
    server.wait_until_blocked("sample-gpu-app")
    assert hosts[0].query("SELECT * FROM leases") == []


def test_the_examples_are_valid(host, make_agent):
    agent = make_agent(host)
    examples = sorted(Path("/run/source/examples/nomad").glob("*.nomad.hcl"))
    assert len(examples) == 2
    for example in examples:
        assert "successful" in agent.cli("job", "validate", example)
