"""What has been released keeps working. The files in tests/compatibility only ever grow."""

import json
import re
from pathlib import Path

import pytest
from harness import until
from sharing import load

SOURCE = Path(__file__).parents[2]
RELEASED = SOURCE / "tests/compatibility"
PROGRAMS = ["gpuward-daemon", "gpuward-exporter", "gpuward-sim", "gpuward-top"]
OPEN_ENDED = {"env", "refusals", "ends", "site-labels"}  # their keys are data


@pytest.fixture
def host(eight):
    eight.set_policy((RELEASED / "policy.yaml").read_text())
    return eight


def assert_is_as_released(name, present):
    """A line that is new has to be added, which is the moment to think about its name."""
    released = set((RELEASED / name).read_text().splitlines())
    assert sorted(released - present) == [], "these were released, and are gone"
    assert released == present, "\n".join([f"add to {name}:", *sorted(present - released)])


def test_commands_and_options(host):
    commands = re.findall(r"^  (\w+) ", host.gpuward("--help").stdout.split("\n\n")[2], re.M)
    present = set()
    for command in [*PROGRAMS, *(f"gpuward {name}" for name in commands)]:
        text = host.execute(*command.split(), "--help").stdout.partition("\nOptions:\n")[2]
        for letter, name, value in re.findall(
            r"^ +(?:(-\w), )?(--[\w-]+)( [A-Z]{2}| N\b)?", text, re.M
        ):
            present |= {
                f"{command} {word}{' VALUE' * bool(value)}" for word in (letter, name) if word
            }
    assert_is_as_released("options.txt", present)


def shapes(path, value):
    if isinstance(value, list):
        return {f"{path} list"}.union(*(shapes(f"{path}[]", item) for item in value))
    if isinstance(value, dict):
        items = () if path.rpartition(".")[2] in OPEN_ENDED else value.items()
        return {f"{path} object"}.union(*(shapes(f"{path}.{key}", item) for key, item in items))
    kinds = {str: "string", int: "number", float: "number", bool: "boolean", type(None): "null"}
    return {f"{path} {kinds[type(value)]}"}


def test_json_keys_and_their_types(host):
    load(host, "--memory", "1G", "--compute", "10")
    stray = host.popen("gpuward-sim-load", "--gpu=3", "1M", user="bob")
    assert stray.stdout.readline()
    commands = {
        "adopt": ["adopt", str(stray.pid)],
        "acquire": ["acquire", "--time", "1h"],
        "extend": ["extend", "1", "--time", "1s"],
        "list": ["list", "--topology"],
        "ticket": ["ticket"],
        "tickets": ["ticket", "--list"],
        "gres": ["export", "gres", "--slurm-version", "24.11"],
        **{name: [name] for name in ["labels", "explain", "check", "usage", "fence"]},
    }
    printed = {name: host.json(*words, user="root") for name, words in commands.items()}
    host.waiter("-n", "6")
    assert host.popen("gpuward-sim-load", "--gpu=5", "1M", user="bob").stdout.readline()
    printed["status"] = until(lambda: (status := host.status())["strays"] and status)

    # What is not known yet is null, so a key is held to its type only where it has one.
    present = set().union(*(shapes(name, value) for name, value in printed.items()))
    released = (RELEASED / "json.txt").read_text().splitlines()
    for path, kind in map(str.split, released):
        assert {f"{path} {kind}", f"{path} null"} & present or (
            kind == "null" and any(line.startswith(f"{path} ") for line in present)
        ), f"{path} was released as {kind}"
    known = {line.split()[0] for line in released}
    new = sorted(line for line in present if line.split()[0] not in known)
    assert not new, "\n".join(["add to json.txt:", *new])


def test_policy_keys(host):
    keys = set(
        re.findall(r'\{ "([\w-]+)", [A-Z]', (SOURCE / "src/core/policy_schema.c").read_text())
    )
    assert keys == set(re.findall(r"([\w-]+):\s", (RELEASED / "policy.yaml").read_text())) - {
        "region"
    }
    assert host.json("check", RELEASED / "policy.yaml")["valid"]


def test_an_old_client_s_messages(host):
    exchanges = [json.loads(line) for line in (RELEASED / "messages.jsonl").open()]
    for outcome, message in exchanges:
        reply = host.ask(**message)
        assert reply.get("error", {"code": "result"})["code"] == outcome, (message, reply)
    operations = re.findall(r'\{ "(\w+)", op_', (SOURCE / "src/daemon/handlers.c").read_text())
    assert set(operations) == {message["op"] for _, message in exchanges}


@pytest.mark.parametrize(
    "words, status",
    [
        ("run -- false", 1),
        ("run --match index==2 --no-wait -- true", 75),
        ("run -n 99 -- true", 125),
        ("run --frob", 125),
        ("run -- /etc/passwd", 126),
        ("run -- no-such-program", 127),
        ("acquire --time 1h --match index==2 --no-wait", 1),
        ("status --frob", 2),
        ("status", 0),
    ],
)
def test_exit_statuses(host, words, status):
    host.job("--match", "index == 2")
    host.gpuward(*words.split(), status=status)
