import re
import signal
from pathlib import Path

import pytest
from harness import FENCE, is_alive, listener_of, until
from hosts import GIB, host_of, nvidia
from sharing import load, policy
from terminal import Terminal

GPU_ROW = r"^.\s*(\d+) +A100"
SELECTED = "^▌"


def four_cards(**last):
    loads = [90, 10, 50, 0]
    cards = [nvidia(n, memory_bytes=40 * GIB, busy_percent=busy) for n, busy in enumerate(loads)]
    cards[-1].update(last)
    return host_of(*cards)


@pytest.fixture
def four(make_host):
    return make_host(four_cards())


def top(host, *size, **options):
    return Terminal(host, "gpuward top", *size, **options)


def gpus_on(screen):
    return [int(index) for index in re.findall(GPU_ROW, screen, re.MULTILINE)]


def lists(*indexes):
    return lambda screen: gpus_on(screen) == list(indexes)


def leave(terminal):
    """Under the sanitizers, a clean exit is where a leak shows."""
    terminal.press("q")
    terminal.shows("^status 0")


def test_all_of_a_busy_host_fits_80_by_24(four):
    job = load(four, "--match", "index==0", "--time", "2h", script="exec LOAD 30G")
    four.waiter("--match", "index==0", user="bob")
    stray = four.popen("gpuward-sim-load", "--gpu", "1", "2G", user="carol")
    four.gpuward("drain", "2", "--reason", "a new fan", user="root")
    four.change(four_cards(nvml="lost"))
    terminal = top(four)
    terminal.shows(
        r"gpuward .* 1 free +1 leased +1 drained +1 failed +1 waiting",
        r"0 A100 +● alice +■+·* +90% ■+·+ +30/40G +\d+C +\d+W .*▆▆$",
        r"1 A100 +! stray ",
        rf"^ +{job.lease} alice +0 ■+·* +90% .* 30/40G +\d+s +(2h|1h59m) sh -c",
        rf"└ pid {job.seen['pid']} +0 +30G +gpuward-sim",
        r"1 bob +1 +\d+s " + re.escape(four.status()["waiting"][0]["reason"][:20]),
        r"failed +GPU 3 it is lost",
        rf"stray +GPU 1 pid {stray.pid} of carol",
        r"drained +GPU 2 a new fan",
        r"q quit .* x release",
    )
    leave(terminal)


def test_a_drain_with_no_reason_shows(four):
    four.gpuward("drain", "2", user="root")
    top(four).shows("drained +GPU 2 until 'gpuward resume'")


def test_each_size_in_a_list_has_its_unit(four):
    four.set_policy(policy("time-slice"))
    terms = {"gpus": 2, "time-ms": 3600000, "shared": True, "memory-bytes": [4 << 30, 2 << 30]}
    lease = four.ask(op="acquire", token="t", request=terms)["result"]["lease"]
    four.ask(op="keep", lease=lease["id"])
    terminal = top(four)
    terminal.shows("root +.*shared")
    terminal.press("Tab", "Enter", "End")
    terminal.shows("memory +4.0 GiB, 2.0 GiB")


def test_sorting_and_filtering(four):
    four.acquire("--match", "index==1", user="bob")
    four.acquire("--match", "index==2")
    terminal = top(four)
    terminal.shows("90%", where=lists(0, 1, 2, 3))
    terminal.press("s", "s", "s")
    terminal.shows("by LOAD, descending", where=lists(0, 2, 1, 3))
    terminal.press("r")
    terminal.shows("by LOAD, ascending", SELECTED + " +3", where=lists(3, 1, 2, 0))
    terminal.press("/", "BOBq")
    terminal.shows("Filter: BOBq_", "Nothing matches")
    terminal.press("BSpace", "Enter")
    terminal.shows("Filter: BOB ", "1 of 2 match", without="alice", where=lists(1))
    terminal.press("Escape")
    terminal.shows("alice", without="Filter", where=lambda screen: len(gpus_on(screen)) == 4)
    leave(terminal)


def test_help_and_details(four):
    four.set_policy(policy("time-slice"))
    lease = four.acquire("--memory", "8G")
    terminal = top(four)
    terminal.shows(r"alice +\d +shared .*/8.0G")
    terminal.press("?")
    terminal.shows("─ Help", "x +Release the selected lease", "Not known")
    terminal.press("?", "Down", "Enter")
    terminal.shows("Load of GPU 1", "id +" + four.gpus()[1]["id"], "memory +40.0 GiB")
    terminal.press("End")
    terminal.shows(r"▲ \d+ more", "  busy +10%", without="▼")
    terminal.press("Enter", "Tab", "Enter")
    terminal.shows("holder +timed")
    four.gpuward("release", lease)
    terminal.shows("None. 'gpuward run", without="Details")
    leave(terminal)


def test_releasing_asks_first_and_ends_the_lease_that_it_named(four):
    theirs, first, second = four.job(user="bob"), four.job(), four.job()
    terminal = top(four)
    terminal.shows("3 leased")
    terminal.press("Tab", "x")
    terminal.shows(f"Lease {theirs.lease} belongs to bob")
    terminal.press("Down", "x")
    terminal.shows(rf"Release lease {first.lease} of alice, and end its processes\? \[y/N\]")
    terminal.press("Enter")
    terminal.shows("q quit")
    assert len(four.leases()) == 3

    terminal.press("x")
    terminal.shows("y/N")
    four.gpuward("release", first.lease)
    terminal.shows(rf"{SELECTED} +{second.lease} alice")
    terminal.press("y")
    terminal.shows(f"Lease {first.lease} has ended")
    assert is_alive(second.pid)
    terminal.press("x", "y", "q")
    assert second.wait() == -signal.SIGTERM
    terminal.shows("^status 0")
    until(lambda: [lease["id"] for lease in four.leases()] == [theirs.lease])


def test_the_fence(host):
    host.set_policy(FENCE)
    terminal = top(host)
    terminal.shows("fence up$", without="Attention")
    host.gpuward("fence", "down", user="root")
    terminal.shows("fence down$", "^ fence +host ")
    leave(terminal)


def test_64_gpus_at_any_size(make_host):
    host = make_host(host_of(*(nvidia(number) for number in range(64))))
    host.acquire("-n", "60")
    terminal = top(host)
    page = len(gpus_on(terminal.shows("4 free +60 leased", r"▼ \d+ more", "alice +0-59")))
    terminal.press("PageDown")
    terminal.shows(f"{SELECTED} *{page} A100", "▲ 1 more")
    terminal.press("End", "z")
    terminal.shows(f"{SELECTED} *63", without="Leases", where=lists(*range(44, 64)))
    terminal.press("z")
    terminal.resize(200, 90)
    terminal.shows("^.{199}─$", "Load of all GPUs", without="more", where=lists(*range(64)))
    terminal.resize(40, 10)
    terminal.shows(f"{SELECTED} *63 .*free", "Leases", without="POWER")
    terminal.resize(20, 3)
    terminal.shows("Needs 30x8")
    terminal.resize(80, 24)
    terminal.shows("POWER", f"{SELECTED} *63")
    leave(terminal)


def test_the_narrowest_screen_loses_no_words(four):
    four.acquire("-n", "2")
    four.waiter("-n", "3", user="bob")
    terminal = top(four, 30, 24)
    terminal.shows("Queue")
    terminal.press("Tab", "Tab", "z")
    terminal.shows("1 bob +2 of 4 GPUs$", "free; in use$", "by alice", without="Leases")
    terminal.press("?")
    terminal.shows("Go to the$", "next table,$", without="…")
    leave(terminal)


def test_every_vendor_and_what_is_unknown(make_host):
    terminal = top(make_host("mixed"), 120, 40)
    terminal.shows(
        r"UHD Graphics 770 +○ free +- +- +- +-$",
        r"L40S +○ free +·+ +3% .*/45G +\d+C +\d+W",
        r"MIG 3g.40gb +○ free +- +-/\d+G",
        r"× failed",
        r"MI210 .*/64G",
        r"Arc B580",
    )
    leave(terminal)


@pytest.mark.parametrize(
    "env, coloured", [("", True), ("NO_COLOR=1", False), ("TERM=vt100", False), ("LC_ALL=C", True)]
)
def test_poorer_terminals(four, env, coloured):
    four.job("--match", "index==0", script="read line # é")
    terminal = Terminal(four, f"{env} gpuward top", 160)
    screen = terminal.shows("alice.*90%", "# [?é]")
    assert bool(re.search(r"\033\[[0-9;]*3[0-7]m", terminal.screen(styled=True))) == coloured
    assert screen.isascii() == (env == "LC_ALL=C")
    assert re.search(r"(?ms)^> +0 +A100 +\* alice +#+\.* +90%.* # \?$", screen) or "# é" in screen
    leave(terminal)


def test_users_text_stays_text(four):
    program = four.scratch / "=1+1"
    program.write_text("#!/bin/sh\nread line\n")
    program.chmod(0o755)
    command = "=1+1", "\033]2;owned\a", "\033[2J", "%s%n", "\u202e", "漢字"
    path = {"PATH": f"{four.scratch}:{four.env['PATH']}"}
    four.popen("gpuward", "run", "--for-user", 'a"b\\c}', "--", *command, user="root", env=path)
    terminal = top(four, 180, user="root")
    texts = 'a"b\\c}', "=1+1", r"\x1b]2;owned\x07", r"\x1b[2J", "%s%n", r"\u202e", "漢字"
    terminal.shows(".*".join(map(re.escape, texts)))
    terminal.press("Tab", "Enter")
    terminal.shows("Details", *map(re.escape, texts))
    terminal.press("Enter", "x")
    terminal.shows(re.escape('of a"b\\c}, and end'))
    assert "owned" not in terminal.tmux("display-message", "-p", "#{pane_title}")


def test_keys_work_while_the_daemon_is_stopped_or_gone(four):
    terminal = top(four)
    terminal.shows("4 free")
    four.daemon.send_signal(signal.SIGSTOP)
    terminal.shows(r"No answer from the daemon for \ds")
    terminal.press("End")
    terminal.shows(SELECTED + " +3", "No answer")
    four.kill_daemon()
    terminal.press("Home")
    terminal.shows(SELECTED + " +0", "No answer")
    four.start_daemon()
    four.acquire()
    terminal.shows("3 free", without="No answer|waiting for the daemon")
    leave(terminal)


def test_it_starts_a_daemon_as_status_does(make_host):
    host = make_host("two-m60", daemon=False)
    terminal = top(host, user="root")
    terminal.shows("2 free")
    assert listener_of(host.socket)
    leave(terminal)


def test_it_ends_with_its_terminal_even_if_hangups_are_ignored(host):
    terminal = Terminal(host, "trap '' HUP; echo $$ >pid; exec gpuward top")
    terminal.shows("2 free")
    pid = Path(host.scratch, "pid").read_text().strip()
    terminal.tmux("kill-server")
    until(lambda: not is_alive(pid))


def test_without_a_fit_terminal(host):
    assert "needs a terminal; in a script" in host.gpuward("top", status=1).stderr
    assert "unexpected argument" in host.gpuward("top", "now", status=2).stderr
    assert host.gpuward("top", "--help").stdout.startswith("Usage: gpuward top\n")
    for kind in "dumb", "no-such":
        terminal = Terminal(host, f"TERM={kind} gpuward top")
        terminal.shows(f"cannot draw on a terminal of type '{kind}'", "^status 1")
