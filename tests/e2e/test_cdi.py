"""The static CDI spec, and what a real Podman makes of it."""

import json
import os
import shutil
import stat
from pathlib import Path

import pytest
from engines import NODES, SPECS, install_toolkit, on, own_nodes
from harness import until
from hosts import amd, host_of, nvidia


@pytest.fixture(autouse=True)
def specs():
    SPECS.mkdir()
    yield
    shutil.rmtree(SPECS, ignore_errors=True)


def export(host, *options, **keys):
    return host.gpuward("export", "cdi", *options, user="root", **keys)


@pytest.mark.engines
@on("podman4", "docker-cdi")
def test_an_engine_gives_a_container_just_that_gpu(host, engine):
    library = install_toolkit(host)
    assert export(host, "--output", SPECS / "gpuward.json").stderr == ""
    first, second = host.gpus()
    for name, nodes, user in [
        ("0", first["nodes"], "0"),
        (second["id"], second["nodes"], "1234"),
        ("all", first["nodes"] + second["nodes"], "1234"),
    ]:
        seen = engine.unleased(NODES, f"--device=gpuward/gpu={name}", f"--user={user}").stdout
        assert own_nodes(seen) == set(nodes)
    script = "cat /driver/libcuda.so.1; echo $NVIDIA_VISIBLE_DEVICES"
    seen = engine.unleased(script, "--device=gpuward/gpu=0").stdout
    assert seen == "the driver's library\nvoid\n"
    assert Path(f"{library}.hooked").exists() and engine.unleased(NODES).stdout == ""


def test_the_toolkit_s_troubles_come_with_their_cure(host):
    result = export(host)
    assert "containers get only the nodes; install the NVIDIA Container Toolkit" in result.stderr
    assert json.loads(result.stdout)["containerEdits"] == {"env": ["NVIDIA_VISIBLE_DEVICES=void"]}

    cure = "; run 'nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml'"
    install_toolkit(host, "520.1.2")
    assert f"it is for driver 520.1.2, and this is 525.60.13{cure}" in export(host).stderr
    library = install_toolkit(host)
    library.unlink()
    assert f"there is no {library}{cure}" in export(host).stderr
    (SPECS / "nvidia.yaml").write_text("kind: nvidia.com/gpu\ndevices: [")
    assert "/var/run/cdi/nvidia.yaml:" in export(host).stderr and cure in export(host).stderr


def test_only_working_gpus_are_there_and_amd_needs_no_toolkit(make_host):
    host = make_host(host_of(amd(0), amd(1), nvidia(2, nvml="lost")))
    host.set_policy("ignored-gpus: index == 0")
    result = export(host)
    assert result.stderr.count("\n") == 1 and "GPU 2 is left out: it is lost" in result.stderr
    devices = json.loads(result.stdout)["devices"]
    assert [device["name"] for device in devices] == ["1", amd(1)["id"], "all"]
    nodes = [node["path"] for node in devices[-1]["containerEdits"]["deviceNodes"]]
    assert nodes == ["/dev/dri/card1", "/dev/dri/renderD129", "/dev/kfd"]


def test_a_remembered_fault_and_a_missing_node_are_told(make_host):
    host = make_host(host_of(nvidia(0), nvidia(1), nvidia(2)))
    host.job()
    until(lambda: "EventSetWait" in host.nvml_calls())
    with (host.root / "events").open("a") as events:
        print(nvidia(0)["pci"], 79, file=events)
    until(lambda: host.gpus()[0]["health"] == "failed")
    (host.root / "dev/dri/card1").unlink()
    result = export(host)
    assert "GPU 0 is left out" in result.stderr and "GPU 1 is left out" in result.stderr
    assert json.loads(result.stdout)["devices"][0]["name"] == "2"


def test_a_failed_export_leaves_the_old_spec(make_host):
    host = make_host({"devices": []})
    (SPECS / "gpuward.json").write_text("old")
    assert "no GPU to export" in export(host, "-o", SPECS / "gpuward.json", status=1).stderr
    assert (SPECS / "gpuward.json").read_text() == "old"
    assert "the formats to export are 'cdi'" in host.gpuward("export", "xml", status=2).stderr


def test_a_saved_spec_has_its_nodes_links(host):
    export(host, "--output", host.scratch / "spec.json")
    linked = {link.resolve() for link in (host.root / "dev/char").iterdir()}
    assert {host.root / f"dev/nvidia{name}" for name in ("0", "1", "ctl")} <= linked


@pytest.mark.parametrize("what", ["cdi", "gres"])
def test_the_output_may_be_a_link_or_a_device(host, what):
    link, file, null = (host.scratch / name for name in ("link", "file", "null"))
    file.write_text("old")
    link.symlink_to(file)
    os.mknod(null, stat.S_IFCHR | 0o666, os.stat("/dev/null").st_rdev)
    text = host.gpuward("export", what, "--output", "/dev/stdout", user="root").stdout
    for path in link, null:
        host.gpuward("export", what, "--output", path, user="root")
    assert "nvidia0" in text and file.read_text() == text
    assert link.is_symlink() and null.is_char_device()
    host.execute("sh", "-c", f"gpuward export {what} -o /dev/stdout >>{file}", user="root")
    assert file.read_text() == 2 * text
