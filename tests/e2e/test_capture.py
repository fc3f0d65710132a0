import json
import os
import subprocess

import pytest
from hosts import built_in, two_m60


@pytest.mark.parametrize(
    "spec",
    ["mixed", "eight-nvlink", two_m60(**{"library-version": "535.1"}), two_m60(nvml="fails")],
    ids=["mixed", "nvlink", "mismatch", "no-nvml"],
)
def test_a_capture_replays_as_the_host_read(make_host, spec):
    host = make_host(spec, daemon=False)
    host.gpuward("capture", "host.json")
    capture = json.loads((host.scratch / "host.json").read_text())
    replay = make_host(capture, daemon=False)
    assert replay.json("list", "--topology") == host.json("list", "--topology")
    assert capture["reading"]["gpus"] == host.gpus()


def test_masking_hides_what_identifies_a_card_and_nothing_else(make_host):
    spec = built_in("mixed")
    for device in spec["devices"]:
        if device.get("driver") == "amdgpu":
            device["hive"] = "15188982192727901047"
    host = make_host(spec, daemon=False)
    plain, masked = (host.gpuward("capture", *flags).stdout for flags in ([], ["--mask"]))

    cards = [device for device in spec["devices"] if "id" in device]
    parts = [part for card in cards for part in card.get("parts", []) if "id" in part]
    secrets = {gpu["id"][4:] for gpu in cards + parts}
    secrets |= {str(int(secret, 16)) for secret in secrets if "-" not in secret}
    secrets |= {card[key] for card in cards for key in ("serial", "hive") if key in card}
    assert [secret for secret in secrets if secret not in plain or secret in masked] == []

    def shape(listing):
        kept = ("name", "pci", "nodes", "memory-bytes", "health")
        gpus = listing["gpus"]
        distinct = [len({gpu[key] for gpu in gpus}) for key in ("id", "parent", "serial")]
        return [[gpu[key] for key in kept] for gpu in gpus], distinct, listing["topology"]

    replay = make_host(json.loads(masked), daemon=False)
    assert shape(replay.json("list", "--topology")) == shape(host.json("list", "--topology"))


@pytest.mark.parametrize(
    "sections",
    [
        {"files": {"sys/../../escaped": ""}},
        {"files": {"../escaped": ""}},
        {"directories": {"sys/a": ["../../../escaped"]}},
        {"links": {"sys/a": "../escaped"}},
        {"files": {"sys/x/f": ""}, "links": {"sys/a/b/c": "sys/x", "sys/a/b/c/d": "sys/x"}},
        {"nodes": {"dev/sda": True}},
        {"nodes": {"dev/nvidia../../escaped": True}},
        {"capture": 2},
    ],
)
def test_a_stranger_s_capture_stays_in_its_directory(directory, sections):
    (directory / "capture.json").write_text(json.dumps({"capture": 1, **sections}))
    command = ["gpuward-sim", "--dir", directory / "host", directory / "capture.json", "--", "true"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 125 and "capture.json: " in result.stderr
    assert set(os.listdir(directory)) <= {"capture.json", "host"}
