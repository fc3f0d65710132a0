import fcntl
import os
import pty
import re
import select
import struct
import termios
from contextlib import suppress

import pytest
from harness import PATIENCE, finish, until
from sharing import cards, load, sharing_host

COMMANDS = ["list", "status", "run", "acquire", "release", "drain", "resume", "capture"]
COMMANDS += ["labels", "explain", "check", "reload", "export", "extend", "adopt", "fence"]


def on_terminal(host, *arguments, columns=80, **env):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process = host.popen("gpuward", *arguments, stdout=theirs, env={"TERM": "xterm", **env})
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert process.wait() == 0
    return screen.decode().replace("\r\n", "\n")


@pytest.mark.parametrize(
    "command", ["gpuward", "gpuward-daemon", "gpuward-sim", *(f"gpuward {c}" for c in COMMANDS)]
)
def test_help_has_an_example(host, command):
    text = host.execute(*command.split(), "--help").stdout
    assert text.startswith(f"Usage: {command} ")
    assert command in text.partition("Examples:")[2]
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    "words, status, cause",
    [
        ("", 2, "Usage"),
        ("frob", 2, "unknown command 'frob'"),
        ("list extra", 2, "unexpected argument 'extra'"),
        ("status --frob", 2, "unknown option '--frob'"),
        ("acquire", 2, "--time"),
        ("acquire --time 90", 2, "'90' is not a duration"),
        ("release", 2, "name the lease"),
        ("release 99", 1, "no lease '99'"),
        ("drain", 2, "name the GPU"),
        ("capture /no/such/file", 1, "cannot write /no/such/file"),
        ("run", 125, "no command"),
        ("run -n 0 true", 125, "not '0'"),
        ("run -n two true", 125, "not 'two'"),
        ("run --time 0 true", 125, "--time"),
        ("run --wait 1m --no-wait true", 125, "contradict"),
        ("run --lease 1 -n 2 true", 125, "--lease"),
    ],
)
def test_misuse(host, words, status, cause):
    result = host.gpuward(*words.split(), status=status)
    assert cause in result.stderr and result.stdout == ""


@pytest.mark.parametrize("columns", [40, 60, 80, 200])
def test_tables_fit_the_terminal(eight, columns):
    eight.job("-n", "3", script="read line # " + "long " * 100)
    eight.waiter("-n", "all")
    for command in "list", "status":
        screen = on_terminal(eight, command, columns=columns, NO_COLOR="1")
        assert max(map(len, screen.splitlines())) <= columns
        assert len(re.findall(r"^ +\d  NVID", screen, re.MULTILINE)) == 8


def test_colour_only_on_a_terminal(host):
    assert "\033[32m" in on_terminal(host, "status")
    assert "\033" not in on_terminal(host, "status", NO_COLOR="1")
    assert "\033" not in on_terminal(host, "status", TERM="dumb")
    assert "\033" not in host.gpuward("status").stdout


def test_a_user_s_control_characters_stay_text(host):
    host.job(script="read line # \033]0;owned\a \u009b \u202e \udcff é")
    shown = on_terminal(host, "status", columns=200, NO_COLOR="1")
    assert r"\x1b]0;owned\x07 \u009b \u202e " + "\ufffd é" in shown
    assert host.gpuward("status", "--json").stdout.isascii()
    assert r"'\x1b[2J'" in host.gpuward("release", "\033[2J", status=1).stderr


def test_status_sets_each_lease_beside_its_use(make_host):
    busy = cards(8, name="NVIDIA A100-SXM4-80GB", memory_bytes=80 << 30, busy_percent=100)
    host = sharing_host(make_host, devices=busy)
    load(host, "--time", "2h", script="LOAD 40G & exec LOAD 20G")
    load(host, "--memory", "8G", script="exec LOAD 1536M", user="bob")

    def shown():
        screen = on_terminal(host, "status", NO_COLOR="1")
        return " 60G " in screen and " 1.5/8.0G " in screen and screen

    screen = until(shown)
    assert max(map(len, screen.splitlines())) <= 80
    assert re.search(
        r"^  0  NVIDIA A100-SXM4-80GB  leased +1 +alice +100% +60/80G +74C +142W$", screen, re.M
    )
    assert re.search(r"^1 +alice +1 +60G +2 +\d+s +0s +(2h|1h59m) +kernel +sh -c", screen, re.M)
    assert re.search(r"^Readings are at most [0-5]\.\d s old\.$", screen, re.M)
    assert 0 <= host.status()["gpus"][0]["readings"]["age-ms"] < 5000


def test_a_waiting_run_has_a_live_line_on_a_terminal(host):
    brief, long = host.job("--time", "1h30m30s"), host.job("--time", "5h30m30s")
    first = host.waiter(user="bob")
    pid, terminal = pty.fork()
    if not pid:
        command = ["gpuward", "run", "--", "echo", "started"]
        os.execvpe(command[0], command, {**host.env, "TERM": "xterm"})
    screen = ""

    def shows(pattern):
        nonlocal screen
        while not re.search(pattern, screen):
            assert select.select([terminal], [], [], PATIENCE)[0], screen
            screen += os.read(terminal, 4096).decode()

    shows(r"place 2 of 2, for \d+s; leases end in 1h30m, 5h30m; .*0 of 2 GPUs free")
    finish(brief)
    assert first.stdout.readline()
    shows(r"place 1 of 1, for \d+s; leases end in 5h30m; .*in use by .*bob")
    finish(long)
    shows(r"\r\033\[Kstarted")
    assert screen.count("\n") <= 2 and os.waitpid(pid, 0)[1] == 0
    os.close(terminal)
    assert "\033" not in first.reason
