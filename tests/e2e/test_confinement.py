import ctypes
import errno
import os
import platform
import struct
import subprocess
from pathlib import Path

import pytest
from harness import CGROUPS, SHARED_NODES, cgroup_of, finish, opened, until
from hosts import host_of, nvidia, slices


def nodes_of(host, probe):
    ids = probe["env"]["GPUWARD_GPUS"].split(",")
    return {node for gpu in host.gpus() if gpu["id"] in ids for node in gpu["nodes"]}


def acl(path):
    return subprocess.check_output(["getfacl", "-cp", path], text=True).split()


@pytest.mark.parametrize("mode", [0o666, 0o660, 0o600], ids=oct)
def test_a_job_opens_exactly_its_nine_nodes(eight, mode):
    drm = list((eight.root / "dev/dri").iterdir())
    for node in drm:
        node.chmod(mode)
    before = eight.probe()["nodes"]
    neighbour = eight.job("-n", "2", user="bob")

    probe = eight.probe("-n", "3")
    own = nodes_of(eight, probe)
    assert len(own) == 9
    # The kernel looks at a node's mode before it asks the filter.
    denied = {node: "EPERM" if outcome == "ENXIO" else outcome for node, outcome in before.items()}
    expected = {**denied, **dict.fromkeys(own | SHARED_NODES & set(before), "ENXIO")}
    assert probe["nodes"] == expected

    finish(neighbour)
    eight.assert_nothing_is_left()
    assert eight.probe()["nodes"] == before
    assert {node.stat().st_mode & 0o777 for node in drm} == {mode}


def test_the_filter_holds_where_another_lease_has_opened_the_nodes(eight):
    eight.acquire("-n", "5")
    probe = eight.probe("-n", "3")
    others = {node for gpu in eight.gpus()[:5] for node in gpu["nodes"]}
    assert {probe["nodes"][node] for node in others} == {"EPERM"}


def test_root_is_confined_too(eight):
    probe = eight.probe("-n", "1", user="root")
    assert opened(probe) == nodes_of(eight, probe)


def test_f3_f4_cuda_gets_integers_as_the_job_will_count(eight):
    eight.acquire("-n", "5")
    stale = dict.fromkeys(["CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"], "7")
    probe = eight.probe("-n", "2", env={**stale, "CUDA_DEVICE_ORDER": "FASTEST_FIRST"})
    env = probe["env"]
    # CUDA counts, in PCI order, the cards that it can open.
    visible = [gpu for gpu in eight.gpus() if gpu["nodes"][0] in opened(probe)]
    chosen = [visible[int(number)] for number in env["CUDA_VISIBLE_DEVICES"].split(",")]
    assert [gpu["index"] for gpu in chosen] == [5, 6]
    assert env["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"
    assert env["GPUWARD_GPUS"] == ",".join(gpu["id"] for gpu in chosen)
    assert env["GPUWARD_CARD_NODES"] == "/dev/dri/card3,/dev/dri/card4"
    assert env["GPUWARD_RENDER_NODES"] == "/dev/dri/renderD132,/dev/dri/renderD129"
    assert "NVIDIA_VISIBLE_DEVICES" not in env


def test_f4_unconfined_gets_uuids_or_by_a_switch_integers(eight):
    eight.acquire()
    lease = eight.json("acquire", "--time", "1h")
    assert lease["env"]["CUDA_VISIBLE_DEVICES"] == eight.gpus()[1]["id"]
    assert lease["enforcement"]["confinement"] == "cooperative"
    env = eight.json("acquire", "--time", "1h", "-n", "2", "--numbered")["env"]
    assert (env["CUDA_VISIBLE_DEVICES"], env["CUDA_DEVICE_ORDER"]) == ("2,3", "PCI_BUS_ID")


def test_nothing_is_numbered_beside_slices_that_are_open(make_host):
    host = make_host(host_of(nvidia(0, parts=slices(1, 2)), nvidia(1)))
    whole = ["--match", "index == 2", "--numbered"]
    assert host.probe(*whole)["env"]["CUDA_VISIBLE_DEVICES"] == "0"
    env = host.json("acquire", "--time", "1h", *whole)["env"]
    assert env["CUDA_VISIBLE_DEVICES"] == nvidia(1)["id"]


def test_run_warns_that_an_engine_s_containers_are_outside(host):
    (host.scratch / "podman").symlink_to("/bin/true")
    assert "'gpuward container'" in host.gpuward("run", "--", host.scratch / "podman").stderr
    assert not host.gpuward("run", "--", "true", "podman").stderr


def test_a_later_card_is_denied_and_other_devices_are_not(host):
    job = host.job(script="read line; cat $line 2>&1; head -c 1 /dev/zero | wc -c")
    node = host.root / "dev/nvidia9"
    os.mknod(node, 0o20644, os.makedev(os.major((host.root / "dev/nvidia0").stat().st_rdev), 9))
    assert job.communicate(f"{node}\n")[0] == f"cat: {node}: Operation not permitted\n1\n"


def test_the_cgroup_is_a_child_of_the_caller_s(host):
    job = host.job()
    ours, theirs = (Path(f"/proc/{pid}/cgroup").read_text() for pid in ("self", job.pid))
    name = os.path.basename(cgroup_of(job.pid))
    assert theirs == f"{ours.rstrip()}/{name}\n"  # and any v1 hierarchy is as it was


def deny_every_device(cgroup, flags):
    """Attaches a filter as a container engine would, without help from gpuward's code."""
    number = {"x86_64": 321, "aarch64": 280}[platform.machine()]

    def bpf(command, layout, *fields):
        attributes = ctypes.create_string_buffer(struct.pack(layout, *fields), 128)
        result = ctypes.CDLL(None, use_errno=True).syscall(number, command, attributes, 128)
        assert result >= 0, os.strerror(ctypes.get_errno())
        return result

    code = ctypes.create_string_buffer(struct.pack("BBhiBBhi", 0xB7, 0, 0, 0, 0x95, 0, 0, 0))
    licence = ctypes.create_string_buffer(b"Apache-2.0")
    program = bpf(5, "IIQQ", 15, 2, ctypes.addressof(code), ctypes.addressof(licence))
    target = os.open(cgroup, os.O_RDONLY)
    bpf(8, "IIII", target, program, 6, flags)
    os.close(target)
    os.close(program)


def run_under_filter(host, cgroup, flags, **options):
    (cgroup / "outer").mkdir()
    deny_every_device(cgroup / "outer", flags)
    script = f"echo 0 >{cgroup}/outer/cgroup.procs; gpuward run -- head -c 1 /dev/zero"
    return host.execute("sh", "-c", script, user="root", **options).stderr


@pytest.mark.parametrize("flags", [1, 2], ids=["override", "multi"])
def test_a_lease_never_loosens_the_caller_s_filter(host, cgroup, flags):
    complaints = run_under_filter(host, cgroup, flags, status=1)
    assert "is denied by a device filter" in complaints
    assert os.strerror(errno.EPERM) in complaints


def test_a_job_that_cannot_be_confined_does_not_run(host, cgroup):
    assert "permits no others" in run_under_filter(host, cgroup, 0, status=125)
    host.assert_nothing_is_left()
    assert host.query("SELECT end_reason FROM leases") == [("failed",)]


def test_root_without_cgroups_says_that_it_only_sets_variables(make_host):
    host = make_host("two-m60", daemon=False)
    script = f'mount -o remount,bind,ro {CGROUPS} && exec "$@"'
    host.start_daemon("unshare", "--mount", "sh", "-c", script, "sh")
    job = host.job()
    assert "not confined" in (warning := job.stderr.readline()) and "read-only" in warning
    assert host.leases()[0]["enforcement"]["confinement"] == "cooperative"
    assert host.probe("-n", "1")["env"]["CUDA_VISIBLE_DEVICES"] == host.gpus()[1]["id"]


def test_a_mount_of_another_cgroup_namespace_is_not_used(make_host):
    host = make_host("two-m60", daemon=False)
    host.start_daemon("unshare", "--cgroup")
    job = host.job()
    assert "another cgroup namespace" in job.stderr.readline()
    assert cgroup_of(job.pid) == cgroup_of("self")


def test_other_acl_entries_are_left_alone(host):
    card, render = host.root / "dev/dri/card1", host.root / "dev/dri/renderD128"
    subprocess.run(["setfacl", "-m", "u:alice:rw", card], check=True)
    before = acl(card)
    job = host.job()
    subprocess.run(["setfacl", "-m", "u:bob:rw", render], check=True)
    finish(job)
    until(lambda: not host.leases())
    assert acl(card) == before
    assert {"user:alice:rw-", "user:bob:rw-"} & set(acl(render)) == {"user:bob:rw-"}


def test_a_mask_is_never_lifted_for_others(host):
    card = host.root / "dev/dri/card1"
    subprocess.run(["setfacl", "-m", "u:bob:rw,m::-", card], check=True)
    before = acl(card)
    assert "mask" in host.gpuward("run", "--", "true", status=125).stderr
    assert acl(card) == before and not host.leases()


def test_a_shared_node_stays_open_until_the_user_s_last_lease_ends(host):
    (host.root / "dev/nvidiactl").chmod(0o660)
    first, second = host.acquire(), host.acquire()
    host.restart_daemon()
    host.gpuward("release", first)
    assert host.probe()["nodes"]["/dev/nvidiactl"] == "ENXIO"
    host.gpuward("release", second)
    assert host.probe()["nodes"]["/dev/nvidiactl"] == "EACCES"
