"""QEMU, and running commands in it through its guest agent."""

import base64
import itertools
import json
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

# Emulation on a busy host is slow. Only a failure waits this long.
PATIENCE = 300
BOOT_PATIENCE = 900


def until(condition, patience=PATIENCE):
    """Returns the condition's first true value. It asks ever less often, to spare the guest."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < patience, "it never happened"
        time.sleep(min(0.05 + waited / 4, 3))
    return value


@contextmanager
def emulated(image, directory):
    """Three GPUs and a plain display, no network, and a disk whose changes are thrown away."""
    kernel_line = "root=/dev/vda rw console=ttyS0 quiet systemd.default_timeout_start_sec=600"
    qemu = subprocess.Popen([
        "setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-accel", "tcg", "-M", "q35",
        "-m", "1024", "-nic", "none", "-vga", "none", "-display", "none", "-monitor", "none",
        "-kernel", image / "vmlinuz", "-initrd", image / "initrd.img", "-append", kernel_line,
        "-drive", f"file={image}/disk.img,format=raw,if=virtio,snapshot=on",
        *["-device", "virtio-gpu-pci"] * 3, "-device", "bochs-display",
        "-serial", f"file:{directory}/console",
        "-chardev", f"socket,id=agent,path={directory}/agent,server=on,wait=off",
        "-device", "virtio-serial",
        "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0",
    ], stdin=subprocess.DEVNULL)
    try:
        until(lambda: qemu.poll() is not None or (directory / "console").exists())
        assert qemu.poll() is None, "QEMU does not start"
        yield
    finally:
        qemu.kill()
        qemu.wait()


class Machine:
    """Commands are for bash, run by root in a system service."""

    def __init__(self, directory):
        self.console = directory / "console"
        self.channel = socket.socket(socket.AF_UNIX)
        until(lambda: self.channel.connect_ex(str(directory / "agent")) == 0)
        self.unread = b""
        self.numbers = itertools.count(1)
        self.await_boot()

    def ask(self, command, arguments, patience=PATIENCE):
        """An answer to an earlier question, which timed out, is passed over."""
        number = next(self.numbers)
        message = {"execute": command, "arguments": arguments, "id": number}
        self.channel.settimeout(patience)
        self.channel.sendall(json.dumps(message).encode() + b"\n")
        while True:
            while b"\n" not in self.unread:
                chunk = self.channel.recv(1 << 16)
                assert chunk, "QEMU has ended"
                self.unread += chunk
            line, _, self.unread = self.unread.partition(b"\n")
            answer = json.loads(line)
            if answer.get("id") == number:
                assert "return" in answer, answer
                return answer["return"]

    def start(self, command, given=b""):
        """Returns what `finish` takes."""
        return self.ask("guest-exec", {
            "path": "/bin/bash", "arg": ["-ec", f"exec 2>&1\n{command}"], "capture-output": True,
            "env": ["PATH=/usr/sbin:/usr/bin", "HOME=/root", "LANG=C.UTF-8"],
            "input-data": base64.b64encode(given or b"\n").decode(),
        })["pid"]

    def finish(self, pid):
        """Returns the command's status, and both its outputs."""
        def ended():
            state = self.ask("guest-exec-status", {"pid": pid})
            return state["exited"] and state

        state = until(ended)
        return state.get("exitcode", -1), base64.b64decode(state.get("out-data", "")).decode()

    def succeeds(self, command):
        return self.finish(self.start(command))[0] == 0

    def run(self, command, given=b""):
        status, output = self.finish(self.start(command, given))
        assert status == 0, f"{command}\n{output}"
        return output.strip()

    def write(self, path, content):
        given = content.encode() if isinstance(content, str) else content
        self.run(f"mkdir -p $(dirname {path}); cat >{path}", given)

    def answers(self):
        with suppress(socket.timeout):
            return self.ask("guest-ping", {}, patience=2) == {}
        return False

    def await_boot(self):
        until(self.answers, BOOT_PATIENCE)
        until(lambda: self.succeeds("systemctl is-active multi-user.target"), BOOT_PATIENCE)

    def reboot(self):
        def shutdowns():
            return self.console.read_bytes().count(b"reboot: Restarting system")

        before = shutdowns()
        self.start("systemctl reboot")
        until(lambda: shutdowns() > before, BOOT_PATIENCE)
        self.await_boot()
