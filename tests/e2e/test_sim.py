import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import is_alive, lease_cgroups
from hosts import built_in


def sim(*arguments, **options):
    return subprocess.run(["gpuward-sim", *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize("user", ["root", "alice"])
@pytest.mark.parametrize("name, count", [("two-m60", 2), ("one-a10", 1), ("eight-shuffled", 8)])
def test_built_in_hosts(name, count, user):
    assert name in sim("--list").stdout
    job = sim(name, "--", "gpuward", "run", "-n", "all", "printenv", "GPUWARD_GPUS", user=user)
    assert len(set(job.stdout.split(","))) == count and job.returncode == 0
    assert not list(Path("/tmp").glob("gpuward-sim-*"))


def test_for_root_the_nodes_are_in_dev():
    script = "cat $GPUWARD_RENDER_NODES /dev/nvidia1; script -qc tty /dev/null; exit 3"
    job = sim("two-m60", "--", "gpuward", "run", "sh", "-c", script, stdin=subprocess.DEVNULL)
    assert job.stderr.splitlines() == [
        "cat: /dev/dri/renderD128: No such device or address",
        "cat: /dev/nvidia1: Operation not permitted",
    ]
    assert job.stdout.startswith("/dev/pts/") and job.returncode == 3
    assert not os.path.exists("/dev/nvidia1")


def test_nothing_outlives_the_simulation():
    script = "gpuward run sh -c 'sleep 600 & echo $!'; exec sleep 600"
    command = ["gpuward-sim", "two-m60", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as simulation:
        leftover = int(simulation.stdout.readline())
        simulation.terminate()
    assert simulation.returncode == 128 + signal.SIGTERM
    assert not is_alive(leftover) and lease_cgroups() == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it(directory, encoding):
    text = json.dumps(built_in("one-a10"), indent=2).replace("\n", "\r\n")
    (directory / "host.json").write_text(text, encoding=encoding)
    assert "NVIDIA A10" in sim(directory / "host.json", "--", "gpuward", "list").stdout


CARD = '{"pci": "0000:01:00.0", "id": "GPU-1", "name": "T4", "minor": 0}'


@pytest.mark.parametrize(
    "text, cause",
    [
        ('{\n  "devices": [,]}', "host.json:2:15"),
        ('{"devices": [], "gpus": 2}', "unknown key 'gpus'"),
        ('{"devices": [{"pci": "../../etc"}]}', "device 1: 'pci' must look like"),
        ('{"devices": [{"pci": "0000:01:00.0"}]}', "needs 'id', 'name' and 'minor'"),
        (f'{{"devices": [{CARD}, {CARD}]}}', "device 2: 0000:01:00.0 is given twice"),
    ],
)
def test_a_bad_file_names_its_fault(directory, text, cause):
    (directory / "host.json").write_text(text)
    result = sim(directory / "host.json", "--", "true")
    assert cause in result.stderr and result.returncode == 125


def test_a_daemon_started_by_hand_keeps_off_the_real_ledger():
    script = "gpuward-daemon & until [ -S $GPUWARD_SOCKET ]; do :; done; gpuward run true; kill $!"
    shutil.rmtree("/var/lib/gpuward", ignore_errors=True)
    assert sim("--no-daemon", "two-m60", "--", "sh", "-c", script).returncode == 0
    assert not os.path.exists("/var/lib/gpuward")


def test_the_product_knows_nothing_of_it():
    sources = (Path(__file__).parents[2] / "src").rglob("*.[ch]")
    assert [path for path in sources if re.search("(?i)gpuward.sim", path.read_text())] == []
