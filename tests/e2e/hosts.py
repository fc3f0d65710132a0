"""Descriptions of simulated hosts, to be varied by the tests."""

import json
from pathlib import Path

GIB = 1 << 30


def built_in(name):
    return json.loads((Path(__file__).parents[2] / f"sim/hosts/{name}.json").read_text())


def two_m60(first=None, second=None, **keys):
    spec = {**built_in("two-m60"), **keys}
    spec["devices"][1].update(first or {})
    spec["devices"][2].update(second or {})
    return spec


def card(number, keys):
    """Keys are written with underscores."""
    device = {"pci": f"0000:{0x10 + number:02x}:00.0", "card": number, "render": 128 + number}
    return {**device, **{key.replace("_", "-"): value for key, value in keys.items()}}


def nvidia(number, **keys):
    uuid = f"GPU-{0xabcdef00 + number:08x}-1111-2222-3333-444444444444"
    return card(number, {"id": uuid, "name": "NVIDIA A100", "minor": number, **keys})


def amd(number, **keys):
    usual = {"vendor": "0x1002", "driver": "amdgpu", "memory_bytes": 64 * GIB}
    return card(number, {**usual, "id": f"GPU-e3aa140f9a5f9e{number:02x}", **keys})


def intel(number, **keys):
    return card(number, {"vendor": "0x8086", "driver": "xe", "memory_bytes": 12 * GIB, **keys})


def slices(*instances):
    return [{"id": f"MIG-{number:08x}", "gpu-instance": number} for number in instances]


def host_of(*devices, **keys):
    return {"devices": list(devices), **keys}
