import os

import signal
from pathlib import Path

import pytest
from harness import listener_of, opened, until
from hosts import built_in, two_m60


def test_list_has_every_field_and_needs_no_daemon(make_host):
    host = make_host("two-m60", daemon=False)
    gpus = host.gpus()
    assert len(gpus) == 2  # the display chip is none
    assert gpus[0] == {
        "id": "GPU-b75c47d9-5fb4-63e0-a07b-ff2633af741c",
        "index": 0,
        "vendor": "NVIDIA",
        "name": "Tesla M60",
        "serial": "0321017046575",
        "memory-bytes": 8053063680,
        "driver-version": "525.60.13",
        "compute-mode": "Default",
        "compute-capability": "5.2",
        "display-mode": "Enabled",
        "pci": "0000:00:1d.0",
        "numa": 0,
        "parent": None,
        "labels": [],
        "nodes": ["/dev/nvidia0", "/dev/dri/card1", "/dev/dri/renderD128"],
        "health": "healthy",
        "health-reason": None,
        "drained": False,
        "drain-reason": None,
        "delegated-to": None,
    }
    assert listener_of(host.socket) is None


def test_f2_no_number_is_derived_from_another(eight):
    cards = [device for device in built_in("eight-shuffled")["devices"] if "minor" in device]
    assert cards[6]["minor"] == 0
    for card in cards:
        lease = eight.json("acquire", "--time", "1h")
        assert lease["gpus"][0]["id"] == card["id"]
        assert opened(eight.probe("--lease", lease["id"])) == {
            f"/dev/nvidia{card['minor']}",
            f"/dev/dri/card{card['card']}",
            f"/dev/dri/renderD{card['render']}",
        }


def test_unknown_is_null(make_host):
    unknown = {"serial": None, "memory-bytes": None, "numa": None, "display-mode": None}
    first, second = make_host(two_m60(first=unknown), daemon=False).gpus()
    assert {key: first[key] for key in unknown} == unknown
    assert (first["compute-capability"], second["memory-bytes"]) == ("5.2", 8053063680)


def test_pci_order_is_numeric(make_host):
    host = make_host(two_m60({"pci": "10000:01:00.0"}, {"pci": "c000:0a:00.0"}), daemon=False)
    assert [gpu["pci"] for gpu in host.gpus()] == ["c000:0a:00.0", "10000:01:00.0"]


def test_connectors_and_other_nvidia_functions_are_skipped(make_host):
    host = make_host("one-a10", daemon=False)
    devices = host.root / "sys/bus/pci/devices"
    for name in "card1-DP-1", "controlD65", "ttm":
        (devices / "0000:06:00.0/drm" / name).mkdir()
    for address, kind in ("0000:06:00.1", "0x040300"), ("0000:07:00.0", "0x068000"):
        (devices / address).mkdir()
        (devices / address / "vendor").write_text("0x10de\n")
        (devices / address / "class").write_text(kind + "\n")
    assert [gpu["nodes"] for gpu in host.gpus()] == [
        ["/dev/nvidia0", "/dev/dri/card1", "/dev/dri/renderD128"]
    ]


def test_the_open_module_s_version_is_read(make_host):
    host = make_host("one-a10", daemon=False)
    (host.root / "proc/driver/nvidia/version").write_text(
        "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.05  Release Build\n"
        "GCC version:  gcc version 13.3.0\n"
    )
    assert host.gpus()[0]["driver-version"] == "580.05"


@pytest.mark.parametrize("nvml, warning", [("fails", "Driver Not Loaded"), ("crashes", "crashed")])
def test_procfs_is_enough_to_lease(make_host, nvml, warning):
    host = make_host(two_m60(nvml=nvml))
    assert warning in host.gpuward("list").stderr
    gpu = host.gpus()[0]
    assert (gpu["id"][:12], gpu["name"], gpu["memory-bytes"]) == ("GPU-b75c47d9", "Tesla M60", None)
    assert opened(host.probe("-n", "1")) == set(gpu["nodes"])


def test_a_placeholder_is_never_an_id(make_host):
    asleep = {"asleep": True}
    assert make_host(two_m60(asleep)).gpus()[0]["id"].startswith("GPU-b75c47d9")
    gpus = make_host(two_m60(asleep, asleep, nvml="fails")).gpus()
    assert [gpu["id"] for gpu in gpus] == ["pci-0000:00:1d.0", "pci-0000:00:1e.0"]


def test_nvml_stays_off_the_path_and_out_of_the_daemon(host):
    host.gpus()
    host.change(two_m60(nvml="hangs"))
    for _ in range(5):
        host.gpuward("run", "--no-wait", "--", "true")
        assert host.gpus()[0]["serial"] and host.status()
    assert "libnvidia-ml" not in Path(f"/proc/{host.daemon.pid}/maps").read_text()
    assert len(os.listdir(f"/proc/{host.daemon.pid}/task")) == 1


def test_sighup_looks_again(host):
    host.gpus()
    host.change(two_m60({"serial": "7"}))
    host.daemon.send_signal(signal.SIGHUP)
    until(lambda: "reloaded" in host.log.read_text())
    assert host.gpus()[0]["serial"] == "7"


def test_list_inside_a_lease_is_whole(host):
    inside = host.gpuward("run", "--", "gpuward", "list", "--json").stdout
    assert inside == host.gpuward("list", "--json").stdout
