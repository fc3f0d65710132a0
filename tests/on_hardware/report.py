"""The checks of tests/hardware. None changes a setting of a card."""

import json
import os
import platform
import re
import shutil
import sys
from pathlib import Path
from typing import Optional
from xml.etree import ElementTree

from readings import check_readings
from shares import check_shares
from use import check_use
from verdicts import SIMULATED, Json, Report, run

JOB = str(Path(__file__).with_name("job.py"))
UNTELLING = ("ENOENT", "EACCES")  # the open fails before any filter is asked


def address(pci: str) -> list[int]:
    return [int(part, 16) for part in re.split("[:.]", pci)]


def told(card: ElementTree.Element, path: str) -> Optional[str]:
    text = (card.findtext(path) or "").strip()
    return None if re.search("^$|N/A|Not Supported|deprecated|Permission", text) else text


def differences(gpu: Json, card: ElementTree.Element, driver: Optional[str]) -> list[str]:
    memory = gpu["memory-bytes"]
    theirs_in_mib = int((told(card, "fb_memory_usage/total") or "0").split()[0])
    pairs = {
        "id": (gpu["parent"] or gpu["id"], told(card, "uuid")),
        "node": (gpu["nodes"][:1], [f"/dev/nvidia{told(card, 'minor_number')}"]),
        "driver-version": (gpu["driver-version"], driver),
        "compute-mode": (gpu["compute-mode"], told(card, "compute_mode")),
        "display-mode": (gpu["display-mode"], told(card, "display_mode") or gpu["display-mode"]),
        "same serial": (gpu["serial"] == (told(card, "serial") or gpu["serial"]), True),
    }
    if not gpu["parent"]:
        pairs["name"] = gpu["name"], told(card, "product_name")
        # nvidia-smi rounds.
        pairs["memory within 1 MiB"] = abs((memory or 0) / 2**20 - theirs_in_mib) <= 1, True
    return [f"{key} is {ours}, not {its}" for key, (ours, its) in pairs.items() if ours != its]


def compare_with_smi(report: Report, gpus: list[Json]) -> None:
    if not shutil.which("nvidia-smi"):
        report.skip("discovery agrees with nvidia-smi", "there is no nvidia-smi")
        return
    answer = run("nvidia-smi", "-q", "-x")
    if answer.returncode != 0:
        report.skip("discovery agrees with nvidia-smi", " ".join(answer.stdout.split())[:200])
        return
    log = ElementTree.fromstring(answer.stdout)
    cards = {str(address(card.attrib["id"])): card for card in log.iterfind("gpu")}
    ours = [gpu for gpu in gpus if gpu["vendor"] == "NVIDIA" and gpu["health"] == "healthy"]
    places = {str(address(gpu["pci"])) for gpu in ours}
    report.check("the same cards as nvidia-smi", places == set(cards), f"{places} != {set(cards)}")
    slices = set(re.findall(r"UUID: (MIG-[^)]+)", run("nvidia-smi", "-L").stdout))
    offered = {gpu["id"] for gpu in ours if gpu["parent"]}
    if slices or offered:
        report.check("the same MIG slices", slices == offered, f"{offered} != {slices}")
    for gpu in ours:
        card = cards.get(str(address(gpu["pci"])))
        if card is not None:
            wrong = differences(gpu, card, log.findtext("driver_version"))
            report.check(f"GPU {gpu['index']} agrees with nvidia-smi", not wrong, "; ".join(wrong))


def check_nodes(report: Report, name: str, gpu: Json, seen: Json) -> None:
    allowed = {"ENXIO"} if SIMULATED else {"opened"}
    own = {node: seen["nodes"][node] for node in gpu["nodes"]}
    others = {node: result for node, result in seen["nodes"].items() if node not in own}
    shut = {node: result for node, result in own.items() if result not in allowed}
    if shut and (set(shut.values()) == {"ENOENT"} or not seen["confined"]):
        report.skip(f"{name} opens its own nodes", f"this container or user lacks some: {shut}")
    else:
        report.check(f"{name} opens its own nodes", not shut, str(shut))

    others = {node: result for node, result in others.items() if result not in UNTELLING}
    if not seen["confined"]:
        report.skip(f"{name} is denied the others", seen["why"])
    elif not others:
        report.skip(f"{name} is denied the others", "this user could open no other GPU node anyway")
    else:
        leaks = {node: how for node, how in others.items() if how != "EPERM"}
        report.check(f"{name} is denied the others", not leaks, str(leaks))


def check_cuda(report: Report, name: str, gpu: Json, seen: Json) -> None:
    cuda = seen["cuda"]
    if "absent" in cuda or SIMULATED:
        report.skip(f"{name} runs a CUDA kernel", cuda.get("absent", "the GPUs are simulated"))
        return
    report.check(f"{name} runs a CUDA kernel", cuda.get("correct", False), str(cuda))
    alone = cuda.get("count") == 1 and cuda["uuid"] in gpu["id"]
    report.check(f"{name} is all that CUDA sees", alone, str(cuda))
    if seen["confined"] and seen["smi"] is not None:
        cards = re.findall(r"UUID: (GPU-[^)]+)", seen["smi"])
        own = gpu["parent"] or gpu["id"]
        report.check(f"{name} is all that NVML sees", cards == [own], str(cards))


def check_job(report: Report, lease: Json, gpus: list[Json]) -> None:
    (gpu,) = (gpu for gpu in gpus if gpu["id"] == lease["gpus"][0]["id"])
    name = f"GPU {gpu['index']}"
    dev = Path(os.environ.get("GPUWARD_ROOT", "/"), "dev")
    present = [*dev.glob("nvidia[0-9]*"), *dev.glob("nvidia-caps/*"), *dev.glob("dri/[cr]*")]
    nodes = {*gpu["nodes"], *(f"/dev/{node.relative_to(dev)}" for node in present)}
    job = run("gpuward", "run", "--lease", lease["id"], "--", sys.executable, JOB, *sorted(nodes))
    report.check(f"{name} takes a job", job.returncode == 0, job.stderr.strip())
    if job.returncode == 0:
        check_nodes(report, name, gpu, json.loads(job.stdout))
        check_cuda(report, name, gpu, json.loads(job.stdout))


def suits_rig(gpu: Json) -> bool:
    whole = gpu["vendor"] == "NVIDIA" and not gpu["parent"]
    return whole and float(gpu["compute-capability"] or 0) >= 7


def lease_each_free_gpu(report: Report, gpus: list[Json]) -> None:
    """Each lease is kept until the end, so that the next is of another GPU."""
    leases: list[Json] = []
    try:
        for _ in (gpu for gpu in gpus if gpu["health"] == "healthy" and not gpu["drained"]):
            answer = run("gpuward", "acquire", "--time", "15m", "--no-wait", "--json")
            if "busy" in answer.stderr:
                report.skip("the remaining GPUs", answer.stderr.strip())
                break
            if answer.returncode != 0:
                report.check("a lease is granted", False, answer.stderr.strip())
                break
            leases.append(json.loads(answer.stdout))
            check_job(report, leases[-1], gpus)
        held = {lease["gpus"][0]["id"] for lease in leases}
        cards = [gpu for gpu in gpus if gpu["id"] in held and suits_rig(gpu)]
        check_use(report, cards)
        check_shares(report, cards, "--fault" in sys.argv)
    finally:
        for lease in leases:
            run("gpuward", "release", lease["id"])


def main() -> int:
    report = Report()
    answer = run("gpuward", "list", "--json")
    report.check("gpuward list", answer.returncode == 0, answer.stderr.strip())
    if answer.returncode != 0:
        return 1
    listing = json.loads(answer.stdout)
    gpus = listing["gpus"]
    user = "root" if os.geteuid() == 0 else "not root"
    print(run("gpuward", "--version").stdout.strip(), end=", ")
    print(f"Linux {platform.release()} on {platform.machine()}, {user}")
    if SIMULATED:
        print("GPUWARD_ROOT is set, so this is NOT real hardware.")
    for warning in listing["warnings"]:
        print(f"warning: {warning}")
    for gpu in gpus:
        facts = [gpu[key] for key in ("vendor", "name", "driver-version", "health-reason")]
        print(f"GPU {gpu['index']}:", ", ".join(filter(None, facts)), *gpu["nodes"])
    print()

    compare_with_smi(report, gpus)
    check_readings(report, gpus)
    if not gpus:
        report.skip("everything else", "gpuward finds no GPU; 'gpuward capture' shows what it read")
    lease_each_free_gpu(report, gpus)
    counts = report.counts
    print(f"\n{counts['ok']} passed, {counts['FAILED']} failed, {counts['not run']} skipped")
    return 1 if counts["FAILED"] else 0


if __name__ == "__main__":
    sys.exit(main())
