"""The checks that rest on what the driver tells of a card's use: strays, and idle leases."""

from typing import Any

from rig import Rig, rigged, soon
from verdicts import SIMULATED, Json, Report

TAKEN = 600 << 20
LONG_ENOUGH_MS = 3000


def check_stray(rig: Rig) -> None:
    def find() -> Any:
        return next((each for each in rig.status()["strays"] if each["pid"] == job.pid), {})

    job = rig.spawn(["env", f"CUDA_VISIBLE_DEVICES={rig.gpu['id']}"], "exec LOAD 600M")
    if error := job.hear()["error"]:
        rig.report.skip(
            "strays", f"no CUDA program starts without a lease, as behind a fence: {error}"
        )
        return
    named = soon(lambda: (find().get("memory-bytes") or 0) >= TAKEN)
    rig.report.check("a stray is named, with its memory", named, str(rig.status()["strays"]))
    adopted = rig.ask("adopt", str(job.pid)) and soon(lambda: not find())
    rig.report.check("it is adopted", bool(adopted), str(find()))


def check_idleness(rig: Rig) -> None:
    def idle_ms() -> Any:
        return max((lease["idle-ms"] or 0 for lease in rig.status()["leases"]), default=0)

    rig.release_all()
    (card,) = (gpu for gpu in rig.status()["gpus"] if gpu["id"] == rig.gpu["id"])
    if (card["readings"] or {}).get("busy-percent") is None:
        rig.report.skip("idle leases", "the driver does not tell this card's load")
        return
    rig.start("exec LOAD 2M").hear()
    idle = soon(lambda: idle_ms() > LONG_ENOUGH_MS)
    rig.report.check("a lease at rest is idle", idle, str(rig.status()["gpus"]))
    if SIMULATED:
        rig.report.skip("one at work is not", "a simulated card's load does not follow its work")
        return
    rig.release_all()
    rig.start("exec LOAD --busy 2M").hear()
    idle = soon(lambda: idle_ms() > LONG_ENOUGH_MS, patience=2 * LONG_ENOUGH_MS / 1000)
    rig.report.check("one at work is not", not idle, str(rig.status()["gpus"]))


def check_use(report: Report, cards: list[Json]) -> None:
    if not cards:
        report.skip("strays and idle leases", "they need a free Volta or later card")
        return
    with rigged(report, cards[0]) as rig:
        check_stray(rig)
        check_idleness(rig)
