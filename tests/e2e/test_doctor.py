"""`gpuward doctor`. A test that is named for a finding plants its fault, and tries its cure."""

import inspect
import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from engines import SPECS, TOOLKIT_SPEC, Docker, install_toolkit, on
from harness import CGROUPS, finish, listener_of, until
from hosts import amd, built_in, host_of, intel, nvidia, slices, two_m60
from sharing import cards, policy, sharing_host
from slurm import DELEGATED, Cluster, installed
from test_cli import on_terminal

SOURCE = Path(__file__).parents[2]
AILMENTS = {
    (id, severity.lower())
    for file in (SOURCE / "src/doctor").glob("*.c")
    for severity, id in re.findall(r'AILMENT\((\w+),\s*"([^"]+)"', file.read_text())
}
IDS = {id for id, _ in AILMENTS}
SYSTEM = Path("/run/gpuward/gpuward.sock")
PRIVATE = Path("/tmp/gpuward-2001/gpuward.sock")
NOMAD_D = Path("/etc/nomad.d")
REQUIRED_BY_SLURMD = Path("/etc/systemd/system/slurmd.service.requires")
LEFT_BY_TESTS = ["/run/systemd", "/tmp/nvidia-mps", "/var/lib/gpuward", "/home/alice/.local"]
LEFT_BY_TESTS += [REQUIRED_BY_SLURMD]
FENCED = "fence: {enabled: true}\n"
LABELS = "gpu-labels: [{label: all, all: true}]\n"

# What a cure needs that the sandbox lacks. The editor takes FILE.mended for what is typed.
TOOLS = {
    "sudo": '[ "$1" != -u ] || shift 2; exec "$@"',
    "sudoedit": 'cat "$1.mended" >"$1"',
    "systemctl": '[ "$*" != "reload docker" ] || kill -HUP $(cat /var/run/docker.pid)',
    "scontrol": "true",
}


def plants(*ids):
    return lambda test: setattr(test, "ids", set(ids)) or test


def ids_of(test):
    """The findings that a test plants: as a rule, the one that it is named for."""
    name = test.__name__.removeprefix("test_").replace("_", "-")
    named = sorted((id for id in IDS if f"{name}-".startswith(f"{id}-")), key=len)
    return getattr(test, "ids", set(named[-1:]))


def examine(host, *wrapper, user="root", **options):
    process = host.popen(*wrapper, "gpuward", "doctor", "--json", user=user, **options)
    out, err = process.communicate(timeout=40)
    report = json.loads(out)
    matters = any(finding["severity"] != "note" for finding in report["findings"])
    assert (process.returncode, report["healthy"]) == (int(matters), not matters), err
    report["ids"] = [finding["id"] for finding in report["findings"]]
    report["checks"] = {check["name"]: check for check in report["checks"]}
    return report


def states(report):
    return {name: check["state"] for name, check in report["checks"].items()}


def add_program(host, name, script="true"):
    """It comes first in the host's PATH."""
    directory = host.root / "bin"
    if not directory.exists():
        directory.mkdir()
        host.env["PATH"] = f"{directory}:{host.env['PATH']}"
    (directory / name).write_text(f"#!/bin/sh\n{script}\n")
    (directory / name).chmod(0o755)
    return directory / name


def mend(path, text):
    Path(f"{path}.mended").write_text(text)


def run_cure(host, cure, **options):
    tools = host.root / "tools"
    tools.mkdir(exist_ok=True)
    for name, script in TOOLS.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    with (host.scratch / "cure.log").open("w") as log:  # a daemon would keep a pipe open
        env = {**options.pop("env", {}), "PATH": f"{tools}:{host.env['PATH']}"}
        shell = host.popen("sh", "-c", cure, env=env, stdout=log, stderr=log, **options)
    assert shell.wait(30) == 0, (cure, (host.scratch / "cure.log").read_text())


class Finding(dict):
    def cure(self, then=lambda: None):
        """Runs its command, and sees it go."""
        run_cure(self.host, self["cure"], **self.options)
        then()
        until(lambda: self["id"] not in examine(self.host, **self.options)["ids"])


@pytest.fixture
def find(request):
    """Sees a finding and no other. The test fails unless it has seen all that it plants."""
    planted, seen = ids_of(request.function), set()

    def look(host, *wrapper, id=min(planted), **options):
        options.setdefault("user", "root")
        report = examine(host, *wrapper, **options)
        assert set(report["ids"]) == {id}, report["findings"]
        finding = Finding(report["findings"][0])
        finding.host, finding.options, finding.report = host, options, report
        subprocess.check_call(["sh", "-nc", finding["cure"]])
        seen.add(id)
        return finding

    yield look
    assert seen == planted


def hide(cleanup, *programs):
    """Makes programs of this machine's look as if they were not installed."""
    for directory in "/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/usr/sbin":
        for path in filter(None, (shutil.which(name, path=directory) for name in programs)):
            subprocess.check_call(["mount", "--bind", "/dev/null", path])
            cleanup.callback(subprocess.check_call, ["umount", path])


@pytest.fixture(autouse=True)
def cleanup(request):
    """A test starts with no engine and none of the files that doctor looks for, and leaves none."""

    def remove_files():
        for path in SPECS, SYSTEM.parent, PRIVATE.parent, NOMAD_D, *LEFT_BY_TESTS:
            shutil.rmtree(path, ignore_errors=True)

    with ExitStack() as stack:
        remove_files()
        stack.callback(remove_files)
        hide(stack, "dockerd", "nomad", "slurmd", "nvidia-ctk")
        if not request.node.get_closest_marker("engines"):
            hide(stack, "podman")
        yield stack


@pytest.fixture
def bare(make_host):
    return make_host("two-m60", daemon=False)


@pytest.fixture
def usual(bare):
    """Its clients use the usual sockets."""
    del bare.env["GPUWARD_SOCKET"]
    return bare


def test_every_finding_has_a_test_and_a_row_in_the_manual():
    tests = [test for name, test in globals().items() if name.startswith("test_")]
    planting = [test for test in tests if "find" in inspect.signature(test).parameters]
    assert {id for test in planting for id in ids_of(test)} == IDS and len(IDS) > 40
    rows = re.findall(r"^\| `([a-z-]+)` \| (.*?) \|", (SOURCE / "docs/doctor.md").read_text(), re.M)
    listed = {(id, word) for id, cell in rows for word in cell.split(" or ")}
    assert {row for row in listed if row[1] in ("error", "warning", "note")} == AILMENTS


# A healthy host, and the report


@pytest.mark.parametrize("daemon", [True, False])
@pytest.mark.parametrize("user", ["root", "alice"])
def test_a_healthy_host_has_no_findings(make_host, daemon, user):
    devices = nvidia(0), nvidia(1, parts=slices(1, 2)), amd(2), intel(3)
    report = examine(make_host(host_of(*devices), daemon=daemon), user=user, groups=[44, 105])
    assert report["findings"] == []
    assert report["checks"]["driver"]["summary"].startswith("5 of 5 GPUs in service")
    unchecked = {name for name, state in states(report).items() if state != "ok"}
    assert unchecked == (set() if daemon or user == "root" else {"cgroups"})
    assert not {"toolkit", "podman", "docker", "nomad", "slurm"} & set(report["checks"])


@pytest.mark.parametrize("user", ["root", "alice"])
def test_it_changes_nothing_and_starts_no_daemon(usual, user):
    def files():
        places = usual.root, "/run/gpuward", "/var/lib", "/home", "/etc/gpuward", PRIVATE.parent
        paths = [path for place in map(Path, places) for path in (place, *place.rglob("*"))]
        return {path for path in paths if path.exists() and path.name != "nvml.log"}

    usual.env["GPUWARD_SOCKET"] = ""
    (usual.root / "dev/nvidia1").unlink()
    before = files()
    report = examine(usual, user=user, groups=[44, 105])
    assert report["findings"] == [] and files() == before
    assert "made when they are needed" in report["checks"]["nodes"]["summary"]
    assert "none runs" in report["checks"]["daemon"]["summary"]


def test_a_user_who_may_not_open_the_cards_guesses_nothing(make_host):
    host = make_host(host_of(nvidia(0, parts=slices(1)), *cards(2)[1:]), daemon=False)
    host.set_policy("gpu-labels: [{label: big, gpu-patterns: memory > 1G}]")
    for node in host.root.glob("dev/nvidia[01]"):
        node.chmod(0o600)
    report = examine(host, user="alice", groups=[44, 105])
    assert set(report["ids"]) == {"node-closed"}
    assert states(report)["nvml"] == states(report)["compute-mode"] == "unchecked"
    assert "which GPUs the labels match" in report["checks"]["policy"]["unchecked"][0]

    host.start_daemon()
    report = examine(host, user="alice")
    assert report["findings"] == []
    assert states(report)["nvml"] == states(report)["compute-mode"] == "ok"


def test_what_the_policy_keeps_from_a_user_is_called_unchecked(host):
    host.set_policy("tenants: []")
    Path(host.env["GPUWARD_POLICY"]).chmod(0o600)
    report = examine(host, user="alice")
    assert report["findings"] == []
    assert states(report)["driver"] == states(report)["policy"] == "unchecked"
    last = host.gpuward("doctor").stdout.splitlines()[-1]
    assert last == "Nothing is wrong with what could be checked."


def test_the_daemon_of_another_host_is_not_asked(usual):
    assert states(examine(usual))["daemon"] == "unchecked"


def test_the_report_fits_a_terminal_and_its_cures_can_be_pasted(eight):
    for index in range(8):
        eight.gpuward("drain", "--reason", "new fans " * 12, str(index), user="root")
    screen = on_terminal(eight, "doctor", NO_COLOR="1")
    assert max(map(len, screen.splitlines())) <= 80
    assert "note: gpu-drained (GPU 0, 1, 2, 3, 4, 5, 6, 7)\n" in screen
    run_cure(eight, screen.partition("Cure:")[2].partition("\n\n")[0], user="root")
    assert eight.gpuward("doctor").stdout.endswith("\n\nNothing is wrong.\n")


def test_text_from_the_host_stays_text(bare):
    path = bare.scratch / "a\"b\\c} '$(touch owned)' `touch owned`;.yaml"
    path.write_text(LABELS)
    path.chmod(0o666)
    bare.env["GPUWARD_POLICY"] = str(path)
    bare.start_daemon()
    bare.gpuward("drain", "--reason", "=\033]0;owned\a \u202e", "0", user="root")
    shown = bare.gpuward("doctor", status=1).stdout
    assert r"=\x1b]0;owned\x07 \u202e" in shown and shown.isascii() and "\033" not in shown
    assert bare.gpuward("doctor", "--json", status=1).stdout.isascii()
    run_cure(bare, shown.rpartition("Cure:")[2], user="root")
    assert path.stat().st_mode & 0o777 == 0o664 and not (bare.scratch / "owned").exists()


@pytest.mark.slow
@plants("driver-silent", "daemon-silent", "check-unfinished")
def test_nothing_that_hangs_hangs_it(make_host, find):
    """The three wait side by side."""
    sick, stopped = make_host(two_m60({"nvml": "hangs"})), make_host("two-m60")
    stuck = make_host("two-m60", daemon=False)
    add_program(stuck, "slurmd")
    stuck.env["SLURM_CONF"] = str(stuck.scratch / "slurm.conf")
    os.mkfifo(stuck.env["SLURM_CONF"])
    stopped.daemon.send_signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor() as pool:
            hosts = {"driver-silent": sick, "daemon-silent": stopped, "check-unfinished": stuck}
            driver, daemon, check = pool.map(lambda id: find(hosts[id], id=id), hosts)
        daemon.cure()
    finally:
        stopped.daemon.send_signal(signal.SIGCONT)
    assert driver["gpus"] == [0] and states(driver.report)["nodes"] == "unchecked"
    assert check["check"] == "slurm" and states(check.report)["driver"] == "ok"


# Drivers and NVML


def test_gpu_none(make_host, find):
    find(make_host(host_of(built_in("two-m60")["devices"][0]), daemon=False))


@pytest.mark.parametrize("gpu, module", [(nvidia, "nvidia"), (amd, "amdgpu")])
def test_driver_missing(make_host, find, gpu, module):
    finding = find(make_host(host_of(gpu(0, driver=""), intel(1))))
    assert (finding["gpus"], finding["cure"]) == ([0], f"sudo modprobe {module}")


def test_driver_wrong(make_host, find):
    assert "blacklist nouveau " in find(make_host(two_m60({"driver": "nouveau"})))["cure"]


def test_gpu_passed_through(make_host, find):
    assert find(make_host(two_m60({"driver": "vfio-pci"})))["cure"].endswith(" 0000:00:1d.0")


def test_gpu_excluded(bare, find):
    file = bare.root / "proc/driver/nvidia/gpus/0000:00:1e.0/information"
    file.write_text(file.read_text().replace("Excluded:\t No", "Excluded:\t Yes"))
    assert find(bare)["gpus"] == [1]


@pytest.mark.parametrize("daemon", [True, False])
def test_driver_mismatch(make_host, find, daemon):
    host = make_host("two-m60", daemon=daemon)
    host.gpus()
    host.change(two_m60(**{"library-version": "535.54.03"}))
    finding = find(host)
    assert finding["gpus"] == [0, 1] and finding["cure"] == "sudo reboot"
    assert "525.60.13" in finding["message"] and "535.54.03" in finding["message"]


def test_gpu_lost(make_host, find):
    assert find(make_host(two_m60({"nvml": "lost"}), daemon=False))["gpus"] == [0]


def test_gpu_faulted(make_host, find):
    host = make_host(two_m60({"nvml": "lost"}))
    host.gpus()
    finding = find(host)
    host.change(two_m60())
    add_program(host, "nvidia-smi", '[ "$*" = "--gpu-reset -i 0000:00:1d.0" ]')
    finding.cure()


def test_gpu_unusable(make_host, find):
    assert "NVML does not know it" in find(make_host(two_m60({"nvml": "unknown"})))["message"]


def test_mig_empty(make_host, find):
    find(make_host(host_of(nvidia(0, parts=[]))))


def test_gpu_drained(host, find):
    host.gpuward("drain", "1", user="root")
    find(host).cure()


def test_nvml_missing(bare, find):
    (bare.scratch / "libnvidia-ml.so.1").touch()
    find(bare, env={"LD_LIBRARY_PATH": str(bare.scratch)})


@pytest.mark.parametrize("how", ["fails", "crashes"])
def test_nvml_failing(make_host, find, how):
    find(make_host(two_m60(nvml=how)))


# Nodes


def test_node_missing(make_host, find):
    host = make_host(host_of(amd(0)))
    (host.root / "dev/kfd").unlink()
    find(host).cure()


def test_node_missing_that_nothing_may_make(bare, find):
    (bare.root / "proc/driver/nvidia/params").write_text("ModifyDeviceFiles: 0\n")
    (bare.root / "dev/nvidia1").unlink()
    find(bare).cure()


@pytest.mark.parametrize("make", ["mknod -m 666 $0 c 125 0", "mkdir $0"])
def test_node_wrong(bare, find, make):
    subprocess.check_call(["sh", "-c", f"rm $0; {make}", bare.root / "dev/nvidia-uvm"])
    find(bare).cure()


def test_node_closed(bare, find):
    assert find(bare, user="alice")["cure"] == "sudo usermod -aG render alice"
    assert examine(bare, user="alice", groups=[105])["findings"] == []


# Cgroups and the daemon


@pytest.mark.parametrize(
    "plant", ["mount -o remount,bind,ro", "mount -t tmpfs tmpfs", "umount -R /sys/fs/cgroup #"]
)
def test_cgroup_unusable(bare, find, plant):
    wrapper = ["unshare", "--mount", "sh", "-ec", f'{plant} {CGROUPS}\nexec "$@"', "sh"]
    cure = find(bare, *wrapper)["cure"].replace("sudo ", "")
    if "tmpfs" not in plant:
        assert examine(bare, *wrapper, "sh", "-c", f'{cure} && exec "$@"', "sh")["ids"] == []


def test_cgroup_unusable_in_another_namespace(bare, find):
    wrapper = "unshare", "--mount", "--cgroup"
    cure = find(bare, *wrapper)["cure"].replace("sudo ", "")
    assert examine(bare, *wrapper, "sh", "-c", f'{cure} && exec "$@"', "sh")["ids"] == []


def test_device_filter_refused(bare, find):
    find(bare, "setpriv", "--bounding-set=-all")


def test_daemon_unconfining(bare, find):
    bare.start_daemon("unshare", "--cgroup")
    finding = find(bare)
    assert "another cgroup namespace" in finding["message"]
    finding.cure(lambda: until(lambda: listener_of(bare.socket) not in (None, bare.daemon.pid)))


def test_daemon_unprivileged(usual, find):
    job = usual.job(groups=[105])
    find(usual, user="alice", groups=[105], env={"GPUWARD_SOCKET": str(PRIVATE)})
    finish(job)


def test_daemon_displaced(usual, find):
    job, other = usual.job(groups=[105]), usual.job(user="root")
    assert str(PRIVATE) in find(usual, user="alice", env={"GPUWARD_SOCKET": str(SYSTEM)})["cure"]
    finish(job)
    finish(other)


def test_daemon_down(host, find):
    host.status()
    host.kill_daemon()
    find(host).cure()


def test_daemon_down_that_was_started_on_demand(bare, find):
    job = bare.job(user="root")
    os.kill(listener_of(bare.socket), signal.SIGKILL)
    until(lambda: not listener_of(bare.socket))
    find(bare).cure()
    finish(job)


def test_daemon_down_under_systemd(usual, find):
    Path("/run/systemd/system").mkdir(parents=True)
    Path("/run/systemd/system/gpuward.service").touch()
    finding = find(usual, env={"GPUWARD_SOCKET": str(SYSTEM)})
    assert finding["cure"] == "sudo systemctl start gpuward"


def test_daemon_silent_to_one_at_their_limit_is_not_to_be_killed(make_host, find):
    host = make_host("two-m60", daemon=False)
    host.start_daemon("prlimit", "--nofile=96")
    host.acquire("-n", "2")
    waiters = [host.waiter() for _ in range(96 // 8)]
    assert find(host, user="alice")["cure"] == "gpuward status"
    assert "reached the limit" in host.gpuward("status", status=1).stderr
    waiters[0].kill()
    until(lambda: not examine(host, user="alice")["findings"])


def test_daemon_unreachable(host, find):
    Path(host.socket).chmod(0o600)
    run_cure(host, find(host, user="alice")["cure"], user="root")
    assert examine(host, user="alice")["findings"] == []


def test_daemon_foreign(usual, find):
    job = usual.job()
    assert "user 2001's" in find(usual, env={"GPUWARD_SOCKET": str(PRIVATE)})["message"]
    finish(job)


# The policy


def write_policy(host, text, mended=LABELS):
    host.status()  # a daemon listens before it has read its policy
    Path(host.env["GPUWARD_POLICY"]).write_text(text)
    mend(host.env["GPUWARD_POLICY"], mended)


def test_policy_invalid(host, find):
    write_policy(host, "gpu-lables: []")
    finding = find(host)
    assert "policy.yaml:1:1: " in finding["message"] and "its old policy" in finding["message"]
    finding.cure()


def test_policy_doubtful(host, find):
    write_policy(host, "tenants: [{name: t, users: [a*]}]")
    find(host).cure()


def test_policy_label_unused(host, find):
    write_policy(host, "gpu-labels: [{label: big, gpu-patterns: memory > 80G}]")
    find(host).cure()


def test_policy_writable(host, find):
    host.set_policy(LABELS)
    Path(host.env["GPUWARD_POLICY"]).chmod(0o666)
    find(host).cure()


@pytest.mark.parametrize("text", [LABELS, FENCED, "ignored-gpus: [index == 0]"])
def test_policy_not_applied(host, find, text):
    write_policy(host, text)
    find(host).cure()


# The fence


@pytest.mark.parametrize("user", ["root", "alice"])
def test_behind_the_fence_a_healthy_host_has_no_findings(make_host, user):
    host = make_host(host_of(nvidia(0, parts=slices(1)), *cards(2)[1:], amd(2)))
    host.set_policy(FENCED + "gpu-labels: [{label: big, gpu-patterns: memory > 1G}]")
    assert host.probe()["nodes"]["/dev/nvidia1"] == "EPERM"
    report = examine(host, user=user)
    assert report["findings"] == [] and set(states(report).values()) == {"ok"}
    assert report["checks"]["fence"]["summary"] == "it is up"
    assert report["checks"]["driver"]["summary"].startswith("3 of 3 GPUs")

    host.kill_daemon()
    report = examine(host, user=user, groups=[105])
    assert report["ids"] == ["daemon-down"]
    assert states(report)["fence"] == ("ok" if user == "root" else "unchecked")


def test_fence_failing(host, find):
    host.set_policy(FENCED)
    host.gpuward("fence", "down", user="root")
    assert "taken down by hand" in find(host, user="alice")["message"]
    find(host).cure()


def test_fence_failing_before_any_daemon(bare, find):
    bare.set_policy(FENCED)
    find(bare).cure()


def test_fence_left_up(host, find):
    host.set_policy(FENCED)
    host.kill_daemon()
    for path in host.socket, f"{host.socket}.managed", host.env["GPUWARD_POLICY"]:
        os.unlink(path)
    find(host).cure()


def test_fence_user_unknown(host, find):
    host.set_policy("fence: {enabled: true, exempt-users: [bob, 4711, bbo]}")
    mend(host.env["GPUWARD_POLICY"], FENCED)
    finding = find(host)
    assert len(finding.report["findings"]) == 1 and "bbo" in finding["message"]
    finding.cure()


# Sharing and the compute mode

EXCLUSIVE = policy(set_compute_mode=True)


def test_a_host_that_shares_has_no_findings(make_host):
    host = sharing_host(make_host, EXCLUSIVE)
    job = host.job("--shared")
    report = examine(host)
    assert report["findings"] == [] and states(report)["sharing"] == "ok"
    finish(job)


@pytest.mark.parametrize("daemon", [True, False])
def test_mps_missing(bare, find, daemon):
    bare.set_policy(EXCLUSIVE)
    path, bare.env["PATH"] = bare.env["PATH"], os.environ["PATH"]
    if daemon:
        bare.start_daemon()
        bare.env["PATH"] = path  # it is the daemon's that counts
    assert find(bare)["gpus"] == [0, 1]


def with_own_mps(make_host, daemon=True, **keys):
    host = make_host(host_of(*cards(compute_mode="Exclusive_Process")), daemon=False)
    host.set_policy(policy(daemons=[{"pipe-directory": str(host.scratch / "pipes"), **keys}]))
    if daemon:
        host.start_daemon()
    return host


def start_mps(host, directory):
    run_cure(host, f"CUDA_MPS_PIPE_DIRECTORY={directory} nvidia-cuda-mps-control -d", user="root")


@pytest.mark.parametrize("daemon", [True, False])
def test_mps_daemon_down(make_host, find, daemon):
    find(with_own_mps(make_host, daemon)).cure()


def test_mps_failing(make_host, find):
    host = with_own_mps(make_host, user="bob")
    start_mps(host, host.scratch / "pipes")
    mend(host.env["GPUWARD_POLICY"], policy())
    finding = find(host)
    assert "is not run by bob" in finding["message"]
    finding.cure()


def test_mps_too_old(make_host, find):
    host = sharing_host(make_host, policy(set_compute_mode=True, namespaces=True))
    mend(host.env["GPUWARD_POLICY"], EXCLUSIVE)
    find(host).cure()


def test_mps_unlisted(host, find):
    start_mps(host, "/tmp/nvidia-mps")
    find(host).cure()


def test_sharing_ineligible(make_host, find):
    host = sharing_host(make_host, devices=[amd(0)])
    mend(host.env["GPUWARD_POLICY"], policy("time-slice"))
    find(host).cure()


def test_compute_mode_prohibited(make_host, find):
    finding = find(make_host(two_m60(second={"compute-mode": "Prohibited"})))
    assert finding["cure"] == "sudo nvidia-smi -i 0000:00:1e.0 -c DEFAULT"


def test_compute_mode_exclusive(make_host, find):
    find(sharing_host(make_host, policy("time-slice"), cards(compute_mode="Exclusive_Process")))


def test_compute_mode_open(make_host, find):
    host = sharing_host(make_host)
    mend(host.env["GPUWARD_POLICY"], EXCLUSIVE)
    find(host).cure()


# The toolkit, Podman and Docker


@pytest.fixture
def boxed(host):
    """It has Podman, which is never run, and a toolkit that writes a right spec."""
    host.gpus()  # the daemon has made its nodes
    add_program(host, "podman", "touch /tmp/podman-has-run")
    add_program(host, "runc")
    spec = TOOLKIT_SPEC.format(library=install_toolkit(host))
    add_program(host, "nvidia-ctk", f"cat >\"${{3#--output=}}\" <<'END'{spec}END")
    yield host
    assert not Path("/tmp/podman-has-run").exists()


def test_toolkit_missing(boxed, find):
    (SPECS / "nvidia.yaml").unlink()
    (boxed.root / "bin/nvidia-ctk").unlink()
    find(boxed)


def test_cdi_spec_missing(boxed, find):
    (SPECS / "nvidia.yaml").unlink()
    find(boxed).cure()


def test_cdi_spec_broken(boxed, find):
    (SPECS / "nvidia.yaml").unlink()
    (SPECS / "it's; here.yaml").write_text("kind: nvidia.com/gpu\ndevices: [")
    find(boxed).cure()
    assert os.listdir(SPECS) == ["it's; here.yaml"]


def test_cdi_spec_stale(boxed, find):
    install_toolkit(boxed, "520.61.05")
    finding = find(boxed)
    assert "for driver 520.61.05, and this is 525.60.13" in finding["message"]
    finding.cure()


def test_a_spec_that_only_root_may_read_is_not_called_missing(boxed):
    (SPECS / "nvidia.yaml").chmod(0o600)
    report = examine(boxed, user="alice")
    assert report["findings"] == [] and states(report)["toolkit"] == "unchecked"


def test_other_vendors_need_no_toolkit(make_host):
    host = make_host(host_of(amd(0)))
    add_program(host, "podman")
    add_program(host, "runc")
    assert examine(host)["findings"] == []


def test_cdi_export_stale(host, find):
    host.gpuward("export", "cdi", "--output", SPECS / "gpuward.json", user="root")
    assert states(examine(host))["static-cdi"] == "ok"
    host.replug(two_m60({"render": 129}, {"render": 128}))
    host.gpuward("reload", user="root")
    find(host).cure()


def test_uvm_missing(boxed, find):
    devices = boxed.root / "proc/devices"
    devices.write_text(devices.read_text().replace("nvidia-uvm", "other"))
    (boxed.root / "dev/nvidia-uvm").unlink()
    find(boxed)


def test_runc_missing(boxed, find, cleanup):
    (boxed.root / "bin/runc").unlink()
    hide(cleanup, "runc", "crun")
    find(boxed)


def test_runtime_missing(boxed, find):
    shutil.copy(shutil.which("gpuward"), boxed.root / "bin")
    find(boxed)


def test_docker_config_invalid(boxed, find):
    add_program(boxed, "dockerd")
    config = Path("/etc/docker/daemon.json")
    config.parent.mkdir(exist_ok=True)
    config.write_text('{"runtimes": {},}')
    mend(config, "{}")
    try:
        find(boxed).cure()
        assert states(examine(boxed))["docker"] == "unchecked"
    finally:
        config.unlink()
        Path(f"{config}.mended").unlink()


def of(engine):
    return {"env": engine.options["env"]}


@pytest.mark.engines
@on("podman4", "rootless5", "docker20", "docker26")
def test_real_engines_that_are_set_up_have_no_findings(engine):
    install_toolkit(engine.host)
    for user in "root", "alice", "bob":
        report = examine(engine.host, user=user, **of(engine))
        assert report["findings"] == []
        assert states(report)["toolkit"] == states(report)[engine.program[0]] == "ok"


@pytest.fixture
def docker(make_engine, host):
    def make(version=20, **keys):
        engine = make_engine(lambda host: Docker(host, version, **keys), host)
        install_toolkit(host)
        host.env["PATH"] = engine.options["env"]["PATH"]
        engine.file = engine.home / "daemon.json"
        runtimes = {"gpuward": {"path": shutil.which("gpuward-runtime")}}
        mend(engine.file, json.dumps({**engine.config, "runtimes": runtimes}))
        return engine

    return make


@pytest.mark.engines
def test_docker_runtime_missing(host, docker, find):
    engine = docker(runtime=False)
    assert find(host, user="bob")["severity"] == "warning"  # he cannot ask it about CDI
    finding = find(host)
    assert finding["severity"] == "error"
    finding.cure(lambda: until(lambda: examine(host)["healthy"]))
    engine.run("true")


@pytest.mark.engines
def test_docker_cdi_only(host, docker, find):
    docker(26, cdi=True, runtime=False)
    find(host).cure()


@pytest.mark.engines
def test_docker_not_reloaded(host, docker, find):
    engine = docker(runtime=False)
    shutil.copy(f"{engine.file}.mended", engine.file)
    find(host).cure()


@pytest.mark.engines
def test_docker_runtime_wrong(host, docker, find):
    engine = docker()
    engine.config["runtimes"]["gpuward"]["path"] = "/opt/gone/gpuward-runtime"
    engine.add_nvidia_runtime()
    find(host).cure()


@pytest.mark.engines
def test_docker_default_nvidia(host, docker, find):
    docker().add_nvidia_runtime(**{"default-runtime": "nvidia"})
    find(host)


@pytest.mark.engines
def test_docker_silent(host, docker, find):
    engine = docker()
    engine.daemon.send_signal(signal.SIGSTOP)
    try:
        find(host)
    finally:
        engine.daemon.send_signal(signal.SIGCONT)


# Nomad

CLIENT = """
/* plugin "nomad-device-gpuward" {} */
# plugin_dir = "/wrong"
data_dir = "DATA"
client {
  servers = ["a:4647", "b:4647"]
  meta { enabled = false, url = "http://a/{" }
  enabled = true
}
"""
BLOCK = '{"plugin": [{"docker": {}}, {"nomad-device-gpuward": {"config": {}}}]}'


@pytest.fixture
def client(host):
    """A Nomad client that is set up, and does not run."""
    add_program(host, "nomad")
    install_toolkit(host)
    NOMAD_D.mkdir()
    (NOMAD_D / "nomad.hcl").write_text(CLIENT.replace("DATA", str(host.scratch)))
    (NOMAD_D / "plugins.json").write_text(BLOCK)
    host.plugins = host.scratch / "plugins"
    host.plugins.mkdir()
    (host.plugins / "nomad-device-gpuward").symlink_to(shutil.which("nomad-device-gpuward"))
    report = examine(host)
    assert report["findings"] == [] and "our plugin" in report["checks"]["nomad"]["summary"]
    return host


def test_nomad_missing(host, find):
    host.set_policy(DELEGATED.replace("slurm", "nomad"))
    mend(host.env["GPUWARD_POLICY"], LABELS)
    find(host).cure()


def test_nomad_plugin_missing(client, find):
    shutil.rmtree(client.plugins)
    find(client).cure()


def test_nomad_plugin_unnamed(client, find):
    (NOMAD_D / "plugins.json").unlink()
    find(client).cure()


def test_nomad_plugin_rival(client, find):
    (NOMAD_D / "plugins.json").write_text(BLOCK.replace("gpuward", "nvidia"))
    (client.plugins / "nomad-device-gpuward").unlink()
    shutil.copy("/bin/true", client.plugins / "nomad-device-nvidia")
    find(client).cure()
    assert examine(client)["findings"] == []


def test_nomad_unprivileged(client, find):
    shutil.copy("/bin/sh", client.scratch / "nomad")
    (client.scratch / "agent").write_text("echo; read line || true")
    agent = client.popen("./nomad", "agent", "-config=/nowhere")
    agent.stdout.readline()
    assert f"process {agent.pid}," in find(client)["message"]
    finish(agent)


@pytest.mark.engines
def test_nomad_runtime_missing(client, docker, find):
    engine = docker()
    find(client)
    engine.add_nvidia_runtime()
    assert examine(client)["findings"] == []


def test_a_nomad_that_is_closed_to_a_user_or_no_client(client):
    client.plugins.chmod(0o700)
    assert states(examine(client, user="alice"))["nomad"] == "unchecked"
    shutil.rmtree(client.plugins)
    NOMAD_D.chmod(0o700)
    assert states(examine(client, user="alice"))["nomad"] == "unchecked"
    (NOMAD_D / "nomad.hcl").write_bytes(b'server { enabled = true }\n}} ]] "\xff {{ <<A\n')
    assert examine(client)["checks"]["nomad"]["summary"] == "it has no client here"


@pytest.mark.nomad
def test_a_real_nomad_that_is_set_up_has_no_findings(host, make_agent):
    make_agent(host, plugin="nomad-device-nvidia")
    report = examine(host)
    assert report["findings"] == []
    assert report["checks"]["nomad"]["summary"].endswith("as nomad-device-nvidia")


# Slurm

SLURM_CONF = """
GresTypes=gpu
TaskPlugin=task/affinity,task/cgroup
Include hooks.conf
"""
HOOKS = "Prolog={0}\nepilog = {0}  # Epilog=/bin/true\nTaskProlog={1}/task.*\n"


@pytest.fixture
def node(host):
    """A Slurm node that is set up, and does not run."""
    add_program(host, "slurmd", "echo slurm 24.11.5")
    host.set_policy(DELEGATED)
    host.etc = host.scratch
    host.env["SLURM_CONF"] = str(host.etc / "slurm.conf")
    (host.etc / "slurm.conf").write_text(SLURM_CONF)
    (host.etc / "hooks.conf").write_text(HOOKS.format(shutil.which("gpuward-slurm"), host.etc))
    (host.etc / "task.sh").write_text("#!/bin/sh\nexec gpuward-slurm\n")
    (host.etc / "cgroup.conf").write_text("ConstrainDevices=yes\n")
    host.gpuward("export", "gres", "--output", host.etc / "gres.conf", user="root")
    open_nodes(host)
    report = examine(host)
    assert report["findings"] == [] and states(report)["slurm"] == "ok"
    return host


def open_nodes(host):
    for path in host.root.glob("dev/dri/*[0-9]"):
        path.chmod(0o666)


def spoil(path, old, new=""):
    mend(path, path.read_text())
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_slurm_missing(host, find):
    host.set_policy(DELEGATED)
    mend(host.env["GPUWARD_POLICY"], LABELS)
    find(host).cure()


def test_slurm_not_delegated(node, find):
    node.set_policy(LABELS)
    mend(node.env["GPUWARD_POLICY"], DELEGATED)
    find(node).cure()


def test_a_slurm_that_has_no_gpus_needs_no_set_up(node):
    node.set_policy(LABELS)
    (node.etc / "slurm.conf").write_text("ClusterName=cpus\n")
    assert examine(node)["findings"] == []


def test_slurm_gres_missing(node, find):
    (node.etc / "gres.conf").write_text("AutoDetect=nvml\n")
    find(node).cure()


@pytest.mark.parametrize("old, new", [("renderD128", "renderD129"), ("Name=", "Name ")])
def test_slurm_gres_wrong(node, find, old, new):
    spoil(node.etc / "gres.conf", old, new)
    finding = find(node)
    assert re.search(r"gres.conf:\d+: ", finding["message"])
    finding.cure()


def test_slurm_gres_incomplete(node, find):
    (node.etc / "gres.conf").write_text("Name=gpu File=/dev/nvidia0\n")
    finding = find(node)
    assert finding["gpus"] == [1]
    finding.cure()


def test_slurm_gres_not_renewed(node, find):
    Path("/run/systemd/system").mkdir(parents=True)
    REQUIRED_BY_SLURMD.mkdir(parents=True)
    unit = REQUIRED_BY_SLURMD.parent / "gpuward-gres.service"
    find(node).cure(lambda: unit.rename(REQUIRED_BY_SLURMD / unit.name))  # as systemctl would


def test_slurm_hook_missing(node, find):
    spoil(node.etc / "slurm.conf", "Include hooks.conf", f"TaskProlog={node.etc}/task.sh")
    finding = find(node)
    assert finding["message"].endswith("its Prolog, Epilog")
    finding.cure()


@pytest.mark.parametrize("file, old", [("cgroup.conf", "yes"), ("slurm.conf", ",task/cgroup")])
def test_slurm_unconfined(node, find, file, old):
    spoil(node.etc / file, old)
    find(node).cure()


def test_slurm_nodes_closed(node, find):
    (node.root / "dev/dri/renderD129").chmod(0o660)
    finding = find(node)
    assert finding["gpus"] == [1] and Path(finding["cure"].split()[2]).exists()


@pytest.mark.slurm
def test_a_real_slurm_that_is_set_up_has_no_findings(host):
    host.set_policy(DELEGATED)
    open_nodes(host)
    install_toolkit(host)  # Slurm's programs bring this machine's Podman back into view
    with installed(24):
        cluster = Cluster(host)
        try:
            cluster.start()
            report = examine(host)
        finally:
            cluster.close()
    assert report["findings"] == [] and states(report)["slurm"] == "ok"
