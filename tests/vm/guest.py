"""The guest as its administrator and its users see it."""

import json
import shlex

from machine import Machine, until

POLICY = "/etc/gpuward/policy.yaml"
DEB = "/root/gpuward.deb"
RENDER_NODES = [f"/dev/dri/renderD{number}" for number in (128, 129, 130)]
OPENABLE = "for n in /dev/dri/renderD*; do if (: <$n) 2>/dev/null; then echo $n; fi; done"
FENCE = {"enabled": True}
IMPORT_BOX = "podman import --quiet /srv/box.tar box"
RUN_BOX = "run --rm --network none box"

# Only the fence can keep alice from a node, and only a lease can let bob open one.
SET_UP = """
useradd --create-home --groups render,video alice
useradd --create-home bob
ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
for home in /home/*; do install -D /root/.ssh/id_ed25519.pub $home/.ssh/authorized_keys; done
echo "127.0.0.1 $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >/root/.ssh/known_hosts
mkdir -p /srv/box/bin
cp /bin/busybox /srv/box/bin
chroot /srv/box /bin/busybox --install -s /bin
tar -C /srv/box -cf /srv/box.tar .
"""


class Shell:
    """A user's shell that stays, fed through a pipe. `wrapper` is the command that starts it."""

    def __init__(self, guest, user, wrapper):
        self.guest = guest
        self.home = guest.run("d=$(mktemp -d); chmod 777 $d; mkfifo -m 666 $d/{in,out}; echo $d")
        line = shlex.quote(f"exec {wrapper} sh <>{self.home}/in")
        guest.start(f"ssh -o KexAlgorithms=curve25519-sha256 {user}@127.0.0.1 {line}"
                    f" >{self.home}/log 2>&1; echo ended 125 >{self.home}/out")
        self.pid, _, self.lease = self.run("echo $$ $GPUWARD_LEASE").partition(" ")

    def attempt(self, command):
        """Returns the command's status and outputs. It must leave neither open."""
        script = f"{{ {command}\n}} >{self.home}/said 2>&1 </dev/null; echo $? >{self.home}/out\n"
        relay = f"cd {self.home}; exec 3<>in; cat >&3; cat out said || cat log"
        answer = self.guest.run(relay, script.encode())
        status, _, output = answer.partition("\n")
        assert status.isdigit(), f"the shell has ended: {output}"
        return int(status), output

    def run(self, command):
        status, output = self.attempt(command)
        assert status == 0, f"{command}\n{output}"
        return output

    def openable(self, wrapper=""):
        """The render nodes that it can open anew."""
        return self.run(f"{wrapper} sh -c '{OPENABLE}'").split()

    def cgroup(self):
        return self.run("cat /proc/$$/cgroup").removeprefix("0::")


class Guest(Machine):
    def install(self):
        return self.run(f"apt-get install --yes --no-install-recommends {DEB}")

    def login(self, user, wrapper=""):
        """Through sshd, PAM and logind."""
        return Shell(self, user, wrapper)

    def job(self, user, request=""):
        return self.login(user, f"gpuward run --no-wait {request} --")

    def write_policy(self, **keys):
        """Keys are written with underscores."""
        keys = {"extra_drivers": ["virtio_gpu"], **keys}
        self.write(POLICY, json.dumps({key.replace("_", "-"): keys[key] for key in keys}))

    def set_policy(self, **keys):
        self.write_policy(**keys)
        self.run("systemctl reload gpuward")

    def status(self):
        return json.loads(self.run("gpuward status --json"))

    def leases(self):
        return {lease["id"]: lease for lease in self.status()["leases"]}

    def fence_is_up(self):
        return json.loads(self.run("gpuward fence --json || true"))["up"]

    def show(self, unit, name):
        return self.run(f"systemctl show --value --property {name} {unit}")

    def restart(self):
        self.run("systemctl reset-failed gpuward; systemctl restart gpuward")

    def journal(self):
        """What the daemon has logged in this test."""
        return self.run(f"journalctl -u gpuward -o cat --after-cursor '{self.cursor}'")

    def mark_journal(self):
        self.cursor = json.loads(self.run("journalctl --sync; journalctl -n 1 -o json"))["__CURSOR"]

    def await_line(self, *words):
        """Returns the first line of the journal that has them all."""
        def find():
            lines = self.journal().splitlines()
            return next((line for line in lines if all(word in line for word in words)), None)

        return until(find)

    def log_everyone_out(self):
        self.run("systemctl stop 'session-*.scope' 'user@*.service'")
