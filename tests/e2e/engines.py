"""Real Podman and Docker on a simulated host, with an image that needs no registry."""

import json
import os
import pwd
import shutil
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from harness import CGROUPS, SHARED_NODES, kill_all_below, until

ENGINES = Path("/opt/gpuward-engines")
SPECS = Path("/var/run/cdi")
IMAGE = "localhost/box"
FOREVER = "trap 'exit 0' TERM; sleep 1000 & wait"

# Prints the nodes that it can open. With no driver behind them, that ends in ENXIO.
NODES = """for n in /dev/nvidia* /dev/dri/* /dev/kfd /host/dev/nvidia* /host/dev/dri/*; do
    cat $n 2>&1 | grep -q 'No such device or address' && echo ${n#/host}
done; true"""

TOOLKIT_SPEC = """
cdiVersion: 0.7.0
kind: nvidia.com/gpu
devices:
  - name: all
    containerEdits:
      deviceNodes: [{{path: /dev/nvidia0}}, {{path: /dev/nvidia1}}]
containerEdits:
  additionalGids: [44]
  env: [NVIDIA_CTK_LIBCUDA_DIR=/lib, NVIDIA_VISIBLE_DEVICES=void]
  deviceNodes: [{{path: /dev/nvidia1}}]
  mounts:
    - hostPath: {library}
      containerPath: /driver/libcuda.so.1
      options: [ro, nosuid, nodev, bind]
  hooks:
    - hookName: createRuntime
      path: /usr/bin/touch
      args: [touch, {library}.hooked]
      timeout: 30
"""

# Brings a library, and tells the container which GPUs it was asked for.
NVIDIA_RUNTIME = """#!/usr/bin/python3
import json, os, sys
if "create" in sys.argv:
    path = sys.argv[sys.argv.index("--bundle") + 1] + "/config.json"
    config = json.load(open(path))
    env = config["process"]["env"]
    env += ["INJECTED=" + e.split("=")[1] for e in env if e.startswith("NVIDIA_VISIBLE_DEVICES=")]
    library = {"source": sys.argv[0] + ".so", "destination": "/nvidia/libcuda.so.1"}
    config["mounts"].append({**library, "options": ["bind"]})
    json.dump(config, open(path, "w"))
os.execv("/usr/sbin/runc", ["runc", *sys.argv[1:]])
"""

PODMAN_CONF = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
pids_limit = 0
netns = "none"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "runc"
lock_type = "file"
tmp_dir = "{home}/tmp"
"""


def install_toolkit(host, version="525.60.13"):
    library = host.scratch / f"libcuda.so.{version}"
    library.write_text("the driver's library\n")
    SPECS.mkdir(exist_ok=True)
    (SPECS / "nvidia.yaml").write_text(TOOLKIT_SPEC.format(library=library))
    return library


def own_nodes(text):
    return set(text.split()) - SHARED_NODES


def assert_all_is_over(host):
    host.assert_nothing_is_left()
    until(lambda: host.json("ticket", "--list") and not host.query("SELECT * FROM tickets"))
    assert list(SPECS.glob("gpuward*")) == []


def pack_image():
    path = Path("/run/box.tar")
    if not path.exists():
        root = Path("/run/box")
        (root / "bin").mkdir(parents=True)
        shutil.copy("/usr/bin/busybox", root / "bin")
        for applet in "sh cat env find grep id ls sleep touch true".split():
            (root / "bin" / applet).symlink_to("busybox")
        (root / "etc").mkdir()
        (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\njovyan:x:1000:1000::/:/bin/sh\n")
        subprocess.check_call(["tar", "-cf", path, "-C", root, "."])
    return path


class Engine:
    """`program` is its command, and `user` who runs that."""

    def __init__(self, host, program, user):
        self.host, self.program, self.user = host, program, user
        self.home = host.root.parent / f"{program[0]}-{user}"
        self.home.mkdir()
        shutil.chown(self.home, user)
        self.options = {"user": user, "env": {}}
        self.cleanup = ExitStack()
        self.refused = 125 if program[0] == "podman" else 1

    def __call__(self, *arguments, **options):
        return self.execute(*self.program, *arguments, **options).stdout.strip()

    def execute(self, *command, env=None, **options):
        env = {**self.options["env"], **(env or {})}
        return self.host.execute(*command, **{**self.options, "env": env, **options})

    def gpuward(self, *arguments, **options):
        return self.execute("gpuward", *arguments, **options)

    def add_image(self, name=IMAGE, *changes):
        """Like NVIDIA's, it asks their runtime for every GPU."""
        changes = ["ENV PATH=/bin", "ENV NVIDIA_VISIBLE_DEVICES=all", *changes]
        self("import", *(f"--change={change}" for change in changes), pack_image(), name)

    def leased(self, request, options, script, image=IMAGE, **keys):
        run = [*self.program, "run", "--network=none", *options, image, "sh", "-c", script]
        return self.gpuward("container", *request, "--", *run, **keys)

    def run(self, script, *options, request=(), **keys):
        return self.leased(request, ["--rm", *options], script, **keys)

    def start(self, *options, request=(), script=FOREVER, **keys):
        return self.leased(request, ["-d", *options], script, **keys).stdout.strip()

    def unleased(self, script, *options, image=IMAGE, **keys):
        run = ["run", "--rm", "--network=none", *options, image, "sh", "-c", script]
        return self.execute(*self.program, *run, **keys)

    def inside(self, container, script, *options):
        return self("exec", *options, container, "sh", "-c", script)

    def state(self, container):
        return json.loads(self("container", "inspect", container))[0]["State"]

    def lease_of(self, container):
        return next((x for x in self.host.leases() if x["container"] == container), None)

    def nodes_of(self, lease):
        ids = [gpu["id"] for gpu in lease["gpus"]]
        return {node for gpu in self.host.gpus() if gpu["id"] in ids for node in gpu["nodes"]}

    def close(self):
        with self.cleanup:
            for container in self("ps", "-aq").split():
                with suppress(AssertionError):
                    self("rm", "-f", *(["-t0"] if self.program[0] == "podman" else []), container)
        for name in "docker", "libpod_parent":
            if (CGROUPS / name).exists():
                until(lambda: kill_all_below(CGROUPS / name))
        for mount in reversed(Path("/proc/mounts").read_text().splitlines()):
            if mount.split()[1].startswith(str(self.home)):
                subprocess.check_call(["umount", "--lazy", mount.split()[1]])
        shutil.rmtree(SPECS, ignore_errors=True)

    def use_programs_of(self, name, *directories):
        assert (ENGINES / name / ".complete").exists(), "run scripts/fetch-engines"
        paths = [str(ENGINES / name / directory) for directory in directories]
        self.options["env"]["PATH"] = ":".join([*paths, self.host.env["PATH"]])


class Podman(Engine):
    def __init__(self, host, version=4, user="root", runtime=None):
        super().__init__(host, ["podman", *([f"--runtime={runtime}"] if runtime else [])], user)
        storage = f'[storage]\ndriver = "vfs"\ngraphroot = "{self.home}/graph"\n'
        (self.home / "storage.conf").write_text(f'{storage}runroot = "{self.home}/run"\n')
        (self.home / "containers.conf").write_text(PODMAN_CONF.format(home=self.home))
        self.options["env"] = {
            "CONTAINERS_CONF": str(self.home / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(self.home / "storage.conf"),
            **({} if user == "root" else {"XDG_RUNTIME_DIR": str(self.home)}),
        }
        if version == 5:
            self.use_programs_of("podman5", "bin")
        self.add_image()


class Docker(Engine):
    """Alice is in its group."""

    def __init__(self, host, version=20, cdi=False, runtime=True, cgroups="cgroupfs"):
        super().__init__(host, ["docker"], "alice")
        self.use_programs_of(f"docker{version}", "usr/bin", "usr/sbin")
        (self.home / "data").mkdir()
        (self.home / "link").symlink_to("data")  # dockerd resolves it
        self.config = {
            "data-root": str(self.home / "link"),
            "storage-driver": "vfs",
            "group": str(pwd.getpwnam("alice").pw_gid),
            "bridge": "none",
            "exec-opts": [f"native.cgroupdriver={cgroups}"],
            "runtimes": {"gpuward": {"path": "gpuward-runtime"}} if runtime else {},
            **dict.fromkeys(["iptables", "ip6tables", "ip-forward", "ip-masq"], False),
            **({"features": {"cdi": True}} if cdi else {}),
        }
        # It would raise the real host's limits.
        subprocess.check_call(["mount", "--bind", "-o", "ro", *["/proc/sys/kernel"] * 2])
        self.cleanup.callback(subprocess.check_call, ["umount", "--lazy", "/proc/sys/kernel"])
        self.cleanup.callback(self.stop_daemon)
        self.start_daemon()
        self.add_image()

    def start_daemon(self, wait=True):
        (self.home / "daemon.json").write_text(json.dumps(self.config))
        env = {**os.environ, **self.options["env"]}
        with (self.home / "dockerd.log").open("a") as log:
            command = ["dockerd", "--config-file", self.home / "daemon.json"]
            self.daemon = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        until(lambda: not wait or self.answers())

    def answers(self):
        assert self.daemon.poll() is None, (self.home / "dockerd.log").read_text()
        process = self.host.popen("docker", "version", **self.options)
        return process.communicate() and process.returncode == 0

    def stop_daemon(self):
        self.daemon.terminate()
        self.daemon.wait()

    def add_nvidia_runtime(self, **keys):
        """It reloads, as it does for NVIDIA's own installer."""
        program = self.home / "nvidia-container-runtime"
        program.write_text(NVIDIA_RUNTIME)
        program.chmod(0o755)
        Path(f"{program}.so").write_text("the driver's library\n")
        self.config["runtimes"]["nvidia"] = {"path": str(program)}
        (self.home / "daemon.json").write_text(json.dumps({**self.config, **keys}))
        self.daemon.send_signal(1)
        until(lambda: "nvidia" in json.loads(self("info", "--format={{json .Runtimes}}")))


def podman_through_cdi(host):
    """With a runtime of the user's own choosing, gpuward cannot bring its own."""
    other = host.root / "other-runc"
    shutil.copy("/usr/sbin/runc", other)
    return Podman(host, runtime=other)


KINDS = {
    "podman4": Podman,
    "podman5": lambda host: Podman(host, 5),
    "rootless4": lambda host: Podman(host, 4, "alice"),
    "rootless5": lambda host: Podman(host, 5, "alice"),
    "podman-cdi": podman_through_cdi,
    "docker20": Docker,
    "docker26": lambda host: Docker(host, 26),
    "docker-cdi": lambda host: Docker(host, 26, cdi=True, runtime=False),
}


def on(*kinds):
    return pytest.mark.parametrize("engine", kinds or KINDS, indirect=True)
