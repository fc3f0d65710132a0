"""Writing and checking gres.conf. test_slurm.py gives the result to Slurm."""

import json
import re

import pytest
from hosts import amd, host_of, nvidia, slices
from sharing import cards, policy


def export(host, *options, version="24.11", **keys):
    return host.gpuward("export", "gres", "--slurm-version", version, *options, **keys)


def lines(host, **keys):
    text = export(host, **keys).stdout.replace(f"{host.root}/dev/", "")
    return [line.partition(" #")[0] for line in text.splitlines() if line.startswith("Name=")]


def check(host, text, *options, status=0):
    path = host.scratch / "gres.conf"
    path.write_bytes(text.replace("/dev/", f"{host.root}/dev/").encode())
    result = host.gpuward("export", "gres", "--check", path, "--json", *options, status=status)
    return json.loads(result.stdout)


def test_only_delegated_gpus_are_written(eight):
    assert len(lines(eight)) == 8
    label = "gpu-labels: [{label: x, gpu-patterns: index == 1}]"
    eight.set_policy(f"{label}\ndelegate: [{{label: x, to: slurm}}]")
    files = "MultipleFiles=nvidia5,dri/renderD130,dri/card8"
    assert lines(eight) == [f"Name=gpu Type=nvidia_geforce_rtx_4090 {files} Flags=nvidia_gpu_env"]
    eight.set_policy(f"{label}\ndelegate: [{{label: x, to: nomad}}]")
    assert len(lines(eight)) == 7


def test_links_and_cores(make_host):
    host = make_host("eight-nvlink", daemon=False)
    links = [re.search(r"Links=(\S+)", line)[1].split(",") for line in lines(host)]
    assert links == [list(column) for column in zip(*links)]
    assert [sum(map(int, row)) - int(row[i]) for i, row in enumerate(links)] == [6] * 8

    host = make_host("eight-shuffled", daemon=False)
    for cpu in range(16):  # two sockets in turn, of four cores with two threads
        home = host.root / f"sys/devices/system/cpu/cpu{cpu}"
        (home / "topology").mkdir(parents=True)
        (home / "topology/physical_package_id").write_text(f"{cpu % 2}\n")
        (home / "topology/core_id").write_text(f"{cpu // 2 % 4}\n")
        (home / f"node{cpu % 2}").mkdir()
    assert [re.search(r"Cores=(\S+)", line)[1] for line in lines(host)] == ["0-3"] * 4 + ["4-7"] * 4


def test_an_old_slurm_gets_no_second_type(make_host):
    host = make_host(host_of(nvidia(0), amd(1)), daemon=False)
    assert all("Type=" in line for line in lines(host))
    assert not any("Type=" in line for line in lines(host, version="22.05.8"))
    assert "no Type" in export(host, version="22.05").stderr
    assert "24.11" in export(host, version="new", status=2).stderr


def test_shares_cost_nodes_only_where_slurm_needs_it(make_host):
    host = make_host(host_of(*cards(2)), daemon=False)
    host.set_policy(policy())
    assert lines(host)[2:] == ["Name=mps Count=200"] and "MultipleFiles" in lines(host)[0]
    assert lines(host, version="23.02")[2:] == [f"Name=mps Count=100 File=nvidia{n}" for n in "01"]
    assert "only the first node" in export(host, version="23.02").stderr
    host = make_host(host_of(*cards(1), nvidia(1, parts=slices(1))), daemon=False)
    host.set_policy(policy("time-slice"))
    assert "no shares" in export(host, version="23.02").stderr


@pytest.mark.parametrize("spec", ["eight-shuffled", "mixed"])
def test_what_is_exported_passes_the_check(make_host, spec):
    host = make_host(spec, daemon=False)
    text = export(host).stdout.replace(str(host.root), "")
    assert check(host, text)["errors"] == []


def test_the_check_names_each_line_of_two_cards(eight):
    text = """\ufeff# By hand, before the reboot\r
NodeName=gpu[01-03,07] name=GPU multiplefiles=/dev/nvidia3,/dev/dri/card6,/dev/dri/renderD133\r
NODENAME=gpu[01-03] Name=gpu \\\r
    MultipleFiles="/dev/nvidia5,/dev/dri/card1"  # the second\r
NodeName=other Name=gpu MultipleFiles=/dev/nvidia0,/dev/dri/card1\r
Name = gpu File=/dev/nvidia[0-1,3,9]\r
Name=shard Count=8\r
"""
    report = check(eight, text, "--node", "gpu02", status=1)
    assert [error["line"] for error in report["errors"]] == [3, 6, 6]
    different, twice, missing = (error["message"] for error in report["errors"])
    assert "nvidia5 is GPU 1's" in different and "card1 is GPU 2's" in different
    assert "on line 2 already" in twice and "no device" in missing
    assert "/dev/nvidia7" in report["warnings"][0]


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("Name=gpu File", ":1: 'File' is not written KEY=VALUE"),
        ("\nName=gpu File=/dev/nvidia[3-1]", ":2: "),
        ("Name=gpu File=/dev/nvidia[0-99999999999]", ":1: "),
        pytest.param(f"NodeName={'n' * 4000}[0-262143]", "names of 255 bytes", id="long-names"),
        pytest.param("NodeName=n[0-262143]\n" * 3000, ":4: a file's lists", id="many-names"),
        ("NodeName=elsewhere Name=gpu File=/dev/nvidia0", "no line for the node"),
    ],
)
def test_a_file_that_cannot_be_checked(host, text, complaint):
    (host.scratch / "gres.conf").write_text(text)
    assert complaint in host.gpuward("export", "gres", "--check", "gres.conf", status=1).stderr


def test_the_unit_renews_the_file_before_slurmd(host):
    unit = open("/run/prefix/share/gpuward/slurm/gpuward-gres.service").read()
    assert "Before=slurmd.service" in unit
    command = re.search(r"ExecStart=\S*/(.*) /etc/slurm/gres.conf", unit)[1].split()
    (host.scratch / "gres.conf").write_text("yesterday's")
    host.execute(*command, "gres.conf", user="root")
    host.gpuward("export", "gres", "--check", "gres.conf")
