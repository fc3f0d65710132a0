"""The gpuward commands that the README and the manual show, each page's in their order."""

import json
import re
from pathlib import Path

import pytest
from engines import IMAGE, install_toolkit
from hosts import GIB
from sharing import cards, policy, sharing_host

SOURCE = Path(__file__).parents[2]
VERSION = "550.163.01"

# The programs that a reader has, and what they type in the place of a page's words.
PROGRAMS = {"sudo": 'exec "$@"', "python": "", "nvidia-smi": "", "nomad": "grep -q ^job"}
FILLED_IN = {
    r"^gpuward acquire .*": r"LEASE=$(\g<0>)",
    r"\bID\b": "$LEASE",
    r"\bIMAGE( nvidia-smi)?": f"{IMAGE} true",
    r"(podman|docker) run": r"\g<0> --network=none",
    r"--revoke 3": "--revoke $(gpuward ticket --list | awk 'NR == 2 {print $1}')",
    r"^gpuward top": "TERM=xterm script -qec 'gpuward top' /dev/null <<<q",
    r"\[deployment.yaml\]": "deployment.yaml",
    r"c -- nvidia-smi": "c -- true",
    r"/etc/slurm/": "",
    r"load 700M'$": r"\g<0> || [ $? = 143 ]",  # the watchdog ends it, as the page means to show
}


def commands_of(page):
    """Without synopses."""
    text = page.read_text()
    blocks = re.findall(r"```(?:sh|console)\n(.*?)```", text, re.S)
    lines = [line.strip().removeprefix("$ ") for block in blocks for line in block.splitlines()]
    if page.name == "README.md":
        lines += re.findall(r"`(.*?)`", "".join(re.findall(r"^\| (`.*?) \|", text, re.M)))
    ours = r"(sudo |export \w+=\$\()?gpuward(-sim)? |podman run"
    return [line for line in lines if re.match(ours, line) and "[OPTION" not in line]


def write_files(host):
    for name, body in PROGRAMS.items():
        (host.scratch / name).write_text(f"#!/bin/sh\n{body}\n")
        (host.scratch / name).chmod(0o755)
    text = (SOURCE / "docs/applications.md").read_text().replace("localhost/cuda-sample", IMAGE)
    app, deployment = re.findall(r"```yaml\n(.*?)```", text, re.S)
    (host.scratch / "app.yaml").write_text(
        app.replace("sleep infinity", '"trap exit TERM; sleep 999 & wait"')
    )
    (host.scratch / "deployment.yaml").write_text(deployment)


def reader_s_policy(page):
    rules = json.loads(policy())
    rules["gpu-labels"].append({"label": "big", "gpu-patterns": "memory > 40GiB"})
    rules["sites"] = [{"name": "stockholm-sergel", "hosts": "*"}]
    if page.name == "slurm.md":
        rules["delegate"] = [{"label": "all", "to": "slurm"}]
    return json.dumps(rules)


PAGES = [
    page for page in [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))] if commands_of(page)
]


@pytest.mark.engines
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_commands_work(make_host, make_engine, page):
    devices = cards(4, memory_bytes=80 * GIB)
    host = sharing_host(make_host, reader_s_policy(page), devices, **{"driver-version": VERSION})
    write_files(host)
    script, env = commands_of(page), {"PATH": host.env["PATH"]}
    for word, kind in ("podman|deploy|doctor", "podman4"), ("docker run", "docker26"):
        if re.search(word, " ".join(script)):
            env.update(make_engine(kind, host).options["env"])
            install_toolkit(host, VERSION)
    for words, typed in FILLED_IN.items():
        script = [re.sub(words, typed, line) for line in script]
    env["PATH"] = f"{host.scratch}:{env['PATH']}"
    host.execute("bash", "-ex", "-o", "pipefail", "-c", "\n".join(script), user="root", env=env)
